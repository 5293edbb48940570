package mirror

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// remoteState is what is known of a target's folder on the remote.
type remoteState struct {
	contacted bool
	failure   *problem.Problem

	lastCommit git.ID
	lastPush   time.Time
	lastDelay  time.Duration

	refused                     map[manifest.Identity]refusedChange
	retained, skipped, diverged sets.Set[manifest.Identity]
	problems                    []document.Problem
	hold                        folder.Hold
	// wasHeld outlives a survey that could not see the held documents' objects.
	wasHeld   bool
	accounted bool
	// synced is true once every selected type that can be read has been in Git.
	synced bool
}

type refusedChange struct {
	v1alpha1.RefusedObject
	// deleted is set if the object was seen to be deleted. No list could tell that again.
	deleted *folder.Item
}

func newLedger() remoteState {
	return remoteState{
		refused:  map[manifest.Identity]refusedChange{},
		retained: sets.New[manifest.Identity](), skipped: sets.New[manifest.Identity](), diverged: sets.New[manifest.Identity](),
	}
}

func (l *remoteState) record(outcome folder.Outcome) {
	l.retained.Insert(outcome.Retained...)
	l.skipped.Insert(outcome.Skipped...)
	for _, r := range outcome.Refused {
		refused := refusedChange{RefusedObject: v1alpha1.RefusedObject{
			Group: r.Type.Group, Resource: r.Type.Resource, Namespace: phrase.Line(r.Object.Namespace), Name: phrase.Line(r.Object.Name),
			Reason: r.Cause.Reason, Message: phrase.Line(r.Cause.Message),
		}}
		// The item of an inferred delete has no UID.
		if r.Operation == spoke.Delete && r.Object.UID != "" {
			refused.deleted = r.Item
		}
		l.refused[r.Identity()] = refused
	}
	for _, id := range outcome.Settled {
		l.forget(id)
	}
}

// forget records that Git is in line with an object, unless something else is recorded afterwards.
func (l *remoteState) forget(id manifest.Identity) {
	delete(l.refused, id)
	l.retained.Delete(id)
	l.skipped.Delete(id)
	l.diverged.Delete(id)
}

// settle records that a plan is on the remote.
func (t *target) settle(r *planResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &t.ledger
	news := !l.contacted || l.failure != nil || len(r.batches) > 0 || r.survey != nil
	l.contacted, l.failure, l.problems = true, nil, r.problems

	oldest := r.planned
	if r.survey != nil && r.survey.unsurveyed > 0 {
		oldest = t.unsurveyedSince
	}
	t.queue.dropClosed(r.carried)
	for i, b := range r.batches {
		for _, c := range b.changes {
			if r.carried(c) {
				l.forget(c.Identity())
				oldest = earlier(oldest, c.firstSeen)
			}
			if c.Operation == spoke.Delete {
				delete(t.unconverted, c.Identity())
			}
		}
		l.record(r.outcomes[i])
		t.askFor(r.outcomes[i].Requests, b.changes)
	}
	t.settleRequests(r)
	switch {
	case len(r.postponed) > 0:
		t.wake()
	case r.survey != nil:
		t.settleSurvey(r)
	case r.recount, l.hold.Token != "" && len(r.batches) > 0:
		// An object that has come back is one held delete less.
		t.requestSurvey()
	}
	if len(r.commits) > 0 {
		l.lastCommit, l.lastPush, l.lastDelay = r.commits[len(r.commits)-1].id, time.Now(), time.Since(oldest)
		t.metrics.pushed(t.config.Name, r.commits)
	}
	if news {
		t.changed()
	}
}

func (t *target) settleSurvey(r *planResult) {
	l := &t.ledger
	// A refused delete that the survey could not try again is still due.
	for _, item := range r.survey.Deleted {
		delete(l.refused, item.Identity())
	}
	maps.DeleteFunc(l.refused, func(_ manifest.Identity, refused refusedChange) bool {
		return refused.deleted == nil || !t.awaits(refused.deleted)
	})
	clear(l.retained)
	clear(l.skipped)
	l.diverged = sets.New(r.diverged...)
	for _, outcome := range append(r.surveyed, r.findings.Outcome) {
		l.record(outcome)
		t.askFor(outcome.Requests, nil)
	}
	l.accounted = r.accounted
	l.wasHeld = r.hold.Token != "" || l.wasHeld && r.findings.Unknown && len(r.findings.Inferred) == 0
	l.hold = r.hold

	t.surveys.done = max(t.surveys.done, r.survey.number)
	t.surveys.due = max(t.surveys.due, t.surveys.done)
	t.unsurveyed, t.unsurveyedSince = max(t.unsurveyed-r.survey.unsurveyed, 0), r.planned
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
