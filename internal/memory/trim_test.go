package memory

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMemoryIsTrimmedOnceWhenABurstHasEnded(t *testing.T) {
	var bursts burstDetector
	for _, step := range []struct {
		why             string
		allocated, live uint64
		want            bool
	}{
		{"little has happened", 1, 10, false},
		{"the burst goes on", 500, 100, false},
		{"the burst has ended", 501, 100, true},
		{"the memory is trimmed already", 502, 100, false},
		{"a small burst goes on", 590, 100, false},
		{"it has allocated less than is live", 591, 100, false},
	} {
		require.Equal(t, step.want, bursts.hasEnded(step.allocated<<20, step.live<<20), step.why)
	}
}
