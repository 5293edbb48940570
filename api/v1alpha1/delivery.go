package v1alpha1

import (
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds that deliver.
const (
	ModuleReleaseKind = "ModuleRelease"
	ReleaseKind       = "Release"
	BundleReleaseKind = "BundleRelease"
)

// The finalizer, labels and annotations that delivery sets on objects of the hub.
const (
	// DeliveryFinalizer holds an object until what it has delivered is deleted or orphaned.
	DeliveryFinalizer = "tideway.dev/delivery"
	// BundleLabel is on the ModuleReleases of a BundleRelease, and holds the BundleRelease's name.
	BundleLabel = "tideway.dev/bundle-release"
	// DeclaredByLabel is on the ModuleReleases and BundleReleases that a Release declares, and holds the Release's name.
	DeclaredByLabel = "tideway.dev/declared-by"
	// RetiredAnnotation is "true" on a release that its parent no longer wants. Other releases in the namespace may take over
	// its objects.
	RetiredAnnotation = "tideway.dev/retired"
)

// The labels and annotations that delivery sets on objects of a spoke.
const (
	// ReleaseAnnotation on an object names the release that it belongs to, as kind/namespace/name.
	ReleaseAnnotation = "tideway.dev/release"
	// AppliedAnnotation on an object of a Blueprint is a digest of what was last applied. The digest leaves out a Secret's
	// values.
	AppliedAnnotation = "tideway.dev/applied"
	// InventoryLabel is on the ConfigMaps in InventoryNamespace that list the objects of a release.
	InventoryLabel     = "tideway.dev/inventory"
	InventoryNamespace = "tideway-system"
)

// Delivery says who may write to a cluster.
type Delivery struct {
	// AllowedNamespaces are the hub namespaces whose releases may write to the cluster, each as a ServiceAccount in the
	// cluster's namespace of the same name. Omitted: none.
	// +optional
	AllowedNamespaces *NamespaceMatcher `json:"allowedNamespaces,omitempty"`

	// ProviderIdentityNamespaces are the allowed namespaces whose releases may omit the ServiceAccount, and then write with
	// the provider's own rights. Omitted: none.
	// +optional
	ProviderIdentityNamespaces *NamespaceMatcher `json:"providerIdentityNamespaces,omitempty"`

	// AllowWavefront lets Wavefronts read Flux's objects on the cluster, and pin its GitRepositories, with the provider's own rights.
	// +optional
	AllowWavefront bool `json:"allowWavefront,omitempty"`
}

// Period is a duration of at least a second, as 90s or 1h30m.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
type Period string

// Duration converts the period. It returns zero for an empty period.
func (p Period) Duration() time.Duration {
	d, _ := time.ParseDuration(string(p))
	return d
}

// DeletionPolicy says what deleting an object does on the spoke.
// +kubebuilder:validation:Enum=Delete;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete DeletionPolicy = "Delete"
	DeletionPolicyOrphan DeletionPolicy = "Orphan"
)

// DriftPolicy says what happens when someone changes a release's objects on the cluster.
// +kubebuilder:validation:Enum=Warn;Correct
type DriftPolicy string

// The drift policies.
const (
	DriftPolicyWarn    DriftPolicy = "Warn"
	DriftPolicyCorrect DriftPolicy = "Correct"
)

// ReleaseSettings say how a module is released, wherever it comes from.
type ReleaseSettings struct {
	// ReleaseName is passed to the module as its instance name. Omitted: the name of the release.
	// +optional
	ReleaseName ObjectName `json:"releaseName,omitempty"`

	// TargetNamespace is passed to the module as its namespace. Omitted: the namespace of the release.
	// +optional
	TargetNamespace NamespaceName `json:"targetNamespace,omitempty"`

	// ValuesFrom are merged in order over the module's defaults.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// Values are merged last.
	// +kubebuilder:validation:Type=object
	// +optional
	Values *apiextensionsv1.JSON `json:"values,omitempty"`

	// ServiceAccountName is the account that acts on the spoke, in the namespace there that is named like the release's own.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// Prune deletes the objects that the module no longer has.
	// +kubebuilder:default=true
	// +optional
	Prune *bool `json:"prune,omitempty"`

	// Wait makes the objects of each step of the module become ready before the next step is applied.
	// +kubebuilder:default=true
	// +optional
	Wait *bool `json:"wait,omitempty"`

	// Timeout is how long the objects may take to become ready, or to be deleted.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Interval is how often the hub checks for a new version, new values, drift and health.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`

	// DependsOn are releases in this namespace that have to be Ready first.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	DependsOn []ReleaseReference `json:"dependsOn,omitempty"`

	// DriftPolicy says whether changes on the spoke are reported or corrected.
	// +kubebuilder:default=Warn
	// +optional
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`

	// Adopt allows taking over objects that another tool manages, such as Helm, Flux, Argo CD or an operator.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// DeletionPolicy says whether deleting the release deletes its objects.
	// +kubebuilder:default=Delete
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend stops every write to the spoke.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ValuesReference names a key of a ConfigMap or a Secret in the release's namespace.
type ValuesReference struct {
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind"`

	// Name of the object.
	Name ObjectName `json:"name"`

	// ValuesKey holds the values, as YAML or JSON.
	// +kubebuilder:default=values.yaml
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ValuesKey string `json:"valuesKey,omitempty"`

	// TargetPath takes the key's content as one string, for the value at this path, such as database.password.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^.]+(\.[^.]+)*$`
	// +optional
	TargetPath string `json:"targetPath,omitempty"`

	// Optional lets the object or the key be missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// ReleaseReference names a release in the same namespace or, in a BundleRelease, another module of the bundle.
type ReleaseReference struct {
	// Kind of the release. Omitted: the kind of the referring release.
	// +kubebuilder:validation:Enum=ModuleRelease;Release
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the release.
	Name ObjectName `json:"name"`
}

// DeliveryStatus says what a release has put on its cluster.
type DeliveryStatus struct {
	CommonStatus `json:",inline"`

	// LastAppliedVersion is the version of the module, or the revision of the source, that last succeeded.
	// +optional
	LastAppliedVersion string `json:"lastAppliedVersion,omitempty"`

	// LastAppliedDigest is the digest of that version or revision.
	// +optional
	LastAppliedDigest string `json:"lastAppliedDigest,omitempty"`

	// FailingVersion is the version or the revision that the last attempt has failed to install. It is empty if that attempt
	// has succeeded, or was for the last applied version.
	// +optional
	FailingVersion string `json:"failingVersion,omitempty"`

	// Inventory summarizes the list of the release's objects, which is stored on the spoke.
	// +optional
	Inventory *Inventory `json:"inventory,omitempty"`

	// Health is kept for the BundleRelease that has created this object.
	// +optional
	Health *HealthRecord `json:"health,omitempty"`

	// History lists the last 10 attempts, newest first. An attempt that repeats the one before it is not listed again.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	History []Attempt `json:"history,omitempty"`
}

// Inventory summarizes the objects of a release.
type Inventory struct {
	// ConfigMap names the ConfigMap that lists all of the objects. It is on the spoke, in the namespace tideway-system.
	ConfigMap string `json:"configMap"`

	// Count is the number of objects.
	Count int32 `json:"count"`

	// Objects names the first 100 objects, as kind/namespace/name.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Objects []string `json:"objects,omitempty"`
}

// Attempt is one attempt to apply a version of a module with its values.
type Attempt struct {
	Time    metav1.Time `json:"time"`
	Version string      `json:"version"`
	Digest  string      `json:"digest"`

	// Fingerprint is a keyed digest of the rendered objects. A failed render has none.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`

	// Reason is Succeeded, or the reason of the failure.
	Reason string `json:"reason"`

	// +optional
	Message string `json:"message,omitempty"`
}
