package kustomize

import (
	"log"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAShortRunDoesNotWaitForALongRun(t *testing.T) {
	repo := repoWith(t, manyApplications(1, ""))
	run{size: runLimits}.whenAdmitted(func() {
		require.False(t, longRunBudget.TryAcquire(1), "the largest run takes the whole budget")
		require.Len(t, renderRoot(t, repo).Objects, 3)
	})
}

func TestARunThatWaitsWithItsOwnSchemaHoldsUpNoOtherRun(t *testing.T) {
	repo := repoWith(t, manyApplications(1, ""))
	long := run{size: workload{objects: shortRun.objects + 1}}
	var waiting sync.WaitGroup
	hasRun := false
	long.whenAdmitted(func() {
		waiting.Go(func() { run{ownSchema: true}.whenAdmitted(func() { hasRun = true }) })
		for globalSchema.ownSchemaQueue.TryLock() {
			globalSchema.ownSchemaQueue.Unlock()
			runtime.Gosched()
		}
		require.Len(t, renderRoot(t, repo).Objects, 3)
		long.whenAdmitted(func() { require.False(t, hasRun) })
	})
	waiting.Wait()
	require.True(t, hasRun)
}

func TestAnnotationsThatAreAListFailOnlyTheBuild(t *testing.T) {
	broken := configMap("a") + "  annotations: [a]\n"
	for _, count := range []int{1, 30} {
		for _, root := range []string{"components: [../broken]", "patches: [{path: ../broken/a.yaml, target: {name: shared}}]"} {
			files := manyApplications(count, root)
			files["broken/kustomization.yaml"] = "kind: Component\nresources: [a.yaml]"
			files["broken/a.yaml"] = broken
			require.True(t, renderRoot(t, repoWith(t, files)).Failed, "%d applications, %s", count, root)
		}
	}
}

func TestKustomizeLogsNothingAboutVars(t *testing.T) {
	filter, ok := log.Writer().(logFilter)
	require.True(t, ok)
	var logged strings.Builder
	log.SetOutput(logFilter{&logged})
	defer log.SetOutput(filter)

	const source = "objref: {apiVersion: v1, kind: ConfigMap, name: shared}"
	files := manyApplications(1, "commonAnnotations: {a: $(MAP)}\nvars: [{name: UNUSED, "+source+"}, {name: MAP, "+source+", fieldref: {fieldPath: data}}]")
	require.False(t, renderRoot(t, repoWith(t, files)).Failed)
	require.Empty(t, logged.String())
	log.Print("something else")
	require.Contains(t, logged.String(), "something else")
}
