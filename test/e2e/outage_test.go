package e2e

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/test/fleet"
)

var outageLength = flag.Duration("outage", 18*time.Second, "how long the hub's API server is down; the default outlasts a lease")

// waitForLapse waits until a hub process reports that it may not write.
func waitForLapse(t *testing.T, hub *fleet.Operator) {
	t.Helper()
	fleet.Eventually(t, func() error {
		page, err := fleet.Fetch(t.Context(), hub.MetricsURL)
		if err == nil && fleet.SumMetric(page, "tideway_leading") == 1 {
			return errors.New("the hub still leads")
		}
		return err
	})
}

// waitForHeldChanges waits until a hub process holds at least n changes. Unlike a status, the metric needs no API server.
func waitForHeldChanges(t *testing.T, f *fleet.Fleet, n float64) {
	t.Helper()
	fleet.Eventually(t, func() error {
		if pending := fleet.SumMetric(metrics(t, f), "tideway_pending_changes"); pending < n {
			return fmt.Errorf("the hub holds %v changes, want %v", pending, n)
		}
		return nil
	})
}

func defaultLease(f *fleet.Fleet) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: shard.Default.LeaseName()}}
	f.Hub.Get(lease)
	return lease
}

// startBehindLink starts the hub with a link to its own API server, which the test can cut while it goes on using that server.
func startBehindLink(t *testing.T, f *fleet.Fleet, flags ...string) *fleet.Link {
	t.Helper()
	link := fleet.NewLink(t, f.Hub.Cluster)
	env, err := f.Hub.HubKubeconfigEnv(t.Context(), link.Kubeconfig(), t.TempDir())
	require.NoError(t, err)
	f.Start(append(flags, env)...)
	return link
}

func TestTheHubHoldsItsChangesWhileItsAPIServerIsDown(t *testing.T) {
	f := fleet.Fresh(t)
	// The audit events go to the standby, which has to pass them on without reading the lease.
	startAuditedHub(f, true)
	d := newDeliveryFixture(t, f)
	m := d.mirror
	m.Rule.Spec.Rules[0].Resources = []string{"configmaps"}
	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Attribution.Enabled = true })
	f.Hub.Create(m.Credentials, m.Git, m.Rule, m.Target)

	values := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "values"}, StringData: map[string]string{"values.yaml": "{}"}}
	f.Hub.Create(values)
	plain, withSecret := d.release("plain", cm("delivered", "declared")), d.release("with-secret", cm("other", "declared"))
	withSecret.Spec.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: "values"}}
	for _, r := range []*v1alpha1.ModuleRelease{plain, withSecret} {
		r.Spec.Interval, r.Spec.DriftPolicy = aSecond(), "Correct"
		d.install(r)
	}
	objects, files := configMaps(f, 1)
	editAndWaitForCommit(f, objects[0])
	f.Hub.WaitForReady(m.Target)
	holder := *defaultLease(f).Spec.HolderIdentity

	var logged int
	f.Hub.WhileAPIServerIsDown(func() {
		over := time.After(*outageLength)
		waitForLapse(t, f.Operator)
		logged = len(f.Operator.Log())
		tip := f.Repo.Tip()
		setValue(f.Spoke.As("alice"), objects[0], "by-alice")
		setValue(f.Spoke.As("bob"), objects[0], "by-bob")
		setValue(f.Spoke, f.ConfigMap("delivered", ""), "drifted")
		waitForHeldChanges(t, f, 3)
		<-over
		require.Equal(t, tip, f.Repo.Tip())
		require.Contains(t, configMapsIn(f.Spoke, f.Name), "delivered=drifted")
		for _, probe := range []string{"/healthz", "/readyz"} {
			_, err := fleet.Fetch(t.Context(), f.Operator.HealthURL+probe)
			require.NoError(t, err)
		}
	})

	back := time.Now()
	f.Repo.WaitForText(files[0], "by-bob")
	t.Logf("The held changes were pushed %.1f s after the API server was ready", time.Since(back).Seconds())
	authors := authorsByFile(f)[objects[0].Name]
	require.Equal(t, []string{"alice", "bob"}, authors[len(authors)-2:])
	fleet.Eventually(t, func() error {
		if !strings.Contains(configMapsIn(f.Spoke, f.Name), "delivered=declared") {
			return errors.New("the drift is not corrected")
		}
		return nil
	})
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Tip() })
	require.Equal(t, holder, *defaultLease(f).Spec.HolderIdentity)
	require.NotContains(t, f.Operator.Log()[logged:], "Readiness changed")
	f.Hub.Get(plain)
	require.Len(t, plain.Status.History, 1)

	f.Hub.Delete(plain, withSecret)
	d.waitUntilGone("modulerelease/plain", "modulerelease/with-secret")
}

func TestALeaderThatWasCutOffObeysWhatHappenedMeanwhile(t *testing.T) {
	f := fleet.Alone(t)
	link := startBehindLink(t, f)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps", "serviceaccounts")

	// The rule stops selecting an object whose change the leader holds.
	link.Cut()
	waitForLapse(t, f.Operator)
	f.Spoke.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "excluded"}})
	setValue(f.Spoke, objects[0], "held")
	waitForHeldChanges(t, f, 2)
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Resources = []string{"configmaps"} })
	link.Restore()
	f.Repo.WaitForText(files[0], "held")
	require.NotContains(t, f.Repo.History(), "excluded")

	// A standby that does reach the API server takes over, and commits a newer value.
	f.StartReplica()
	link.Cut()
	waitForLapse(t, f.Operator)
	setValue(f.Spoke, objects[0], "stale")
	waitForHeldChanges(t, f, 1)
	editAndWaitForCommit(f, objects[0])
	tip := f.Repo.Tip()
	link.Restore()
	fleet.Eventually(t, func() error {
		if !f.Operator.Ended() {
			return errors.New("the old leader still runs")
		}
		return nil
	})
	require.Contains(t, f.Operator.Log(), shard.ErrDeposed.Error())
	require.Equal(t, tip, f.Repo.Tip())
}

func TestAFleetTargetThatWasNarrowedDuringAnOutageIsObeyed(t *testing.T) {
	f := fleet.Alone(t)
	link := startBehindLink(t, f)
	objects, files := configMaps(f, 1)
	m, all := f.NewMirror(), fleetTarget(f)
	all.Spec.Template.Path = "east/{cluster}"
	all.Spec.Rules[0].Resources = []string{"configmaps", "serviceaccounts"}
	file := strings.Replace(files[0], "east/", "east/"+f.Name+"/", 1)
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, all)
	f.Hub.WaitFor(all, "Complete", "True")

	link.Cut()
	waitForLapse(t, f.Operator)
	f.Spoke.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "excluded"}})
	setValue(f.Spoke, objects[0], "held")
	waitForHeldChanges(t, f, 2)
	f.Hub.Update(all, func() { all.Spec.Rules[0].Resources = []string{"configmaps"} })
	link.Restore()
	f.Repo.WaitForText(file, "held")
	require.NotContains(t, f.Repo.History(), "excluded")
}

func TestAHubWithoutLeaderElectionPushesThroughAnOutageAndRecordsItsRun(t *testing.T) {
	f := fleet.Alone(t)
	link := startBehindLink(t, f, "--leader-elect=false")
	objects, _ := configMaps(f, 1)
	m := f.Mirror("configmaps")
	spec := defaultLease(f).Spec

	link.Cut()
	waitForLog(t, f.Operator.Process, "Cannot record on the lease")
	editAndWaitForCommit(f, objects[0])
	link.Restore()
	restored := time.Now()
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Tip() })

	lease := defaultLease(f)
	f.Hub.WaitUntil(lease, func() bool {
		watching, _ := time.Parse(time.RFC3339, lease.Annotations[shard.WatchingAnnotation])
		return watching.After(restored)
	})
	require.Equal(t, spec, lease.Spec)
}
