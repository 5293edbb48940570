package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ModuleReleaseSpec says which module goes to which cluster.
type ModuleReleaseSpec struct {
	// ClusterProviderRef names the cluster.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="clusterProviderRef is immutable"
	ClusterProviderRef ClusterProviderReference `json:"clusterProviderRef"`

	// Module says where the module is.
	Module ModuleReference `json:"module"`

	// Revision is set by the BundleRelease that has created this object. Leave it out otherwise.
	// +optional
	Revision *RevisionReference `json:"revision,omitempty"`

	ReleaseSettings `json:",inline"`
}

// ModuleReference locates a module in a registry.
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.path)",message="set either url or path"
// +kubebuilder:validation:XValidation:rule="!has(self.path) || !has(self.insecure) || !self.insecure",message="insecure goes with url: for a path, the hub's --cue-registry decides"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || self.url.matches('^oci://[^/@ ]+/[a-z0-9._/-]+$')",message="url must be oci://host/repository; a tag goes in version, and credentials in secretRef"
type ModuleReference struct {
	// URL locates an OCI repository, as oci://host/repository.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	URL string `json:"url,omitempty"`

	// Path locates a module in the hub's CUE registry, as example.com/shop or example.com/shop@v1.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9._/-]*(@v[0-9]+)?$`
	// +optional
	Path string `json:"path,omitempty"`

	// Version is a semantic version, a range of versions, or a tag. Omitted: the module with the given digest or, without a
	// digest, the highest release.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`

	// Digest is the digest that the module must have.
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	// +optional
	Digest string `json:"digest,omitempty"`

	// SecretRef names a Secret with the registry's credentials, under .dockerconfigjson or under username and password. It may
	// also hold ca.crt.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// Insecure uses plain HTTP.
	// +optional
	Insecure bool `json:"insecure,omitempty"`
}

// ModuleRelease installs a CUE module from a registry on one cluster.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterProviderRef.name`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.lastAppliedVersion`
// +kubebuilder:printcolumn:name="Failing",type=string,JSONPath=`.status.failingVersion`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ModuleRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ModuleReleaseSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status DeliveryStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *ModuleRelease) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *ModuleRelease) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *ModuleRelease) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// GetSettings returns the part of the spec that ModuleRelease and Release share.
func (in *ModuleRelease) GetSettings() *ReleaseSettings { return &in.Spec.ReleaseSettings }

// GetDeliveryStatus returns the part of the status that ModuleRelease and Release share.
func (in *ModuleRelease) GetDeliveryStatus() *DeliveryStatus { return &in.Status }

// GetClusterName returns the name of the ClusterProvider.
func (in *ModuleRelease) GetClusterName() string { return string(in.Spec.ClusterProviderRef.Name) }

// GetRevision returns spec.revision.
func (in *ModuleRelease) GetRevision() *RevisionReference { return in.Spec.Revision }

// SetRevision replaces spec.revision.
func (in *ModuleRelease) SetRevision(ref *RevisionReference) { in.Spec.Revision = ref }

// ModuleReleaseList is a list of ModuleReleases.
// +kubebuilder:object:root=true
type ModuleReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ModuleRelease `json:"items"`
}
