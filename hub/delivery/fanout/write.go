package fanout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// withSettings returns a copy of a child that has the given annotations, and what does not wait for a turn. An empty
// annotation is removed.
func (f *fleet[C]) withSettings(stored C, annotations labels.Set) C {
	child := stored.DeepCopyObject().(C)
	if len(annotations) > 0 {
		merged := labels.Merge(child.GetAnnotations(), annotations)
		maps.DeleteFunc(merged, func(key, value string) bool { return value == "" && annotations.Has(key) })
		child.SetAnnotations(merged)
	}
	f.parent.ApplySettings(child, f.state.revisions[child.GetAnnotations()[v1alpha1.RevisionAnnotation]], f.state.revisions[f.parent.Status().Revision])
	delivery.AdoptChild(f.object, f.settings.Kind, child)
	return child
}

// patch brings a child's settings up to date, and sets the given annotations. It reports whether that has changed the child.
func (f *fleet[C]) patch(ctx context.Context, stored C, annotations labels.Set) (patched bool, _ error) {
	child := f.withSettings(stored, annotations)
	if equality.Semantic.DeepEqual(stored, child) {
		return false, nil
	}
	if err := f.client().Patch(ctx, child, client.MergeFrom(stored)); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("patch %s %s: %w", f.settings.ChildKind, stored.GetName(), err)
	}
	return true, nil
}

// propagateSettings copies to the children on all selected clusters at once what does not wait for a turn. It reports
// whether it has patched a child.
func (f *fleet[C]) propagateSettings(ctx context.Context) (patched bool, _ error) {
	for _, provider := range f.selected {
		for _, child := range f.children[provider.Name] {
			changed, err := f.patch(ctx, child, nil)
			if err != nil {
				return patched, err
			}
			patched = patched || changed
		}
	}
	return patched, nil
}

// carryOut makes the writes of a plan. An error on one cluster does not stop the others.
func (f *fleet[C]) carryOut(ctx context.Context, p plan[C]) error {
	var errs []error
	for _, c := range p.clusters {
		switch {
		case f.parent.Status().Revision == p.track.Tip && c.runsWithoutRevision():
			errs = append(errs, c.write(ctx, p.track.Tip))
		case c.next != "":
			errs = append(errs, c.write(ctx, c.next))
		case len(c.obsolete) > 0:
			errs = append(errs, c.pruneObsolete(ctx))
		default:
			errs = append(errs, c.requestHealth(ctx))
		}
	}
	return errors.Join(errs...)
}

// write gives a revision to the cluster's children, and records the outcome in c.
func (c *cluster[C]) write(ctx context.Context, id string) error {
	desired, err := c.desired(id)
	if err != nil {
		return err
	}
	marks := labels.Set{v1alpha1.RevisionAnnotation: id, v1alpha1.PreviousRevisionAnnotation: c.previous}
	if c.goesBack {
		marks[v1alpha1.PreviousRevisionAnnotation] = ""
	} else if id != c.at {
		marks[v1alpha1.PreviousRevisionAnnotation] = c.at
	}
	outdated := slices.DeleteFunc(desired, func(want C) bool { return !c.needsWrite(want) })

	// The other children are marked first. That retires the obsolete ones, whose objects a new child may need to take over.
	for _, stored := range c.children {
		if slices.ContainsFunc(outdated, func(want C) bool { return want.GetName() == stored.GetName() }) {
			continue
		}
		if _, err := c.fleet.patch(ctx, stored, marks); err != nil {
			return err
		}
	}
	// Dependencies are written first. Otherwise a dependent could start its new version on seeing that the old version
	// of its dependency is Ready.
	for _, want := range outdated {
		refusal, err := c.writeChild(ctx, want, marks)
		if refusal != nil {
			c.cannotMove, c.fleet.state.refused[c.Name] = refusal, id
			return nil
		}
		if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
			// The cache is stale. The event that refreshes it starts another reconcile, which writes the rest.
			break
		}
		if err != nil {
			return fmt.Errorf("write %s %s: %w", c.fleet.settings.ChildKind, want.GetName(), err)
		}
	}
	delete(c.fleet.state.refused, c.Name)
	if c.Failure != "" && id != c.at {
		c.fleet.state.recoveringUntil[c.Name] = c.rollout.Now.Add(c.fleet.settings.RecoveryTime)
	}
	c.at, c.health, c.cause = id, delivery.Progressing, delivery.InProgress("starting")
	return nil
}

// writeChild creates or updates a child. It returns a problem if only a person can make the write succeed.
func (c *cluster[C]) writeChild(ctx context.Context, want C, marks labels.Set) (*problem.Problem, error) {
	f := c.fleet
	var err error
	if stored, found := c.child(want.GetName()); found {
		child := stored.DeepCopyObject().(C)
		f.parent.SetSpec(child, want)
		err = f.client().Update(ctx, f.withSettings(child, marks))
	} else {
		other := want.DeepCopyObject().(C)
		other.SetLabels(nil)
		if f.client().Get(ctx, client.ObjectKeyFromObject(want), other) == nil && other.GetLabels()[f.settings.Label] != f.owner.Name {
			return problem.New(v1alpha1.InvalidDeclarationReason, "%s %s exists and does not belong to this %s: delete it, or give the %[3]s another name",
				f.settings.ChildKind, want.GetName(), f.settings.Kind), nil
		}
		err = f.client().Create(ctx, f.withSettings(want, marks))
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return problem.New(v1alpha1.InvalidDeclarationReason, "%s %s: %s", f.settings.ChildKind, want.GetName(), phrase.Cause(err)), nil
	}
	return nil, err
}

// pruneObsolete deletes the obsolete children once the other children are Ready.
func (c *cluster[C]) pruneObsolete(ctx context.Context) error {
	ready := c.childrenReady && c.Unreachable == "" && c.target != nil && !c.target.Stale
	if !ready || c.track.IsWithdrawn(c.at) {
		return nil
	}
	return c.fleet.deleteFirst(ctx, c.obsolete)
}

// deleteFirst deletes the given children of one cluster, except the children that others among them depend on.
// A later call deletes those, once their dependents are gone.
func (f *fleet[C]) deleteFirst(ctx context.Context, children []C) error {
	for _, child := range f.parent.DeleteFirst(children) {
		if err := delivery.DeleteChild(ctx, f.client(), child); err != nil {
			return fmt.Errorf("delete %s %s: %w", f.settings.ChildKind, child.GetName(), err)
		}
	}
	return nil
}

// requestHealth asks the children to watch their health until the time at which the rollout needs it seen. A request
// restarts a child's job, so only a healthy cluster is asked, and only if no earlier request will do.
func (c *cluster[C]) requestHealth(ctx context.Context) error {
	if c.WantSeenAt.IsZero() || c.health != delivery.Ready {
		return nil
	}
	until := c.WantSeenAt
	if until.Before(c.rollout.Now) {
		until = c.rollout.Now
	}
	// The request is rounded up, so that the stored time is not earlier than the wanted one.
	request := labels.Set{v1alpha1.HealthRequestAnnotation: until.Add(time.Microsecond).UTC().Format(metav1.RFC3339Micro)}
	for _, child := range c.watchedChildren() {
		record := c.fleet.parent.Inspect(child).Health
		answered := record != nil && !timeOf(record.CheckedAt).Before(c.WantSeenAt)
		if answered || !release.HealthRequestOf(child).Before(c.WantSeenAt) {
			continue
		}
		if _, err := c.fleet.patch(ctx, child, request); err != nil {
			return err
		}
	}
	return nil
}
