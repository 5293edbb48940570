package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BlueprintStatus says how the layers do or, with a selector, the clusters.
type BlueprintStatus struct {
	CommonStatus `json:",inline"`

	// LastAppliedVersion names the sources, as name@ref, with which all layers were last Ready.
	// +optional
	LastAppliedVersion string `json:"lastAppliedVersion,omitempty"`

	// Layers are in the order in which they come up.
	// +listType=atomic
	// +optional
	Layers []LayerStatus `json:"layers,omitempty"`

	// Upgrade is set while one waits or runs.
	// +optional
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`

	// Deadline is when the layers that are on their way count as failed.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`

	// LastFailure is the reason of the last one, until the Blueprint is Ready again.
	// +optional
	LastFailure string `json:"lastFailure,omitempty"`

	// Rollout sums up the clusters of a selector. Each has a Blueprint of its own, with the other fields.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
}

// LayerState is how a layer does.
type LayerState string

// The states of a layer.
const (
	// LayerWaiting is for its source, for other layers or for its turn to go.
	LayerWaiting     LayerState = "Waiting"
	LayerProgressing LayerState = "Progressing"
	LayerReady       LayerState = "Ready"
	LayerFailed      LayerState = "Failed"
	// LayerSuspended has been suspended on the spoke by someone else.
	LayerSuspended LayerState = "Suspended"
	// LayerRetired is no longer declared, and yet to be pruned.
	LayerRetired  LayerState = "Retired"
	LayerDeleting LayerState = "Deleting"
	// LayerKept will outlive the Blueprint.
	LayerKept LayerState = "Kept"
)

// LayerStatus is one layer on one cluster.
type LayerStatus struct {
	Name string `json:"name"`
	// +listType=atomic
	// +optional
	DependsOn []string   `json:"dependsOn,omitempty"`
	State     LayerState `json:"state"`

	// Message says what it waits for, or has Flux's cause of its failure.
	// +optional
	Message string `json:"message,omitempty"`

	// Revision is the one that its source has fetched.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Objects is the size of its inventory.
	// +optional
	Objects int32 `json:"objects,omitempty"`
}

// UpgradeStatus is a change of the sources.
type UpgradeStatus struct {
	// To names the new sources, as name@ref.
	To string `json:"to"`

	// Prunes are the layers, Secrets and ConfigMaps that are yet to go, as kind/namespace/name.
	// +listType=atomic
	// +optional
	Prunes []string `json:"prunes,omitempty"`

	// Approval is the value for spec.approvedUpgrade, while the upgrade waits for it.
	// +optional
	Approval string `json:"approval,omitempty"`
}
