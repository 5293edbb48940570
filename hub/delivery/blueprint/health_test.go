package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

// fetched is a source that has the revision r2.
var fetched = sourceHealth{name: "GitRepository s", ready: metav1.Condition{Status: metav1.ConditionTrue}, revision: "r2"}

func TestJudgeSource(t *testing.T) {
	const artifact = "artifact: {revision: r1}, "
	for name, c := range map[string]struct {
		status, revision string
		outdated         bool
	}{
		"a Ready source has its revision":          {status: artifact + readyIs("True", ""), revision: "r1"},
		"a source that has never fetched has none": {status: readyIs("False", "Failed")},
		"an artifact of an earlier spec is outdated": {
			status: artifact + `conditions: [{type: Ready, status: "True", observedGeneration: 0}]`, outdated: true,
		},
		"a failed fetch leaves the artifact of this spec valid": {
			status: artifact + `conditions: [{type: ArtifactInStorage, status: "True", observedGeneration: 1}]`, revision: "r1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			health, err := judgeSource(refTo(gitKind, testNamespace, "s").ResourceID, parseObject(t, "{metadata: {generation: 1}, status: {"+c.status+"}}"))
			require.NoError(t, err)
			require.Equal(t, c.revision, health.revision)
			require.Equal(t, c.outdated, health.outdated)
		})
	}
}

func TestJudgeLayer(t *testing.T) {
	status := func(revision, conditions string) string {
		return "status: {observedGeneration: 1, lastAppliedRevision: " + revision + ", " + conditions + "}"
	}
	ready := status("r2", readyIs("True", ""))
	failed := status("r1", readyIs("False", "BuildFailed"))
	rechecking := status("r2", readyIs("Unknown", ""))
	failedSource := fetched
	failedSource.ready = metav1.Condition{Status: metav1.ConditionFalse, Message: "no such tag"}
	failureAt := func(revision, message string) v1alpha1.LayerStatus {
		return v1alpha1.LayerStatus{State: v1alpha1.LayerFailed, Revision: revision, Message: message}
	}
	sourceFailure := judgeLayer(layerFacts{source: failedSource}, bracketed).message

	for name, c := range map[string]struct {
		live    string
		facts   layerFacts
		want    v1alpha1.LayerState
		message string
	}{
		"Ready at the source's revision":      {live: ready, want: v1alpha1.LayerReady},
		"Ready at an earlier revision is not": {live: status("r1", readyIs("True", "")), want: v1alpha1.LayerProgressing},
		"a failed source fails a Ready layer": {
			live: ready, facts: layerFacts{source: failedSource}, want: v1alpha1.LayerFailed, message: "<no such tag>",
		},
		"a source without a revision is waited for": {
			live: ready, facts: layerFacts{source: sourceHealth{name: "GitRepository s"}}, want: v1alpha1.LayerWaiting,
		},
		"a layer that is not on the cluster waits":       {want: v1alpha1.LayerWaiting},
		"the Ready of a deferred layer does not count":   {live: ready, facts: layerFacts{deferred: true}, want: v1alpha1.LayerWaiting},
		"the Ready of a layer in removal does not count": {live: ready, facts: layerFacts{beingRemoved: true}, want: v1alpha1.LayerWaiting},
		"a suspended layer is not Ready":                 {live: "spec: {suspend: true}, " + ready, want: v1alpha1.LayerSuspended},
		"a failure shows Flux's message, redacted":       {live: failed, want: v1alpha1.LayerFailed, message: "<from Flux>"},
		"an unready dependency explains a failure": {
			live: failed, facts: layerFacts{unreadyDependencies: []string{"network"}}, want: v1alpha1.LayerWaiting, message: "network",
		},
		"Flux's own wait for a dependency is no failure": {live: status("r1", readyIs("False", "DependencyNotReady")), want: v1alpha1.LayerProgressing},
		"a Ready layer stays Ready while Flux checks it": {live: rechecking, want: v1alpha1.LayerReady},
		"unless Flux's last run has failed": {
			live: status("r2", readyIs("Unknown", "")+", history: [{lastReconciledStatus: HealthCheckFailed}]"), want: v1alpha1.LayerProgressing,
		},
		"a failed layer stays failed while Flux retries it": {
			live: rechecking, facts: layerFacts{previous: failureAt("r2", "earlier cause")}, want: v1alpha1.LayerFailed, message: "earlier cause",
		},
		"a failure at another revision is forgotten": {
			live: rechecking, facts: layerFacts{previous: failureAt("r1", "earlier cause")}, want: v1alpha1.LayerReady,
		},
		"a failure of the source is forgotten once the source is Ready": {
			live: rechecking, facts: layerFacts{previous: failureAt("r2", sourceFailure)}, want: v1alpha1.LayerReady,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.facts.source.name == "" {
				c.facts.source = fetched
			}
			if c.live != "" {
				c.facts.live = onCluster(t, "a "+c.live)["a"].Kustomization
			}
			health := judgeLayer(c.facts, bracketed)
			require.Equal(t, c.want, health.state)
			require.Contains(t, health.message, c.message)
		})
	}
}

func TestACauseInsideALayerComesBeforeFluxsMessage(t *testing.T) {
	require.Equal(t, "cause; flux", layerHealth{message: "flux"}.withCause("cause").message)
	require.Equal(t, "cause", layerHealth{}.withCause("cause").message)
	require.Equal(t, "flux", layerHealth{message: "flux"}.withCause("").message)
}

func TestJudgeUnchangedLayer(t *testing.T) {
	for name, c := range map[string]struct {
		live string
		want v1alpha1.LayerState
	}{
		"Flux has applied this generation":     {"status: {observedGeneration: 1}", v1alpha1.LayerReady},
		"Flux has not reached this generation": {"status: {observedGeneration: 0}", v1alpha1.LayerProgressing},
		"Flux reports a failure":               {"status: {observedGeneration: 1, " + readyIs("False", "BuildFailed") + "}", v1alpha1.LayerFailed},
		"the layer is suspended":               {"spec: {suspend: true}, status: {observedGeneration: 1}", v1alpha1.LayerSuspended},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, judgeUnchangedLayer(onCluster(t, "a "+c.live)["a"], bracketed).state)
		})
	}
}

func TestSummarizeLayers(t *testing.T) {
	const (
		ready       = v1alpha1.LayerReady
		failed      = v1alpha1.LayerFailed
		suspended   = v1alpha1.LayerSuspended
		progressing = v1alpha1.LayerProgressing
		waiting     = v1alpha1.LayerWaiting
	)
	for name, c := range map[string]struct {
		dependency, goal, unrelated v1alpha1.LayerState
		reason, waitsFor            string
	}{
		"a Ready goal is enough":                      {dependency: failed, goal: ready, unrelated: failed},
		"a failure comes before a suspension":         {dependency: suspended, goal: failed, reason: v1alpha1.LayerFailedReason},
		"a suspended dependency needs a person":       {dependency: suspended, goal: waiting, reason: v1alpha1.LayerSuspendedReason},
		"the layer that Flux is working on is named":  {dependency: waiting, goal: progressing, waitsFor: "goal"},
		"of two waiting layers the first is named":    {dependency: waiting, goal: waiting, waitsFor: "dependency"},
		"a layer that the goal does not need is left": {dependency: ready, goal: waiting, unrelated: failed, waitsFor: "goal"},
	} {
		t.Run(name, func(t *testing.T) {
			statuses := []v1alpha1.LayerStatus{
				{Name: "unrelated", State: c.unrelated}, {Name: "dependency", State: c.dependency}, {Name: "goal", State: c.goal},
			}
			goal := sets.New("goal")
			required := withDependencies(goal, declare(t, "unrelated", "dependency", "goal dependsOn: [dependency]").layers)
			result, err := summarizeLayers(statuses, goal, required, testNamespace)
			require.Equal(t, c.reason, reasonOf(err))
			require.Equal(t, c.waitsFor != "", result.waiting())
			require.Contains(t, result.progress, c.waitsFor)
		})
	}
}

func TestASourceThatCannotFetchAgainWhatItHasIsNoFaultOfTheRevision(t *testing.T) {
	statusOf := func(revision string, ready metav1.ConditionStatus) v1alpha1.LayerStatus {
		source := sourceHealth{name: "OCIRepository core", revision: revision, ready: metav1.Condition{Status: ready, Message: "503"}}
		health := judgeLayer(layerFacts{source: source}, func(text string) string { return text })
		return v1alpha1.LayerStatus{State: health.state, Message: health.message, Revision: revision}
	}
	outage, broken := statusOf("sha256:a", metav1.ConditionFalse), v1alpha1.LayerStatus{State: v1alpha1.LayerFailed, Revision: "sha256:a", Message: "timeout"}
	require.True(t, hasOnlyFailedToRefetch([]v1alpha1.LayerStatus{outage, statusOf("sha256:a", metav1.ConditionTrue)}))
	require.False(t, hasOnlyFailedToRefetch([]v1alpha1.LayerStatus{outage, broken}))
	require.False(t, hasOnlyFailedToRefetch([]v1alpha1.LayerStatus{statusOf("", metav1.ConditionFalse)}))
	require.False(t, hasOnlyFailedToRefetch(nil))
}
