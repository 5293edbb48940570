package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BlueprintStatus reports the state of each layer or, for a Blueprint with a cluster selector, of the clusters.
type BlueprintStatus struct {
	CommonStatus `json:",inline"`

	// LastAppliedVersion names the sources, as name@ref, with which all layers were last Ready.
	// +optional
	LastAppliedVersion string `json:"lastAppliedVersion,omitempty"`

	// Layers are in the order in which they come up.
	// +listType=atomic
	// +optional
	Layers []LayerStatus `json:"layers,omitempty"`

	// Upgrade is set while an upgrade is running or is waiting for approval.
	// +optional
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`

	// Deadline is when the layers that are still not Ready count as failed.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`

	// LastFailure is the reason of the latest failure. It is cleared when the Blueprint is Ready again.
	// +optional
	LastFailure string `json:"lastFailure,omitempty"`

	// Health is kept for the fleet Blueprint that has created this object.
	// +optional
	Health *HealthRecord `json:"health,omitempty"`

	// Rollout summarizes the clusters of a cluster selector. Each cluster has a Blueprint of its own, whose status has the
	// other fields.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
}

// LayerState is the state of a layer on one cluster.
type LayerState string

// The states of a layer.
const (
	// LayerWaiting means that the layer waits for its source, for other layers, or for its turn to be deleted.
	LayerWaiting     LayerState = "Waiting"
	LayerProgressing LayerState = "Progressing"
	LayerReady       LayerState = "Ready"
	LayerFailed      LayerState = "Failed"
	// LayerSuspended means that someone else has suspended the layer's Kustomization on the spoke.
	LayerSuspended LayerState = "Suspended"
	// LayerRetired means that the layer is no longer in the spec, and has not been pruned yet.
	LayerRetired  LayerState = "Retired"
	LayerDeleting LayerState = "Deleting"
	// LayerKept means that the layer stays on the cluster when the Blueprint is deleted.
	LayerKept LayerState = "Kept"
)

// LayerStatus is the state of one layer on one cluster.
type LayerStatus struct {
	Name string `json:"name"`
	// +listType=atomic
	// +optional
	DependsOn []string   `json:"dependsOn,omitempty"`
	State     LayerState `json:"state"`

	// Message says what the layer is waiting for, or quotes the cause of its failure from Flux.
	// +optional
	Message string `json:"message,omitempty"`

	// Revision is the revision that the layer's source has fetched.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Objects is the number of objects in the inventory of the layer's Kustomization.
	// +optional
	Objects int32 `json:"objects,omitempty"`
}

// UpgradeStatus describes a change of the Blueprint's sources.
type UpgradeStatus struct {
	// To names the new sources, as name@ref.
	To string `json:"to"`

	// Prunes are the layers, Secrets and ConfigMaps that the upgrade has yet to delete, as kind/namespace/name.
	// +listType=atomic
	// +optional
	Prunes []string `json:"prunes,omitempty"`

	// Approval is the value to put in spec.approvedUpgrade. It is set while the upgrade waits for approval.
	// +optional
	Approval string `json:"approval,omitempty"`
}
