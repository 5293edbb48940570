package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetTargetSpec says what to mirror from each selected cluster.
// +kubebuilder:validation:XValidation:rule="has(self.rules) || has(self.clusterRules)",message="set rules or clusterRules"
type FleetTargetSpec struct {
	// ClusterSelector selects ClusterProviders by their labels, among those that admit this namespace. {} selects them all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Template is the spec of each cluster's GitTarget.
	Template GitTargetTemplate `json:"template"`

	// Rules are the items of each cluster's WatchRule. If the namespace holds a grant, an omitted sourceNamespace means every
	// namespace that the grant admits.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Rules []NamespacedResourceRule `json:"rules,omitempty"`

	// ClusterRules are the items of each cluster's ClusterWatchRule. They need a grant with clusterScoped.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	ClusterRules []ClusterResourceRule `json:"clusterRules,omitempty"`

	// Suspend suspends every target.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// GitTargetTemplate is a GitTargetSpec without the cluster, with defaults that suit a record of the fleet.
type GitTargetTemplate struct {
	// ProviderRef names the repository, through a GitProvider in this namespace.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="providerRef is immutable"
	ProviderRef GitProviderReference `json:"providerRef"`

	// Branch is the branch to write. If it does not exist, it is created from the default branch.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|^[-/]|[./]$|(^|/)\.|\.lock(/|$)|^(@|HEAD)$|^refs/')`,message="branch must be a valid Git branch name, without refs/heads/"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="branch is immutable"
	Branch string `json:"branch"`

	// Path is each cluster's folder in the repository. It holds {cluster}, which stands for the ClusterProvider's name.
	// +kubebuilder:validation:XValidation:rule="self.contains('{cluster}')",message="path must hold {cluster}, so that each cluster has a folder of its own"
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/')",message="path must be relative to the repository's root: remove the leading slash"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'(^|/)\.\.(/|$)')`,message="path must not contain '..'"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'(?i)(^|/)(\.git|\.gitmodules|\.gitattributes|\.tideway|gi[^/]*~[0-9]+)[. ]*(/|$)')`,message="path must not contain .git or another name that Git or Tideway reserves"
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r'[\p{C}\\<>:"|?*]')`,message="path must use forward slashes, and hold no control characters and none of <>:\"|?*"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="path is immutable"
	Path string `json:"path"`

	// AllowedSourceNamespaces are the namespaces of the cluster that rules may watch. Omitted: every namespace that a grant
	// admits or, without a grant, the namespace named like the FleetTarget's. If it is set, it has to admit that namespace
	// too.
	// +optional
	AllowedSourceNamespaces *NamespaceMatcher `json:"allowedSourceNamespaces,omitempty"`

	// Prune says what happens to a document when its object is gone.
	// +kubebuilder:default={}
	// +optional
	Prune PruneSpec `json:"prune,omitzero"`

	// GitEdits says what happens when someone else changes a document in Git. With Keep, the edit stands until
	// its object next changes in the cluster. With Revert, the cluster's state is written back.
	// +kubebuilder:default=Revert
	// +optional
	GitEdits GitEditsMode `json:"gitEdits,omitempty"`

	// Placement says where new documents go. A document that exists stays where it is.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// Encryption lets sensitive objects and credentials be mirrored. Without it, sensitive objects are skipped, and the
	// credentials in other objects are withheld.
	// +optional
	Encryption *Encryption `json:"encryption,omitempty"`

	// IncludeNamespaces also mirrors the Namespace object of each watched namespace, where it can be read.
	// +kubebuilder:default=true
	// +optional
	IncludeNamespaces *bool `json:"includeNamespaces,omitempty"`

	// IgnoreFields are left out of Git.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	IgnoreFields []IgnoredFields `json:"ignoreFields,omitempty"`

	// KeepStatus names the parts of objects' statuses that are recorded and restored, such as the id of a cloud resource.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	KeepStatus []KeptStatus `json:"keepStatus,omitempty"`

	// Plaintext names the values that look like credentials and are none. It never applies to a Secret.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Plaintext []PlaintextValues `json:"plaintext,omitempty"`

	// PullRequests makes the target propose its changes in pull requests, and never push to its branch. {} is enough.
	// +optional
	PullRequests *PullRequests `json:"pullRequests,omitempty"`

	// Applied says whether Flux or Argo CD applies the folder to a cluster. In such a folder, a change that brings a new
	// credential is refused. Omitted: the hub looks for a Kustomization or an Application of the folder on the mirrored cluster.
	// +optional
	Applied *bool `json:"applied,omitempty"`
}

// FleetTargetStatus summarizes the targets of all clusters.
type FleetTargetStatus struct {
	CommonStatus `json:",inline"`

	// Clusters is the number of clusters that are selected.
	// +kubebuilder:default=0
	// +optional
	Clusters int32 `json:"clusters"`

	// ReadyClusters is the number of selected clusters whose target and rules are Ready.
	// +kubebuilder:default=0
	// +optional
	ReadyClusters int32 `json:"readyClusters"`

	// CompleteClusters is the number of ready clusters whose target is also Complete.
	// +kubebuilder:default=0
	// +optional
	CompleteClusters int32 `json:"completeClusters"`

	// Objects is the number of objects that the targets mirror.
	// +kubebuilder:default=0
	// +optional
	Objects int32 `json:"objects"`

	// OpenPullRequests is the number of open pull requests that the targets list.
	// +optional
	OpenPullRequests int32 `json:"openPullRequests,omitempty"`

	// Incomplete lists the first 20 clusters that are not Ready or not Complete, with the cause.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Incomplete []ClusterProblem `json:"incomplete,omitempty"`
}

// ClusterProblem says what is wrong on one cluster.
type ClusterProblem struct {
	Cluster string `json:"cluster"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// FleetTarget creates a GitTarget and its rules for every cluster that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tideway
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Complete",type=string,JSONPath=`.status.conditions[?(@.type=="Complete")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type FleetTarget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetTargetSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status FleetTargetStatus `json:"status,omitempty"`
}

// GetConditions returns the status conditions.
func (in *FleetTarget) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status conditions.
func (in *FleetTarget) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetCommonStatus returns the part of the status that every kind has.
func (in *FleetTarget) GetCommonStatus() *CommonStatus { return &in.Status.CommonStatus }

// FleetTargetList is a list of FleetTargets.
// +kubebuilder:object:root=true
type FleetTargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetTarget `json:"items"`
}
