package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/problem"
)

const (
	// watchLag is the least time that a request waits. The requester's last change may still be on its way through the watch.
	watchLag = 500 * time.Millisecond
	// windowGrace is how long a request that is due waits for a window to open.
	windowGrace = 3 * time.Second
	// clockMargin allows for the difference between the clocks of the hub and of its API server.
	clockMargin = time.Minute
)

// RequestSpec is what a mirror needs to know of a CommitRequest, which asks for a commit window to be closed with a message.
type RequestSpec struct {
	Name string
	UID  types.UID
	// Username is empty if the requester is not known.
	Username string
	Message  string
	// The window stays open until Delay after Created.
	Created time.Time
	Delay   time.Duration
}

// RequestOutcome is what has come of a CommitRequest so far.
type RequestOutcome struct {
	// Reason is the reason for the request's Ready condition. It is empty until the request has finished.
	Reason  string
	Message string
	// SHA is the request's commit, once the remote has accepted it.
	SHA string
	// Branch is the branch of the pull request that has the commit. It is empty for a commit on the target's own branch.
	Branch string

	// WindowClosed says that an unfinished request has closed its window, and waits only for the push.
	WindowClosed bool
	// Paused says that the request is unfinished and the mirror is paused.
	Paused bool
}

// Finished reports whether the outcome is final.
func (o RequestOutcome) Finished() bool { return o.Reason != "" }

// requestStage is how far a CommitRequest has come.
type requestStage int

const (
	// stageUnchecked is for a request that may be older than the mirror. The hub may have pushed the request's commit
	// before a restart, so the worker searches the branch's history first.
	stageUnchecked requestStage = iota
	// stageWaiting is for a request that waits for its delay to pass, for a window, or for an earlier request.
	stageWaiting
	// stageWindowClosed is for a request whose window waits to be pushed.
	stageWindowClosed
	// stageRetitling is for a request without a window, whose message is to become the title of an open pull request.
	stageRetitling
	stageFinished
)

// trackedRequest is a CommitRequest and its progress. The RequestSpec never changes, so the worker may read it while planning.
type trackedRequest struct {
	RequestSpec
	// due is when the request's delay ends, by the hub's clock.
	due   time.Time
	stage requestStage
	// outcome is set in stageFinished.
	outcome RequestOutcome
}

func newTrackedRequest(spec RequestSpec, mirrorStarted, now time.Time) *trackedRequest {
	// The API server rounds the creation time down to the second, so the delay may end up to a second later.
	// The limit of spec.Delay protects against an API server whose clock is ahead.
	remaining := min(spec.Created.Add(time.Second+spec.Delay).Sub(now), spec.Delay)
	r := &trackedRequest{RequestSpec: spec, stage: stageWaiting, due: now.Add(max(remaining, watchLag))}
	if spec.Created.Before(mirrorStarted.Add(clockMargin)) {
		r.stage = stageUnchecked
	}
	return r
}

// needsWindow reports whether the request has neither closed a window nor finished.
func (r *trackedRequest) needsWindow() bool {
	return r.stage == stageUnchecked || r.stage == stageWaiting
}

// owns reports whether the request may close a window. With attribution, the window's author has to be the requester.
// Without attribution, any request may close the windows that are not known to be a controller's or a delivery's.
func (r *trackedRequest) owns(w *commitWindow) bool {
	switch {
	case w.listed, w.sampled:
		return false
	case w.author == attribution.Author{}:
		return w.actor != commitmsg.ActorController && w.actor != commitmsg.ActorDelivered
	default:
		return r.Username != "" && w.author.Username == r.Username
	}
}

// finish gives the request its final outcome, unless the request has finished already.
func (r *trackedRequest) finish(outcome RequestOutcome) {
	if r.stage != stageFinished {
		r.stage = stageFinished
		r.outcome = outcome
	}
}

// report returns the request's final outcome, or says what the request is waiting for.
// pushFailure is why the last exchange with the Git host failed, or nil.
func (r *trackedRequest) report(paused bool, pushFailure *problem.Problem) RequestOutcome {
	if r.stage == stageFinished {
		return r.outcome
	}
	outcome := RequestOutcome{Paused: paused, WindowClosed: r.stage == stageWindowClosed}
	switch {
	case paused:
		outcome.Message = "waiting for the GitTarget, which is not pushing at present: its Ready condition says why"
	case r.stage == stageWaiting:
		outcome.Message = "waiting for the requester's window, the delay or an earlier request"
	case pushFailure != nil:
		outcome.Message = "waiting for the Git host: " + pushFailure.Message
	default:
		outcome.Message = "waiting for the Git host"
	}
	return outcome
}

// requestStep is what happens next to a CommitRequest. At most one field is set.
// The zero requestStep means that the request waits for the worker, or for the author of a change.
type requestStep struct {
	// window is the window that the request closes now.
	window *commitWindow
	// outcome finishes the request without a commit.
	outcome RequestOutcome
	// recheckAt is the time until which the request waits.
	recheckAt time.Time
}

// decideRequest returns the next step for the first request that needs a window.
// oldestUnattributed is when the oldest change that still waits for its author was seen, or zero if no change waits.
func decideRequest(r *trackedRequest, open []*commitWindow, oldestUnattributed, now time.Time) requestStep {
	if r.stage == stageUnchecked {
		return requestStep{}
	}
	if now.Before(r.due) {
		return requestStep{recheckAt: r.due}
	}

	own := slices.IndexFunc(open, r.owns)
	graceEnd := r.due.Add(windowGrace)
	// A change whose author is not known yet may be the requester's. Such a change counts if it was seen before the
	// request was due or, as long as the requester has no window, before the grace ended.
	cutoff := r.due
	if own < 0 {
		cutoff = graceEnd
	}
	switch {
	case !oldestUnattributed.IsZero() && oldestUnattributed.Before(cutoff):
		return requestStep{}
	case own >= 0:
		return requestStep{window: open[own]}
	case now.Before(graceEnd):
		return requestStep{recheckAt: graceEnd}
	case len(open) > 0:
		return requestStep{outcome: RequestOutcome{
			Reason:  v1alpha1.WindowMismatchReason,
			Message: "nothing was committed: the pending changes are not known to be the requester's",
		}}
	default:
		return requestStep{outcome: noWindowOutcome}
	}
}

var noWindowOutcome = RequestOutcome{
	Reason:  v1alpha1.NoWindowInGraceReason,
	Message: "nothing was committed: no change was pending, or its window had closed already",
}

// requestList holds the CommitRequests of one target, until their reconciler has stored their outcomes.
type requestList struct {
	mirrorStarted time.Time
	// ordered has the requests in the order of their creation, which is the order in which they are served.
	ordered []*trackedRequest
}

// replace makes specs the list's requests. A request that was in the list already keeps its progress.
// replace reports whether the worker has to search the branch's history for a new request.
func (l *requestList) replace(specs []RequestSpec, now time.Time) (needsHistory bool) {
	known := map[types.UID]*trackedRequest{}
	for _, r := range l.ordered {
		known[r.UID] = r
	}
	l.ordered = nil
	for _, spec := range specs {
		r, ok := known[spec.UID]
		if !ok {
			r = newTrackedRequest(spec, l.mirrorStarted, now)
			needsHistory = needsHistory || r.stage == stageUnchecked
		}
		l.ordered = append(l.ordered, r)
	}
	return needsHistory
}

func (l *requestList) remove(name string) {
	l.ordered = slices.DeleteFunc(l.ordered, func(r *trackedRequest) bool { return r.Name == name })
}

func (l *requestList) clear() { l.ordered = nil }

// waitingFor returns the first request that waits for a window, or nil.
func (l *requestList) waitingFor(w *commitWindow) *trackedRequest {
	for _, r := range l.ordered {
		if r.needsWindow() && r.owns(w) {
			return r
		}
	}
	return nil
}

// assign gives a window that is closing to the first request that waits for it, and reports whether there was such a request.
// An unchecked request gets no window, because that request may have its commit already.
func (l *requestList) assign(w *commitWindow) bool {
	r := l.waitingFor(w)
	if r == nil || r.stage != stageWaiting || len(w.changes) == 0 {
		return false
	}
	w.request = r
	r.stage = stageWindowClosed
	return true
}

// inStage returns the requests that are in a stage.
func (l *requestList) inStage(stage requestStage) (requests []*trackedRequest) {
	for _, r := range l.ordered {
		if r.stage == stage {
			requests = append(requests, r)
		}
	}
	return requests
}

// failLost fails each request whose closed window has left the queue without a push, and reports whether there was any.
func (l *requestList) failLost(closed []*commitWindow) (failed bool) {
	for _, r := range l.ordered {
		if r.stage != stageWindowClosed || slices.ContainsFunc(closed, func(w *commitWindow) bool { return w.request == r }) {
			continue
		}
		r.finish(RequestOutcome{
			Reason: v1alpha1.FinalizeFailedReason,
			Message: "the changes cannot be committed with this message: policy no longer admits them, " +
				"or they were merged with other changes while pushes failed",
		})
		failed = true
	}
	return failed
}

// outcomes returns the outcome of every request so far.
func (l *requestList) outcomes(paused bool, pushFailure *problem.Problem) map[types.UID]RequestOutcome {
	outcomes := make(map[types.UID]RequestOutcome, len(l.ordered))
	for _, r := range l.ordered {
		outcomes[r.UID] = r.report(paused, pushFailure)
	}
	return outcomes
}
