package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

// Revision is one entry of a track.
type Revision struct {
	ID        string
	FirstSeen time.Time
	// Dropped is true if the track's tip has gone back to an earlier revision.
	Dropped bool
	v1alpha1.RevisionOutcome
}

// Progress is how far one wave has come on one track.
type Progress struct {
	// Revision is the revision that the wave's targets are being moved to, and ApprovedBy who has approved it for the wave.
	Revision, ApprovedBy string
	// SoakingSince is the time since which the whole wave has been seen healthy with Revision.
	SoakingSince *metav1.MicroTime
	// Passed are the revisions that have completed their soak in the wave, newest last.
	Passed []string
	// AwaitingApproval is the newest revision that the wave could take if it were approved.
	AwaitingApproval string
}

// HasPassed reports whether the wave's current revision has finished its soak there.
func (p *Progress) HasPassed() bool { return slices.Contains(p.Passed, p.Revision) }

// Track is a series of revisions, with each wave's progress on them.
type Track struct {
	// Name says in messages what the track's revisions belong to. It is empty if the rollout has a single track.
	Name string
	// Tip is the revision that all clusters should end up with.
	Tip string
	// TipUnknown is true while the caller cannot find out whether Tip is still current. No wave takes a revision meanwhile.
	TipUnknown bool
	// Urgent is true if the first wave should not finish with its revision before it takes the tip.
	Urgent bool
	// Reverts is true if the tip is set by Offer, with which an earlier revision can become the newest again.
	Reverts bool
	// Revisions are in the order in which they became the tip.
	Revisions []Revision
	// Needed are revisions that the caller needs remembered, however old they are.
	Needed    []string
	Approvals []Approval

	// Progress and Targets have one entry for each wave, at the wave's index.
	Progress []Progress
	Targets  [][]*Target

	// position maps each revision to its index in Revisions.
	position map[string]int
	// takenBack are the rejected and rolled back revisions that the stored status shows as such. A withdrawal is stored
	// before any cluster goes back. Otherwise a decision from an older status would roll the revision out again.
	takenBack sets.Set[string]
	// untested are the revisions that had yet to pass the default wave before production, when that wave lost its clusters.
	untested []string
}

// NewTrack returns a track with the given stored state. progress is keyed by the name of the wave, so that adding or
// reordering waves keeps the progress of the others.
func (r *Rollout) NewTrack(name, tip string, revisions []Revision, progress map[string]Progress) *Track {
	t := &Track{Name: name, Tip: tip, Revisions: revisions, Targets: make([][]*Target, len(r.Waves)), takenBack: sets.New[string]()}
	for _, w := range r.Waves {
		stored := progress[w.Name]
		stored.Passed = slices.Clone(stored.Passed)
		stored.AwaitingApproval = ""
		t.Progress = append(t.Progress, stored)
	}
	for _, revision := range revisions {
		if w := revision.Withdrawn; w != nil && (w.Reason == v1alpha1.RejectedReason || w.Reason == v1alpha1.RolledBackReason) {
			t.takenBack.Insert(revision.ID)
		}
	}
	if before, found := progress[nonProductionWave]; found && r.hasOnlyProduction() {
		production := progress[productionWave]
		t.Progress[0] = Progress{Revision: production.Revision, Passed: slices.Clone(production.Passed)}
		t.untested = slices.DeleteFunc([]string{before.Revision, tip}, func(id string) bool { return slices.Contains(before.Passed, id) })
	}
	t.index()
	return t
}

func (t *Track) index() {
	t.position = make(map[string]int, len(t.Revisions))
	for i, revision := range t.Revisions {
		t.position[revision.ID] = i
	}
}

// FollowRef sets the tip of a track whose order is history, as in Git. If the tip has gone back to a revision that was
// seen before, all later revisions are dropped.
func (t *Track) FollowRef(tip string, seen time.Time) {
	if !t.Knows(tip) {
		t.Offer(tip, seen)
		return
	}
	t.Tip = tip
	for i := t.position[tip]; i < len(t.Revisions); i++ {
		t.Revisions[i].Dropped = i > t.position[tip]
	}
}

// Offer makes a revision the tip and the newest revision. A revision that returns starts again at the first wave, and
// stays withdrawn or completed if it was.
func (t *Track) Offer(tip string, seen time.Time) {
	t.Tip = tip
	revision := Revision{ID: tip, FirstSeen: StatusTime(seen).Time}
	if t.Knows(tip) {
		i := t.position[tip]
		if i == len(t.Revisions)-1 {
			return
		}
		revision.RevisionOutcome = t.Revisions[i].RevisionOutcome
		t.Revisions = slices.Delete(t.Revisions, i, i+1)
		t.revokePasses(0, func(id string) bool { return id == tip })
	}
	t.Revisions = append(t.Revisions, revision)
	t.index()
}

// prepare forgets the old revisions that nothing needs, and any progress with an unknown revision.
func (t *Track) prepare(kept int) {
	needed := sets.New(t.Needed...).Insert(t.Tip)
	for i, progress := range t.Progress {
		needed.Insert(progress.Revision).Insert(progress.Passed...)
		for _, target := range t.Targets[i] {
			needed.Insert(target.At, target.Previous)
		}
	}
	t.Revisions = trimOldest(t.Revisions, kept, func(r Revision) bool { return needed.Has(r.ID) })
	t.index()

	// The rest of the decision relies on every revision of a wave being known, and someone may have edited the status.
	for i := range t.Progress {
		progress := &t.Progress[i]
		progress.Passed = slices.DeleteFunc(progress.Passed, func(id string) bool { return !t.Knows(id) })
		if !t.Knows(progress.Revision) {
			progress.take("", "")
		}
	}
	for _, id := range t.Progress[len(t.Progress)-1].Passed {
		t.Revision(id).Completed = true
	}
}

func (p *Progress) take(id, approvedBy string) {
	p.Revision, p.ApprovedBy, p.SoakingSince = id, approvedBy, nil
}

// revokePasses takes the suspect revisions out of the passed revisions of a wave and of all later waves. Their soaks start again.
func (t *Track) revokePasses(fromWave int, suspect func(id string) bool) {
	for i := fromWave; i < len(t.Progress); i++ {
		progress := &t.Progress[i]
		progress.Passed = slices.DeleteFunc(progress.Passed, suspect)
		if suspect(progress.Revision) {
			progress.SoakingSince = nil
		}
	}
}

// Knows reports whether a revision has been the tip, and is still remembered.
func (t *Track) Knows(id string) bool {
	_, known := t.position[id]
	return known
}

// Revision returns a revision that the track knows.
func (t *Track) Revision(id string) *Revision { return &t.Revisions[t.position[id]] }

// IsNewer reports whether one revision became the tip after another. An unknown revision counts as older than any known one.
func (t *Track) IsNewer(id, than string) bool {
	return t.Knows(id) && (!t.Knows(than) || t.position[id] > t.position[than])
}

// IsWithdrawn reports whether a revision is known, and has been withdrawn.
func (t *Track) IsWithdrawn(id string) bool { return t.Knows(id) && t.Revision(id).Withdrawn != nil }

// usable reports whether a revision is known, and neither dropped nor withdrawn.
func (t *Track) usable(id string) bool {
	return t.Knows(id) && !t.Revision(id).Dropped && t.Revision(id).Withdrawn == nil
}

// describe names a revision for a message.
func (t *Track) describe(id string) string {
	if t.Name == "" {
		return "revision " + ShortID(id)
	}
	return ShortID(id) + " of " + t.Name
}

// trimOldest keeps the last limit items, and of the items before them only the items that are still needed.
func trimOldest[T any](items []T, limit int, needed func(T) bool) []T {
	excess := len(items) - limit
	if excess <= 0 {
		return items
	}
	old := slices.DeleteFunc(slices.Clone(items[:excess]), func(item T) bool { return !needed(item) })
	return append(old, items[excess:]...)
}
