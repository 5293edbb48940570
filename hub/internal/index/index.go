// Package index holds the field indexes of the hub's cache. They find the objects that refer to a given object
// without a scan of the whole kind.
package index

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/agentapi"
)

const (
	kubeConfigSecret = "kubeConfigSecret"
	clusterProvider  = "clusterProvider"
	auditRoute       = "auditRoute"
	clusterID        = "clusterID"
	fleetTarget      = "fleetTarget"
	gitProvider      = "gitProvider"
	gitTarget        = "gitTarget"
	folderAt         = "folderAt"
	folderUnder      = "folderUnder"
)

// Setup registers the indexes.
func Setup(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		setupDelivery(ctx, indexer),
		add(ctx, indexer, &v1alpha1.ClusterProvider{}, kubeConfigSecret, func(p *v1alpha1.ClusterProvider) []string {
			if p.Spec.KubeConfig == nil {
				return []string{agentapi.SecretName(p.Name)}
			}
			return []string{string(p.Spec.KubeConfig.SecretRef.Name)}
		}),
		add(ctx, indexer, &v1alpha1.ClusterProvider{}, clusterID, func(p *v1alpha1.ClusterProvider) []string {
			return slices.DeleteFunc([]string{p.Status.ClusterID}, func(id string) bool { return id == "" })
		}),
		add(ctx, indexer, &v1alpha1.ClusterProvider{}, auditRoute, func(p *v1alpha1.ClusterProvider) []string {
			if !p.Spec.Attribution.Enabled {
				return nil
			}
			if p.Spec.Attribution.ByAdmission() {
				return []string{p.Name}
			}
			return []string{p.AuditRoute()}
		}),
		add(ctx, indexer, &v1alpha1.CommitRequest{}, gitTarget, func(r *v1alpha1.CommitRequest) []string {
			if r.Finished() {
				return nil
			}
			return []string{client.ObjectKey{Namespace: r.Namespace, Name: string(r.Spec.TargetRef.Name)}.String()}
		}),
		add(ctx, indexer, &v1alpha1.GitTarget{}, fleetTarget, fleetTargetKeys),
		add(ctx, indexer, &v1alpha1.WatchRule{}, fleetTarget, fleetTargetKeys),
		add(ctx, indexer, &v1alpha1.ClusterWatchRule{}, fleetTarget, fleetTargetKeys),
		add(ctx, indexer, &v1alpha1.GitTarget{}, clusterProvider, func(t *v1alpha1.GitTarget) []string {
			return []string{string(t.Spec.ClusterProviderRef.Name)}
		}),
		add(ctx, indexer, &v1alpha1.GitTarget{}, gitProvider, func(t *v1alpha1.GitTarget) []string {
			return []string{ProviderOf(t).String()}
		}),
		add(ctx, indexer, &v1alpha1.GitTarget{}, folderAt, func(t *v1alpha1.GitTarget) []string { return folders(t)[:1] }),
		add(ctx, indexer, &v1alpha1.GitTarget{}, folderUnder, folders),
		add(ctx, indexer, &v1alpha1.WatchRule{}, gitTarget, func(r *v1alpha1.WatchRule) []string {
			return []string{TargetOf(r).String()}
		}),
		add(ctx, indexer, &v1alpha1.ClusterWatchRule{}, gitTarget, func(r *v1alpha1.ClusterWatchRule) []string {
			return []string{TargetOf(r).String()}
		}),
	)
}

func add[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, values func(T) []string) error {
	if err := indexer.IndexField(ctx, kind, name, func(object client.Object) []string { return values(object.(T)) }); err != nil {
		return fmt.Errorf("index by %s: %w", name, err)
	}
	return nil
}

func fleetTargetKeys[T client.Object](object T) []string {
	if parent, ok := FleetTargetOf(object); ok {
		return []string{parent.String()}
	}
	return nil
}

// FleetTargetOf returns the FleetTarget that manages a GitTarget or a rule, according to the object's label.
// That FleetTarget is always in the target's namespace, so a label cannot point into another tenant's.
func FleetTargetOf(object client.Object) (client.ObjectKey, bool) {
	parent := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[v1alpha1.FleetTargetLabel]}
	if rule, ok := object.(*v1alpha1.ClusterWatchRule); ok {
		parent.Namespace = TargetOf(rule).Namespace
	}
	return parent, parent.Name != ""
}

// WithFleetTarget selects the GitTargets or rules of a FleetTarget.
func WithFleetTarget(name client.ObjectKey) client.ListOption {
	return client.MatchingFields{fleetTarget: name.String()}
}

// WithClusterID selects the ClusterProviders that reach one cluster.
func WithClusterID(id string) client.ListOption { return client.MatchingFields{clusterID: id} }

// WithAuditRoute selects the ClusterProviders that have attribution enabled on a route.
func WithAuditRoute(route string) client.ListOption { return client.MatchingFields{auditRoute: route} }

// Everything selects every object.
var Everything = client.InNamespace("")

// folders returns the index keys of a target's folder and of each folder above it, as "branch:folder".
func folders(target *v1alpha1.GitTarget) []string {
	keys := policy.Ancestors(policy.Folder(target))
	for i, folder := range keys {
		keys[i] = target.Spec.Branch + ":" + folder
	}
	return keys
}

// ProviderOf returns the name of a target's GitProvider.
func ProviderOf(target *v1alpha1.GitTarget) client.ObjectKey {
	return client.ObjectKey{Namespace: target.Namespace, Name: string(target.Spec.ProviderRef.Name)}
}

// TargetOf returns the name of the GitTarget of a WatchRule or a ClusterWatchRule.
func TargetOf(rule client.Object) client.ObjectKey {
	if clusterRule, ok := rule.(*v1alpha1.ClusterWatchRule); ok {
		return client.ObjectKey{Namespace: string(clusterRule.Spec.TargetRef.Namespace), Name: string(clusterRule.Spec.TargetRef.Name)}
	}
	return client.ObjectKey{Namespace: rule.GetNamespace(), Name: string(rule.(*v1alpha1.WatchRule).Spec.TargetRef.Name)}
}

// WithSecret selects the ClusterProviders whose kubeconfig or agent is in this Secret.
func WithSecret(name string) client.ListOption { return client.MatchingFields{kubeConfigSecret: name} }

// WithCluster selects the GitTargets, ModuleReleases or Releases of a ClusterProvider.
func WithCluster(name string) client.ListOption { return client.MatchingFields{clusterProvider: name} }

// WithGitProvider selects the GitTargets of a GitProvider.
func WithGitProvider(name client.ObjectKey) client.ListOption {
	return client.MatchingFields{gitProvider: name.String()}
}

// WithTarget selects the rules of a GitTarget, or its unfinished CommitRequests.
func WithTarget(name client.ObjectKey) client.ListOption {
	return client.MatchingFields{gitTarget: name.String()}
}

// Overlapping returns the other targets whose folder contains the given target's, or lies in it, on a branch of the same name,
// in any repository. They are the cache's own copies, and must not be changed.
func Overlapping(ctx context.Context, reader client.Reader, target *v1alpha1.GitTarget) ([]*v1alpha1.GitTarget, error) {
	var found []*v1alpha1.GitTarget
	for i, folder := range folders(target) {
		selector := client.MatchingFields{folderAt: folder}
		if i == 0 {
			selector = client.MatchingFields{folderUnder: folder}
		}
		var list v1alpha1.GitTargetList
		if err := reader.List(ctx, &list, selector, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list the targets on branch %s: %w", target.Spec.Branch, err)
		}
		for j := range list.Items {
			if list.Items[j].UID != target.UID {
				found = append(found, &list.Items[j])
			}
		}
	}
	return found, nil
}

// Requests returns a request for each object that the option selects. It uses list as scratch space.
func Requests(ctx context.Context, reader client.Reader, list client.ObjectList, option client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	err := reader.List(ctx, list, option, client.UnsafeDisableDeepCopy)
	if err == nil {
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find the objects to wake")
	}
	return requests
}

// Named returns the request for one object, in the form that wake.Signal.Source takes.
func Named(_ context.Context, name client.ObjectKey) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: name}}
}
