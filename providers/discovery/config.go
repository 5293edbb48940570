package discovery

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
)

// Config is the hub admin's choice of which objects of a ClusterSource are registered, and with which settings.
type Config struct {
	// Selector selects the objects by their labels. If it is omitted, all objects are selected.
	Selector metav1.LabelSelector `json:"selector"`
	// Namespaces limits the objects to these namespaces. If it is omitted, all namespaces count.
	Namespaces []string `json:"namespaces"`
	// CopyLabels lists the keys of the labels that are copied from an object to its ClusterProvider. No other label is
	// copied.
	CopyLabels []string `json:"copyLabels"`
	// SecretName is the name of the Secret, in the object's namespace, that holds the cluster's credential. {name} stands
	// for the object's name.
	SecretName string           `json:"secretName"`
	Template   ProviderTemplate `json:"template"`
}

// ProviderTemplate holds the settings that every discovered ClusterProvider gets. The discovered object cannot override
// them.
type ProviderTemplate struct {
	Labels map[string]string `json:"labels"`
	// Approval is the spec.approval of a new ClusterProvider, and defaults to Pending. Later changes to a
	// ClusterProvider's approval are kept.
	Approval                     v1alpha1.Approval          `json:"approval"`
	AllowedNamespaces            *v1alpha1.NamespaceMatcher `json:"allowedNamespaces"`
	AllowSourceNamespaceOverride bool                       `json:"allowSourceNamespaceOverride"`
	Grants                       []v1alpha1.Grant           `json:"grants"`
}

// ParseConfig reads a Config from YAML or JSON. An unknown field is an error, because ignoring a misspelt selector would
// select every object.
func ParseConfig(text string) (Config, error) {
	var config Config
	if err := yaml.UnmarshalStrict([]byte(text), &config); err != nil {
		return config, err
	}
	if _, err := metav1.LabelSelectorAsSelector(&config.Selector); err != nil {
		return config, fmt.Errorf("selector: %w", err)
	}
	if _, err := labels.ValidatedSelectorFromSet(config.Template.Labels); err != nil {
		return config, fmt.Errorf("template.labels: %w", err)
	}
	for _, key := range config.CopyLabels {
		if len(validation.IsQualifiedName(key)) > 0 {
			return config, fmt.Errorf("copyLabels: %q is not the key of a label", key)
		}
	}
	switch approval := config.Template.Approval; {
	case approval != "" && approval != v1alpha1.ApprovalApproved && approval != v1alpha1.ApprovalPending:
		return config, errors.New("template.approval must be Approved or Pending")
	case config.SecretName != "" && !strings.Contains(config.SecretName, "{name}"):
		return config, errors.New("secretName must hold {name}")
	}
	return config, nil
}
