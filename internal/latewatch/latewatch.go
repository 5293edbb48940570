// Package latewatch watches a custom resource whose definition may be installed later, be removed, or change its versions.
// Its informer outlasts all three, and tells its caller whether the resource is missing or could not be listed.
package latewatch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"tideway.dev/tideway/internal/apidiscovery"
	"tideway.dev/tideway/internal/backoff"
)

// Interval is how often the informer looks for a definition that is missing.
const Interval = 5 * time.Second

const discoveryTimeout = 30 * time.Second

// pageSize keeps each answer small.
const pageSize = 500

// Unlimited is the limit for an informer of the hub's own cluster.
const Unlimited = math.MaxInt64

// ErrTooManyObjects is passed to an informer's onList, wrapped, when a list exceeds the informer's limit.
var ErrTooManyObjects = errors.New("the cluster has too many objects of the kind")

var errPagesExpired = errors.New("the list has expired before its last page")

// ErrNotServed is passed to an informer's onList when the cluster says that it has no such resource.
// A discovery request that fails is reported with its own error instead.
var ErrNotServed = errors.New("the resource is not served")

// NewInformer returns an informer for a resource, in whichever version the cluster prefers. The informer does not sync
// until the cluster serves the resource. It calls onList after each attempt to list, with nil if the attempt succeeded.
// maxObjects limits one list, so that a cluster whose pages never end cannot exhaust the memory.
func NewInformer(config *rest.Config, resource schema.GroupResource, maxObjects int64, onList func(error)) (cache.SharedIndexInformer, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	source := &lateResource{
		resource:   resource,
		objects:    objects,
		discoverer: apidiscovery.New(config, transport, discoveryTimeout),
		maxObjects: maxObjects,
		onList:     onList,
	}
	listWatch := unstreamedListWatch{&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}}
	return cache.NewSharedIndexInformer(listWatch, &unstructured.Unstructured{}, 0, cache.Indexers{}), nil
}

// lateResource lists and watches a resource whose version is found anew at each list.
type lateResource struct {
	resource   schema.GroupResource
	objects    dynamic.Interface
	discoverer *apidiscovery.Discoverer
	maxObjects int64
	onList     func(error)
	// version is the API version of the last list. The watch that follows the list uses the same version.
	version atomic.Pointer[string]
	// listed counts the objects in the pages of the current list.
	listed atomic.Int64
}

// list blocks until the cluster serves the resource, and then lists it. Waiting here, instead of returning an error,
// keeps the informer from logging a failure and from backing off beyond Interval.
func (r *lateResource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		r.listed.Store(0)
	}
	// A server may answer a list that names a resourceVersion from its cache, in one page of any size.
	options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
	for {
		versions, err := r.discoverer.Versions(ctx, r.resource.Group)
		for _, version := range versions {
			list, err := r.objects.Resource(r.resource.WithVersion(version)).List(ctx, options)
			if apierrors.IsNotFound(err) {
				// The group has this version, but only for its other resources.
				continue
			}
			if apierrors.IsResourceExpired(err) {
				// The informer would answer that error with one more request, and take its single page for the whole list.
				err = errPagesExpired
			}
			if err == nil && r.listed.Add(int64(len(list.Items))) > r.maxObjects {
				err = fmt.Errorf("%w, more than %d", ErrTooManyObjects, r.maxObjects)
			}
			r.version.Store(&version)
			r.onList(err)
			return list, err
		}
		if err == nil {
			err = ErrNotServed
		}
		r.onList(err)
		if !backoff.Sleep(ctx, Interval, nil) {
			return nil, ctx.Err()
		}
	}
}

func (r *lateResource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return r.objects.Resource(r.resource.WithVersion(*r.version.Load())).Watch(ctx, options)
}

// unstreamedListWatch turns off streaming lists, with which the informer would start a watch before a list has found the version.
type unstreamedListWatch struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is the method that client-go's reflector looks for.
func (unstreamedListWatch) IsWatchListSemanticsUnSupported() bool { return true }
