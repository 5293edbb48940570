package moment

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-10T09:30:00Z", "2d": "2026-03-08T11:00:00Z", "1d1.5h": "2026-03-09T09:30:00Z",
		"2026-03-01": "2026-02-28T23:00:00Z", "2026-03-01 14:30": "2026-03-01T13:30:00Z", "2026-03-01T14:30:00Z": "2026-03-01T14:30:00Z",
		"2026-03-01 14:30:00 UTC": "2026-03-01T14:30:00Z", "2026-03-01 14:30:00 -0500": "2026-03-01T19:30:00Z",
	} {
		got, err := Parse(text, now)
		require.NoError(t, err)
		require.Equal(t, want, got.UTC().Format(time.RFC3339), text)
	}
	// Commits, and what would have to be guessed.
	for _, text := range []string{"", "123456d", "1234567", "-1h", "01/03/2026", "2026-03-01 14:30:00 PST", "yesterday"} {
		_, err := Parse(text, now)
		require.ErrorContains(t, err, "neither like", text)
	}
}
