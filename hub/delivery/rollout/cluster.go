package rollout

import (
	"slices"
	"time"
)

// Cluster is what the caller has seen of one cluster.
type Cluster struct {
	Name   string
	Labels map[string]string

	// Unreachable says why the cluster's state is unknown.
	Unreachable string
	// Failure says what has failed on the cluster. The caller reports it as a blockage.
	Failure string
	// Retrying is true if Failure is left from before the cluster's last change, which the cluster has yet to try.
	Retrying bool
	// HealthUnknown is true if the cluster answers, but some of its health cannot be read. The caller reports why.
	HealthUnknown bool
	// Unsettled is true while something on the cluster is neither healthy nor failed yet.
	Unsettled bool
	// InMotion is true from a change of the cluster until the cluster is healthy with that change.
	InMotion bool
	// Overdue is true if a change has taken so long that it may need a newer revision to fix it.
	Overdue bool

	// The cluster's health is known without a gap from KnownSince until SeenAt. BrokeAt is its last break in health.
	KnownSince, SeenAt, BrokeAt time.Time

	// Wave is set by New. It is nil if no wave selects the cluster.
	Wave *Wave
	// WantSeenAt is set by Decide if the rollout needs SeenAt to reach this time.
	WantSeenAt time.Time

	targets []*Target
}

// Mover is the caller's side of a target.
type Mover interface {
	// Stuck reports whether the target will not come to run its wave's revision unless a person acts or a newer revision arrives.
	Stuck() bool
	// WaitsFor returns the other tracks whose revisions have to settle on the cluster before the target can move.
	WaitsFor() []*Track
	// Move is called once in each decision. If Target.Next has a revision for the turn, Move may give it to the cluster.
	// It reports whether it has changed the cluster.
	Move(turn Turn) bool
}

// Turn says which changes a target may make now.
type Turn struct {
	// Forward allows the move to the wave's revision, and Back the move away from a revision that has been rejected.
	Forward, Back bool
}

// Target is what follows one track on one cluster.
type Target struct {
	Mover Mover
	// At is the revision that the target has been given. It is empty if the target has none yet.
	At string
	// Previous is the revision that the target had before. The target goes back to it if its wave knows no better.
	Previous string
	// Healthy is true if the target has applied At, and is healthy with it.
	Healthy bool
	// Failure is set if the target has failed with At, and At may be the cause.
	Failure string
	// Stale is true if the target has to be written again although it is at its wave's revision.
	Stale bool

	// If the track does not know At, a revision counts as newer than At only if it was first seen after GivenAt, or if
	// Superseded is true. A zero GivenAt stands for an unknown time.
	GivenAt    time.Time
	Superseded bool
	// Departed is true for a target that At has moved to another track. It only stands for the health of At, and never moves.
	Departed bool

	Cluster *Cluster
	Track   *Track
}

// Add makes a target follow the track on a cluster, which has to be in a wave.
func (t *Track) Add(c *Cluster, target *Target) {
	target.Cluster, target.Track = c, t
	t.Targets[c.Wave.Index] = append(t.Targets[c.Wave.Index], target)
	if !target.Departed {
		c.targets = append(c.targets, target)
	}
}

// WaveRevision returns the revision that the target's wave has taken, or "" if it has none that may still spread.
func (t *Target) WaveRevision() string {
	if id := t.Track.Progress[t.Cluster.Wave.Index].Revision; t.Track.usable(id) {
		return id
	}
	return ""
}

// IsBehind reports whether a revision is known to be newer than the revision that the target is at.
func (t *Target) IsBehind(id string) bool {
	switch {
	case id == "" || id == t.At:
		return false
	case t.Track.Knows(t.At):
		return t.Track.IsNewer(id, t.At)
	case t.At == "" || t.Superseded:
		return true
	default:
		return !t.GivenAt.IsZero() && t.Track.Revision(id).FirstSeen.After(t.GivenAt)
	}
}

// Pending reports whether the target has yet to be given its wave's revision.
func (t *Target) Pending() bool {
	id := t.WaveRevision()
	return t.IsBehind(id) || t.Stale && id != "" && id == t.At
}

// Ahead reports whether the target is at another revision than its wave's, which is not known to be older.
func (t *Target) Ahead() bool {
	id := t.WaveRevision()
	return id != "" && id != t.At && !t.Pending() && t.BackTo() == ""
}

// LostPass reports whether the wave's revision no longer counts as passed in the wave before, and so must spread no further.
func (t *Target) LostPass() bool { return t.Track.lostPass(t.Cluster.Wave) }

// BackTo returns the revision to take the target back to, or "" if the target may stay or has nowhere to go.
func (t *Target) BackTo() string {
	if !t.Track.takenBack.Has(t.At) {
		return ""
	}
	return t.fallback()
}

// fallback returns the revision that the target would go back to if At were rejected.
func (t *Target) fallback() string {
	if id := t.WaveRevision(); id != "" && t.Track.IsNewer(t.At, id) && !t.LostPass() && t.Cluster.Wave.StoppedBy == "" {
		return id
	}
	if good := t.Track.lastGood(t.Cluster.Wave.Index, t.At); good != "" {
		return good
	}
	if t.Track.Knows(t.Previous) && !t.Track.usable(t.Previous) {
		return ""
	}
	return t.Previous
}

// Next returns the revision that the target may be given in a turn, or "" if it has to stay. back is true for a rollback.
func (t *Target) Next(turn Turn) (id string, back bool) {
	if turn.Forward && t.Pending() && !t.LostPass() {
		return t.WaveRevision(), false
	}
	if id := t.BackTo(); turn.Back && id != "" {
		return id, true
	}
	return "", false
}

// wantsToMove reports whether a turn could change the cluster.
func (c *Cluster) wantsToMove() bool {
	return slices.ContainsFunc(c.targets, func(t *Target) bool { return t.Pending() || t.BackTo() != "" })
}

func (c *Cluster) reachable() bool { return c.Unreachable == "" }
