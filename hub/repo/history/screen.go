package history

import (
	"iter"
	"runtime"
	"slices"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

const (
	// batchCommits is how many commits one goroutine screens, and batchFiles is after how many files it gives up.
	batchCommits = 256
	batchFiles   = 20_000
	// maxBatches is the most batches that are screened at once.
	maxBatches = 8
)

// screening is the list of the files that a commit changes, each with its relevance to a search.
type screening struct {
	git.ChangeList
	// relevance has an item for each of the Files.
	relevance []folder.Relevance
	err       error
}

// screenedCommit is a commit whose screening may have been worked out ahead.
type screenedCommit struct {
	git.DatedCommit
	screener *screener
	// screened is nil until the commit has been screened.
	screened *screening
}

// screener screens the commits of one search. It is safe for concurrent use.
type screener struct {
	log       git.Log
	filter    diff.Filter
	prefilter *folder.Prefilter
}

func newScreener(log git.Log, filter diff.Filter) *screener {
	var words []string
	for _, pattern := range filter.Patterns {
		words = append(words, pattern.Name)
	}
	if len(words) == 0 || slices.Contains(words, "") {
		words = filter.Namespaces
	}
	return &screener{log: log, filter: filter, prefilter: folder.NewPrefilter(filter.Matches, words)}
}

func (c *screenedCommit) screening() *screening {
	if c.screened != nil {
		return c.screened
	}
	s := &screening{}
	c.screened = s
	s.ChangeList, s.err = c.screener.log.ListChanges(c.Parent(), c.ID, folder.KustomizationStem)
	s.relevance = make([]folder.Relevance, len(s.Files))
	for i, file := range s.Files {
		s.relevance[i] = folder.Relevant
		if !c.screener.filter.SelectsAll() {
			s.relevance[i] = c.screener.prefilter.Judge(s.ChangeList, file)
		}
	}
	return s
}

// screenAhead yields the dated commits of a Log. A search for some objects has to look into nearly every commit and
// keeps few, so for such a search the coming commits are screened on several processors.
func screenAhead(log git.Log, scope Scope) iter.Seq2[*screenedCommit, error] {
	return func(yield func(*screenedCommit, error) bool) {
		s := newScreener(log, scope.Filter)
		batchSize, ahead := batchCommits, min(2*runtime.GOMAXPROCS(0), maxBatches)
		if scope.Filter.SelectsAll() {
			batchSize, ahead = 1, 0
		}
		var filling []*screenedCommit
		var started []chan []*screenedCommit
		// flush starts on the commits that have been read, and yields the oldest batches until only keep are left.
		flush := func(keep int) bool {
			done := make(chan []*screenedCommit, 1)
			if ahead == 0 {
				done <- filling
			} else {
				go screenBatch(filling, scope, done)
			}
			started, filling = append(started, done), nil
			for ; len(started) > keep; started = started[1:] {
				for _, commit := range <-started[0] {
					if !yield(commit, nil) {
						return false
					}
				}
			}
			return true
		}
		for commit, err := range log.DatedCommits(scope.Now) {
			if err != nil {
				if flush(0) {
					yield(&screenedCommit{}, err)
				}
				return
			}
			filling = append(filling, &screenedCommit{DatedCommit: commit, screener: s})
			if len(filling) == batchSize && !flush(ahead) {
				return
			}
		}
		flush(0)
	}
}

// screenBatch screens those of the commits that the search is likely to need, and then sends them all to done.
func screenBatch(commits []*screenedCommit, scope Scope, done chan<- []*screenedCommit) {
	files := 0
	for _, commit := range commits {
		if files < batchFiles && (scope.Until.IsZero() || !commit.Authored.After(scope.Until)) {
			files += len(commit.screening().Files)
		}
	}
	done <- commits
}
