package mirror

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestOneRefusedChangeHoldsUpNoOther(t *testing.T) {
	var queued []queuedChange
	for _, name := range []string{"a", "b", "bad", "c", "d", "e", "f", "g"} {
		queued = append(queued, changeOf(spoke.Update, name, "new"))
	}
	isBad := func(id manifest.Identity) bool { return id.Name == "bad" }
	var s suspects
	// round returns the objects that a round tries to push.
	round := func(now time.Time) (tried []manifest.Identity) {
		s.beginRound([]closedWindow{{changes: queued}}, "", now)
		for _, c := range queued {
			if s.admit(c.Identity()) {
				tried = append(tried, c.Identity())
			}
		}
		if slices.ContainsFunc(tried, isBad) {
			s.refused(tried, errors.New("refused"))
		} else {
			queued = slices.DeleteFunc(queued, func(c queuedChange) bool { return slices.Contains(tried, c.Identity()) })
		}
		s.endRound(func(id manifest.Identity) bool {
			return slices.ContainsFunc(queued, func(c queuedChange) bool { return c.Identity() == id })
		})
		return tried
	}

	for range 12 {
		round(epoch)
	}
	require.Len(t, queued, 1)
	require.False(t, s.isSearching())
	require.Empty(t, round(epoch), "the refused change waits")

	later := epoch.Add(time.Hour)
	queued = append(queued, changeOf(spoke.Update, "next", "new"))
	require.Equal(t, []manifest.Identity{itemOf("next", "").Identity()}, round(later))
	require.Equal(t, []manifest.Identity{itemOf("bad", "").Identity()}, round(later))
}

func TestCoalescingKeepsAHotfixApartFromItsRevert(t *testing.T) {
	q := commitQueue{isProposing: true}
	for _, step := range []struct {
		actor commitmsg.Actor
		value string
	}{{commitmsg.ActorDelivered, "release"}, {commitmsg.ActorManual, "hotfix"}, {commitmsg.ActorDelivered, "release"}} {
		c := changeOf(spoke.Update, "a", step.value)
		c.actor = step.actor
		q.close(q.add(c, epoch))
	}
	q.coalesce()

	kept := q.closed[0].inOrder()
	require.Len(t, kept, 1)
	require.True(t, kept[0].isProposed())
	require.Contains(t, string(kept[0].Object.YAML.Bytes()), "hotfix")
}
