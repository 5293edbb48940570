package git

import (
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARateLimitIsAWaitAndNoDenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The test's clock starts at 2000-01-01, which is 946684800.
		for _, c := range []struct {
			header http.Header
			wait   time.Duration
		}{
			{http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:02:00 GMT"}}, 2 * time.Minute},
			{http.Header{"Retry-After": {"999999"}}, time.Hour},
			{http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"946684830"}}, 30 * time.Second},
			{http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"946684845"}}, 45 * time.Second},
			{http.Header{"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {"946684830"}}, 0},
		} {
			e := responseError(&http.Response{StatusCode: http.StatusForbidden, Header: c.header})
			require.Equal(t, c.wait, e.RetryAfter, c.header)
			require.Equal(t, c.wait == 0, e.Denied, c.header)
		}
	})
}

func TestAConnectionThatFallsSilentFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		started := time.Now()
		_, err := stallTimeoutConn{ours}.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, stallTimeout, time.Since(started))
	})
}
