package mirror

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// mergeGrace is how long after a merge the mirror still wishes for a hold, so that Flux can fetch the merge first.
	mergeGrace = 15 * time.Minute
	// maxMergedIn bounds the commits that are remembered for that.
	maxMergedIn = 100
)

// mergedChange is a change by hand that has reached the base.
type mergedChange struct {
	changedAt, mergedAt time.Time
	// commits are the tips that the base has had since mergedAt.
	commits []string
}

// proposalReport is a copy of what a proposer knows, for the target's status. The zero value says that nothing is known.
type proposalReport struct {
	found bool
	open  []v1alpha1.PullRequestStatus
	// closed has the closed requests whose changes the cluster still had at the latest resync.
	closed []endedRequest
	// owners has the owner of each request that takes further changes.
	owners []proposal.Owner
	// inOpenRequest has the objects for which some open request proposes something.
	inOpenRequest sets.Set[manifest.Identity]
	// waiting has the objects whose changes by hand Flux would revert. A change in an open request has only its changedAt.
	waiting   map[manifest.Identity]mergedChange
	foundHeld sets.Set[manifest.Identity]
	warnings  []string
}

// noteBaseTip adds the tip of the base to the changes that have just been merged.
func (r *proposalRound) noteBaseTip() {
	tip := r.base.push.Base().String()
	for id, change := range r.merged {
		if !slices.Contains(change.commits, tip) {
			change.commits = append(slices.Clone(change.commits[max(len(change.commits)+1-maxMergedIn, 0):]), tip)
			r.merged[id] = change
		}
	}
	maps.DeleteFunc(r.merged, func(_ manifest.Identity, change mergedChange) bool {
		return time.Since(change.mergedAt) > mergeGrace || r.base.config.Proposals.Hold == nil
	})
}

// noteFoundHolds looks for the holds that an earlier run of the hub has left. The request of such a hold may have been merged
// just before, so a hold without an open request is treated like that of a merge.
func (r *proposalRound) noteFoundHolds() {
	if r.base.config.Proposals.Hold == nil || time.Since(r.startedAt) > mergeGrace {
		return
	}
	for _, live := range r.base.resync.Selected {
		if id := live.Identity(); live.Object.HasHold && !r.foundHeld.Has(id) && live.SeenAt.IsZero() {
			r.foundHeld.Insert(id)
			if _, isMerged := r.merged[id]; !isMerged && !r.isInOpenRequest(id) {
				// The time of the change is not known, and the earliest one extends no hold.
				r.merged[id] = mergedChange{changedAt: time.Unix(0, 0), mergedAt: r.startedAt}
			}
		}
	}
	r.noteBaseTip()
}

// waitingObjects yields the objects that have a change from this request on the cluster, each with the time of its latest change.
func (p *pullRequest) waitingObjects() iter.Seq2[manifest.Identity, time.Time] {
	return func(yield func(manifest.Identity, time.Time) bool) {
		for _, id := range p.content.Objects() {
			latest, _ := p.content.Latest(id)
			changedAt := moment.Later(latest.Last, p.changedAt[id])
			if latest.Action != commitmsg.Deletes && changedAt.After(p.content.RevertedAt[id]) && !yield(id, changedAt) {
				return
			}
		}
	}
}

func (p *proposer) report() proposalReport {
	report := proposalReport{found: p.found, inOpenRequest: sets.New[manifest.Identity](), waiting: maps.Clone(p.merged), warnings: p.warnings}
	report.foundHeld = p.foundHeld.Clone()
	for _, request := range p.open {
		objects := request.content.Objects()
		report.inOpenRequest.Insert(objects...)
		if request.takesChanges() {
			report.owners = append(report.owners, request.owner())
		}
		for id, changedAt := range request.waitingObjects() {
			report.waiting[id] = mergedChange{changedAt: moment.Later(changedAt, report.waiting[id].changedAt)}
		}
		if request.host.Number != 0 {
			report.open = append(report.open, v1alpha1.PullRequestStatus{
				Number: request.host.Number, URL: request.host.URL, State: v1alpha1.PullRequestOpen,
				Author:   authorOfRequest(request.content),
				Objects:  printIdentities(firstIdentities(slices.Values(objects))),
				Reverted: len(request.content.RevertedAt) > 0, Conflicting: len(request.conflicts) > 0,
			})
		}
	}
	if len(p.undeletable) > 0 {
		report.warnings = append(slices.Clone(p.warnings), "the host refuses to remove "+phrase.List(sets.List(p.undeletable), ", ")+
			": let the hub's credentials delete such branches")
	}
	for _, request := range p.ended {
		if len(request.objects) > 0 {
			report.closed = append(report.closed, endedRequest{host: request.host, objects: slices.Clone(request.objects)})
		}
	}
	return report
}

// authorOfRequest returns the user whose change has started a request, or "" if that user is not known.
func authorOfRequest(content proposal.Content) string {
	if len(content.Commits) == 0 {
		return ""
	}
	return phrase.Line(content.Commits[0].User)
}

// needsFollowing reports whether the proposer has to ask the host again although nothing changes on the cluster.
func (p *proposer) needsFollowing() bool {
	return len(p.open)+len(p.leftovers)+len(p.merged) > 0
}
