package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterPolicySpec states grants once for many clusters.
type ClusterPolicySpec struct {
	// ClusterSelector selects ClusterProviders by their labels. {} selects them all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Grants are added to the grants of each selected ClusterProvider.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Grants []Grant `json:"grants,omitempty"`

	// Delivery is added to spec.delivery of each selected ClusterProvider.
	// +optional
	Delivery Delivery `json:"delivery,omitzero"`

	// Suspend withdraws the policy's grants and its delivery permissions.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ClusterPolicyStatus says how many clusters a policy applies to.
type ClusterPolicyStatus struct {
	CommonStatus `json:",inline"`

	// Clusters is the number of ClusterProviders that the policy applies to.
	// +kubebuilder:default=0
	// +optional
	Clusters int32 `json:"clusters"`
}

// ClusterPolicy adds grants to every ClusterProvider that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterPolicySpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ClusterPolicyStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *ClusterPolicy) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *ClusterPolicy) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *ClusterPolicy) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// ClusterPolicyList is a list of ClusterPolicies.
// +kubebuilder:object:root=true
type ClusterPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterPolicy `json:"items"`
}
