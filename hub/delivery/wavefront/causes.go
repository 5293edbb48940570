package wavefront

import (
	"cmp"
	"fmt"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

// The functions in this file describe blockages, and return nil where they find none. They leave the wave, the cluster
// and the source of a blockage empty, for the caller to fill in when it reports the blockage.

// titleOf returns the kind and the name of a node or a source, for a message. Only a name of another kind than the usual
// one has its kind in front.
func titleOf(usualKind, name string) string {
	if kind, rest, _ := strings.Cut(name, "/"); strings.Contains(rest, "/") {
		return kind + " " + rest
	}
	return usualKind + " " + name
}

func cycleBlockage(cycle string) *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.DependencyCycleReason,
		Message: "dependsOn has a cycle, " + cycle,
		Fix:     "remove one of these entries; if they come from a pinned source, move that source to the fix with tideway rollout pin",
	}
}

func conflictBlockage(s *flux.Source, other *v1alpha1.Wavefront) *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.SourceConflictReason,
		Message: fmt.Sprintf("%s is claimed by the Wavefront %s too", titleOf(flux.GitRepository.Kind, s.Name), other.Name),
		Fix:     "narrow the kustomizationSelector or the waves of one of the two Wavefronts",
	}
}

var notInAWaveBlockage = &v1alpha1.Blockage{
	Reason:  v1alpha1.NotInAWaveReason,
	Message: "the pin can be removed only at the tip, and a cluster that is in no wave does not move there",
	Fix:     "label the cluster so that a wave selects it",
}

// escapeBlockage says why a source has no pin, if the Wavefront is not about to give it one. selected is true if a selected
// node applies the source, and inWave if a wave selects its cluster.
func escapeBlockage(s *flux.Source, selected, inWave bool) *v1alpha1.Blockage {
	describe := func(reason, cause, fix string) *v1alpha1.Blockage {
		return &v1alpha1.Blockage{
			Source: s.Name, Reason: reason, Fix: fix + ", or set the label " + v1alpha1.PinnedLabel + " to false if that is intended",
			Message: titleOf(flux.GitRepository.Kind, s.Name) + " follows a ref that the Wavefront rolls out, but gets each commit at once, since " + cause,
		}
	}
	switch {
	case inWave && selected && !isOptedIn(s):
		return describe(v1alpha1.NotPinnedReason, "it has no label", "label it")
	case inWave && !selected && s.OptedIn:
		return describe(v1alpha1.NotPinnedReason, "no selected node applies it", "correct the kustomizationSelector")
	case !inWave && selected && s.OptedIn:
		return describe(v1alpha1.NotInAWaveReason, "no wave selects its cluster", "label the cluster so that a wave selects it")
	default:
		return nil
	}
}

// unpinnableBlockage describes a source that cannot be pinned. The caller has checked that.
func (s *trackedSource) unpinnableBlockage() *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.NotPinnableReason,
		Message: s.title() + " cannot be pinned: " + cmp.Or(s.Unpinnable, s.Failure),
		Fix:     "change the source, or set its label " + v1alpha1.PinnedLabel + " to false",
	}
}

// unreadableBlockage describes a node whose health the hub cannot read.
func (n *graphNode) unreadableBlockage() *v1alpha1.Blockage {
	if n.Unreadable == "" {
		return nil
	}
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.HealthUnknownReason,
		Message: "the health of " + n.title() + " is unknown: " + n.Unreadable,
		Fix:     "let the hub read its objects, or set spec.wait on the Kustomization",
	}
}

// failureBlockage describes the failure of a node, or of its pinned source.
func (n *graphNode) failureBlockage() *v1alpha1.Blockage {
	switch s := n.source; {
	case s != nil && s.Failure != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.SourceNotReadyReason,
			Message: s.title() + ": " + s.Failure,
			Fix:     "check its URL and its credentials on the cluster, or push a newer commit",
		}
	case n.missingDependency != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: n.title() + " depends on " + n.missingDependency + ", which does not exist",
			Fix:     "create what is missing, or correct dependsOn",
		}
	case n.Failure == "":
		return nil
	case s == nil:
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: n.title() + ": " + n.Failure,
			Fix:     "repair it; it is a gate, so the Wavefront does not pin its source",
		}
	default:
		fix := "remove the cause, or push a fix"
		if s.mayHaveBroken(n) {
			fix = fmt.Sprintf("push a fix, or go back with tideway rollout reject %s %s", s.decider.Name, rollout.ShortID(s.Pin))
		}
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: fmt.Sprintf("%s at %s: %s", n.title(), rollout.ShortID(cmp.Or(n.Attempted, s.commit())), n.Failure),
			Fix:     fix,
		}
	}
}

// suspendedBlockage describes a suspended node. The caller has checked that the node is suspended.
func (n *graphNode) suspendedBlockage() *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.NodeSuspendedReason,
		Message: n.title() + " is suspended",
		Fix:     "resume it on the cluster",
	}
}

// sourceBlockage says why a source cannot move whatever its dependencies do: it is on hold, or its ref cannot be listed.
// Such a source also blocks the sources that depend on it.
func (s *trackedSource) sourceBlockage() *v1alpha1.Blockage {
	switch {
	case s.Suspended:
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.HeldReason,
			Message: s.title() + " is suspended",
			Fix:     "resume it on the cluster",
		}
	case s.Holder != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.HeldReason,
			Message: fmt.Sprintf("%s is held at %s by %s", s.title(), rollout.ShortID(s.Pin), s.Holder),
			Fix:     fmt.Sprintf("tideway rollout release %s %s", s.cluster.Name, s.Name),
		}
	case s.ref != nil:
		return s.ref.listingBlockage()
	default:
		return nil
	}
}

// listingBlockage says why the tip of a ref is not known.
func (r *trackedRef) listingBlockage() *v1alpha1.Blockage {
	if r.failure == "" {
		return nil
	}
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.ListingFailedReason,
		Message: r.failure,
		Fix:     "check the repository, and spec.poll.credentials",
	}
}

// writeBlockage says why the last write of a source's pin has failed.
func (s *trackedSource) writeBlockage() *v1alpha1.Blockage {
	if s.WriteError == "" {
		return nil
	}
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.PinFailedReason,
		Message: "cannot write " + s.title() + ": " + s.WriteError,
		Fix:     "check that the hub may patch the source, which tideway join --wavefront or the agent's access.wavefront allows",
	}
}

// admissionBlockage says why a source cannot be admitted to a newer commit. If the cause lies with another source or
// node, it also returns that node. Of several blocked ancestors it picks the deepest, which is most likely the root cause.
func (s *trackedSource) admissionBlockage() (*v1alpha1.Blockage, *graphNode) {
	if blockage := cmp.Or(s.cluster.invalid, s.sourceBlockage()); blockage != nil {
		return blockage, nil
	}
	for _, ancestor := range s.group().ancestors {
		if blockage := ancestor.dependentsBlockage(); blockage != nil {
			return blockage, ancestor
		}
	}
	// Within a group a failure blocks nothing, because the next commit may fix it. A hold or an unlisted ref does block.
	for _, peer := range s.group().sources {
		if blockage := peer.sourceBlockage(); blockage != nil {
			return blockage, peer.nodes[0]
		}
	}
	return nil, nil
}

// dependentsBlockage says why a node keeps the sources that depend on it from moving.
func (n *graphNode) dependentsBlockage() *v1alpha1.Blockage {
	if n.source != nil {
		if blockage := n.source.sourceBlockage(); blockage != nil {
			return blockage
		}
	}
	if blockage := cmp.Or(n.failureBlockage(), n.unreadableBlockage()); blockage != nil {
		return blockage
	}
	if n.Suspended && !n.settled() {
		return n.suspendedBlockage()
	}
	return nil
}

// applyBlockage says why a source that has been admitted will not get its commit applied, although nothing has failed.
// It also returns the node concerned, which is suspended or overdue.
func (s *trackedSource) applyBlockage() (*v1alpha1.Blockage, *graphNode) {
	for _, n := range s.nodes {
		if n.Suspended && n.Applied != s.commit() {
			return n.suspendedBlockage(), n
		}
	}
	if n := s.overdue; n != nil {
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeOverdueReason,
			Message: fmt.Sprintf("%s has neither applied %s nor failed within an hour", n.title(), rollout.ShortID(s.commit())),
			Fix:     "check what it is waiting for, and that Flux runs on the cluster; or push a fix",
		}, n
	}
	return nil, nil
}

// aheadBlockage describes a source that is ahead of its wave. The caller has checked that.
func (s *trackedSource) aheadBlockage() *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason: v1alpha1.AheadOfWaveReason,
		Message: fmt.Sprintf("the source is at %s, which is not known to be older than its wave's commit %s",
			rollout.ShortID(s.commit()), rollout.ShortID(s.waveCommit())),
		Fix: fmt.Sprintf("wait for the next commit, or run tideway rollout pin %s %s %s, and then tideway rollout release",
			s.cluster.Name, s.Name, s.waveCommit()),
	}
}
