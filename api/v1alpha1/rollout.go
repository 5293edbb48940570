package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Wave is a group of clusters that get a revision together. Wavefronts, BundleReleases and Blueprints share it.
type Wave struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// ClusterSelector selects ClusterProviders by their labels. {} selects them all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Soak is how long every cluster of the wave has to be seen healthy with a revision before the next wave may take that
	// revision. Omitted: no wait.
	// +optional
	Soak Period `json:"soak,omitempty"`

	// MaxConcurrent is how many clusters of the wave may be changing at a time: a number, or a percentage that is rounded up.
	// Omitted: spec.maxConcurrent, in the kinds that have it, and otherwise 10%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self > 0",message="maxConcurrent must be a number from 1, or from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// MaxUnavailable is how many clusters of the wave may be unreachable without stopping later waves: a number, or a
	// percentage that is rounded down. Omitted: none.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9]?[0-9]|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self >= 0",message="maxUnavailable must be a number from 0, or from 0% to 100%"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// RequireApproval lets the wave take only revisions that a RolloutApproval or a ReleaseApproval names.
	// +optional
	RequireApproval bool `json:"requireApproval,omitempty"`

	// Checks have to pass at least once while the whole wave runs a revision, and throughout the soak.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// Windows say when a cluster of the wave may start to change. Omitted: at any time.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	Windows []Window `json:"windows,omitempty"`
}

// Check is a measurement that decides, besides the health of the objects, whether a wave is healthy.
type Check struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	Prometheus PrometheusQuery `json:"prometheus"`
}

// PrometheusQuery passes if it returns samples, and all of them are numbers other than zero.
type PrometheusQuery struct {
	// URL is the address of the Prometheus server, without /api/v1/query.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^https?://[^/@?# ]+(/[^?# ]*)?$`
	URL string `json:"url"`

	// Query is an instant query in PromQL.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// SecretRef names a Secret with either token, or username and password. It may also hold ca.crt. The Secret of a
	// Wavefront is in the hub's own namespace.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// WindowKind says whether a window allows changes or forbids them.
// +kubebuilder:validation:Enum=Allow;Deny
type WindowKind string

// The kinds of window.
const (
	WindowAllow WindowKind = "Allow"
	WindowDeny  WindowKind = "Deny"
)

// Window is a recurring period. A wave with Allow windows changes only inside one of them, and a Deny window always wins.
type Window struct {
	Kind WindowKind `json:"kind"`

	// Schedule is a cron schedule with five fields. It gives the times at which the window begins.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule"`

	// Duration is how long the window lasts.
	Duration Period `json:"duration"`

	// TimeZone is the name of the schedule's time zone, such as Europe/Berlin. Omitted: UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// FailurePolicy says what happens when a revision fails on its way through the waves.
// +kubebuilder:validation:Enum=Halt;Rollback
type FailurePolicy string

// The failure policies.
const (
	// FailurePolicyHalt stops the revision, and leaves the clusters as they are.
	FailurePolicyHalt FailurePolicy = "Halt"
	// FailurePolicyRollback also withdraws the revision, and takes the clusters that run it back.
	FailurePolicyRollback FailurePolicy = "Rollback"
)

// The annotations that a BundleRelease or a fleet Blueprint sets on its children.
const (
	// RevisionAnnotation holds the revision that the child's cluster has been given, and PreviousRevisionAnnotation the
	// revision before that. A child that is suspended or no longer wanted keeps an older revision in its spec.
	RevisionAnnotation         = "tideway.dev/revision"
	PreviousRevisionAnnotation = "tideway.dev/previous-revision"
	// HealthRequestAnnotation holds a time in RFC 3339. The child checks its health every few seconds until that time.
	HealthRequestAnnotation = "tideway.dev/check-health-until"
	// DeletionTurnAnnotation is "true" once the deletion of the parent has reached the child's cluster.
	DeletionTurnAnnotation = "tideway.dev/deletion-turn"
)

// RevisionID is the keyed digest that names a revision of a BundleRelease or a Blueprint.
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:Pattern=`^[0-9a-f]{16}$`
type RevisionID string

// RevisionReference ties a child to one revision of its parent. The child reads its ConfigMaps and Secrets as they were in
// that revision. Only the parent sets it.
type RevisionReference struct {
	ID RevisionID `json:"id"`

	// RolledBackFrom is the newer revision from which the cluster was taken back. The child keeps that revision's Secrets.
	// +optional
	RolledBackFrom RevisionID `json:"rolledBackFrom,omitempty"`

	// Sources says what the refs of a Blueprint's sources stood for in this revision.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	// +optional
	Sources []ResolvedSource `json:"sources,omitempty"`
}

// ResolvedSource is the commit or the digest to which the ref of a Blueprint's source has resolved.
type ResolvedSource struct {
	// +kubebuilder:validation:MaxLength=55
	Name string `json:"name"`
	// Tag is the tag that a semver range has resolved to.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Tag string `json:"tag,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Commit string `json:"commit,omitempty"`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Digest string `json:"digest,omitempty"`
}
