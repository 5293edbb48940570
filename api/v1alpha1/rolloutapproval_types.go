package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutApprovalSpec names one commit for one wave.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an approval is immutable: create another"
// +kubebuilder:validation:XValidation:rule="self.url.matches('^(https?://|ssh://([^/@: ]+@)?)[^/@ ]+/[^ ]+$')",message="url must be https://, http:// or ssh:// with a host and a path, and no password"
type RolloutApprovalSpec struct {
	WavefrontRef WavefrontReference `json:"wavefrontRef"`

	// Wave names a wave of that Wavefront.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Wave string `json:"wave"`

	// URL is the repository's URL. Its HTTPS and SSH forms are equivalent.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// Commit is the full hash of the commit.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{40}$`
	Commit string `json:"commit"`
}

// WavefrontReference names a Wavefront.
type WavefrontReference struct {
	Name ObjectName `json:"name"`
}

// RolloutApproval lets a wave take a commit once the commit has passed the wave before. It is a kind of its own, so that
// an approver needs no right to change the Wavefront.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:printcolumn:name="Wavefront",type=string,JSONPath=`.spec.wavefrontRef.name`
// +kubebuilder:printcolumn:name="Wave",type=string,JSONPath=`.spec.wave`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.spec.commit`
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
