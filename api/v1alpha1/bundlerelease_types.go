package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// BundleReleaseSpec says which modules go to which clusters.
type BundleReleaseSpec struct {
	// ClusterSelector selects ClusterProviders by their labels, among those that this namespace may deliver to. {} selects them all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// AllowedClusters narrows the selected clusters to those with one of these names. A Release sets it on the bundles that it
	// declares. Omitted: no limit.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	AllowedClusters []NamePattern `json:"allowedClusters,omitempty"`

	// Modules are released to each cluster.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	Modules []BundleModule `json:"modules"`

	// MaxConcurrent is how many clusters of a wave may change at a time, unless the wave has its own limit: a number, or a
	// percentage that is rounded up.
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : self.matches('^([1-9][0-9]?|100)%$')",message="maxConcurrent must be a number from 1, or from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// Waves get a revision one after another. A cluster belongs to the first wave that selects it. Omitted: the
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

	// ServiceAccountName is the default for the modules that name no ServiceAccount.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// DeletionPolicy can be set to Orphan to leave the objects of every module on the clusters, whatever the module's own
	// deletionPolicy says.
	// +kubebuilder:default=Delete
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend stops the rollout, and suspends every ModuleRelease.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// BundleModule is a ModuleReleaseSpec without the cluster. In the strings of its values, ${cluster.name} and
// ${cluster.labels.KEY} stand for the name and the labels of the ClusterProvider.
type BundleModule struct {
	// Name is passed to the module as its instance name. The dependsOn of other modules refers to it.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Module says where the module is.
	Module ModuleReference `json:"module"`

	ReleaseSettings `json:",inline"`

	// Overrides are merged in order over the values, for the clusters that they select.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Overrides []ValuesOverride `json:"overrides,omitempty"`
}

// ValuesOverride holds values for some of the clusters.
type ValuesOverride struct {
	// ClusterSelector selects ClusterProviders by their labels.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// +kubebuilder:validation:Type=object
	Values apiextensionsv1.JSON `json:"values"`
}

// BundleReleaseStatus summarizes the bundle's ModuleReleases.
type BundleReleaseStatus struct {
	CommonStatus  `json:",inline"`
	RolloutStatus `json:",inline"`

	// Modules lists the version of each module that is being rolled out.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Modules []ResolvedModule `json:"modules,omitempty"`

	// ModulesToOrphan names the modules whose deletionPolicy is Orphan, or was when they left the spec.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	ModulesToOrphan []string `json:"modulesToOrphan,omitempty"`
}

// ResolvedModule is the version that a module's reference has resolved to.
type ResolvedModule struct {
	Name string `json:"name"`
	// +optional
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
}

// BundleRelease creates a ModuleRelease for each of its modules on every cluster that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.updatedClusters`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type BundleRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BundleReleaseSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BundleReleaseStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *BundleRelease) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *BundleRelease) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *BundleRelease) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// BundleReleaseList is a list of BundleReleases.
// +kubebuilder:object:root=true
type BundleReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BundleRelease `json:"items"`
}
