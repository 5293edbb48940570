package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
)

// CheckKey names one check of one wave, for as long as the whole wave runs one revision. The results of a
// key therefore all come from the time in which the wave has run that revision.
type CheckKey struct{ Wave, Track, Revision, Name string }

// CheckResult is the state of a check that has been run at least once.
type CheckResult struct {
	// RanAt is when the latest query began.
	RanAt time.Time
	// PassingSince is when the unbroken run of passing queries began. It is zero while Failure is set.
	PassingSince time.Time
	// Failure says why the latest query has not passed.
	Failure string
	// Conclusive is true if the failure is more than a passing fault of the measurement, and so justifies a rollback.
	Conclusive bool
	// HasPassed is true if any query has passed.
	HasPassed bool
	// FailedAt is when the latest query that failed began, even if later queries have passed.
	FailedAt time.Time
}

func (t *Track) checkKey(w *Wave, check v1alpha1.Check) CheckKey {
	return CheckKey{Wave: w.Name, Track: t.Name, Revision: t.Progress[w.Index].Revision, Name: check.Name}
}

// assessChecks asks for a wave's checks while they matter for a track, and acts on their failures. They matter from the
// moment at which the wave runs its revision until the revision has passed, and has reached all later waves.
func (r *Rollout) assessChecks(w *Wave, t *Track) {
	progress := &t.Progress[w.Index]
	id := progress.Revision
	if len(w.Checks) == 0 || !t.usable(id) || !r.runsWaveRevision(w, t) || progress.HasPassed() && !t.wantedAfter(w, id) {
		return
	}
	for _, check := range w.Checks {
		key := t.checkKey(w, check)
		r.WantedChecks[key] = check.Prometheus
		result, ran := r.Checks[key]
		if !ran {
			w.awaitsCheck = w.awaitsCheck || progress.HasPassed()
			r.AwaitsChecks = true
			r.wait("waiting for check %s of wave %s", check.Name, w.Name)
			continue
		}
		w.recordCheck(check.Name, result.Failure)
		failedDuringSoak := progress.SoakingSince != nil && result.FailedAt.After(progress.SoakingSince.Time)
		if result.Failure != "" || failedDuringSoak {
			t.revokePasses(w.Index, func(other string) bool { return other == id })
		}
		if result.Failure == "" {
			continue
		}
		w.Failure = cmp.Or(w.Failure, fmt.Sprintf("in wave %s, check %s does not pass", w.Name, check.Name))
		r.BlockWave(w, v1alpha1.CheckNotPassedReason,
			fmt.Sprintf("check %s with %s: %s", check.Name, t.describe(id), result.Failure), "publish a fix, or correct the check")
		// After a rollback, the metrics still show the harm of the revision that the wave has left.
		cameBack := slices.ContainsFunc(t.Revisions[t.position[id]:], func(later Revision) bool { return later.Withdrawn != nil })
		if result.Conclusive && (result.HasPassed || !cameBack) {
			r.rollBack(w, t, id, fmt.Sprintf("check %s of wave %s failed: %s", check.Name, w.Name, result.Failure))
		}
	}
}

// wantedAfter reports whether a wave after w may still be given a revision.
func (t *Track) wantedAfter(w *Wave, id string) bool {
	return slices.ContainsFunc(slices.Concat(t.Targets[w.Index+1:]...), func(target *Target) bool { return target.IsBehind(id) })
}

// recordCheck shows a result in the wave's status. If several tracks run the check, a failure takes precedence.
func (w *Wave) recordCheck(name, failure string) {
	status := v1alpha1.CheckStatus{Name: name, Passed: failure == "", Message: failure}
	i := slices.IndexFunc(w.Status.Checks, func(other v1alpha1.CheckStatus) bool { return other.Name == name })
	if i < 0 {
		w.Status.Checks = append(w.Status.Checks, status)
	} else if !status.Passed {
		w.Status.Checks[i] = status
	}
}

// checkedPeriod returns the period in which all of a wave's checks have passed for a track. passing is false if one of them
// has no result, or has failed.
func (r *Rollout) checkedPeriod(w *Wave, t *Track) (since, until time.Time, passing bool) {
	until = r.Now
	for _, check := range w.Checks {
		result, ran := r.Checks[t.checkKey(w, check)]
		if !ran || result.Failure != "" {
			return time.Time{}, time.Time{}, false
		}
		since, until = latest(since, result.PassingSince), earliest(until, result.RanAt)
	}
	return since, until, true
}
