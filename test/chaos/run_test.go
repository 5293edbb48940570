//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

const steps, faultsInARun = 80, 5

// chaosRun is the state of the test for one seed. The numbers that it draws from random never depend on what the hub has done, so a
// seed can be repeated.
type chaosRun struct {
	t      *testing.T
	ctx    context.Context
	seed   uint64
	random *rand.Rand
	faults []fault

	binary  string
	cluster *fleet.Cluster
	// hubProxy carries the connections from the hub processes to the hub cluster, and hubEnv makes a process use it.
	hubProxy *tcpProxy
	hubEnv   string
	spokes   []*spokeState
	repo     *fleet.Repo
	identity *age.X25519Identity
	// hubs holds every hub process started so far. The last is the current hub.
	hubs []*fleet.Operator
	// cutOff holds the leaders that were cut off from their API server, and doomed the hubs that a fault may end.
	cutOff, doomed []*fleet.Operator
	// watched is true while the hub has to record every short-lived state, whatever gaps it reports.
	watched bool
	// patience is how long the hub gets to catch up once no fault is active.
	patience time.Duration
	checker  *check.Checker
	// active holds the faults that have not ended yet, by subject.
	active map[string]activeFault
	// serial counts the writes, to make every value unique.
	serial int

	// mu guards ledger.Foreign and eventLog, which the Git server's handlers also write.
	mu       sync.Mutex
	ledger   check.WorkloadRecord
	eventLog strings.Builder
}

// activeFault is a fault that has started. The run calls heal at the step until.
type activeFault struct {
	until int
	name  string
	heal  func()
}

func (a *serverSet) newRun(t *testing.T, binary string, seed uint64, faults []fault) *chaosRun {
	t.Helper()
	r := &chaosRun{
		t: t, ctx: context.WithoutCancel(t.Context()), seed: seed, random: rand.New(rand.NewPCG(seed, 0)), faults: faults, //nolint:gosec // It is seeded.
		binary: binary, cluster: a.hub, active: map[string]activeFault{}, ledger: check.WorkloadRecord{Ended: map[string]time.Time{}, Foreign: map[string]string{}},
	}
	var err error
	r.identity, err = age.GenerateX25519Identity()
	r.must(err)
	r.repo = fleet.NewLenientRepo(t)
	r.checker = &check.Checker{Dir: r.repo.Dir, Sops: fleet.Require(t, "sops"), AgeKey: r.identity.String()}
	r.hubProxy = newTCPProxy(t, strings.TrimPrefix(a.hub.Config.Host, "https://"))
	route := a.hub.Kubeconfig()
	route.Clusters["default"].Server = "https://" + r.hubProxy.Addr().String()
	r.hubEnv, err = a.hub.HubKubeconfigEnv(r.ctx, route, t.TempDir())
	r.must(err)
	t.Cleanup(r.end)
	r.must(r.cluster.Client.DeleteAllOf(r.ctx, &coordinationv1.Lease{}, client.InNamespace(fleet.HubNamespace)))

	own := metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "git"}
	r.replace(r.cluster, &corev1.Secret{ObjectMeta: own, StringData: map[string]string{"password": r.repo.Password}})
	r.replace(r.cluster, &v1alpha1.GitProvider{ObjectMeta: own, Spec: v1alpha1.GitProviderSpec{
		URL: r.repo.URL, SecretRef: &v1alpha1.SecretReference{Name: "git"}, AllowedBranches: []string{"main"},
		Push: v1alpha1.PushSpec{CommitWindow: &metav1.Duration{Duration: pick(r, 0, 0, 300*time.Millisecond)}, MaxPerMinute: pick[int32](r, 60, 600)},
	}})
	for _, name := range slices.Sorted(maps.Keys(a.spokes)) {
		r.spokes = append(r.spokes, r.newSpoke(name, a.spokes[name]))
	}
	return r
}

// pick returns one of the choices at random. Repeating a choice makes it more likely.
func pick[T any](r *chaosRun, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *chaosRun) must(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

// logEvent adds a line to the log that is printed if the run fails.
func (r *chaosRun) logEvent(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(&r.eventLog, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// replace creates an object, after deleting any existing object with that name, such as one left by an earlier run.
func (r *chaosRun) replace(on *fleet.Cluster, object client.Object) {
	r.t.Helper()
	r.must(client.IgnoreNotFound(on.Client.Delete(r.ctx, object)))
	r.must(on.Client.Create(r.ctx, object))
}

func (r *chaosRun) hub() *fleet.Operator { return r.hubs[len(r.hubs)-1] }

func (r *chaosRun) startHub() {
	hub, err := fleet.StartOperator(r.ctx, r.binary, r.cluster, r.t.TempDir(), []string{r.hubEnv})
	r.must(err)
	r.hubs = append(r.hubs, hub)
}

// ensureHubRuns starts a hub if none is running, as a kubelet would, unless a fault of the hub is active. It releases the Lease
// first, so that the run does not have to wait for a dead hub's Lease to expire.
func (r *chaosRun) ensureHubRuns() {
	if _, faulted := r.active[theHub]; !faulted && (len(r.hubs) == 0 || r.hub().Ended()) {
		r.logEvent("the hub starts")
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "tideway-default"}}
		release := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"holderIdentity": ""}}`))
		r.must(client.IgnoreNotFound(r.cluster.Client.Patch(r.ctx, lease, release)))
		r.startHub()
	}
}

// play runs the workload with its faults, and returns an error for the promises that were broken. The hub gets the duration
// patience to catch up after the last fault.
func (r *chaosRun) play(patience time.Duration) error {
	r.patience = patience
	for range 20 {
		r.put(pick(r, r.spokes...))
	}
	// Four runs in five wait for the first snapshot. In the others, faults may strike during that snapshot.
	r.ensureHubRuns()
	if r.random.IntN(5) > 0 {
		r.must(fleet.Poll(r.ctx, r.ready))
	}
	starts := r.random.Perm(steps - 5)[:faultsInARun]
	for step := 0; step < steps || len(r.active) > 0; step++ {
		if slices.Contains(starts, step) {
			r.inject(step)
		}
		r.takeStep()
		r.endFaults(step)
	}
	return r.checkPromises()
}

// takeStep runs a random step of the workload, and may pause after it.
func (r *chaosRun) takeStep() {
	pick(r, workload...)(r, pick(r, r.spokes...))
	time.Sleep(pick(r, 0, 0, 20*time.Millisecond, 100*time.Millisecond, 200*time.Millisecond))
}

// endFaults ends the faults that last until step at the most, and starts a hub if they have left none.
func (r *chaosRun) endFaults(step int) {
	for _, subject := range slices.Sorted(maps.Keys(r.active)) {
		if f, ok := r.active[subject]; ok && f.until <= step {
			f.heal()
			r.logEvent("END of %s: %s", subject, f.name)
			delete(r.active, subject)
		}
	}
	r.ensureHubRuns()
}

// inject starts a random fault on a subject that has none. It gives up after ten tries.
func (r *chaosRun) inject(step int) {
	for range 10 {
		f, s := pick(r, r.faults...), pick(r, r.spokes...)
		subject := strings.ReplaceAll(f.subject, "$SPOKE", s.name)
		if _, taken := r.active[subject]; !taken {
			r.logEvent("FAULT of %s: %s", subject, f.name)
			r.active[subject] = activeFault{until: step + 2 + r.random.IntN(30), name: f.name, heal: f.start(r, s)}
			return
		}
	}
}

// ready returns an error unless every GitTarget is Ready and has no changes pending.
func (r *chaosRun) ready() error {
	for _, s := range r.spokes {
		target := s.target()
		if err := r.cluster.Client.Get(r.ctx, client.ObjectKeyFromObject(target), target); err != nil {
			return err
		} else if !conditions.IsReady(target) || target.Status.ObservedGeneration != target.Generation || target.Status.Pending > 0 {
			return fmt.Errorf("the target %s is not Ready, or has changes pending: %s", s.name, conditions.GetMessage(target, "Ready"))
		}
	}
	return nil
}

// caughtUp returns an error unless every GitTarget is Ready and has no open gap, and its folder equals its cluster.
func (r *chaosRun) caughtUp() error {
	if err := r.ready(); err != nil {
		return err
	}
	for _, s := range r.spokes {
		if slices.ContainsFunc(r.currentTarget(s).Status.Gaps, func(gap v1alpha1.Gap) bool { return gap.To == nil }) {
			return fmt.Errorf("the target %s has an open gap", s.name)
		}
	}
	return r.checkTips()
}

func (r *chaosRun) checkTips() (err error) {
	for _, s := range r.spokes {
		err = errors.Join(err, r.checker.Tip(r.ctx, r.expected(s)))
	}
	return err
}

// waitForHub waits for the hub to catch up unaided. It returns an error if that takes longer than r.patience.
func (r *chaosRun) waitForHub() error {
	began := time.Now()
	for pause := 300 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if err := r.caughtUp(); err == nil || time.Since(began) >= r.patience {
			return err
		}
		time.Sleep(pause)
		r.ensureHubRuns()
	}
}

// checkPromises waits for the hub to catch up unaided, and stops the hub. It then checks the branch, the history, the hub's logs,
// the statuses and the Events.
func (r *chaosRun) checkPromises() error {
	r.logEvent("the faults are over")
	began := time.Now()
	errs := []error{r.waitForHub(), r.checkCutOffHubs()}
	r.t.Logf("Caught up in %.0f s", time.Since(began).Seconds())
	r.ledger.Gaps = r.settledGaps(began.Add(r.patience))
	if !r.hub().Ended() {
		// Ignore the error: a hub that has just lost its Lease exits with one.
		_ = r.hub().Stop()
	}
	for _, hub := range r.hubs {
		errs = append(errs, check.NoSecret("the hub's log", hub.Log()))
		for _, sign := range []string{"panic", "DATA RACE", "fatal error"} {
			if _, rest, found := strings.Cut(hub.Log(), sign); found {
				errs = append(errs, fmt.Errorf("the hub's log has: %s%.3000s", sign, rest))
			}
		}
	}
	for _, kind := range []string{"tideway.dev/v1alpha1/gittargets", "tideway.dev/v1alpha1/watchrules", "events.k8s.io/v1/events"} {
		text, err := r.cluster.GetRaw(r.ctx, "/apis/"+kind)
		errs = append(errs, err, check.NoSecret(kind, text))
	}
	r.checker.List = r.historyLister()
	return errors.Join(append(errs, r.checkTips(), r.checker.History(r.ctx, r.ledger))...)
}

// end kills the hubs. If the run has failed, it logs how to repeat the run and what happened.
func (r *chaosRun) end() {
	for _, hub := range r.hubs {
		hub.Kill()
	}
	if r.t.Failed() {
		status, _ := r.cluster.Kubectl(r.ctx, "", "get", "tideway", "-A", "-o", "wide")
		commits, _ := fleet.Git(r.ctx, r.repo.Dir, "log", "--reverse", "--name-status", "--date=format:%T", "--format=%h %cd %s %(trailers:key=Tideway-Gap,separator=%x20)")
		r.t.Logf("Repeat this run with: make chaos SEED=%d SEEDS=1\n\n%s\n%s\n%s", r.seed, &r.eventLog, status, commits)
		for _, hub := range r.hubs {
			r.t.Log(hub.Log())
		}
	}
	r.must(r.cluster.Client.DeleteAllOf(r.ctx, &corev1.Event{}, client.InNamespace(fleet.HubNamespace)))
}
