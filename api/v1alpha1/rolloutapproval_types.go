package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RestoredAnnotation marks a RolloutApproval or a ReleaseApproval that is created from a backup. Admission leaves its
// spec.givenBy as it is, and accepts the approval only from a user who may remove the admission policy anyway.
const RestoredAnnotation = "tideway.dev/restored"

// ApprovalAction is what a RolloutApproval or a ReleaseApproval does to its revision.
// +kubebuilder:validation:Enum=Approve;Reject;Expedite;Retry
type ApprovalAction string

// The actions.
const (
	// ActionApprove lets one wave take the revision.
	ActionApprove ApprovalAction = "Approve"
	// ActionReject withdraws the revision from every wave, and takes the clusters that run it back.
	ActionReject ApprovalAction = "Reject"
	// ActionExpedite lets the revision skip the soaks and the windows, but neither the checks nor an approval.
	ActionExpedite ApprovalAction = "Expedite"
	// ActionRetry offers a withdrawn revision to the first wave again.
	ActionRetry ApprovalAction = "Retry"
)

// RolloutApprovalSpec names one commit, and says what may happen to it.
// +kubebuilder:validation:XValidation:rule="has(self.wave) == (!has(self.action) || self.action == 'Approve')",message="the action Approve needs a wave, and the other actions apply to all waves"
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an approval is immutable: create another"
// +kubebuilder:validation:XValidation:rule="self.url.matches('^((https?|oci)://|ssh://([^/@: ]+@)?)[^/@ ]+/[^ ]+$')",message="url must be https://, http://, ssh:// or oci:// with a host and a path, and no password"
type RolloutApprovalSpec struct {
	WavefrontRef WavefrontReference `json:"wavefrontRef"`

	// Wave names the wave that may take the commit. Only the action Approve has it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Wave string `json:"wave,omitempty"`

	// URL is the repository's URL. Its HTTPS and SSH forms are equivalent.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// Commit is the full hash of the commit or, for an OCI repository, the digest.
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:Pattern=`^([0-9a-f]{40}|sha256:[0-9a-f]{64})$`
	Commit string `json:"commit"`

	// Action is what the approval does. Omitted: Approve.
	// +optional
	Action ApprovalAction `json:"action,omitempty"`

	// GivenBy is the name of the user who has created the approval. Admission refuses any other name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	GivenBy string `json:"givenBy,omitempty"`
}

// WavefrontReference names a Wavefront.
type WavefrontReference struct {
	Name ObjectName `json:"name"`
}

// RolloutApproval lets a wave of a Wavefront take a commit, or rejects, expedites or retries the commit. It is a kind of
// its own, so that an approver needs no right to change the Wavefront.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:printcolumn:name="Wavefront",type=string,JSONPath=`.spec.wavefrontRef.name`
// +kubebuilder:printcolumn:name="Wave",type=string,JSONPath=`.spec.wave`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.spec.commit`
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name="By",type=string,JSONPath=`.spec.givenBy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RolloutApproval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutApprovalSpec `json:"spec"`
}

// RolloutApprovalList is a list of RolloutApprovals.
// +kubebuilder:object:root=true
type RolloutApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RolloutApproval `json:"items"`
}
