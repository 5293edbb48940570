package overview

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestTargetFindings(t *testing.T) {
	type changes = []metav1.Condition
	for name, c := range map[string]struct {
		changed    changes
		suspend    bool
		pendingFor time.Duration
		want       []string
	}{
		"a healthy target has none": {},
		"a reason appears once, at the step of its first condition": {
			changed: changes{notReady("Down"), isFalse(v1alpha1.ClusterProviderReadyCondition, "Down")},
			want:    []string{"Failing Cluster Down"},
		},
		"a reason can override its condition's step": {
			changed: changes{notReady(v1alpha1.TargetConflictReason), isFalse(v1alpha1.ValidatedCondition, v1alpha1.TargetConflictReason)},
			want:    []string{"Failing Git " + v1alpha1.TargetConflictReason},
		},
		"stopped streams only follow from a lost cluster": {
			changed: changes{
				notReady("Down"), isFalse(v1alpha1.ClusterProviderReadyCondition, "Down"), isFalse(v1alpha1.StreamsRunningCondition, "Stopped"),
			},
			want: []string{"Failing Cluster Down"},
		},
		"stopped streams do not follow from a lost Git host": {
			changed: changes{
				notReady("Host"), isFalse(v1alpha1.GitProviderReadyCondition, "Host"), isFalse(v1alpha1.StreamsRunningCondition, "Stopped"),
			},
			want: []string{"Failing Git Host", "Warning Streams Stopped"},
		},
		"a failed push only follows from a lost Git host": {
			changed: changes{notReady("Host"), isFalse(v1alpha1.GitProviderReadyCondition, "Host"), isFalse(v1alpha1.PushedCondition, "Push")},
			want:    []string{"Failing Git Host"},
		},
		"a failed push alone is a failure even while Ready": {
			changed: changes{isFalse(v1alpha1.PushedCondition, "Push")}, want: []string{"Failing Git Push"},
		},
		"a provider's problem does not concern a Ready target": {
			changed: changes{isFalse(v1alpha1.GitProviderReadyCondition, "A"), isFalse(v1alpha1.ClusterProviderReadyCondition, "B")},
		},
		"NotMirroring is never the cause": {changed: changes{isFalse(v1alpha1.CompleteCondition, v1alpha1.NotMirroringReason)}},
		"selecting nothing is no warning": {
			changed: changes{isFalse(v1alpha1.CompleteCondition, v1alpha1.NothingSelectedReason)},
			want:    []string{"Unmirrored Policy " + v1alpha1.NothingSelectedReason},
		},
		"PruneHeld is a finding when True": {changed: changes{isTrue(v1alpha1.PruneHeldCondition)}, want: []string{"Warning Git PruneHeld"}},
		"PruneHeld is none when False":     {changed: changes{isFalse(v1alpha1.PruneHeldCondition, "None")}},
		"a warning comes before replaying streams": {
			changed: changes{isFalse(v1alpha1.StreamsRunningCondition, v1alpha1.StreamsReplayingReason), isFalse(v1alpha1.CompleteCondition, "Gap")},
			want:    []string{"Warning Git Gap", "Progressing Streams " + v1alpha1.StreamsReplayingReason},
		},
		"a suspended target hides its old problems": {
			changed: changes{notReady(meta.SuspendedReason), isFalse(v1alpha1.PushedCondition, "Push")}, suspend: true,
			want: []string{"Suspended Policy Suspended"},
		},
		"five minutes pending is still in time": {pendingFor: behindAfter},
		"any longer is a warning":               {pendingFor: behindAfter + time.Second, want: []string{"Warning Git MirrorBehind"}},
		"being behind only follows from not being Ready": {
			changed: changes{notReady("Down")}, pendingFor: time.Hour, want: []string{"Failing Git Down"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			target := targetWith("main", "east", c.changed...)
			target.Spec.Suspend = c.suspend
			target.Status.PendingSince = ago(c.pendingFor)
			require.Equal(t, c.want, brief(targetFindings(target, testNow)))
		})
	}
}

func TestEachStepHasItsOwnHealth(t *testing.T) {
	for name, c := range map[string]struct {
		target *v1alpha1.GitTarget
		want   []HealthState
	}{
		"all steps of a healthy target work":        {targetWith("main", "east"), []HealthState{Healthy, Healthy, Healthy, Healthy}},
		"no step of a new target counts as working": {&v1alpha1.GitTarget{}, []HealthState{Waiting, Waiting, Progressing, Waiting}},
		"streams wait for a lost cluster": {
			targetWith("main", "east",
				notReady("Down"), isFalse(v1alpha1.ClusterProviderReadyCondition, "Down"), isFalse(v1alpha1.StreamsRunningCondition, "Stopped")),
			[]HealthState{Failing, Waiting, Healthy, Healthy},
		},
		"a step shows its worst finding": {
			targetWith("main", "east", isTrue(v1alpha1.PruneHeldCondition), notReady("Broken")), []HealthState{Healthy, Healthy, Healthy, Failing},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []HealthState
			for _, step := range fleetWith(nil).summarizeTarget(c.target).Steps {
				got = append(got, step.Health)
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestATargetNamesItsUnmirroredObjects(t *testing.T) {
	target := targetWith("main", "east")
	target.Status.RefusedCount = 7
	target.Status.Refused = []v1alpha1.RefusedObject{{Resource: "secrets", Namespace: "a", Name: "b", Message: "why"}}
	target.Status.HeldDeletes = &v1alpha1.HeldDeletes{Documents: 3, Objects: []string{"gone"}}
	summary := fleetWith(nil).summarizeTarget(target)
	require.Equal(t, ObjectSample{Count: 7, First: []SampledObject{{Name: "secrets a/b", Cause: "why"}}}, summary.Refused)
	require.Equal(t, ObjectSample{Count: 3, First: []SampledObject{{Name: "gone"}}}, summary.Held)
	require.Equal(t, ObjectSample{First: []SampledObject{}}, summary.Skipped, "the page needs a list, not null")
}
