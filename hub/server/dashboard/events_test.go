package dashboard

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/server/overview"
)

func TestAnEventHasOnlyWhatHasChanged(t *testing.T) {
	now := time.Now()
	target := &v1alpha1.GitTarget{}
	target.Spec.ClusterProviderRef.Name = "east"
	target.Status.Conditions = []metav1.Condition{{Type: meta.ReadyCondition, Status: metav1.ConditionTrue}}
	target.Status.PendingSince = &metav1.Time{Time: now}
	fleet := overview.FleetObjects{Targets: []*v1alpha1.GitTarget{target}, Now: now}
	sent := sentVersions{}

	require.Len(t, sent.nextEvent(fleet).Changed, 1, "the first event has every cluster")
	require.Empty(t, sent.nextEvent(fleet).Changed)
	target.ResourceVersion = "2"
	require.Len(t, sent.nextEvent(fleet).Changed, 1, "a target has changed")
	fleet.Now = now.Add(time.Hour)
	require.Len(t, sent.nextEvent(fleet).Changed, 1, "the mirror has fallen behind, with no change to any object")
	fleet.Targets = nil
	require.Equal(t, []string{"east"}, sent.nextEvent(fleet).Removed)
	require.Empty(t, sent.nextEvent(fleet).Removed)
}

func TestHowLongAStreamWaits(t *testing.T) {
	for name, c := range map[string]struct {
		changes uint64
		want    time.Duration
	}{
		"a quiet fleet waits for the heartbeat":     {0, heartbeat},
		"a busy fleet still waits for one interval": {1, eventInterval},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Server{}
				s.changes.Store(c.changes)
				start := time.Now()
				s.waitForChange(t.Context(), 0, start.Add(heartbeat))
				require.Equal(t, c.want, time.Since(start))
			})
		})
	}
}

func TestStreamsAreLimitedPerUserAndInTotal(t *testing.T) {
	streams := eventStreamCounts{byUser: map[string]int{}}
	for range maxStreamsPerUser {
		require.True(t, streams.open("alice"))
	}
	require.False(t, streams.open("alice"))
	for i := range maxStreams - maxStreamsPerUser {
		require.True(t, streams.open(strconv.Itoa(i)))
	}
	require.False(t, streams.open("bob"))
	streams.close("alice")
	require.True(t, streams.open("alice"))
}
