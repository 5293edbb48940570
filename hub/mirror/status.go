package mirror

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/document"
	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Status is a copy of a mirror's state.
type Status struct {
	// Contacted is true once the mirror has heard from the Git host. Failure says how that last went wrong.
	Contacted bool
	Failure   *problem.Problem
	// Surveyed is true once the folder has been compared with the cluster, and Synced once all of the first
	// snapshot is on the remote.
	Surveyed, Synced bool

	// LastCommit is empty until this process has pushed a commit.
	LastCommit string
	LastPush   time.Time

	Objects, Pending, Skipped, Retained, Diverged int
	// Problems are what cannot be used in the folder, sorted.
	Problems []document.Problem
	// Refused is sorted.
	Refused []v1alpha1.RefusedObject
	Hold    folder.Hold
	// WasHeld is true while deletes are held, or were and cannot be judged at present.
	WasHeld bool
	Streams map[schema.GroupResource]Stream
}

// Stream is the state of one watched type.
type Stream struct {
	Scope spoke.Scope
	// Replaying is true until its latest list is in Git.
	Replaying bool
	// Blocked maps each namespace that cannot be read to the cause. "" stands for the whole cluster.
	Blocked map[string]string
}

func (t *target) status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &t.ledger
	s := Status{
		Contacted: l.contacted,
		Failure:   l.failure,
		Surveyed:  t.surveys.done > 0,
		Synced:    l.synced || t.caughtUp(),
		Pending:   t.queue.len() + t.unattributed.count + t.unsurveyed + len(t.conversions),
		Diverged:  len(l.diverged),
		Problems:  l.problems,
		Skipped:   len(l.skipped),
		Retained:  len(l.retained),
		Hold:      l.hold,
		WasHeld:   l.wasHeld,
		Streams:   make(map[schema.GroupResource]Stream, len(t.watches)),
	}
	for _, refused := range l.refused {
		if s.Refused = append(s.Refused, refused.RefusedObject); refused.deleted == nil {
			s.Objects--
		}
	}
	slices.SortFunc(s.Refused, func(a, b v1alpha1.RefusedObject) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	if !l.lastCommit.IsZero() {
		s.LastCommit, s.LastPush = l.lastCommit.String(), l.lastPush
	}
	for _, w := range t.watches {
		s.Streams[w.request.Type.GroupResource()] = Stream{Scope: w.route.Scope, Replaying: w.replaying(), Blocked: w.state.Blocked}
		if w.request.MetadataOnly {
			s.Skipped += w.selected
		} else {
			s.Objects += w.selected
		}
	}
	s.Objects = max(s.Objects, 0)
	return s
}

// caughtUp reports whether every list so far is in Git, and none is under way.
func (t *target) caughtUp() bool {
	for _, w := range t.watches {
		if w.replaying() {
			return false
		}
	}
	return t.surveys.done > 0 && !t.config.Undecided && len(t.conversions) == 0
}

func (w *watch) replaying() bool { return w.state.Pending || w.listed > w.target.surveys.done }

func (t *target) pending() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue.len() + t.unattributed.count + t.unsurveyed
}
