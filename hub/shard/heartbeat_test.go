package shard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

type startFunc func(*apiServer, *testing.T) *replica

var modes = map[string]startFunc{"elected": (*apiServer).startElector, "alone": (*apiServer).startAlone}

func TestTheNextHubLearnsUntilWhenTheClustersWereWatched(t *testing.T) {
	// Each ending begins at the moment from which the clusters' changes are not in the record.
	endings := map[string]func(hub *replica, startAnother func() *replica){
		"a crash": func(hub *replica, _ func() *replica) { hub.crash() },
		"a shutdown with a long drain": func(hub *replica, _ func() *replica) {
			hub.stopWatching()
			time.Sleep(20 * time.Second)
			hub.exit()
		},
		"a crash just after an outage, before the held changes are in a status": func(hub *replica, _ func() *replica) {
			hub.cut()
			time.Sleep(2 * time.Minute)
			hub.restore()
			time.Sleep(settleTime)
			hub.crash()
		},
		"a successor that stops before it has stored the gap": func(hub *replica, startAnother func() *replica) {
			hub.exit()
			time.Sleep(time.Hour)
			brief := startAnother()
			time.Sleep(settleTime - time.Second)
			brief.exit()
		},
	}
	for mode, start := range modes {
		for name, end := range endings {
			t.Run(mode+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					server := &apiServer{}
					first := start(server, t)
					time.Sleep(time.Minute)
					lastRun, err := first.heartbeat.LastRun(t.Context())
					require.NoError(t, err)
					require.Zero(t, lastRun, "no hub has run before the first")

					ended := time.Now()
					end(first, func() *replica { return start(server, t) })
					time.Sleep(time.Hour)
					next := start(server, t)
					// By now the next hub has overwritten the annotation many times.
					time.Sleep(time.Minute)
					lastRun, err = next.heartbeat.LastRun(t.Context())
					require.NoError(t, err)
					require.WithinRange(t, lastRun, ended.Add(-beatInterval), ended)
				})
			})
		}
	}
}

func TestAHubWithoutLeaderElectionAbandonsNoShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		hub := server.startAlone(t)
		time.Sleep(time.Minute)
		hub.exit()
		time.Sleep(time.Hour)
		require.False(t, Abandoned(server.stored()))
		require.True(t, server.startElector(t).lease.Held(), "an elected hub need not wait for the heartbeat's lease")
	})
}

func TestALastRunThatCannotBeRead(t *testing.T) {
	for name, tc := range map[string]struct {
		annotation    string
		readErr, want error
	}{
		"an outage is an error, so that the caller asks again": {"1999-12-31T00:00:00Z", errDown, errDown},
		"a hub without the right to read does not know":        {"1999-12-31T00:00:00Z", apierrors.NewForbidden(leases, "", errDown), nil},
		"a malformed time is not known":                        {"yesterday", nil, nil},
		"a time in the future is not known":                    {"2999-01-01T00:00:00Z", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			server := &apiServer{}
			hub, _, _ := server.newReplica(t)
			lease := hub.heartbeat.newLease()
			lease.Annotations = map[string]string{WatchingAnnotation: tc.annotation}
			server.replace(lease)
			hub.fail(tc.readErr, nil)
			lastRun, err := hub.heartbeat.LastRun(t.Context())
			require.ErrorIs(t, err, tc.want)
			require.Zero(t, lastRun)
		})
	}
}
