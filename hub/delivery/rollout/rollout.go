package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
)

// Settings are the inputs of a decision that concern the whole rollout.
type Settings struct {
	// Name and Namespace are how tideway rollout names the object, for the fixes of blockages.
	Name, Namespace string
	Layout          Layout
	// MaxConcurrent is the limit of the waves that have none of their own. Omitted: 10%.
	MaxConcurrent *intstr.IntOrString
	OnFailure     v1alpha1.FailurePolicy
	// EmptyWaveFix tells the user how to get a cluster into a wave.
	EmptyWaveFix string
	// KeptRevisions is how many revisions each track remembers, besides older revisions that are still needed.
	KeptRevisions int
	// Answerers is how many objects have to answer when the health of all clusters is asked for.
	Answerers int
	// Checks has the latest results of the checks that the last decision has asked for.
	Checks map[CheckKey]CheckResult
	// Started is when this hub began to decide. Health that was seen before then has to be seen again.
	Started time.Time
	Now     time.Time
}

// Rollout is the working state and the result of one decision.
type Rollout struct {
	Settings
	Waves []*Wave

	// Blockages are in no particular order. The caller may add its own.
	Blockages []v1alpha1.Blockage
	// Waiting describes the first thing that the rollout waits for and that needs no person, such as a soak. It may be empty.
	Waiting string
	// AwaitsChecks is true while a check that has to pass has given no result yet.
	AwaitsChecks bool
	// WantedChecks are the checks that have to run from now on.
	WantedChecks map[CheckKey]v1alpha1.PrometheusQuery
	// RecheckAt is when to decide again even if nothing changes. It is zero if nothing depends on the time.
	RecheckAt time.Time

	tracks []*Track
}

// New puts each cluster into the first wave that selects it. The clusters of a wave start in the order that they have here.
// The caller then adds the tracks and their targets, and calls Decide.
func New(settings Settings, clusters []*Cluster) *Rollout {
	r := &Rollout{Settings: settings, WantedChecks: map[CheckKey]v1alpha1.PrometheusQuery{}}
	for i, parsed := range settings.Layout.wavesFor(clusters) {
		r.Waves = append(r.Waves, &Wave{parsedWave: parsed, Index: i})
	}
	for _, c := range clusters {
		if i := slices.IndexFunc(r.Waves, func(w *Wave) bool { return w.selects(c.Labels) }); i >= 0 {
			c.Wave = r.Waves[i]
			c.Wave.Clusters = append(c.Wave.Clusters, c)
		}
	}
	return r
}

// Decide updates the progress of the tracks, and calls the Mover of every target that is in a wave.
func (r *Rollout) Decide(tracks []*Track) {
	r.tracks = tracks
	for _, track := range tracks {
		track.prepare(r.KeptRevisions)
		track.withdrawUntested()
		track.applyApprovals()
	}
	// A failure in any wave can withdraw a revision from all waves, so every wave is assessed before a cluster moves.
	for _, w := range r.Waves {
		r.assess(w)
	}
	for _, track := range tracks {
		track.dropWithdrawn()
		track.rememberFallbacks()
	}
	for i, w := range r.Waves {
		if i > 0 {
			w.StoppedBy = cmp.Or(r.Waves[i-1].StoppedBy, r.Waves[i-1].Failure)
		}
		r.advance(w)
		r.giveTurns(w)
		r.reportStopped(w)
	}
	for _, track := range tracks {
		r.reportWithdrawn(track)
	}
}

// IsLast reports whether no wave comes after w.
func (r *Rollout) IsLast(w *Wave) bool { return w.Index == len(r.Waves)-1 }

// Recheck asks for another decision no later than t.
func (r *Rollout) Recheck(t time.Time) { r.RecheckAt = earliest(r.RecheckAt, t) }

// BlockWave reports a blockage of a whole wave.
func (r *Rollout) BlockWave(w *Wave, reason, message, fix string) {
	r.Blockages = append(r.Blockages, v1alpha1.Blockage{Wave: w.Name, Reason: reason, Message: message, Fix: fix})
}

// BlockCluster reports a blockage on a cluster, and fills in the cluster and its wave.
func (r *Rollout) BlockCluster(c *Cluster, blockage v1alpha1.Blockage) {
	blockage.Cluster = c.Name
	if c.Wave != nil {
		blockage.Wave = c.Wave.Name
	}
	r.Blockages = append(r.Blockages, blockage)
}

func (r *Rollout) wait(format string, args ...any) {
	r.Waiting = cmp.Or(r.Waiting, fmt.Sprintf(format, args...))
}

// command returns a command line of tideway rollout for this object.
func (r *Rollout) command(verb string, args ...string) string {
	words := append([]string{"tideway rollout", verb, r.Name}, args...)
	if r.Namespace != "" {
		words = append(words, "-n", r.Namespace)
	}
	return strings.Join(words, " ")
}

// ShortID abbreviates a commit, a digest or the id of a revision to seven characters, for messages.
func ShortID(id string) string { return fmt.Sprintf("%.7s", strings.TrimPrefix(id, "sha256:")) }

// earliest returns the earlier of two times, where the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// StatusTime rounds a time down to what a status can store, so that it compares the same after a round trip.
func StatusTime(t time.Time) *metav1.MicroTime {
	return new(metav1.NewMicroTime(t.Truncate(time.Microsecond)))
}
