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

const maxConcurrentReviews = 8

// userView is the fleet as one person may see it.
type userView struct {
	overview.FleetObjects
	server *Server
	user   access.HubUser
}

func (s *Server) viewFor(r *http.Request) (*userView, error) {
	person, err := s.authenticator.Identify(r)
	if err != nil {
		return nil, err
	}
	ctx, v := r.Context(), &userView{server: s, user: person}
	all, err := overview.ListFleet(ctx, s.hub.Cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	v.Now = all.Now
	list := func(namespace, _ string) access.Permission { return access.ListPermission("gittargets", namespace) }
	v.Targets, err = v.allowedTargets(ctx, all.Targets, list)
	if err != nil {
		return nil, err
	}
	v.Providers, err = v.visibleProviders(ctx, all.Providers)
	if err != nil {
		return nil, err
	}
	v.Abandoned, _ = s.shards.Abandoned(ctx, v.FleetObjects)
	if s.hub.Leads() {
		// It may run without leader election, beside a lease from earlier.
		v.Abandoned.Delete(s.hub.Shard)
	}
	return v, nil
}

func (v *userView) allowed(ctx context.Context, right access.Permission) (bool, error) {
	return v.server.authenticator.Allows(ctx, v.user, right)
}

// filterAllowed returns the objects for which the person has a right: everywhere, in their namespace, or by their name.
func filterAllowed[T client.Object](ctx context.Context, v *userView, objects []T, right func(object T, namespace, name string) access.Permission) (allowed []T, _ error) {
	for _, rightOf := range []func(T) access.Permission{
		func(o T) access.Permission { return right(o, "", "") },
		func(o T) access.Permission { return right(o, o.GetNamespace(), "") },
		func(o T) access.Permission { return right(o, o.GetNamespace(), o.GetName()) },
	} {
		asked := sets.New[access.Permission]()
		for _, object := range objects {
			asked.Insert(rightOf(object))
		}
		held, err := v.granted(ctx, asked)
		if err != nil {
			return nil, err
		}
		var rest []T
		for _, object := range objects {
			if held.Has(rightOf(object)) {
				allowed = append(allowed, object)
			} else {
				rest = append(rest, object)
			}
		}
		objects = rest
	}
	return allowed, nil
}

func (v *userView) allowedTargets(ctx context.Context, targets []*v1alpha1.GitTarget, right func(namespace, name string) access.Permission) ([]*v1alpha1.GitTarget, error) {
	return filterAllowed(ctx, v, targets, func(_ *v1alpha1.GitTarget, namespace, name string) access.Permission { return right(namespace, name) })
}

func (v *userView) granted(ctx context.Context, rights sets.Set[access.Permission]) (sets.Set[access.Permission], error) {
	var mu sync.Mutex
	held := sets.New[access.Permission]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReviews)
	for right := range rights {
		group.Go(func() error {
			allowed, err := v.allowed(ctx, right)
			mu.Lock()
			defer mu.Unlock()
			if allowed {
				held.Insert(right)
			}
			return err
		})
	}
	return held, group.Wait()
}

// visibleProviders returns all for someone who may list them. A tenant gets those that admit one of their targets:
// naming a cluster in a target is not enough.
func (v *userView) visibleProviders(ctx context.Context, all map[string]*v1alpha1.ClusterProvider) (map[string]*v1alpha1.ClusterProvider, error) {
	if allowed, err := v.allowed(ctx, access.ListPermission("clusterproviders", "")); allowed || err != nil {
		return all, err
	}
	used := map[string]*v1alpha1.ClusterProvider{}
	for _, target := range v.Targets {
		provider := all[string(target.Spec.ClusterProviderRef.Name)]
		if provider == nil || used[provider.Name] != nil {
			continue
		}
		tenant, policies, err := policy.LookupTenant(ctx, v.server.hub.Cache, target.Namespace)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if _, denied := policy.Admit(provider, tenant, policies...); denied == nil {
			used[provider.Name] = redactForTenant(provider)
		}
	}
	return used, nil
}

// redactForTenant leaves out the policy, which names other tenants, and the warnings, which name other clusters.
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

// What a person may not see is answered like what does not exist.
func notFound(kind, name string) error {
	return newAPIError(http.StatusNotFound, "there is no %s %q that you may see", kind, name)
}

func (v *userView) cluster(name string) (overview.Cluster, error) {
	for _, c := range v.Clusters() {
		if c.Name == name {
			return c, nil
		}
	}
	return overview.Cluster{}, notFound("cluster", name)
}

func (v *userView) target(namespace, name string) (*v1alpha1.GitTarget, error) {
	for _, target := range v.Targets {
		if target.Namespace == namespace && target.Name == name {
			return target, nil
		}
	}
	return nil, notFound("GitTarget", namespace+"/"+name)
}
