package manifest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestManagerSince(t *testing.T) {
	now := time.Now()
	wrote := func(ago time.Duration, manager string, others ...string) LiveFacts {
		return LiveFacts{ChangedAt: now.Add(-ago), Manager: manager, OtherManagers: others}
	}
	scaled := func(replicas string) LiveFacts {
		return LiveFacts{LastScale: &ScaleWrite{Manager: "kubectl", Replicas: replicas}}
	}
	for _, c := range []struct {
		name          string
		before, after LiveFacts
		want          string
	}{
		{"a new entry names the writer", wrote(time.Hour, "helm"), wrote(time.Second, "kubectl"), "kubectl"},
		{"a removal leaves the old entry, which names nobody", wrote(10*time.Second, "helm"), wrote(10*time.Second, "helm"), ""},
		{"one manager may write twice in a second", wrote(time.Second, "helm"), wrote(time.Second, "helm"), "helm"},
		{"of two managers in one second the new one counts", wrote(time.Second, "helm"), wrote(time.Second, "helm", "kubectl"), "kubectl"},
		{"two new managers are ambiguous", wrote(time.Hour, "helm"), wrote(time.Second, "argocd", "kubectl"), ""},
		{"an old entry is not this change", wrote(time.Hour, "helm"), wrote(2*time.Minute, "kubectl"), ""},
		{"a new count shows a scale that has no time", scaled("2"), scaled("3"), "kubectl"},
		{"the same count shows no scale", scaled("2"), scaled("2"), ""},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, c.after.ManagerSince(c.before, now)) })
	}
}

func TestAScaleToZeroRightAfterAnApplyIsNotTheAppliers(t *testing.T) {
	factsOf := func(replicas, owned string) LiveFacts {
		object, err := Parse([]byte("apiVersion: apps/v1\nkind: Deployment\nspec: {paused: true, replicas: " + replicas + "}\nmetadata:\n  managedFields:\n" +
			"  - {manager: kustomize-controller, apiVersion: apps/v1, time: '2026-01-01T00:00:00Z', fieldsV1: {'f:spec': {'f:paused': {}, " + owned + "}}}\n"))
		require.NoError(t, err)
		facts, _ := Sanitize(object, nil, nil)
		return facts
	}
	applied := factsOf("2", "'f:replicas': {}")
	require.Empty(t, factsOf("0", "").ManagerSince(applied, applied.ChangedAt))
	require.Equal(t, fluxManager, factsOf("0", "'f:replicas': {}").ManagerSince(applied, applied.ChangedAt))
}
