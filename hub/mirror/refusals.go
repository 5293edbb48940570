package mirror

import (
	"maps"
	"time"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/moment"
)

// retrySchedule paces the retries of a change that the Git host has refused.
// Its first pause also follows a failed conversion, and a panic while planning.
var retrySchedule = backoff.Schedule{First: 30 * time.Second, Max: time.Hour}

// hostRefusals holds the changes that the Git host has refused, so that plans leave them out and the other changes get through.
// A refusal is for one version of a document. A new state of the object is therefore tried at once.
type hostRefusals struct {
	byChange map[git.ChangeKey]hostRefusal
	// requestedAt is the value of Config.RequestedAt under which the refusals were collected.
	requestedAt string
}

// hostRefusal says why the Git host has refused a change, and when the change is tried again.
type hostRefusal struct {
	// message is the host's own explanation.
	message string
	// named is true if the host's message names the change. Otherwise the worker has found the change by pushing subsets.
	named bool
	// attempts counts the refusals of this change.
	attempts int
	// slow is true once the host has named the change in any of those refusals.
	slow    bool
	retryAt time.Time
}

func (r hostRefusal) expired(now time.Time) bool { return !now.Before(r.retryAt) }

// add records a refusal. If the host has not named the change, the cause may lie elsewhere and pass, so the retries start
// soon. A change that the host has named is retried only after the longest pause, in case the host's rules have changed.
func (h *hostRefusals) add(change git.ChangeKey, message string, named bool, now time.Time) {
	if h.byChange == nil {
		h.byChange = map[git.ChangeKey]hostRefusal{}
	}
	before := h.byChange[change]
	refusal := hostRefusal{message: message, named: named, attempts: before.attempts + 1, slow: named || before.slow}
	pause := retrySchedule.After(refusal.attempts)
	if refusal.slow {
		pause = retrySchedule.Max
	}
	refusal.retryAt = now.Add(pause)
	h.byChange[change] = refusal
}

// resetOnRequest forgets all refusals if a person has asked for a reconcile since they were collected.
func (h *hostRefusals) resetOnRequest(requestedAt string) {
	if h.requestedAt != requestedAt {
		*h = hostRefusals{requestedAt: requestedAt}
	}
}

// forgetGuesses forgets the changes that the host has not named, and reports whether there were any.
func (h *hostRefusals) forgetGuesses() bool {
	before := len(h.byChange)
	maps.DeleteFunc(h.byChange, func(_ git.ChangeKey, r hostRefusal) bool { return !r.named })
	return len(h.byChange) < before
}

// forgetSettled forgets the refusals that a pushed plan has made obsolete: the document has a newer version, or the retry
// has got through or was no longer needed. A plan with postponed changes settles nothing, because it was only a partial push.
func (h *hostRefusals) forgetSettled(result *pushPlan) {
	if len(result.postponed) > 0 {
		return
	}
	maps.DeleteFunc(h.byChange, func(change git.ChangeKey, refusal hostRefusal) bool {
		version, planned := result.plannedVersions[git.ChangeKey{Path: change.Path, Part: change.Part}]
		replaced := planned && version != change.Version
		retried := refusal.expired(result.plannedAt) && (planned || result.resync != nil)
		return replaced || retried
	})
}

// nextRetry returns when the first refused change is due for another attempt, or zero if no change is refused.
func (h *hostRefusals) nextRetry() (retryAt time.Time) {
	for _, r := range h.byChange {
		retryAt = moment.Earlier(retryAt, r.retryAt)
	}
	return retryAt
}
