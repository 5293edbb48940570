package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
)

const (
	// A change may still be on its way through the watch when its author asks for a commit.
	watchLag = 500 * time.Millisecond
	// windowGrace is how long a request that is due waits for a window to open.
	windowGrace = 3 * time.Second
	// clockMargin covers the difference between the clocks of the hub and its API server.
	clockMargin = time.Minute
)

// RequestSpec asks for a window to be closed with a message.
type RequestSpec struct {
	Name string
	UID  types.UID
	// Username is empty if the requester is not known.
	Username string
	Message  string
	Created  time.Time
	Delay    time.Duration
}

// RequestOutcome is what has come of a Request. Its Reason is empty until the request has finished.
type RequestOutcome struct {
	Reason, Message, SHA string
	// Paused says that the mirror cannot take the request up at present.
	Paused bool
}

type requestStage int

const (
	// unchecked is a request that an earlier mirror may have served. The branch's history tells.
	unchecked requestStage = iota
	waiting
	closed
	finished
)

// trackedRequest has its Request fixed. The rest belongs to the target's mutex.
type trackedRequest struct {
	RequestSpec
	due     time.Time
	stage   requestStage
	outcome RequestOutcome
}

// SetRequests makes line the unfinished requests of a target, in order, and returns their outcomes.
func (m *Mirrors) SetRequests(name types.NamespacedName, line []RequestSpec) (_ map[types.UID]RequestOutcome, running bool) {
	t, ok := m.get(name)
	if !ok {
		return nil, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	known := map[types.UID]*trackedRequest{}
	for _, r := range t.requests {
		known[r.UID] = r
	}
	t.requests = nil
	for _, wanted := range line {
		if known[wanted.UID] == nil {
			known[wanted.UID] = t.newRequest(wanted)
		}
		t.requests = append(t.requests, known[wanted.UID])
	}
	t.closeDueWindows()

	outcomes := map[types.UID]RequestOutcome{}
	for _, r := range t.requests {
		outcomes[r.UID] = t.outcomeOf(r)
	}
	return outcomes, true
}

// WithdrawRequest forgets a request. A window that it has closed keeps the message.
func (m *Mirrors) WithdrawRequest(name types.NamespacedName) {
	for target, t := range m.all() {
		if target.Namespace == name.Namespace {
			t.mu.Lock()
			t.requests = slices.DeleteFunc(t.requests, func(r *trackedRequest) bool { return r.Name == name.Name })
			t.closeDueWindows()
			t.mu.Unlock()
		}
	}
}

// The methods of target below are called with the mutex held.

func (t *target) newRequest(wanted RequestSpec) *trackedRequest {
	// The time of creation is rounded down to the second.
	left := min(time.Until(wanted.Created.Add(time.Second+wanted.Delay)), wanted.Delay)
	r := &trackedRequest{RequestSpec: wanted, stage: waiting, due: time.Now().Add(max(left, watchLag))}
	if wanted.Created.Before(t.started.Add(clockMargin)) {
		r.stage = unchecked
		t.wake()
	}
	return r
}

// owns reports whether a window is the requester's. Without attribution there is one, which is everyone's.
func (r *trackedRequest) owns(w *commitWindow) bool {
	return !w.found && (w.author == attribution.Author{} || r.Username != "" && w.author.Username == r.Username)
}

// requestFor returns the first request that waits for a window, or nil.
func (t *target) requestFor(w *commitWindow) *trackedRequest {
	for _, r := range t.requests {
		if r.stage < closed && r.owns(w) {
			return r
		}
	}
	return nil
}

// serveRequests lets each request that is due close its window, until one has to wait.
func (t *target) serveRequests() {
	for _, r := range t.requests {
		if r.stage >= closed {
			continue
		}
		own := slices.IndexFunc(t.queue.open, r.owns)
		switch end := r.due.Add(windowGrace); {
		case r.stage == unchecked:
			return
		case time.Now().Before(r.due):
			t.windowTimer.before(r.due)
			return
		case t.unattributed.has(func(i *pendingAttribution) bool {
			return i.firstSeen.Before(r.due) || own < 0 && i.firstSeen.Before(end)
		}):
			// It may be the requester's.
			return
		case own >= 0:
			t.closeWindow(t.queue.open[own])
		case time.Now().Before(end):
			t.windowTimer.before(end)
			return
		case len(t.queue.open) > 0:
			t.finish(r, RequestOutcome{Reason: v1alpha1.WindowMismatchReason, Message: "nothing was committed: the pending changes are not known to be the requester's"})
		default:
			t.finish(r, RequestOutcome{Reason: v1alpha1.NoWindowInGraceReason, Message: "nothing was committed: no change was pending, or its window had closed already"})
		}
	}
}

func (t *target) finish(r *trackedRequest, outcome RequestOutcome) {
	if r.stage != finished {
		r.stage, r.outcome = finished, outcome
		t.changed()
	}
}

func committed(id git.ID) RequestOutcome {
	return RequestOutcome{Reason: v1alpha1.CommittedReason, Message: "pushed commit " + id.String(), SHA: id.String()}
}

func (t *target) outcomeOf(r *trackedRequest) RequestOutcome {
	if r.stage == closed && !slices.ContainsFunc(t.queue.closed, func(w *commitWindow) bool { return w.request == r }) {
		t.finish(r, RequestOutcome{
			Reason:  v1alpha1.FinalizeFailedReason,
			Message: "the window is gone: policy no longer admits its changes, or it was merged with others while pushes failed",
		})
	}
	switch {
	case r.stage == finished:
		return r.outcome
	case t.config.Paused:
		return RequestOutcome{Message: "waiting for the target, which does not push at present", Paused: r.stage < closed}
	case r.stage == waiting:
		return RequestOutcome{Message: "waiting for the requester's window, the delay or an earlier request"}
	case t.ledger.failure != nil:
		return RequestOutcome{Message: "waiting for the Git host: " + t.ledger.failure.Message}
	default:
		return RequestOutcome{Message: "waiting for the Git host"}
	}
}

// settleRequests finishes the requests that a pushed plan has answered.
func (t *target) settleRequests(r *planResult) {
	for _, asked := range r.unchecked {
		if id, ok := r.served[asked]; ok {
			t.finish(asked, committed(id))
		} else if asked.stage == unchecked {
			asked.stage = waiting
			t.changed()
		}
	}
	for i, b := range r.batches {
		id, made := r.served[b.request]
		switch outcome := r.outcomes[i]; {
		case b.request == nil:
		case made:
			t.finish(b.request, committed(id))
		case slices.ContainsFunc(b.changes, func(c queuedChange) bool { return !r.carried(c) }):
		case len(outcome.Refused) > 0:
			t.finish(b.request, RequestOutcome{Reason: v1alpha1.FinalizeFailedReason, Message: "the changes were refused: " + outcome.Refused[0].Cause.Message})
		case len(outcome.Requests) > 0:
			t.finish(b.request, RequestOutcome{Reason: v1alpha1.FinalizeFailedReason, Message: "the documents are in another API version, so their changes follow in a commit of their own"})
		default:
			t.finish(b.request, RequestOutcome{Reason: v1alpha1.AlreadyPresentReason, Message: "nothing was committed: the changes alter no file"})
		}
	}
	if len(t.requests) > 0 {
		t.closeDueWindows()
	}
}

// findServed looks for the commits that an earlier mirror, or a push whose reply was lost, has made for requests.
func (p *commitPlanner) findServed() error {
	doubtful := slices.Clone(p.unchecked)
	for _, b := range p.batches {
		if b.request != nil && b.changes[0].last <= p.plannedBefore {
			doubtful = append(doubtful, b.request)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	oldest := slices.MinFunc(doubtful, func(a, b *trackedRequest) int { return a.Created.Compare(b.Created) })
	for past, err := range p.draft.History() {
		if err != nil || commitmsg.IsOurs(past.Message) && past.Time.Before(oldest.Created.Add(-clockMargin)) {
			return err
		}
		for _, r := range doubtful {
			if commitmsg.Answers(past.Message, string(r.UID)) {
				p.receipt.served[r] = past.ID
			}
		}
	}
	return nil
}
