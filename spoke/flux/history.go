package flux

import (
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
)

const (
	// maxProvingInterval is the longest interval at which Flux's health checks still say something about the time between them.
	maxProvingInterval = 15 * time.Minute
	// historyPrecision is the precision of the times in a history.
	historyPrecision = time.Second
)

// history is what the status.history of a Kustomization shows of the time in which the hub may not have watched.
type history struct {
	// failedAt is the time of the last run that has failed.
	failedAt time.Time
	// From healthyFrom on, Flux has found all objects healthy at each interval. Its next check is due by nextCheck.
	// Both are zero if the history proves nothing.
	healthyFrom, nextCheck time.Time
}

// readHistory works out what a Kustomization's history proves.
//
// Flux keeps one entry for each set of manifests and each outcome, with the times of the first and the last such run and their
// number. It records nothing while it is down, waits for a dependency or fails to build. So the newest entry proves health only
// if no other entry falls into its time, and if it counts a run for each interval.
func readHistory(k *kustomizev1.Kustomization) (h history) {
	for _, entry := range k.Status.History {
		if entry.LastReconciledStatus != meta.ReconciliationSucceededReason {
			h.failedAt = latest(h.failedAt, entry.LastReconciled.Time)
		}
	}
	newest, interval := k.Status.History.Latest(), k.Spec.Interval.Duration
	if newest == nil || LastRunFailed(k) || !k.Spec.Wait || k.Spec.Suspend || interval <= 0 || interval > maxProvingInterval {
		return h
	}
	first, last := newest.FirstReconciled.Time, newest.LastReconciled.Time
	for _, other := range k.Status.History[1:] {
		if other.LastReconciled.After(first) {
			return h
		}
	}
	// Flux starts the interval at the end of a run, and varies it at random by a few percent.
	period := interval + newest.LastReconciledDuration.Duration
	span := last.Sub(first)
	dueRuns := 1 + int64((span-historyPrecision+period/2)/period)
	// Runs that someone has asked for, one after another, say nothing about a whole interval.
	spansInterval := span >= interval-interval/10 && newest.TotalReconciliations > 1
	if spansInterval && newest.TotalReconciliations >= dueRuns {
		h.healthyFrom, h.nextCheck = first, last.Add(period+interval/10+historyPrecision)
	}
	return h
}

// knownSince returns the time since which health is known, for a node that the hub has watched since watchedSince.
// The history counts if the hub's watch has begun before Flux's next check was due.
func (h history) knownSince(watchedSince time.Time) time.Time {
	if h.healthyFrom.Before(watchedSince) && !watchedSince.After(h.nextCheck) {
		return h.healthyFrom
	}
	return watchedSince
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
