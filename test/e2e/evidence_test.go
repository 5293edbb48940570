package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestBriefChangesAreCommittedUnderTheirActors(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "first"))
	m := f.NewMirror("configmaps", "rolebindings")
	m.SetCommitWindow(time.Hour)
	m.Start()
	kubectl := func(args string) { f.Spoke.MustKubectl(append(strings.Fields(args), "-n", f.Name)...) }
	kubectl("create rolebinding grant --clusterrole=cluster-admin --user=mallory")
	kubectl("set subject rolebinding grant --user=trudy")
	kubectl("delete rolebinding grant")
	kubectl(`patch configmap prices -p {"data":{"value":"hotfix"}}`)
	kubectl(`patch configmap prices -p {"data":{"value":"first"}} --field-manager=kustomize-controller`)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 && strings.Contains(f.Repo.History(), "hotfix") })
	f.RequestReconcile(m.Target)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 0 })

	const format = "%an: %(trailers:valueonly,key=Tideway-Actor,separator=%x2C)"
	require.Equal(t, []string{"kubectl (user unknown): manual"}, f.Repo.Log(format, "-1", "--reverse", "-Gmallory", "--diff-filter=A"))
	require.Len(t, f.Repo.Log(format, "-Gtrudy"), 2, "the second subject has come and gone")
	require.ElementsMatch(t,
		[]string{"kubectl (user unknown): manual", "kustomize-controller (user unknown): delivered"}, f.Repo.Log(format, "-Ghotfix"))
}

func TestARestartLeavesAGapAndNoCommit(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	prices := f.ConfigMap("prices", "first")
	f.Spoke.Create(prices)
	m := f.Mirror("configmaps")
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Empty(t, m.Target.Status.Gaps)
	tip := f.Repo.Tip()

	f.Operator.Kill()
	grant := f.ConfigMap("grant", "brief")
	f.Spoke.Create(grant)
	unseen := time.Now()
	f.Spoke.Delete(grant)
	f.Start()
	f.Hub.WaitUntil(m.Target, func() bool { return len(m.Target.Status.Gaps) > 0 && m.Target.Status.Gaps[0].To != nil })
	gap := m.Target.Status.Gaps[0]
	require.Equal(t, v1alpha1.GapHubStopped, gap.Reason)
	require.WithinRange(t, unseen, gap.From.Time, gap.To.Time)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Equal(t, tip, f.Repo.Tip())

	editAndWaitForCommit(f, prices)
	require.Contains(t, f.Repo.Git("log", tip+"..main"), "Tideway-Gap: "+gap.From.UTC().Format(time.RFC3339))
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Gaps[0].Commit != "" })
}

func TestTheTimeInWhichARuleWasSuspendedIsAGap(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "first"))
	m := f.Mirror("configmaps")
	f.Hub.WaitFor(m.Target, "Complete", "True")
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Suspend = true })
	f.Hub.WaitFor(m.Target, "Complete", "False/NothingSelected")
	grant := f.ConfigMap("grant", "brief")
	f.Spoke.Create(grant)
	unseen := time.Now()
	f.Spoke.Delete(grant)

	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Suspend = false })
	f.Hub.WaitUntil(m.Target, func() bool { return len(m.Target.Status.Gaps) > 0 && m.Target.Status.Gaps[0].To != nil })
	gap := m.Target.Status.Gaps[0]
	require.Equal(t, v1alpha1.GapNotMirroring, gap.Reason)
	require.WithinRange(t, unseen, gap.From.Time, gap.To.Time)
}

func TestAnUnknownHeartbeatIsSampled(t *testing.T) {
	f := fleet.For(t)
	heartbeat := f.ConfigMap("heartbeat", "0")
	f.Spoke.Create(heartbeat)
	m := f.Mirror("configmaps")
	beats := 0
	beat := func() {
		beats++
		patch := client.RawPatch("application/merge-patch+json", []byte(`{"data": {"value": "beat-`+strconv.Itoa(beats)+`"}}`))
		require.NoError(t, f.Spoke.Client.Patch(t.Context(), heartbeat, patch, client.FieldOwner("acme-operator")))
	}
	f.Hub.WaitUntil(m.Target, func() bool {
		beat()
		return len(m.Target.Status.NoisyObjects) > 0
	})
	require.Equal(t, []string{"ConfigMap " + f.Name + "/heartbeat"}, m.Target.Status.NoisyObjects)
	f.Repo.WaitForText(f.File("heartbeat"), "beat-"+strconv.Itoa(beats)+"\n")
	require.Contains(t, f.Repo.Trailers("Tideway-Origin"), "sampled")

	beat()
	f.Spoke.MustKubectl("-n", f.Name, "label", "configmap/heartbeat", "edited=by-hand")
	f.Repo.WaitForText(f.File("heartbeat"), "by-hand")
}

func TestAFolderOfAnotherClusterIsNotWrittenUntilItIsHandedOver(t *testing.T) {
	f := fleet.For(t)
	f.Repo.Commit("east/.tideway", "formatVersion: 1\ntarget: "+f.Name+"/main\nclusterID: the-other-cluster\nrecoveryRecords: true\n")
	tip := f.Repo.Tip()
	f.Spoke.Create(f.ConfigMap("prices", "first"))
	m := f.NewMirror("configmaps").Create()
	require.Contains(t, f.Hub.WaitFor(m.Target, "Ready", "False/FolderOfAnotherCluster"), "the-other-cluster")
	require.Equal(t, tip, f.Repo.Tip())

	f.Hub.Get(m.Cluster)
	f.Hub.Annotate(m.Cluster, v1alpha1.AcceptClusterIDAnnotation, m.Cluster.Status.ClusterID)
	f.Repo.WaitForText(f.File("prices"), "first")
	require.Contains(t, f.Repo.Read("east/.tideway"), `handedTo: "`+m.Cluster.Status.ClusterID)
}
