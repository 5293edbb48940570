package wavefront

import (
	"cmp"
	"fmt"

	"tideway.dev/tideway/api/v1alpha1"
)

// The functions in this file describe blockages, and return nil where they find none. They leave the wave, the cluster
// and the source of a blockage empty, for the caller to fill in when it reports the blockage.

// ShortHash abbreviates a commit hash to seven characters, for messages.
func ShortHash(commit string) string { return fmt.Sprintf("%.7s", commit) }

// failureBlockage describes the failure of a node, or of its pinned source.
func (n *graphNode) failureBlockage() *v1alpha1.Blockage {
	switch s := n.source; {
	case s != nil && s.Failure != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.SourceNotReadyReason,
			Message: "GitRepository " + s.Name + ": " + s.Failure,
			Fix:     "check its URL and its credentials on the cluster, or push a newer commit",
		}
	case n.missingDependency != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: "Kustomization " + n.Name + " depends on " + n.missingDependency + ", which does not exist",
			Fix:     "create the missing Kustomization, or correct dependsOn",
		}
	case n.Failure == "":
		return nil
	case s == nil:
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: "Kustomization " + n.Name + ": " + n.Failure,
			Fix:     "repair the Kustomization; it is a gate, so the Wavefront does not pin its source",
		}
	default:
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.NodeFailedReason,
			Message: fmt.Sprintf("Kustomization %s at %s: %s", n.Name, ShortHash(s.commit()), n.Failure),
			Fix:     fmt.Sprintf("push a fix, or go back with tideway rollout undo %s %s", s.cluster.Name, s.Name),
		}
	}
}

// suspendedBlockage describes a suspended node. The caller has checked that the node is suspended.
func (n *graphNode) suspendedBlockage() *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.NodeSuspendedReason,
		Message: "Kustomization " + n.Name + " is suspended",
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
			Message: "GitRepository " + s.Name + " is suspended",
			Fix:     "resume it on the cluster",
		}
	case s.Holder != "":
		return &v1alpha1.Blockage{
			Reason:  v1alpha1.HeldReason,
			Message: fmt.Sprintf("GitRepository %s is held at %s by %s", s.Name, ShortHash(s.Pin), s.Holder),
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
	if r.Failure == "" {
		return nil
	}
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.ListingFailedReason,
		Message: r.Failure,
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
		Message: "cannot write GitRepository " + s.Name + ": " + s.WriteError,
		Fix:     "check that the hub may patch GitRepositories, which tideway join --wavefront or the agent's access.wavefront allows",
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
	if blockage := n.failureBlockage(); blockage != nil {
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
			Message: fmt.Sprintf("Kustomization %s has neither applied %s nor failed within an hour", n.Name, ShortHash(s.commit())),
			Fix:     "check what the Kustomization is waiting for, and that Flux runs on the cluster; or push a fix",
		}, n
	}
	return nil, nil
}

// aheadBlockage describes a source that is ahead of its wave. The caller has checked that.
func (s *trackedSource) aheadBlockage() *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason: v1alpha1.AheadOfWaveReason,
		Message: fmt.Sprintf("the source is at %s, which is not known to be older than its wave's commit %s",
			ShortHash(s.commit()), ShortHash(s.waveCommit())),
		Fix: fmt.Sprintf("wait for the next commit, or run tideway rollout pin %s %s %s, and then tideway rollout release",
			s.cluster.Name, s.Name, s.waveCommit()),
	}
}

// unreachableBlockage describes an unreachable cluster, with the fix that suits the caller.
func unreachableBlockage(c *clusterGraph, fix string) *v1alpha1.Blockage {
	return &v1alpha1.Blockage{Reason: v1alpha1.ClusterNotReadyReason, Message: c.Unreachable, Fix: fix}
}
