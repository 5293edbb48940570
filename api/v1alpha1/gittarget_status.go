package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitTargetStatus says how far Git is from the cluster.
type GitTargetStatus struct {
	CommonStatus `json:",inline"`

	// LastPushTime is when the host last accepted a commit of this target.
	// +optional
	LastPushTime *metav1.Time `json:"lastPushTime,omitempty"`

	// LastCommit is the id of that commit.
	// +optional
	LastCommit string `json:"lastCommit,omitempty"`

	// Objects is the number of objects that are mirrored.
	// +kubebuilder:default=0
	// +optional
	Objects int32 `json:"objects"`

	// Pending is the number of changes that are not on the remote yet.
	// +kubebuilder:default=0
	// +optional
	Pending int32 `json:"pending"`

	// PendingSince is when the hub saw the oldest of those changes.
	// +optional
	PendingSince *metav1.Time `json:"pendingSince,omitempty"`

	// LastDelay is how long the oldest change of the last push took from being seen to being accepted.
	// +optional
	LastDelay *metav1.Duration `json:"lastDelay,omitempty"`

	// Skipped is the number of selected objects whose state is not in Git: sensitive objects that have no encryption key,
	// objects whose last change is not among the rules' operations, and in an adopted folder the objects that only a restore needs.
	// +kubebuilder:default=0
	// +optional
	Skipped int32 `json:"skipped"`

	// SkippedObjects names the first 20 skipped objects.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	SkippedObjects []string `json:"skippedObjects,omitempty"`

	// Withheld is the number of objects that are in Git without their credentials, because the target has no encryption key.
	// +kubebuilder:default=0
	// +optional
	Withheld int32 `json:"withheld"`

	// WithheldObjects names the first 20 of those objects.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	WithheldObjects []string `json:"withheldObjects,omitempty"`

	// ExposedObjects names the first 20 objects whose credentials the hub has found in the clear in its own earlier
	// commits. History is never rewritten, so those credentials have to be rotated.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	ExposedObjects []string `json:"exposedObjects,omitempty"`

	// NoisyObjects names the first 20 objects that a controller rewrites so often that they are sampled.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	NoisyObjects []string `json:"noisyObjects,omitempty"`

	// Gaps are the latest 20 times at which the hub did not see the cluster, oldest first.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Gaps []Gap `json:"gaps,omitempty"`

	// Diverged is the number of objects whose document differs from the cluster because someone has edited it in Git, and
	// gitEdits is Keep.
	// +kubebuilder:default=0
	// +optional
	Diverged int32 `json:"diverged"`

	// DivergedObjects names the first 20 diverged objects.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	DivergedObjects []string `json:"divergedObjects,omitempty"`

	// Refused lists the first 20 objects that could not be written.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Refused []RefusedObject `json:"refused,omitempty"`

	// RefusedCount is the number of objects that could not be written.
	// +optional
	RefusedCount int32 `json:"refusedCount,omitempty"`

	// PullRequests lists the target's first 50 pull requests, the open ones first.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	PullRequests []PullRequestStatus `json:"pullRequests,omitempty"`

	// Holds lists the objects that the hub keeps Flux from reverting. An object is listed before its hold is placed, and
	// until the hold is removed.
	// +kubebuilder:validation:MaxItems=200
	// +listType=atomic
	// +optional
	Holds []HeldObject `json:"holds,omitempty"`

	// Streams counts the watched types.
	// +optional
	Streams *StreamsStatus `json:"streams,omitempty"`

	// HeldDeletes is present while inferred deletes wait for approval.
	// +optional
	HeldDeletes *HeldDeletes `json:"heldDeletes,omitempty"`

	// Retention counts the documents that outlive their objects.
	// +optional
	Retention *RetentionStatus `json:"retention,omitempty"`
}

// GapReason says why the hub did not see a cluster.
type GapReason string

// The reasons for a gap.
const (
	// GapHubStopped means that no replica of the hub was running the target.
	GapHubStopped GapReason = "HubStopped"
	// GapNotMirroring means that the target or one of its rules was suspended or not valid, or that the cluster or an API group was missing.
	GapNotMirroring GapReason = "NotMirroring"
	// GapWatchInterrupted means that at least one type could not be watched.
	GapWatchInterrupted GapReason = "WatchInterrupted"
	// GapCoalesced means that so many changes were waiting for a push that only the latest state of each object was kept.
	GapCoalesced GapReason = "Coalesced"
)

// Gap is a time at which the hub did not see the cluster, or some of its types. What had changed by the end of a gap is
// committed afterwards, but a change that was made and undone during the gap may be missing.
type Gap struct {
	// From is when the gap began.
	From metav1.Time `json:"from"`

	// To is when the gap ended. It is absent while the gap lasts.
	// +optional
	To *metav1.Time `json:"to,omitempty"`

	// Reason is HubStopped, NotMirroring, WatchInterrupted or Coalesced.
	Reason GapReason `json:"reason"`

	// Commit is the commit whose Tideway-Gap trailer names the gap. It is absent until the target's next commit.
	// +optional
	Commit string `json:"commit,omitempty"`
}

// HeldDeletes describes the inferred deletes that wait for approval. A delete is inferred if the hub did not see it
// happen, and only found the object missing from a list.
type HeldDeletes struct {
	// Documents is the number of documents that would be deleted.
	Documents int32 `json:"documents"`
	// Objects names the first 20 of their objects.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	Objects []string `json:"objects"`
	// Cause says why the deletes are held.
	Cause string `json:"cause"`
	// Approval is the value of the annotation tideway.dev/approve-prune that approves exactly these deletes.
	Approval string `json:"approval"`
}

// RefusedObject is an object that could not be written.
type RefusedObject struct {
	// +optional
	Group    string `json:"group,omitempty"`
	Resource string `json:"resource"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Reason classifies the cause, with the same names as the reasons of conditions.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message gives the cause.
	Message string `json:"message"`
}

// RetentionStatus counts the documents that outlive their objects.
type RetentionStatus struct {
	// Mode is the prune mode in force.
	Mode PruneMode `json:"mode"`
	// RetainedDocuments is the number of documents that stay in Git although their object is gone or no longer selected.
	RetainedDocuments int32 `json:"retainedDocuments"`
	// ObservedTime is when the mode or the count last changed.
	ObservedTime metav1.Time `json:"observedTime"`
}
