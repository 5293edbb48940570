package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/spoke"
)

// queryFor returns a query that waits for an hour or, on a hub that accepts no audit events, has its answer at once.
func queryFor(c queuedChange, waits bool) attribution.AuthorQuery {
	route := attribution.NewAuditRoutes(time.Hour, waits, func(string) {}).Get("east")
	return route.Ask(c.Type.GroupResource(), c.Operation, c.Object, attribution.ExtraKeys{})
}

func valuesOf(released []*pendingAttribution) (values []string) {
	for _, p := range released {
		values = append(values, p.Object.ResourceVersion)
	}
	return values
}

func TestAWaitingChangeHoldsBackOnlyItsOwnObject(t *testing.T) {
	var q attributionQueue
	for _, event := range []struct {
		name, value string
		waits       bool
	}{{"a", "a1", false}, {"a", "a2", true}, {"b", "b1", false}, {"a", "a3", false}} {
		c := changeOf(spoke.Update, event.name, event.value)
		q.addEvent(c, queryFor(c, event.waits), nil)
	}
	require.Equal(t, []string{"a1", "b1"}, valuesOf(q.release(attributeKnown)))

	rest := q.release(attributeAll)
	require.Equal(t, []string{"a2", "a3"}, valuesOf(rest))
	require.Equal(t, attribution.Unresolved, rest[0].author)
	require.Zero(t, q.count)
	require.Zero(t, q.bytes)
	require.Empty(t, q.objects())
}

func TestAnAuthorIsNotCreditedWithWhatAListHasFound(t *testing.T) {
	for why, c := range map[string]struct {
		operation spoke.WatchOperation
		listed    bool
		want      []string
	}{
		"the listed state is not in Git yet":       {operation: spoke.Update, listed: true, want: []string{"previous", "event"}},
		"the previous state is in Git or queued":   {operation: spoke.Update, want: []string{"event"}},
		"a delete does not erase the listed state": {operation: spoke.Delete, listed: true, want: []string{"previous", "event"}},
	} {
		var q attributionQueue
		previous := itemOf("a", "previous")
		previous.Listed = c.listed
		event := changeOf(c.operation, "a", "event")
		q.addEvent(event, queryFor(event, false), previous)
		require.Equal(t, c.want, valuesOf(q.release(attributeKnown)), why)
	}
}
