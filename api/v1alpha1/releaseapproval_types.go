package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReleaseApprovalSpec names one revision, and says what may happen to it.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an approval is immutable: create another"
// +kubebuilder:validation:XValidation:rule="has(self.wave) == (!has(self.action) || self.action == 'Approve')",message="the action Approve needs a wave, and the other actions apply to all waves"
type ReleaseApprovalSpec struct {
	ReleaseRef FleetReleaseReference `json:"releaseRef"`

	// Wave names the wave that may take the revision. Only the action Approve has it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Wave string `json:"wave,omitempty"`

	// Revision is the id of the revision, from the status of the BundleRelease or the Blueprint.
	Revision RevisionID `json:"revision"`

	// Action is what the approval does. Omitted: Approve.
	// +optional
	Action ApprovalAction `json:"action,omitempty"`

	// GivenBy is the name of the user who has created the approval. Admission refuses any other name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	GivenBy string `json:"givenBy,omitempty"`
}

// FleetReleaseReference names a BundleRelease or a fleet Blueprint in the same namespace.
type FleetReleaseReference struct {
	// +kubebuilder:validation:Enum=BundleRelease;Blueprint
	Kind string     `json:"kind"`
	Name ObjectName `json:"name"`
}

// ReleaseApproval lets a wave of a BundleRelease or a Blueprint take a revision, or rejects, expedites or retries the
// revision. It is a kind of its own, so that an approver needs no right to change the release.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.releaseRef.kind`
// +kubebuilder:printcolumn:name="Release",type=string,JSONPath=`.spec.releaseRef.name`
// +kubebuilder:printcolumn:name="Wave",type=string,JSONPath=`.spec.wave`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name="By",type=string,JSONPath=`.spec.givenBy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ReleaseApproval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ReleaseApprovalSpec `json:"spec"`
}

// ReleaseApprovalList is a list of ReleaseApprovals.
// +kubebuilder:object:root=true
type ReleaseApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ReleaseApproval `json:"items"`
}
