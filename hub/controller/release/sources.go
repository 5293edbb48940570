package release

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// sources follows each kind of Flux's sources from the first time that a Release names it, so a hub without Flux asks for none.
type sources struct {
	lifetime context.Context
	config   *rest.Config
	changes  wake.Signal[sourceName]

	mu    sync.Mutex
	kinds map[string]*sourceKind
}

// sourceName with an empty key stands for the whole kind.
type sourceName struct {
	kind string
	client.ObjectKey
}

type sourceKind struct {
	informer cache.SharedIndexInformer
	// listed holds the error of the last list.
	listed atomic.Pointer[error]
}

func newSources(lifetime context.Context, config *rest.Config) *sources {
	return &sources{lifetime: lifetime, config: config, kinds: map[string]*sourceKind{}}
}

func (s *sources) follow(kind string) (_ *sourceKind, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.kinds[kind]; k != nil {
		return k, nil
	}
	k := &sourceKind{}
	k.listed.Store(new(error))
	k.informer, err = latewatch.NewInformer(s.config, module.SourceResource(kind).GroupResource(), func(err error) {
		if before := k.listed.Swap(&err); fmt.Sprint(*before) != fmt.Sprint(err) {
			s.changes.Notify(sourceName{kind: kind})
		}
	})
	if err != nil {
		return nil, err
	}
	changed := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			s.changes.Notify(sourceName{kind: kind, ObjectKey: name.AsNamespacedName()})
		}
	}
	if _, err := k.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) }}); err != nil {
		return nil, err
	}
	s.kinds[kind] = k
	go k.informer.RunWithContext(s.lifetime)
	go func() {
		cache.WaitForCacheSync(s.lifetime.Done(), k.informer.HasSynced)
		s.changes.Notify(sourceName{kind: kind})
	}()
	return k, nil
}

// artifact returns a *problem.Problem if a Release's source has none.
func (s *sources) artifact(r *v1alpha1.Release) (none module.Artifact, _ error) {
	ref := r.Spec.SourceRef
	k, err := s.follow(ref.Kind)
	if err != nil {
		return none, fmt.Errorf("watch the kind %s: %w", ref.Kind, err)
	}
	switch err := *k.listed.Load(); {
	case errors.Is(err, latewatch.ErrNotServed):
		return none, problem.New(v1alpha1.FluxNotInstalledReason, "the hub cluster does not have the kind %s: add Flux's source-controller to it", ref.Kind)
	case !k.informer.HasSynced() && err != nil:
		return none, problem.New(v1alpha1.SourceNotReadyReason, "cannot list the kind %s: %s", ref.Kind, phrase.Cause(err))
	case !k.informer.HasSynced():
		return none, problem.New(meta.ProgressingReason, "reading the sources")
	}
	source, found, _ := k.informer.GetStore().GetByKey(cache.NewObjectName(r.Namespace, string(ref.Name)).String())
	if !found {
		return none, problem.New(v1alpha1.SourceNotReadyReason, "%s %s does not exist: create it beside the Release", ref.Kind, ref.Name)
	}
	return module.ArtifactOf(source.(*unstructured.Unstructured))
}
