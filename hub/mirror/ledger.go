package mirror

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// ledger is what is known of a target's folder on the remote.
type ledger struct {
	contacted bool
	failure   *problem.Problem

	lastCommit git.ID
	lastPush   time.Time

	refused           map[folder.Identity]v1alpha1.RefusedObject
	retained, skipped sets.Set[folder.Identity]
	hold              folder.Hold
	// wasHeld outlives a survey that could not see the held documents' objects.
	wasHeld   bool
	accounted bool
	// synced is true once every selected type that can be read has been in Git.
	synced bool
}

func newLedger() ledger {
	return ledger{
		refused: map[folder.Identity]v1alpha1.RefusedObject{}, retained: sets.New[folder.Identity](), skipped: sets.New[folder.Identity](),
	}
}

func (l *ledger) record(outcome folder.Outcome) {
	l.retained.Insert(outcome.Retained...)
	l.skipped.Insert(outcome.Skipped...)
	for _, r := range outcome.Refused {
		l.refused[r.Object] = v1alpha1.RefusedObject{
			Group: r.Type.Group, Resource: r.Type.Resource,
			Namespace: phrase.Line(r.Object.Namespace), Name: phrase.Line(r.Object.Name), Message: phrase.Line(r.Cause),
		}
	}
}

// settle records that a plan is on the remote.
func (t *target) settle(r *receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &t.ledger
	news := !l.contacted || l.failure != nil || len(r.batches) > 0 || r.survey != nil
	l.contacted, l.failure = true, nil

	t.queue.drop(r.carried)
	for i, b := range r.batches {
		for _, c := range b.changes {
			if !r.carried(c) {
				continue
			}
			delete(l.refused, c.Identity())
			l.retained.Delete(c.Identity())
			l.skipped.Delete(c.Identity())
		}
		l.record(r.outcomes[i])
	}
	switch {
	case len(r.postponed) > 0:
		t.wake()
	case r.survey != nil:
		t.settleSurvey(r)
	case l.hold.Token != "" && len(r.batches) > 0:
		// An object that has come back is one held delete less.
		t.requestSurvey()
	}
	if len(r.commits) > 0 {
		l.lastCommit, l.lastPush = r.commits[len(r.commits)-1].id, time.Now()
		t.metrics.pushed(t.config.Name, r.commits)
	}
	if news {
		t.changed()
	}
}

func (t *target) settleSurvey(r *receipt) {
	l := &t.ledger
	clear(l.refused)
	clear(l.retained)
	clear(l.skipped)
	l.record(r.findings.Outcome)
	l.accounted = r.accounted
	l.wasHeld = r.hold.Token != "" || l.wasHeld && r.findings.Unknown && r.findings.InferredCount == 0
	l.hold = r.hold

	t.surveys.done = max(t.surveys.done, r.survey.number)
	t.surveys.due = max(t.surveys.due, t.surveys.done)
	t.unsurveyed = max(t.unsurveyed-r.survey.unsurveyed, 0)
	// A snapshot of nothing does not count as the first.
	l.synced = len(r.survey.Items) > 0 && (l.synced || t.caughtUp())
	if t.surveys.done < t.surveys.wanted {
		return
	}
	for _, w := range t.watches {
		if w.lost.Intersection(w.route.Scope).Without(w.state.Live).Empty() || !w.state.Pending && len(w.state.Blocked) == 0 {
			w.lost, w.gap = spoke.Scope{}, time.Time{}
		}
	}
}
