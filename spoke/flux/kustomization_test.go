package flux

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhenAKustomizationCountsAsFailed(t *testing.T) {
	const failedBefore = `history: [{lastReconciledStatus: HealthCheckFailed, metadata: {revision: "main@sha1:b"}}]`
	for why, c := range map[string]struct {
		kustomization
		failed bool
	}{
		"it has no artifact":         {kustomization{ready: `status: "False", reason: ArtifactFailed, message: Source artifact not found`}, true},
		"it waits for a dependency":  {kustomization{ready: `status: "False", reason: DependencyNotReady`}, false},
		"Flux reconciles it":         {kustomization{ready: running}, false},
		"Flux retries a failure":     {kustomization{ready: running, attempted: "b", status: failedBefore}, true},
		"Flux tries another commit":  {kustomization{ready: running, attempted: "c", status: failedBefore}, false},
		"an earlier spec has failed": {kustomization{ready: `status: "False", reason: BuildFailed, observedGeneration: 1`}, false},
	} {
		n := parseKustomization(parseAs(t, kustomizationKind, "{"+c.String()+"}"))
		require.Equal(t, c.failed, n.Failure != "", why)
	}
}

func TestACommitThatLacksThePathIsTheAttemptedOne(t *testing.T) {
	k := kustomization{applied: "a", ready: `status: "False", reason: ArtifactFailed, message: "kustomization path not found: stat x"},
{type: Reconciling, status: "True", message: "Fetching manifests for revision main@sha1:b with a timeout of 30s"`}
	n := parseKustomization(parseAs(t, kustomizationKind, "{"+k.String()+"}"))
	require.Equal(t, "b", n.Attempted)
	require.NotEmpty(t, n.Failure)
	require.False(t, n.lacksArtifact)
}

func TestWhatAHistoryProves(t *testing.T) {
	watchedSince := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(minutes int) time.Time { return watchedSince.Add(-time.Duration(minutes) * time.Minute) }
	entry := func(status string, first, last, runs int) string {
		return fmt.Sprintf("{lastReconciledStatus: %s, firstReconciled: %q, lastReconciled: %q, totalReconciliations: %d},",
			status, ago(first).Format(time.RFC3339), ago(last).Format(time.RFC3339), runs)
	}
	const passed, failed, waits = "ReconciliationSucceeded", "HealthCheckFailed", "wait: true"
	// The interval is ten minutes, and the times are in minutes before the hub began to watch.
	for why, c := range map[string]struct {
		spec, history     string
		knownFor, brokeAt int
	}{
		"a run at each interval":            {waits, entry(passed, 65, 5, 7), 65, 0},
		"Flux does not wait":                {"", entry(passed, 65, 5, 7), 0, 0},
		"it is suspended":                   {waits + ", suspend: true", entry(passed, 65, 5, 7), 0, 0},
		"a run is missing":                  {waits, entry(passed, 65, 5, 6), 0, 0},
		"the next run is overdue":           {waits, entry(passed, 75, 15, 7), 0, 0},
		"a single run":                      {waits, entry(passed, 5, 5, 1), 0, 0},
		"several runs within one interval":  {waits, entry(passed, 5, 4, 3), 0, 0},
		"a failure between the runs":        {waits, entry(passed, 65, 5, 7) + entry(failed, 30, 30, 1), 0, 30},
		"a failure before the first run":    {waits, entry(passed, 65, 5, 7) + entry(failed, 70, 70, 1), 65, 70},
		"other manifests between the runs":  {waits, entry(passed, 65, 5, 7) + entry(passed, 30, 30, 1), 0, 0},
		"the last run has failed, no proof": {waits, entry(failed, 65, 5, 7), 0, 5},
	} {
		k := kustomization{spec: c.spec, applied: "a", status: "history: [" + c.history + "]"}
		h := parseKustomization(parseAs(t, kustomizationKind, "{"+k.String()+"}")).history
		require.WithinDuration(t, ago(c.knownFor), h.knownSince(watchedSince), 0, why)
		require.Equal(t, c.brokeAt != 0, h.failedAt.Equal(ago(c.brokeAt)), why)
	}
}
