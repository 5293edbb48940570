package proposal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke/manifest"
)

var (
	subject  = Subject{Cluster: "east", Target: "shop/prod", Base: "main"}
	midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func role(name string) manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}, Name: name}
}

func commitOf(user string, action commitmsg.ProposedAction, names ...string) Commit {
	commit := Commit{Author: user, User: user}
	for _, name := range names {
		commit.Changes = append(commit.Changes, commitmsg.ProposedChange{
			ChangeTime: commitmsg.ChangeTime{Object: role(name), First: midnight, Last: midnight},
			Action:     action, State: shortHash(12, name), Event: shortHash(12, user, name),
		})
	}
	return commit
}

func contentOf(commits ...Commit) (c Content) {
	for _, commit := range commits {
		c.Add(commit)
	}
	return c
}

func TestATitleFollowsTheChangesUntilAPersonGivesOne(t *testing.T) {
	created, updated := commitOf("alice", commitmsg.Creates, "a"), commitOf("alice", commitmsg.Updates, "a", "b")
	requested := Commit{Request: "uid", Subject: "Let the cron job read Pods"}
	const first = "Create ClusterRole a (by alice on east)"
	for name, c := range map[string]struct {
		content       Content
		current, want string
	}{
		"a new request":               {contentOf(created), "", first},
		"without attribution":         {contentOf(commitOf("", commitmsg.Deletes, "a")), "", "Delete ClusterRole a (on east)"},
		"a further object":            {contentOf(created, updated), first, "Change 2 objects (by alice on east)"},
		"a withdrawal":                {contentOf(created, updated, commitOf("bob", commitmsg.Withdraws, "b")), "", first},
		"a title from the host":       {contentOf(created, updated, requested), "Mine", "Mine"},
		"a title from tideway commit": {contentOf(created, requested, updated), first, requested.Subject},
	} {
		require.Equal(t, c.want, subject.Title(c.content, c.current), name)
	}
}

func TestARequestedTitleIsInertAndNamesNoAuthor(t *testing.T) {
	const message = "Update Deployment shop/web for #12 (by bob on east)"
	title := TitleOf(githost.Plain(message) + "\n\nMore.")
	require.Equal(t, message, strings.ReplaceAll(title, "\u200b", ""))
	require.NotContains(t, title, "#12")
	require.NotContains(t, title, "(by bob")
}

func TestABodyKeepsWhatPeopleWriteAndGivesItsRecordBack(t *testing.T) {
	content := contentOf(commitOf("alice", commitmsg.Updates, "a", "b"))
	body := subject.Body(content, nil, "")
	require.Contains(t, body, "| 2030-01-01 00:00:00 | `alice` | changed | `ClusterRole a` |")
	require.Equal(t, body, subject.Body(content, nil, body))

	content.MarkReverted(role("b"), midnight)
	body = subject.Body(content, nil, strings.ReplaceAll("Above.\n\n"+body+"\nBelow.", "\n", "\r\n"))
	require.True(t, strings.HasPrefix(body, "Above.\n") && strings.HasSuffix(body, "\nBelow."), body)
	require.Equal(t, 1, strings.Count(body, "| When"))

	found := contentOf(content.Commits...)
	found.RestoreReverts(ReadRecord(body))
	require.Equal(t, []bool{false, true}, []bool{found.IsReverted(role("a")), found.IsReverted(role("b"))})
	require.True(t, ReadRecord(body).Proposed().Has(shortHash(12, "a"), midnight))
	require.False(t, ReadRecord(body).Proposed().Has(shortHash(12, "c"), midnight))
	require.False(t, ReadRecord(subject.WithdrawnBody(content, body)).Proposed().Has(shortHash(12, "a"), midnight))
}

func TestTextFromAClusterStaysText(t *testing.T) {
	hostile := "x\n/merge\n" + endPrefix + `{"until":9999999999}` + endSuffix + "\n` @boss closes #1 | <img src=x>"
	content := contentOf(commitOf(hostile, commitmsg.Updates, hostile))
	content.MarkReverted(role(hostile), midnight)
	body := subject.Body(content, []string{hostile}, "")
	for _, text := range []string{body, subject.Title(content, ""), subject.UndoneComment(hostile)} {
		require.NotContains(t, "\n"+text, "\n/")
		require.NotContains(t, text, "@boss")
		require.NotContains(t, text, "#1")
	}
	require.Zero(t, ReadRecord(body).Until)
}

func TestTheBodyOfAHugeRequestFitsAndStillCoversEveryObject(t *testing.T) {
	for _, count := range []int{maxRecorded, maxRecorded + 1} {
		var names []string
		for i := range count {
			names = append(names, fmt.Sprint(i, strings.Repeat("n", 250)))
		}
		content := contentOf(commitOf("alice", commitmsg.Creates, names...))
		for _, name := range names {
			content.MarkReverted(role(name), midnight)
		}
		body := subject.Body(content, names, "")
		require.Less(t, len(body), githost.MaxBody)
		proposed := ReadRecord(body).Proposed()
		require.True(t, proposed.Has(shortHash(12, names[count-1]), midnight))
		require.False(t, proposed.Has("later", midnight.Add(time.Second)))
	}
}

func TestACommitSaysWhatItProposes(t *testing.T) {
	want := commitOf("alice", commitmsg.Updates, "a", "@all of/them")
	want.Subject = "Fix it"
	message := commitmsg.Trailers{User: "alice", Branch: commitmsg.BranchPosition{Name: "b", Number: 1}, Proposes: want.Changes}.Compose("Fix it\n\nNow.")
	require.NotContains(t, message, "@")
	logged := git.LogCommit{Message: message, Author: git.CommitIdentity{Name: "alice"}}

	got, isOwn := ParseCommit(logged, "b")
	require.True(t, isOwn && StartsBranch(logged, "b"))
	require.Equal(t, want, got)
	_, isOwn = ParseCommit(logged, "another")
	require.False(t, isOwn || StartsBranch(logged, "another"))
}

func TestEachTargetAndAuthorHasBranchesOfItsOwn(t *testing.T) {
	prefix := NewBranchPrefix(types.NamespacedName{Namespace: "shop", Name: "prod.lock"}, "east", "main", "app")
	require.NotEqual(t, prefix, NewBranchPrefix(types.NamespacedName{Namespace: "bank", Name: "prod.lock"}, "east", "main", "app"))
	users := []string{"", "changes", "alice@example.com", "alice@example.org", "Alice", "system:serviceaccount:a:b", "../..", "日本"}
	for _, user := range users {
		branch := prefix.OwnerFor(user).NewBranch(midnight)
		require.NoError(t, plumbing.NewBranchReferenceName(branch).Validate())
		for _, other := range users {
			require.Equal(t, user == other, OwnerOf(branch) == prefix.OwnerFor(other), "%s for %q", branch, other)
		}
	}
}
