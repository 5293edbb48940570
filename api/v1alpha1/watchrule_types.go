package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WatchRuleSpec selects namespaced objects for a target.
type WatchRuleSpec struct {
	// TargetRef names a GitTarget in this namespace.
	TargetRef GitTargetReference `json:"targetRef"`

	// Rules select the objects. An object is mirrored if any of them selects it. If policy denies one rule, none of them
	// applies.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Rules []NamespacedResourceRule `json:"rules"`

	// Suspend stops mirroring the objects that no other rule selects. Their files stay.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ResourceRule selects objects by type.
type ResourceRule struct {
	// Resources are lowercase plurals such as "deployments", or "*" for the types that people author.
	// Subresources cannot be watched.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule=`self.matches(r'^(\*|[a-z0-9-]+)$')`,message="a resource is a lowercase plural such as deployments, or *; its group goes in apiGroups, and subresources cannot be watched"
	// +listType=atomic
	Resources []string `json:"resources"`

	// APIGroups narrows the resources to these groups; "" is the core group. Omitted: any.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^(\*|[a-z0-9.-]*)$`
	// +listType=atomic
	// +optional
	APIGroups []string `json:"apiGroups,omitempty"`

	// APIVersions narrows the versions that a type may be read in. Omitted: the preferred one.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^(\*|[a-z0-9-]+)$`
	// +listType=atomic
	// +optional
	APIVersions []string `json:"apiVersions,omitempty"`

	// Operations are the changes that reach Git. Omitted: all.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Operations []Operation `json:"operations,omitempty"`

	// Selector narrows the objects by their labels. An object that stops matching keeps its file.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// IncludeGenerated also mirrors the objects that controllers and the cluster itself have made.
	// +optional
	IncludeGenerated bool `json:"includeGenerated,omitempty"`

	// Exclude leaves objects out of this item of the rule. An object that becomes excluded keeps its file.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Exclude []Exclusion `json:"exclude,omitempty"`
}

// Exclusion names the objects that match all of its lists. A list that is omitted matches everything.
// +kubebuilder:validation:MinProperties=1
type Exclusion struct {
	// APIGroups are groups, or "*"; "" is the core group.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^(\*|[a-z0-9.-]*)$`
	// +listType=atomic
	// +optional
	APIGroups []string `json:"apiGroups,omitempty"`

	// Resources are lowercase plurals such as "configmaps", or "*".
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^(\*|[a-z0-9-]+)$`
	// +listType=atomic
	// +optional
	Resources []string `json:"resources,omitempty"`

	// Names are globs, with "*", "?" and ranges such as "[0-9]".
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^([^\[\]\\/]|\[\^?([^\[\]\\/^-](-[^\[\]\\/-])?)+\])+$`
	// +listType=atomic
	// +optional
	Names []string `json:"names,omitempty"`
}

// Operation is a type of change, or "*" for every type.
// +kubebuilder:validation:Enum=CREATE;UPDATE;DELETE;"*"
type Operation string

// NamespacedResourceRule selects objects by type and namespace.
type NamespacedResourceRule struct {
	ResourceRule `json:",inline"`

	// SourceNamespace is the namespace to watch on the cluster, or "*" for every namespace that the target admits. Omitted:
	// the namespace named like the rule's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$`
	// +optional
	SourceNamespace string `json:"sourceNamespace,omitempty"`
}

// RuleStatus is the status of a WatchRule or a ClusterWatchRule.
type RuleStatus struct {
	CommonStatus `json:",inline"`

	// Streams counts the types that the rule selects.
	// +optional
	Streams *StreamsStatus `json:"streams,omitempty"`
}

// WatchRule selects namespaced objects for a GitTarget.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name="Streams",type=string,JSONPath=`.status.streams.summary`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type WatchRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WatchRuleSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status RuleStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *WatchRule) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *WatchRule) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *WatchRule) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// WatchRuleList is a list of WatchRules.
// +kubebuilder:object:root=true
type WatchRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WatchRule `json:"items"`
}
