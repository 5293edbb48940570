package dashboard

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/fluxcd/pkg/apis/meta"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

// maxConcurrentReviews limits the SubjectAccessReviews that one request has in flight.
const maxConcurrentReviews = 8

// userView is the fleet as one user may see it. A new view is built for each request.
type userView struct {
	overview.FleetObjects
	server *Server
	user   access.HubUser
}

// viewFor authenticates a request, and returns the GitTargets and ClusterProviders that its user may see.
func (s *Server) viewFor(r *http.Request) (*userView, error) {
	ctx := r.Context()
	user, err := s.authenticator.Identify(r)
	if err != nil {
		return nil, err
	}
	all, err := overview.ListFleet(ctx, s.hub.Cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	v := &userView{server: s, user: user}
	v.Now = all.Now
	listTargets := func(namespace, _ string) access.Permission { return access.ListPermission("gittargets", namespace) }
	v.Targets, err = v.allowedTargets(ctx, all.Targets, listTargets)
	if err != nil {
		return nil, err
	}
	v.Providers, err = v.visibleProviders(ctx, all.Providers)
	if err != nil {
		return nil, err
	}
	v.Abandoned, _ = s.shards.Abandoned(ctx, v.FleetObjects)
	if s.hub.IsLeader() {
		// This replica may be running without leader election, while an expired Lease remains from an earlier run.
		v.Abandoned.Delete(s.hub.Shard)
	}
	return v, nil
}

// allowed reports whether the user has a permission.
func (v *userView) allowed(ctx context.Context, permission access.Permission) (bool, error) {
	return v.server.authenticator.Allows(ctx, v.user, permission)
}

// filterAllowed returns the objects for which the user has the permission that permissionFor describes.
//
// It asks for the permission in all namespaces first, then in each object's namespace, and then for each object by name.
// Each round covers only the objects that are still denied, so a user with broad permissions needs few reviews.
func filterAllowed[T client.Object](
	ctx context.Context, v *userView, objects []T, permissionFor func(object T, namespace, name string) access.Permission,
) ([]T, error) {
	rounds := []func(T) access.Permission{
		func(object T) access.Permission { return permissionFor(object, "", "") },
		func(object T) access.Permission { return permissionFor(object, object.GetNamespace(), "") },
		func(object T) access.Permission {
			return permissionFor(object, object.GetNamespace(), object.GetName())
		},
	}
	var allowed []T
	for _, needed := range rounds {
		asked := sets.New[access.Permission]()
		for _, object := range objects {
			asked.Insert(needed(object))
		}
		granted, err := v.granted(ctx, asked)
		if err != nil {
			return nil, err
		}
		var denied []T
		for _, object := range objects {
			if granted.Has(needed(object)) {
				allowed = append(allowed, object)
			} else {
				denied = append(denied, object)
			}
		}
		objects = denied
	}
	return allowed, nil
}

// allowedTargets is filterAllowed for GitTargets.
func (v *userView) allowedTargets(
	ctx context.Context, targets []*v1alpha1.GitTarget, permissionFor func(namespace, name string) access.Permission,
) ([]*v1alpha1.GitTarget, error) {
	return filterAllowed(ctx, v, targets, func(_ *v1alpha1.GitTarget, namespace, name string) access.Permission {
		return permissionFor(namespace, name)
	})
}

// granted reviews the permissions in parallel, and returns the ones that the user has.
func (v *userView) granted(ctx context.Context, permissions sets.Set[access.Permission]) (sets.Set[access.Permission], error) {
	var mu sync.Mutex
	granted := sets.New[access.Permission]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReviews)
	for permission := range permissions {
		group.Go(func() error {
			allowed, err := v.allowed(ctx, permission)
			mu.Lock()
			defer mu.Unlock()
			if allowed {
				granted.Insert(permission)
			}
			return err
		})
	}
	err := group.Wait()
	return granted, err
}

// listIfAllowed lists objects from the cache if the user has the permission, and otherwise leaves the list empty.
func (v *userView) listIfAllowed(ctx context.Context, permission access.Permission, list client.ObjectList, option client.ListOption) error {
	if allowed, err := v.allowed(ctx, permission); !allowed {
		return err
	}
	return v.server.hub.Cache.List(ctx, list, option, client.UnsafeDisableDeepCopy)
}

// visibleProviders returns all ClusterProviders to a user who may list them. Any other user is a tenant, who gets a redacted copy
// of each provider that admits the namespace of one of the tenant's targets. Naming a cluster in a target is not enough to see it.
func (v *userView) visibleProviders(
	ctx context.Context, all map[string]*v1alpha1.ClusterProvider,
) (map[string]*v1alpha1.ClusterProvider, error) {
	if allowed, err := v.allowed(ctx, access.ListPermission("clusterproviders", "")); allowed || err != nil {
		return all, err
	}
	visible := map[string]*v1alpha1.ClusterProvider{}
	for _, target := range v.Targets {
		provider := all[string(target.Spec.ClusterProviderRef.Name)]
		if provider == nil || visible[provider.Name] != nil {
			continue
		}
		tenant, policies, err := policy.LookupTenant(ctx, v.server.hub.Cache, target.Namespace)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if _, denied := policy.Admit(provider, tenant, policies...); denied == nil {
			visible[provider.Name] = redactForTenant(provider)
		}
	}
	return visible, nil
}

// redactForTenant returns a copy of a provider with only what a tenant may see. It leaves out the spec, whose policy names
// other tenants, and all conditions except Ready and Reachable, because a warning can name other clusters.
func redactForTenant(p *v1alpha1.ClusterProvider) *v1alpha1.ClusterProvider {
	shown := &v1alpha1.ClusterProvider{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: p.UID, ResourceVersion: p.ResourceVersion, Labels: p.Labels},
		Status:     v1alpha1.ClusterProviderStatus{KubernetesVersion: p.Status.KubernetesVersion, Nodes: p.Status.Nodes, Shard: p.Status.Shard},
	}
	shown.Status.Conditions = slices.DeleteFunc(slices.Clone(p.Status.Conditions), func(c metav1.Condition) bool {
		return c.Type != meta.ReadyCondition && c.Type != v1alpha1.ReachableCondition
	})
	return shown
}

// notFound is the error both for an object that does not exist and for an object that the user may not see,
// so that the user cannot tell the two apart.
func notFound(kind, name string) error {
	return newAPIError(http.StatusNotFound, "there is no %s %q that you may see", kind, name)
}

func (v *userView) cluster(name string) (overview.ClusterSummary, error) {
	for _, c := range v.Clusters() {
		if c.Name == name {
			return c, nil
		}
	}
	return overview.ClusterSummary{}, notFound("cluster", name)
}

func (v *userView) target(namespace, name string) (*v1alpha1.GitTarget, error) {
	for _, target := range v.Targets {
		if target.Namespace == namespace && target.Name == name {
			return target, nil
		}
	}
	return nil, notFound("GitTarget", namespace+"/"+name)
}
