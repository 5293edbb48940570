package fanout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/internal/problem"
)

// resolveInputs is everything that the job that finds a parent's latest revision depends on. A change restarts the job.
type resolveInputs struct {
	uid types.UID
	// generation stands for the whole spec.
	generation int64
	// requestedAt is the value of the reconcile request annotation.
	requestedAt string
}

// resolved is the report of that job. It has either the latest revision or a problem.
type resolved struct {
	revision *revision.Revision
	problem  *problem.Problem
}

// resolve makes sure that the parent's job runs. It returns the job's last report, and whether that report is for the
// parent's current spec.
func (f *fleet[C]) resolve() (_ resolved, reported bool) {
	token, _ := meta.ReconcileAnnotationValue(f.object.GetAnnotations())
	inputs := resolveInputs{uid: f.object.GetUID(), generation: f.object.GetGeneration(), requestedAt: token}
	earlier := slices.DeleteFunc(slices.Collect(maps.Values(f.state.revisions)), func(r *revision.Revision) bool { return r == nil })
	work := resolveWork(f.parent.Resolver(earlier), f.reconciler.hub.DigestKey, f.owner, f.settings.Interval)
	return f.reconciler.jobs.Ensure(f.reconciler.lifetime, client.ObjectKeyFromObject(f.object), inputs, work)
}

// resolveWork returns work that finds the latest revision at each interval.
func resolveWork(
	resolve func(context.Context) (*revision.Revision, error), digestKey func(context.Context) ([]byte, error),
	owner revision.Owner, interval time.Duration,
) job.Work[resolved] {
	identify := func(ctx context.Context) (*revision.Revision, error) {
		key, err := digestKey(ctx)
		if err != nil {
			return nil, err
		}
		latest, err := resolve(ctx)
		if err != nil {
			return nil, err
		}
		return latest, latest.Identify(owner, key)
	}
	return func(ctx context.Context, _ resolved, report func(resolved)) {
		release.Repeat(ctx, interval, func() error {
			latest, err := identify(ctx)
			if err != nil {
				report(resolved{problem: problem.From(err, v1alpha1.FetchFailedReason)})
				return err
			}
			report(resolved{revision: latest})
			if latest.LacksInput() {
				// The children report what is missing. This only makes the job look again soon.
				return problem.New(v1alpha1.ValuesNotFoundReason, "an input is missing")
			}
			return nil
		})
	}
}

// storeRevision stores the latest revision, unless it is known to be stored and no child misses a revision.
func (f *fleet[C]) storeRevision(ctx context.Context, latest *revision.Revision) error {
	stored := f.state.revisions[latest.ID] != nil
	for child := range f.allChildren() {
		stored = stored && conditions.GetReason(child, meta.ReadyCondition) != v1alpha1.RevisionNotFoundReason
	}
	if stored {
		return nil
	}
	if err := f.reconciler.hub.Revisions.Put(ctx, f.owner, latest); err != nil {
		return err
	}
	f.state.revisions[latest.ID] = latest.WithoutInputs()
	return nil
}

// loadRevisions reads the revisions that the status and the children name, unless they are cached. A revision that is not
// stored is cached as nil.
func (f *fleet[C]) loadRevisions(ctx context.Context) error {
	for id := range f.namedRevisions() {
		if _, cached := f.state.revisions[id]; cached {
			continue
		}
		stored, err := f.reconciler.hub.Revisions.Get(ctx, f.owner, id)
		if _, gone := errors.AsType[*problem.Problem](err); gone {
			f.state.revisions[id] = nil
			continue
		}
		if err != nil {
			return err
		}
		f.state.revisions[id] = stored.WithoutInputs()
	}
	return nil
}

// namedRevisions returns the ids of the revisions in the parent's status, and of those that the children use.
func (f *fleet[C]) namedRevisions() sets.Set[string] {
	ids := sets.New[string]()
	for _, listed := range f.parent.Status().Revisions {
		ids.Insert(listed.ID)
	}
	for child := range f.allChildren() {
		ids.Insert(revisionsOf(child)...)
	}
	return ids.Delete("")
}

// revisionsOf returns the ids of the revisions that a child needs. Some of them may be empty.
func revisionsOf[C Child](child C) []string {
	ids := []string{child.GetAnnotations()[v1alpha1.RevisionAnnotation]}
	if ref := child.GetRevision(); ref != nil {
		ids = append(ids, string(ref.ID), string(ref.RolledBackFrom))
	}
	return ids
}

// pruneRevisions deletes all stored revisions except those to keep.
func (f *fleet[C]) pruneRevisions(ctx context.Context, keep sets.Set[string]) error {
	if f.state.kept != nil && f.state.kept.Equal(keep) {
		return nil
	}
	maps.DeleteFunc(f.state.revisions, func(id string, _ *revision.Revision) bool { return !keep.Has(id) })
	if err := f.reconciler.hub.Revisions.Prune(ctx, f.owner, keep); err != nil {
		return err
	}
	f.state.kept = keep
	return nil
}
