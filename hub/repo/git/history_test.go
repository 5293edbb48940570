package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// The hub builds on the tip, while people with wrong clocks commit to branches of their own, and merge in both directions.
func TestTheMainlineHasEveryCommitOfTheHubWhateverIsMerged(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // Seeded, so that a failure repeats.
		store := newObjectStore(t.TempDir())
		count := 0
		commit := func(message string, second int64, parents ...ID) ID {
			count++
			signature := CommitIdentity{Name: fmt.Sprint(count)}.at(time.Unix(second, 0))
			data, err := encodeCommit(&gitobject.Commit{Author: signature, Committer: signature, Message: message, ParentHashes: parents})
			require.NoError(t, err)
			object := newObject(plumbing.CommitObject, data)
			store.put(object)
			return object.id
		}
		byHand := func(parents ...ID) ID { return commit("by hand", r.Int64N(3_000_000_000), parents...) }
		tip := byHand()
		branches := []ID{tip, tip, tip}
		var own []ID
		for step := range int64(60) {
			switch i := r.IntN(len(branches)); r.IntN(7) {
			case 0:
				branches[i] = byHand(branches[i])
			case 1:
				branches[i] = byHand(branches[i], tip)
			case 2:
				tip = byHand(branches[i], tip)
			case 3:
				tip = byHand(tip, branches[i])
			case 4:
				branches[i] = tip
			default:
				tip = commit(commitmsg.Trailers{Cluster: "east", Target: "shop/east"}.Compose("mirror"), 1_000_000+step/10, tip)
				own = slices.Insert(own, 0, tip)
			}
		}
		push := newPendingPush(store, loadedCommit{commit: tip, root: emptyTree})

		yielded := sets.New[ID]()
		for commit, err := range push.history.log().Commits() {
			require.NoError(t, err)
			require.False(t, yielded.HasAny(append(commit.parents, commit.ID)...), "seed %d: a commit comes once, and before its parents", seed)
			yielded.Insert(commit.ID)
		}
		var found []ID
		newer := time.Now()
		for commit, err := range push.History("shop/east") {
			require.NoError(t, err)
			require.False(t, commit.Latest.After(newer), "seed %d: time never goes back", seed)
			newer = commit.Latest
			if commit.ByTideway {
				found = append(found, commit.ID)
			}
		}
		require.Equal(t, own, found, "seed %d", seed)

		for i, earlier := range own {
			since, isAncestor, err := push.CommitsSince(earlier)
			require.NoError(t, err)
			require.True(t, isAncestor, "seed %d", seed)
			require.Len(t, slices.DeleteFunc(since, func(c LogCommit) bool { return !c.ByTideway }), i, "seed %d", seed)
		}
		_, isAncestor, err := push.CommitsSince(byHand(tip))
		require.NoError(t, err)
		require.False(t, isAncestor, "the branch has been rewound")
		store.close()
	}
}

func TestWhichMergesArePulls(t *testing.T) {
	for subject, want := range map[string]bool{
		"Merge branch 'main' of github.com:org/fleet":                    true,
		"Merge branch 'mirror' of https://host/fleet.git into mirror":    true,
		"Merge remote-tracking branch 'origin/master'":                   true,
		"Merge remote-tracking branch 'origin/mirror/eu' into mirror/eu": true,
		"Merge branch 'staging' of github.com:org/fleet":                 false,
		"Merge remote-tracking branch 'origin/main' into feature":        false,
		"Merge pull request #7 from org/main":                            false,
	} {
		require.Equal(t, want, isPull(subject+"\n"), subject)
	}
}
