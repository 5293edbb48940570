package v1alpha1

import (
	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations through which a person confirms a risky step.
const (
	// AcceptClusterIDAnnotation on a ClusterProvider accepts a rebuilt cluster. Its value is the id of the new cluster.
	AcceptClusterIDAnnotation = "tideway.dev/accept-cluster-id"
	// ApprovePruneAnnotation on a GitTarget approves the held deletes. The PruneHeld condition gives the value to set.
	ApprovePruneAnnotation = "tideway.dev/approve-prune"
)

// Labels that Tideway reads or sets.
const (
	// ShardLabel on a ClusterProvider names the shard that runs it and its targets.
	ShardLabel = "tideway.dev/shard"
	// DiscoveredByLabel is on the ClusterProviders that the hub has created. It names the source of discovery, such as Cluster
	// API.
	DiscoveredByLabel = "tideway.dev/discovered-by"
	// FleetTargetLabel is on the targets and rules that a FleetTarget creates, and holds the FleetTarget's name.
	FleetTargetLabel = "tideway.dev/fleet-target"
)

// DefaultShard runs the clusters without a ShardLabel, and the kinds that concern the whole fleet.
const DefaultShard = "default"

// Wildcard stands for every resource, group, version or admitted namespace in a rule.
const Wildcard = "*"

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName string

// ObjectName is the name of a Kubernetes object in a reference.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ObjectName string

// NamespaceMatcher admits the namespaces that it names and those that its selector matches.
// An empty matcher admits nothing; an empty selector admits everything.
type NamespaceMatcher struct {
	// Names lists admitted namespaces. They need not exist yet.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	// +optional
	Names []NamespaceName `json:"names,omitempty"`

	// Selector admits namespaces by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// SecretReference names a Secret in the namespace of the referring object.
type SecretReference struct {
	// +kubebuilder:validation:Enum=""
	// +optional
	Group string `json:"group,omitempty"`

	// +kubebuilder:validation:Enum=Secret
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the Secret.
	Name ObjectName `json:"name"`
}

// CommonStatus is the part of the status that every kind has.
type CommonStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions say whether the object works, and if not, why.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	meta.ReconcileRequestStatus `json:",inline"`
}

// StreamsStatus counts the watched types by their state.
type StreamsStatus struct {
	// Summary is "ready/total".
	Summary string `json:"summary"`
	// Total is the number of watched types.
	Total int32 `json:"total"`
	// Ready types are watched, and their first list is in Git.
	Ready int32 `json:"ready"`
	// Replaying types are being listed, or their list is on its way to Git.
	Replaying int32 `json:"replaying"`
	// Blocked types cannot be read in at least one selected namespace.
	Blocked int32 `json:"blocked"`
}
