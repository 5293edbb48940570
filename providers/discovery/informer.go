package discovery

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	kubediscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const definitionInterval = 5 * time.Second

// newInformer follows a resource whose definition may come later, go away, or change its versions.
// Until it is served, the informer has not synced.
func newInformer(config *rest.Config, resource schema.GroupResource) (cache.SharedIndexInformer, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	types, err := kubediscovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var version atomic.Pointer[string]
	return cache.NewSharedIndexInformer(listWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, _ error) {
			err := wait.PollUntilContextCancel(ctx, definitionInterval, true, func(ctx context.Context) (bool, error) {
				for _, served := range versionsOf(ctx, types, resource.Group) {
					found, err := objects.Resource(resource.WithVersion(served)).List(ctx, options)
					if !apierrors.IsNotFound(err) {
						list = found
						version.Store(&served)
						return true, err
					}
				}
				return false, nil
			})
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return objects.Resource(resource.WithVersion(*version.Load())).Watch(ctx, options)
		},
	}}, &unstructured.Unstructured{}, 0, cache.Indexers{}), nil
}

// versionsOf returns a group's versions, the preferred one first, or none if they cannot be read.
func versionsOf(ctx context.Context, types *kubediscovery.DiscoveryClient, name string) []string {
	var group metav1.APIGroup
	if types.RESTClient().Get().AbsPath("/apis", name).Do(ctx).Into(&group) != nil {
		return nil
	}
	versions := []string{group.PreferredVersion.Version}
	for _, version := range group.Versions {
		if !slices.Contains(versions, version.Version) {
			versions = append(versions, version.Version)
		}
	}
	return versions
}

// listWatch turns off streamed lists, which would ask for a watch before the version is known.
type listWatch struct{ *cache.ListWatch }

func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }
