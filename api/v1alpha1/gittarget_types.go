package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PruneMode says which documents are removed when their object is gone.
// +kubebuilder:validation:Enum=Never;OnEvent;Always
type PruneMode string

// The prune modes.
const (
	// PruneNever removes nothing.
	PruneNever PruneMode = "Never"
	// PruneOnEvent follows the deletes that were seen, and removes Tideway's own files
	// whose object is missing from a complete list.
	PruneOnEvent PruneMode = "OnEvent"
	// PruneAlways also removes hand-written documents in the watched scope.
	PruneAlways PruneMode = "Always"
)

// GitTargetSpec ties a cluster to a folder on a branch.
type GitTargetSpec struct {
	// ProviderRef names the repository, through a GitProvider in this namespace.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="providerRef is immutable"
	ProviderRef GitProviderReference `json:"providerRef"`

	// ClusterProviderRef names the cluster to mirror.
	// +kubebuilder:default={name: default}
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="clusterProviderRef is immutable"
	// +optional
	ClusterProviderRef ClusterProviderReference `json:"clusterProviderRef,omitzero"`

	// Branch to write. A missing one is started from the default branch.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|^[-/]|[./]$|(^|/)\.|\.lock(/|$)|^(@|HEAD)$|^refs/')`,message="branch must be a valid Git branch name, without refs/heads/"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="branch is immutable"
	Branch string `json:"branch"`

	// Path is the folder in the repository; "." is its root.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/')",message="path must be relative to the repository's root: remove the leading slash"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'(^|/)\.\.(/|$)')`,message="path must not contain '..'"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'(?i)(^|/)(\.git|\.gitmodules|\.gitattributes|\.tideway|gi[^/]*~[0-9]+)[. ]*(/|$)')`,message="path must not contain .git or another name that Git or Tideway reserves"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'[\p{C}\\<>:"|?*]')`,message="path must use forward slashes, and hold no control characters and none of <>:\"|?*"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="path is immutable"
	Path string `json:"path"`

	// AllowedSourceNamespaces are the namespaces of the cluster that rules may watch.
	// Omitted: each rule's own namespace only. Declared: exhaustive, with no exception for a rule's own.
	// +optional
	AllowedSourceNamespaces *NamespaceMatcher `json:"allowedSourceNamespaces,omitempty"`

	// Prune says what happens to a document when its object is gone.
	// +kubebuilder:default={}
	// +optional
	Prune PruneSpec `json:"prune,omitzero"`

	// Suspend stops watching and writing. The target keeps its folder, and catches up when it resumes.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// PruneSpec says what happens to a document when its object is gone.
type PruneSpec struct {
	// +kubebuilder:default=OnEvent
	// +optional
	Mode PruneMode `json:"mode,omitempty"`
}

// GitTargetStatus says how far Git is from the cluster.
type GitTargetStatus struct {
	CommonStatus `json:",inline"`

	// LastPushTime is when the host last accepted a commit of this target.
	// +optional
	LastPushTime *metav1.Time `json:"lastPushTime,omitempty"`

	// LastCommit is the id of that commit.
	// +optional
	LastCommit string `json:"lastCommit,omitempty"`

	// Objects is the number of objects that are mirrored.
	// +kubebuilder:default=0
	// +optional
	Objects int32 `json:"objects"`

	// Pending is the number of changes that are not on the remote yet.
	// +kubebuilder:default=0
	// +optional
	Pending int32 `json:"pending"`

	// Skipped is the number of sensitive objects that are left out because they cannot be encrypted.
	// +kubebuilder:default=0
	// +optional
	Skipped int32 `json:"skipped"`

	// Refused lists the first 20 objects that could not be written.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Refused []RefusedObject `json:"refused,omitempty"`

	// RefusedCount is the number of objects that could not be written.
	// +optional
	RefusedCount int32 `json:"refusedCount,omitempty"`

	// Streams counts the watched types.
	// +optional
	Streams *StreamsStatus `json:"streams,omitempty"`

	// Retention counts the documents that outlive their objects.
	// +optional
	Retention *RetentionStatus `json:"retention,omitempty"`
}

// RefusedObject is an object that could not be written.
type RefusedObject struct {
	// +optional
	Group    string `json:"group,omitempty"`
	Resource string `json:"resource"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Message gives the cause.
	Message string `json:"message"`
}

// RetentionStatus counts the documents that outlive their objects.
type RetentionStatus struct {
	// Mode is the prune mode in force.
	Mode PruneMode `json:"mode"`
	// RetainedDocuments stay in Git although their object is gone or no longer selected.
	RetainedDocuments int32 `json:"retainedDocuments"`
	// ObservedTime is when the mode or the count last changed.
	ObservedTime metav1.Time `json:"observedTime"`
}

// GitTarget mirrors what its rules select on one cluster into one folder.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterProviderRef.name`
// +kubebuilder:printcolumn:name="Branch",type=string,JSONPath=`.spec.branch`,priority=1
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`,priority=1
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pending`,priority=1
// +kubebuilder:printcolumn:name="Streams",type=string,JSONPath=`.status.streams.summary`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Complete",type=string,JSONPath=`.status.conditions[?(@.type=="Complete")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GitTarget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GitTargetSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status GitTargetStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *GitTarget) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *GitTarget) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *GitTarget) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// GitTargetList is a list of GitTargets.
// +kubebuilder:object:root=true
type GitTargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GitTarget `json:"items"`
}
