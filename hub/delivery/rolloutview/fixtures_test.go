package rolloutview

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

var (
	testNow   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	testWaves = []v1alpha1.Wave{{Name: "staging", Soak: "30m"}, {Name: "prod", RequireApproval: true}}
)

// revisions returns a revision for each word, an hour apart and the last an hour old. A word is an id, optionally followed
// by "=Completed" or by "=" and the reason of a withdrawal.
func revisions(words string) (all []v1alpha1.Revision) {
	fields := strings.Fields(words)
	for i, word := range fields {
		id, outcome, _ := strings.Cut(word, "=")
		r := v1alpha1.Revision{ID: id, FirstSeen: metav1.NewMicroTime(testNow.Add(time.Duration(i-len(fields)) * time.Hour))}
		r.Completed = outcome == "Completed"
		if outcome != "" && !r.Completed {
			r.Withdrawn = &v1alpha1.Withdrawal{Reason: outcome}
		}
		all = append(all, r)
	}
	return all
}

// refWith returns a ref whose tip is the last of its commits.
func refWith(url, words string) v1alpha1.RefStatus {
	ref := v1alpha1.RefStatus{URL: url}
	for _, r := range revisions(words) {
		ref.Tip = r.ID
		ref.Commits = append(ref.Commits, v1alpha1.SeenCommit{Commit: r.ID, FirstSeen: r.FirstSeen, RevisionOutcome: r.RevisionOutcome})
	}
	return ref
}

// eachKind runs a test on the same rollout as a Wavefront, a BundleRelease and a Blueprint. The wave staging has the cluster
// stg. The wave prod has the cluster east, which runs the revision inProd, and waits for the approval of the revision awaited.
func eachKind(t *testing.T, words, inProd, awaited string, test func(*testing.T, View)) {
	t.Helper()
	ref := refWith("https://git.example.com/a", words)
	status := v1alpha1.RolloutStatus{Revision: ref.Tip, Revisions: revisions(words)}
	wavefront := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "apps"}, Spec: v1alpha1.WavefrontSpec{Waves: testWaves}}
	for _, w := range []struct{ name, cluster, running, awaited string }{{"staging", "stg", ref.Tip, ""}, {"prod", "east", inProd, awaited}} {
		wavefront.Status.Waves = append(wavefront.Status.Waves, v1alpha1.WaveStatus{Name: w.name})
		ref.Waves = append(ref.Waves, v1alpha1.RefWave{
			Name: w.name, Commit: w.running, AwaitingApproval: w.awaited, ApprovedBy: "alice", Passed: []string{inProd},
			Running: []v1alpha1.CommitClusters{{Commit: w.running, Count: 1, Clusters: []string{w.cluster}}},
		})
		status.Waves = append(status.Waves, v1alpha1.RevisionWave{
			WaveStatus: v1alpha1.WaveStatus{Name: w.name},
			Revision:   w.running, AwaitingApproval: w.awaited, ApprovedBy: "alice", Passed: []string{inProd},
			Running: []v1alpha1.RevisionClusters{{Revision: w.running, Count: 1, Clusters: []string{w.cluster}}},
		})
	}
	wavefront.Status.Refs = []v1alpha1.RefStatus{ref}
	named := metav1.ObjectMeta{Namespace: "shop", Name: "apps"}
	for _, object := range []client.Object{
		wavefront,
		&v1alpha1.BundleRelease{
			ObjectMeta: named, Spec: v1alpha1.BundleReleaseSpec{Waves: testWaves}, Status: v1alpha1.BundleReleaseStatus{RolloutStatus: status},
		},
		&v1alpha1.Blueprint{
			ObjectMeta: named, Spec: v1alpha1.BlueprintSpec{Waves: testWaves, ClusterSelector: &metav1.LabelSelector{}},
			Status: v1alpha1.BlueprintStatus{Rollout: &status},
		},
	} {
		v, hasRollout := Of(object)
		require.True(t, hasRollout)
		t.Run(v.Kind, func(t *testing.T) { test(t, v) })
	}
}
