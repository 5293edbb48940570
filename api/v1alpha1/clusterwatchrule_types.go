package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterWatchRuleSpec selects cluster-scoped objects for a target.
type ClusterWatchRuleSpec struct {
	// TargetRef names a GitTarget.
	TargetRef NamespacedGitTargetReference `json:"targetRef"`

	// Rules select the objects. An object is mirrored if any of them selects it.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Rules []ClusterResourceRule `json:"rules"`

	// Suspend stops mirroring the objects that no other rule selects. Their files stay.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ClusterResourceRule selects cluster-scoped objects by type.
type ClusterResourceRule struct {
	ResourceRule `json:",inline"`

	// Scope can only be Cluster. Namespaced types belong in a WatchRule.
	// +kubebuilder:validation:Enum=Cluster
	// +optional
	Scope string `json:"scope,omitempty"`
}

// ClusterWatchRule selects cluster-scoped objects for a GitTarget.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target Namespace",type=string,JSONPath=`.spec.targetRef.namespace`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name="Streams",type=string,JSONPath=`.status.streams.summary`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterWatchRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterWatchRuleSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status RuleStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *ClusterWatchRule) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *ClusterWatchRule) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *ClusterWatchRule) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// ClusterWatchRuleList is a list of ClusterWatchRules.
// +kubebuilder:object:root=true
type ClusterWatchRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterWatchRule `json:"items"`
}
