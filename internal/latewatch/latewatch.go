// Package latewatch follows a resource whose definition may come later, go away, or change its versions.
package latewatch

import (
	"context"
	"errors"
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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Interval is how often a missing definition is looked for.
const Interval = 5 * time.Second

// ErrNotServed says that the definition is missing.
var ErrNotServed = errors.New("the resource is not served")

// NewInformer returns one that has not synced until the resource is served. It tells listed the result of each try to list it.
func NewInformer(config *rest.Config, resource schema.GroupResource, listed func(error)) (cache.SharedIndexInformer, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	types, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var version atomic.Pointer[string]
	return cache.NewSharedIndexInformer(listWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, _ error) {
			err := wait.PollUntilContextCancel(ctx, Interval, true, func(ctx context.Context) (bool, error) {
				versions, err := versionsOf(ctx, types, resource.Group)
				if err != nil {
					listed(err)
					return false, nil
				}
				for _, served := range versions {
					found, err := objects.Resource(resource.WithVersion(served)).List(ctx, options)
					if !apierrors.IsNotFound(err) {
						list = found
						version.Store(&served)
						listed(err)
						return true, err
					}
				}
				listed(ErrNotServed)
				return false, nil
			})
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return objects.Resource(resource.WithVersion(*version.Load())).Watch(ctx, options)
		},
	}}, &unstructured.Unstructured{}, 0, cache.Indexers{}), nil
}

// versionsOf returns a group's versions, the preferred one first.
func versionsOf(ctx context.Context, types *discovery.DiscoveryClient, name string) ([]string, error) {
	var group metav1.APIGroup
	if err := types.RESTClient().Get().AbsPath("/apis", name).Do(ctx).Into(&group); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	versions := []string{group.PreferredVersion.Version}
	for _, version := range group.Versions {
		if !slices.Contains(versions, version.Version) {
			versions = append(versions, version.Version)
		}
	}
	return versions, nil
}

// listWatch turns off streamed lists, which would ask for a watch before the version is known.
type listWatch struct{ *cache.ListWatch }

func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }
