package v1alpha1

// GitProviderReference names a GitProvider.
type GitProviderReference struct {
	// +kubebuilder:validation:Enum=tideway.dev
	// +optional
	Group string `json:"group,omitempty"`

	// +kubebuilder:validation:Enum=GitProvider
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the GitProvider.
	Name ObjectName `json:"name"`
}

// ClusterProviderReference names a ClusterProvider.
type ClusterProviderReference struct {
	// +kubebuilder:validation:Enum=tideway.dev
	// +optional
	Group string `json:"group,omitempty"`

	// +kubebuilder:validation:Enum=ClusterProvider
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the ClusterProvider.
	Name ObjectName `json:"name"`
}

// GitTargetReference names a GitTarget.
type GitTargetReference struct {
	// +kubebuilder:validation:Enum=tideway.dev
	// +optional
	Group string `json:"group,omitempty"`

	// +kubebuilder:validation:Enum=GitTarget
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name of the GitTarget.
	Name ObjectName `json:"name"`
}

// NamespacedGitTargetReference names a GitTarget and its namespace.
type NamespacedGitTargetReference struct {
	GitTargetReference `json:",inline"`

	// Namespace of the GitTarget.
	Namespace NamespaceName `json:"namespace"`
}
