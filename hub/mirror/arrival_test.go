package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tideway.dev/tideway/spoke"
)

// deliver returns the first and the last time that a watch gives to an event. The event arrives at second 100.
func deliver(w *typeWatch, operation spoke.WatchOperation, name string, written, lastAnswer time.Time) []time.Time {
	event := changeOf(operation, name, "v")
	event.Object.ChangedAt = written
	c := newQueuedChange(event.Change, nil, w.arrivalOf(event.Identity(), at(100), lastAnswer))
	w.noteDelivered(c)
	return []time.Time{c.firstMade, c.lastMade}
}

func TestADeleteInABacklogLeavesTheLaterEventsTheirTimes(t *testing.T) {
	w := &typeWatch{deliveredUntil: at(0)}
	assert.Equal(t, []time.Time{at(100), at(100)}, deliver(w, spoke.Delete, "a", at(0), at(99)), "nothing shows the backlog yet")
	assert.Equal(t, []time.Time{at(20), at(20)}, deliver(w, spoke.Create, "b", at(20), at(99)))
	assert.Equal(t, []time.Time{at(20), at(100)}, deliver(w, spoke.Delete, "c", at(0), at(99)))
	assert.Equal(t, []time.Time{at(30), at(30)}, deliver(w, spoke.Create, "d", at(30), at(99)))
}

func TestAnObjectIsNotCreatedAgainBeforeItsDelete(t *testing.T) {
	w := &typeWatch{deliveredUntil: at(0)}
	deliver(w, spoke.Delete, "a", at(0), at(99))
	assert.Equal(t, []time.Time{at(100), at(100)}, deliver(w, spoke.Create, "a", at(90), at(99)), "the cluster's clock is behind")
}

func TestAReplayReachesBackToTheLastAnswer(t *testing.T) {
	w := &typeWatch{deliveredUntil: at(0), state: spoke.StreamState{Live: shop}}
	w.route.Scope = shop
	w.setState(spoke.StreamState{Pending: true}, at(10), at(50))
	w.setState(spoke.StreamState{Live: shop}, at(99), at(100))
	assert.Equal(t, []time.Time{at(10), at(100)}, deliver(w, spoke.Delete, "a", at(0), at(99)))
	assert.Equal(t, []time.Time{at(20), at(20)}, deliver(w, spoke.Create, "b", at(20), at(99)))

	paused := &typeWatch{deliveredUntil: at(0)}
	assert.Equal(t, []time.Time{at(10), at(100)}, deliver(paused, spoke.Delete, "c", at(0), at(10)))
}

func TestAListedStateKeepsItsOwnTime(t *testing.T) {
	for name, tc := range map[string]struct{ gapSince, written, first, last time.Time }{
		"written in a gap":          {gapSince: at(10), written: at(20), first: at(20), last: at(20)},
		"a field removed in a gap":  {gapSince: at(10), written: at(0), first: at(10), last: at(50)},
		"found by the first list":   {written: at(0), first: at(50), last: at(50)},
		"a clock that is far ahead": {written: at(900), first: at(100), last: at(100)},
	} {
		previous := itemOf("a", "listed")
		previous.Listed, previous.Object.ChangedAt = true, tc.written
		deleted := changeOf(spoke.Delete, "a", "listed")
		deleted.firstMade = at(100)
		w := &typeWatch{listedAt: at(50), gapSince: tc.gapSince}
		listed, ok := w.listedStateBefore(deleted, previous)
		assert.True(t, ok, name)
		assert.Equal(t, []time.Time{tc.first, tc.last}, []time.Time{listed.firstMade, listed.lastMade}, name)
	}
}
