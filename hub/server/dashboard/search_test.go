package dashboard

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
)

func TestAPageGivesEveryReasonWhyItLacksChanges(t *testing.T) {
	const skipped, ended, growing = "too large", "90 days", "still indexing"
	failure := errors.New("no route")
	for name, c := range map[string]struct {
		index    indexState
		want     []string
		indexing bool
	}{
		"the index ends":             {indexState{}, []string{skipped, ended}, false},
		"the index grows":            {indexState{view: &historyindex.View{}}, []string{growing, skipped}, true},
		"the index has failed":       {indexState{err: failure}, []string{skipped, failure.Error()}, false},
		"the failure is being tried": {indexState{err: failure, isRetrying: true}, []string{skipped, failure.Error()}, true},
	} {
		branches := []*targetBranch{{Branch: history.Branch{Name: "main"}, index: c.index}}
		page := history.Page{Skipped: []string{"main"}}
		(&branchSet{branches: branches}).addWarnings(&page, branches)
		require.Equal(t, c.indexing, page.Indexing, name)
		require.Len(t, page.Warnings, len(c.want), name)
		for i, reason := range c.want {
			require.Contains(t, page.Warnings[i], reason, name)
		}
	}
}
