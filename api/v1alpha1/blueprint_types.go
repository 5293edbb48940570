package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// BlueprintKind is the kind of a Blueprint.
const BlueprintKind = "Blueprint"

// These labels are on every object that a Blueprint creates on a spoke, directly or through Flux. BlueprintLabel is also
// on the per-cluster Blueprints that a fleet Blueprint creates.
const (
	BlueprintLabel          = "tideway.dev/blueprint"
	BlueprintNamespaceLabel = "tideway.dev/blueprint-namespace"
)

// CredentialHostAnnotation on a hub Secret lists the hosts that may be sent the Secret as a Blueprint source's credentials
// or certificates. The hosts are separated by commas, and each has its port if the source's URL has one.
const CredentialHostAnnotation = "tideway.dev/host"

// BlueprintSpec declares the layers of a platform, and the clusters that get it.
// +kubebuilder:validation:XValidation:rule="has(self.clusterProviderRef) != has(self.clusterSelector)",message="set either clusterProviderRef or clusterSelector"
// +kubebuilder:validation:XValidation:rule="has(self.clusterProviderRef) == has(oldSelf.clusterProviderRef)",message="a Blueprint cannot change between clusterProviderRef and clusterSelector"
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) == has(oldSelf.__namespace__)",message="namespace is immutable"
// +kubebuilder:validation:XValidation:rule="has(self.clusterSelector) ? !has(self.revision) : !has(self.waves) && !has(self.onFailure)",message="waves and onFailure go with clusterSelector, and revision does not"
type BlueprintSpec struct {
	// ClusterProviderRef names the cluster of a Blueprint that has no cluster selector.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="clusterProviderRef is immutable"
	// +optional
	ClusterProviderRef *ClusterProviderReference `json:"clusterProviderRef,omitempty"`

	// ClusterSelector selects ClusterProviders by their labels, among those that this namespace may deliver to. {} selects them all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// MaxConcurrent is how many clusters of a wave may change at a time, unless the wave has its own limit: a number, or a
	// percentage that is rounded up. Omitted: 10%.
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

	// OnFailure says whether a revision that fails is only stopped (Halt), or also taken back (Rollback). Omitted: Halt.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// Revision is set by the fleet Blueprint that has created this object. Leave it out otherwise.
	// +optional
	Revision *RevisionReference `json:"revision,omitempty"`

	// Namespace is the namespace on the spoke that holds Flux's objects. Omitted: the namespace of the Blueprint. Any other
	// namespace can only be used with the provider's own identity.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="namespace is immutable"
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`

	// ServiceAccountName is the account that the hub and Flux act as, in the spoke's namespace that is named like the Blueprint's own.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// WaitForNodes names the nodes that have to be Ready before the first install.
	// +kubebuilder:validation:MaxItems=100
	// +listType=set
	// +optional
	WaitForNodes []ObjectName `json:"waitForNodes,omitempty"`

	// Sources hold the layers' manifests. A change of their names, URLs, refs or CRDs is an upgrade.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Sources []BlueprintSource `json:"sources"`

	// Kustomizations are the layers.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=name
	Kustomizations []Layer `json:"kustomizations"`

	// ConfigMaps maps the name of each ConfigMap to its data. In the values, ${cluster.name} and ${cluster.labels.KEY} stand
	// for the name and the labels of the ClusterProvider.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	ConfigMaps map[string]map[string]string `json:"configMaps,omitempty"`

	// Secrets are copied to the spoke.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Secrets []PlacedSecret `json:"secrets,omitempty"`

	// ApprovedUpgrade lets an upgrade prune. Set it to the value of status.upgrade.approval.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	ApprovedUpgrade string `json:"approvedUpgrade,omitempty"`

	// Interval is how often the hub checks the Secrets and the health of the layers while the Blueprint is Ready.
	// +kubebuilder:default="1m"
	// +optional
	Interval Period `json:"interval,omitempty"`

	// DeletionPolicy says whether deleting the Blueprint takes the platform down (Delete) or leaves it running (Orphan).
	// +kubebuilder:default=Orphan
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend stops all of the hub's writes to the spoke for this Blueprint. Flux keeps reconciling the layers.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// LayerName is the name of a layer, which Flux also puts into a label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type LayerName string

// SourcePath is a folder in a source.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
type SourcePath string

// BlueprintSource becomes a GitRepository or, with an oci:// URL, an OCIRepository.
// +kubebuilder:validation:XValidation:rule="!has(self.ref) || (self.url.startsWith('oci://') ? !has(self.ref.branch) && !has(self.ref.commit) && !has(self.ref.name) : !has(self.ref.digest))",message="branch, commit and name are refs of Git, and digest is one of OCI"
// +kubebuilder:validation:XValidation:rule="!has(self.insecure) || !self.insecure || self.url.startsWith('oci://')",message="insecure goes with an oci:// URL"
// +kubebuilder:validation:XValidation:rule="self.url.matches('^((https?|oci)://|ssh://([^/@: ]+@)?)[^/@ ]+/[^ ]+$')",message="url must be https://, http://, ssh:// or oci:// with a host and a path; credentials go in secretRef"
// +kubebuilder:validation:XValidation:rule="!has(self.certSecretRef) || self.url.startsWith('oci://')",message="certSecretRef goes with an oci:// URL; for Git, put ca.crt, tls.crt and tls.key into the Secret of secretRef"
// +kubebuilder:validation:XValidation:rule="!has(self.provider) || self.provider != (self.url.startsWith('oci://') ? 'github' : 'gcp')",message="the provider github is for Git, and gcp is for OCI"
// +kubebuilder:validation:XValidation:rule="!has(self.verify) || (self.url.startsWith('oci://') ? !has(self.verify.mode) : has(self.verify.secretRef) && !has(self.verify.provider) && !has(self.verify.matchOIDCIdentity) && !has(self.verify.trustedRootSecretRef))",message="verify takes mode and needs secretRef for Git; provider, matchOIDCIdentity and trustedRootSecretRef are for OCI"
type BlueprintSource struct {
	// +kubebuilder:validation:MaxLength=55
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// URL starts with https://, http://, ssh:// or oci://.
	// +kubebuilder:validation:MaxLength=512
	URL string `json:"url"`

	// Ref picks a revision, as it does in Flux. Omitted: the branch master, or the tag latest.
	// +optional
	Ref SourceRef `json:"ref,omitzero"`

	// SecretRef names a Secret in the Blueprint's namespace that holds the source's credentials, under the keys that Flux
	// reads.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// CertSecretRef names a Secret in the Blueprint's namespace with ca.crt, tls.crt and tls.key for a registry.
	// +optional
	CertSecretRef *SecretReference `json:"certSecretRef,omitempty"`

	// Provider is how Flux signs in to the host. Omitted: generic, which uses only secretRef.
	// +kubebuilder:validation:Enum=generic;aws;azure;gcp;github
	// +kubebuilder:validation:MaxLength=7
	// +optional
	Provider string `json:"provider,omitempty"`

	// Verify makes Flux check signatures.
	// +optional
	Verify *SourceVerification `json:"verify,omitempty"`

	// Insecure uses plain HTTP for a registry.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// Interval is how often Flux fetches the source. For a Git source that is pinned to a commit, the default is replaced
	// with a long interval, because Flux clones the whole history each time.
	// +kubebuilder:default="1m"
	// +optional
	Interval Period `json:"interval,omitempty"`

	// Labels are set on the GitRepository or the OCIRepository.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// CRDs are folders that are applied before all layers, and whose objects are never deleted.
	// +kubebuilder:validation:MaxItems=8
	// +listType=set
	// +optional
	CRDs []SourcePath `json:"crds,omitempty"`
}

// SourceVerification has the fields of spec.verify of Flux's GitRepository and OCIRepository.
type SourceVerification struct {
	// Mode says which Git objects have to be signed. Omitted: HEAD.
	// +kubebuilder:validation:Enum=head;HEAD;Tag;TagAndHEAD
	// +optional
	Mode string `json:"mode,omitempty"`

	// Provider is the tool that has signed an OCI artifact. Omitted: cosign.
	// +kubebuilder:validation:Enum=cosign;notation
	// +optional
	Provider string `json:"provider,omitempty"`

	// SecretRef names a Secret in the Blueprint's namespace that holds the trusted public keys.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// MatchOIDCIdentity lists the identities that may have signed an OCI artifact without a key.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	MatchOIDCIdentity []OIDCIdentity `json:"matchOIDCIdentity,omitempty"`

	// TrustedRootSecretRef names a Secret in the Blueprint's namespace that holds Sigstore's trusted_root.json.
	// +optional
	TrustedRootSecretRef *SecretReference `json:"trustedRootSecretRef,omitempty"`
}

// OIDCIdentity matches the certificate of a keyless signature with two regular expressions.
type OIDCIdentity struct {
	// +kubebuilder:validation:MaxLength=512
	Issuer string `json:"issuer"`
	// +kubebuilder:validation:MaxLength=512
	Subject string `json:"subject"`
}

// SourceRef picks a revision, with Flux's order of precedence.
type SourceRef struct {
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Branch string `json:"branch,omitempty"`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Tag string `json:"tag,omitempty"`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	SemVer string `json:"semver,omitempty"`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Commit string `json:"commit,omitempty"`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Digest string `json:"digest,omitempty"`
}

// Layer is one part of a platform. It becomes a Flux Kustomization on the spoke.
// +kubebuilder:validation:XValidation:rule="!has(self.destroyOnly) || !self.destroyOnly || !has(self.destroy) || self.destroy",message="a destroyOnly layer cannot have destroy: false"
type Layer struct {
	Name LayerName `json:"name"`

	// Source is the name of one of the sources.
	Source LayerName `json:"source"`

	// Path is the layer's folder in the source. Omitted: the root.
	// +optional
	Path SourcePath `json:"path,omitempty"`

	// DependsOn names the layers that are installed before this layer, and deleted after it.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	DependsOn []LayerName `json:"dependsOn,omitempty"`

	// Substitutions are the variables that Flux substitutes after the build. In the values, ${cluster.name} and
	// ${cluster.labels.KEY} stand for the name and the labels of the ClusterProvider.
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	Substitutions map[string]string `json:"substitutions,omitempty"`

	// SubstituteFrom are ConfigMaps and Secrets on the spoke with more variables, such as the Blueprint's own.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	SubstituteFrom []SubstituteReference `json:"substituteFrom,omitempty"`

	// Components are paths of kustomize components, relative to Path.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Components []SourcePath `json:"components,omitempty"`

	// Patches are strategic merge or JSON patches.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Patches []LayerPatch `json:"patches,omitempty"`

	// TargetNamespace is set on all of the layer's objects.
	// +optional
	TargetNamespace NamespaceName `json:"targetNamespace,omitempty"`

	// Labels are set on the Kustomization.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Timeout is how long the layer's objects may take to become ready, or to be deleted. Flux treats less than 30s as 30s.
	// +kubebuilder:default="5m"
	// +optional
	Timeout Period `json:"timeout,omitempty"`

	// Interval is how often Flux corrects drift.
	// +kubebuilder:default="10m"
	// +optional
	Interval Period `json:"interval,omitempty"`

	// RetryInterval is how soon Flux tries a failed layer again. Omitted: 30s.
	// +optional
	RetryInterval Period `json:"retryInterval,omitempty"`

	// Wait makes the layer Ready only once its objects are ready.
	// +kubebuilder:default=true
	// +optional
	Wait *bool `json:"wait,omitempty"`

	// HealthChecks are objects that have to be ready before the layer is Ready. They may be objects that the layer does not
	// apply itself.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// Prune can be set to false, so that none of the layer's objects is ever deleted: not when it leaves the source, not when
	// the layer is removed, and not when the Blueprint is deleted. Omitted: true.
	// +optional
	Prune *bool `json:"prune,omitempty"`

	// Decryption makes Flux decrypt the layer's files.
	// +optional
	Decryption *LayerDecryption `json:"decryption,omitempty"`

	// Force lets Flux replace an object whose immutable field has changed.
	// +optional
	Force bool `json:"force,omitempty"`

	// Destroy can be set to false to keep the layer, and every layer that it depends on, when the Blueprint is deleted.
	// +kubebuilder:default=true
	// +optional
	Destroy *bool `json:"destroy,omitempty"`

	// DestroyOnly makes the layer a deletion hook: it is applied only when the Blueprint is deleted, before any layer is
	// removed.
	// +optional
	DestroyOnly bool `json:"destroyOnly,omitempty"`
}

// HealthCheck names an object on the spoke, as an entry of a Kustomization's spec.healthChecks does.
type HealthCheck struct {
	// +kubebuilder:validation:MaxLength=317
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
}

// LayerDecryption has the fields of a Kustomization's spec.decryption.
type LayerDecryption struct {
	// +kubebuilder:validation:Enum=sops
	Provider string `json:"provider"`

	// SecretRef names a Secret in the Blueprint's namespace that holds the private keys.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// ServiceAccountName is an account in the namespace of the Kustomizations with which Flux signs in to a cloud's key service.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`
}

// SubstituteReference names a ConfigMap or a Secret in the Kustomization's namespace on the spoke.
type SubstituteReference struct {
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string     `json:"kind"`
	Name ObjectName `json:"name"`
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// LayerPatch is a kustomize patch.
type LayerPatch struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	Patch string `json:"patch"`
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects objects as kustomize does.
type PatchTarget struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	Name               string `json:"name,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
}

// PlacedSecret copies a Secret from the Blueprint's namespace to the spoke.
type PlacedSecret struct {
	// Name is the name of the copies on the spoke.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// SecretRef names the original. Omitted: the Secret with the same name.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// Namespaces are the namespaces on the spoke that get a copy, each as soon as it exists. Omitted: the Blueprint's
	// namespace on the spoke.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	Namespaces []NamespaceName `json:"namespaces,omitempty"`
}

// Blueprint brings a cluster's platform up in order through Flux, upgrades it, and takes it down.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterProviderRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Blueprint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BlueprintSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BlueprintStatus `json:"status,omitempty"`
}

// GetClusterName returns the name of the Blueprint's ClusterProvider. It is empty for a Blueprint with a cluster selector.
func (in *Blueprint) GetClusterName() string {
	if in.Spec.ClusterProviderRef == nil {
		return ""
	}
	return string(in.Spec.ClusterProviderRef.Name)
}

// GetRevision returns spec.revision.
func (in *Blueprint) GetRevision() *RevisionReference { return in.Spec.Revision }

// SetRevision replaces spec.revision.
func (in *Blueprint) SetRevision(ref *RevisionReference) { in.Spec.Revision = ref }

// GetConditions returns the status conditions.
func (in *Blueprint) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *Blueprint) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *Blueprint) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// BlueprintList is a list of Blueprints.
// +kubebuilder:object:root=true
type BlueprintList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Blueprint `json:"items"`
}
