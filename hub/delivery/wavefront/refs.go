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

// The bounds on what a status remembers.
const maxRefs, maxCommits, maxPassed = 50, 50, 10

type refKey struct{ repository, ref string }

// trackedRef is a branch or a tag, however its repository is spelled. Its Waves are those of the spec, by their index.
type trackedRef struct {
	v1alpha1.RefStatus
	refKey
	// urls are the spellings. There are none if the URL is not valid, or no source that can be seen follows the ref.
	urls []git.URL
	// order has the index of each commit.
	order map[string]int
	// sources are by wave.
	sources [][]*trackedSource
	// excess is true for one beyond maxRefs.
	excess bool
}

// recall takes up the refs of the last status.
func (p *decider) recall() {
	for _, stored := range p.Status.Refs {
		url, err := git.ParseURL(stored.URL)
		if err != nil || p.refs[refKey{url.Repository(), stored.Ref}] != nil {
			continue
		}
		r := p.newRef(refKey{url.Repository(), stored.Ref}, stored.URL)
		r.Tip, r.Commits = stored.Tip, slices.Clone(stored.Commits)
		for _, w := range stored.Waves {
			if i := slices.IndexFunc(r.Waves, func(other v1alpha1.RefWave) bool { return other.Name == w.Name }); i >= 0 {
				r.Waves[i].Commit, r.Waves[i].SoakingSince, r.Waves[i].Passed = w.Commit, w.SoakingSince, slices.Clone(w.Passed)
			}
		}
	}
}

func (p *decider) newRef(key refKey, url string) *trackedRef {
	r := &trackedRef{refKey: key, RefStatus: v1alpha1.RefStatus{URL: url, Ref: key.ref}, sources: make([][]*trackedSource, len(p.waves))}
	for _, w := range p.waves {
		r.Waves = append(r.Waves, v1alpha1.RefWave{Name: w.Name})
	}
	p.refs[key], p.sorted = r, append(p.sorted, r)
	return r
}

// sortRefs forgets those that nothing follows, unless a cluster that cannot be seen may, and there is room. Of too many, the last to come are left out.
func (p *decider) sortRefs() {
	spare := len(p.sorted)
	if slices.ContainsFunc(p.clusters, func(c *clusterGraph) bool { return c.Unreachable != "" }) {
		spare -= maxRefs
	}
	p.sorted = slices.DeleteFunc(p.sorted, func(r *trackedRef) bool {
		if len(r.urls) > 0 {
			return false
		}
		spare--
		return spare >= 0
	})
	for i, r := range p.sorted {
		r.excess = i >= maxRefs
	}
	slices.SortFunc(p.sorted, compareRefs)
}

func (p *decider) refOf(s *flux.Source) *trackedRef {
	spelled := refKey{s.URL, s.Ref}
	if r := p.spellings[spelled]; r != nil {
		return r
	}
	url, err := git.ParseURL(s.URL)
	key := refKey{url.Repository(), s.Ref}
	if err != nil {
		// The URL may hold a password, so it is shown nowhere.
		p.spellings[spelled] = &trackedRef{
			RefStatus: v1alpha1.RefStatus{Failure: fmt.Sprintf("GitRepository %s: %v", s.Name, err), Waves: make([]v1alpha1.RefWave, len(p.waves))},
			sources:   make([][]*trackedSource, len(p.waves)),
		}
		return p.spellings[spelled]
	}
	r := p.refs[key]
	if r == nil {
		r = p.newRef(key, url.String())
	}
	r.urls, p.spellings[spelled] = append(r.urls, url), r
	return r
}

// observe adds what the listing has, and forgets the oldest commits that no wave needs.
func (r *trackedRef) observe(listing Listing, listed bool) {
	name := phrase.Line(r.Ref + " of " + r.URL)
	switch tip := listing.Refs[r.Ref]; {
	case r.excess:
		r.Failure = fmt.Sprintf("%s is not listed, since a Wavefront follows at most %d refs", name, maxRefs)
	case len(r.urls) == 0:
	case !listed:
		r.Failure = name + " has not been listed yet"
	case listing.Failure != "":
		r.Failure = listing.Failure
	case tip == "":
		r.Failure = name + " does not exist"
	default:
		r.moveTo(tip, listing.Began)
	}
	needed := sets.New(r.Tip)
	for _, w := range r.Waves {
		needed.Insert(w.Commit).Insert(w.Passed...)
	}
	spare := len(r.Commits) - maxCommits
	r.Commits = slices.DeleteFunc(r.Commits, func(c v1alpha1.SeenCommit) bool {
		spare--
		return spare >= 0 && !needed.Has(c.Commit)
	})
	r.order = make(map[string]int, len(r.Commits))
	for i, c := range r.Commits {
		r.order[c.Commit] = i
	}
	// Someone may have edited the status.
	for i := range r.Waves {
		w := &r.Waves[i]
		w.Passed = slices.DeleteFunc(w.Passed, func(commit string) bool { return !r.knows(commit) })
		if !r.knows(w.Commit) {
			w.Commit, w.SoakingSince = "", nil
		}
	}
}

func (r *trackedRef) moveTo(tip string, seen time.Time) {
	r.Tip = tip
	at := slices.IndexFunc(r.Commits, func(c v1alpha1.SeenCommit) bool { return c.Commit == tip })
	if at < 0 {
		r.Commits = append(r.Commits, v1alpha1.SeenCommit{Commit: tip, FirstSeen: *stamp(seen)})
		return
	}
	for i := at; i < len(r.Commits); i++ {
		r.Commits[i].Dropped = i > at
	}
}

func (r *trackedRef) knows(commit string) bool {
	_, seen := r.order[commit]
	return seen
}

// newer takes an empty commit for the oldest.
func (r *trackedRef) newer(commit, than string) bool {
	return commit != "" && (than == "" || r.order[commit] > r.order[than])
}

func (r *trackedRef) dropped(commit string) bool {
	return r.knows(commit) && r.Commits[r.order[commit]].Dropped
}

func compareRefs(a, b *trackedRef) int {
	return cmp.Or(cmp.Compare(a.repository, b.repository), cmp.Compare(a.Ref, b.Ref))
}

// stamp is as exact as a status is.
func stamp(t time.Time) *metav1.MicroTime {
	return new(metav1.NewMicroTime(t.Truncate(time.Microsecond)))
}
