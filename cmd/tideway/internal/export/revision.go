package export

import (
	"errors"
	"fmt"
	"time"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
)

// inPast calls use with the repository at a commit or, for a time, at the last one that was committed by then.
func inPast(dir, at string, use func(repo git.Dir, path string) error) (git.Revision, error) {
	location, err := git.Locate(dir)
	if err != nil {
		return git.Revision{}, err
	}
	until, notTime := moment.Parse(at, time.Now())
	if notTime == nil {
		at = "HEAD"
	}
	log, err := location.Log(at)
	if err != nil && notTime != nil && location.IsCheckout {
		return git.Revision{}, fmt.Errorf("%w; and as a time, %w", err, notTime)
	} else if err != nil {
		return git.Revision{}, err
	}

	var oldest git.Revision
	for revision, err := range log.Revisions() {
		if errors.Is(err, git.ErrBeyondReach) {
			return revision, errors.New("the checkout does not reach back that far: run git fetch --unshallow")
		} else if err != nil {
			return revision, err
		}
		oldest = revision
		if notTime == nil && revision.Committed.After(until) {
			continue
		}
		repo, err := log.Dir(revision.ID, git.Dir{})
		if err != nil {
			return revision, err
		}
		return revision, use(repo, location.Path)
	}
	return git.Revision{}, fmt.Errorf("the first commit is of %s, which is later than %s", oldest.Committed.Format(time.RFC3339), until.UTC().Format(time.RFC3339))
}
