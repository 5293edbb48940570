package mirror

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke"
)

// writtenBy returns a ConfigMap as a field manager has just written it.
func writtenBy(manager, name, value string) *spoke.Object {
	object := configMap(name, value)
	object.Manager, object.ChangedAt = manager, time.Now().Truncate(time.Second)
	return object
}

// dueOrigins returns the origin of each window that waits for a push.
func (m *testMirror) dueOrigins() (origins []changeOrigin) {
	s := m.target.lock()
	defer m.target.unlock()
	for _, window := range s.queue.closed {
		origins = append(origins, window.changeOrigin)
	}
	return origins
}

func TestErases(t *testing.T) {
	role := &spoke.Type{Kind: "Role"}
	role.Group = "rbac.authorization.k8s.io"
	const gone = "gone"
	for name, tc := range map[string]struct {
		base, pending, next string
		kind                *spoke.Type
		want                bool
	}{
		"a delete after a create":     {pending: "a: 1", next: gone, want: true},
		"a delete after an update":    {base: "a: 1", pending: "a: 2", next: gone, want: true},
		"a create after a delete":     {base: "a: 1", pending: gone, next: "a: 1", want: true},
		"a revert":                    {base: "a: 1", pending: "a: 2", next: "a: 1", want: true},
		"a revert of one field":       {base: "{a: 1, b: 1}", pending: "{a: 2, b: 2}", next: "{a: 1, b: 3}", want: true},
		"an added item that goes":     {base: "l: [{name: a}]", pending: "l: [{name: a}, {name: b}]", next: "l: [{name: a}, {name: c}]", want: true},
		"a further value":             {base: "a: 1", pending: "a: 2", next: "a: 3"},
		"another field":               {base: "{a: 1, b: 1}", pending: "{a: 2, b: 1}", next: "{a: 2, b: 2}"},
		"an update after a create":    {pending: "a: 1", next: "a: 2"},
		"a delete after its request":  {base: "a: 1", pending: "a: 1", next: gone},
		"any further state of a Role": {base: "a: 1", pending: "a: 2", next: "a: 3", kind: role, want: true},
	} {
		change := func(text string) queuedChange {
			c := changeOf(spoke.Update, "a", "")
			c.Object.YAML = spoke.NewText([]byte(text))
			if text == gone {
				c.Operation = spoke.Delete
			}
			if tc.kind != nil {
				c.Type = tc.kind
			}
			return c
		}
		pending := change(tc.pending)
		pending.base = []byte(tc.base)
		assert.Equal(t, tc.want, erases(pending, change(tc.next)), name)
	}
}

func TestAnEditThatIsRevertedWithinTheWindowIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.handler.Changed(spoke.Update, writtenBy("kubectl-edit", "a", "other"))
		m.handler.Changed(spoke.Update, writtenBy("kubectl-edit", "a", "first"))
		m.wait(5 * time.Second)
		require.Equal(t, 2, m.push())
	})
}

func TestAReturnToAStateWithinTheWindowErasesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		object  string
		values  []string
		commits int
	}{
		"an edit after an edit":      {"a", []string{"second", "brief", "second"}, 2},
		"an edit after a create":     {"b", []string{"new", "brief", "new"}, 2},
		"a state further back":       {"a", []string{"second", "third", "fourth", "brief", "second"}, 2},
		"values that are always new": {"a", []string{"second", "third", "fourth"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newTestMirror(t)
				for i, value := range tc.values {
					operation := spoke.Update
					if i == 0 && tc.object != "a" {
						operation = spoke.Create
					}
					m.handler.Changed(operation, writtenBy("kubectl-edit", tc.object, value))
					m.wait(time.Second)
				}
				m.wait(5 * time.Second)
				require.Equal(t, tc.commits, m.push())
			})
		})
	}
}

func TestAWindowKeepsFewStatesOfAnObject(t *testing.T) {
	pending := changeOf(spoke.Update, "a", "latest")
	pending.between = make([][]byte, maxStatesBetween)
	require.Equal(t, append(make([][]byte, maxStatesBetween-1), pending.Object.YAML.Bytes()), statesAfterBase(pending))
	pending.between = [][]byte{make([]byte, maxComparedSize)}
	require.Equal(t, [][]byte{pending.Object.YAML.Bytes()}, statesAfterBase(pending))
}

func TestANoisyObjectIsSampledAndConverges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		beat := 0
		run := func(d time.Duration) (commits int) {
			for range d / (10 * time.Second) {
				beat++
				m.handler.Changed(spoke.Update, writtenBy("acme-operator", "a", "beat-"+strconv.Itoa(beat)))
				m.wait(10 * time.Second)
				commits += m.push()
			}
			return commits
		}
		require.Equal(t, 3, run(time.Minute))
		require.Equal(t, []string{"ConfigMap shop/a"}, m.status().NoisyObjects)
		require.Zero(t, m.status().Pending)
		m.reconfigure(func(c *Config) { c.ApprovedPrune = "a resync commits no sample" })
		require.Equal(t, 4, run(time.Hour))

		m.wait(time.Minute)
		require.Equal(t, 1, m.push(), "the last state follows soon after the controller has stopped")
		require.Contains(t, m.fileOfA(), "beat-"+strconv.Itoa(beat))
		require.Zero(t, run(time.Minute))
		m.wait(5 * time.Minute)
		require.Zero(t, m.push(), "a controller that writes in bursts gets no commit for each")

		m.wait(sampleInterval)
		require.Equal(t, 1, m.push())
		require.Empty(t, m.status().NoisyObjects)
	})
}

func TestAPersonsEditIsNeitherSampledNorDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		for i := range 60 {
			m.handler.Changed(spoke.Update, writtenBy("acme-operator", "a", "beat-"+strconv.Itoa(i)))
			m.handler.Changed(spoke.Update, writtenBy("kubectl-patch", "script", "run-"+strconv.Itoa(i)))
			m.wait(time.Second)
			switch i {
			case 20:
				m.push()
				m.handler.Changed(spoke.Update, writtenBy("kubectl-edit", "a", "by-hand"))
				m.wait(time.Second)
			case 25:
				origins := m.dueOrigins()
				require.Len(t, origins, 2)
				require.True(t, origins[0].sampled, "the rewrites before the edit are not credited to the person")
				require.Equal(t, changeOrigin{actor: commitmsg.ActorManual, tool: "kubectl"}, origins[1])
				m.push()
				require.Contains(t, m.fileOfA(), "by-hand")
			}
		}
		require.Equal(t, []string{"ConfigMap shop/a"}, m.status().NoisyObjects)
	})
}

func TestAnUnknownToolsEditOfANoisyObjectIsNotSampled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		for i := range 10 {
			m.handler.Changed(spoke.Update, writtenBy("acme-operator", "a", "beat-"+strconv.Itoa(i)))
			m.wait(time.Second)
		}
		m.handler.Changed(spoke.Update, writtenBy("python-requests", "a", "by-hand"))
		m.wait(time.Second)
		m.handler.Changed(spoke.Update, writtenBy("acme-operator", "a", "overwritten"))
		m.wait(5 * time.Second)
		m.push()
		require.Contains(t, m.fileOfA(), "by-hand")
	})
}

func TestARemovalIsNotCreditedToTheWriterOfTheSameSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		before := writtenBy("acme-operator", "a", "beat")
		after := *before
		before.YAML = spoke.NewText([]byte(string(before.YAML.Bytes()) + "  more: x\n"))
		m.handler.Changed(spoke.Update, before)
		m.handler.Changed(spoke.Update, &after)
		m.wait(5 * time.Second)
		require.Equal(t, []changeOrigin{{actor: commitmsg.ActorController, tool: "acme-operator"}, {actor: commitmsg.ActorUnknown}}, m.dueOrigins())
	})
}

func TestTheTimeOfAChange(t *testing.T) {
	for name, tc := range map[string]struct {
		operation                         spoke.WatchOperation
		written, notBefore, replayedSince time.Time
		first, last                       time.Time
	}{
		"an event on time":       {operation: spoke.Create, written: at(99), notBefore: at(0), first: at(100), last: at(100)},
		"a late event":           {operation: spoke.Create, written: at(10), notBefore: at(0), first: at(10), last: at(10)},
		"a clock that is behind": {operation: spoke.Create, written: at(50), notBefore: at(90), first: at(100), last: at(100)},
		"a replayed delete":      {operation: spoke.Delete, written: at(1), notBefore: at(0), replayedSince: at(40), first: at(40), last: at(100)},
	} {
		event := changeOf(tc.operation, "a", "v")
		event.Object.ChangedAt = tc.written
		event.Object.Manager = "helm"
		c := newQueuedChange(event.Change, nil, arrival{at: at(100), notBefore: tc.notBefore, replayedSince: tc.replayedSince})
		assert.Equal(t, tc.operation != spoke.Delete, c.tool == "helm", name)
		assert.Equal(t, []time.Time{tc.first, tc.last}, []time.Time{c.firstMade, c.lastMade}, name)
	}
}
