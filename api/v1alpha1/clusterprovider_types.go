package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultClusterProvider is the cluster of a GitTarget that names none.
const DefaultClusterProvider = "default"

// Approval says whether a cluster may be dialled.
// +kubebuilder:validation:Enum=Approved;Pending;Revoked
type Approval string

// The states of approval.
const (
	ApprovalApproved Approval = "Approved"
	ApprovalPending  Approval = "Pending"
	ApprovalRevoked  Approval = "Revoked"
)

// ClusterProviderSpec says how a cluster is reached and who may mirror it or write to it.
// +kubebuilder:validation:XValidation:rule="[has(self.kubeConfig), has(self.agent), has(self.inCluster)].filter(x, x).size() <= 1",message="set only one of kubeConfig, agent and inCluster"
// +kubebuilder:validation:XValidation:rule="has(self.kubeConfig) == has(oldSelf.kubeConfig) && has(self.agent) == has(oldSelf.agent)",message="the way a cluster is reached is immutable: create another ClusterProvider"
// +kubebuilder:validation:XValidation:rule="has(self.approval) || !has(oldSelf.approval)",message="approval cannot be removed once it is set"
type ClusterProviderSpec struct {
	// KubeConfig reaches the cluster through a kubeconfig in a Secret.
	// +optional
	KubeConfig *KubeConfig `json:"kubeConfig,omitempty"`

	// Agent reaches the cluster through an agent that runs there and dials the hub.
	// +optional
	Agent *Agent `json:"agent,omitempty"`

	// InCluster is the hub cluster itself, read with the hub's own credentials.
	// +optional
	InCluster *InCluster `json:"inCluster,omitempty"`

	// AllowedNamespaces are the hub namespaces whose targets may mirror this cluster,
	// sensitive and cluster-scoped types included. Omitted: none.
	// +optional
	AllowedNamespaces *NamespaceMatcher `json:"allowedNamespaces,omitempty"`

	// AllowSourceNamespaceOverride lets every allowed hub namespace watch any namespace of the cluster, and not only the
	// namespace with the same name. On a shared cluster, use grants instead.
	// +optional
	AllowSourceNamespaceOverride bool `json:"allowSourceNamespaceOverride,omitempty"`

	// Grants each let some hub namespaces watch some namespaces of the cluster. A namespace that holds a grant need not be in
	// allowedNamespaces.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Grants []Grant `json:"grants,omitempty"`

	// Delivery says who may deliver to the cluster. Omitted: nobody.
	// +optional
	Delivery Delivery `json:"delivery,omitzero"`

	// Approval decides whether the cluster is dialled. Omitted counts as Approved.
	// +optional
	Approval Approval `json:"approval,omitempty"`

	// Attribution makes the person who has made a change the author of its commit.
	// +optional
	Attribution Attribution `json:"attribution,omitzero"`

	// QPS limits the list requests per second to this cluster.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +optional
	QPS int32 `json:"qps,omitempty"`

	// Burst is the number of requests that may exceed QPS at once.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +optional
	Burst int32 `json:"burst,omitempty"`

	// Suspend disconnects the cluster and pauses its targets. Their files stay.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Approved reports whether the cluster may be dialled.
func (in *ClusterProviderSpec) Approved() bool {
	return in.Approval == "" || in.Approval == ApprovalApproved
}

// IsHub reports whether the provider stands for the hub cluster itself.
func (in *ClusterProviderSpec) IsHub() bool { return in.KubeConfig == nil && in.Agent == nil }

// AttributionSource is how a cluster tells the hub who has made a change.
// +kubebuilder:validation:Enum=Audit;Admission
type AttributionSource string

// The sources of attribution.
const (
	// AttributionAudit takes authors from the API server's audit events.
	AttributionAudit AttributionSource = "Audit"
	// AttributionAdmission takes authors from a validating webhook, which needs no flags on the API server.
	AttributionAdmission AttributionSource = "Admission"
)

// Attribution says how the hub learns who has made a change, and how the cluster's users are named.
type Attribution struct {
	// Enabled makes each change wait briefly for the audit event or the admission review that names its author.
	// +optional
	Enabled bool `json:"enabled,omitempty"`

	// Source is Audit for the API server's audit events, or Admission for the webhook that tideway join --authors and
	// tideway invite --authors install.
	// +kubebuilder:default=Audit
	// +optional
	Source AttributionSource `json:"source,omitempty"`

	// AuditRoute is the last part of the URL that the API server posts its audit events to. Omitted: the provider's name.
	// +kubebuilder:validation:MaxLength=247
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	AuditRoute string `json:"auditRoute,omitempty"`

	// NameKey is the key of user.extra that holds a person's display name. Omitted: the username is shown.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NameKey string `json:"nameKey,omitempty"`

	// EmailKey is the key of user.extra that holds a person's address.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	EmailKey string `json:"emailKey,omitempty"`
}

// ByAdmission reports whether attribution is on, and takes authors from admission reviews.
func (in Attribution) ByAdmission() bool { return in.Enabled && in.Source == AttributionAdmission }

// AuditRoute returns the route on which the cluster's audit events arrive while attribution is enabled.
func (in *ClusterProvider) AuditRoute() string {
	return cmp.Or(in.Spec.Attribution.AuditRoute, in.Name)
}

// KubeConfig locates a kubeconfig.
type KubeConfig struct {
	// SecretRef names a Secret in the hub's own namespace.
	SecretRef KubeConfigSecretReference `json:"secretRef"`
}

// KubeConfigSecretReference names a Secret and the key that holds a kubeconfig.
type KubeConfigSecretReference struct {
	SecretReference `json:",inline"`

	// Key holds the kubeconfig. Omitted: the first of value, value.yaml, kubeconfig and config.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// Agent marks a provider as a cluster that dials in.
type Agent struct{}

// InCluster marks a provider as the hub cluster itself.
type InCluster struct{}

// Grant is the most that some hub namespaces may see of a cluster.
type Grant struct {
	// Namespaces are the hub namespaces that hold the grant.
	Namespaces NamespaceMatcher `json:"namespaces"`

	// SourceNamespaces are the namespaces of the cluster that the holders may watch. Omitted: none.
	// +optional
	SourceNamespaces NamespaceMatcher `json:"sourceNamespaces,omitzero"`

	// MatchLabelKeys are labels that the hub namespace and the source namespace must both carry, with equal values.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	// +listType=set
	// +optional
	MatchLabelKeys []string `json:"matchLabelKeys,omitempty"`

	// Secrets lets the holders watch Secrets and other sensitive types.
	// +optional
	Secrets bool `json:"secrets,omitempty"`

	// ClusterScoped lets the holders watch cluster-scoped types.
	// +optional
	ClusterScoped bool `json:"clusterScoped,omitempty"`

	// Holds lets the holders' GitTargets keep Flux from reverting the objects that they may watch. A grant with secrets
	// allows that too.
	// +optional
	Holds bool `json:"holds,omitempty"`
}

// ClusterProviderStatus is what the hub knows of a cluster.
type ClusterProviderStatus struct {
	CommonStatus `json:",inline"`

	// ClusterID is the UID of the namespace kube-system or, without the right to read it,
	// a fingerprint of the server's address and CA.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`

	// ClusterIDAcceptedAt is when the annotation tideway.dev/accept-cluster-id came to name this cluster. The cluster takes
	// over the mirrored folders that another cluster had at that time.
	// +optional
	ClusterIDAcceptedAt *metav1.Time `json:"clusterIDAcceptedAt,omitempty"`

	// KubernetesVersion is the version of the cluster's API server.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// CredentialExpiresAt is when the hub's token or certificate for the cluster expires, if the credential says so.
	// +optional
	CredentialExpiresAt *metav1.Time `json:"credentialExpiresAt,omitempty"`

	// Nodes counts the cluster's nodes, if the hub may list them.
	// +optional
	Nodes *NodeCount `json:"nodes,omitempty"`

	// Policies names the first 20 ClusterPolicies that apply to the cluster.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Policies []string `json:"policies,omitempty"`

	// PolicyCount is the number of ClusterPolicies that apply to the cluster.
	// +optional
	PolicyCount int32 `json:"policyCount,omitempty"`

	// Shard is the shard that runs the cluster. After a change of the label tideway.dev/shard, it changes once the old shard
	// has handed the cluster over.
	// +optional
	Shard string `json:"shard,omitempty"`
}

// NodeCount counts the nodes of a cluster.
type NodeCount struct {
	Ready int32 `json:"ready"`
	Total int32 `json:"total"`
}

// ClusterProvider registers a cluster with the hub.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="has(self.spec.kubeConfig) || has(self.spec.agent) || has(self.spec.inCluster) || self.metadata.name == 'default'",message="set spec.kubeConfig, spec.agent or spec.inCluster: only the provider named default may omit all"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Cluster ID",type=string,JSONPath=`.status.clusterID`,priority=1
// +kubebuilder:printcolumn:name="Shard",type=string,JSONPath=`.status.shard`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec ClusterProviderSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ClusterProviderStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *ClusterProvider) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *ClusterProvider) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *ClusterProvider) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// ClusterProviderList is a list of ClusterProviders.
// +kubebuilder:object:root=true
type ClusterProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterProvider `json:"items"`
}
