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

// Config is an admin's say in which clusters are registered, and how.
type Config struct {
	// Selector selects the objects by their labels. Omitted: all.
	Selector metav1.LabelSelector `json:"selector"`
	// Namespaces narrows them further. Omitted: all.
	Namespaces []string `json:"namespaces"`
	// CopyLabels are the only keys that a provider takes from its object.
	CopyLabels []string `json:"copyLabels"`
	// SecretName is the Secret beside an object that has its credential. {name} stands for the object's name.
	SecretName string           `json:"secretName"`
	Template   ProviderTemplate `json:"template"`
}

// ProviderTemplate is what each provider gets, whatever its object says.
type ProviderTemplate struct {
	Labels map[string]string `json:"labels"`
	// Approval is the one that a provider starts with. Omitted: Pending.
	Approval                     v1alpha1.Approval          `json:"approval"`
	AllowedNamespaces            *v1alpha1.NamespaceMatcher `json:"allowedNamespaces"`
	AllowSourceNamespaceOverride bool                       `json:"allowSourceNamespaceOverride"`
	Grants                       []v1alpha1.Grant           `json:"grants"`
}

// ParseConfig reads YAML or JSON. It refuses what it does not know: a misspelt selector would select everything.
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
		return config, errors.New("template.approval is Approved or Pending")
	case config.SecretName != "" && !strings.Contains(config.SecretName, "{name}"):
		return config, errors.New("secretName must hold {name}")
	}
	return config, nil
}
