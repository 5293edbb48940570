// Package fluxsource finds the artifact that the Flux source of a Release offers, from a cache that watches keep current.
package fluxsource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Watcher watches Flux's sources on the hub cluster. The watch on a kind starts when a Release first refers to
// that kind, so a hub that uses no Releases does not need Flux.
type Watcher struct {
	lifetime context.Context
	config   *rest.Config
	// Changes is notified of each source that has changed.
	Changes wake.Signal[ChangedSource]

	mu sync.Mutex
	// informers are keyed by kind.
	informers map[string]*sourceInformer
}

// ChangedSource identifies the source that has changed. With an empty name, it stands for every source of the kind.
type ChangedSource struct {
	Kind string
	Name client.ObjectKey
}

// sourceInformer caches the sources of one kind.
type sourceInformer struct {
	informer cache.SharedIndexInformer
	// listErr points to the error of the last attempt to list the kind, which is nil if that succeeded.
	listErr atomic.Pointer[error]
}

// NewWatcher returns a Watcher whose watches end with lifetime.
func NewWatcher(lifetime context.Context, config *rest.Config) *Watcher {
	return &Watcher{lifetime: lifetime, config: config, informers: map[string]*sourceInformer{}}
}

// Artifact returns the artifact that a Release's source currently offers, or a Blocker that says why there is none.
func (w *Watcher) Artifact(r *v1alpha1.Release) (module.Artifact, *delivery.Blocker, error) {
	ref := r.Spec.SourceRef
	sources, err := w.informerFor(ref.Kind)
	if err != nil {
		return module.Artifact{}, nil, fmt.Errorf("watch the kind %s: %w", ref.Kind, err)
	}
	if blocker := sources.checkSynced(ref.Kind); blocker != nil {
		return module.Artifact{}, blocker, nil
	}
	source, found, _ := sources.informer.GetStore().GetByKey(cache.NewObjectName(r.Namespace, string(ref.Name)).String())
	if !found {
		p := problem.New(v1alpha1.SourceNotReadyReason, "%s %s does not exist: create it in the Release's namespace", ref.Kind, ref.Name)
		return module.Artifact{}, delivery.BlockedBy(p), nil
	}
	artifact, err := module.ArtifactOf(source.(*unstructured.Unstructured))
	blocker, err := delivery.AsBlocker(err)
	return artifact, blocker, err
}

// checkSynced returns a Blocker unless the cache can be read. A cache that has synced once stays in use while later
// lists fail, unless the kind has been uninstalled.
func (s *sourceInformer) checkSynced(kind string) *delivery.Blocker {
	switch err := *s.listErr.Load(); {
	case errors.Is(err, latewatch.ErrNotServed):
		return delivery.BlockedBy(problem.New(v1alpha1.FluxNotInstalledReason,
			"the hub cluster does not have the kind %s: add Flux's source-controller to it", kind))
	case s.informer.HasSynced():
		return nil
	case err != nil:
		return delivery.BlockedBy(problem.New(v1alpha1.SourceNotReadyReason, "cannot list the kind %s: %s", kind, phrase.Cause(err)))
	default:
		return &delivery.Blocker{Waiting: "reading the sources"}
	}
}

// informerFor returns the informer of a kind, and starts it on the first call.
func (w *Watcher) informerFor(kind string) (*sourceInformer, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if sources := w.informers[kind]; sources != nil {
		return sources, nil
	}

	sources := &sourceInformer{}
	sources.listErr.Store(new(error))
	informer, err := latewatch.NewInformer(w.config, module.SourceResource(kind).GroupResource(), latewatch.Unlimited, func(err error) {
		before := sources.listErr.Swap(&err)
		// Each attempt makes a new error value, so only the text shows whether the outcome has changed.
		if fmt.Sprint(*before) != fmt.Sprint(err) {
			w.Changes.Notify(ChangedSource{Kind: kind})
		}
	})
	if err != nil {
		return nil, err
	}
	sources.informer = informer
	notify := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			w.Changes.Notify(ChangedSource{Kind: kind, Name: name.AsNamespacedName()})
		}
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, object any) { notify(object) },
		DeleteFunc: notify,
	})
	if err != nil {
		return nil, err
	}

	w.informers[kind] = sources
	go informer.RunWithContext(w.lifetime)
	go func() {
		// A Release whose source does not exist gets no event from the first list, and has to be woken too.
		cache.WaitForCacheSync(w.lifetime.Done(), informer.HasSynced)
		w.Changes.Notify(ChangedSource{Kind: kind})
	}()
	return sources, nil
}
