package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke/manifest"
)

// newAdoptedRepo returns a repository without a marker, in which Ada has written the ConfigMaps a, b and c at second 0.
func newAdoptedRepo(t *testing.T) mirrorRepo {
	t.Helper()
	r := mirrorRepo{t: t, dir: t.TempDir()}
	r.git("Ada", 0, "init", "--initial-branch=main")
	r.person("Ada", 0, "a=0", "b=0", "c=0")
	return r
}

func proposalBranch(user string) string { return "tideway-east/" + user }

// propose starts a user's pull request from the checked-out commit, or adds to it.
func (r mirrorRepo) propose(user string, at int, edit string) {
	if r.git("Ada", 0, "branch", "--list", proposalBranch(user)) == "" {
		r.git("Ada", 0, "branch", proposalBranch(user))
	}
	r.checkout(proposalBranch(user))
	r.stage([]string{edit})
	name, _, _ := strings.Cut(edit, "=")
	message := commitmsg.Trailers{
		Cluster: "prod", Target: "shop/east", Path: "east", Origin: commitmsg.OriginEvent, Actor: commitmsg.ActorManual, User: user, Committed: second(at + 1),
		Proposes: []commitmsg.ProposedChange{{ChangeTime: changed(name, at, at), Action: commitmsg.Updates, State: "0", Event: "0"}},
	}.Compose("hotfix")
	r.git("Tideway", at+1, "commit", "--author", user+" <git@example.com>", "--date", second(at).Format(time.RFC3339), "-m", message)
	r.checkout("main")
}

func (r mirrorRepo) updateProposal(user string, at int) {
	r.checkout(proposalBranch(user))
	r.merge("Tideway", at, "-m", "Merge branch 'main' into "+proposalBranch(user), "main")
	r.checkout("main")
}

// mergeStyles are the ways in which Meg merges a user's pull request.
var mergeStyles = map[string]func(r mirrorRepo, user string, at int){
	"merge": func(r mirrorRepo, user string, at int) { r.merge("Meg", at, proposalBranch(user)) },
	"fast-forward": func(r mirrorRepo, user string, at int) {
		r.updateProposal(user, at)
		r.git("Meg", at, "merge", "--ff-only", proposalBranch(user))
	},
	"rebase": func(r mirrorRepo, user string, at int) {
		r.git("Meg", at, "rebase", "--force-rebase", "main", proposalBranch(user))
		r.checkout("-B", "main")
	},
	"git's squash": func(r mirrorRepo, user string, at int) {
		r.git("Meg", at, "merge", "--squash", proposalBranch(user))
		r.git("Meg", at, "commit", "--no-edit")
	},
	"a host's squash": func(r mirrorRepo, user string, at int) {
		messages := r.git("Meg", at, "log", "--no-merges", "--reverse", "--format=* %B", "main.."+proposalBranch(user))
		r.git("Meg", at, "merge", "--squash", proposalBranch(user))
		r.git("bot", at, "commit", "-m", "A title (#1)\n\n"+messages+"\n\n---------\n\nCo-authored-by: someone <git@example.com>")
	},
}

// changesByTime describes each change of the feed as NAME@SECOND/AUTHOR, with the earliest first.
func (r mirrorRepo) changesByTime(q Query) string {
	r.feed(q)
	var changes []string
	for _, entry := range search(r.t, r.open().Branch, q).Items {
		require.Equal(r.t, MirroredFolder{Cluster: "prod", Target: "shop/east", Path: "east"}, entry.MirroredFolder)
		require.NotContains(r.t, entry.Message, "Tideway-")
		for _, change := range entry.Changes {
			changes = append(changes, fmt.Sprintf("%04d %s@%d/%s", secondOf(change.Time), change.Name, secondOf(change.Time), entry.By))
		}
	}
	slices.Sort(changes)
	for i := range changes {
		_, changes[i], _ = strings.Cut(changes[i], " ")
	}
	return strings.Join(changes, " ")
}

func TestEachProposedChangeShowsOnceWithItsAuthorAndItsTime(t *testing.T) {
	for style, merge := range mergeStyles {
		t.Run(style, func(t *testing.T) {
			r := newAdoptedRepo(t)
			r.propose("alice", 100, "a=1")
			r.propose("bob", 200, "b=2")
			r.person("Ada", 300, "c=3")
			r.updateProposal("alice", 310)
			r.propose("alice", 400, "d=4")
			merge(r, "bob", 500)
			r.person("Ada", 600, "c=6")
			merge(r, "alice", 700)

			require.Equal(t, "a@100/alice b@200/bob c@300/Ada d@400/alice c@600/Ada", r.changesByTime(Query{Since: second(1)}))
			require.Equal(t, "a@100/alice", r.changesByTime(Query{Author: "alice", Until: second(150)}))
			r.requireStates(map[int]string{
				99: "a=0 b=0 c=0", 100: "a=1 b=0 c=0", 250: "a=1 b=2 c=0", 350: "a=1 b=2 c=3", 550: "a=1 b=2 c=3 d=4", 800: "a=1 b=2 c=6 d=4",
			})
		})
	}
}

func TestALongPullRequestHidesNoLaterCommit(t *testing.T) {
	r := newAdoptedRepo(t)
	for i := range horizonCommits + 1 {
		r.propose("alice", 100+i, fmt.Sprint("a=", i+1))
	}
	r.person("Ada", 300, "c=3")
	r.merge("Meg", 500, proposalBranch("alice"))
	require.Equal(t, "c@300/Ada", r.changesByTime(Query{Since: second(200)}))
	r.requireStates(map[int]string{200: "a=33 b=0 c=0"})
}

func TestAProposedStateThatNoCommitHasIsUncertain(t *testing.T) {
	for why, play := range map[string]func(r mirrorRepo){
		"a reviewer has amended the change": func(r mirrorRepo) {
			r.checkout(proposalBranch("alice"))
			r.person("Meg", 300, "a=3")
			r.checkout("main")
			r.merge("Meg", 500, proposalBranch("alice"))
		},
		"the change was merged on top of a later one": func(r mirrorRepo) {
			r.person("Ada", 300, "a=3")
			r.git("Meg", 500, "cherry-pick", "--strategy-option=theirs", proposalBranch("alice"))
		},
	} {
		r := newAdoptedRepo(t)
		r.propose("alice", 100, "a=1")
		play(r)
		values, state := r.stateAt(200)
		require.Equal(t, "a=0 b=0 c=0", values, why)
		require.Equal(t, []manifest.Identity{configMapID("a")}, state.Uncertain, why)
	}
}

func TestASquashThatKeepsOnlyTheTitleStillNamesTheUser(t *testing.T) {
	r := newAdoptedRepo(t)
	r.stage([]string{"a=1"})
	r.git("bot", 500, "commit", "-m", "Update ConfigMap shop/a (by alice@example.com on prod) (#1)", "-m", "Reviewed-on: https://git.example.com/1")
	r.stage([]string{"b=2"})
	r.git("Ada", 600, "commit", "-m", `Revert "Update ConfigMap shop/b (by bob on prod) (#2)"`)
	require.Equal(t, "b@600/Ada | a@500/alice@example.com", r.feed(Query{Since: second(1)}))
}
