package shard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// takeoverTime is the longest time that a standby needs to replace a dead leader.
const takeoverTime = 17 * time.Second

func TestTheLeaderKeepsItsLeaseThroughAnOutage(t *testing.T) {
	for _, length := range []time.Duration{time.Second, 3 * time.Second, 9 * time.Second, 13 * time.Second, 2 * time.Minute, time.Hour} {
		t.Run(length.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &apiServer{}
				leader, standby := server.startElector(t), server.startElector(t)
				time.Sleep(time.Minute)
				leader.cut()
				standby.cut()
				time.Sleep(length)
				require.True(t, leader.lease.Leads())
				require.Equal(t, length < RenewDeadline, leader.lease.Held())
				address, err := standby.lease.LeaderAddress(t.Context(), Default)
				require.NoError(t, err)
				require.Equal(t, "10.0.0.1:9443", address)

				// The standby gets through first.
				standby.restore()
				time.Sleep(3 * time.Second)
				leader.restore()
				time.Sleep(RetryPeriod)
				require.Equal(t, length < RenewDeadline, leader.lease.Held(), "it has to catch up after a lapse")
				time.Sleep(catchUpTime + RetryPeriod)
				require.True(t, leader.lease.Held())
				time.Sleep(time.Minute)
				require.False(t, standby.lease.Leads())
				require.False(t, leader.deposed.Load())
			})
		})
	}
}

func TestAStandbyWhoseTakeoverHasFailedWaitsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		leader, standby := server.startElector(t), server.startElector(t)
		leader.fail(nil, errDown)
		standby.fail(nil, errDown)
		time.Sleep(takeoverTime)
		standby.restore()
		time.Sleep(3 * time.Second)
		leader.restore()
		time.Sleep(time.Minute)
		require.True(t, leader.lease.Held())
	})
}

func TestAStandbyReplacesADeadLeader(t *testing.T) {
	for name, before := range map[string]func(standby *replica){
		"at once": func(*replica) {},
		"after an outage": func(standby *replica) {
			standby.cut()
			time.Sleep(2 * time.Minute)
			standby.restore()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &apiServer{}
				leader, standby := server.startElector(t), server.startElector(t)
				time.Sleep(time.Minute)
				leader.crash()
				before(standby)
				time.Sleep(RenewDeadline)
				require.False(t, standby.lease.Leads())
				time.Sleep(takeoverTime - RenewDeadline)
				require.True(t, standby.lease.Held())
			})
		})
	}
}

func TestALeaderThatMayHaveBeenReplacedNeverLeadsAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*apiServer, *replica){
		"its successor leads":   func(*apiServer, *replica) {},
		"the lease is released": func(_ *apiServer, successor *replica) { successor.exit() },
		"the lease is deleted": func(server *apiServer, successor *replica) {
			successor.crash()
			server.replace(nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &apiServer{}
				leader, successor := server.startElector(t), server.startElector(t)
				leader.cut()
				time.Sleep(time.Minute)
				require.True(t, successor.lease.Held())
				meanwhile(server, successor)
				leader.restore()
				for range 60 {
					time.Sleep(RetryPeriod)
					require.False(t, leader.lease.Held())
				}
				require.True(t, leader.deposed.Load())
				require.False(t, leader.lease.Leads())

				leader.exit()
				time.Sleep(time.Minute)
				require.False(t, successor.deposed.Load(), "the old leader has released its successor's lease")
			})
		})
	}
}

func TestALeaderExitsWhenItsClusterIsRestoredFromABackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		leader := server.startElector(t)
		backup := server.stored()
		time.Sleep(time.Minute)
		server.replace(backup)
		time.Sleep(2 * RetryPeriod)
		require.True(t, leader.deposed.Load())
	})
}
