package release

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Refusal is a declaration that names a Secret or a cluster that its Release does not allow.
type Refusal struct {
	Declaration *unstructured.Unstructured
	Problem     *problem.Problem
}

// Admit sorts the children that Declarations has returned into those that their Release allows, and those that it refuses.
func Admit(
	ctx context.Context, hub client.Reader, parent *v1alpha1.Release, declared []*unstructured.Unstructured,
) (allowed []*unstructured.Unstructured, refused []Refusal, _ error) {
	for _, declaration := range declared {
		child, err := ToTyped(declaration)
		if err != nil {
			return nil, nil, err
		}
		clusters, err := clustersReachedBy(ctx, hub, child)
		if err != nil {
			return nil, nil, err
		}
		if cause := refusalOf(parent, child, clusters); cause != "" {
			name := phrase.Line(declaration.GetKind() + " " + declaration.GetName())
			refused = append(refused, Refusal{declaration, problem.New(v1alpha1.InvalidDeclarationReason, "%s %s", name, cause)})
		} else {
			allowed = append(allowed, declaration)
		}
	}
	return allowed, refused, nil
}

// clustersReachedBy returns the cluster that a ModuleRelease names, or the clusters that a bundle's selector matches now.
func clustersReachedBy(ctx context.Context, hub client.Reader, child client.Object) (names []string, _ error) {
	b, isBundle := child.(*v1alpha1.BundleRelease)
	if !isBundle {
		return []string{child.(Deliverable).GetClusterName()}, nil
	}
	tenant, policies, err := policy.LookupTenant(ctx, hub, b.Namespace)
	if err != nil {
		return nil, err
	}
	var providers v1alpha1.ClusterProviderList
	if err := hub.List(ctx, &providers, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the ClusterProviders: %w", err)
	}
	for _, provider := range policy.Deliverable(b.Spec.ClusterSelector, providers.Items, tenant, policies) {
		names = append(names, provider.Name)
	}
	return names, nil
}

// refusalOf says what a child names that its parent does not allow, or returns "". clusters comes from clustersReachedBy.
func refusalOf(parent *v1alpha1.Release, child client.Object, clusters []string) string {
	for _, secret := range secretsNamedBy(child) {
		if !MatchesAny(parent.Spec.AllowedSecrets, string(secret)) {
			return fmt.Sprintf("names Secret %s, which the Release does not allow: add it to spec.allowedSecrets", phrase.Line(string(secret)))
		}
	}
	allowed := allowedClusters(parent)
	if len(allowed) == 0 {
		return "may reach no cluster, because the Release names none: set spec.allowedClusters"
	}
	if b, isBundle := child.(*v1alpha1.BundleRelease); isBundle {
		// A bundle's own limit may leave out clusters that the selector matches. A pattern in that limit is within the Release's
		// if it matches as a name, because only a * can match a *.
		if !slices.Equal(b.Spec.AllowedClusters, allowed) {
			clusters = nil
		}
		for _, pattern := range b.Spec.AllowedClusters {
			clusters = append(clusters, string(pattern))
		}
	}
	for _, cluster := range clusters {
		// The API server refuses a ModuleRelease without a cluster.
		if cluster != "" && !MatchesAny(allowed, cluster) {
			return fmt.Sprintf("reaches cluster %s, which the Release does not allow: add it to spec.allowedClusters", phrase.Line(cluster))
		}
	}
	return ""
}

// allowedClusters returns the clusters that a Release's declarations may reach.
func allowedClusters(parent *v1alpha1.Release) []v1alpha1.NamePattern {
	if len(parent.Spec.AllowedClusters) == 0 && parent.GetClusterName() != "" {
		return []v1alpha1.NamePattern{v1alpha1.NamePattern(parent.GetClusterName())}
	}
	return parent.Spec.AllowedClusters
}

// secretsNamedBy returns every Secret that the hub would read for a ModuleRelease or a BundleRelease.
func secretsNamedBy(child client.Object) (names []v1alpha1.ObjectName) {
	addRef := func(ref *v1alpha1.SecretReference) {
		if ref != nil {
			names = append(names, ref.Name)
		}
	}
	addModule := func(module v1alpha1.ModuleReference, settings v1alpha1.ReleaseSettings) {
		addRef(module.SecretRef)
		for _, ref := range settings.ValuesFrom {
			if ref.Kind == "Secret" {
				names = append(names, ref.Name)
			}
		}
	}
	switch child := child.(type) {
	case *v1alpha1.ModuleRelease:
		addModule(child.Spec.Module, child.Spec.ReleaseSettings)
	case *v1alpha1.BundleRelease:
		for _, module := range child.Spec.Modules {
			addModule(module.Module, module.ReleaseSettings)
		}
		for _, wave := range child.Spec.Waves {
			for _, check := range wave.Checks {
				addRef(check.Prometheus.SecretRef)
			}
		}
	}
	return names
}

// MatchesAny reports whether one of the patterns matches a name.
func MatchesAny(patterns []v1alpha1.NamePattern, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern v1alpha1.NamePattern) bool {
		// The schema admits no pattern that is malformed.
		matches, _ := path.Match(string(pattern), name)
		return matches
	})
}
