package blueprint

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
)

// recoveryTime allows for Flux to retry a failed layer, and for its workloads to start. Until then Flux shows the old failure.
const recoveryTime = 3 * time.Minute

// fleetBlueprint implements fanout.Parent for a Blueprint with a cluster selector. It has one child for each cluster.
type fleetBlueprint struct {
	parent   *v1alpha1.Blueprint
	cache    client.Reader
	resolver RevisionResolver
}

// AsParent returns a Blueprint with a cluster selector as package fanout needs it. Its children are listed from cache.
func AsParent(b *v1alpha1.Blueprint, cache client.Reader, resolver RevisionResolver) fanout.Parent[*v1alpha1.Blueprint] {
	return fleetBlueprint{parent: b, cache: cache, resolver: resolver}
}

func (f fleetBlueprint) Object() status.Conditioned { return f.parent }

func (f fleetBlueprint) Status() *v1alpha1.RolloutStatus {
	f.parent.Status.Rollout = cmp.Or(f.parent.Status.Rollout, &v1alpha1.RolloutStatus{})
	return f.parent.Status.Rollout
}

func (f fleetBlueprint) Settings() fanout.Settings {
	spec := f.parent.Spec
	settings := fanout.Settings{
		Kind: v1alpha1.BlueprintKind, ChildKind: v1alpha1.BlueprintKind, Label: v1alpha1.BlueprintLabel,
		Waves: spec.Waves, MaxConcurrent: spec.MaxConcurrent, OnFailure: spec.OnFailure, Suspend: spec.Suspend,
		Orphan: spec.DeletionPolicy != v1alpha1.DeletionPolicyDelete, Interval: spec.Interval.Duration(), RecoveryTime: recoveryTime,
	}
	for _, source := range spec.Sources {
		if interval := source.Interval.Duration(); interval > 0 && NeedsResolving(source) {
			settings.Interval = min(settings.Interval, interval)
		}
	}
	return settings
}

func (f fleetBlueprint) Validate() error { return Validate(f.parent) }

func (f fleetBlueprint) Select(
	providers []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy,
) []*v1alpha1.ClusterProvider {
	return policy.Deliverable(*f.parent.Spec.ClusterSelector, providers, tenant, policies)
}

func (f fleetBlueprint) Children(ctx context.Context) (children []*v1alpha1.Blueprint, _ error) {
	var labelled v1alpha1.BlueprintList
	err := f.cache.List(ctx, &labelled, index.ChildrenOf(v1alpha1.BlueprintLabel, f.parent), client.UnsafeDisableDeepCopy)
	for i := range labelled.Items {
		// A copy of a child under another name has the label too, but is not a child.
		if child := &labelled.Items[i]; child.Name == ChildName(f.parent.Name, child.GetClusterName()) {
			children = append(children, child)
		}
	}
	return children, err
}

func (f fleetBlueprint) Resolver(earlier []*revision.Revision) func(context.Context) (*revision.Revision, error) {
	namespace, spec := f.parent.Namespace, platformOf(f.parent.Spec)
	return func(ctx context.Context) (*revision.Revision, error) {
		return f.resolver.resolve(ctx, namespace, spec, earlier)
	}
}

func (f fleetBlueprint) SuspendsPartOf(*revision.Revision) bool { return false }

func (f fleetBlueprint) Desired(r *revision.Revision, provider *v1alpha1.ClusterProvider) ([]*v1alpha1.Blueprint, error) {
	child := &v1alpha1.Blueprint{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.parent.Namespace,
			Name:      ChildName(f.parent.Name, provider.Name),
			Labels:    map[string]string{v1alpha1.BlueprintLabel: f.parent.Name},
		},
		Spec: *r.Blueprint.DeepCopy(),
	}
	child.Spec.ClusterProviderRef = &v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(provider.Name)}
	return []*v1alpha1.Blueprint{child}, nil
}

func (f fleetBlueprint) Obsolete(_, _ []*v1alpha1.Blueprint) []*v1alpha1.Blueprint { return nil }

func (f fleetBlueprint) DeleteFirst(children []*v1alpha1.Blueprint) []*v1alpha1.Blueprint {
	return children
}

func (f fleetBlueprint) Inspect(child *v1alpha1.Blueprint) fanout.ChildState {
	failure := child.Status.LastFailure
	return fanout.ChildState{
		Suspended: child.Spec.Suspend, DeletionPolicy: child.Spec.DeletionPolicy, Health: child.Status.Health,
		// A child has a deadline for as long as its layers are on their way to Ready.
		Unverified: failure != "" && failure != v1alpha1.ClusterNotReadyReason || child.Status.Deadline != nil,
		Blameless:  hasOnlyFailedToRefetch(child.Status.Layers),
	}
}

// hasOnlyFailedToRefetch reports whether some layers have failed, and each only because its source could not fetch again what
// it already has, as when a registry is down.
func hasOnlyFailedToRefetch(layers []v1alpha1.LayerStatus) bool {
	failed := slices.DeleteFunc(slices.Clone(layers), func(layer v1alpha1.LayerStatus) bool { return layer.State != v1alpha1.LayerFailed })
	return len(failed) > 0 && !slices.ContainsFunc(failed, func(layer v1alpha1.LayerStatus) bool {
		// judgeLayer starts the failure of a source with the source's kind.
		kind, _, _ := strings.Cut(layer.Message, " ")
		return layer.Revision == "" || kind != gitKind.Kind && kind != ociKind.Kind
	})
}

func (f fleetBlueprint) SameSpec(stored, desired *v1alpha1.Blueprint) bool {
	return equality.Semantic.DeepEqual(platformOf(stored.Spec), platformOf(desired.Spec))
}

func (f fleetBlueprint) SetSpec(child, desired *v1alpha1.Blueprint) {
	spec := desired.Spec
	spec.DeletionPolicy = child.Spec.DeletionPolicy
	child.Spec = spec
}

func (f fleetBlueprint) ApplySettings(child *v1alpha1.Blueprint, own, latest *revision.Revision) {
	spec := f.parent.Spec
	deleting := child.DeletionTimestamp != nil
	// A child that is being deleted can only change its policy to Orphan. It may be in the middle of being orphaned
	// because its cluster was deselected, and must not start to uninstall when the cluster is selected again.
	if !deleting || spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		child.Spec.DeletionPolicy = spec.DeletionPolicy
	}
	if deleting && child.Spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete && f.mayRunSpec(own, latest) {
		f.prepareTeardown(child)
	}
	child.Spec.Suspend = spec.Suspend
	child.Spec.ApprovedUpgrade = spec.ApprovedUpgrade
}

// mayRunSpec reports whether a cluster with the revision own may be torn down with the parent's current spec. A spec that the
// rollout has yet to bring to the cluster is not used, but an edit during the parent's deletion is.
func (f fleetBlueprint) mayRunSpec(own, latest *revision.Revision) bool {
	if f.Validate() != nil || f.parent.DeletionTimestamp == nil {
		return false
	}
	return latest == nil || own == latest || !equality.Semantic.DeepEqual(platformOf(f.parent.Spec), *latest.Blueprint)
}

// prepareTeardown gives a child that is being deleted the parent's current spec. No revision reaches such a child, but its
// teardown may need a fix, such as for a failing hook. A source that the spec has not moved stays at its commit.
func (f fleetBlueprint) prepareTeardown(child *v1alpha1.Blueprint) {
	before := child.Spec
	child.Spec = platformOf(f.parent.Spec)
	child.Spec.ClusterProviderRef, child.Spec.DeletionPolicy, child.Spec.Revision = before.ClusterProviderRef, before.DeletionPolicy, before.Revision
	if before.Revision == nil {
		return
	}
	child.Spec.Revision.Sources = slices.DeleteFunc(child.Spec.Revision.Sources, func(resolved v1alpha1.ResolvedSource) bool {
		old, current := sourceNamed(before, resolved.Name), sourceNamed(child.Spec, resolved.Name)
		return old.URL != current.URL || old.Ref != current.Ref
	})
}

func sourceNamed(spec v1alpha1.BlueprintSpec, name string) v1alpha1.BlueprintSource {
	if i := slices.IndexFunc(spec.Sources, func(source v1alpha1.BlueprintSource) bool { return source.Name == name }); i >= 0 {
		return spec.Sources[i]
	}
	return v1alpha1.BlueprintSource{}
}

// Report shows the first upgrade for whose approval a child waits, because that approval is given on the parent.
func (f fleetBlueprint) Report(_ *revision.Revision, children []*v1alpha1.Blueprint) {
	f.parent.Status.Upgrade = nil
	i := slices.IndexFunc(children, func(child *v1alpha1.Blueprint) bool {
		return status.ReadyIsCurrent(child) && conditions.GetReason(child, meta.ReadyCondition) == v1alpha1.ApprovalRequiredReason
	})
	if i >= 0 {
		f.parent.Status.Upgrade = children[i].Status.Upgrade.DeepCopy()
	}
}
