package main

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/overview"
)

func TestTheHistoryTableInterleavesTheChangesOfCommits(t *testing.T) {
	change := func(name string, second int64) history.ObjectChange {
		return history.ObjectChange{ObjectRef: diff.ObjectRef{Kind: "ConfigMap", Name: name}, Time: time.Unix(second, 0)}
	}
	entries := []history.Entry{
		{Author: "Tideway", By: "unknown", Actor: "controller", Origin: "sampled", Changes: []history.ObjectChange{change("early", 10), change("late", 30)}},
		{By: "alice", Actor: "manual", Origin: "event", Changes: []history.ObjectChange{change("middle", 20)}},
	}
	for _, diffs := range []bool{false, true} {
		var out bytes.Buffer
		printHistory(terminal.Of(&out), entries, diffs, false)
		require.Regexp(t, `(?s)late.*sampled.*middle.*early`, out.String())
		require.Regexp(t, `alice.*manual`, out.String())
		require.NotContains(t, out.String(), "Tideway")
	}
}

func TestStatusListsWhatTheRecordLacks(t *testing.T) {
	target := v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "east"}, Status: v1alpha1.GitTargetStatus{
		Withheld: 25, WithheldObjects: []string{"web"}, ExposedObjects: []string{"database"}, NoisyObjects: []string{"heartbeat"},
		Gaps: []v1alpha1.Gap{{From: metav1.Unix(10, 0), Reason: v1alpha1.GapHubStopped}},
	}}
	var out bytes.Buffer
	printObjects(terminal.Of(&out), overview.NewFleetObjects(nil, []v1alpha1.GitTarget{target}).Clusters()[0].Targets)
	require.Regexp(t, `(?s)Withheld in shop/east: 25.*web.*rotate in shop/east: 1.*database.*Sampled.*heartbeat.*to now: HubStopped`, out.String())
}
