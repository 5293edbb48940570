package release

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

const (
	// watchInterval is the pause between two checks while a parent has asked for its child's health to be watched.
	watchInterval = 5 * time.Second
	// maxUnseen is the longest pause between two successful checks that counts as unbroken health.
	maxUnseen = 30 * time.Second
	// renewalInterval is how often the record is renewed while a request is open.
	renewalInterval = 15 * time.Second
)

// HealthRequestOf returns the time until which a child's parent wants the child's health watched, or the zero time.
func HealthRequestOf(child metav1.Object) time.Time {
	until, _ := time.Parse(time.RFC3339Nano, child.GetAnnotations()[v1alpha1.HealthRequestAnnotation])
	return until
}

// HealthWatch keeps the record of a child's health from one check to the next, and from one job to the next. It lives in
// memory only, so the time for which the hub was down never counts as healthy. The zero value has seen nothing.
type HealthWatch struct {
	record v1alpha1.HealthRecord
	// generation and until belong to the current job.
	generation int64
	until      time.Time
	// since is when the unbroken run of successful checks began, and lastSuccess when the last of them ended.
	since, lastSuccess time.Time
	// failing is true if the last report had a problem, and answered once a check has succeeded at or after until.
	failing, answered bool
}

// HealthRequest is what a job has to know in order to watch a child's health.
type HealthRequest struct {
	Generation int64
	// Until is the time that the parent has asked for, or zero.
	Until time.Time
}

// Resume returns the watch for a new job. stored is the record in the child's status, and may be nil.
func (w HealthWatch) Resume(stored *v1alpha1.HealthRecord, request HealthRequest) HealthWatch {
	if w.generation != request.Generation {
		w.since, w.lastSuccess = time.Time{}, time.Time{}
	}
	if w.record.BrokeAt == nil && stored != nil {
		w.record.BrokeAt = stored.BrokeAt
	}
	w.generation, w.until, w.answered = request.Generation, request.Until, false
	return w
}

// Observe takes in a report of the job. began is when the job's current check began. progressing is true if the job is
// changing the cluster or waiting for it, and failure is the problem of a check that has failed.
func (w *HealthWatch) Observe(began time.Time, progressing bool, failure *problem.Problem) {
	now := time.Now()
	if progressing || failure != nil {
		// An outage is a time that was not seen, and no evidence against the revision.
		failed := failure != nil && failure.Reason != v1alpha1.ClusterNotReadyReason
		if failed && !w.failing || progressing && !w.since.IsZero() {
			w.record.BrokeAt = recordTime(now)
		}
		w.failing, w.answered = failed, false
		w.since, w.record.Since, w.record.CheckedAt = time.Time{}, nil, nil
		return
	}

	if w.since.IsZero() || began.Sub(w.lastSuccess) > maxUnseen {
		w.since = now
	}
	w.lastSuccess, w.failing = now, false
	// Once the request is answered the record stands still, so that a quiet fleet causes no writes.
	if w.answered {
		return
	}
	w.record.Since = recordTime(w.since)
	w.answered = !began.Before(w.until)
	if w.answered {
		w.record.CheckedAt = recordTime(now)
	} else if w.record.CheckedAt == nil || began.Sub(w.record.CheckedAt.Time) >= renewalInterval {
		w.record.CheckedAt = recordTime(began)
	}
}

// Record returns the record for the child's status.
func (w *HealthWatch) Record() *v1alpha1.HealthRecord { return w.record.DeepCopy() }

// Pause shortens the pause after a check while the parent's request is open.
func (w *HealthWatch) Pause(regular time.Duration) time.Duration {
	if w.until.IsZero() || w.answered || w.since.IsZero() {
		return regular
	}
	return max(min(regular, watchInterval, time.Until(w.until)), 0)
}

func recordTime(t time.Time) *metav1.MicroTime {
	return new(metav1.NewMicroTime(t.Truncate(time.Microsecond)))
}
