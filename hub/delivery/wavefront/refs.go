package wavefront

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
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
)

type refKey struct{ repository, ref string }

// String returns the value of the annotation that says which ref a pin was made for.
func (k refKey) String() string { return k.repository + " " + k.ref }

// repositoryURL is the URL of a Git repository or of an OCI repository.
type repositoryURL struct {
	// text has no password. key is the same for all URLs of one repository.
	text, key string
	// git is the zero value for an OCI repository.
	git git.URL
}

func parseRepository(text string) (repositoryURL, error) {
	if name, isOCI := strings.CutPrefix(text, sourcev1.OCIRepositoryPrefix); isOCI {
		if strings.Contains(name, "@") {
			return repositoryURL{}, fmt.Errorf("its URL has an @: use %shost/repository", sourcev1.OCIRepositoryPrefix)
		}
		text = strings.TrimSuffix(text, "/")
		return repositoryURL{text: text, key: text}, nil
	}
	url, err := git.ParseURL(text)
	if err != nil {
		return repositoryURL{}, err
	}
	return repositoryURL{text: url.String(), key: url.Repository(), git: url}, nil
}

func (u repositoryURL) isOCI() bool { return strings.HasPrefix(u.text, sourcev1.OCIRepositoryPrefix) }

// trackedRef is a branch or a tag of one repository, with its known commits and each wave's progress on them. Sources
// that use different URLs for the repository share one trackedRef.
type trackedRef struct {
	*rollout.Track
	key refKey
	// url is the URL under which the status shows the repository.
	url string
	// failure says why the tip is not known.
	failure string
	// followedAt are the URLs that sources on reachable clusters use for the repository.
	followedAt []repositoryURL
	insecure   bool
	// sources has the sources of each wave, at the wave's index.
	sources [][]*trackedSource
	// overLimit is true for a ref beyond maxRefs. Such a ref is not listed, and is not stored in the status.
	overLimit bool
}

// isFollowed reports whether a source on a reachable cluster follows the ref, by a valid URL.
func (r *trackedRef) isFollowed() bool { return len(r.followedAt) > 0 }

// buildRefs works out the refs from the stored status, the sources and the listings.
func (d *decider) buildRefs() {
	for _, stored := range d.Status.Refs {
		url, err := parseRepository(stored.URL)
		if key := (refKey{url.key, stored.Ref}); err == nil && d.refsByRepository[key] == nil {
			d.addRef(key, stored)
		}
	}
	for _, c := range d.clusters {
		for _, s := range c.sources {
			if s.Ref != "" {
				s.ref = d.refOf(s.Source)
			}
		}
	}
	d.limitAndSortRefs()
	for _, r := range d.refs {
		listing, listed := d.Listings[r.key.repository]
		r.update(listing, listed)
		if r.isFollowed() && !r.overLimit {
			d.decision.Repositories[r.key.repository] = r.addTo(d.decision.Repositories[r.key.repository])
		}
	}
	d.addApprovals()
}

// newRef returns a ref with the commits and the progress that a status has stored for it.
func (d *decider) newRef(key refKey, stored v1alpha1.RefStatus) *trackedRef {
	var commits []rollout.Revision
	for _, c := range stored.Commits {
		commits = append(commits, rollout.Revision{ID: c.Commit, FirstSeen: c.FirstSeen.Time, Dropped: c.Dropped, RevisionOutcome: c.RevisionOutcome})
	}
	progress := map[string]rollout.Progress{}
	for _, w := range stored.Waves {
		progress[w.Name] = rollout.Progress{Revision: w.Commit, ApprovedBy: w.ApprovedBy, SoakingSince: w.SoakingSince, Passed: w.Passed}
	}
	return &trackedRef{
		Track: d.rollout.NewTrack(stored.URL, stored.Tip, commits, progress),
		key:   key, url: stored.URL, sources: make([][]*trackedSource, len(d.rollout.Waves)),
	}
}

func (d *decider) addRef(key refKey, stored v1alpha1.RefStatus) *trackedRef {
	r := d.newRef(key, stored)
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
	url, err := parseRepository(s.URL)
	if err != nil {
		// An invalid URL may hold a password that cannot be stripped. So the source gets a failed ref without a URL,
		// which is not among d.refs and never reaches status.refs.
		r := d.newRef(refKey{}, v1alpha1.RefStatus{})
		r.failure = fmt.Sprintf("%s: %v", titleOf(flux.GitRepository.Kind, s.Name), err)
		d.refsByURL[asWritten] = r
		return r
	}
	key := refKey{url.key, s.Ref}
	r := d.refsByRepository[key]
	if r == nil {
		r = d.addRef(key, v1alpha1.RefStatus{URL: url.text})
	}
	r.followedAt = append(r.followedAt, url)
	r.insecure = r.insecure || s.Insecure
	d.refsByURL[asWritten] = r
	return r
}

// addTo adds the ref and its URLs to what has to be listed of its repository.
func (r *trackedRef) addTo(polled PolledRepository) PolledRepository {
	polled.Refs = append(polled.Refs, r.key.ref)
	polled.Insecure = polled.Insecure || r.insecure
	for _, url := range r.followedAt {
		if url.isOCI() {
			polled.OCI = url.text
		} else {
			polled.URLs = append(polled.URLs, url.git)
		}
	}
	return polled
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
		return cmp.Or(cmp.Compare(a.key.repository, b.key.repository), cmp.Compare(a.key.ref, b.key.ref))
	})
	d.refs = kept
}

// update takes in the last listing of the ref's repository. listed is false if there has been no listing yet.
func (r *trackedRef) update(listing PolledRefs, listed bool) {
	if !r.isFollowed() && !r.overLimit {
		return
	}
	r.failure = r.listingFailure(listing, listed)
	r.TipUnknown = r.failure != ""
	if !r.TipUnknown {
		r.FollowRef(listing.Refs[r.key.ref], listing.Began)
	}
}

// listingFailure says why a listing does not tell the tip of the ref, or returns "" if it does.
func (r *trackedRef) listingFailure(listing PolledRefs, listed bool) string {
	name := phrase.Line(r.key.ref + " of " + r.url)
	switch {
	case r.overLimit:
		return fmt.Sprintf("%s is not listed, since a Wavefront follows at most %d refs", name, maxRefs)
	case !listed:
		return name + " has not been listed yet"
	case listing.Failure != "":
		return listing.Failure
	case listing.Refs[r.key.ref] == "":
		return name + " does not exist"
	default:
		return ""
	}
}

// addApprovals gives each of this Wavefront's approvals to the refs of the repository that it names.
func (d *decider) addApprovals() {
	for _, a := range d.Approvals {
		if string(a.Spec.WavefrontRef.Name) != d.Name {
			continue
		}
		url, err := parseRepository(a.Spec.URL)
		for _, r := range d.refs {
			if err == nil && url.key == r.key.repository && r.Knows(a.Spec.Commit) {
				r.Approvals = append(r.Approvals, rollout.Approval{
					Name: a.Name, Wave: a.Spec.Wave, Revision: a.Spec.Commit, Action: a.Spec.Action, GivenBy: a.Spec.GivenBy, Created: a.CreationTimestamp.Time,
				})
			}
		}
	}
}
