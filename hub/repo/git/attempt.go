package git

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// maxRaces is how often one turn starts again on a new tip before the lane backs off.
const maxRaces = 5

var (
	errRecalled   = errors.New("a writer recalled its plan")
	errSearching  = errors.New("the host refuses a part of the push")
	errNotLeading = errors.New("this replica has not renewed its lease, so it does not push")
	errNoToken    = errors.New("the repository's push budget is used up")
)

// pushAttempt is one lane's try to get its writers' changes onto the branch.
type pushAttempt struct {
	*worker
	lane   *credentialGroup
	recall context.CancelCauseFunc
	// taken are the seats that the turn answers for.
	taken sets.Set[*Seat]
	paid  bool
}

func (w *worker) serve(ctx context.Context, l *credentialGroup) {
	turnCtx, recall := context.WithCancelCause(ctx)
	defer recall(nil)
	t := &pushAttempt{worker: w, lane: l, recall: recall, taken: sets.New[*Seat]()}

	w.mu.Lock()
	fresh := len(l.woken) > 0
	w.mu.Unlock()
	access, err := l.remote.Access(turnCtx, fresh)
	if err == nil {
		err = t.try(turnCtx, access)
		for races := 1; races < maxRaces && (errors.Is(err, errLostRace) || errors.Is(err, errCloneDamaged)); races++ {
			err = t.try(turnCtx, access)
		}
	}
	switch {
	case err == nil:
		l.remote.Report(nil)
		t.end(nil, func() { l.failures, l.nextPoll = 0, nextPoll() })
	case errors.Is(err, errNoToken) || errors.Is(err, errSearching) || turnCtx.Err() != nil:
		t.end(t.taken, func() {})
	default:
		t.fail(ctx, err)
	}
}

// try plans on the current tip and pushes.
func (t *pushAttempt) try(ctx context.Context, access Access) (err error) {
	defer func() {
		if errors.Is(err, errCloneDamaged) {
			t.clone.reset()
		}
	}()
	exchange, err := t.clone.openSession(ctx, access)
	if err != nil {
		return err
	}
	defer exchange.close()

	base := t.clone.base
	draft := newPendingPush(t.clone.store, base)
	draft.signer, draft.trial = access.Signer, t.lane.search.admitted()
	draft.history.deepen = func(depth int) error { return t.clone.deepen(ctx, access, depth) }
	draft.landed, err = t.lane.unanswered.landed(draft, t.lane.seen)
	if err != nil {
		return err
	}
	var planned []*Seat
	for seat := range t.take(base.commit != t.lane.seen || t.clone.tip.IsZero()) {
		switch err := draft.plan(seat); {
		case errors.Is(err, errCloneDamaged), errors.Is(err, errLostRace), err != nil && errors.Is(err, draft.history.failure):
			return err
		case err != nil:
			seat.writer.Failed(err)
		default:
			planned = append(planned, seat)
		}
	}

	if draft.head.commit != t.clone.tip && (draft.head != base || draft.branchRequired) {
		if err := t.push(ctx, exchange, draft); AsHostError(err).Rejected {
			return t.investigate(ctx, access, draft, AsHostError(err))
		} else if err != nil {
			return err
		}
	}
	t.lane.search.accepted(draft.changes)
	t.lane.seen, t.lane.unanswered = draft.head.commit, nil
	for _, seat := range planned {
		seat.writer.Pushed()
	}
	return nil
}

func (t *pushAttempt) push(ctx context.Context, exchange *pushSession, draft *Draft) error {
	if !t.leads() {
		return errNotLeading
	}
	if !t.paid && !t.pay() {
		return errNoToken
	}
	t.paid = true
	err := exchange.push(ctx, draft)
	if exchange.unanswered {
		t.lane.unanswered = t.lane.unanswered.with(draft)
	}
	switch {
	case err == nil:
		t.count("success")
		t.clone.advance(draft)
		t.budget.recordPush(t.lane, t.lane.remote.PushesPerMinute())
		log.FromContext(ctx).V(1).Info("Pushed", "commit", draft.head.commit.String())
	case errors.Is(err, errLostRace):
		t.count("conflict")
	}
	return err
}

// investigate takes a refused push one step closer to the change that caused it.
func (t *pushAttempt) investigate(ctx context.Context, access Access, draft *Draft, refusal HostError) error {
	verdict := t.lane.search.refused(draft.changes, refusal.output, func() bool { return t.clone.refusesEmptyPush(ctx, access) })
	if verdict.protected {
		refusal.Protected = true
		refusal.Message += "; it takes no push to this branch: let these credentials push there, or mirror to another branch"
		return &refusal
	}
	t.count("failure")
	if culprit := verdict.culprit; culprit != nil {
		log.FromContext(ctx).Info("The host refuses a file, which is set aside", "path", culprit.Path)
		culprit.seat.writer.Refused(culprit.Change, refusal.Message, verdict.named)
	}
	return errSearching
}

// take adds the woken seats to the turn, or all of them if the branch has moved under them.
func (t *pushAttempt) take(all bool) sets.Set[*Seat] {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(t.taken, t.lane.woken)
	clear(t.lane.woken)
	if all {
		maps.Copy(t.taken, t.lane.seats)
	}
	for seat := range t.taken {
		if t.lane.seats.Has(seat) {
			seat.recall = t.recall
		} else {
			t.taken.Delete(seat)
		}
	}
	return t.taken
}

// pay takes a token. If it is not due yet, the lane keeps it and comes back then, with whatever has gathered.
func (t *pushAttempt) pay() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lane
	if l.hasToken || t.draining {
		l.hasToken = false
		return true
	}
	l.notBefore = t.budget.reserve(l, l.remote.PushesPerMinute())
	l.hasToken = time.Until(l.notBefore) > 0
	if l.hasToken {
		l.failures = 0
	}
	return !l.hasToken
}

func (t *pushAttempt) fail(ctx context.Context, err error) {
	t.count("failure")
	l := t.lane
	l.remote.Report(err)
	// The failure concerns the writers with nothing to push too.
	failed := t.take(true)
	for seat := range failed {
		seat.writer.Failed(err)
	}
	t.end(failed, func() {
		l.failures++
		if l.failures == 1 {
			log.FromContext(ctx).Error(err, "Cannot update the branch", "provider", l.remote.Name().String())
		}
		l.notBefore = time.Now().Add(max(backoff.After(l.failures), AsHostError(err).RetryAfter))
		l.drained = t.draining
	})
}

// end releases the seats, wakes those that need another turn, and updates the lane under the mutex.
func (t *pushAttempt) end(again sets.Set[*Seat], update func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for seat := range t.taken {
		seat.recall = nil
		if again.Has(seat) && t.lane.seats.Has(seat) {
			t.lane.woken.Insert(seat)
		}
	}
	if len(t.lane.seats) == 0 {
		t.budget.forget(t.lane)
	}
	update()
}

func (t *pushAttempt) count(result string) {
	name := t.lane.remote.Name()
	t.pushes.WithLabelValues(name.Namespace, name.Name, result).Inc()
}
