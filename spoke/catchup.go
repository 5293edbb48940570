package spoke

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
)

// catchUpList lists a namespace that a running cluster-wide stream did not keep, so that admitting a namespace
// costs a list of that namespace, not of the cluster. Its fields belong to the feed's mutex.
type catchUpList struct {
	stop context.CancelFunc
	// seen names the objects that the watch has reported meanwhile. For those, the watch knows better than the list.
	seen sets.Set[string]
	err  error
}

func (f *typeCache) rebalanceBackfills() {
	var missing Scope
	if wide := f.streams[clusterWide]; wide != nil && wide.listed {
		missing = f.wanted.Without(f.listed)
	}
	for namespace, b := range f.backfills {
		if !missing.Names.Has(namespace) {
			b.stop()
			delete(f.backfills, namespace)
		}
	}
	for namespace := range missing.Names {
		if f.backfills[namespace] == nil {
			ctx, stop := context.WithCancel(f.cluster.ctx)
			f.backfills[namespace] = &catchUpList{stop: stop, seen: sets.New[string]()}
			go f.runBackfill(ctx, namespace, f.backfills[namespace])
		}
	}
}

func (f *typeCache) cancelBackfills() {
	for _, b := range f.backfills {
		b.stop()
	}
	clear(f.backfills)
}

func (f *typeCache) runBackfill(ctx context.Context, namespace string, b *catchUpList) {
	source := resourceClient{cluster: f.cluster, key: f.key, namespace: namespace}
	for failures := 1; ; failures++ {
		retry := f.cluster.retrySignal()
		_ = f.cluster.Guard("listing "+f.key.String(), func() error {
			list, err := source.list(ctx, Only(namespace))
			f.endBackfill(namespace, b, list, err)
			return nil
		})
		if !backoff.Sleep(ctx, backoff.After(failures), retry) {
			return
		}
	}
}

func (f *typeCache) endBackfill(namespace string, b *catchUpList, list *completeList, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.backfills[namespace] != b {
		return
	}
	defer f.publish()
	if err != nil {
		b.err = stable(err)
		return
	}
	for _, object := range list.objects {
		if !b.seen.Has(object.Name) {
			f.store(object)
		}
	}
	b.stop()
	delete(f.backfills, namespace)
	f.complete(Only(namespace), list.revision)
}
