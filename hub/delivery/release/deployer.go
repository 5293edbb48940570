package release

import (
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/apply"
)

const (
	// Nothing watches a tenant's Secrets, so one that is missing is looked for this often.
	missingInterval = 10 * time.Second
	// Orphaning must work with a cluster that does not.
	orphanTimeout = 10 * time.Second
)

// Courier does the work of the releases on a hub.
type Courier struct {
	Builder   *Builder
	DigestKey func(context.Context) ([]byte, error)
	// Leads is asked before each write to a spoke.
	Leads func() bool
}

// Destination is a cluster, and who acts there. An empty Account stands for the provider itself.
type Destination struct {
	Cluster            *spoke.Cluster
	ClusterID, Account string
}

// Deliver keeps a release on its cluster or, with Spec.Survey, only finds out what it is.
// stored is its status, for the case that there is no earlier state.
func (c *Courier) Deliver(spec Spec, to Destination, stored v1alpha1.DeliveryStatus) job.Work[State] {
	return func(ctx context.Context, state State, report func(State)) {
		if state.Status == nil {
			state.Status = &stored
		}
		r := &deliveryJob{Courier: c, spec: spec, to: to, state: State{Status: state.Status, rendered: state.rendered, archives: state.archives}, report: report}
		Repeat(ctx, Period(spec.Settings.Interval), func() error {
			err := to.Cluster.Guard("delivering", func() error { return r.once(ctx) })
			r.state.Problem, r.state.Progress = problem.From(err, v1alpha1.ApplyFailedReason), ""
			report(r.state)
			return err
		})
	}
}

// Repeat calls work at each interval, and sooner after a failure, until ctx ends.
func Repeat(ctx context.Context, interval time.Duration, work func() error) {
	for failures := 0; ctx.Err() == nil; {
		pause := wait.Jitter(interval, 0.05)
		if p := problem.From(work(), ""); p == nil {
			failures = 0
		} else if failures++; p.Reason == v1alpha1.ValuesNotFoundReason || p.Reason == v1alpha1.SecretNotFoundReason {
			pause = min(pause, backoff.After(failures), missingInterval)
		} else {
			pause = min(pause, backoff.After(failures))
		}
		backoff.Sleep(ctx, pause, nil)
	}
}

// Uninstall deletes a release's objects. It reports no problem once they are gone.
func (c *Courier) Uninstall(spec Spec, to Destination) job.Work[State] {
	return func(ctx context.Context, _ State, report func(State)) {
		Repeat(ctx, defaultPeriod, func() error {
			err := to.Cluster.Guard("uninstalling", func() error {
				site, err := c.Open(ctx, spec.Owner, to)
				if err != nil {
					return err
				}
				release := releaseOf(spec.Settings)
				release.IsRetired = c.Builder.retiredIn(spec.Owner.Namespace)
				return site.Uninstall(ctx, release)
			})
			report(State{Problem: c.withoutSecrets(ctx, spec, problem.From(err, v1alpha1.PruneFailedReason))})
			return err
		})
	}
}

// withoutSecrets is for the failure of a deletion: an object may be named after a secret value.
func (c *Courier) withoutSecrets(ctx context.Context, spec Spec, failure *problem.Problem) *problem.Problem {
	fromSecret := func(ref v1alpha1.ValuesReference) bool { return ref.Kind == "Secret" }
	if failure == nil || failure.Reason != v1alpha1.PruneFailedReason || !slices.ContainsFunc(spec.Settings.ValuesFrom, fromSecret) {
		return failure
	}
	_, secrets, err := c.Builder.values(ctx, spec.Owner.Namespace, spec.Settings)
	if err != nil {
		return problem.New(failure.Reason, "an object is not gone yet, and without all of valuesFrom its name cannot be told from a secret value: see those that the ConfigMap %s/%s on the cluster lists",
			v1alpha1.InventoryNamespace, spec.Owner.InventoryName())
	}
	return problem.New(failure.Reason, "%s", secrets.Hide(failure.Message))
}

// Orphan tries once to let others adopt an owner's objects, and reports the zero state whatever comes of it.
func Orphan[S any](c *Courier, owner apply.Owner, to Destination) job.Work[S] {
	return func(ctx context.Context, _ S, report func(S)) {
		ctx, cancel := context.WithTimeout(ctx, orphanTimeout)
		defer cancel()
		if site, err := c.Open(ctx, owner, to); err == nil {
			// Should it fail, the conflict of a later release says what to do.
			_ = site.Orphan(ctx)
		}
		report(*new(S))
	}
}

// Open returns an owner's access to its cluster, for one run.
func (c *Courier) Open(ctx context.Context, owner apply.Owner, to Destination) (*apply.Site, error) {
	config, transport, err := to.Cluster.Reach(ctx, to.ClusterID)
	if err != nil {
		return nil, problem.New(v1alpha1.ClusterNotReadyReason, "cannot reach the cluster: %v", err)
	}
	return apply.Open(config, c.Fence(transport), owner, to.Account)
}

// Fence keeps a leader that wakes up deposed from writing an old decision over its successor's.
func (c *Courier) Fence(next http.RoundTripper) http.RoundTripper {
	return shard.Fence(next, c.Leads, shard.Writes)
}
