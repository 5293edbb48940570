package mirror

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxExamples is how many objects a status names.
const maxExamples = 20

// Status is a copy of a mirror's state.
type Status struct {
	// Contacted is true once the mirror has heard from the Git host. Failure says how that last went wrong.
	Contacted bool
	Failure   *problem.Problem
	// Resynced is true once the folder has been compared with the cluster, and Synced once all of the first
	// snapshot is on the remote.
	Resynced, Synced bool

	// LastCommit is empty until this process has pushed a commit.
	LastCommit string
	LastPush   time.Time
	// LastDelay is how long the oldest change of that push had waited.
	LastDelay time.Duration
	// PendingSince is zero while nothing is pending.
	PendingSince time.Time

	Objects, Pending, Skipped, Retained, Diverged int
	// SkippedObjects and DivergedObjects name the first few.
	SkippedObjects, DivergedObjects []string
	// Problems are what cannot be used in the folder, sorted.
	Problems []document.Problem
	// Refused is sorted.
	Refused []v1alpha1.RefusedObject
	Hold    folder.Hold
	// WasHeld is true while deletes are held, or were and cannot be judged at present.
	WasHeld bool
	Streams map[schema.GroupResource]StreamStatus
}

// StreamStatus is the state of one watched type.
type StreamStatus struct {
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
		Resynced:  t.surveys.done > 0,
		Synced:    l.synced || t.caughtUp(),
		Pending:   t.queue.len() + t.unattributed.count + t.unsurveyed + len(t.conversions),
		Diverged:  len(l.diverged),
		Problems:  l.problems,
		Skipped:   len(l.skipped),
		Retained:  len(l.retained),
		Hold:      l.hold,
		WasHeld:   l.wasHeld,
		Streams:   make(map[schema.GroupResource]StreamStatus, len(t.watches)),
	}
	for _, refused := range l.refused {
		s.Refused = append(s.Refused, refused.RefusedObject)
		if refused.deleted == nil {
			s.Objects--
		}
	}
	slices.SortFunc(s.Refused, func(a, b v1alpha1.RefusedObject) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	if !l.lastCommit.IsZero() {
		s.LastCommit, s.LastPush, s.LastDelay = l.lastCommit.String(), l.lastPush, l.lastDelay
	}
	skipped := examples(maps.Keys(l.skipped))
	for _, w := range t.watches {
		s.Streams[w.request.Type.GroupResource()] = StreamStatus{Scope: w.route.Scope, Replaying: w.replaying(), Blocked: w.state.Blocked}
		if w.request.MetadataOnly {
			s.Skipped, skipped = s.Skipped+w.selected, append(skipped, w.examples()...)
		} else {
			s.Objects += w.selected
		}
	}
	s.Objects, s.PendingSince = max(s.Objects, 0), t.pendingSince()
	s.SkippedObjects, s.DivergedObjects = names(examples(slices.Values(skipped))), names(examples(maps.Keys(l.diverged)))
	return s
}

func (t *target) pendingSince() (since time.Time) {
	if t.unsurveyed > 0 {
		since = t.unsurveyedSince
	}
	for _, w := range slices.Concat(t.queue.closed, t.queue.open) {
		since = earlier(since, w.firstSeen)
	}
	for i := range t.unattributed.all() {
		since = earlier(since, i.firstSeen)
	}
	return since
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// examples returns the first few in their order, without sorting them all.
func examples(all iter.Seq[manifest.Identity]) (first []manifest.Identity) {
	for id := range all {
		if i, _ := slices.BinarySearchFunc(first, id, manifest.Identity.Compare); i < maxExamples {
			first = slices.Insert(first[:min(len(first), maxExamples-1)], i, id)
		}
	}
	return first
}

// examples returns the first few selected objects. They are looked for again only after a change.
func (w *typeWatch) examples() []manifest.Identity {
	if w.first == nil {
		w.first = examples(func(yield func(manifest.Identity) bool) {
			for _, names := range w.items {
				for _, item := range names {
					if item.Operations != 0 && !yield(item.Identity()) {
						return
					}
				}
			}
		})
	}
	return w.first
}

func names(ids []manifest.Identity) (names []string) {
	for _, id := range ids {
		names = append(names, phrase.Line(id.String()))
	}
	return names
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

func (w *typeWatch) replaying() bool { return w.state.Pending || w.listed > w.target.surveys.done }

func (t *target) pending() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue.len() + t.unattributed.count + t.unsurveyed
}
