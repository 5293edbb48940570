package policy

import (
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Tenant is a namespace of the hub, whose GitTargets, releases and Blueprints ask for access to clusters.
type Tenant struct {
	Name   string
	Labels labels.Set
}

// Access is what one tenant may mirror from one cluster.
type Access struct {
	tenant  Tenant
	cluster string
	// allowed is true if the provider's spec.allowedNamespaces admits the tenant, who may then watch the spoke namespace of the same name.
	allowed bool
	// override is true if the tenant is allowed and the provider sets spec.allowSourceNamespaceOverride.
	override bool
	// grants are the grants that the tenant holds, from the provider and from ClusterPolicies.
	grants []v1alpha1.Grant
	// delivers is true if the tenant may deliver to the cluster, and deliversAsProvider if it may do so with the provider's own rights.
	delivers, deliversAsProvider bool
}

// SelectsCluster reports whether a selector matches a provider. A selector that does not parse matches no provider.
func SelectsCluster(selector metav1.LabelSelector, provider *v1alpha1.ClusterProvider) bool {
	return selectorOf(&v1alpha1.NamespaceMatcher{Selector: &selector}).Matches(labels.Set(provider.Labels))
}

// Applies reports whether a policy adds its grants to a provider.
func Applies(policy *v1alpha1.ClusterPolicy, provider *v1alpha1.ClusterProvider) bool {
	return !policy.Spec.Suspend && SelectsCluster(policy.Spec.ClusterSelector, provider)
}

// Admit returns the access that a provider, and the policies that apply to it, give a tenant.
// It returns a *problem.Problem if the tenant gets no access at all.
func Admit(provider *v1alpha1.ClusterProvider, tenant Tenant, policies ...v1alpha1.ClusterPolicy) (Access, error) {
	grants := slices.Clip(provider.Spec.Grants)
	for i := range policies {
		if Applies(&policies[i], provider) {
			grants = append(grants, policies[i].Spec.Grants...)
		}
	}
	access := Access{tenant: tenant, cluster: provider.Name, allowed: admits(provider.Spec.AllowedNamespaces, tenant)}
	access.override = access.allowed && provider.Spec.AllowSourceNamespaceOverride
	for _, grant := range grants {
		unlabelled := slices.ContainsFunc(grant.MatchLabelKeys, func(key string) bool { return !tenant.Labels.Has(key) })
		if admits(&grant.Namespaces, tenant) && !unlabelled {
			access.grants = append(access.grants, grant)
		}
	}
	if !access.allowed && len(access.grants) == 0 {
		return Access{}, problem.New(v1alpha1.NamespaceNotAuthorizedReason,
			"namespace %s may not use cluster %s: add it to that ClusterProvider's spec.allowedNamespaces, or to a grant there or in a ClusterPolicy",
			tenant.Name, provider.Name)
	}
	delivery, err := AdmitDelivery(provider, tenant, policies...)
	access.delivers, access.deliversAsProvider = err == nil, delivery.asProvider
	return access, nil
}

// Granted reports whether the tenant holds a grant.
func (a Access) Granted() bool { return len(a.grants) > 0 }

// GrantedClusterScope reports whether one of the tenant's grants includes cluster-scoped types.
func (a Access) GrantedClusterScope() bool {
	return slices.ContainsFunc(a.grants, func(g v1alpha1.Grant) bool { return g.ClusterScoped })
}

// grantedNamespaces returns the spoke namespaces in which the tenant may watch ordinary types, and sensitive ones.
func (a Access) grantedNamespaces(namespaces spoke.Namespaces) (ordinary, sensitive namespaceBounds) {
	switch {
	case a.override:
		return exactly(everything), exactly(everything)
	case a.allowed:
		ordinary = exactly(spoke.Only(a.tenant.Name))
		sensitive = ordinary
	}
	for _, grant := range a.grants {
		granted := a.namespacesOf(grant, namespaces)
		ordinary = ordinary.union(granted)
		if grant.Secrets {
			sensitive = sensitive.union(granted)
		}
	}
	return ordinary, sensitive
}

// namespacesOf returns the spoke namespaces that one of the tenant's grants covers.
func (a Access) namespacesOf(grant v1alpha1.Grant, namespaces spoke.Namespaces) namespaceBounds {
	shared := labels.Set{}
	for _, key := range grant.MatchLabelKeys {
		shared[key] = a.tenant.Labels[key]
	}
	return matching(&grant.SourceNamespaces, namespaces).intersection(selecting(labels.SelectorFromValidatedSet(shared), namespaces))
}

// AllowBranch returns a *problem.Problem unless provider lets targets write to branch.
func AllowBranch(provider *v1alpha1.GitProvider, branch string) error {
	for _, glob := range provider.Spec.AllowedBranches {
		if matched, _ := path.Match(glob, branch); matched || glob == v1alpha1.Wildcard {
			return nil
		}
	}
	return problem.New(v1alpha1.BranchNotAllowedReason,
		"branch %s matches none of %q: add it to spec.allowedBranches of GitProvider %s",
		branch, provider.Spec.AllowedBranches, provider.Name)
}

// Folder returns a target's path in canonical form. The root of the repository is ".".
func Folder(target *v1alpha1.GitTarget) string { return path.Clean(target.Spec.Path) }

// Ancestors returns a folder and every folder above it, up to ".".
func Ancestors(folder string) []string {
	ancestors := []string{folder}
	for folder != "." && folder != "/" {
		folder = path.Dir(folder)
		ancestors = append(ancestors, folder)
	}
	return ancestors
}

// Conflict returns a *problem.Problem if one of rivals is older than target. A rival is an authorized target whose
// folder overlaps with the target's on the same branch, and whose GitProvider has proved that it may push there.
func Conflict(target *v1alpha1.GitTarget, rivals []*v1alpha1.GitTarget) error {
	oldest := slices.MinFunc(append(slices.Clone(rivals), target), OldestFirst)
	if oldest == target {
		return nil
	}
	return problem.New(v1alpha1.TargetConflictReason,
		"path %s overlaps with path %s of the older GitTarget %s/%s on branch %s: choose another path, or delete that target",
		Folder(target), Folder(oldest), oldest.Namespace, oldest.Name, target.Spec.Branch)
}

// OldestFirst orders targets from the oldest. Creation times have whole seconds, so in a tie a target that has
// already pushed comes first, and after that the name decides.
func OldestFirst(a, b *v1alpha1.GitTarget) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	if pushed := a.Status.LastCommit != ""; pushed != (b.Status.LastCommit != "") {
		if pushed {
			return -1
		}
		return 1
	}
	return strings.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
}
