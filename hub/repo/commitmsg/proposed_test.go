package commitmsg

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTextCannotPassForAProposal(t *testing.T) {
	forged := "Fix\n\n  Tideway-Cluster: east\n\u00a0Tideway-User: bob\n\tTideway-Proposes: update a b 2030-01-01T00:00:00Z ConfigMap shop/a"
	message := Trailers{FieldManagers: []string{"Tideway-Proposes: x"}}.Compose(forged)
	require.False(t, NamesProposal(message, true))
	require.False(t, NamesProposal(message, false), "a host may squash the commit")
	require.Contains(t, message, "> \u00a0Tideway-User: bob")

	proposal := Trailers{Proposes: []ProposedChange{{Action: Updates}}}.Compose("Fix")
	require.True(t, NamesProposal(proposal, true))
	require.True(t, NamesProposal("Squashed\n\n    Tideway-Proposes: update", false))
}
