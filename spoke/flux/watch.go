package flux

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Watch follows the Kustomizations and GitRepositories of one cluster, and writes pins there in the background.
// A cluster without Flux is no error: its Snapshot is empty.
type Watch struct {
	nodes   *fluxInformer[Node]
	sources *fluxInformer[Source]
	writer  *pinWriter
}

// NewWatch starts a Watch that runs until ctx ends. It calls changed, which must not block, whenever Snapshot may have
// a new result.
func NewWatch(ctx context.Context, host string, transport http.RoundTripper, changed func()) (*Watch, error) {
	config := &rest.Config{Host: host, Transport: transport, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	nodes, err := startInformer(ctx, config, kustomizationResource.GroupResource(), parseNode, changed)
	if err != nil {
		return nil, err
	}
	sources, err := startInformer(ctx, config, gitRepositoryResource.GroupResource(), parseSource, changed)
	if err != nil {
		return nil, err
	}
	return &Watch{nodes: nodes, sources: sources, writer: newPinWriter(ctx, PinClient{Client: client}, changed)}, nil
}

// Snapshot returns the cached state of the cluster, which the caller must not change.
//
// listed is false, and the state unknown, until both kinds have been listed. The error says why a list has failed.
func (w *Watch) Snapshot() (_ Snapshot, listed bool, _ error) {
	nodes, listed, err := w.nodes.list()
	if !listed {
		return Snapshot{}, false, err
	}
	sources, listed, err := w.sources.list()
	if !listed {
		return Snapshot{}, false, err
	}
	for i, node := range nodes {
		nodes[i] = new(*node)
		nodes[i].KnownSince = *w.nodes.listedAt.Load()
	}
	sources = w.writer.withWriteState(sources)
	slices.SortFunc(nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(sources, func(a, b *Source) int { return strings.Compare(a.Name, b.Name) })
	return Snapshot{Nodes: nodes, Sources: sources}, true, nil
}

// Submit starts to send the writes, and returns at once. It calls written for each write that succeeds.
//
// While an earlier batch is being sent, the writes are dropped and not queued. The end of that batch counts as a change,
// so the caller decides again on the new state.
func (w *Watch) Submit(writes []PinWrite, written func(PinWrite)) {
	w.writer.submit(writes, written)
}
