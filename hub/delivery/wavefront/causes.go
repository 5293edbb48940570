package wavefront

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
)

// overdueAfter is how long a node may wait without failing, as for a readyExpr that is never true, before that is reported and a fix let in.
const overdueAfter = time.Hour

// Short returns the start of a commit's hash.
func Short(commit string) string { return fmt.Sprintf("%.7s", commit) }

// failure says what is broken about a node.
func (n *graphNode) failure() *v1alpha1.Blockage {
	switch s := n.source; {
	case s != nil && s.Failure != "":
		return &v1alpha1.Blockage{Reason: v1alpha1.SourceNotReadyReason, Message: "GitRepository " + s.Name + ": " + s.Failure, Fix: "check its URL and its credentials on the cluster, or push a newer commit"}
	case n.missing != "":
		return &v1alpha1.Blockage{Reason: v1alpha1.NodeFailedReason, Message: "Kustomization " + n.Name + " depends on " + n.missing + ", which does not exist", Fix: "create that, or correct dependsOn"}
	case n.Failure == "":
		return nil
	case s == nil:
		return &v1alpha1.Blockage{Reason: v1alpha1.NodeFailedReason, Message: "Kustomization " + n.Name + ": " + n.Failure, Fix: "repair it; it is a gate, whose source is not pinned"}
	default:
		return &v1alpha1.Blockage{
			Reason: v1alpha1.NodeFailedReason, Message: fmt.Sprintf("Kustomization %s at %s: %s", n.Name, Short(s.at()), n.Failure),
			Fix: fmt.Sprintf("push a fix, or go back with tideway rollout undo %s %s", n.source.cluster.Name, s.Name),
		}
	}
}

func (n *graphNode) suspension() *v1alpha1.Blockage {
	if !n.Suspended {
		return nil
	}
	return &v1alpha1.Blockage{Reason: v1alpha1.NodeSuspendedReason, Message: "Kustomization " + n.Name + " is suspended", Fix: "resume it on the cluster"}
}

// obstacle says why neither a source nor what depends on it may move. It takes nil.
func (s *trackedSource) obstacle() *v1alpha1.Blockage {
	switch {
	case s == nil:
		return nil
	case s.Suspended:
		return &v1alpha1.Blockage{Reason: v1alpha1.HeldReason, Message: "GitRepository " + s.Name + " is suspended", Fix: "resume it on the cluster"}
	case s.Holder != "":
		return &v1alpha1.Blockage{
			Reason: v1alpha1.HeldReason, Message: fmt.Sprintf("GitRepository %s is held at %s by %s", s.Name, Short(s.Pin), s.Holder),
			Fix: fmt.Sprintf("tideway rollout release %s %s", s.cluster.Name, s.Name),
		}
	case s.ref != nil:
		return s.ref.failure()
	default:
		return nil
	}
}

func (r *trackedRef) failure() *v1alpha1.Blockage {
	if r.Failure == "" {
		return nil
	}
	return &v1alpha1.Blockage{Reason: v1alpha1.ListingFailedReason, Message: r.Failure, Fix: "check the repository, and spec.poll.credentials"}
}

func (s *trackedSource) refusal() *v1alpha1.Blockage {
	if s.WriteError == "" {
		return nil
	}
	return &v1alpha1.Blockage{
		Reason: v1alpha1.PinFailedReason, Message: "cannot write GitRepository " + s.Name + ": " + s.WriteError,
		Fix: "check the rights that tideway join --wavefront, or the agent's access.wavefront, gives",
	}
}

// blockage says why a source cannot move until someone acts, and which node is the cause, if one is. The deepest cause comes first.
func (s *trackedSource) blockage() (*v1alpha1.Blockage, *graphNode) {
	if b := cmp.Or(s.cluster.invalid, s.obstacle()); b != nil {
		return b, nil
	}
	for _, n := range s.knot().ancestors {
		if b := cmp.Or(n.source.obstacle(), n.failure()); b != nil {
			return b, n
		} else if n.Suspended && !n.settled() {
			return n.suspension(), n
		}
	}
	for _, peer := range s.knot().sources {
		if b := peer.obstacle(); b != nil {
			return b, peer.nodes[0]
		}
	}
	return nil, nil
}

// stall says why a source that has been admitted will not come to run its commit, though nothing fails.
func (s *trackedSource) stall() (*v1alpha1.Blockage, *graphNode) {
	for _, n := range s.nodes {
		if n.Suspended && n.Applied != s.at() {
			return n.suspension(), n
		}
	}
	if n := s.overdue; n != nil {
		return &v1alpha1.Blockage{
			Reason: v1alpha1.NodeOverdueReason, Message: fmt.Sprintf("Kustomization %s has neither applied %s nor failed within an hour", n.Name, Short(s.at())),
			Fix: "see what it waits for on the cluster, and that Flux runs there; or push a fix",
		}, n
	}
	return nil, nil
}

// stuck reports whether a source will not come to run its wave's commit by itself.
func (s *trackedSource) stuck() bool {
	if s.isStuck == nil {
		s.isStuck = new(s.findStuck())
	}
	return *s.isStuck
}

func (s *trackedSource) findStuck() bool {
	if !s.pending() {
		b, _ := s.stall()
		return b != nil || s.ahead()
	}
	b, _ := s.blockage()
	return b != nil || s.withdrawn() || s.WriteError != "" || s.leaving && !s.own ||
		slices.ContainsFunc(s.knot().ancestors, func(n *graphNode) bool { return n.source != nil && n.source.pending() && n.source.stuck() })
}
