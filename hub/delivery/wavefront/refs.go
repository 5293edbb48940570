package wavefront

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/flux"
)

// These limit what the status remembers.
const (
	// maxRefs is the number of refs that one Wavefront follows.
	maxRefs = 50
	// maxCommits is the number of commits kept for each ref, besides older commits that a wave still needs.
	maxCommits = 50
	// maxPassed is the number of passed commits kept for each wave and ref.
	maxPassed = 10
)

type refKey struct{ repository, ref string }

// trackedRef is a branch or a tag of one repository, with its known commits and each wave's progress on them. Sources
// that use different URLs for the repository share one trackedRef.
//
// Waves and sources have one entry for each wave, at the wave's index.
type trackedRef struct {
	v1alpha1.RefStatus
	refKey
	// urls are the URLs that sources use for the repository.
	urls []git.URL
	// position maps each known commit to its index in Commits. A commit that was first seen later has a higher index.
	position map[string]int
	sources  [][]*trackedSource
	// overLimit is true for a ref beyond maxRefs. Such a ref is not listed, and is not stored in the status.
	overLimit bool
}

// isFollowed reports whether a source on a reachable cluster follows the ref, by a valid URL.
func (r *trackedRef) isFollowed() bool { return len(r.urls) > 0 }

// restoreRefs loads the commits and the progress of the waves from the stored status. Waves are matched by name, so that
// adding or reordering waves keeps the progress of the others.
func (d *decider) restoreRefs() {
	for _, stored := range d.Status.Refs {
		url, err := git.ParseURL(stored.URL)
		if err != nil {
			continue
		}
		key := refKey{url.Repository(), stored.Ref}
		if d.refsByRepository[key] != nil {
			continue
		}
		r := d.addRef(key, stored.URL)
		r.Tip = stored.Tip
		r.Commits = slices.Clone(stored.Commits)
		for _, w := range stored.Waves {
			if i := slices.IndexFunc(r.Waves, func(other v1alpha1.RefWave) bool { return other.Name == w.Name }); i >= 0 {
				r.Waves[i].Commit = w.Commit
				r.Waves[i].SoakingSince = w.SoakingSince
				r.Waves[i].Passed = slices.Clone(w.Passed)
			}
		}
	}
}

func (d *decider) addRef(key refKey, url string) *trackedRef {
	r := &trackedRef{refKey: key, RefStatus: v1alpha1.RefStatus{URL: url, Ref: key.ref}, sources: make([][]*trackedSource, len(d.waves))}
	for _, w := range d.waves {
		r.Waves = append(r.Waves, v1alpha1.RefWave{Name: w.Name})
	}
	d.refsByRepository[key] = r
	d.refs = append(d.refs, r)
	return r
}

// refOf returns the ref that a source follows, and adds the ref if it is new.
func (d *decider) refOf(s *flux.Source) *trackedRef {
	asWritten := refKey{s.URL, s.Ref}
	if r := d.refsByURL[asWritten]; r != nil {
		return r
	}
	url, err := git.ParseURL(s.URL)
	if err != nil {
		// An invalid URL may hold a password that cannot be stripped. So the source gets a failed ref without a URL,
		// which is not among d.refs and never reaches status.refs.
		failure := fmt.Sprintf("GitRepository %s: %v", s.Name, err)
		d.refsByURL[asWritten] = &trackedRef{
			RefStatus: v1alpha1.RefStatus{Failure: failure, Waves: make([]v1alpha1.RefWave, len(d.waves))},
			sources:   make([][]*trackedSource, len(d.waves)),
		}
		return d.refsByURL[asWritten]
	}
	key := refKey{url.Repository(), s.Ref}
	r := d.refsByRepository[key]
	if r == nil {
		r = d.addRef(key, url.String())
	}
	r.urls = append(r.urls, url)
	d.refsByURL[asWritten] = r
	return r
}

// limitAndSortRefs forgets the refs that no source follows, and sorts the others.
//
// While a cluster is unreachable, its sources may still follow such a ref. Unfollowed refs are then forgotten only to get
// down to maxRefs. If too many refs remain, the refs that were added last are marked as over the limit.
func (d *decider) limitAndSortRefs() {
	toForget := len(d.refs)
	if slices.ContainsFunc(d.clusters, func(c *clusterGraph) bool { return c.Unreachable != "" }) {
		toForget -= maxRefs
	}
	var kept []*trackedRef
	for _, r := range d.refs {
		if !r.isFollowed() && toForget > 0 {
			toForget--
			continue
		}
		r.overLimit = len(kept) >= maxRefs
		kept = append(kept, r)
	}
	slices.SortFunc(kept, func(a, b *trackedRef) int {
		return cmp.Or(cmp.Compare(a.repository, b.repository), cmp.Compare(a.Ref, b.Ref))
	})
	d.refs = kept
}

// update takes in the last listing of the ref's repository, and makes the ref ready for the decision.
// listed is false if there has been no listing yet.
func (r *trackedRef) update(listing PolledRefs, listed bool) {
	if r.isFollowed() || r.overLimit {
		r.Failure = r.listingFailure(listing, listed)
		if r.Failure == "" {
			r.setTip(listing.Refs[r.Ref], listing.Began)
		}
	}

	needed := sets.New(r.Tip)
	for _, w := range r.Waves {
		needed.Insert(w.Commit)
		needed.Insert(w.Passed...)
	}
	r.Commits = trimOldest(r.Commits, maxCommits, func(c v1alpha1.SeenCommit) bool { return needed.Has(c.Commit) })
	r.position = make(map[string]int, len(r.Commits))
	for i, c := range r.Commits {
		r.position[c.Commit] = i
	}

	// The rest of the decision relies on every commit of a wave being known, and someone may have edited the status.
	for i := range r.Waves {
		w := &r.Waves[i]
		w.Passed = slices.DeleteFunc(w.Passed, func(commit string) bool { return !r.knows(commit) })
		if !r.knows(w.Commit) {
			w.Commit = ""
			w.SoakingSince = nil
		}
	}
}

// listingFailure says why a listing does not tell the tip of the ref, or returns "" if it does.
func (r *trackedRef) listingFailure(listing PolledRefs, listed bool) string {
	name := phrase.Line(r.Ref + " of " + r.URL)
	switch {
	case r.overLimit:
		return fmt.Sprintf("%s is not listed, since a Wavefront follows at most %d refs", name, maxRefs)
	case !listed:
		return name + " has not been listed yet"
	case listing.Failure != "":
		return listing.Failure
	case listing.Refs[r.Ref] == "":
		return name + " does not exist"
	default:
		return ""
	}
}

// setTip records the commit that the ref points to. If the ref has gone back to a commit that was seen before, all
// commits after that commit are marked as dropped.
func (r *trackedRef) setTip(tip string, seen time.Time) {
	r.Tip = tip
	position := slices.IndexFunc(r.Commits, func(c v1alpha1.SeenCommit) bool { return c.Commit == tip })
	if position < 0 {
		r.Commits = append(r.Commits, v1alpha1.SeenCommit{Commit: tip, FirstSeen: *statusTime(seen)})
		return
	}
	for i := position; i < len(r.Commits); i++ {
		r.Commits[i].Dropped = i > position
	}
}

// knows reports whether a commit has been seen at the tip of the ref, and is still remembered.
func (r *trackedRef) knows(commit string) bool {
	_, seen := r.position[commit]
	return seen
}

// firstSeen returns when a known commit was first seen at the tip of the ref.
func (r *trackedRef) firstSeen(commit string) time.Time {
	return r.Commits[r.position[commit]].FirstSeen.Time
}

// isNewer reports whether one known commit was first seen after another. "" counts as older than any commit.
func (r *trackedRef) isNewer(commit, than string) bool {
	return commit != "" && (than == "" || r.position[commit] > r.position[than])
}

// dropped reports whether the ref has been seen to go back from a commit to an earlier commit.
func (r *trackedRef) dropped(commit string) bool {
	return r.knows(commit) && r.Commits[r.position[commit]].Dropped
}

// trimOldest keeps the last limit items, and of the items before them only the items that are still needed.
func trimOldest[T any](items []T, limit int, needed func(T) bool) []T {
	excess := len(items) - limit
	if excess <= 0 {
		return items
	}
	old := slices.DeleteFunc(slices.Clone(items[:excess]), func(item T) bool { return !needed(item) })
	return append(old, items[excess:]...)
}

// statusTime rounds a time down to what a status can store, so that it compares the same after a round trip.
func statusTime(t time.Time) *metav1.MicroTime {
	return new(metav1.NewMicroTime(t.Truncate(time.Microsecond)))
}
