package historyindex

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
)

func TestAProposedChangeIsFoundAtItsTimeLongBeforeItsMerge(t *testing.T) {
	for _, style := range []string{"merge", "squash"} {
		b := newBranch(t, 10)
		base := b.marks
		changedAt := b.clock.Add(time.Minute).Truncate(time.Second)
		proposal := trailers("east")
		proposal.User, proposal.Committed = "alice", changedAt
		change := commitmsg.ChangeTime{First: changedAt, Last: changedAt}
		change.Object.Kind, change.Object.Namespace, change.Object.Name = "ConfigMap", "shop", "hotfix"
		proposal.Proposes = []commitmsg.ProposedChange{{ChangeTime: change, Action: commitmsg.Creates, State: "0", Event: "0"}}
		const file = "east/hotfix.yaml"
		content := configMap("hotfix", 1)
		proposed := b.commit("side", changedAt, proposal.Compose("hotfix"), []int{base}, file, content)

		tip := b.mirror(base, "west", 50)
		b.push(tip)
		b.update()
		if style == "merge" {
			tip = b.commit("main", b.clock, "Merge pull request 1", []int{tip, proposed}, file, content)
		} else {
			tip = b.commit("main", b.clock, proposal.Compose("A title (#1)")+"\n---\n\nReviewed-by: Meg", []int{tip}, file, content)
		}
		b.push(b.mirror(tip, "west", 50))
		b.update()

		b.requireSameAsClone("", history.Query{})
		page := b.search(b.indexed("east"), history.Query{Author: "alice", Until: changedAt.Add(time.Minute)})
		require.Len(t, page.Items, 1, style)
		require.True(t, changedAt.Equal(page.Items[0].ChangedAt), style)
	}
}
