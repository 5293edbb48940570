package export

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// Revision is a folder as it was at a commit, or at a time.
type Revision struct {
	history.State

	// repo is the repository at the State's commit, and path is the folder's path in the repository.
	repo git.Dir
	path string
	// behind has a warning if the clone is known to lack commits.
	behind []string
}

// String names the commit, and says if some objects come from earlier commits.
func (r Revision) String() string {
	text := fmt.Sprintf("%.7s (%s)", r.Commit.ID, r.ChangedAt.Format("2006-01-02 15:04:05 MST"))
	if len(r.Earlier) > 0 {
		text += ", without the later changes to " + phrase.Count(len(r.Earlier), "object")
	}
	return text
}

// Warnings says what is not known about the objects that selected accepts.
func (r Revision) Warnings(selected func(manifest.Identity) bool) []string {
	return slices.Concat(r.State.Warnings(selected), r.behind)
}

// identities returns the objects of the commit's folder, and those to be read from earlier commits, sorted.
func (r Revision) identities(contents folder.Manifests) []manifest.Identity {
	ids := slices.AppendSeq(contents.Identities(), maps.Keys(r.Earlier))
	slices.SortFunc(ids, manifest.Identity.Compare)
	return slices.Compact(ids)
}

// findRevision looks up dir in the history of its checkout. at is a Git revision, or a time in the history of HEAD.
func findRevision(dir, at string) (r Revision, _ error) {
	location, err := git.Locate(dir)
	if err != nil {
		return r, err
	}
	now := time.Now()
	until, timeErr := moment.Parse(at, now)
	isTime := timeErr == nil
	start := at
	if isTime {
		start = "HEAD"
	}
	log, err := location.Log(start)
	if err != nil && !isTime && location.IsCheckout {
		// The user may have meant a revision or a time, so the message says why it is neither.
		return r, fmt.Errorf("%w; and as a time, %w", err, timeErr)
	}
	if err != nil {
		return r, err
	}

	if isTime {
		r.behind = history.FreshnessOf(location, log).Warnings(history.Branch{})
		r.State, err = history.StateAt(log, location.Path, until, now)
	} else {
		r.Commit, err = log.Find(log.Tip())
		r.ChangedAt = r.Commit.Committed
	}
	if err != nil {
		return r, err
	}
	r.path = location.Path
	r.repo, err = log.Dir(r.Commit.ID, git.Dir{})
	return r, err
}
