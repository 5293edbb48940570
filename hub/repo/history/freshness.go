package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// freshFor is how far past the end of a clone's knowledge a question may reach without a remark.
	freshFor = 15 * time.Minute
	// maxAhead is how many of a clone's commits are searched for the tip of its upstream, and for a commit of Tideway's.
	maxAhead = 1000
)

// Freshness is what a clone can tell, without asking anyone, about the commits that it may lack.
type Freshness struct {
	// Upstream is zero if the checked-out branch has none.
	Upstream git.Upstream
	// behind is true if the checked-out branch lacks commits that have been fetched.
	behind bool
	// lastWrite is the date of the latest commit of Tideway's, or zero.
	lastWrite time.Time
}

// FreshnessOf inspects a checkout. log is the history of its checked-out branch.
func FreshnessOf(location git.Location, log git.Log) Freshness {
	var f Freshness
	f.Upstream, f.behind = location.Upstream()
	count := 0
	for commit, err := range log.Commits() {
		count++
		if err != nil || count > maxAhead {
			break
		}
		f.behind = f.behind && commit.ID != f.Upstream.Tip
		if commit.ByTideway && f.lastWrite.IsZero() {
			f.lastWrite = commit.Committed
		}
		if !f.behind && !f.lastWrite.IsZero() {
			break
		}
	}
	return f
}

// Warnings says that the clone lacks commits, if its upstream shows that, or the statuses of the branch's targets do.
func (f Freshness) Warnings(b Branch) []string {
	if f.behind {
		return []string{"the checked-out branch is behind " + phrase.Line(f.Upstream.Remote+"/"+f.Upstream.Branch) + ": run git pull"}
	}
	var clusters []string
	for path, status := range b.Statuses {
		if status.LastCommit != "" && !status.Proposes && !b.Source.Has(plumbing.NewHash(status.LastCommit)) {
			clusters = append(clusters, b.Folders[path].Cluster)
		}
	}
	if len(clusters) == 0 {
		return nil
	}
	slices.Sort(clusters)
	return []string{"the clone is behind the hub, which has pushed later commits for " + phrase.List(slices.Compact(clusters), ", ") + ": run git pull"}
}

// Remark says that the time from one moment to another lies beyond what the clone knows. It returns "" if the time does not.
func (f Freshness) Remark(from, to time.Time) string {
	fetched := f.Upstream.FetchedAt
	switch {
	case f.behind || f.lastWrite.IsZero():
		return ""
	case !fetched.IsZero() && (from.After(fetched) || to.Sub(fetched) > freshFor):
		return fmt.Sprintf("The clone was last fetched at %s, and knows nothing later: git pull brings it up to date.", moment.Format(fetched))
	case from.After(f.lastWrite):
		return fmt.Sprintf("The hub's last commit is of %s. Only the hub knows whether it has seen the clusters since then: tideway status asks it.",
			moment.Format(f.lastWrite))
	default:
		return ""
	}
}
