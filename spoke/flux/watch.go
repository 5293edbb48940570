package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// A Move is a decision of one moment, and so may not wait for long.
	writeTimeout = 10 * time.Second
	// RetryPause is the least time between two tries of a Move that has failed.
	RetryPause = 5 * time.Second
)

// ErrNotListed says that a Watch has had no answer yet.
var ErrNotListed = errors.New("its Kustomizations and GitRepositories have not been listed yet")

// Watch follows Flux on one cluster, with two watches. A cluster without Flux has nothing.
type Watch struct {
	lifetime       context.Context
	pins           Pins
	changed        func()
	nodes, sources *kind

	mu sync.Mutex
	// attempts are the last Move of each source, until its result has been seen.
	attempts map[string]attempt
	writing  bool
}

type attempt struct {
	resourceVersion, refusal string
	at                       time.Time
}

type kind struct {
	informer cache.SharedIndexInformer
	// listed holds the error of the last list.
	listed atomic.Pointer[error]
}

// entry is what is kept of an object.
type entry struct {
	metav1.ObjectMeta
	node   *Node
	source *Source
}

// NewWatch runs until ctx ends. It calls changed, which must not block, when the Snapshot may be another.
func NewWatch(ctx context.Context, host string, transport http.RoundTripper, changed func()) (_ *Watch, err error) {
	config := &rest.Config{Host: host, Transport: transport, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
	w := &Watch{lifetime: ctx, changed: changed, attempts: map[string]attempt{}}
	w.pins.Client, err = dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	w.nodes, err = w.follow(config, kustomizev1.GroupVersion.WithResource("kustomizations"), func(e *entry, o *unstructured.Unstructured) { e.node = parseNode(o) })
	if err != nil {
		return nil, err
	}
	w.sources, err = w.follow(config, sources, func(e *entry, o *unstructured.Unstructured) { e.source = parseSource(o) })
	return w, err
}

func (w *Watch) follow(config *rest.Config, resource schema.GroupVersionResource, fill func(*entry, *unstructured.Unstructured)) (_ *kind, err error) {
	k := &kind{}
	k.listed.Store(new(error))
	k.informer, err = latewatch.NewInformer(config, resource.GroupResource(), func(err error) {
		if before := k.listed.Swap(&err); fmt.Sprint(*before) != fmt.Sprint(err) {
			w.changed()
		}
	})
	if err != nil {
		return nil, err
	}
	_, err = k.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { w.changed() }, DeleteFunc: func(any) { w.changed() },
		UpdateFunc: func(before, after any) {
			if e := after.(*entry); e.source != nil || !reflect.DeepEqual(before.(*entry).node, e.node) {
				w.changed()
			}
		},
	})
	if err := errors.Join(err, k.informer.SetTransform(func(object any) (any, error) {
		whole, ok := object.(*unstructured.Unstructured)
		if !ok {
			return object, nil
		}
		e := &entry{ObjectMeta: metav1.ObjectMeta{Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion()}}
		fill(e, whole)
		return e, nil
	})); err != nil {
		return nil, err
	}
	go k.informer.RunWithContext(w.lifetime)
	go func() {
		cache.WaitForCacheSync(w.lifetime.Done(), k.informer.HasSynced)
		w.changed()
	}()
	return k, nil
}

func (k *kind) entries() (all []*entry, _ error) {
	switch err := *k.listed.Load(); {
	case errors.Is(err, latewatch.ErrNotServed):
		return nil, nil
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%s; run tideway join again with --wavefront, or set the agent's access.wavefront", phrase.Cause(err))
	case err != nil:
		return nil, errors.New(phrase.Cause(err))
	case !k.informer.HasSynced():
		return nil, ErrNotListed
	}
	for _, object := range k.informer.GetStore().List() {
		all = append(all, object.(*entry))
	}
	return all, nil
}

// Snapshot returns an error if the state is not known. What it returns must not be changed.
func (w *Watch) Snapshot() (s Snapshot, _ error) {
	nodes, nodesErr := w.nodes.entries()
	sources, sourcesErr := w.sources.entries()
	if err := cmp.Or(nodesErr, sourcesErr); err != nil {
		return s, err
	}
	for _, e := range nodes {
		s.Nodes = append(s.Nodes, e.node)
	}
	w.mu.Lock()
	open := map[string]attempt{}
	for _, e := range sources {
		source := e.source
		if a, tried := w.attempts[source.Name]; tried && a.resourceVersion == source.ResourceVersion {
			open[source.Name], source = a, new(*source)
			source.WritePending, source.WriteError = a.refusal == "", a.refusal
		}
		s.Sources = append(s.Sources, source)
	}
	w.attempts = open
	w.mu.Unlock()
	slices.SortFunc(s.Nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Sources, func(a, b *Source) int { return strings.Compare(a.Name, b.Name) })
	return s, nil
}

// Submit starts to write the moves, and calls done for each that succeeds. While others are being written it drops them:
// the end of those is a change, after which they are decided anew.
func (w *Watch) Submit(moves []PinWrite, done func(PinWrite)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	moves = slices.DeleteFunc(slices.Clone(moves), func(m PinWrite) bool {
		a := w.attempts[m.Source]
		return a.resourceVersion == m.ResourceVersion && (a.refusal == "" || time.Since(a.at) < RetryPause)
	})
	if w.writing || len(moves) == 0 {
		return
	}
	for _, m := range moves {
		a := attempt{resourceVersion: m.ResourceVersion, at: time.Now()}
		if last := w.attempts[m.Source]; last.resourceVersion == m.ResourceVersion {
			a.refusal = last.refusal
		}
		w.attempts[m.Source] = a
	}
	w.writing = true
	go w.write(moves, done)
}

func (w *Watch) write(moves []PinWrite, done func(PinWrite)) {
	ctx, cancel := context.WithTimeout(w.lifetime, writeTimeout)
	defer cancel()
	results := map[string]attempt{}
	for _, m := range moves {
		a := attempt{resourceVersion: m.ResourceVersion, at: time.Now()}
		// After a conflict over the version, the watch brings the newer one.
		if err := w.pins.Write(ctx, m); err == nil {
			done(m)
		} else if !apierrors.IsConflict(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
			a.refusal = phrase.Cause(err)
		}
		results[m.Source] = a
	}
	w.mu.Lock()
	maps.Copy(w.attempts, results)
	w.writing = false
	w.mu.Unlock()
	w.changed()
}
