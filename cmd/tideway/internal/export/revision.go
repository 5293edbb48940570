package export

import (
	"errors"
	"fmt"
	"time"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
)

// atRevision calls read with the repository that holds dir, as it was at an earlier commit, and with dir's path in the repository.
// at is a Git revision, or a time, which stands for the newest commit of HEAD that had been committed by then. It returns the commit.
func atRevision(dir, at string, read func(repo git.Dir, path string) error) (git.LogCommit, error) {
	location, err := git.Locate(dir)
	if err != nil {
		return git.LogCommit{}, err
	}
	until, timeErr := moment.Parse(at, time.Now())
	isTime := timeErr == nil
	start := at
	if isTime {
		start = "HEAD"
	}
	log, err := location.Log(start)
	if err != nil && !isTime && location.IsCheckout {
		// The user may have meant a revision or a time, so the message says why it is neither.
		return git.LogCommit{}, fmt.Errorf("%w; and as a time, %w", err, timeErr)
	}
	if err != nil {
		return git.LogCommit{}, err
	}

	var oldest git.LogCommit
	for revision, err := range log.Commits() {
		if errors.Is(err, git.ErrNotFetched) {
			return revision, errors.New("the checkout does not reach back that far: run git fetch --unshallow")
		}
		if err != nil {
			return revision, err
		}
		oldest = revision
		if isTime && revision.Committed.After(until) {
			continue
		}
		repo, err := log.Dir(revision.ID, git.Dir{})
		if err != nil {
			return revision, err
		}
		return revision, read(repo, location.Path)
	}
	return git.LogCommit{}, fmt.Errorf("the first commit is of %s, which is later than %s",
		oldest.Committed.Format(time.RFC3339), until.UTC().Format(time.RFC3339))
}
