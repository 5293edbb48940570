package fanout_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

const (
	tenant = "team"
	// childInterval is how often a child checks its health when its parent has not asked for more.
	childInterval = 5 * time.Minute
)

var (
	parentName = client.ObjectKey{Namespace: tenant, Name: "shop"}
	secretName = client.ObjectKey{Namespace: tenant, Name: "password"}
	kinds      = []string{v1alpha1.BundleReleaseKind, v1alpha1.BlueprintKind}
)

// content is what a cluster runs: the version of a module or the commit of a source, and the value of a Secret.
type content struct{ version, password int }

// spoke is a cluster, with the hub's job for the child on it.
type spoke struct {
	name, wave string
	running    content
	// given is the revision in the child's spec when the job last looked.
	given        v1alpha1.RevisionReference
	down, broken bool
	// uninstallFails keeps a deleted child from going away.
	uninstallFails bool

	inputs    string
	watch     release.HealthWatch
	nextCheck time.Time
}

// latestVersion plays the registry and the Git host.
type latestVersion struct{ atomic.Int64 }

type registry struct{ *latestVersion }

func (r registry) Resolve(context.Context, string, v1alpha1.ModuleReference) (module.Module, error) {
	return module.Module{Version: fmt.Sprint(r.Load())}, nil
}

type gitHost struct{ *latestVersion }

func (g gitHost) Resolve(_ context.Context, source v1alpha1.BlueprintSource, _, _ *corev1.Secret) (v1alpha1.ResolvedSource, error) {
	return v1alpha1.ResolvedSource{Name: source.Name, Commit: fmt.Sprint(g.Load())}, nil
}

// simulation runs the real reconciler of one kind on a memoryHub, and plays the children's jobs. It runs in a synctest bubble.
type simulation struct {
	t      *testing.T
	kind   string
	hub    *memoryHub
	store  revision.Store
	spokes []*spoke

	latest   latestVersion
	password int
	// bad has the versions that fail wherever they run.
	bad map[int]bool

	// reconcile is nil while the hub is down.
	reconcile func(parent status.Conditioned) (reconcile.Result, error)
	stopHub   context.CancelFunc
	// lastErr is the error of the last reconcile. losesStatus makes the next status fail to be stored.
	lastErr     error
	losesStatus bool
}

func testWave(name string, soak v1alpha1.Period) v1alpha1.Wave {
	return v1alpha1.Wave{Name: name, Soak: soak, ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"env": name}}}
}

// newSimulation returns a parent that updates one cluster at a time. clusters are given as name=env, in the order of their names.
func newSimulation(t *testing.T, kind string, waves []v1alpha1.Wave, clusters ...string) *simulation {
	t.Helper()
	s := &simulation{t: t, kind: kind, hub: &memoryHub{objects: map[string]client.Object{}}, bad: map[int]bool{}, password: 1}
	s.store = revision.Store{Reader: s.hub, Writer: s.hub, Namespace: "hub"}
	s.latest.Store(1)
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant}})
	s.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: secretName.Name}, Data: map[string][]byte{"value": []byte("1")}})
	for _, cluster := range clusters {
		name, wave, _ := strings.Cut(cluster, "=")
		s.spokes = append(s.spokes, &spoke{name: name, wave: wave})
		provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
		provider.Spec.Delivery.AllowedNamespaces = &v1alpha1.NamespaceMatcher{Names: []v1alpha1.NamespaceName{tenant}}
		s.create(provider)
	}

	metadata, one := metav1.ObjectMeta{Namespace: tenant, Name: parentName.Name}, new(intstr.FromInt32(1))
	if kind == v1alpha1.BundleReleaseKind {
		web := v1alpha1.BundleModule{Name: "web"}
		web.Interval = &metav1.Duration{Duration: time.Second}
		web.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: v1alpha1.ObjectName(secretName.Name), ValuesKey: "value"}}
		s.create(&v1alpha1.BundleRelease{ObjectMeta: metadata, Spec: v1alpha1.BundleReleaseSpec{
			Waves: waves, MaxConcurrent: one, Modules: []v1alpha1.BundleModule{web},
		}})
	} else {
		s.create(&v1alpha1.Blueprint{ObjectMeta: metadata, Spec: v1alpha1.BlueprintSpec{
			ClusterSelector: &metav1.LabelSelector{}, Waves: waves, MaxConcurrent: one, Interval: "1s", DeletionPolicy: v1alpha1.DeletionPolicyDelete,
			Sources: []v1alpha1.BlueprintSource{{Name: "core"}}, Secrets: []v1alpha1.PlacedSecret{{Name: secretName.Name}},
		}})
	}
	s.startHub()
	t.Cleanup(func() { s.stopHub() })
	return s
}

func (s *simulation) create(object client.Object) {
	require.NoError(s.t, s.hub.Create(s.t.Context(), object))
}

func (s *simulation) update(object client.Object) {
	require.NoError(s.t, s.hub.Update(s.t.Context(), object))
}

// startHub starts a reconciler that remembers nothing.
func (s *simulation) startHub() {
	ctx, stop := context.WithCancel(s.t.Context())
	s.stopHub = stop
	hub := fanout.Hub{
		Client: s.hub, Secrets: s.hub, Revisions: s.store,
		DigestKey:  func(context.Context) ([]byte, error) { return []byte("key"), nil },
		MustOrphan: func(context.Context, string, client.Object) (bool, error) { return false, nil },
	}
	bundles := fanout.NewReconciler[*v1alpha1.ModuleRelease](ctx, hub)
	blueprints := fanout.NewReconciler[*v1alpha1.Blueprint](ctx, hub)
	s.reconcile = func(parent status.Conditioned) (reconcile.Result, error) {
		if b, isBundle := parent.(*v1alpha1.BundleRelease); isBundle {
			return bundles.Reconcile(ctx, bundle.AsParent(b, s.hub, bundle.Resolver{Versions: registry{&s.latest}, Secrets: s.hub}))
		}
		resolver := blueprint.RevisionResolver{Sources: gitHost{&s.latest}, Secrets: s.hub}
		return blueprints.Reconcile(ctx, blueprint.AsParent(parent.(*v1alpha1.Blueprint), s.hub, resolver))
	}
}

func (s *simulation) killHub() {
	s.stopHub()
	s.reconcile = nil
	for _, c := range s.spokes {
		c.inputs, c.watch = "", release.HealthWatch{}
	}
}

// parent returns the stored parent, or nil if it is gone.
func (s *simulation) parent() status.Conditioned {
	var parent status.Conditioned = &v1alpha1.Blueprint{}
	if s.kind == v1alpha1.BundleReleaseKind {
		parent = &v1alpha1.BundleRelease{}
	}
	if s.hub.Get(s.t.Context(), parentName, parent) != nil {
		return nil
	}
	return parent
}

func (s *simulation) status() v1alpha1.RolloutStatus {
	switch parent := s.parent().(type) {
	case *v1alpha1.BundleRelease:
		return parent.Status.RolloutStatus
	case *v1alpha1.Blueprint:
		if parent.Status.Rollout != nil {
			return *parent.Status.Rollout
		}
	}
	return v1alpha1.RolloutStatus{}
}

func (s *simulation) reason() string { return conditions.GetReason(s.parent(), meta.ReadyCondition) }

func (s *simulation) setFailurePolicy(policy v1alpha1.FailurePolicy) {
	parent := s.parent()
	switch parent := parent.(type) {
	case *v1alpha1.BundleRelease:
		parent.Spec.OnFailure = policy
	case *v1alpha1.Blueprint:
		parent.Spec.OnFailure = policy
	}
	s.update(parent)
}

func (s *simulation) setPassword(value int) {
	var secret corev1.Secret
	require.NoError(s.t, s.hub.Get(s.t.Context(), secretName, &secret))
	s.password, secret.Data["value"] = value, fmt.Append(nil, value)
	s.update(&secret)
}

// record creates a ReleaseApproval, unless id is empty.
func (s *simulation) record(action v1alpha1.ApprovalAction, wave, id string) {
	if id == "" {
		return
	}
	s.create(&v1alpha1.ReleaseApproval{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: fmt.Sprint("approval-", s.hub.writes)},
		Spec: v1alpha1.ReleaseApprovalSpec{
			ReleaseRef: v1alpha1.FleetReleaseReference{Kind: s.kind, Name: v1alpha1.ObjectName(parentName.Name)},
			Action:     action, Wave: wave, Revision: v1alpha1.RevisionID(id), GivenBy: "alice",
		},
	})
}

// approve creates every approval that the status asks for.
func (s *simulation) approve() {
	for _, wave := range s.status().Waves {
		s.record(v1alpha1.ActionApprove, wave.Name, wave.AwaitingApproval)
	}
}

// child is the part of a ModuleRelease and a Blueprint that the simulation needs.
type child interface {
	status.Conditioned
	GetClusterName() string
	GetRevision() *v1alpha1.RevisionReference
}

func (s *simulation) children() (children []child) {
	var list client.ObjectList = &v1alpha1.BlueprintList{}
	if s.kind == v1alpha1.BundleReleaseKind {
		list = &v1alpha1.ModuleReleaseList{}
	}
	require.NoError(s.t, s.hub.List(s.t.Context(), list, client.MatchingFields{"parent": ""}))
	require.NoError(s.t, apimeta.EachListItem(list, func(object runtime.Object) error {
		children = append(children, object.(child))
		return nil
	}))
	return children
}

func (s *simulation) spokeOf(c child) *spoke {
	return s.spokes[slices.IndexFunc(s.spokes, func(other *spoke) bool { return other.name == c.GetClusterName() })]
}

// decide lets a second pass, and reconciles the parent once if the hub runs.
func (s *simulation) decide() {
	time.Sleep(time.Second)
	synctest.Wait()
	parent := s.parent()
	if s.reconcile == nil || parent == nil {
		return
	}
	for _, c := range s.spokes {
		var provider v1alpha1.ClusterProvider
		require.NoError(s.t, s.hub.Get(s.t.Context(), client.ObjectKey{Name: c.name}, &provider))
		provider.Labels = map[string]string{"env": c.wave}
		if c.down {
			status.Retrying(&provider, problem.New(v1alpha1.ClusterUnreachableReason, "down"))
		} else {
			status.Ready(&provider, "")
		}
		s.update(&provider)
	}
	var result reconcile.Result
	result, s.lastErr = s.reconcile(parent)
	if result == reconcile.StoreStatus && !s.losesStatus {
		parent.GetCommonStatus().ObservedGeneration = parent.GetGeneration()
		s.update(parent)
	}
	s.losesStatus = false
}

// act plays the job of each child, except where now returns false, which plays a slow cluster.
func (s *simulation) act(now func() bool) {
	for _, c := range s.children() {
		if s.reconcile != nil && now() {
			s.runJob(s.spokeOf(c), c)
		}
	}
}

func (s *simulation) runJob(on *spoke, c child) {
	inputs := fmt.Sprint(c.GetName(), c.GetGeneration(), c.GetAnnotations(), on.down)
	if inputs != on.inputs {
		on.inputs, on.nextCheck = inputs, time.Now()
		on.watch = on.watch.Resume(nil, release.HealthRequest{Generation: c.GetGeneration(), Until: release.HealthRequestOf(c)})
	}
	if time.Now().Before(on.nextCheck) {
		return
	}
	var failure *problem.Problem
	switch {
	case on.down:
		failure = problem.New(v1alpha1.ClusterNotReadyReason, "down")
	case c.GetDeletionTimestamp() != nil && on.uninstallFails:
		failure = problem.New(v1alpha1.PruneFailedReason, "stuck")
	case c.GetDeletionTimestamp() != nil:
		if delivery.HasDeletionTurn(c) || s.parent().GetDeletionTimestamp() == nil {
			on.running = content{}
			c.SetFinalizers(nil)
			s.update(c)
		}
		return
	default:
		on.running = s.contentOf(c)
		if s.bad[on.running.version] || on.broken {
			failure = problem.New(v1alpha1.HealthCheckFailedReason, "broken")
		}
	}

	on.watch.Observe(time.Now(), false, failure)
	if failure == nil {
		status.Ready(c, "")
		on.nextCheck = time.Now().Add(on.watch.Pause(childInterval))
	} else {
		status.Retrying(c, failure)
	}
	switch c := c.(type) {
	case *v1alpha1.ModuleRelease:
		c.Status.Health = on.watch.Record()
	case *v1alpha1.Blueprint:
		c.Status.Health = on.watch.Record()
	}
	c.GetCommonStatus().ObservedGeneration = c.GetGeneration()
	c.SetFinalizers([]string{v1alpha1.DeliveryFinalizer})
	s.update(c)
}

// contentOf returns what a child would put on its cluster, read in the way that the child's job reads it.
func (s *simulation) contentOf(c child) (wanted content) {
	reader, err := s.store.Open(s.t.Context(), s.hub, revision.Owner{Kind: s.kind, Namespace: tenant, Name: parentName.Name}, *c.GetRevision())
	require.NoError(s.t, err)
	var secret corev1.Secret
	require.NoError(s.t, reader.Get(s.t.Context(), secretName, &secret))
	var version string
	if r, isRelease := c.(*v1alpha1.ModuleRelease); isRelease {
		version = r.Spec.Module.Version
	} else {
		version = c.GetRevision().Sources[0].Commit
	}
	_, err = fmt.Sscan(version+" "+string(secret.Data["value"]), &wanted.version, &wanted.password)
	require.NoError(s.t, err)
	return wanted
}

func always() bool { return true }

// run simulates this many seconds, with clusters that keep up.
func (s *simulation) run(seconds int) {
	for range seconds {
		s.decide()
		s.act(always)
	}
}

// runUntil simulates until a condition holds.
func (s *simulation) runUntil(condition func() bool) {
	s.t.Helper()
	for seconds := 0; !condition(); seconds++ {
		require.Less(s.t, seconds, 200, "the clusters run %v, and the status is %+v", s.running(), s.status())
		s.run(1)
	}
}

func (s *simulation) running() (all []content) {
	for _, c := range s.spokes {
		all = append(all, c.running)
	}
	return all
}

// forBothKinds runs a test in a bubble, once for a bundle and once for a fleet Blueprint.
func forBothKinds(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, kind) })
		})
	}
}
