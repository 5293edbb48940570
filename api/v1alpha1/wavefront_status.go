package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WavefrontPhase summarizes a rollout.
type WavefrontPhase string

// The phases.
const (
	PhaseQuiescent WavefrontPhase = "Quiescent"
	PhaseAdvancing WavefrontPhase = "Advancing"
	PhaseBlocked   WavefrontPhase = "Blocked"
)

// WavefrontStatus says where each commit is, and what holds it up. The hub reads back only the order of commits and the
// soak of each wave, both in Refs. It computes the rest anew on each pass.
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

	// Blocked lists the first 100 problems that stop the rollout until someone acts, sorted by wave, cluster and source.
	// +listType=atomic
	// +optional
	Blocked []Blockage `json:"blocked,omitempty"`

	// Held lists the first 100 sources that someone else has pinned or suspended.
	// +listType=atomic
	// +optional
	Held []Hold `json:"held,omitempty"`

	// Pinned lists the first 100 of the Wavefront's own pins. Pins that are not Settled come first.
	// +listType=atomic
	// +optional
	Pinned []Pin `json:"pinned,omitempty"`

	// ShadowAdmitted lists the first 100 pins that the Wavefront would write now if its mode were Enforce.
	// +listType=atomic
	// +optional
	ShadowAdmitted []Pin `json:"shadowAdmitted,omitempty"`
}

// WavefrontCounts counts across the whole fleet.
type WavefrontCounts struct {
	// Clusters is the number of clusters that allow a Wavefront. Unassigned counts the clusters among them that are in no
	// wave.
	Clusters    int32 `json:"clusters"`
	Unassigned  int32 `json:"unassigned"`
	Unreachable int32 `json:"unreachable"`
	// Nodes is the number of Kustomizations. Gates counts the Kustomizations among them whose source is not pinned.
	Nodes int32 `json:"nodes"`
	Gates int32 `json:"gates"`
	// Pending is the number of sources whose pin is behind the commit of their wave.
	Pending        int32 `json:"pending"`
	Blocked        int32 `json:"blocked"`
	Held           int32 `json:"held"`
	Pinned         int32 `json:"pinned"`
	ShadowAdmitted int32 `json:"shadowAdmitted"`
}

// RefStatus is one ref of one repository.
type RefStatus struct {
	URL string `json:"url"`
	Ref string `json:"ref"`

	// Tip is the commit that the ref pointed to when it was last listed. Failure is set while the ref cannot be listed.
	// +optional
	Tip string `json:"tip,omitempty"`
	// +optional
	Failure string `json:"failure,omitempty"`

	// Commits lists the ref's last 50 tips, and older tips that a wave still needs, in the order in which they were first
	// seen.
	// +listType=atomic
	// +optional
	Commits []SeenCommit `json:"commits,omitempty"`

	// +listType=atomic
	// +optional
	Waves []RefWave `json:"waves,omitempty"`
}

// SeenCommit is a commit that has been the tip of a ref.
type SeenCommit struct {
	Commit    string           `json:"commit"`
	FirstSeen metav1.MicroTime `json:"firstSeen"`

	// Dropped is true if the ref has been reset to an earlier commit, and has not pointed to this commit since.
	// +optional
	Dropped bool `json:"dropped,omitempty"`

	RevisionOutcome `json:",inline"`
}

// RefWave is the progress of one wave with one ref.
type RefWave struct {
	Name string `json:"name"`

	// Commit is the commit that the wave's sources are being moved to.
	// +optional
	Commit string `json:"commit,omitempty"`

	// ApprovedBy names who has approved Commit for this wave.
	// +optional
	ApprovedBy string `json:"approvedBy,omitempty"`

	// SoakingSince is the time since which every cluster of the wave has been seen healthy with Commit.
	// +optional
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`

	// Passed lists the last 10 commits that have completed their soak in this wave, newest last.
	// +listType=atomic
	// +optional
	Passed []string `json:"passed,omitempty"`

	// AwaitingApproval is the newest commit that the wave could take if it had a RolloutApproval.
	// +optional
	AwaitingApproval string `json:"awaitingApproval,omitempty"`

	// Running groups the wave's clusters by commit. A cluster counts for the oldest commit that any of its Kustomizations has
	// last applied.
	// +listType=atomic
	// +optional
	Running []CommitClusters `json:"running,omitempty"`
}

// CommitClusters lists the clusters that run one commit. A status names at most 5,000 clusters in all.
type CommitClusters struct {
	// +optional
	Commit string `json:"commit,omitempty"`
	Count  int32  `json:"count"`
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// Blockage is a problem that stops a part of the rollout.
type Blockage struct {
	// +optional
	Wave string `json:"wave,omitempty"`
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Source is a GitRepository as namespace/name, or another kind of source as kind/namespace/name.
	// +optional
	Source string `json:"source,omitempty"`

	// Via is the chain of dependsOn from a Kustomization of Source to the Kustomization that causes the problem.
	// +listType=atomic
	// +optional
	Via []string `json:"via,omitempty"`

	Reason  string `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Hold is a source that the Wavefront leaves alone, because someone else has pinned or suspended it.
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

// PinState says how a pin relates to the commit of its wave.
type PinState string

// The states of a pin.
const (
	PinSettled PinState = "Settled"
	// PinApplying means that some Kustomization of the source has not applied the pin yet, or is failing.
	PinApplying    PinState = "Applying"
	PinPending     PinState = "Pending"
	PinAheadOfWave PinState = "AheadOfWave"
)

// Pin is the commit to which one source is pinned.
type Pin struct {
	Cluster string `json:"cluster"`
	Source  string `json:"source"`
	Commit  string `json:"commit"`
	// +optional
	Previous string `json:"previous,omitempty"`
	// +optional
	State PinState `json:"state,omitempty"`
}
