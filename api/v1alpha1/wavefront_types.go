package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WavefrontKind is the kind of a Wavefront.
const WavefrontKind = "Wavefront"

// The label, field manager and annotations that a Wavefront reads or sets on a Flux source.
const (
	// PinnedLabel is "true" on a source that a Wavefront may pin. A pinned source stays pinned if the label is lost, and
	// is given back once the label is "false".
	PinnedLabel = "tideway.dev/pinned"
	// PinManager is the field manager of every Wavefront's pins.
	PinManager = "tideway-wavefront"
	// WavefrontAnnotation names the Wavefront that has set the pin.
	WavefrontAnnotation = "tideway.dev/wavefront"
	// PreviousCommitAnnotation holds the commit of the previous pin, and PinnedAtAnnotation the time of the current pin, in
	// RFC 3339.
	PreviousCommitAnnotation = "tideway.dev/previous-commit"
	PinnedAtAnnotation       = "tideway.dev/pinned-at"
	// PinnedRefAnnotation holds the repository and the ref that the source followed when it got its pin.
	PinnedRefAnnotation = "tideway.dev/pinned-ref"
	// PinnedCommitAnnotation repeats the pin, so that it is still known after someone else has replaced the pin.
	PinnedCommitAnnotation = "tideway.dev/pinned-commit"
	// MovedByAnnotation holds the commit that last made the source follow another repository or ref.
	MovedByAnnotation = "tideway.dev/moved-by"
)

// WavefrontMode says whether pins are written.
// +kubebuilder:validation:Enum=Shadow;Enforce
type WavefrontMode string

// The modes.
const (
	WavefrontModeShadow  WavefrontMode = "Shadow"
	WavefrontModeEnforce WavefrontMode = "Enforce"
)

// UnpinPolicy says what becomes of the pins of a Wavefront that is deleted.
// +kubebuilder:validation:Enum=Unpin;UnpinNow;Orphan
type UnpinPolicy string

// The policies.
const (
	// UnpinPolicyUnpin continues the waves, and removes each pin once its cluster is healthy at the tip of the ref.
	UnpinPolicyUnpin    UnpinPolicy = "Unpin"
	UnpinPolicyUnpinNow UnpinPolicy = "UnpinNow"
	UnpinPolicyOrphan   UnpinPolicy = "Orphan"
)

// WavefrontSpec says which Flux Kustomizations get new commits in order, and in which waves of clusters.
type WavefrontSpec struct {
	// KustomizationSelector selects Kustomizations on each cluster that allows a Wavefront. The Kustomizations that they
	// depend on are included. {} selects them all.
	KustomizationSelector metav1.LabelSelector `json:"kustomizationSelector"`

	// Mode is Enforce to write pins, or Shadow to only report the pins that would be written.
	// +kubebuilder:default=Shadow
	// +optional
	Mode WavefrontMode `json:"mode,omitempty"`

	// Poll says how new commits are found.
	// +kubebuilder:default={}
	// +optional
	Poll Poll `json:"poll,omitzero"`

	// Waves get a commit one after another. A cluster belongs to the first wave that selects it. Omitted: the
	// production clusters go after all others.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	// +optional
	Waves []Wave `json:"waves,omitempty"`

	// OnFailure says whether a revision that fails is only stopped (Halt), or also taken back (Rollback).
	// +kubebuilder:default=Halt
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// DeletionPolicy says how the pins are removed when the Wavefront is deleted.
	// +kubebuilder:default=Unpin
	// +optional
	DeletionPolicy UnpinPolicy `json:"deletionPolicy,omitempty"`

	// Suspend freezes the pins. The status is still updated.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Poll says how the hub lists the refs of repositories to find new commits.
type Poll struct {
	// Interval is how often each repository is listed.
	// +kubebuilder:default="1m"
	// +optional
	Interval Period `json:"interval,omitempty"`

	// PerHostConcurrency limits how many repositories of one Git host are listed at a time.
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	// +optional
	PerHostConcurrency int32 `json:"perHostConcurrency,omitempty"`

	// Credentials are chosen by the longest matching URL prefix. A repository that matches none is listed anonymously.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=urlPrefix
	// +optional
	Credentials []PollCredentials `json:"credentials,omitempty"`
}

// PollCredentials are for the repositories at or under a URL.
// +kubebuilder:validation:XValidation:rule="self.urlPrefix.matches('^((https?|oci)://|ssh://([^/@: ]+@)?)[^/@ ]+(/[^ ]*)?$')",message="urlPrefix must be https://, http://, ssh:// or oci:// with a host; a password goes in secretRef"
type PollCredentials struct {
	// URLPrefix is the URL of a host, optionally followed by whole segments of a path.
	// +kubebuilder:validation:MaxLength=512
	URLPrefix string `json:"urlPrefix"`

	// SecretRef names a Secret in the hub's own namespace, with the same keys as a GitProvider's Secret.
	SecretRef SecretReference `json:"secretRef"`
}

// Wavefront pins Flux's sources to commits or digests, and moves the pins forward in order: by dependency within a cluster,
// and in waves across clusters.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.counts.clusters`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Wavefront struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WavefrontSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status WavefrontStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *Wavefront) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *Wavefront) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *Wavefront) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// WavefrontList is a list of Wavefronts.
// +kubebuilder:object:root=true
type WavefrontList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Wavefront `json:"items"`
}
