package bundlerelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// steer passes on what needs no turn: suspension, the deletion policy and a request. After a write, the cache is behind.
func (r *reconciler) steer(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) (err error) {
	for _, provider := range seen.selected {
		for _, stored := range seen.releases[provider.Name] {
			child := stored.DeepCopy()
			bundle.Steer(b, child)
			rollout.Adopt(b, v1alpha1.BundleReleaseKind, child)
			if equality.Semantic.DeepEqual(stored, child) {
				continue
			}
			if err := client.IgnoreNotFound(r.client.Patch(ctx, child, client.MergeFrom(stored))); err != nil {
				return fmt.Errorf("patch ModuleRelease %s: %w", child.Name, err)
			}
			err = status.ErrNoNews
		}
	}
	return err
}

// advance gives a cluster its turn if it is due, and goes on with a removal that has begun there.
func (r *reconciler) advance(ctx context.Context, m *member, due []*rollout.Member) error {
	unwanted := m.unwanted()
	if !slices.Contains(due, m.Member) {
		if slices.ContainsFunc(unwanted, isLeaving) {
			return r.remove(ctx, unwanted)
		}
		return nil
	}
	m.Start()
	changed := false
	// A dependency changes first, so no dependent takes its old state for Ready.
	for _, want := range m.wanted {
		if !m.lacks(want) {
			continue
		}
		changed = true
		switch err := r.write(ctx, m.stored[want.Name], want); {
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
			// The cache is behind, and wakes the bundle when it has caught up.
			return nil
		case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || errors.Is(err, errNameTaken):
			m.Health, m.Cause = rollout.Stalled, problem.New(v1alpha1.InvalidDeclarationReason, "ModuleRelease %s: %s", want.Name, phrase.Cause(err))
			return nil
		case err != nil:
			return fmt.Errorf("write ModuleRelease %s: %w", want.Name, err)
		}
	}
	if changed {
		return nil
	}
	return r.remove(ctx, unwanted)
}

var errNameTaken = errors.New("it is not this bundle's: delete it, or name the bundle otherwise")

func (r *reconciler) write(ctx context.Context, stored, want *v1alpha1.ModuleRelease) error {
	if stored != nil {
		child := stored.DeepCopy()
		child.Spec = want.Spec
		return r.client.Update(ctx, child)
	}
	var other v1alpha1.ModuleRelease
	if r.client.Get(ctx, client.ObjectKeyFromObject(want), &other) == nil && other.Labels[v1alpha1.BundleLabel] != want.Labels[v1alpha1.BundleLabel] {
		return errNameTaken
	}
	return r.client.Create(ctx, want)
}

// remove deletes those of a cluster's releases that none of the others needs.
func (r *reconciler) remove(ctx context.Context, releases []*v1alpha1.ModuleRelease) error {
	needed := release.Needed(releases)
	for _, child := range releases {
		if needed.Has(child.Name) {
			continue
		}
		if err := rollout.Delete(ctx, r.client, child); err != nil {
			return fmt.Errorf("delete ModuleRelease %s: %w", child.Name, err)
		}
	}
	return nil
}

func (r *reconciler) abandon(ctx context.Context, seen observation, clusters sets.Set[string]) error {
	for cluster := range clusters {
		for _, child := range seen.releases[cluster] {
			if err := rollout.Abandon(ctx, r.client, child, child.Spec.DeletionPolicy); err != nil {
				return fmt.Errorf("orphan ModuleRelease %s: %w", child.Name, err)
			}
		}
	}
	return nil
}

// finalize empties all selected clusters at once, each in the reverse order of its modules.
func (r *reconciler) finalize(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) error {
	for cluster, releases := range seen.releases {
		maps.DeleteFunc(releases, func(_ string, child *v1alpha1.ModuleRelease) bool { return !rollout.GoesWith(child, b) })
		if len(releases) == 0 {
			delete(seen.releases, cluster)
		}
	}
	if len(seen.releases) == 0 {
		return rollout.LetGo(ctx, r.client, b)
	}
	// A slip in the selector must not look as if every cluster had left.
	if _, err := metav1.LabelSelectorAsSelector(&b.Spec.ClusterSelector); err != nil && b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyOrphan {
		status.Stalled(b, problem.New(v1alpha1.InvalidSelectorReason, "spec.clusterSelector: %s: correct it, or set spec.deletionPolicy to Orphan", phrase.Cause(err)))
		return nil
	}
	if err := cmp.Or(r.steer(ctx, b, seen), r.abandon(ctx, seen, rollout.Departed(sets.KeySet(seen.releases), seen.selected))); err != nil {
		return err
	}
	worst, cause := rollout.Progressing, problem.New(meta.ProgressingReason, "deleting from %s", phrase.Count(len(seen.releases), "cluster"))
	for _, provider := range seen.selected {
		releases := slices.SortedFunc(maps.Values(seen.releases[provider.Name]), func(a, b *v1alpha1.ModuleRelease) int { return cmp.Compare(a.Name, b.Name) })
		if err := r.remove(ctx, releases); err != nil {
			return err
		}
		for _, child := range releases {
			health, p := rollout.HealthOf(child)
			if health == rollout.Suspended {
				health = rollout.Failing
			}
			if isLeaving(child) && health > worst {
				worst, cause = health, problem.New(p.Reason, "cluster %s: module %s: %s", provider.Name, child.Spec.ReleaseName, p.Message)
			}
		}
	}
	rollout.Report(b, worst, cause)
	return nil
}
