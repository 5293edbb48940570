package fanout

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
)

// Child is a ModuleRelease or a per-cluster Blueprint.
type Child interface {
	comparable
	status.Conditioned
	GetClusterName() string
	GetRevision() *v1alpha1.RevisionReference
	SetRevision(*v1alpha1.RevisionReference)
}

// Settings are the parts of a parent that steer its rollout. A change of them is no new revision.
type Settings struct {
	Kind string
	// ChildKind names the children in messages, and Label is their label that holds the parent's name.
	ChildKind, Label string

	Waves         []v1alpha1.Wave
	MaxConcurrent *intstr.IntOrString
	OnFailure     v1alpha1.FailurePolicy
	Suspend       bool
	// Orphan is true if deleting the parent leaves everything on the clusters.
	Orphan bool
	// Interval is how often the hub looks for a new revision.
	Interval time.Duration
	// RecoveryTime is how long a child may go on reporting an earlier failure after it has been given the fix.
	RecoveryTime time.Duration
}

// ChildState is what a rollout has to know about a child, besides its conditions.
type ChildState struct {
	// Subject starts a message about the child, as in "module web: ". It may be empty.
	Subject        string
	Suspended      bool
	DeletionPolicy v1alpha1.DeletionPolicy
	Health         *v1alpha1.HealthRecord
	// Unverified is true if the child's last change has not been seen to succeed. If its cluster is unreachable, that change
	// may be the cause.
	Unverified bool
	// Blameless is true if the child's failure says nothing against its revision, whatever the reason of that failure is.
	Blameless bool
}

// Parent is a BundleRelease or a fleet Blueprint, with what is particular to its kind. Only Resolve and Children make requests.
type Parent[C Child] interface {
	// Object returns the parent itself, and Status the part of its status that this package keeps.
	Object() status.Conditioned
	Status() *v1alpha1.RolloutStatus
	Settings() Settings
	// Validate returns a *problem.Problem if the spec is wrong.
	Validate() error
	// Select returns the clusters that the parent goes to, sorted by name.
	Select(providers []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy) []*v1alpha1.ClusterProvider
	// Children lists the children from the cache. They must not be changed.
	Children(ctx context.Context) ([]C, error)

	// Resolver returns a function that finds the parent's latest revision, without its id. The function outlives the
	// reconcile, and so must not use the parent itself. earlier are the stored revisions, without their inputs.
	Resolver(earlier []*revision.Revision) func(context.Context) (*revision.Revision, error)
	// Desired returns the children that a revision wants on a cluster, each after the children that it depends on.
	// A child that is returned as suspended is not written.
	Desired(r *revision.Revision, provider *v1alpha1.ClusterProvider) ([]C, error)
	// SuspendsPartOf reports whether the current spec suspends something that a revision runs.
	SuspendsPartOf(r *revision.Revision) bool
	// Obsolete returns the existing children of a cluster that may be deleted once the desired children are Ready.
	Obsolete(existing, desired []C) []C
	// DeleteFirst returns those of a cluster's children that no other among them depends on.
	DeleteFirst(children []C) []C

	Inspect(child C) ChildState
	// SameSpec compares two children, apart from their revisions and the fields that ApplySettings sets.
	SameSpec(stored, desired C) bool
	// SetSpec gives a child the desired spec, apart from the fields that ApplySettings sets.
	SetSpec(child, desired C)
	// ApplySettings gives a child what does not wait for a turn, such as suspension and the deletion policy. own is the
	// revision of the child's cluster. It and latest are nil if they are not known.
	ApplySettings(child C, own, latest *revision.Revision)

	// Report sets the rest of the status. latest is nil while no cluster is selected. children are those on the selected clusters.
	Report(latest *revision.Revision, children []C)
}
