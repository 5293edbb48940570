package rollout

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

// Approval is a RolloutApproval or a ReleaseApproval that concerns a track.
type Approval struct {
	Name, Wave, Revision string
	// Action is empty or ActionApprove for an ordinary approval.
	Action  v1alpha1.ApprovalAction
	GivenBy string
	Created time.Time
}

func (a *Approval) giver() string { return phrase.Line(cmp.Or(a.GivenBy, "an unknown user")) }

// findApproval returns the newest approval with an action for a revision, or nil. wave is empty for all actions but Approve.
func (t *Track) findApproval(action v1alpha1.ApprovalAction, id, wave string) (newest *Approval) {
	for i := range t.Approvals {
		a := &t.Approvals[i]
		if cmp.Or(a.Action, v1alpha1.ActionApprove) != action || a.Revision != id || a.Wave != wave {
			continue
		}
		if newest == nil || cmp.Or(a.Created.Compare(newest.Created), cmp.Compare(a.Name, newest.Name)) > 0 {
			newest = a
		}
	}
	return newest
}

// applyApprovals acts on the approvals that reject, retry or expedite a revision. Of a rejection and a retry the newer
// counts, and the rejection if they are from the same second. Deleting a rejection does not undo it.
func (t *Track) applyApprovals() {
	for i := range t.Revisions {
		revision := &t.Revisions[i]
		revision.ExpeditedBy = ""
		if expedite := t.findApproval(v1alpha1.ActionExpedite, revision.ID, ""); expedite != nil {
			revision.ExpeditedBy = expedite.giver()
		}

		reject := t.findApproval(v1alpha1.ActionReject, revision.ID, "")
		retry := t.findApproval(v1alpha1.ActionRetry, revision.ID, "")
		retryIsNew := retry != nil && retry.Created.After(revision.RetriedAt.Time)
		if retryIsNew {
			revision.RetriedAt.Time = retry.Created
		}
		switch {
		case reject != nil && (retry == nil || !retry.Created.After(reject.Created)):
			revision.Withdrawn = &v1alpha1.Withdrawal{Reason: v1alpha1.RejectedReason, Message: "was rejected by " + reject.giver()}
		case retryIsNew:
			revision.Withdrawn = nil
			t.takenBack.Delete(revision.ID)
		}
	}
}

// Withdraw stops a revision, unless it is withdrawn already. The message continues a sentence that names the revision.
func (t *Track) Withdraw(id, reason, message string) {
	if t.Knows(id) && t.Revision(id).Withdrawn == nil {
		t.Revision(id).Withdrawn = &v1alpha1.Withdrawal{Reason: reason, Message: phrase.Line(message)}
	}
}

// withdrawUntested keeps production from becoming the first wave of a revision that was still being tested. That revision
// may be the reason why the other clusters are gone.
func (t *Track) withdrawUntested() {
	for _, id := range t.untested {
		if t.Knows(id) && slices.ContainsFunc(t.Targets[0], func(target *Target) bool { return target.IsBehind(id) }) {
			t.Withdraw(id, v1alpha1.EmptyWaveReason, "had not passed wave "+nonProductionWave+" when that wave lost its clusters")
		}
	}
}

// dropWithdrawn makes sure that no withdrawn revision counts as passed, and sets each wave whose revision is being taken
// back to its last good revision.
func (t *Track) dropWithdrawn() {
	t.revokePasses(0, t.IsWithdrawn)
	for i := range t.Progress {
		if progress := &t.Progress[i]; t.takenBack.Has(progress.Revision) {
			progress.take(t.lastGood(i, progress.Revision), "")
		}
	}
}

// lastGood returns the newest revision that a wave may go back to from a given one, or "" if there is none.
func (t *Track) lastGood(wave int, from string) string {
	if !t.Knows(from) {
		return ""
	}
	for _, revision := range slices.Backward(t.Revisions) {
		earlier := t.IsNewer(from, revision.ID)
		passed := earlier && slices.Contains(t.Progress[wave].Passed, revision.ID)
		// A revert puts a revision that was earlier after the one that it reverts.
		completed := revision.Completed && (earlier || t.Reverts && revision.ID != from)
		if t.usable(revision.ID) && (passed || completed) {
			return revision.ID
		}
	}
	return ""
}

// rememberFallbacks adds each unknown revision to which a target goes back, right before the revision that the target
// leaves. Otherwise no revision that is known by now would count as newer than the target's.
func (t *Track) rememberFallbacks() {
	for _, target := range slices.Concat(t.Targets...) {
		if id := target.BackTo(); id != "" && !t.Knows(id) && !target.Superseded {
			t.Revisions = slices.Insert(t.Revisions, t.position[target.At], Revision{ID: id, FirstSeen: t.Revision(target.At).FirstSeen})
			t.index()
		}
	}
}

// rollBack withdraws a revision that has failed in a wave, if the failure policy asks for that. A revision stays if it
// has once passed all waves, because the cause is then likely to lie elsewhere, or if there is nothing to go back to.
func (r *Rollout) rollBack(w *Wave, t *Track, id, cause string) {
	if r.OnFailure != v1alpha1.FailurePolicyRollback || !t.Knows(id) || t.Revision(id).Completed {
		return
	}
	if slices.ContainsFunc(t.Targets[w.Index], func(target *Target) bool { return target.At == id && target.fallback() != "" }) {
		t.Withdraw(id, v1alpha1.RolledBackReason, "was rolled back, because "+cause)
	}
}

// reportWithdrawn adds a blockage for a withdrawn tip, and for each cluster that cannot leave a rejected revision.
func (r *Rollout) reportWithdrawn(t *Track) {
	if t.IsWithdrawn(t.Tip) {
		withdrawn := t.Revision(t.Tip).Withdrawn
		r.Blockages = append(r.Blockages, v1alpha1.Blockage{
			Reason:  withdrawn.Reason,
			Message: t.describe(t.Tip) + " " + withdrawn.Message,
			Fix:     "publish a fix, or run " + r.command("retry", ShortID(t.Tip)),
		})
	}
	for _, target := range slices.Concat(t.Targets...) {
		if t.takenBack.Has(target.At) && !target.Departed && !target.Pending() && target.BackTo() == "" {
			r.BlockCluster(target.Cluster, v1alpha1.Blockage{
				Reason:  t.Revision(target.At).Withdrawn.Reason,
				Message: "the cluster still runs " + t.describe(target.At) + ", since no earlier revision is known to go back to",
				Fix:     "publish a fix",
			})
		}
	}
}
