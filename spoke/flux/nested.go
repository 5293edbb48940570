package flux

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/internal/phrase"
)

// stallTimeout is how long a node may stay Unready beyond its own timeout, for a cause that has no timeout itself, such as a
// nested node that waits for a dependency. A failure lets the rollout take a commit with the fix.
const stallTimeout = time.Hour

// composer adds to each node the health of the Kustomizations and HelmReleases in its inventory.
// It is used for one Snapshot, under the mutex of the cache.
type composer struct {
	*cache
	now time.Time
	// composed has each node as soon as the work on it begins, so that nodes which apply each other do not wait for each other.
	composed map[*tracker]*Node
}

func (c composer) compose(t *tracker) *Node {
	if n := c.composed[t]; n != nil {
		return n
	}
	n := new(t.verdict.Node)
	c.composed[t] = n
	for _, part := range t.status.inventory {
		if slices.Contains(nodeKinds, part.kind) {
			for _, key := range part.objects {
				if child := c.trackers[key]; child != nil {
					c.addChild(n, t, child)
				}
			}
		}
	}
	if t.key.kind == helmReleaseKind {
		n.AppliedBy = c.applierOf(t)
		if chart := c.lookUp(t.status.source); chart != nil && chart.chart != nil && chart.source.OptedIn && !c.optedIn(t.verdict.source) {
			// Nothing but the HelmChart asks for a pin, so the rollout has to learn that the HelmChart cannot have one.
			n.Source = chart.source.Name
		}
	}
	c.limitStall(n, t)
	if n.Failure != "" {
		n.Unready = ""
	}
	switch {
	case n.Failure != "" && t.failingSince.IsZero():
		t.failingSince = c.now
	case n.Failure == "" && n.Unready == "":
		t.failingSince = time.Time{}
	}
	n.FailingSince = t.failingSince
	return n
}

// addChild counts the health of a nested node against the node that applies it.
func (c composer) addChild(n *Node, parent, child *tracker) {
	nested := c.compose(child)
	if nested.Suspended && nested.Attempted == "" {
		// Flux has never applied anything of the node, and is not meant to.
		return
	}
	about := func(message string) string {
		if message == "" {
			return ""
		}
		return phrase.Line(child.key.String() + ": " + message)
	}
	n.KnownSince = latest(n.KnownSince, nested.KnownSince)
	n.BrokeAt = latest(n.BrokeAt, nested.BrokeAt)
	n.Unreadable = cmp.Or(n.Unreadable, about(nested.Unreadable))
	failure, unready := nested.Failure, nested.Unready
	switch {
	case !parent.verdict.current:
		// The parent is not healthy anyway, and what is known of the child may be older than the parent's commit.
		return
	case c.lags(child, parent):
		failure, unready = "", "Flux has yet to apply the newest revision of its source"
	case child.verdict.lacksArtifact:
		failure, unready = "", nested.Failure
	}
	switch source := cmp.Or(nested.NestedSource, nested.Source); {
	case n.Failure != "":
	case failure != "":
		n.Failure, n.NestedSource, n.LacksArtifact = about(failure), source, nested.LacksArtifact
	case unready != "" && n.Unready == "":
		n.Unready, n.NestedSource = about(unready), source
	}
}

// lags reports whether a nested node has yet to attempt the commit that its source has. Its health is that of an earlier commit.
func (c composer) lags(child, parent *tracker) bool {
	v := child.verdict
	failedFromTheStart := v.Attempted == "" && v.Failure != ""
	if v.Suspended || failedFromTheStart || v.source.kind != gitRepositoryKind && v.source.kind != ociRepositoryKind {
		return false
	}
	r := c.lookUp(v.source)
	behindSource := r != nil && r.source.Fetched != "" && v.Attempted != r.source.Fetched
	// The cache of the source may be behind the cache of the parent.
	behindParent := v.source == parent.verdict.source && !parent.verdict.Suspended && v.Attempted != parent.verdict.Attempted
	return behindSource || behindParent
}

// limitStall turns a node that has been Unready for very long into a failed one.
func (c composer) limitStall(n *Node, t *tracker) {
	if n.Unready == "" || n.Failure != "" || n.Suspended {
		t.stalledSince = time.Time{}
		return
	}
	if t.stalledSince.IsZero() {
		t.stalledSince = c.now
	}
	limit := t.status.timeout + stallTimeout
	if deadline := t.stalledSince.Add(limit); c.now.Before(deadline) {
		c.wakeAt(deadline)
		return
	}
	n.Failure = phrase.Line("it is not ready after " + limit.String() + ": " + n.Unready)
}

// applierOf returns the name of the Kustomization that has applied a HelmRelease, or "".
func (c composer) applierOf(t *tracker) string {
	// The labels are there before the inventory is, and they decide if two Kustomizations list the HelmRelease.
	if c.trackers[t.status.labelledBy] != nil {
		return t.status.labelledBy.snapshotName()
	}
	var names []string
	for _, other := range c.dependents[t.key] {
		if other.key.kind == kustomizationKind {
			names = append(names, other.key.snapshotName())
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

func (c composer) optedIn(source objectKey) bool {
	r := c.lookUp(source)
	return r != nil && r.source != nil && r.source.OptedIn
}
