package phrase

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCauseLeavesOutWhatChangesBetweenTries(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://host/apis?timeoutSeconds=417": read tcp 127.0.0.1:51234->127.0.0.1:443: reset`: "read tcp 127.0.0.1:443: reset",
		"x509: expired: current time 2026-01-02T03:04:05Z is after 2025-01-01T00:00:00Z":             "x509: expired: after 2025-01-01T00:00:00Z",
		"stream error: stream ID 17; INTERNAL_ERROR":                                                 "stream error: INTERNAL_ERROR",
		"two\nlines \x1b[31m\xff": "two lines [31m?",
	} {
		require.Equal(t, want, Cause(errors.New(text)))
	}
}
