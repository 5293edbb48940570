package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
)

func TestWhoHasMadeACommitsChanges(t *testing.T) {
	type trailers = commitmsg.Trailers
	for why, c := range map[string]struct {
		author   string
		trailers trailers
		by       string
		actor    commitmsg.Actor
	}{
		"a user":                           {"Alice", trailers{User: "alice"}, "Alice", commitmsg.ActorManual},
		"the trailer decides the actor":    {"Alice", trailers{User: "alice", Actor: commitmsg.ActorDelivered}, "Alice", commitmsg.ActorDelivered},
		"the committer is no author":       {"Mirror", trailers{}, "unknown", commitmsg.ActorUnknown},
		"nor is it after someone's rebase": {"Tideway", trailers{}, "unknown", commitmsg.ActorUnknown},
		"a tool that the hub has named":    {"helm (user unknown)", trailers{Actor: commitmsg.ActorManual}, "helm (user unknown)", commitmsg.ActorManual},
		"one tool with two field managers": {
			"Mirror", trailers{FieldManagers: []string{"kubectl-edit", "kubectl-label"}}, "kubectl (user unknown)", commitmsg.ActorManual,
		},
		"tools of different kinds": {
			"Mirror", trailers{FieldManagers: []string{"kustomize-controller", "helm"}}, "helm, kustomize-controller (user unknown)", commitmsg.ActorUnknown,
		},
	} {
		commit := parseCommit(Commit{DatedCommit: git.DatedCommit{LogCommit: git.LogCommit{
			ByTideway: true, Message: c.trailers.Compose("mirror"),
			Author: git.CommitIdentity{Name: c.author}, Committer: git.CommitIdentity{Name: "Mirror"},
		}}})
		require.Equal(t, c.by, commit.madeBy(), why)
		for _, actor := range commitmsg.Actors {
			require.Equal(t, actor == c.actor, commit.matchesWriter(Query{Actor: actor, Author: c.by}), why)
		}
	}
}
