package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WavefrontPhase sums up a rollout.
type WavefrontPhase string

// The phases.
const (
	PhaseQuiescent WavefrontPhase = "Quiescent"
	PhaseAdvancing WavefrontPhase = "Advancing"
	PhaseBlocked   WavefrontPhase = "Blocked"
)

// WavefrontStatus says where each commit is, and what holds it up. Of all this, only the commits and the waves' soak in Refs are read again.
type WavefrontStatus struct {
	CommonStatus `json:",inline"`

	// +optional
	Phase WavefrontPhase `json:"phase,omitempty"`
	// +optional
	Counts WavefrontCounts `json:"counts,omitzero"`

	// +listType=atomic
	// +optional
	Waves []WaveStatus `json:"waves,omitempty"`

	// Refs are the branches and tags that pinned sources follow.
	// +listType=atomic
	// +optional
	Refs []RefStatus `json:"refs,omitempty"`

	// Blocked has the first 100 things that stand still until someone acts, by wave, cluster and source.
	// +listType=atomic
	// +optional
	Blocked []Blockage `json:"blocked,omitempty"`

	// Held has the first 100 sources that someone else has pinned or suspended.
	// +listType=atomic
	// +optional
	Held []Hold `json:"held,omitempty"`

	// Pinned has the first 100 of the Wavefront's own pins. Those that are not Settled come first.
	// +listType=atomic
	// +optional
	Pinned []Pin `json:"pinned,omitempty"`

	// ShadowAdmitted has the first 100 pins that the mode Enforce would write now.
	// +listType=atomic
	// +optional
	ShadowAdmitted []Pin `json:"shadowAdmitted,omitempty"`
}

// WavefrontCounts are for the whole fleet.
type WavefrontCounts struct {
	// Clusters allow a Wavefront. Of those, Unassigned are in no wave.
	Clusters    int32 `json:"clusters"`
	Unassigned  int32 `json:"unassigned"`
	Unreachable int32 `json:"unreachable"`
	// Nodes are Kustomizations. Of those, Gates have no pinned source.
	Nodes int32 `json:"nodes"`
	Gates int32 `json:"gates"`
	// Pending sources are behind their wave.
	Pending        int32 `json:"pending"`
	Blocked        int32 `json:"blocked"`
	Held           int32 `json:"held"`
	Pinned         int32 `json:"pinned"`
	ShadowAdmitted int32 `json:"shadowAdmitted"`
}

// WaveStatus counts the clusters of a wave.
type WaveStatus struct {
	Name        string `json:"name"`
	Clusters    int32  `json:"clusters"`
	InMotion    int32  `json:"inMotion"`
	Unhealthy   int32  `json:"unhealthy"`
	Unreachable int32  `json:"unreachable"`
}

// RefStatus is one ref of one repository.
type RefStatus struct {
	URL string `json:"url"`
	Ref string `json:"ref"`

	// Tip is the commit that it was last seen at. Failure is set while it cannot be listed.
	// +optional
	Tip string `json:"tip,omitempty"`
	// +optional
	Failure string `json:"failure,omitempty"`

	// Commits are the last 50, and those that a wave still needs, in the order in which they were first seen.
	// +listType=atomic
	// +optional
	Commits []SeenCommit `json:"commits,omitempty"`

	// +listType=atomic
	// +optional
	Waves []RefWave `json:"waves,omitempty"`
}

// SeenCommit is one that has been the tip.
type SeenCommit struct {
	Commit    string           `json:"commit"`
	FirstSeen metav1.MicroTime `json:"firstSeen"`

	// Dropped is true if the ref has gone back to before it, and has not been at it since.
	// +optional
	Dropped bool `json:"dropped,omitempty"`
}

// RefWave is where one wave is with one ref.
type RefWave struct {
	Name string `json:"name"`

	// Commit is the one that its sources are moved to.
	// +optional
	Commit string `json:"commit,omitempty"`

	// SoakingSince is when all its clusters began to run that, healthy.
	// +optional
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`

	// Passed are the last 10 commits that have soaked here, the newest last.
	// +listType=atomic
	// +optional
	Passed []string `json:"passed,omitempty"`

	// AwaitingApproval is the newest commit that it is offered, while that has none.
	// +optional
	AwaitingApproval string `json:"awaitingApproval,omitempty"`

	// Running has its clusters by the oldest commit that a Kustomization there has last applied.
	// +listType=atomic
	// +optional
	Running []CommitClusters `json:"running,omitempty"`
}

// CommitClusters are those that run one commit. A status names up to 5,000 in all.
type CommitClusters struct {
	// +optional
	Commit string `json:"commit,omitempty"`
	Count  int32  `json:"count"`
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// Blockage is something that stands still.
type Blockage struct {
	// +optional
	Wave string `json:"wave,omitempty"`
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Source is a GitRepository, as namespace/name.
	// +optional
	Source string `json:"source,omitempty"`

	// Via leads by dependsOn from a Kustomization of that source to the one that is the cause.
	// +listType=atomic
	// +optional
	Via []string `json:"via,omitempty"`

	Reason  string `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Hold is a source that a Wavefront leaves alone.
type Hold struct {
	Cluster string `json:"cluster"`
	Source  string `json:"source"`
	// Owner is the field manager of the pin, or of the suspension.
	Owner string `json:"owner"`
	// +optional
	Commit string `json:"commit,omitempty"`
	// +optional
	Suspended bool `json:"suspended,omitempty"`
}

// PinState is how a pin stands to its wave.
type PinState string

// The states of a pin.
const (
	PinSettled PinState = "Settled"
	// PinApplying has not been applied by all its Kustomizations, or one of them fails.
	PinApplying    PinState = "Applying"
	PinPending     PinState = "Pending"
	PinAheadOfWave PinState = "AheadOfWave"
)

// Pin is the commit of one source.
type Pin struct {
	Cluster string `json:"cluster"`
	Source  string `json:"source"`
	Commit  string `json:"commit"`
	// +optional
	Previous string `json:"previous,omitempty"`
	// +optional
	State PinState `json:"state,omitempty"`
}
