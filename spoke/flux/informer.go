package flux

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
)

// maxObjects limits the objects of one kind on one cluster.
const maxObjects = 20_000

// fluxInformer caches one of Flux's kinds. To save memory it keeps only a T of each object, which is a Node or a Source.
type fluxInformer[T any] struct {
	informer cache.SharedIndexInformer
	// listErr points to the error of the last attempt to list the kind, which is nil if that succeeded.
	listErr atomic.Pointer[error]
	// listedAt is the time of the last list, since which the watch has been unbroken.
	listedAt atomic.Pointer[time.Time]
	// overflowed is true once the informer has been stopped, because its watch has brought more than maxObjects.
	overflowed atomic.Bool
}

// informerEntry is what the cache holds in place of an object. The informer needs the metadata for its key.
type informerEntry[T any] struct {
	metav1.ObjectMeta
	value *T
}

// startInformer watches a resource until ctx ends. It calls changed whenever list may have a new result.
func startInformer[T any](
	ctx context.Context, config *rest.Config, resource schema.GroupResource, parse func(*unstructured.Unstructured) *T, changed func(),
) (*fluxInformer[T], error) {
	f := &fluxInformer[T]{}
	f.listErr.Store(new(error))
	informer, err := latewatch.NewInformer(config, resource, maxObjects, func(err error) {
		f.listedAt.Store(new(time.Now()))
		before := f.listErr.Swap(&err)
		// Each attempt makes a new error value, so only the text shows whether the outcome has changed.
		if fmt.Sprint(*before) != fmt.Sprint(err) {
			changed()
		}
	})
	if err != nil {
		return nil, err
	}
	f.informer = informer

	overflow := make(chan struct{})
	// The informer calls its handlers one at a time.
	objects := 0
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) {
			objects++
			if objects > maxObjects && f.overflowed.CompareAndSwap(false, true) {
				close(overflow)
			}
			changed()
		},
		DeleteFunc: func(any) {
			objects--
			changed()
		},
		UpdateFunc: func(before, after any) {
			// Many updates change nothing in a Node. A Source has the resourceVersion, so each of its updates counts.
			if !reflect.DeepEqual(before.(*informerEntry[T]).value, after.(*informerEntry[T]).value) {
				changed()
			}
		},
	})
	if err != nil {
		return nil, err
	}
	err = informer.SetTransform(func(object any) (any, error) {
		whole, ok := object.(*unstructured.Unstructured)
		if !ok {
			// The object has been transformed before.
			return object, nil
		}
		key := metav1.ObjectMeta{Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion()}
		return &informerEntry[T]{ObjectMeta: key, value: parse(whole)}, nil
	})
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(ctx)
	go informer.RunWithContext(ctx)
	go func() {
		// An empty first list causes no event.
		cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
		changed()
		select {
		case <-overflow:
		case <-ctx.Done():
		}
		stop()
	}()
	return f, nil
}

// list returns the cached values in no particular order. listed is false until the first list has been cached.
// A kind that the cluster does not have counts as listed, and has no values.
func (f *fluxInformer[T]) list() (values []*T, listed bool, _ error) {
	switch err := *f.listErr.Load(); {
	case f.overflowed.Load():
		return nil, false, fmt.Errorf("%w, more than %d: delete some, and restart the hub", latewatch.ErrTooManyObjects, maxObjects)
	case errors.Is(err, latewatch.ErrNotServed):
		return nil, true, nil
	case apierrors.IsForbidden(err):
		return nil, false, fmt.Errorf("%s; run tideway join again with --wavefront, or set the agent's access.wavefront", phrase.Cause(err))
	case err != nil:
		return nil, false, errors.New(phrase.Cause(err))
	case !f.informer.HasSynced():
		return nil, false, nil
	}
	for _, object := range f.informer.GetStore().List() {
		values = append(values, object.(*informerEntry[T]).value)
	}
	return values, true, nil
}
