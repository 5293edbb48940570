package policy

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// Decision says whether a rule is admitted, and what it may mirror.
type Decision struct {
	// Status, Reason and Message go into the rule's condition SourceNamespaceAuthorized.
	Status  metav1.ConditionStatus
	Reason  string
	Message string
	// Selections are what may be mirrored for the rule. A refused rule has none.
	Selections []Selection
	// Invalid names a selector that does not parse. Its item selects nothing.
	Invalid error
	// ReadsNamespaces is true if the decision has to be made again when the cluster's namespaces change.
	ReadsNamespaces bool
}

// RuleContext is what the decision on a rule depends on, apart from the tenant's Access.
type RuleContext struct {
	Target     *v1alpha1.GitTarget
	Namespaces spoke.Namespaces
	Sensitive  SensitiveTypes
}

// WatchRule decides on a rule for namespaced types. If one item is denied, the whole rule is refused.
func (a Access) WatchRule(rule *v1alpha1.WatchRule, facts RuleContext) Decision {
	limits := ruleLimits{Access: a, facts: facts, admitted: exactly(spoke.Only(a.tenant.Name))}
	limits.ordinary, limits.sensitive = a.grantedNamespaces(facts.Namespaces)
	if matcher := facts.Target.Spec.AllowedSourceNamespaces; matcher != nil {
		limits.admitted = matching(matcher, facts.Namespaces)
	}

	var (
		decision    Decision
		needsLabels bool
		selected    spoke.Scope
	)
	for i, item := range rule.Spec.Rules {
		decided := limits.decide(item)
		if decided.denial != "" {
			return Decision{
				Status:          metav1.ConditionFalse,
				Reason:          v1alpha1.SourceNamespaceNotAllowedReason,
				Message:         fmt.Sprintf("spec.rules[%d]: %s", i, decided.denial),
				ReadsNamespaces: decided.needsLabels,
			}
		}
		decision.Invalid = cmp.Or(decision.Invalid, validateItem(i, item.ResourceRule))
		needsLabels = needsLabels || decided.needsLabels
		selected = selected.Union(decided.selection.Namespaces)
		decision.Selections = append(decision.Selections, decided.selection)
	}
	decision.ReadsNamespaces = needsLabels || selected.All

	if needsLabels && (facts.Namespaces.Labels == nil || facts.Namespaces.Err != nil) {
		return a.withoutLabels(decision, rule, facts.Namespaces)
	}
	decision.Status = metav1.ConditionTrue
	existing := selected.Without(spoke.Scope{Names: facts.Namespaces.Deleted})
	switch {
	case facts.Target.Spec.AllowedSourceNamespaces == nil:
		decision.Reason = v1alpha1.LegacySourceNamespaceReason
		decision.Message = fmt.Sprintf("watches its own namespace %s", a.tenant.Name)
	case existing.All:
		decision.Reason, decision.Message = v1alpha1.SourceNamespaceAllowedReason, "watches every namespace"
	case existing.Empty() && slices.ContainsFunc(rule.Spec.Rules, watchesAll):
		decision.Reason = v1alpha1.NoAdmittedSourceNamespacesReason
		decision.Message = "no namespace is admitted by both the target and the cluster's provider at present"
	case existing.Empty():
		existing = selected
		fallthrough
	default:
		decision.Reason = v1alpha1.SourceNamespaceAllowedReason
		decision.Message = "watches " + phrase.List(sets.List(existing.Names), ", ")
	}
	return decision
}

func watchesAll(item v1alpha1.NamespacedResourceRule) bool {
	return item.SourceNamespace == v1alpha1.Wildcard
}

// withoutLabels decides on a rule that depends on labels which cannot be read now.
func (a Access) withoutLabels(lastKnown Decision, rule *v1alpha1.WatchRule, namespaces spoke.Namespaces) Decision {
	if namespaces.Err == nil {
		return Decision{
			Status:          metav1.ConditionUnknown,
			Reason:          v1alpha1.CheckingSourceNamespacePolicyReason,
			Message:         fmt.Sprintf("waiting for the namespaces of cluster %s, whose labels decide", a.cluster),
			ReadsNamespaces: true,
		}
	}
	decision := Decision{
		Status: metav1.ConditionFalse,
		Reason: v1alpha1.SourceNamespacePolicyUnavailableReason,
		Message: fmt.Sprintf("the labels of the namespaces of cluster %s cannot be read (%s): "+
			"let its credentials list and watch namespaces, or admit namespaces by name", a.cluster, namespaces.Err),
		ReadsNamespaces: true,
	}
	if namespaces.Labels != nil && wasAdmitted(rule) {
		decision.Status, decision.Selections = metav1.ConditionUnknown, lastKnown.Selections
		decision.Message += "; the last known labels apply meanwhile"
	}
	return decision
}

// wasAdmitted reports whether the rule's current generation was admitted while labels could still be read.
func wasAdmitted(rule *v1alpha1.WatchRule) bool {
	last := meta.FindStatusCondition(rule.Status.Conditions, v1alpha1.SourceNamespaceAuthorizedCondition)
	return last != nil && last.ObservedGeneration == rule.Generation && (last.Status == metav1.ConditionTrue ||
		last.Status == metav1.ConditionUnknown && last.Reason == v1alpha1.SourceNamespacePolicyUnavailableReason)
}

// ruleLimits holds the namespaces that limit a WatchRule: admitted comes from the target's
// spec.allowedSourceNamespaces, and ordinary and sensitive from the provider's grants for those types.
type ruleLimits struct {
	Access
	facts                         RuleContext
	admitted, ordinary, sensitive namespaceBounds
}

// itemDecision is the decision on one item of a WatchRule. The item is admitted if denial is empty.
type itemDecision struct {
	selection   Selection
	denial      string
	needsLabels bool
}

func (limits ruleLimits) decide(item v1alpha1.NamespacedResourceRule) itemDecision {
	namespace, asked := item.SourceNamespace, everything
	if namespace == "" {
		namespace = limits.tenant.Name
	}
	if !watchesAll(item) {
		asked = spoke.Only(namespace)
	}
	admitted := exactly(asked).intersection(limits.admitted)
	ordinary, sensitive := admitted.intersection(limits.ordinary), admitted.intersection(limits.sensitive)
	named, namesSensitive := limits.facts.Sensitive.namedBy(item.ResourceRule)

	v := itemDecision{
		selection:   Selection{Rule: item.ResourceRule, Namespaces: limits.withKnownNames(ordinary.known), Sensitive: limits.withKnownNames(sensitive.known)},
		needsLabels: ordinary.needsLabels() || sensitive.needsLabels() && limits.facts.Sensitive.matchedBy(item.ResourceRule),
	}
	if known := limits.facts.Namespaces; ordinary.needsLabels() && known.Labels != nil && known.Err == nil {
		v.selection.byLabel = &labelDecision{possible: ordinary.possible, existing: known.Labels}
	}
	// While the labels are unknown, a namespace is refused only if no labels at all could admit it.
	excludes := func(b namespaceBounds) bool {
		return !watchesAll(item) && (b.possible.Empty() || limits.facts.Namespaces.Labels != nil && b.known.Empty())
	}
	target := limits.facts.Target
	switch {
	case target.Spec.AllowedSourceNamespaces == nil && namespace != limits.tenant.Name:
		v.denial = fmt.Sprintf("GitTarget %s admits only a rule's own namespace, not %s: set its spec.allowedSourceNamespaces",
			target.Name, namespace)
	case excludes(admitted):
		v.denial = fmt.Sprintf("GitTarget %s does not admit namespace %s: add it to its spec.allowedSourceNamespaces",
			target.Name, namespace)
	case excludes(ordinary) || watchesAll(item) && !limits.override && len(limits.grants) == 0:
		v.denial = fmt.Sprintf("namespace %s may not watch namespace %s of cluster %s: grant it in that ClusterProvider's spec.grants",
			limits.tenant.Name, namespace, limits.cluster)
	case namesSensitive && (excludes(sensitive) || limits.sensitive.possible.Empty()):
		v.denial = limits.sensitiveDenial(named)
	}
	return v
}

// withKnownNames adds the existing namespaces to a cluster-wide scope, so that they can be watched one by one if
// a cluster-wide watch is forbidden.
func (limits ruleLimits) withKnownNames(scope spoke.Scope) spoke.Scope {
	if scope.All {
		known := limits.facts.Namespaces
		scope.Names = sets.KeySet(known.Labels).Difference(known.Deleted)
		scope.NamesComplete = known.Labels != nil && known.Err == nil
	}
	return scope
}

func (a Access) sensitiveDenial(resource string) string {
	return fmt.Sprintf("namespace %s may not watch %s there: set secrets on its grant in ClusterProvider %s",
		a.tenant.Name, resource, a.cluster)
}

// ClusterWatchRule decides on a rule for cluster-scoped types.
func (a Access) ClusterWatchRule(rule *v1alpha1.ClusterWatchRule, facts RuleContext) Decision {
	refuse := func(message string) Decision {
		return Decision{Status: metav1.ConditionFalse, Reason: v1alpha1.GitTargetNamespaceNotAuthorizedReason, Message: message}
	}
	// A ClusterWatchRule normally stands for an admin's consent, because only admins can create one. A FleetTarget's
	// rule was made on behalf of a tenant, so it needs a grant, and spec.allowedNamespaces does not count.
	if rule.Labels[v1alpha1.FleetTargetLabel] != "" {
		a.allowed = false
	}
	if !a.allowed && !a.GrantedClusterScope() {
		return refuse(fmt.Sprintf("namespace %s may not watch cluster-scoped types of cluster %s: "+
			"set clusterScoped on its grant in that ClusterProvider", a.tenant.Name, a.cluster))
	}
	var sensitive spoke.Scope
	if a.allowed || slices.ContainsFunc(a.grants, func(g v1alpha1.Grant) bool { return g.ClusterScoped && g.Secrets }) {
		sensitive = everything
	}
	decision := Decision{
		Status: metav1.ConditionTrue, Reason: v1alpha1.SourceNamespaceAllowedReason, Message: "watches cluster-scoped types",
	}
	for i, item := range rule.Spec.Rules {
		if named, ok := facts.Sensitive.namedBy(item.ResourceRule); ok && sensitive.Empty() {
			return refuse(fmt.Sprintf("spec.rules[%d]: %s", i, a.sensitiveDenial(named)))
		}
		decision.Invalid = cmp.Or(decision.Invalid, validateItem(i, item.ResourceRule))
		decision.Selections = append(decision.Selections,
			Selection{Rule: item.ResourceRule, ClusterScoped: true, Namespaces: everything, Sensitive: sensitive})
	}
	return decision
}
