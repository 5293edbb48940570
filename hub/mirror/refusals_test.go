package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
)

func TestAChangeThatTheHostHasNamedIsTriedAgainInTheEnd(t *testing.T) {
	var s hostRefusals
	change := git.Change{Path: "a.yaml"}
	s.add(change, "a.yaml is not allowed", true)
	require.False(t, s.pardon())
	due, ok := s.nextRetry()
	require.True(t, ok)
	require.False(t, s.refusals[change].over(time.Now().Add(59*time.Minute)))
	require.True(t, s.refusals[change].over(due))
}
