package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitProviderSpec says how a repository is reached and how commits are made there.
// +kubebuilder:validation:XValidation:rule="!self.url.matches('^[a-z]+://[^/@]*:[^/]*@')",message="url must not hold a password: put it in the Secret that secretRef names"
type GitProviderSpec struct {
	// URL of the repository: https://, http://, ssh://, or user@host:path.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?|ssh)://[^/?#[:space:]]+/[^?#[:space:]]+$') || !self.contains('://') && self.matches('^([^@:/[:space:]]+@)?[A-Za-z0-9][A-Za-z0-9.-]+:[^:@[:space:]]+$')",message="url must look like https://host/path, ssh://user@host/path or user@host:path"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="url is immutable"
	URL string `json:"url"`

	// SecretRef names the Secret with the credentials: a password, a token, an SSH key or a GitHub App.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// KnownHostsRef names the SSH host keys. They are used if the Secret has none.
	// +optional
	KnownHostsRef *KnownHostsReference `json:"knownHostsRef,omitempty"`

	// Host says how the hub reaches the host's API, for the targets that open pull requests.
	// +optional
	Host *GitHost `json:"host,omitempty"`

	// AllowedBranches are globs for the branches that targets may write.
	// An asterisk matches within one path segment; alone, it matches every branch.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	AllowedBranches []string `json:"allowedBranches"`

	// Push says when changes are committed and pushed.
	// +kubebuilder:default={}
	// +optional
	Push PushSpec `json:"push,omitzero"`

	// Commit says what commits look like.
	// +kubebuilder:default={}
	// +optional
	Commit CommitSpec `json:"commit,omitzero"`

	// Suspend stops all contact with the Git host. Changes wait until it is lifted.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// KnownHostsReference names an object in this namespace with the key known_hosts or ssh_known_hosts.
type KnownHostsReference struct {
	// +kubebuilder:validation:Enum=""
	// +optional
	Group string `json:"group,omitempty"`

	// +kubebuilder:validation:Enum=ConfigMap;Secret
	// +kubebuilder:default=ConfigMap
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the ConfigMap or the Secret.
	Name ObjectName `json:"name"`
}

// PushSpec says when changes are committed and pushed.
type PushSpec struct {
	// CommitWindow is how long a target has to be without changes before its changes become one commit. 0s gives one commit
	// for each change.
	// +kubebuilder:default="5s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$`
	// +optional
	CommitWindow *metav1.Duration `json:"commitWindow,omitempty"`

	// MaxDelay is the longest that a commit window stays open while changes keep arriving.
	// +kubebuilder:default="60s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$`
	// +optional
	MaxDelay *metav1.Duration `json:"maxDelay,omitempty"`

	// MaxPerMinute limits the pushes to the repository. If several GitProviders push there, the lowest value applies.
	// +kubebuilder:default=6
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxPerMinute int32 `json:"maxPerMinute,omitempty"`
}

// CommitSpec says what commits look like.
type CommitSpec struct {
	// Committer is named on every commit.
	// +kubebuilder:default={}
	// +optional
	Committer Committer `json:"committer,omitzero"`

	// Message holds Go templates for commit messages.
	// +optional
	Message MessageTemplates `json:"message,omitzero"`

	// Signing signs every commit with an SSH key. While the key cannot be used, nothing is pushed.
	// +optional
	Signing *Signing `json:"signing,omitempty"`
}

// Signing locates the key that signs commits.
type Signing struct {
	// SecretRef names a Secret with signing.key and, if that is encrypted, passphrase.
	SecretRef SecretReference `json:"secretRef"`

	// GenerateWhenMissing puts a new Ed25519 key in the Secret if it has none.
	// +optional
	GenerateWhenMissing bool `json:"generateWhenMissing,omitempty"`
}

// Committer is a name and an address in a commit.
type Committer struct {
	// +kubebuilder:default=Tideway
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`

	// +kubebuilder:default="noreply@tideway.dev"
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Email string `json:"email,omitempty"`
}

// MessageTemplates holds a Go template for each type of commit.
type MessageTemplates struct {
	// EventTemplate describes one change, under a commit window of 0s.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	EventTemplate string `json:"eventTemplate,omitempty"`

	// GroupTemplate describes the changes of a window.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	GroupTemplate string `json:"groupTemplate,omitempty"`

	// ReconcileTemplate describes a snapshot of one type.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	ReconcileTemplate string `json:"reconcileTemplate,omitempty"`
}

// GitProviderStatus is what the hub knows of a repository.
type GitProviderStatus struct {
	CommonStatus `json:",inline"`

	// EverWritable is true once the Git host has let this provider push. From then on, a target that has pushed keeps its
	// claim to its folder even while the credentials are refused.
	// +optional
	EverWritable bool `json:"everWritable,omitempty"`

	// SigningPublicKey verifies the commits. It is in the format of authorized_keys.
	// +optional
	SigningPublicKey string `json:"signingPublicKey,omitempty"`
}

// GitProvider lets the targets in its namespace write to one Git repository.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GitProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GitProviderSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status GitProviderStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *GitProvider) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *GitProvider) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *GitProvider) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// GitProviderList is a list of GitProviders.
// +kubebuilder:object:root=true
type GitProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GitProvider `json:"items"`
}
