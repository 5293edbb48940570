package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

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

// GitEditsMode says what happens to a document that someone else has changed in Git.
// +kubebuilder:validation:Enum=Keep;Revert
type GitEditsMode string

// The modes for edits in Git.
const (
	// GitEditsKeep lets the edit stand until its object next changes in the cluster.
	GitEditsKeep GitEditsMode = "Keep"
	// GitEditsRevert writes the cluster's state back.
	GitEditsRevert GitEditsMode = "Revert"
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

	// Branch is the branch to write. If it does not exist, it is created from the default branch.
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

	// AllowedSourceNamespaces are the namespaces of the cluster that rules may watch. Omitted: only the namespace named like
	// the rule's. If it is set, a rule may watch that namespace only if this field admits it.
	// +optional
	AllowedSourceNamespaces *NamespaceMatcher `json:"allowedSourceNamespaces,omitempty"`

	// Prune says what happens to a document when its object is gone.
	// +kubebuilder:default={}
	// +optional
	Prune PruneSpec `json:"prune,omitzero"`

	// GitEdits says what happens when someone else changes a document in Git. With Keep, the edit stands until
	// its object next changes in the cluster. With Revert, the cluster's state is written back.
	// +kubebuilder:default=Keep
	// +optional
	GitEdits GitEditsMode `json:"gitEdits,omitempty"`

	// Placement says where new documents go. A document that exists stays where it is.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// Encryption lets sensitive objects and credentials be mirrored. Without it, sensitive objects are skipped, and the
	// credentials in other objects are withheld.
	// +optional
	Encryption *Encryption `json:"encryption,omitempty"`

	// IncludeNamespaces also mirrors the Namespace object of each watched namespace, where it can be read.
	// +optional
	IncludeNamespaces bool `json:"includeNamespaces,omitempty"`

	// IgnoreFields are left out of Git.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	IgnoreFields []IgnoredFields `json:"ignoreFields,omitempty"`

	// KeepStatus names the parts of objects' statuses that are recorded and restored, such as the id of a cloud resource.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	KeepStatus []KeptStatus `json:"keepStatus,omitempty"`

	// Plaintext names the values that look like credentials and are none. It never applies to a Secret.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Plaintext []PlaintextValues `json:"plaintext,omitempty"`

	// PullRequests makes the target propose its changes in pull requests, and never push to its branch. {} is enough.
	// +optional
	PullRequests *PullRequests `json:"pullRequests,omitempty"`

	// Applied says whether Flux or Argo CD applies the folder to a cluster. In such a folder, a change that brings a new
	// credential is refused. Omitted: the hub looks for a Kustomization or an Application of the folder on the mirrored cluster.
	// +optional
	Applied *bool `json:"applied,omitempty"`

	// Suspend stops watching and writing. The target keeps its folder, and catches up when it resumes.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Placement holds templates of paths within the folder, such as {namespace}/{kind}-{name}.yaml. The variables are name,
// namespace, namespaceOrCluster, resource, group, groupPath, version, apiVersion, kind, scope and sensitiveSuffix.
type Placement struct {
	// ByType is keyed by [group/]version/resource, such as v1/configmaps or apps/v1/deployments.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	ByType map[string]PathTemplate `json:"byType,omitempty"`

	// Default is the template for the types that byType does not list.
	// +optional
	Default PathTemplate `json:"default,omitempty"`
}

// PathTemplate is a path with variables in braces. Empty segments drop out.
// +kubebuilder:validation:MaxLength=512
type PathTemplate string

// KeptStatus names parts of the status of one kind.
type KeptStatus struct {
	// Group of the kind, or "*" for any. Omitted: the core group.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(\*|[a-z0-9.-]*)$`
	// +optional
	Group string `json:"group,omitempty"`

	// Kind, such as Deployment, or "*" for any.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[A-Za-z][A-Za-z0-9-]*)$`
	Kind string `json:"kind"`

	// Paths are JSON pointers that start with /status, such as /status/id. A pointer into a list keeps the whole list.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^/status(/([^~/]|~[01])+)*$')",message="a path is a JSON pointer into the status, such as /status/id"
	// +listType=atomic
	Paths []string `json:"paths"`
}

// IgnoredFields names fields of one kind.
type IgnoredFields struct {
	// Group of the kind, or "*" for any. Omitted: the core group.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(\*|[a-z0-9.-]*)$`
	// +optional
	Group string `json:"group,omitempty"`

	// Kind, such as Deployment, or "*" for any.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[A-Za-z][A-Za-z0-9-]*)$`
	Kind string `json:"kind"`

	// Paths are JSON pointers, such as /spec/replicas. Within a key, "/" is written "~1" and "~" is written "~0".
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(/([^~/]|~[01])*)+$')",message="a path is a JSON pointer such as /spec/replicas, with ~1 for a slash in a key"
	// +kubebuilder:validation:items:XValidation:rule="!(self in ['/apiVersion', '/kind', '/metadata', '/metadata/name', '/metadata/namespace'])",message="what identifies an object cannot be ignored"
	// +listType=atomic
	Paths []string `json:"paths"`
}

// PlaintextValues names values of one kind that are written to Git in the clear, although they look like credentials.
type PlaintextValues struct {
	// Group of the kind, or "*" for any. Omitted: the core group.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(\*|[a-z0-9.-]*)$`
	// +optional
	Group string `json:"group,omitempty"`

	// Kind, such as Deployment, or "*" for any.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[A-Za-z][A-Za-z0-9-]*)$`
	Kind string `json:"kind"`

	// Names are the names of the objects, as globs. Omitted: every object of the kind.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^([^\[\]\\/]|\[\^?([^\[\]\\/^-](-[^\[\]\\/-])?)+\])+$`
	// +listType=atomic
	// +optional
	Names []string `json:"names,omitempty"`

	// Paths are JSON pointers, such as /data/sample-token. A pointer covers all values below it, and "*" stands for any
	// one key or index. Omitted: every value of the objects.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(/([^~/]|~[01])*)+$')",message="a path is a JSON pointer such as /data/sample-token, with ~1 for a slash in a key"
	// +listType=atomic
	// +optional
	Paths []string `json:"paths,omitempty"`
}

// Matches reports whether the entry is for a kind.
func (p PlaintextValues) Matches(kind schema.GroupKind) bool {
	return matchesKind(p.Group, p.Kind, kind)
}

// Matches reports whether the entry is for a kind.
func (k KeptStatus) Matches(kind schema.GroupKind) bool { return matchesKind(k.Group, k.Kind, kind) }

// Matches reports whether the entry is for a kind.
func (f IgnoredFields) Matches(kind schema.GroupKind) bool { return matchesKind(f.Group, f.Kind, kind) }

func matchesKind(group, name string, kind schema.GroupKind) bool {
	return (group == kind.Group || group == Wildcard) && (name == kind.Kind || name == Wildcard)
}

// Encryption says how sensitive objects are encrypted.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) || !has(self.age) || !has(self.age.recipients) || !(self.age.recipients.?extractFromSecret.orValue(false) || self.age.recipients.?generateWhenMissing.orValue(false))",message="extractFromSecret and generateWhenMissing need secretRef"
type Encryption struct {
	// Provider can only be sops.
	// +kubebuilder:validation:Enum=sops
	// +kubebuilder:default=sops
	// +optional
	Provider string `json:"provider,omitempty"`

	// SecretRef names a Secret with age identities under keys that end in .agekey.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// Age says who can decrypt.
	// +kubebuilder:default={}
	// +optional
	Age Age `json:"age,omitzero"`
}

// Age configures encryption with age.
type Age struct {
	// Enabled turns encryption on. If it is false, sensitive objects are not written to Git.
	// +kubebuilder:default=true
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// Recipients can decrypt the files.
	// +optional
	Recipients Recipients `json:"recipients,omitzero"`
}

// Recipients are the listed public keys together with the keys from the Secret.
type Recipients struct {
	// PublicKeys are X25519 recipients, which start with age1.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	PublicKeys []string `json:"publicKeys,omitempty"`

	// ExtractFromSecret adds the public keys of the identities in the Secret.
	// +optional
	ExtractFromSecret bool `json:"extractFromSecret,omitempty"`

	// GenerateWhenMissing puts a new identity in the Secret if it has none, and implies ExtractFromSecret.
	// Back that Secret up: without it, the files cannot be decrypted.
	// +optional
	GenerateWhenMissing bool `json:"generateWhenMissing,omitempty"`
}

// PruneSpec says what happens to a document when its object is gone.
type PruneSpec struct {
	// +kubebuilder:default=OnEvent
	// +optional
	Mode PruneMode `json:"mode,omitempty"`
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
// +kubebuilder:printcolumn:name="Diverged",type=integer,JSONPath=`.status.diverged`,priority=1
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
