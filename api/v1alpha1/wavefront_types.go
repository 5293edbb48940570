package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// What a Wavefront reads and leaves on a GitRepository of Flux.
const (
	// PinnedLabel is "true" on one that a Wavefront may pin.
	PinnedLabel = "tideway.dev/pinned"
	// PinManager is the field manager of every Wavefront's pins.
	PinManager = "tideway-wavefront"
	// WavefrontAnnotation names the Wavefront that has set the pin.
	WavefrontAnnotation = "tideway.dev/wavefront"
	// PreviousCommitAnnotation is the pin before this one, and PinnedAtAnnotation the time of this one, in RFC 3339.
	PreviousCommitAnnotation = "tideway.dev/previous-commit"
	PinnedAtAnnotation       = "tideway.dev/pinned-at"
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
	// UnpinPolicyUnpin goes on with the waves, and gives each pin back once it is at the tip.
	UnpinPolicyUnpin    UnpinPolicy = "Unpin"
	UnpinPolicyUnpinNow UnpinPolicy = "UnpinNow"
	UnpinPolicyOrphan   UnpinPolicy = "Orphan"
)

// WavefrontSpec says which of Flux's Kustomizations follow their commits in order, and in which waves of clusters.
type WavefrontSpec struct {
	// KustomizationSelector selects them on each cluster that allows it. All that they depend on comes with them. {} selects them all.
	KustomizationSelector metav1.LabelSelector `json:"kustomizationSelector"`

	// Mode is Shadow to report what would be admitted, and write nothing.
	// +kubebuilder:default=Shadow
	// +optional
	Mode WavefrontMode `json:"mode,omitempty"`

	// Poll says how new commits are found.
	// +kubebuilder:default={}
	// +optional
	Poll Poll `json:"poll,omitzero"`

	// Waves follow each other. A cluster belongs to the first that selects it. Omitted: each cluster goes at its own pace.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	// +optional
	Waves []Wave `json:"waves,omitempty"`

	// DeletionPolicy says how the pins are given back.
	// +kubebuilder:default=Unpin
	// +optional
	DeletionPolicy UnpinPolicy `json:"deletionPolicy,omitempty"`

	// Suspend freezes the pins. The status is still kept.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Poll is the listing of refs.
type Poll struct {
	// Interval is how often each repository is listed.
	// +kubebuilder:default="1m"
	// +optional
	Interval Period `json:"interval,omitempty"`

	// PerHostConcurrency bounds the listings that one host serves at a time.
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	// +optional
	PerHostConcurrency int32 `json:"perHostConcurrency,omitempty"`

	// Credentials are chosen by the longest prefix. A repository without any is listed anonymously.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=urlPrefix
	// +optional
	Credentials []PollCredentials `json:"credentials,omitempty"`
}

// PollCredentials are for the repositories at or under a URL.
// +kubebuilder:validation:XValidation:rule="self.urlPrefix.matches('^(https?://|ssh://([^/@: ]+@)?)[^/@ ]+(/[^ ]*)?$')",message="urlPrefix must be https://, http:// or ssh:// with a host; a password goes in secretRef"
type PollCredentials struct {
	// URLPrefix is a host, and perhaps whole segments of a path.
	// +kubebuilder:validation:MaxLength=512
	URLPrefix string `json:"urlPrefix"`

	// SecretRef names a Secret in the hub's own namespace, with the keys of a GitProvider's.
	SecretRef SecretReference `json:"secretRef"`
}

// Wave is clusters that get a commit together.
type Wave struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// ClusterSelector selects ClusterProviders by their labels. {} selects them all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Soak is how long all its clusters have to run a commit, healthy, before the next wave is offered that. Omitted: no time.
	// +optional
	Soak Period `json:"soak,omitempty"`

	// MaxConcurrent is how many of them may be in motion: a number, or a percentage that is rounded up. Omitted: 10%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self > 0",message="maxConcurrent must be a number from 1, or from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// MaxUnavailable is how many may be unreachable without stopping later waves: a number, or a percentage that is rounded down. Omitted: none.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9]?[0-9]|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self >= 0",message="maxUnavailable must be a number from 0, or from 0% to 100%"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// RequireApproval has the wave take only a commit that a RolloutApproval names.
	// +optional
	RequireApproval bool `json:"requireApproval,omitempty"`
}

// Wavefront holds Flux's GitRepositories on commits, and moves those forward in order: within a cluster, and in waves of clusters.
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
