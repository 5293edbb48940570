package mirror

import (
	"testing"
	"testing/synctest"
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
		q.add(&pendingAttribution{queuedChange: c, query: queryFor(c, event.waits)})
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
		resynced  bool
		commits   int
	}{
		"the listed state is not in Git yet":       {operation: spoke.Update, commits: 2},
		"the listed state is in Git":               {operation: spoke.Update, resynced: true, commits: 1},
		"a delete does not erase the listed state": {operation: spoke.Delete, commits: 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := newTestMirror(t)
			m.reconfigure(func(c *Config) { c.Audit = attribution.NewAuditRoutes(time.Second, true, func(string) {}).Get("east") })
			m.handler.Listed(shop, []*spoke.Object{configMap("a", "listed")}, "2")
			if c.resynced {
				require.Equal(t, 1, m.push(), why)
			}
			m.handler.Changed(c.operation, configMap("a", "event"))
			m.wait(time.Minute)
			require.Equal(t, c.commits, m.push(), why)
		})
	}
}
