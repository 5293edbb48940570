package rolloutview

import (
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

// waitingReasons are the reasons for which Ready is False although nothing has failed.
var waitingReasons = []string{meta.SuspendedReason, v1alpha1.ApprovalRequiredReason, v1alpha1.DependencyNotReadyReason}

// Failing reports whether the object is not Ready because of a failure. A rollout that is only on its way or waiting is not failing.
func (v View) Failing() bool {
	ready := v.ready()
	if approvals, others := v.CountBlockages(); ready.Reason == v1alpha1.RolloutHaltedReason && approvals > 0 && others == 0 {
		return false
	}
	return ready.Status == metav1.ConditionFalse && !slices.Contains(waitingReasons, ready.Reason)
}

// StandsStill reports whether the rollout goes no further until someone acts, or until a failure ends.
func (v View) StandsStill() bool {
	return v.Phase == v1alpha1.PhaseBlocked || v.Failing() || apimeta.IsStatusConditionTrue(v.Conditions, meta.StalledCondition)
}

// ReadyMessage returns the message of the Ready condition, or "" if that would only repeat a blockage.
func (v View) ReadyMessage() string {
	ready := v.ready()
	repeats := slices.ContainsFunc(v.Blocked, func(b v1alpha1.Blockage) bool { return b.Reason == ready.Reason })
	if repeats && v.Object.GetDeletionTimestamp() == nil {
		return ""
	}
	return ready.Message
}

// CountBlockages returns how many blockages only wait for an approval, and how many others there are.
// A Blueprint's upgrade that waits for approval on a cluster stops the later waves. Those waves do not count as others.
func (v View) CountBlockages() (approvals, others int) {
	stoppedWaves, waitsOnCluster := 0, false
	for _, b := range v.Blocked {
		switch b.Reason {
		case v1alpha1.ApprovalRequiredReason:
			approvals++
			waitsOnCluster = waitsOnCluster || b.Cluster != ""
		case v1alpha1.WaveStoppedReason:
			stoppedWaves++
		}
	}
	if waitsOnCluster {
		return approvals, v.BlockedCount - approvals - stoppedWaves
	}
	return approvals, v.BlockedCount - approvals
}

// RolledBack reports whether the latest revision of any track has failed and has been rolled back.
func (v View) RolledBack() bool {
	return slices.ContainsFunc(v.Tracks, func(t Track) bool {
		withdrawn := t.Revision(t.Latest).Withdrawn
		return withdrawn != nil && withdrawn.Reason == v1alpha1.RolledBackReason
	})
}

// Lag returns the age of the oldest revision that a cluster of a wave has yet to get, or 0 if the wave lacks none.
func (v View) Lag(wave string, now time.Time) (lag time.Duration) {
	for _, track := range v.Tracks {
		for _, progress := range track.Waves {
			if progress.Name != wave {
				continue
			}
			for _, group := range progress.Running {
				if lacked, found := track.oldestLacked(group.Revision); found {
					lag = max(lag, now.Sub(lacked.FirstSeen.Time))
				}
			}
		}
	}
	return lag
}

// oldestLacked returns the oldest revision that is still on its way to a cluster that runs the given revision.
// A cluster that runs no known revision, such as a new cluster, lacks only the newest.
func (t Track) oldestLacked(running string) (_ Revision, found bool) {
	from := t.position(running)
	var lacked []Revision
	for i, r := range t.Revisions[:t.position(t.Latest)+1] {
		if i > from && r.Withdrawn == nil && !r.Dropped {
			lacked = append(lacked, r)
		}
	}
	switch {
	case len(lacked) == 0:
		return Revision{}, false
	case from < 0:
		return lacked[len(lacked)-1], true
	default:
		return lacked[0], true
	}
}
