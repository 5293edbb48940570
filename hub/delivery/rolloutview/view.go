// Package rolloutview reads the rollout of a Wavefront, a BundleRelease or a fleet Blueprint from its stored status.
//
// All three kinds give the same View, so the command line, the dashboard and the metrics treat them alike. The package
// makes no requests. A View shares memory with its object, which may belong to a cache, so nothing here changes either.
package rolloutview

import (
	"path"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// View is one rollout. Its JSON is a part of the dashboard's API.
type View struct {
	Kind      string                  `json:"kind"`
	Namespace string                  `json:"namespace,omitempty"`
	Name      string                  `json:"name"`
	Phase     v1alpha1.WavefrontPhase `json:"phase,omitempty"`
	Suspended bool                    `json:"suspended,omitempty"`

	// Clusters is set for a BundleRelease and a Blueprint.
	Clusters *ClusterCounts `json:"clusters,omitempty"`

	Waves []Wave `json:"waves,omitempty"`
	// Tracks has one track for each ref of a Wavefront. The other kinds have a single track, once they have a revision.
	Tracks []Track `json:"tracks,omitempty"`

	// Blocked may be cut short. BlockedCount also counts the blockages that a Wavefront's status has no room for.
	Blocked      []v1alpha1.Blockage `json:"blocked,omitempty"`
	BlockedCount int                 `json:"blockedCount"`

	// Object is the Wavefront, the BundleRelease or the Blueprint.
	Object     client.Object      `json:"-"`
	Conditions []metav1.Condition `json:"-"`

	// outdated is true if the status describes an earlier spec.
	outdated  bool
	specWaves []v1alpha1.Wave
}

// ClusterCounts counts the clusters of a BundleRelease or a Blueprint.
type ClusterCounts struct {
	Selected int32 `json:"selected"`
	Updated  int32 `json:"updated"`
	Ready    int32 `json:"ready"`
	Failed   int32 `json:"failed"`
	Orphaned int32 `json:"orphaned"`
}

// Wave is what holds for a wave on every track.
type Wave struct {
	v1alpha1.WaveStatus
	SoakSeconds float64 `json:"soakSeconds"`
}

// Track is a sequence of revisions that pass through the waves in order.
type Track struct {
	// URL and Ref are set for a Wavefront.
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
	// Latest is the tip of the ref, or the latest revision.
	Latest string `json:"latest,omitempty"`
	// Revisions are in the order in which they were first seen.
	Revisions []Revision `json:"revisions,omitempty"`
	Waves     []Progress `json:"waves,omitempty"`
}

// Revision is a commit, the digest of an artifact, or a revision of a BundleRelease or a Blueprint.
type Revision struct {
	ID          string           `json:"id"`
	FirstSeen   metav1.MicroTime `json:"firstSeen"`
	Description string           `json:"description,omitempty"`
	// Dropped is true if the ref has been reset to before this commit.
	Dropped bool `json:"dropped,omitempty"`
	v1alpha1.RevisionOutcome
}

// Progress is how far one wave has come on one track. The fields mean what they do in v1alpha1.RevisionWave.
type Progress struct {
	Name             string                      `json:"name"`
	Revision         string                      `json:"revision,omitempty"`
	ApprovedBy       string                      `json:"approvedBy,omitempty"`
	SoakingSince     *metav1.MicroTime           `json:"soakingSince,omitempty"`
	AwaitingApproval string                      `json:"awaitingApproval,omitempty"`
	Running          []v1alpha1.RevisionClusters `json:"running,omitempty"`
	// Passed is true once Revision has completed its soak in this wave.
	Passed bool `json:"passed,omitempty"`
}

const digestPrefix = "sha256:"

// String names the object, such as "BundleRelease shop/stores".
func (v View) String() string { return v.Kind + " " + path.Join(v.Namespace, v.Name) }

// Noun returns what users call a revision of this kind.
func (v View) Noun() string {
	if v.Kind == v1alpha1.WavefrontKind {
		return "commit"
	}
	return "revision"
}

// Wave returns the named wave, or the zero value.
func (v View) Wave(name string) Wave {
	if i := v.waveIndex(name); i >= 0 {
		return v.Waves[i]
	}
	return Wave{}
}

// SoakSeconds returns the soak of each wave in the spec. The result is never nil.
func (v View) SoakSeconds() []float64 {
	soaks := make([]float64, len(v.specWaves))
	for i, wave := range v.specWaves {
		soaks[i] = wave.Soak.Duration().Seconds()
	}
	return soaks
}

func (v View) waveIndex(name string) int {
	return slices.IndexFunc(v.Waves, func(w Wave) bool { return w.Name == name })
}

// Revision returns the revision with an id, or the zero value.
func (t Track) Revision(id string) Revision {
	if i := t.position(id); i >= 0 {
		return t.Revisions[i]
	}
	return Revision{}
}

// position returns the index of a revision in Revisions, or -1.
func (t Track) position(id string) int {
	return slices.IndexFunc(t.Revisions, func(r Revision) bool { return r.ID == id })
}

// ready returns the Ready condition, or the zero value.
func (v View) ready() metav1.Condition {
	if c := apimeta.FindStatusCondition(v.Conditions, meta.ReadyCondition); c != nil {
		return *c
	}
	return metav1.Condition{}
}
