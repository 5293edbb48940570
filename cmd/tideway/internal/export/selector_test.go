package export

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke"
)

func TestAFailedGroupIsReportedIfAPatternMayMatchInIt(t *testing.T) {
	catalog := &spoke.Catalog{Types: []spoke.Type{configMapType}, FailedGroups: []string{"a.io", "metrics.k8s.io"}}
	selectorOf := func(pattern string) ObjectSelector {
		return ObjectSelector{Filter: diff.Filter{Patterns: []diff.Pattern{diff.ParsePattern(pattern)}}}
	}
	require.Equal(t, []string{discoveryProblem("a.io")}, ObjectSelector{}.discoveryProblems(catalog))
	for pattern, want := range map[string][]string{
		"networkpolicies":                   {discoveryProblem("a.io")},
		"networkpolicies.networking.k8s.io": nil,
		"configmaps.":                       nil,
		"podmetrics.metrics.k8s.io":         {discoveryProblem("metrics.k8s.io")},
	} {
		require.Equal(t, want, selectorOf(pattern).discoveryProblems(catalog), pattern)
	}
	_, err := selectorOf("gears").view(catalog)
	require.ErrorContains(t, err, "a.io", "a type that may exist is not called missing")
}
