package mirror

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
)

// A change that the host refused without naming it is tried again after these waits, doubling from one to the other.
// One that it named is tried again after the last, since its rules may change.
const (
	firstRetry = 30 * time.Second
	lastRetry  = time.Hour
)

// hostRefusals holds the changes that the host has refused. Another state of the object is another change,
// so it is tried again.
type hostRefusals struct {
	refusals map[git.Change]hostRefusal
	// requestedAt is the last request to try everything again.
	requestedAt string
}

type hostRefusal struct {
	words string
	named bool
	// until is when the change is tried again, after wait.
	until time.Time
	wait  time.Duration
}

func (r hostRefusal) over(now time.Time) bool { return !now.Before(r.until) }

func (s *hostRefusals) add(change git.Change, words string, named bool) {
	if s.refusals == nil {
		s.refusals = map[git.Change]hostRefusal{}
	}
	r := hostRefusal{words: words, named: named, wait: lastRetry}
	if !named {
		r.wait = min(max(2*s.refusals[change].wait, firstRetry), lastRetry)
	}
	r.until = time.Now().Add(r.wait)
	s.refusals[change] = r
}

// since returns what has been refused since the last request.
func (s *hostRefusals) since(requestedAt string) map[git.Change]hostRefusal {
	if s.requestedAt != requestedAt {
		*s = hostRefusals{requestedAt: requestedAt}
	}
	return s.refusals
}

// pardon forgets the changes that were blamed on a guess, and reports whether there were any.
func (s *hostRefusals) pardon() bool {
	before := len(s.refusals)
	maps.DeleteFunc(s.refusals, func(_ git.Change, r hostRefusal) bool { return !r.named })
	return len(s.refusals) < before
}

// prune forgets the changes that a pushed plan has carried, or shown to be outdated.
func (s *hostRefusals) prune(r *planResult) {
	if len(r.postponed) > 0 {
		return
	}
	maps.DeleteFunc(s.refusals, func(change git.Change, refused hostRefusal) bool {
		latest, planned := r.latest[git.Change{Path: change.Path, Part: change.Part}]
		return planned && latest != change.Version || (planned || r.survey != nil) && refused.over(r.planned)
	})
}

// nextRetry returns when the first change is due for another try.
func (s *hostRefusals) nextRetry() (due time.Time, ok bool) {
	for _, r := range s.refusals {
		if !ok || r.until.Before(due) {
			due, ok = r.until, true
		}
	}
	return due, ok
}

// planAdmitted plans changes, less those that the host has refused, and those that have to wait while the worker
// looks for one that it refuses. Once an object waits, so do its later changes.
func (p *commitPlanner) planAdmitted(changes []folder.Change, firstEvent uint64) (folder.Outcome, error) {
	f, err := p.folder()
	if err != nil {
		return folder.Outcome{}, err
	}
	outcome, err := folder.Plan(f, changes)
	var refused []folder.Refusal
	excluded := sets.New[*folder.Item]()
	for _, edit := range outcome.Edits {
		id := edit.Identity()
		change := git.Change{Path: edit.Path, Part: id.Group + " " + id.String()}
		if len(p.aside) > 0 {
			p.receipt.latest[change] = edit.Version
		}
		change.Version = edit.Version
		_, waits := p.receipt.postponed[id]
		switch before, again := p.aside[change]; {
		case again && !before.over(p.receipt.planned):
			refused = append(refused, folder.Refusal{Change: edit.Change, Cause: problem.New(v1alpha1.ObjectsRefusedReason, "%s", before.words)})
		case waits:
		case p.draft.Admit(change, again):
			continue
		default:
			p.receipt.postponed[id] = firstEvent
		}
		excluded.Insert(edit.Item)
	}
	if len(excluded) > 0 {
		// Edits share files, so the others have to be planned without these.
		outcome, err = folder.Plan(f, slices.DeleteFunc(slices.Clone(changes), func(c folder.Change) bool { return excluded.Has(c.Item) }))
	}
	outcome.Refused = append(outcome.Refused, refused...)
	return outcome, err
}
