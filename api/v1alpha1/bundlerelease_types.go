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

	// Modules are released to each cluster.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	Modules []BundleModule `json:"modules"`

	// MaxConcurrent is how many clusters may change at a time: a number, or a percentage that is rounded up.
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : self.matches('^([1-9][0-9]?|100)%$')",message="maxConcurrent must be a number from 1, or from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// ServiceAccountName is that of the modules that name none.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// DeletionPolicy is Orphan to leave the objects of every module behind, whatever its own says.
	// +kubebuilder:default=Delete
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend stops the rollout, and suspends every ModuleRelease.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// BundleModule is a ModuleReleaseSpec less the cluster. In the strings of its values, ${cluster.name} and
// ${cluster.labels.KEY} stand for those of the ClusterProvider.
type BundleModule struct {
	// Name is what the module gets as its name, and what dependsOn refers to.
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

// ValuesOverride is values for some clusters.
type ValuesOverride struct {
	// ClusterSelector selects ClusterProviders by their labels.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// +kubebuilder:validation:Type=object
	Values apiextensionsv1.JSON `json:"values"`
}

// BundleReleaseStatus sums up the ModuleReleases.
type BundleReleaseStatus struct {
	CommonStatus  `json:",inline"`
	RolloutStatus `json:",inline"`

	// Modules has the version that each module is being rolled out in.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Modules []ResolvedModule `json:"modules,omitempty"`
}

// RolloutStatus sums up the clusters of a selector.
type RolloutStatus struct {
	// Clusters is the number of clusters that are selected.
	// +kubebuilder:default=0
	// +optional
	Clusters int32 `json:"clusters"`

	// UpdatedClusters is the number of those that the rollout has reached.
	// +kubebuilder:default=0
	// +optional
	UpdatedClusters int32 `json:"updatedClusters"`

	// ReadyClusters is the number of those that are Ready too.
	// +kubebuilder:default=0
	// +optional
	ReadyClusters int32 `json:"readyClusters"`

	// FailedClusters is the number of clusters that fail, or cannot be started.
	// +kubebuilder:default=0
	// +optional
	FailedClusters int32 `json:"failedClusters"`

	// Failed lists the first 20 of them, with the cause.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Failed []ClusterProblem `json:"failed,omitempty"`

	// OrphanedClusters is the number of names in Orphaned.
	// +optional
	OrphanedClusters int32 `json:"orphanedClusters,omitempty"`

	// Orphaned names up to 1,000 clusters that are no longer selected, and keep what they were given.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	Orphaned []string `json:"orphaned,omitempty"`
}

// ResolvedModule is the version that a module's reference has led to.
type ResolvedModule struct {
	Name string `json:"name"`
	// +optional
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
}

// BundleRelease keeps a ModuleRelease for each of its modules on every cluster that it selects.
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
