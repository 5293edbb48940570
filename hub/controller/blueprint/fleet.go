package blueprint

import (
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	delivery "tideway.dev/tideway/hub/controller/release"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// fanOut is one look at a Blueprint with a selector. It has the cache's own copies.
type fanOut struct {
	client   client.Client
	parent   *v1alpha1.Blueprint
	selected []*v1alpha1.ClusterProvider
	// stored are its children, by cluster.
	stored map[string]*v1alpha1.Blueprint
}

// spread keeps a Blueprint for each selected cluster. They come, change and go in turns.
func (r *reconciler) spread(ctx context.Context, b *v1alpha1.Blueprint) error {
	if r.Shard != shard.Default {
		return status.ErrOtherShard
	}
	ro, err := r.observe(ctx, b)
	if err != nil {
		return err
	}
	deleting := b.DeletionTimestamp != nil
	switch {
	case !deleting:
		err = rollout.Hold(ctx, r.Client, b)
	case len(ro.stored) == 0:
		return rollout.LetGo(ctx, r.Client, b)
	case b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyDelete:
		status.Progressing(b, "deleting")
		return ro.abandon(ctx, sets.KeySet(ro.stored))
	}
	if err == nil {
		err = ro.steer(ctx)
	}
	if err != nil {
		return err
	}
	// A slip in the selector must not look as if every cluster had left.
	if err := blueprint.Validate(b); err != nil || b.Spec.Suspend {
		if b.Spec.Suspend {
			err = errSuspended
		}
		setProblem(b, problem.From(err, v1alpha1.InvalidSelectorReason))
		return nil
	}
	members := ro.members()
	errs := []error{ro.advance(ctx, members)}
	if b.Status.Rollout == nil {
		b.Status.Rollout = &v1alpha1.RolloutStatus{}
	}
	errs = append(errs, ro.abandon(ctx, rollout.ListOrphans(b.Status.Rollout, sets.KeySet(ro.stored), ro.selected)))
	rollout.Summarize(b, b.Status.Rollout, members)
	b.Status.Upgrade = nil
	for _, m := range members {
		if !m.Behind && m.Cause != nil && m.Cause.Reason == v1alpha1.ApprovalRequiredReason && b.Status.Upgrade == nil {
			b.Status.Upgrade = ro.stored[m.Cluster].Status.Upgrade.DeepCopy()
		}
	}
	return errors.Join(errs...)
}

func (r *reconciler) observe(ctx context.Context, b *v1alpha1.Blueprint) (*fanOut, error) {
	var (
		providers v1alpha1.ClusterProviderList
		kept      v1alpha1.BlueprintList
	)
	tenant, policies, err := policy.LookupTenant(ctx, r.Client, b.Namespace)
	if err := errors.Join(err, r.Client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &kept, index.ChildrenOf(v1alpha1.BlueprintLabel, b), client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("list the clusters and their Blueprints: %w", err)
	}
	ro := &fanOut{
		client: r.Client, parent: b, selected: policy.Deliverable(*b.Spec.ClusterSelector, providers.Items, tenant, policies),
		stored: map[string]*v1alpha1.Blueprint{},
	}
	for i := range kept.Items {
		if child := &kept.Items[i]; child.Name == blueprint.ChildName(b.Name, child.GetClusterName()) && (b.DeletionTimestamp == nil || rollout.GoesWith(child, b)) {
			ro.stored[child.GetClusterName()] = child
		}
	}
	return ro, nil
}

// wanted returns the spec for a cluster.
func (ro *fanOut) wanted(cluster string) v1alpha1.BlueprintSpec {
	spec := *ro.parent.Spec.DeepCopy()
	spec.ClusterProviderRef, spec.ClusterSelector, spec.MaxConcurrent = &v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(cluster)}, nil, nil
	return spec
}

// steer passes on what needs no turn: suspension, the deletion policy, the approval and a request. After a write, the cache is behind.
func (ro *fanOut) steer(ctx context.Context) (err error) {
	b := ro.parent
	for _, provider := range ro.selected {
		stored := ro.stored[provider.Name]
		if stored == nil {
			continue
		}
		child := stored.DeepCopy()
		// One that is being orphaned, because its cluster had dropped out, must not be emptied if that comes back.
		if child.DeletionTimestamp == nil || b.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
			child.Spec.DeletionPolicy = b.Spec.DeletionPolicy
		}
		// A hook that has failed gets its fix.
		if child.DeletionTimestamp != nil && child.Spec.DeletionPolicy == b.Spec.DeletionPolicy && blueprint.Validate(b) == nil {
			child.Spec = ro.wanted(provider.Name)
		}
		child.Spec.Suspend, child.Spec.ApprovedUpgrade = b.Spec.Suspend, b.Spec.ApprovedUpgrade
		rollout.Adopt(b, v1alpha1.BlueprintKind, child)
		if equality.Semantic.DeepEqual(stored, child) {
			continue
		}
		if err := client.IgnoreNotFound(ro.client.Patch(ctx, child, client.MergeFrom(stored))); err != nil {
			return fmt.Errorf("patch Blueprint %s: %w", child.Name, err)
		}
		err = status.ErrNoNews
	}
	return err
}

func (ro *fanOut) members() (members []*rollout.Member) {
	deleting := ro.parent.DeletionTimestamp != nil
	for _, provider := range ro.selected {
		m, child := rollout.MemberOf(provider), ro.stored[provider.Name]
		m.Behind = child == nil
		if m.Behind && deleting {
			continue
		} else if members = append(members, m); m.Behind {
			continue
		}
		leaving := child.DeletionTimestamp != nil
		m.Health, m.Cause = rollout.HealthOf(child)
		if leaving && m.Health <= rollout.Suspended {
			m.Health, m.Cause = rollout.Progressing, problem.New(meta.ProgressingReason, "deleting")
		}
		m.Behind = !leaving && (deleting || !equality.Semantic.DeepEqual(child.Spec, ro.wanted(provider.Name)))
		m.Troubled = m.Health >= rollout.Failing || m.Health == rollout.Progressing && child.Status.LastFailure != ""
		m.Broken = !deleting && (child.Status.LastFailure != "" || child.Status.Deadline != nil)
		if deleting && m.Obstacle != nil {
			m.Obstacle = delivery.WithWayOut(m.Obstacle)
		}
	}
	return members
}

// advance gives the clusters that are due their turn.
func (ro *fanOut) advance(ctx context.Context, members []*rollout.Member) error {
	for _, m := range rollout.Next(members, ro.parent.Spec.MaxConcurrent) {
		m.Start()
		switch err := ro.write(ctx, m.Cluster); {
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
			// The cache is behind, and wakes the parent when it has caught up.
		case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || errors.Is(err, errNameTaken):
			m.Health, m.Cause = rollout.Stalled, problem.New(v1alpha1.InvalidDeclarationReason, "Blueprint %s: %s", blueprint.ChildName(ro.parent.Name, m.Cluster), phrase.Cause(err))
		case err != nil:
			return fmt.Errorf("write the Blueprint for cluster %s: %w", m.Cluster, err)
		}
	}
	return nil
}

var errNameTaken = errors.New("it is someone else's: delete it, or name this one otherwise")

func (ro *fanOut) write(ctx context.Context, cluster string) error {
	b, child := ro.parent, ro.stored[cluster].DeepCopy()
	if child == nil {
		child = &v1alpha1.Blueprint{Spec: ro.wanted(cluster), ObjectMeta: metav1.ObjectMeta{
			Namespace: b.Namespace, Name: blueprint.ChildName(b.Name, cluster), Labels: map[string]string{v1alpha1.BlueprintLabel: b.Name},
		}}
		var other v1alpha1.Blueprint
		if ro.client.Get(ctx, client.ObjectKeyFromObject(child), &other) == nil && other.Labels[v1alpha1.BlueprintLabel] != b.Name {
			return errNameTaken
		}
		rollout.Adopt(b, v1alpha1.BlueprintKind, child)
		return ro.client.Create(ctx, child)
	}
	// It goes down by the newest spec, but must not come up by it first. Steering resumes it.
	child.Spec = ro.wanted(cluster)
	child.Spec.Suspend = b.DeletionTimestamp != nil
	if err := ro.client.Update(ctx, child); err != nil || b.DeletionTimestamp == nil {
		return err
	}
	return rollout.Delete(ctx, ro.client, child)
}

func (ro *fanOut) abandon(ctx context.Context, clusters sets.Set[string]) error {
	for cluster := range clusters {
		child := ro.stored[cluster]
		if err := rollout.Abandon(ctx, ro.client, child, child.Spec.DeletionPolicy); err != nil {
			return fmt.Errorf("orphan Blueprint %s: %w", child.Name, err)
		}
	}
	return nil
}
