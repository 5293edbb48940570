package fanout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// finalize deletes the children of a deleted parent, and removes the finalizer once they are gone. The selected clusters
// are emptied in turns. The children on other clusters are orphaned.
func (f *fleet[C]) finalize(ctx context.Context) (reconcile.Result, error) {
	stillNeeded := f.forgetSurvivors()
	if len(f.children) == 0 {
		if err := f.pruneRevisions(ctx, stillNeeded); err != nil {
			return reconcile.StoreStatus, err
		}
		return delivery.RemoveFinalizer(ctx, f.client(), f.object)
	}
	mustOrphan, err := f.reconciler.hub.MustOrphan(ctx, f.settings.Kind, f.object)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if mustOrphan || f.settings.Orphan {
		// Orphaning changes nothing that runs on a cluster, so all children go at once.
		status.Progressing(f.object, "deleting")
		return reconcile.StoreStatus, f.orphan(ctx, sets.KeySet(f.children))
	}

	patched, err := f.propagateSettings(ctx)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if patched {
		return reconcile.KeepStatus, nil
	}
	if f.settings.Suspend {
		p := problem.New(meta.SuspendedReason, "the deletion waits while the %s is suspended: set spec.suspend to false", f.settings.Kind)
		delivery.SetProblem(f.object, delivery.WithOrphanHint(p))
		return reconcile.StoreStatus, nil
	}
	layout, invalid := f.parseSpec()
	if invalid != nil {
		f.setStalled(delivery.WithOrphanHint(invalid))
		return reconcile.StoreStatus, nil
	}
	return reconcile.StoreStatus, errors.Join(f.orphanDeselected(ctx), f.removeInTurns(ctx, layout))
}

// forgetSurvivors leaves out the children that are not to be deleted with their parent, and returns the revisions that they need.
func (f *fleet[C]) forgetSurvivors() sets.Set[string] {
	needed := sets.New[string]()
	for name, children := range f.children {
		f.children[name] = slices.DeleteFunc(children, func(child C) bool {
			survives := !delivery.DeletedWithParent(child, f.object)
			if survives {
				needed.Insert(revisionsOf(child)...)
			}
			return survives
		})
	}
	maps.DeleteFunc(f.children, func(_ string, children []C) bool { return len(children) == 0 })
	return needed
}

// removeInTurns carries on with the clusters whose turn has come, starts on the next ones, and sets the parent's status.
func (f *fleet[C]) removeInTurns(ctx context.Context, layout rollout.Layout) error {
	r, clusters := f.newRollout(layout.WithRemainder())
	for _, c := range clusters {
		c.judgeRemoval()
	}
	next := r.NextToRemove(func(c *rollout.Cluster) bool { return len(f.children[c.Name]) > 0 })
	var errs []error
	for _, c := range clusters {
		if c.InMotion || slices.Contains(next, c.Cluster) {
			errs = append(errs, c.remove(ctx))
		}
	}
	f.setDeletionStatus(r, clusters)
	f.reconciler.wakeAt(client.ObjectKeyFromObject(f.object), r.RecheckAt)
	return errors.Join(errs...)
}

// judgeRemoval finds out whether a cluster's turn has come, and whether its removal is held up. A failure from before the
// deletion does not count.
func (c *cluster[C]) judgeRemoval() {
	for _, child := range c.children {
		if !delivery.HasDeletionTurn(child) {
			continue
		}
		c.InMotion = true
		health, cause := c.fleet.healthOf(child)
		if health == delivery.Suspended {
			// A suspended child does not finish its deletion until someone resumes it.
			health = delivery.Failing
		}
		if child.GetDeletionTimestamp() != nil && health > c.health {
			c.health, c.cause = health, cause
		}
	}
	if c.health >= delivery.Failing {
		c.Failure = c.cause.Message
	}
}

// remove deletes a cluster's children, and then tells them that their turn has come. In that order a child can be given
// the parent's latest spec for its teardown, without installing that spec first.
func (c *cluster[C]) remove(ctx context.Context) error {
	if err := c.fleet.deleteFirst(ctx, c.children); err != nil {
		return err
	}
	deleted := c.fleet.parent.DeleteFirst(c.children)
	for _, stored := range c.children {
		child := stored.DeepCopyObject().(C)
		if slices.Contains(deleted, stored) && child.GetDeletionTimestamp() == nil {
			child.SetDeletionTimestamp(new(metav1.Now()))
		}
		if _, err := c.fleet.patch(ctx, child, labels.Set{v1alpha1.DeletionTurnAnnotation: "true"}); err != nil {
			return err
		}
	}
	return nil
}

// setDeletionStatus makes the parent Progressing, unless the removal from a cluster is held up.
func (f *fleet[C]) setDeletionStatus(r *rollout.Rollout, clusters []*cluster[C]) {
	worst := delivery.Progressing
	cause := delivery.InProgress("deleting from " + phrase.Count(len(f.children), "cluster"))
	if r.Waiting != "" {
		cause.Message += "; " + r.Waiting
	}
	for _, c := range clusters {
		if len(c.children) > 0 && c.Unreachable != "" && c.health < delivery.Failing {
			c.health, c.cause = delivery.Failing, delivery.WithOrphanHint(problem.New(v1alpha1.ClusterNotReadyReason, "%s", c.Unreachable))
		}
		if c.health > worst {
			worst, cause = c.health, problem.New(c.cause.Reason, "cluster %s: %s", c.Name, c.cause.Message)
		}
	}
	failed := slices.ContainsFunc(clusters, func(c *cluster[C]) bool { return c.Failure != "" })
	if failed && slices.ContainsFunc(clusters, func(c *cluster[C]) bool { return len(c.children) > 0 && !c.InMotion }) {
		cause.Message = "the deletion has halted; " + cause.Message
	}
	if worst < delivery.Failing && len(r.Blockages) > 0 {
		worst, cause = delivery.Stalled, delivery.WithOrphanHint(rollout.Describe(r.Blockages[0]))
	}
	delivery.SetParentHealth(f.object, worst, cause)

	s := f.parent.Status()
	s.Phase, s.Blocked = v1alpha1.PhaseAdvancing, nil
	if worst >= delivery.Failing {
		s.Phase = v1alpha1.PhaseBlocked
	}
}

// orphan deletes the children for the given clusters, and leaves what they have delivered.
func (f *fleet[C]) orphan(ctx context.Context, clusters sets.Set[string]) error {
	for name := range clusters {
		for _, child := range f.children[name] {
			if err := delivery.OrphanChild(ctx, f.client(), child, f.parent.Inspect(child).DeletionPolicy); err != nil {
				return fmt.Errorf("orphan %s %s: %w", f.settings.ChildKind, child.GetName(), err)
			}
		}
	}
	return nil
}
