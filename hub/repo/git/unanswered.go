package git

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxUnanswered is how many unanswered pushes are remembered for a writer. A slow host may still accept any one of them.
const MaxUnanswered = 5

// unansweredPush is a push with commits of one writer that has ended without an answer from the host.
// Such a push may have landed on the branch, or may land later, and its changes must then not be committed again.
type unansweredPush struct {
	// onto is the commit that the push builds on, and commits are those of all writers, oldest first.
	onto    ID
	commits []ID
	// own has the writer's commits.
	own CommitIDs
}

// unansweredPushes is sorted oldest first.
type unansweredPushes []unansweredPush

// with returns the list with one more push, and without the oldest if there would be more than MaxUnanswered.
func (u unansweredPushes) with(push unansweredPush) unansweredPushes {
	excess := max(len(u)+1-MaxUnanswered, 0)
	return append(slices.Clip(u[excess:]), push)
}

// resolve tells a PendingPush which commits of the unanswered pushes are in the history of its base.
// wasTip knows of the pushes that have landed too long ago to be found there.
func (u unansweredPushes) resolve(pending *PendingPush, wasTip func(ID) bool) error {
	if len(u) == 0 {
		return nil
	}
	commitsSince, reachedStart, err := pending.CommitsSince(u[0].onto)
	if err != nil {
		return err
	}
	recent := sets.New[ID]()
	for _, commit := range commitsSince {
		recent.Insert(commit.ID)
	}
	isOnBranch := func(id ID) bool { return recent.Has(id) || !reachedStart && len(recent) >= MaxHistory && wasTip(id) }

	pending.landed = sets.New[ID]()
	pending.earlier = CommitIDs{}
	for _, push := range u {
		// The first commits of a long push can lie more than MaxHistory commits back. They have landed if a later
		// commit of the same push has.
		count := len(push.commits)
		for count > 0 && !isOnBranch(push.commits[count-1]) {
			count--
		}
		landed := sets.New(push.commits[:count]...)
		for planned, sent := range push.own {
			if !pending.landed.Has(planned) {
				pending.earlier[planned] = sent
			}
			if landed.Has(sent) {
				pending.landed.Insert(planned)
			}
		}
	}
	return nil
}

// Landed reports whether a commit of an earlier plan is on the branch, although the host never answered its push.
func (p *PendingPush) Landed(planned ID) bool { return p.landed.Has(planned) }

// Unanswered returns the IDs with which the commits of earlier plans were sent in pushes that the host never answered.
func (p *PendingPush) Unanswered() CommitIDs { return p.earlier }
