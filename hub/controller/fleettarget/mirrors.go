package fleettarget

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/problem"
)

// clusterMirror holds the objects that a FleetTarget wants for one cluster.
type clusterMirror struct {
	cluster string
	// objects are the GitTarget, followed by its rules.
	objects []client.Object
	// denied says why an object is missing from objects, or could not be written.
	denied *problem.Problem
}

// mirrorsOf returns the objects for each selected cluster that admits the tenant, sorted by cluster.
func mirrorsOf(fleet *v1alpha1.FleetTarget, providers []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy) (mirrors []clusterMirror) {
	for i := range providers {
		if provider := &providers[i]; policy.SelectsCluster(fleet.Spec.ClusterSelector, provider) {
			if access, err := policy.Admit(provider, tenant, policies...); err == nil {
				mirrors = append(mirrors, mirrorOf(fleet, provider.Name, access))
			}
		}
	}
	slices.SortFunc(mirrors, func(a, b clusterMirror) int { return strings.Compare(a.cluster, b.cluster) })
	return mirrors
}

func mirrorOf(fleet *v1alpha1.FleetTarget, cluster string, access policy.Access) clusterMirror {
	spec := fleet.Spec.DeepCopy()
	template, name := spec.Template, shortened(fleet.Name+"-"+cluster)
	target := &v1alpha1.GitTarget{ObjectMeta: metadataOf(fleet, fleet.Namespace, name), Spec: v1alpha1.GitTargetSpec{
		ProviderRef: template.ProviderRef, ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(cluster)},
		Branch: template.Branch, Path: strings.ReplaceAll(template.Path, "{cluster}", cluster),
		AllowedSourceNamespaces: template.AllowedSourceNamespaces, Prune: template.Prune, GitEdits: template.GitEdits,
		Placement: template.Placement, Encryption: template.Encryption, IgnoreFields: template.IgnoreFields, KeepStatus: template.KeepStatus,
		Plaintext: template.Plaintext, Applied: template.Applied, PullRequests: template.PullRequests,
		IncludeNamespaces: template.IncludeNamespaces == nil || *template.IncludeNamespaces, Suspend: spec.Suspend,
	}}
	if token, ok := meta.ReconcileAnnotationValue(fleet.Annotations); ok {
		target.Annotations = map[string]string{meta.ReconcileRequestAnnotation: token}
	}
	if access.Granted() && target.Spec.AllowedSourceNamespaces == nil {
		target.Spec.AllowedSourceNamespaces = &v1alpha1.NamespaceMatcher{Selector: &metav1.LabelSelector{}}
	}
	for i, rule := range spec.Rules {
		if access.Granted() && rule.SourceNamespace == "" {
			spec.Rules[i].SourceNamespace = v1alpha1.Wildcard
		}
	}

	m := clusterMirror{cluster: cluster, objects: []client.Object{target}}
	ref := v1alpha1.GitTargetReference{Name: v1alpha1.ObjectName(name)}
	if len(spec.Rules) > 0 {
		m.objects = append(m.objects, &v1alpha1.WatchRule{
			ObjectMeta: metadataOf(fleet, fleet.Namespace, name), Spec: v1alpha1.WatchRuleSpec{TargetRef: ref, Rules: spec.Rules},
		})
	}
	switch {
	case len(spec.ClusterRules) == 0:
	case access.GrantedClusterScope():
		m.objects = append(m.objects, &v1alpha1.ClusterWatchRule{
			ObjectMeta: metadataOf(fleet, "", shortened(fleet.Namespace+"."+name)),
			Spec: v1alpha1.ClusterWatchRuleSpec{
				TargetRef: v1alpha1.NamespacedGitTargetReference{GitTargetReference: ref, Namespace: v1alpha1.NamespaceName(fleet.Namespace)},
				Rules:     spec.ClusterRules,
			},
		})
	default:
		// Only a cluster admin may create a ClusterWatchRule, so making one for a tenant takes an explicit grant.
		m.denied = problem.New(v1alpha1.ClusterScopeNotGrantedReason,
			"spec.clusterRules need a grant with clusterScoped for namespace %s: add one to the ClusterProvider or to a ClusterPolicy", fleet.Namespace)
	}
	return m
}

// metadataOf ties an object to its FleetTarget by a label. An owner reference would not do: a FleetTarget that is
// restored from a backup has another UID, and a cluster-scoped ClusterWatchRule cannot have a namespaced owner.
func metadataOf(fleet *v1alpha1.FleetTarget, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.FleetTargetLabel: fleet.Name}}
}

// shortened makes a name fit the limit for objects, and keeps it unique with a hash.
func shortened(name string) string {
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-17], ".-"), sum[:8])
}
