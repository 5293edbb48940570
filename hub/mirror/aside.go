package mirror

import (
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
)

// A change that the host refused without naming it is tried again after these waits, doubling from one to the other.
const (
	firstRetry = 30 * time.Second
	lastRetry  = time.Hour
)

// setAside holds the changes that the host has refused. Another state of the object is another change,
// so it is tried again.
type setAside struct {
	refusals map[git.Change]refusal
	// requestedAt is the last request to try everything again.
	requestedAt string
}

type refusal struct {
	words string
	// until is when the change is tried again, after wait. It is zero if the host named the change.
	until time.Time
	wait  time.Duration
}

func (r refusal) over(now time.Time) bool { return !r.until.IsZero() && !now.Before(r.until) }

func (s *setAside) add(change git.Change, words string, named bool) {
	if s.refusals == nil {
		s.refusals = map[git.Change]refusal{}
	}
	r := refusal{words: words}
	if !named {
		r.wait = min(max(2*s.refusals[change].wait, firstRetry), lastRetry)
		r.until = time.Now().Add(r.wait)
	}
	s.refusals[change] = r
}

// since returns what has been refused since the last request.
func (s *setAside) since(requestedAt string) map[git.Change]refusal {
	if s.requestedAt != requestedAt {
		*s = setAside{requestedAt: requestedAt}
	}
	return s.refusals
}

// pardon forgets the changes that were blamed on a guess, and reports whether there were any.
func (s *setAside) pardon() bool {
	before := len(s.refusals)
	maps.DeleteFunc(s.refusals, func(_ git.Change, r refusal) bool { return !r.until.IsZero() })
	return len(s.refusals) < before
}

// prune forgets the changes that a pushed plan has carried, or shown to be outdated.
func (s *setAside) prune(r *receipt) {
	if len(r.postponed) > 0 {
		return
	}
	maps.DeleteFunc(s.refusals, func(change git.Change, refused refusal) bool {
		latest, planned := r.latest[change.Path]
		return planned && latest != change.Version || (planned || r.survey != nil) && refused.over(r.planned)
	})
}

// nextRetry returns when the first change is due for another try.
func (s *setAside) nextRetry() (due time.Time, ok bool) {
	for _, r := range s.refusals {
		if !r.until.IsZero() && (!ok || r.until.Before(due)) {
			due, ok = r.until, true
		}
	}
	return due, ok
}

// sift takes out of an outcome the edits that the host has refused, and those that have to wait while the worker
// looks for one that it refuses. Once an object waits, so do its later changes.
func (p *planner) sift(outcome *folder.Outcome, firstEvent uint64) {
	refused := sets.New[folder.Identity]()
	outcome.Edits = slices.DeleteFunc(outcome.Edits, func(edit folder.Edit) bool {
		_, waits := p.receipt.postponed[edit.Object]
		if edit.Follows {
			return waits || refused.Has(edit.Object)
		}
		change := git.Change{Path: path.Join(p.config.Path, edit.Path), Version: edit.Version}
		if len(p.aside) > 0 {
			p.receipt.latest[change.Path] = change.Version
		}
		before, again := p.aside[change]
		switch {
		case again && !before.over(p.receipt.planned):
			refused.Insert(edit.Object)
			outcome.Refused = append(outcome.Refused, folder.Refusal{Type: edit.Type, Object: edit.Object, Cause: before.words})
		case waits:
		case p.draft.Admit(change, again):
			return false
		default:
			p.receipt.postponed[edit.Object] = firstEvent
		}
		return true
	})
}
