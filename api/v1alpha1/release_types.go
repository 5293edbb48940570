package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReleaseSpec says which folder of a Flux source is released.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.clusterProviderRef) || has(self.clusterProviderRef) && self.clusterProviderRef.name == oldSelf.clusterProviderRef.name",message="clusterProviderRef is immutable once it is set"
type ReleaseSpec struct {
	// ClusterProviderRef names the cluster. It is required if the path holds a module, and is the default for the
	// ModuleReleases that the path declares.
	// +optional
	ClusterProviderRef ClusterProviderReference `json:"clusterProviderRef,omitzero"`

	// SourceRef names a Flux source in this namespace.
	SourceRef SourceReference `json:"sourceRef"`

	// Path is the folder in the source. Omitted: its root.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'(^|/)\.\.(/|$)')`,message="path must not contain '..'"
	// +optional
	Path string `json:"path,omitempty"`

	// AllowedSecrets are the Secrets that the declarations at the path may name. Omitted: none.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	AllowedSecrets []NamePattern `json:"allowedSecrets,omitempty"`

	// AllowedClusters are the clusters that the declarations at the path may deliver to. Omitted: the cluster in
	// clusterProviderRef, and none without that field.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	AllowedClusters []NamePattern `json:"allowedClusters,omitempty"`

	ReleaseSettings `json:",inline"`
}

// NamePattern is the name of an object, in which * stands for any text.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9.*-]+$`
type NamePattern string

// SourceReference names a Flux source.
type SourceReference struct {
	// +kubebuilder:validation:Enum=source.toolkit.fluxcd.io/v1
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;Bucket
	Kind string `json:"kind"`

	// Name of the source.
	Name ObjectName `json:"name"`
}

// Contents is what a Release has found at its path.
// +kubebuilder:validation:Enum=Module;Declarations
type Contents string

// What a Release can find.
const (
	ContentsModule       Contents = "Module"
	ContentsDeclarations Contents = "Declarations"
)

// ReleaseStatus says what a Release has found at its path, and what it has delivered.
type ReleaseStatus struct {
	DeliveryStatus `json:",inline"`

	// Contents is Module, or Declarations for a package that declares ModuleReleases or BundleReleases.
	// +optional
	Contents Contents `json:"contents,omitempty"`

	// Children names the declared ModuleReleases and BundleReleases, as kind/name.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Children []string `json:"children,omitempty"`
}

// Release delivers a module, or a set of declared releases, from a Flux source on the hub.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway,shortName=twr
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterProviderRef.name`
// +kubebuilder:printcolumn:name="Contents",type=string,JSONPath=`.status.contents`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.lastAppliedVersion`,priority=1
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Release struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ReleaseSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ReleaseStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *Release) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *Release) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *Release) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// GetSettings returns the part of the spec that ModuleRelease and Release share.
func (in *Release) GetSettings() *ReleaseSettings { return &in.Spec.ReleaseSettings }

// GetDeliveryStatus returns the part of the status that ModuleRelease and Release share.
func (in *Release) GetDeliveryStatus() *DeliveryStatus { return &in.Status.DeliveryStatus }

// GetClusterName returns the name of the ClusterProvider, which may be empty.
func (in *Release) GetClusterName() string { return string(in.Spec.ClusterProviderRef.Name) }

// ReleaseList is a list of Releases.
// +kubebuilder:object:root=true
type ReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Release `json:"items"`
}
