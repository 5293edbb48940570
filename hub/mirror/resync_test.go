package mirror

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func TestARequestDuringAPushNeedsAnotherResync(t *testing.T) {
	var r resyncTracker
	r.addListed(3, at(0))
	planned := r.request()
	require.False(t, r.due(), "the request has not been released")
	r.release()
	require.True(t, r.due())

	r.addListed(2, at(2))
	r.request()
	require.Equal(t, at(0), r.listedSince)
	r.finish(planned, 3, at(1))
	require.Equal(t, resyncTracker{requested: 2, released: 1, done: 1, listedObjects: 2, listedSince: at(1)}, r)
	require.True(t, r.outstanding())
}

// In every case, resync number 1 is the last that was pushed.
func TestWhichWatchesDelayAResync(t *testing.T) {
	blocked := spoke.StreamState{Errors: map[string]error{"shop": errors.New("timeout")}}
	for why, c := range map[string]struct {
		watch              typeWatch
		listing, replaying bool
	}{
		"live and in Git":                 {watch: typeWatch{awaitedResync: 1}},
		"a list is under way":             {watch: typeWatch{state: spoke.StreamState{Pending: true}}, listing: true, replaying: true},
		"a list waits for its push":       {watch: typeWatch{awaitedResync: 2}, replaying: true},
		"a blocked watch delays nothing":  {watch: typeWatch{state: blocked}},
		"a blocked watch has just listed": {watch: typeWatch{state: blocked, awaitedResync: 2}, listing: true, replaying: true},
	} {
		watches := watchSet{byRequest: map[spoke.TypeRequest]*typeWatch{{}: &c.watch}}
		require.Equal(t, c.listing, watches.listing(1), why)
		require.Equal(t, c.replaying, watches.replaying(1), why)
	}
}

func TestAGapLastsUntilAResyncWithTheWatchLive(t *testing.T) {
	w := &typeWatch{route: viewOf().Route(configMaps), state: spoke.StreamState{Live: shop}}
	require.False(t, w.setState(spoke.StreamState{Pending: true}, at(1), at(1)))
	w.closeGap()
	require.True(t, w.setState(spoke.StreamState{Live: shop}, at(2), at(2)))
	require.Equal(t, at(1), w.gapSince)
	w.closeGap()
	require.Zero(t, w.gapSince)
}

func TestAMirrorThatStartsWithAConnectedClusterWaitsForItsLists(t *testing.T) {
	config := Config{Gaps: NewGapLog(nil), SourceConfig: SourceConfig{Cluster: &spoke.Cluster{}, Undecided: true}}
	config.Format = &folder.DocumentFormat{}
	s := newTarget(config, nil, newMetrics(), func() Epoch { return 0 }, func() {}).guarded
	require.True(t, s.copyInventory().moreToCome)
}
