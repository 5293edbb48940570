package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestKillingTheLeaderAmidEditsEndsWithGitEqualToTheCluster(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 6)
	m := f.Mirror("configmaps")
	f.StartReplica()

	for i := range 100 {
		setValue(f.Spoke.ByHand(), objects[i%5], fmt.Sprint("edit-", i))
		if i == 50 {
			f.Operator.Kill()
			f.Spoke.Delete(objects[5])
		}
	}
	for i, file := range files[:5] {
		f.Repo.WaitForText(file, fmt.Sprint("edit-", 95+i))
	}
	f.Repo.WaitForFiles(files[:5]...)
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestALeaderThatHasLostItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*fleet.Fleet, *fleet.Operator){
		"its successor leads":   func(*fleet.Fleet, *fleet.Operator) {},
		"the lease is released": func(_ *fleet.Fleet, successor *fleet.Operator) { _ = successor.Stop() },
		"the lease is deleted": func(f *fleet.Fleet, successor *fleet.Operator) {
			successor.Kill()
			f.Hub.MustKubectl("delete", "lease", "tideway-default", "--namespace", fleet.HubNamespace)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Alone(t)
			f.Start()
			objects, files := configMaps(f, 1)
			m := f.NewMirror("configmaps")
			m.SetCommitWindow(3 * time.Second)
			m.Start()
			successor := f.StartReplica()

			// Freeze the leader while it has a change pending, and let the successor commit a newer value. The old leader then
			// resumes with a stale change that is overdue.
			setValue(f.Spoke, objects[0], "stale")
			f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 || strings.Contains(f.Repo.Read(files[0]), "stale") })
			f.Operator.Signal(syscall.SIGSTOP)
			editAndWaitForCommit(f, objects[0])
			meanwhile(f, successor)
			tip, logged := f.Repo.Tip(), len(f.Operator.Log())
			f.Operator.Signal(syscall.SIGCONT)
			waitForLog(t, f.Operator.Process, "leader election lost")
			f.Operator.Kill()
			require.Equal(t, tip, f.Repo.Tip())
			require.NotContains(t, f.Operator.Log()[logged:], "Readiness changed")
		})
	}
}

func TestShardsShareABranchAndAMoveLosesNothing(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade("shards: [eu]")
	f.Start()
	objects, files := configMaps(f, 2)
	f.Repo.Commit("east/mine.yaml", handWritten(f, "item-01", "first"))
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.Start()
	west := &v1alpha1.ClusterProvider{Spec: *m.Cluster.Spec.DeepCopy()}
	west.Name, west.Labels = f.Name+"-west", map[string]string{v1alpha1.ShardLabel: "eu"}
	target, rule := m.Sibling("west", "west")
	target.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(west.Name)
	f.Hub.Create(west, rule, target)
	require.Contains(t, f.Hub.WaitFor(west, "Ready", "Unknown"), "--shard=eu")
	eu := f.StartReplica("--shard=eu")
	f.Hub.WaitForReady(target, rule)
	require.NotContains(t, metrics(t, f), west.Name)

	// Only the shard that saw this delete can commit it: a hand-written document is never pruned merely because its object is
	// missing. So the old shard must push before the cluster moves.
	f.Spoke.Delete(objects[1])
	setValue(f.Spoke, objects[0], "second")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })
	f.Hub.Update(m.Cluster, func() { m.Cluster.Labels = west.Labels })
	f.Hub.WaitUntil(m.Cluster, func() bool { return m.Cluster.Status.Shard == "eu" })
	require.Contains(t, f.Repo.Read(files[0]), "second")
	require.Empty(t, f.Repo.Read("east/mine.yaml"))
	f.Hub.Update(m.Git, func() { m.Git.Spec.Push.CommitWindow.Duration = 0 })
	editAndWaitForCommit(f, objects[0])

	// A dead shard cannot hand its cluster over, so the new shard has to take the cluster without a handover.
	eu.Kill()
	f.Hub.Update(m.Cluster, func() { m.Cluster.Labels = nil })
	editAndWaitForCommit(f, objects[0])
	f.Hub.WaitFor(m.Target, "Complete", "True")
}
