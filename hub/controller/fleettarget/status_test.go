package fleettarget

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// mirrorWith returns a cluster whose target is Ready and Complete with three objects, until change says otherwise.
func mirrorWith(change func(*v1alpha1.GitTarget)) clusterMirror {
	target := &v1alpha1.GitTarget{Status: v1alpha1.GitTargetStatus{Objects: 3}}
	status.Ready(target, "")
	status.True(target, v1alpha1.CompleteCondition, "")
	change(target)
	return clusterMirror{cluster: "east", objects: []client.Object{target}}
}

func TestTheWorstClusterDecidesTheStatus(t *testing.T) {
	var (
		good    = mirrorWith(func(*v1alpha1.GitTarget) {})
		edited  = mirrorWith(func(t *v1alpha1.GitTarget) { t.Generation++ })
		lagging = mirrorWith(func(t *v1alpha1.GitTarget) { status.False(t, v1alpha1.CompleteCondition, problem.New("Lagging", "")) })
		down    = mirrorWith(func(t *v1alpha1.GitTarget) { status.Retrying(t, problem.New("Down", "")) })
		denied  = clusterMirror{cluster: "west", denied: problem.New(v1alpha1.NameTakenReason, "")}
	)
	type outcome struct {
		ready, complete                          string
		stalled                                  bool
		readyClusters, completeClusters, objects int32
	}
	for name, tc := range map[string]struct {
		mirrors []clusterMirror
		suspend bool
		want    outcome
	}{
		"every cluster is complete":             {[]clusterMirror{good, good}, false, outcome{"True/Succeeded", "True/Succeeded", false, 2, 2, 6}},
		"no cluster is not complete":            {nil, false, outcome{"True/Succeeded", "False/NothingSelected", false, 0, 0, 0}},
		"an incomplete cluster is still ready":  {[]clusterMirror{good, lagging}, false, outcome{"True/Succeeded", "False/Lagging", false, 2, 1, 6}},
		"the status of an old spec is not used": {[]clusterMirror{good, edited}, false, outcome{"Unknown/Progressing", "False/Progressing", false, 1, 1, 6}},
		"a failure outranks progress":           {[]clusterMirror{edited, down}, false, outcome{"False/Down", "False/Down", false, 0, 0, 6}},
		"a denial outranks a failure":           {[]clusterMirror{down, denied}, false, outcome{"False/NameTaken", "False/NameTaken", true, 0, 0, 3}},
		"suspension outranks everything":        {[]clusterMirror{denied}, true, outcome{"False/Suspended", "False/Suspended", false, 0, 0, 0}},
	} {
		fleet := &v1alpha1.FleetTarget{Spec: v1alpha1.FleetTargetSpec{Suspend: tc.suspend}}
		setStatus(fleet, tc.mirrors)
		state := func(conditionType string) string {
			c := conditions.Get(fleet, conditionType)
			return string(c.Status) + "/" + c.Reason
		}
		s := fleet.Status
		assert.Equal(t, tc.want, outcome{
			state(meta.ReadyCondition), state(v1alpha1.CompleteCondition), conditions.IsStalled(fleet), s.ReadyClusters, s.CompleteClusters, s.Objects,
		}, name)
		assert.Len(t, s.Incomplete, len(tc.mirrors)-int(tc.want.completeClusters), name)
	}
}
