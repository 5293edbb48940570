package blueprint

import (
	"testing"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func ago(d time.Duration) *metav1.Time { return new(metav1.NewTime(time.Now().Add(-d))) }

func TestNextRemovalStep(t *testing.T) {
	const stopped = "spec: {timeout: 5m, dependsOn: [{name: a}]}"
	noticed := "status: {" + readyIs("False", "DependencyNotReady") + "}"
	for name, c := range map[string]struct {
		layer string
		since time.Duration
		want  removalStep
	}{
		"a running layer is stopped first, even if it has failed": {layer: noticed, want: stopApplying},
		"a suspended layer is resumed, or Flux would not prune it": {
			layer: "spec: {suspend: true, dependsOn: [{name: a}]}, " + noticed, want: stopApplying,
		},
		"a run of Flux may still be under way": {layer: stopped, since: 5 * time.Minute, want: waitForFlux},
		"a failure of an earlier generation proves nothing": {
			layer: stopped + `, status: {conditions: [{type: Ready, status: "False", observedGeneration: 0}]}`, want: waitForFlux,
		},
		"once Flux has noticed, the layer is deleted": {layer: stopped + ", " + noticed, since: time.Hour, want: deleteNow},
		"Flux stays silent beyond the timeout":        {layer: stopped, since: 6 * time.Minute, want: reportFluxSilent},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, nextRemovalStep(onCluster(t, "a "+c.layer)["a"], ago(c.since).Time))
		})
	}
}

func TestHubMustPrune(t *testing.T) {
	deleted := func(at *metav1.Time) *kustomizev1.Kustomization {
		return &kustomizev1.Kustomization{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: at}}
	}
	require.False(t, hubMustPrune(deleted(nil)), "the deletion has only just been requested")
	require.False(t, hubMustPrune(deleted(ago(time.Second))), "Flux gets its time first")
	require.True(t, hubMustPrune(deleted(ago(time.Minute))), "Flux takes too long")
	require.True(t, hubMustPrune(nil), "the Kustomization is gone, so Flux will not come back to its objects")
}

func TestIsPrunedWithLayer(t *testing.T) {
	const ours = fluxNameLabel + ": a, " + fluxNamespaceLabel + ": infra"
	for name, c := range map[string]struct {
		kind, labels, annotations string
		want                      bool
	}{
		"an object of the layer":                     {kind: "Service", labels: ours, want: true},
		"not with pruning disabled":                  {kind: "Service", labels: ours, annotations: fluxPruneKey + ": disabled"},
		"not with reconciling disabled, in any case": {kind: "Service", labels: ours + ", " + fluxReconcileKey + ": Disabled"},
		"not if Flux is to ignore it":                {kind: "Service", labels: ours, annotations: fluxSSAKey + ": Ignore"},
		"not if it has moved to another layer":       {kind: "Service", labels: fluxNameLabel + ": b, " + fluxNamespaceLabel + ": infra"},
		"not if a namesake elsewhere has it":         {kind: "Service", labels: fluxNameLabel + ": a, " + fluxNamespaceLabel + ": other"},
		"not the namespace that holds the layers":    {kind: "Namespace", labels: ours},
	} {
		t.Run(name, func(t *testing.T) {
			metadata := "{name: infra, labels: {" + c.labels + "}, annotations: {" + c.annotations + "}}"
			object := parseObject(t, "{apiVersion: v1, kind: "+c.kind+", metadata: "+metadata+"}")
			require.Equal(t, c.want, isPrunedWithLayer(object, "a", testNamespace))
		})
	}
}

func TestWaitForDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		deleted *metav1.Time
		stuck   bool
	}{
		"an object that Flux has not deleted yet is waited for": {},
		"an object within its time is waited for":               {deleted: ago(time.Second)},
		"an object beyond its time is stuck":                    {deleted: ago(time.Hour), stuck: true},
	} {
		t.Run(name, func(t *testing.T) {
			object := parseObject(t, "{metadata: {finalizers: [example.com/a]}, spec: {finalizers: [kubernetes]}}")
			object.SetDeletionTimestamp(c.deleted)
			result, err := waitForDeletion(object, "web", time.Minute, bracketed)
			if !c.stuck {
				require.NoError(t, err)
				require.Contains(t, result.progress, "<web>")
				return
			}
			require.False(t, result.waiting())
			require.Equal(t, v1alpha1.DeletionStuckReason, reasonOf(err))
			require.ErrorContains(t, err, "<example.com/a, kubernetes>")
		})
	}
}
