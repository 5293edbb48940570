package v1alpha1

import (
	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RequesterAdmissionName is the name of the chart's MutatingWebhookConfiguration, which sets spec.requestedBy of a
// CommitRequest, and of the ValidatingAdmissionPolicy and its binding, which accept no other name than the creator's.
const RequesterAdmissionName = "tideway-commit-requests"

// CommitRequestSpec says which target's commit window to close, when, and with which commit message.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a CommitRequest is immutable: create another"
type CommitRequestSpec struct {
	// TargetRef names a GitTarget in the same namespace.
	TargetRef GitTargetReference `json:"targetRef"`

	// Message is the commit's message. Omitted: the GitProvider's template gives it.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`

	// CloseDelaySeconds keeps the window open for this long after the request was created.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=300
	// +optional
	CloseDelaySeconds int32 `json:"closeDelaySeconds,omitempty"`

	// RequestedBy is the user who has created the request. Admission sets it, and accepts no other name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
}

// CommitRequestStatus reports the outcome of a request.
type CommitRequestStatus struct {
	CommonStatus `json:",inline"`

	// CreatedRevision is the request's first resourceVersion. Requests on one target are served in that order.
	// +optional
	CreatedRevision string `json:"createdRevision,omitempty"`

	// Branch is the target's branch.
	// +optional
	Branch string `json:"branch,omitempty"`

	// SHA is the id of the commit. It is set once the Git host has accepted the commit.
	// +optional
	SHA string `json:"sha,omitempty"`
}

// CommitRequest commits its creator's pending changes on a GitTarget now, with a message.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="SHA",type=string,JSONPath=`.status.sha`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type CommitRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CommitRequestSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CommitRequestStatus `json:"status,omitempty"`
}

// Finished reports whether the request has its final status.
func (in *CommitRequest) Finished() bool {
	ready := apimeta.FindStatusCondition(in.Status.Conditions, meta.ReadyCondition)
	return ready != nil && ready.Status != metav1.ConditionUnknown
}

// GetConditions returns the status conditions.
func (in *CommitRequest) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *CommitRequest) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *CommitRequest) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// CommitRequestList is a list of CommitRequests.
// +kubebuilder:object:root=true
type CommitRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CommitRequest `json:"items"`
}
