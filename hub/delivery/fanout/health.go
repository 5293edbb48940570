package fanout

import (
	"cmp"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/internal/problem"
)

// blamelessReasons are the failures of a child that say nothing against its revision, and so cause no rollback.
var blamelessReasons = []string{
	meta.ReconciliationFailedReason,
	v1alpha1.ApprovalRequiredReason,
	v1alpha1.CredentialRefusedReason,
	v1alpha1.FetchFailedReason,
	v1alpha1.FluxNotInstalledReason,
	v1alpha1.HealthUnknownReason,
	v1alpha1.InventoryFailedReason,
	v1alpha1.LayerSuspendedReason,
	v1alpha1.MarkerUnreadableReason,
	v1alpha1.NamespaceNotAuthorizedReason,
	v1alpha1.RevisionNotFoundReason,
	v1alpha1.SecretMalformedReason,
	v1alpha1.SecretNotFoundReason,
}

// healthOf returns the health of a child, with a cause that names the child. A child that is being deleted is never Ready.
func (f *fleet[C]) healthOf(child C) (delivery.Health, *problem.Problem) {
	health, cause := delivery.HealthOf(child)
	if child.GetDeletionTimestamp() != nil && health == delivery.Ready {
		health, cause = delivery.Progressing, delivery.InProgress("deleting")
	}
	if cause != nil {
		cause = problem.New(cause.Reason, "%s%s", f.parent.Inspect(child).Subject, cause.Message)
	}
	return health, cause
}

// watchedChildren returns the children whose health is the cluster's. Suspending a child takes it out of the rollout.
func (c *cluster[C]) watchedChildren() []C {
	return slices.DeleteFunc(slices.Clone(c.children), func(child C) bool {
		return c.fleet.parent.Inspect(child).Suspended || slices.Contains(c.obsolete, child)
	})
}

// judgeHealth sums up the children for the rollout. It returns the failure that the cluster's revision may have caused, if any.
func (c *cluster[C]) judgeHealth(now time.Time) (blame string) {
	c.SeenAt = now
	unverified := false
	for _, child := range c.watchedChildren() {
		state := c.fleet.parent.Inspect(child)
		health, cause := c.fleet.healthOf(child)
		c.addHealth(health, cause)
		c.addRecord(state.Health)
		unverified = unverified || state.Unverified

		hasRevision := child.GetRevision() != nil && string(child.GetRevision().ID) == c.at
		if health >= delivery.Failing && hasRevision && !state.Blameless && !slices.Contains(blamelessReasons, cause.Reason) {
			blame = cmp.Or(blame, cause.Message)
		}
	}
	c.childrenReady = c.health == delivery.Ready
	for _, child := range c.obsolete {
		if child.GetDeletionTimestamp() != nil {
			c.addHealth(c.fleet.healthOf(child))
		} else if !c.fleet.parent.Inspect(child).Suspended {
			c.addHealth(delivery.Progressing, delivery.InProgress("pruning"))
		}
	}

	if c.Unreachable != "" {
		c.InMotion = unverified
		if unverified {
			c.Failure = c.Unreachable
		}
		return ""
	}
	c.InMotion = c.health != delivery.Ready
	c.Unsettled = c.InMotion && c.health < delivery.Failing
	if c.health >= delivery.Failing {
		c.Failure = c.cause.Message
	}
	return blame
}

func (c *cluster[C]) addHealth(health delivery.Health, cause *problem.Problem) {
	if health > c.health {
		c.health, c.cause = health, cause
	}
	// A child may notice an outage before the ClusterProvider does.
	if cause != nil && cause.Reason == v1alpha1.ClusterNotReadyReason {
		c.Unreachable = cmp.Or(c.Unreachable, cause.Message)
	}
}

// addRecord narrows the period in which the cluster is known to have been healthy to that of one child.
func (c *cluster[C]) addRecord(record *v1alpha1.HealthRecord) {
	record = cmp.Or(record, &v1alpha1.HealthRecord{})
	if checkedAt := timeOf(record.CheckedAt); checkedAt.Before(c.SeenAt) {
		c.SeenAt = checkedAt
	}
	if since := timeOf(record.Since); since.After(c.KnownSince) {
		c.KnownSince = since
	}
	if brokeAt := timeOf(record.BrokeAt); brokeAt.After(c.BrokeAt) {
		c.BrokeAt = brokeAt
	}
}

func timeOf(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
