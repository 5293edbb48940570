package outage

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
)

const (
	listTimeout = 30 * time.Second
	// cacheLag is how long a cache whose watch is running may need to show a change.
	cacheLag = 500 * time.Millisecond
	// reconcileTime is how long the reconcilers of releases get to stop the jobs that the cache has made obsolete.
	// Pushes do not rely on it: each mirror waits for a reconcile of its own target.
	reconcileTime = time.Second
)

// decidingKinds returns an empty list of each kind that decides what the hub may push, or write to a spoke.
func decidingKinds() []client.ObjectList {
	return []client.ObjectList{
		&corev1.NamespaceList{}, &v1alpha1.ClusterProviderList{}, &v1alpha1.ClusterPolicyList{},
		&v1alpha1.GitProviderList{}, &v1alpha1.GitTargetList{}, &v1alpha1.WatchRuleList{}, &v1alpha1.ClusterWatchRuleList{},
		&v1alpha1.FleetTargetList{}, &v1alpha1.ModuleReleaseList{}, &v1alpha1.ReleaseList{}, &v1alpha1.BundleReleaseList{},
		&v1alpha1.BlueprintList{}, &v1alpha1.WavefrontList{}, &v1alpha1.RolloutApprovalList{}, &v1alpha1.ReleaseApprovalList{},
	}
}

// CatchUp waits until the cache has every change that the API server had at the call, or until ctx ends.
//
// An API server that the hub could not reach may have served others. If the hub wrote before it had caught up, it could push
// what a policy has excluded meanwhile, or deliver a release that has been suspended.
func CatchUp(ctx context.Context, server client.Reader, cache client.Client) {
	for _, list := range decidingKinds() {
		for tries := 1; ctx.Err() == nil; tries++ {
			current, err := isCurrent(ctx, server, cache, list)
			if current {
				break
			}
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot tell whether the hub's cache is current, so the hub does not write yet")
			}
			backoff.Sleep(ctx, backoff.Schedule{First: cacheLag, Max: 4 * time.Second}.After(tries), nil)
		}
	}
	backoff.Sleep(ctx, reconcileTime, nil)
}

// isCurrent reports whether the cache is at least as new as a list of one kind from the API server.
func isCurrent(ctx context.Context, server client.Reader, cache client.Client, cached client.ObjectList) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	kind, err := cache.GroupVersionKindFor(cached)
	if err != nil {
		return false, err
	}
	live := &metav1.PartialObjectMetadataList{}
	live.SetGroupVersionKind(kind)
	if err := server.List(ctx, live); err != nil {
		return false, fmt.Errorf("get the %s: %w", kind.Kind, err)
	}
	// Objects that change all the time are always a little newer on the server, so look at the cache a second time.
	for _, pause := range []time.Duration{0, cacheLag} {
		backoff.Sleep(ctx, pause, nil)
		if err := cache.List(ctx, cached, client.UnsafeDisableDeepCopy); err != nil {
			return false, fmt.Errorf("get the cached %s: %w", kind.Kind, err)
		}
		if covers(versionsOf(cached), versionsOf(live), live.ResourceVersion) {
			return true, nil
		}
	}
	return false, nil
}

// versions holds the resourceVersion of each object of a kind.
type versions map[types.UID]string

func versionsOf(list client.ObjectList) versions {
	found := versions{}
	// EachListItem fails only for a value that is no list, or if the callback fails.
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(metav1.Object)
		found[object.GetUID()] = object.GetResourceVersion()
		return nil
	})
	return found
}

// covers reports whether a cache has every create, update and delete that a list at the resourceVersion listedAt shows.
func covers(cached, live versions, listedAt string) bool {
	for uid, version := range live {
		if !atLeast(cached[uid], version) {
			return false
		}
	}
	for uid, version := range cached {
		if _, exists := live[uid]; !exists && atLeast(listedAt, version) {
			return false
		}
	}
	return true
}

// atLeast reports whether the resourceVersion a is b or a later one. It is false if a is empty.
func atLeast(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order >= 0
}
