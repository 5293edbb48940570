package release

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAttemptCountsOnlyWhileTheLeaseIsHeld(t *testing.T) {
	const outage = 2 * time.Minute
	errApply := errors.New("cannot apply")
	for name, tc := range map[string]struct {
		// The lease is not held from lostAt on, for the length of the outage. Each attempt takes one second.
		lostAt  time.Duration
		results []error
		started []time.Duration
	}{
		"a failure under the lease is the release's own": {time.Hour, []error{errApply}, []time.Duration{0}},
		"no attempt starts without the lease":            {0, []error{nil}, []time.Duration{outage}},
		"an attempt that is cut short is run again":      {time.Second, []error{errApply, nil}, []time.Duration{0, outage + time.Second}},
		"an attempt that has got through is not":         {time.Second, []error{nil}, []time.Duration{0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				deployer := &Deployer{IsLeader: func() bool { return time.Since(began) < tc.lostAt || time.Since(began) >= tc.lostAt+outage }}
				var started []time.Duration
				err := deployer.WhileLeading(t.Context(), func() error {
					started = append(started, time.Since(began))
					time.Sleep(time.Second)
					return tc.results[len(started)-1]
				})
				require.Equal(t, tc.results[len(tc.results)-1], err)
				require.Equal(t, tc.started, started)
			})
		})
	}
}
