package policy

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// ValidateProvider returns a *problem.Problem for the first selector of a provider that does not parse.
// Such a selector matches nothing.
func ValidateProvider(provider *v1alpha1.ClusterProvider) error {
	spec := field.NewPath("spec")
	return invalidSelector(slices.Concat(
		validateMatcher(provider.Spec.AllowedNamespaces, spec.Child("allowedNamespaces")),
		validateGrants(provider.Spec.Grants),
		validateDelivery(provider.Spec.Delivery),
	))
}

// ValidatePolicy is ValidateProvider for a ClusterPolicy.
func ValidatePolicy(policy *v1alpha1.ClusterPolicy) error {
	errs := append(validateGrants(policy.Spec.Grants), validateDelivery(policy.Spec.Delivery)...)
	return cmp.Or(ValidateClusterSelector(policy.Spec.ClusterSelector), invalidSelector(errs))
}

// ValidateClusterSelector returns a *problem.Problem if the selector in spec.clusterSelector does not parse.
func ValidateClusterSelector(selector metav1.LabelSelector) error {
	return invalidSelector(validateSelector(selector, field.NewPath("spec")))
}

func validateSelector(clusters metav1.LabelSelector, parent *field.Path) field.ErrorList {
	return metav1validation.ValidateLabelSelector(&clusters, metav1validation.LabelSelectorValidationOptions{}, parent.Child("clusterSelector"))
}

func validateGrants(grants []v1alpha1.Grant) (errs field.ErrorList) {
	for i, grant := range grants {
		path := field.NewPath("spec", "grants").Index(i)
		errs = append(errs, validateMatcher(&grant.Namespaces, path.Child("namespaces"))...)
		errs = append(errs, validateMatcher(&grant.SourceNamespaces, path.Child("sourceNamespaces"))...)
		for j, key := range grant.MatchLabelKeys {
			errs = append(errs, metav1validation.ValidateLabelName(key, path.Child("matchLabelKeys").Index(j))...)
		}
	}
	return errs
}

// ValidateTarget returns a *problem.Problem if the selector in a target's spec.allowedSourceNamespaces does not parse.
func ValidateTarget(target *v1alpha1.GitTarget) error {
	return invalidSelector(validateMatcher(target.Spec.AllowedSourceNamespaces, field.NewPath("spec", "allowedSourceNamespaces")))
}

// validateItem returns a *problem.Problem if the label selector of item i of a rule does not parse.
func validateItem(i int, item v1alpha1.ResourceRule) error {
	return invalidSelector(validateMatcher(&v1alpha1.NamespaceMatcher{Selector: item.Selector}, field.NewPath("spec", "rules").Index(i)))
}

func validateMatcher(matcher *v1alpha1.NamespaceMatcher, path *field.Path) field.ErrorList {
	if matcher == nil {
		return nil
	}
	return metav1validation.ValidateLabelSelector(matcher.Selector, metav1validation.LabelSelectorValidationOptions{}, path.Child("selector"))
}

func invalidSelector(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	// Labels are validated in map order, and the message must not change with it.
	messages := sets.New[string]()
	for _, err := range errs {
		messages.Insert(err.Error())
	}
	return problem.New(v1alpha1.InvalidSelectorReason, "%s; this selector matches nothing until it is corrected",
		phrase.Line(sets.List(messages)[0]))
}

func selectorOf(matcher *v1alpha1.NamespaceMatcher) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(matcher.Selector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// admits evaluates a matcher on a namespace of the hub, whose labels are always known.
func admits(matcher *v1alpha1.NamespaceMatcher, tenant Tenant) bool {
	return matcher != nil && (namesOf(matcher).Has(tenant.Name) || selectorOf(matcher).Matches(tenant.Labels))
}

func namesOf(matcher *v1alpha1.NamespaceMatcher) sets.Set[string] {
	names := make(sets.Set[string], len(matcher.Names))
	for _, name := range matcher.Names {
		names.Insert(string(name))
	}
	return names
}

// namespaceBounds is a set of spoke namespaces that may depend on their labels.
type namespaceBounds struct {
	// known is the set according to the labels that have been read so far.
	known spoke.Scope
	// certain is in the set whatever the labels are, and nothing outside possible can be.
	certain, possible spoke.Scope
}

// exactly returns a set that does not depend on labels.
func exactly(scope spoke.Scope) namespaceBounds {
	return namespaceBounds{known: scope, certain: scope, possible: scope}
}

var everything = spoke.Scope{All: true}

// matching returns the spoke namespaces that a matcher names or selects.
func matching(matcher *v1alpha1.NamespaceMatcher, namespaces spoke.Namespaces) namespaceBounds {
	named := exactly(spoke.Scope{Names: namesOf(matcher)})
	return named.union(selecting(selectorOf(matcher), namespaces))
}

// selecting returns the spoke namespaces whose labels match a selector.
func selecting(selector labels.Selector, namespaces spoke.Namespaces) namespaceBounds {
	if selector.Empty() {
		return exactly(everything)
	}
	if labels.MatchesNothing(selector) {
		return namespaceBounds{}
	}
	selected := spoke.Only()
	for name, set := range namespaces.Labels {
		if selector.Matches(set) {
			selected.Names.Insert(name)
		}
	}
	return namespaceBounds{known: selected, possible: everything}
}

func (b namespaceBounds) union(other namespaceBounds) namespaceBounds {
	return namespaceBounds{known: b.known.Union(other.known), certain: b.certain.Union(other.certain), possible: b.possible.Union(other.possible)}
}

func (b namespaceBounds) intersection(other namespaceBounds) namespaceBounds {
	return namespaceBounds{
		known:    b.known.Intersection(other.known),
		certain:  b.certain.Intersection(other.certain),
		possible: b.possible.Intersection(other.possible),
	}
}

// needsLabels reports whether the labels of the namespaces can change the set.
func (b namespaceBounds) needsLabels() bool { return !b.possible.Without(b.certain).Empty() }
