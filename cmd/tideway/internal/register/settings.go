package register

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
)

// ProviderSettings are the fields of a ClusterProvider that the flags of join and invite set.
// A field whose flag was not given keeps its stored value.
type ProviderSettings struct {
	// Labels are merged into the ClusterProvider's labels.
	Labels map[string]string
	// AllowedNamespaces become spec.allowedNamespaces, unless the list is empty.
	AllowedNamespaces []string
	// Granted are the hub namespaces that get a grant for everything that the hub may read on the cluster.
	Granted []string
	// DeliveryNamespaces become spec.delivery.allowedNamespaces. An empty list clears that field, and nil keeps it.
	DeliveryNamespaces []string
	// AllowWavefront becomes spec.delivery.allowWavefront, unless it is nil.
	AllowWavefront *bool
	// Authors turns attribution by admission on or off, unless it is nil.
	Authors *bool
}

// wantsWebhook reports whether a cluster is to have the webhook for authors. provider is the stored ClusterProvider.
func (p ProviderSettings) wantsWebhook(provider *v1alpha1.ClusterProvider) bool {
	if p.Authors != nil {
		return *p.Authors
	}
	return provider.Spec.Attribution.ByAdmission()
}

// matcherOf returns a matcher for the named namespaces. The names are sorted and unique, so that equal sets compare equal.
func matcherOf(namespaces []string) v1alpha1.NamespaceMatcher {
	var matcher v1alpha1.NamespaceMatcher
	for _, name := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		matcher.Names = append(matcher.Names, v1alpha1.NamespaceName(name))
	}
	return matcher
}

// applyTo writes the settings into a ClusterProvider. The grant covers no more than access lets the hub do,
// and replaces an earlier grant for the same hub namespaces.
func (p ProviderSettings) applyTo(provider *v1alpha1.ClusterProvider, access SpokeAccess) {
	if len(p.Labels) > 0 {
		provider.Labels = labels.Merge(provider.Labels, p.Labels)
	}
	if len(p.AllowedNamespaces) > 0 {
		provider.Spec.AllowedNamespaces = new(matcherOf(p.AllowedNamespaces))
	}
	if len(p.DeliveryNamespaces) > 0 {
		provider.Spec.Delivery.AllowedNamespaces = new(matcherOf(p.DeliveryNamespaces))
	} else if p.DeliveryNamespaces != nil {
		provider.Spec.Delivery.AllowedNamespaces = nil
	}
	if p.AllowWavefront != nil {
		provider.Spec.Delivery.AllowWavefront = *p.AllowWavefront
	}
	if attribution := &provider.Spec.Attribution; p.wantsWebhook(provider) {
		attribution.Enabled, attribution.Source = true, v1alpha1.AttributionAdmission
	} else if attribution.Source == v1alpha1.AttributionAdmission {
		attribution.Enabled, attribution.Source = false, v1alpha1.AttributionAudit
	}
	if len(p.Granted) == 0 {
		return
	}
	grant := v1alpha1.Grant{
		Namespaces: matcherOf(p.Granted), SourceNamespaces: matcherOf(access.Namespaces), Secrets: *access.Secrets, Holds: *access.Write,
	}
	if len(access.Namespaces) == 0 {
		// The empty selector matches every namespace.
		grant.SourceNamespaces.Selector = &metav1.LabelSelector{}
		grant.ClusterScoped = true
	}
	others := slices.DeleteFunc(provider.Spec.Grants, func(other v1alpha1.Grant) bool {
		return equality.Semantic.DeepEqual(other.Namespaces, grant.Namespaces)
	})
	provider.Spec.Grants = slices.Concat(others, []v1alpha1.Grant{grant})
}
