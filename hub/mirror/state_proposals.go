package mirror

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/hold"
	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// proposalStatus returns the target's pull requests, and the holds that their changes need.
func (s *targetState) proposalStatus() ProposalStatus {
	if s.config.Proposals == nil {
		return ProposalStatus{}
	}
	report := &s.proposals
	// A closed request is known to matter only after a resync.
	status := ProposalStatus{Found: report.found && s.resync.done > 0, PullRequests: slices.Clone(report.open), Warnings: report.warnings}
	for _, request := range report.closed {
		objects := slices.DeleteFunc(slices.Clone(request.objects), func(id manifest.Identity) bool {
			return !s.remote.diverged.Has(id) || report.inOpenRequest.Has(id)
		})
		if len(objects) > 0 {
			status.PullRequests = append(status.PullRequests, v1alpha1.PullRequestStatus{
				Number: request.host.Number, URL: request.host.URL, State: v1alpha1.PullRequestClosed,
				Objects: printIdentities(firstIdentities(slices.Values(objects))),
			})
		}
	}
	slices.SortStableFunc(status.PullRequests, func(a, b v1alpha1.PullRequestStatus) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.Number, b.Number))
	})
	if s.config.Proposals.Hold != nil {
		status.Holds = s.holdWishes()
	}
	return status
}

// holdWishes returns the objects that Flux applies, and that have a change by hand in the queue or in a pull request.
func (s *targetState) holdWishes() hold.Wishes {
	waiting := map[manifest.Identity]mergedChange{}
	maps.Copy(waiting, s.proposals.waiting)
	for _, c := range s.pendingEvents() {
		if wantsHold(c) {
			waiting[c.Identity()] = mergedChange{changedAt: moment.Later(c.lastMade, waiting[c.Identity()].changedAt)}
		}
	}
	// After a restart, only a resync finds a hotfix that had not been pushed yet.
	isCaughtUp := s.proposals.found && s.config.Cluster != nil && s.caughtUp()
	wishes := hold.Wishes{Complete: isCaughtUp}
	for _, id := range slices.SortedFunc(maps.Keys(waiting), manifest.Identity.Compare) {
		w := s.watches.ofKind(id.GroupKind)
		if w == nil || !w.route.Has(id.Namespace) {
			// The object may be out of sight only for a while.
			wishes.Complete = wishes.Complete && !s.config.LacksLabels && len(s.config.Omitted) == 0
			continue
		}
		wishes.Complete = wishes.Complete && w.state.Live.Has(id.Namespace)
		if item := w.items[id.Namespace][id.Name]; item != nil && isSelected(item) && item.Object.AppliedByFlux {
			change := waiting[id]
			if !change.mergedAt.IsZero() && !isCaughtUp {
				continue
			}
			wishes.Objects = append(wishes.Objects, hold.Wish{
				Type: *item.Type, Object: item.Object, ChangedAt: change.changedAt, MergedAt: change.mergedAt, MergedIn: change.commits,
				WasFoundHeld: s.proposals.foundHeld.Has(id),
			})
		}
	}
	return wishes
}

// wantsHold reports whether a change that has not been proposed yet is one that Flux would revert.
func wantsHold(c queuedChange) bool {
	changesManifest := c.Before == nil || !c.Before.YAML.Equal(c.Object.YAML)
	return c.isProposed() && !c.listed && c.Operation != spoke.Delete && c.Object.AppliedByFlux && changesManifest
}

// pendingEvents returns the changes that wait for their authors, for a conversion or for a plan.
func (s *targetState) pendingEvents() []queuedChange {
	var all []queuedChange
	for _, changes := range s.unattributed.byObject {
		for _, pending := range changes {
			all = append(all, pending.queuedChange)
		}
	}
	for _, window := range slices.Concat(s.queue.closed, s.queue.open) {
		all = slices.AppendSeq(all, maps.Values(window.changes))
	}
	for _, conversion := range s.conversions.byItem {
		if conversion.event != nil {
			all = append(all, *conversion.event)
		}
	}
	return all
}

// proposingUser returns the user whose pull request a CommitRequest is about, and false if that is not known.
// Without attribution, all changes share the request of the user "".
func proposingUser(config *Config, r *trackedRequest) (string, bool) {
	if config.Audit == nil {
		return "", true
	}
	return r.Username, r.Username != ""
}

// canRetitle reports whether a CommitRequest that has found no window can give its message to an open pull request.
func (s *targetState) canRetitle(r *trackedRequest) bool {
	user, isKnown := proposingUser(&s.config, r)
	if s.config.Proposals == nil || !isKnown || strings.TrimSpace(r.Message) == "" {
		return false
	}
	// The requester's window may have closed just before, so that its pull request is about to be opened.
	return slices.Contains(s.proposals.owners, branchPrefix(&s.config).OwnerFor(user)) || slices.ContainsFunc(s.queue.closed, r.owns)
}

func branchPrefix(config *Config) proposal.BranchPrefix {
	return proposal.NewBranchPrefix(config.Name, config.ClusterName, config.Branch, config.Path)
}
