package flux

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/latewatch"
)

const (
	app     = "flux/app"
	release = "HelmRelease/flux/db"
	running = "status: Unknown"
)

var web = []string{"web_apps_Deployment"}

// runApp starts with the Kustomization app, which is healthy with the commit a.
func (c *fakeCluster) runApp() *Node {
	c.t.Helper()
	c.put(deploymentKind, "web", deployment("a", 2, 2))
	c.put(kustomizationKind, "app", kustomization{applied: "a", objects: web}.String())
	return c.expect(app, "healthy a")
}

func TestAnImageThatNeverStartsIsUnreadyAndThenFails(t *testing.T) {
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		c.runApp()
		c.change(func() { c.delayed.Insert(deploymentKind) })
		c.put(deploymentKind, "web", deployment("b", 2, 0))
		c.put(kustomizationKind, "app", kustomization{applied: "b", objects: web}.String())
		// The cache still has the healthy Deployment of the commit a.
		c.expect(app, "unready b")

		c.change(func() { c.delayed.Clear() })
		require.Contains(t, c.expect(app, "unready b").Unready, "Available: 0/2")
		time.Sleep(9 * time.Minute)
		require.Zero(t, c.expect(app, "unready b").BrokeAt)
		time.Sleep(30 * time.Second)
		require.NotZero(t, c.expect(app, "failed b").BrokeAt)
	})
}

func TestAFixIsNotBlamedForTheFailureBeforeIt(t *testing.T) {
	withCluster(t, func(_ *testing.T, c *fakeCluster) {
		c.put(deploymentKind, "web", stuckDeployment)
		c.put(kustomizationKind, "app", kustomization{applied: "a", objects: web}.String())
		c.expect(app, "failed a")
		c.put(kustomizationKind, "app", kustomization{applied: "a", attempted: "b", ready: running, objects: web}.String())
		c.expect(app, "unready b")

		c.change(func() { c.delayed.Insert(deploymentKind) })
		c.put(deploymentKind, "web", deployment("b", 2, 2))
		c.put(kustomizationKind, "app", kustomization{applied: "b", objects: web}.String())
		c.expect(app, "unready b")
		c.change(func() { c.delayed.Clear() })
		c.expect(app, "healthy b")
	})
}

func TestABuildFailureStaysWhileFluxRetriesIt(t *testing.T) {
	withCluster(t, func(_ *testing.T, c *fakeCluster) {
		c.put(kustomizationKind, "app", kustomization{applied: "a", attempted: "b", ready: `status: "False", reason: BuildFailed`}.String())
		c.put(kustomizationKind, "other", kustomization{applied: "a"}.String())
		c.expect(app, "failed b")
		c.put(kustomizationKind, "app", kustomization{applied: "a", attempted: "b", ready: running}.String())
		c.expect(app, "failed b")
		c.put(kustomizationKind, "app", kustomization{applied: "a", ready: running}.String())
		c.expect(app, "unready a")
	})
}

func TestWhatCountsAsABreakBetweenTwoSnapshots(t *testing.T) {
	for why, test := range map[string]struct {
		states []string
		broke  bool
	}{
		"a Pod is lost and comes back":       {[]string{deployment("a", 2, 1), deployment("a", 2, 2)}, true},
		"an autoscaler adds replicas":        {[]string{deployment("a", 4, 2), deployment("a", 5, 3)}, false},
		"Pods are lost during a scaling":     {[]string{deployment("a", 4, 2), deployment("a", 4, 1), deployment("a", 4, 4)}, true},
		"the image changes with the replica": {[]string{deployment("b", 4, 2), deployment("b", 4, 4)}, true},
	} {
		t.Run(why, func(t *testing.T) {
			withCluster(t, func(t *testing.T, c *fakeCluster) {
				c.runApp()
				c.put(kustomizationKind, "app", kustomization{applied: "a", ready: running, objects: web}.String())
				for _, state := range test.states {
					c.put(deploymentKind, "web", state)
				}
				require.Equal(t, test.broke, !c.expect(app, "healthy a").BrokeAt.IsZero())
			})
		})
	}
}

func TestAMissingObjectIsUnhealthyUnlessItIsAFinishedJob(t *testing.T) {
	const ttl = "spec: {ttlSecondsAfterFinished: 0}, "
	const complete, failed = `status: {conditions: [{type: Complete, status: "True"}]}`, `status: {conditions: [{type: Failed, status: "True"}]}`
	for why, test := range map[string]struct {
		kind       schema.GroupKind
		last, want string
	}{
		"a Deployment":                  {deploymentKind, deployment("a", 1, 1), "unready a"},
		"a Job that has removed itself": {jobKind, ttl + complete, "healthy a"},
		"a failed Job":                  {jobKind, ttl + failed, "failed a"},
		"a Job that was running":        {jobKind, ttl, "unready a"},
		"a Job that someone deleted":    {jobKind, complete, "unready a"},
	} {
		t.Run(why, func(t *testing.T) {
			withCluster(t, func(_ *testing.T, c *fakeCluster) {
				c.put(test.kind, "x", "")
				c.put(kustomizationKind, "app", kustomization{applied: "a", objects: []string{"x_" + test.kind.Group + "_" + test.kind.Kind}}.String())
				c.expect(app, "unready a")
				c.send("DELETED", test.kind, "x", test.last)
				c.expect(app, test.want)
			})
		})
	}
}

func TestOnlyAWatchThatCannotResumeIsAGap(t *testing.T) {
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		since := c.runApp().KnownSince
		c.change(func() { c.connection++ })
		c.put(deploymentKind, "web", deployment("a", 2, 1))
		c.put(deploymentKind, "web", deployment("a", 2, 2))
		resumed := c.expect(app, "healthy a")
		require.Equal(t, since, resumed.KnownSince)
		require.NotZero(t, resumed.BrokeAt)

		expired := time.Now()
		c.change(func() { c.connection, c.oldestVersion = c.connection+1, len(c.events) })
		time.Sleep(5 * time.Second)
		require.True(t, c.expect(app, "healthy a").KnownSince.After(expired))

		c.change(func() { c.connection, c.down = c.connection+1, true })
		time.Sleep(2 * resumeTimeout)
		_, listed, _ := c.snapshot()
		require.False(t, listed)
		back := time.Now()
		c.change(func() { c.down = false })
		time.Sleep(time.Minute)
		require.False(t, c.expect(app, "healthy a").KnownSince.Before(back))
	})
}

func TestWhatTheHubMayNotReadIsUnreadableUnlessFluxWaits(t *testing.T) {
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		c.forbidden.Insert(deploymentKind, helmReleaseKind).Insert(sourceKinds[1:]...)
		c.put(deploymentKind, "web", deployment("a", 1, 1))
		c.put(kustomizationKind, "app", kustomization{applied: "a", objects: web}.String())
		c.put(kustomizationKind, "waits", kustomization{spec: "wait: true", applied: "a", objects: web}.String())
		c.put(kustomizationKind, "plain", kustomization{applied: "a", objects: []string{"a__Secret", "a__ConfigMap", "a_example.com_Note"}}.String())
		c.put(kustomizationKind, "remote", kustomization{spec: "kubeConfig: {}", applied: "a"}.String())
		c.put(kustomizationKind, "remote-waits", kustomization{spec: "kubeConfig: {}, wait: true", applied: "a", objects: web}.String())
		c.put(kustomizationKind, "oci", "spec: {sourceRef: {kind: OCIRepository, name: repo}}")
		require.Contains(t, c.expect(app, "unreadable a").Unreadable, "--wavefront")
		c.expect("flux/waits", "healthy a")
		c.expect("flux/plain", "healthy a")
		c.expect("flux/remote", "unreadable a")
		c.expect("flux/remote-waits", "healthy a")
		require.Equal(t, "OCIRepository/flux/repo", c.expect("flux/oci", "unreadable").Source)

		c.change(func() {
			require.ElementsMatch(t, slices.Concat(nodeKinds, sourceKinds, []schema.GroupKind{deploymentKind}), c.requested.UnsortedList())
			c.forbidden.Clear()
		})
		time.Sleep(absentPauses.Max)
		c.expect(app, "healthy a")
	})
}

func TestACustomKindHasHealthIfItHasAStatus(t *testing.T) {
	withCluster(t, func(_ *testing.T, c *fakeCluster) {
		c.put(widgetKind, "w", `status: {conditions: [{type: Ready, status: "False"}]}`)
		c.put(kustomizationKind, "app", kustomization{applied: "a", objects: []string{"w_example.com_Widget"}}.String())
		c.expect(app, "unready a")
		c.put(widgetKind, "w", `status: {conditions: [{type: Ready, status: "True"}]}`)
		c.expect(app, "healthy a")
		c.put(kustomizationKind, "app", kustomization{applied: "b", objects: []string{"w_absent.example.com_Widget"}}.String())
		c.expect(app, "unready b")
	})
}

func TestTheLayoutOfFluxBootstrapSettlesAndFollowsItsNestedNodes(t *testing.T) {
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		const root = "flux/root"
		objects := []string{
			"root_kustomize.toolkit.fluxcd.io_Kustomization", "app_kustomize.toolkit.fluxcd.io_Kustomization", "repo_source.toolkit.fluxcd.io_GitRepository",
		}
		c.put(gitRepositoryKind, "repo", fetched("main@sha1:a"))
		c.put(kustomizationKind, "root", kustomization{applied: "a", objects: objects}.String())
		c.runApp()
		c.put(kustomizationKind, "root", kustomization{applied: "a", ready: running, objects: objects}.String())
		c.put(kustomizationKind, "app", kustomization{applied: "a", ready: running, objects: web}.String())
		require.Zero(t, c.expect(root, "healthy a").BrokeAt)

		c.put(deploymentKind, "web", stuckDeployment)
		failed := c.expect(root, "failed a")
		require.NotZero(t, failed.BrokeAt)
		require.NotZero(t, failed.FailingSince)
		require.Equal(t, "flux/repo", failed.NestedSource)

		c.put(gitRepositoryKind, "repo", fetched("main@sha1:b"))
		c.put(kustomizationKind, "root", kustomization{applied: "b", objects: objects}.String())
		// The nested Kustomization has yet to get the fix.
		require.Equal(t, failed.FailingSince, c.expect(root, "unready b").FailingSince)
		c.put(deploymentKind, "web", deployment("b", 1, 1))
		c.put(kustomizationKind, "app", kustomization{applied: "b", objects: web}.String())
		require.Zero(t, c.expect(root, "healthy b").FailingSince)

		c.put(gitRepositoryKind, "repo", fetched("main@sha1:c"))
		c.put(kustomizationKind, "root", kustomization{applied: "c", objects: objects}.String())
		c.expect(root, "unready c")
		time.Sleep(stallTimeout + 10*time.Minute)
		c.expect(root, "failed c")
	})
}

func TestAHelmReleaseFollowsTheCommitsOfItsChart(t *testing.T) {
	chart := func(commit, version, ready string) string {
		return fmt.Sprintf(`spec: {sourceRef: {kind: GitRepository, name: repo}},
status: {observedSourceArtifactRevision: "main@sha1:%s", artifact: {revision: %q}, conditions: [{type: Ready, %s}]}`, commit, version, ready)
	}
	helm := func(attempted, newest, conditions string) string {
		return fmt.Sprintf(`spec: {chart: {spec: {sourceRef: {kind: GitRepository, name: repo}}}, dependsOn: [{name: other}]},
status: {lastAttemptedRevision: %q, history: [{chartVersion: %q}], conditions: [{type: Ready, %s}]}`, attempted, newest, conditions)
	}
	const ready = `status: "True"`
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		c.put(helmChartKind, "flux-db", chart("a", "1.0.0", ready))
		c.put(helmReleaseKind, "db", helm("1.0.0", "1.0.0", ready))
		c.put(kustomizationKind, "app", kustomization{applied: "a", objects: []string{"db_helm.toolkit.fluxcd.io_HelmRelease"}}.String())
		n := c.expect(release, "healthy a")
		require.Equal(t, []string{"a", "flux/repo", app, "HelmRelease/flux/other"}, []string{n.Applied, n.Source, n.AppliedBy, n.DependsOn[0]})

		c.put(helmChartKind, "flux-db", chart("b", "1.0.0", ready))
		require.Equal(t, "b", c.expect(release, "healthy b").Applied, "the commit leaves the chart unchanged")

		c.put(helmChartKind, "flux-db", chart("c", "1.0.0", ready+`, message: "packaged 'db' chart with version '1.1.0'"`))
		c.expect(release, "healthy b")
		c.put(helmChartKind, "flux-db", chart("c", "1.1.0", ready))
		c.put(helmReleaseKind, "db", helm("1.0.0", "1.0.0", running))
		require.Equal(t, "b", c.expect(release, "healthy b").Applied)
		c.put(helmReleaseKind, "db", helm("1.1.0", "1.0.0", running))
		c.expect(release, "unready c")
		c.put(helmReleaseKind, "db", helm("1.1.0", "1.0.0", `status: "False", reason: RollbackSucceeded`))
		require.Equal(t, "b", c.expect(release, "failed c").Applied)
		c.put(kustomizationKind, "app", kustomization{applied: "c", objects: []string{"db_helm.toolkit.fluxcd.io_HelmRelease"}}.String())
		c.expect(app, "failed c")

		c.put(helmChartKind, "flux-db", chart("d", "1.1.0", `status: "False", reason: InvalidChartReference`))
		c.expect(release, "failed d")
		c.put(helmChartKind, "flux-db", chart("e", "1.2.0+e", ready))
		c.put(helmReleaseKind, "db", helm("1.2.0+e", "1.2.0+e", ready))
		require.Equal(t, "e", c.expect(release, "healthy e").Applied)
	})
}

func TestAHelmReleaseOfAnOCIRepositoryHasItsDigest(t *testing.T) {
	withCluster(t, func(t *testing.T, c *fakeCluster) {
		c.put(deploymentKind, "web", deployment("a", 1, 1))
		c.put(helmReleaseKind, "db", `spec: {chartRef: {kind: OCIRepository, name: db}}, status: {lastAttemptedRevision: 1.0.0+1,
lastAttemptedRevisionDigest: "sha256:1", conditions: [{type: Ready, status: "True"}], inventory: {entries: [{id: flux_web_apps_Deployment}]}}`)
		n := c.expect(release, "healthy sha256:1")
		require.Equal(t, []string{"sha256:1", "OCIRepository/flux/db"}, []string{n.Applied, n.Source})
		c.put(deploymentKind, "web", stuckDeployment)
		c.expect(release, "failed sha256:1")
	})
}

func TestAClusterWithTooManyObjectsIsUnknown(t *testing.T) {
	for _, inList := range []bool{true, false} {
		withCluster(t, func(t *testing.T, c *fakeCluster) {
			if !inList {
				c.runApp()
			}
			for i := range maxObjects + 1 {
				c.put(gitRepositoryKind, strconv.Itoa(i), "")
			}
			_, listed, err := c.snapshot()
			require.False(t, listed)
			require.ErrorContains(t, err, latewatch.ErrTooManyObjects.Error())
		})
	}
}
