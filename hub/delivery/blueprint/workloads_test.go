package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

func TestWhichObjectsTheHubReadsItself(t *testing.T) {
	const checks = "healthChecks: [{kind: Deployment, name: a}]"
	for layer, want := range map[string][2]healthScope{
		"l":                        {noObjects, workloadObjects},
		"l wait: false":            {noObjects, allObjects},
		"l " + checks:              {allObjects, allObjects},
		"l wait: false, " + checks: {noObjects, allObjects},
	} {
		desired := declare(t, layer)
		alone := desired.healthScopeOf(desired.layers[0])
		desired.spec.Revision = &v1alpha1.RevisionReference{}
		require.Equal(t, want, [2]healthScope{alone, desired.healthScopeOf(desired.layers[0])}, layer)
	}
}

func TestJudgeObject(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, "
		job        = "apiVersion: batch/v1, kind: Job, "
		release    = "apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, "
	)
	for object, want := range map[string]v1alpha1.LayerState{
		deployment + "spec: {replicas: 1}":                                                                            v1alpha1.LayerProgressing,
		job + "status: {startTime: noon, active: 1}":                                                                  v1alpha1.LayerProgressing,
		job + `status: {completionTime: noon, conditions: [{type: Complete, status: "True"}]}`:                        v1alpha1.LayerReady,
		"apiVersion: v1, kind: Pod, status: {phase: Running, containerStatuses: [1]}":                                 v1alpha1.LayerProgressing,
		deployment + `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`: v1alpha1.LayerFailed,
		release + "status: {" + readyIs("False", "InstallFailed") + "}":                                               v1alpha1.LayerFailed,
		release + "status: {" + readyIs("True", "InstallSucceeded") + "}":                                             v1alpha1.LayerReady,
	} {
		live := parseObject(t, "{metadata: {generation: 1}, "+object+"}")
		state, _ := judgeObject(apply.RefOf(live).ResourceID, live)
		require.Equal(t, want, state, object)
	}
	for id, want := range map[apply.ResourceID]v1alpha1.LayerState{
		{Group: "apps", Kind: "Deployment"}: v1alpha1.LayerProgressing, {Group: "batch", Kind: "Job"}: v1alpha1.LayerReady,
	} {
		state, _ := judgeObject(id, nil)
		require.Equal(t, want, state, "a missing %s", id.Kind)
	}
}
