package mirror

import (
	"maps"
	"path"
	"slices"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
)

// setAside holds the changes that the host has refused, with its words. Another state of the object is another change,
// so it is tried again.
type setAside struct {
	words map[git.Change]string
	// requestedAt is the last request to try everything again.
	requestedAt string
}

func (s *setAside) add(change git.Change, words string) {
	if s.words == nil {
		s.words = map[git.Change]string{}
	}
	s.words[change] = words
}

// since returns what has been refused since the last request.
func (s *setAside) since(requestedAt string) map[git.Change]string {
	if s.requestedAt != requestedAt {
		*s = setAside{requestedAt: requestedAt}
	}
	return s.words
}

// prune forgets the changes that a pushed plan has shown to be outdated.
func (s *setAside) prune(r *receipt) {
	if len(r.postponed) > 0 {
		return
	}
	maps.DeleteFunc(s.words, func(change git.Change, _ string) bool {
		latest, planned := r.latest[change.Path]
		return planned && latest != change.Version
	})
}

// sift takes out of an outcome the edits that the host has refused, and those that have to wait while the worker
// looks for one that it refuses. Once an object waits, so do its later changes.
func (p *planner) sift(outcome *folder.Outcome, firstEvent uint64) {
	outcome.Edits = slices.DeleteFunc(outcome.Edits, func(edit folder.Edit) bool {
		change := git.Change{Path: path.Join(p.config.Path, edit.Path), Version: edit.Version}
		if len(p.aside) > 0 {
			p.receipt.latest[change.Path] = change.Version
		}
		if words, refused := p.aside[change]; refused {
			outcome.Refused = append(outcome.Refused, folder.Refusal{Type: edit.Type, Object: edit.Object, Cause: words})
			return true
		}
		if _, waits := p.receipt.postponed[edit.Object]; waits {
			return true
		}
		if !p.draft.Admit(change) {
			p.receipt.postponed[edit.Object] = firstEvent
			return true
		}
		return false
	})
}
