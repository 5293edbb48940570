package flux

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/apidiscovery"
	"tideway.dev/tideway/internal/latewatch"
)

// warmUpTimeout is how long the first Snapshot waits for the objects of the inventories. Without the wait every node would
// start as Unready, which would end each soak that Flux's history could have kept going.
const warmUpTimeout = 15 * time.Second

// Watch follows Flux's nodes and sources on one cluster, and the health of the objects that the nodes have applied.
// It writes pins there in the background. A cluster without Flux is no error: its Snapshot is empty.
type Watch struct {
	cache  *cache
	writer *pinWriter
	// warmUntil is the end of the wait for the first Snapshot, and zero afterwards. It is guarded by the mutex of the cache.
	warmUntil time.Time
}

// NewWatch starts a Watch that runs until ctx ends. It calls changed, which must not block, whenever Snapshot may have
// a new result.
func NewWatch(ctx context.Context, host string, transport http.RoundTripper, changed func()) (*Watch, error) {
	config := &rest.Config{Host: host, Transport: transport, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	all := clients{objects: objects, metadata: metadataClient, discovery: apidiscovery.New(config, transport, requestTimeout)}
	return &Watch{
		cache:     newCache(ctx, all, changed),
		writer:    newPinWriter(ctx, PinClient{Client: objects}, changed),
		warmUntil: time.Now().Add(warmUpTimeout),
	}, nil
}

// Snapshot returns the cached state of the cluster, which the caller must not change.
//
// listed is false, and the state unknown, until Flux's nodes and sources have been listed. The error says why a list has failed.
// It is no error if the hub may read only Kustomizations and GitRepositories: the nodes that need more are Unreadable.
func (w *Watch) Snapshot() (snapshot Snapshot, listed bool, _ error) {
	c := w.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, err := c.listed(); !listed {
		return Snapshot{}, false, err
	}
	now := time.Now()
	if now.Before(w.warmUntil) && c.hasUnreadObjects() {
		c.wakeAt(w.warmUntil)
		return Snapshot{}, false, nil
	}
	w.warmUntil = time.Time{}

	trackers := slices.SortedFunc(maps.Values(c.trackers), func(a, b *tracker) int { return strings.Compare(a.verdict.Name, b.verdict.Name) })
	nested := composer{cache: c, now: now, composed: map[*tracker]*Node{}}
	for _, t := range trackers {
		snapshot.Nodes = append(snapshot.Nodes, nested.compose(t))
	}
	for _, kind := range sourceKinds {
		for key, r := range c.kinds[kind].records {
			if isShown(key, r) {
				snapshot.Sources = append(snapshot.Sources, r.source)
			}
		}
	}
	snapshot.Sources = w.writer.withWriteState(snapshot.Sources)
	slices.SortFunc(snapshot.Sources, func(a, b *Source) int { return strings.Compare(a.Name, b.Name) })
	return snapshot, true, nil
}

// listed reports whether Flux's nodes and sources are known. The caller holds c.mu.
func (c *cache) listed() (bool, error) {
	listed := true
	for _, kind := range slices.Concat(nodeKinds, sourceKinds) {
		switch k := c.kinds[kind]; {
		case !k.answered:
			listed = false
		case errors.Is(k.err, errWatchLost):
			// The kind is about to be listed again. A source says nothing about health, and a write checks its version.
			listed = listed && !slices.Contains(nodeKinds, kind)
		case k.err == nil || errors.Is(k.err, latewatch.ErrNotServed) || apierrors.IsForbidden(k.err) && !isEssential(kind):
		default:
			return false, errors.New(explain(k.err))
		}
	}
	return listed, nil
}

// hasUnreadObjects reports whether some node is Unready only until the hub has read its objects. The caller holds c.mu.
func (c *cache) hasUnreadObjects() bool {
	for _, t := range c.trackers {
		if !t.applying && !t.verdict.current {
			return true
		}
	}
	return false
}

// Submit starts to send the writes, and returns at once. It calls written for each write that succeeds.
//
// While an earlier batch is being sent, the writes are dropped and not queued. The end of that batch counts as a change,
// so the caller decides again on the new state.
func (w *Watch) Submit(writes []PinWrite, written func(PinWrite)) {
	w.writer.submit(writes, written)
}
