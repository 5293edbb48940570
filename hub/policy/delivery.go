package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// DeliveryAccess says with which identities one tenant may deliver to one cluster.
type DeliveryAccess struct {
	tenant, cluster string
	// asProvider is true if the tenant may use the provider's own credentials instead of a ServiceAccount.
	asProvider bool
}

// AdmitDelivery returns a *problem.Problem unless tenant may deliver to provider. The right to mirror a cluster
// gives no right to deliver to it.
func AdmitDelivery(provider *v1alpha1.ClusterProvider, tenant Tenant, policies ...v1alpha1.ClusterPolicy) (DeliveryAccess, error) {
	w := DeliveryAccess{tenant: tenant.Name, cluster: provider.Name}
	allowed := false
	add := func(delivery v1alpha1.Delivery) {
		allowed = allowed || admits(delivery.AllowedNamespaces, tenant)
		w.asProvider = w.asProvider || admits(delivery.ProviderIdentityNamespaces, tenant)
	}
	add(provider.Spec.Delivery)
	for i := range policies {
		if Applies(&policies[i], provider) {
			add(policies[i].Spec.Delivery)
		}
	}
	if !allowed {
		return DeliveryAccess{}, problem.New(v1alpha1.NamespaceNotAuthorizedReason,
			"namespace %s may not deliver to cluster %s: add it to spec.delivery.allowedNamespaces of that ClusterProvider or of a ClusterPolicy",
			tenant.Name, provider.Name)
	}
	return w, nil
}

// Deliverable returns the providers that match a selector and let the tenant deliver, sorted by name.
func Deliverable(
	selector metav1.LabelSelector, providers []v1alpha1.ClusterProvider, tenant Tenant, policies []v1alpha1.ClusterPolicy,
) (selected []*v1alpha1.ClusterProvider) {
	for i := range providers {
		if provider := &providers[i]; SelectsCluster(selector, provider) {
			if _, err := AdmitDelivery(provider, tenant, policies...); err == nil {
				selected = append(selected, provider)
			}
		}
	}
	slices.SortFunc(selected, func(a, b *v1alpha1.ClusterProvider) int { return strings.Compare(a.Name, b.Name) })
	return selected
}

// AllowsWavefront reports whether a provider, or a policy that applies to it, lets Wavefronts pin sources on its cluster.
func AllowsWavefront(provider *v1alpha1.ClusterProvider, policies []v1alpha1.ClusterPolicy) bool {
	return provider.Spec.Delivery.AllowWavefront ||
		slices.ContainsFunc(policies, func(p v1alpha1.ClusterPolicy) bool { return p.Spec.Delivery.AllowWavefront && Applies(&p, provider) })
}

// ActAs returns a *problem.Problem if the tenant names no ServiceAccount and may not use the provider's own rights.
func (w DeliveryAccess) ActAs(account string) error {
	if account != "" || w.asProvider {
		return nil
	}
	return problem.New(v1alpha1.ProviderIdentityNotAllowedReason,
		"namespace %s may not write with the provider's own rights on cluster %s: set spec.serviceAccountName, or have the namespace added to delivery.providerIdentityNamespaces",
		w.tenant, w.cluster)
}

func validateDelivery(delivery v1alpha1.Delivery) field.ErrorList {
	path := field.NewPath("spec", "delivery")
	return append(validateMatcher(delivery.AllowedNamespaces, path.Child("allowedNamespaces")),
		validateMatcher(delivery.ProviderIdentityNamespaces, path.Child("providerIdentityNamespaces"))...)
}

// ValidateBundle returns a *problem.Problem for the first selector of a BundleRelease that does not parse.
func ValidateBundle(bundle *v1alpha1.BundleRelease) error {
	errs := validateSelector(bundle.Spec.ClusterSelector, field.NewPath("spec"))
	for i, module := range bundle.Spec.Modules {
		for j, override := range module.Overrides {
			errs = append(errs, validateSelector(override.ClusterSelector, field.NewPath("spec", "modules").Index(i).Child("overrides").Index(j))...)
		}
	}
	return invalidSelector(errs)
}

// ValidateBlueprint returns a *problem.Problem if a Blueprint's cluster selector does not parse.
func ValidateBlueprint(b *v1alpha1.Blueprint) error {
	if b.Spec.ClusterSelector == nil {
		return nil
	}
	return invalidSelector(validateSelector(*b.Spec.ClusterSelector, field.NewPath("spec")))
}
