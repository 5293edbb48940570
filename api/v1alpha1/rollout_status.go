package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutStatus says how far the revisions of a BundleRelease or a fleet Blueprint have come. The hub reads back only
// Revisions, and the revision and the soak of each wave. It computes the rest anew on each pass.
type RolloutStatus struct {
	// +optional
	Phase WavefrontPhase `json:"phase,omitempty"`

	// Clusters is the number of clusters that are selected.
	// +kubebuilder:default=0
	// +optional
	Clusters int32 `json:"clusters"`

	// UpdatedClusters is the number of selected clusters that the latest revision has reached.
	// +kubebuilder:default=0
	// +optional
	UpdatedClusters int32 `json:"updatedClusters"`

	// ReadyClusters is the number of updated clusters that are Ready.
	// +kubebuilder:default=0
	// +optional
	ReadyClusters int32 `json:"readyClusters"`

	// FailedClusters is the number of clusters on which the rollout has failed or cannot start.
	// +kubebuilder:default=0
	// +optional
	FailedClusters int32 `json:"failedClusters"`

	// Failed lists the first 20 failed clusters, with the cause.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Failed []ClusterProblem `json:"failed,omitempty"`

	// Revision is the latest revision.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Revisions lists the last 10 revisions, and older revisions that a wave or a cluster still needs, newest last.
	// +listType=atomic
	// +optional
	Revisions []Revision `json:"revisions,omitempty"`

	// +listType=atomic
	// +optional
	Waves []RevisionWave `json:"waves,omitempty"`

	// Blocked lists the first 100 problems that stop the rollout until someone acts, sorted by wave and cluster.
	// +listType=atomic
	// +optional
	Blocked []Blockage `json:"blocked,omitempty"`

	// OrphanedClusters is the number of names in Orphaned.
	// +optional
	OrphanedClusters int32 `json:"orphanedClusters,omitempty"`

	// Orphaned names up to 1,000 clusters that are no longer selected. They keep what was delivered to them.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	Orphaned []string `json:"orphaned,omitempty"`
}

// Revision is one state of all that decides what the clusters of a BundleRelease or a Blueprint get.
type Revision struct {
	ID        string           `json:"id"`
	FirstSeen metav1.MicroTime `json:"firstSeen"`

	// Description names the versions of the modules, or the commits and digests of the sources.
	// +optional
	Description string `json:"description,omitempty"`

	// Generation is the generation of the spec from which the revision was made.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	RevisionOutcome `json:",inline"`
}

// RevisionOutcome is what has been decided about a revision, or about a commit of a Wavefront.
type RevisionOutcome struct {
	// Completed is true once the revision has passed the last wave. It is never rolled back automatically after that.
	// +optional
	Completed bool `json:"completed,omitempty"`

	// Withdrawn is set while the revision may reach no further cluster.
	// +optional
	Withdrawn *Withdrawal `json:"withdrawn,omitempty"`

	// ExpeditedBy names who has let the revision skip the soaks and the windows.
	// +optional
	ExpeditedBy string `json:"expeditedBy,omitempty"`

	// RetriedAt is the creation time of the last approval with the action Retry that the hub has acted on.
	// +optional
	RetriedAt metav1.Time `json:"retriedAt,omitzero"`
}

// Withdrawal says why a revision goes no further.
type Withdrawal struct {
	// Reason is Rejected, RolledBack, Undone or EmptyWave. The first two also take back the clusters that run the revision.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// WaveStatus counts the clusters of a wave, and shows its checks and its windows.
type WaveStatus struct {
	Name        string `json:"name"`
	Clusters    int32  `json:"clusters"`
	InMotion    int32  `json:"inMotion"`
	Unhealthy   int32  `json:"unhealthy"`
	Unreachable int32  `json:"unreachable"`

	// OpensAt is when the wave's windows next allow a change. It is set while a cluster is waiting for that.
	// +optional
	OpensAt *metav1.Time `json:"opensAt,omitempty"`

	// Checks has the latest result of each check, while the checks run.
	// +listType=atomic
	// +optional
	Checks []CheckStatus `json:"checks,omitempty"`
}

// CheckStatus is the latest result of a check.
type CheckStatus struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Message says why the check has not passed.
	// +optional
	Message string `json:"message,omitempty"`
}

// RevisionWave is the progress of one wave of a BundleRelease or a Blueprint.
type RevisionWave struct {
	WaveStatus `json:",inline"`

	// Revision is the revision that the wave's clusters are being moved to.
	// +optional
	Revision string `json:"revision,omitempty"`

	// ApprovedBy names who has approved Revision for this wave.
	// +optional
	ApprovedBy string `json:"approvedBy,omitempty"`

	// SoakingSince is the time since which every cluster of the wave has been seen healthy with Revision.
	// +optional
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`

	// Passed lists the last 10 revisions that have completed their soak in this wave, newest last.
	// +listType=atomic
	// +optional
	Passed []string `json:"passed,omitempty"`

	// AwaitingApproval is the newest revision that the wave could take if it had a ReleaseApproval.
	// +optional
	AwaitingApproval string `json:"awaitingApproval,omitempty"`

	// Running groups the wave's clusters by the revision that they have been given.
	// +listType=atomic
	// +optional
	Running []RevisionClusters `json:"running,omitempty"`
}

// RevisionClusters lists the clusters that have one revision. A status names at most 5,000 clusters in all.
type RevisionClusters struct {
	// +optional
	Revision string `json:"revision,omitempty"`
	Count    int32  `json:"count"`
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// HealthRecord tells the parent of a ModuleRelease or a Blueprint for how long the child has been seen healthy.
type HealthRecord struct {
	// Since is when the current, unbroken run of successful checks began.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// CheckedAt is the time of a successful check. It is renewed only when the parent asks for that.
	// +optional
	CheckedAt *metav1.MicroTime `json:"checkedAt,omitempty"`

	// BrokeAt is when a check last found the child unhealthy after it had been healthy.
	// +optional
	BrokeAt *metav1.MicroTime `json:"brokeAt,omitempty"`
}
