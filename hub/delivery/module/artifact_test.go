package module

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/internal/problem"
)

func TestAnArtifactThatIsNotWhatItsSourceSaysIsRefused(t *testing.T) {
	const content, header = "the whole archive", "HTTP/1.0 200 OK\r\n"
	sized := func(size int) string { return fmt.Sprintf("%sContent-Length: %d\r\n\r\n", header, size) }
	for why, c := range map[string]struct {
		answer string
		reset  bool
		reason string
	}{
		"the right one":               {answer: sized(len(content)) + content},
		"another one":                 {answer: sized(5) + "other", reason: "DigestMismatch"},
		"one that is cut off":         {answer: sized(len(content)) + content[:5], reason: "FetchFailed"},
		"a connection that is reset":  {answer: sized(len(content)) + content[:5], reset: true, reason: "FetchFailed"},
		"one that is gone":            {answer: "HTTP/1.0 404 Not Found\r\n\r\n", reason: "FetchFailed"},
		"one that is said to be huge": {answer: sized(MaxSize + 1), reason: "LimitExceeded"},
		"one that turns out to be":    {answer: header + "\r\n" + string(make([]byte, MaxSize+1)), reason: "LimitExceeded"},
	} {
		t.Run(why, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				connection, _, err := http.NewResponseController(w).Hijack()
				if !assert.NoError(t, err) {
					return
				}
				defer connection.Close()
				if tcp, ok := connection.(*net.TCPConn); ok && c.reset {
					assert.NoError(t, tcp.SetLinger(0))
				}
				_, _ = connection.Write([]byte(c.answer))
			}))
			defer server.Close()
			archive, err := Artifact{URL: server.URL, Digest: digest.FromString(content).String()}.Module().Download(t.Context())
			if c.reason == "" {
				require.NoError(t, err)
				require.Equal(t, [][]byte{[]byte(content)}, archive.Layers)
				return
			}
			require.Error(t, err)
			require.Equal(t, c.reason, problem.From(err, "").Reason, err)
		})
	}
}
