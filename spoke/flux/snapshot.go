package flux

import "time"

// Snapshot is the state of Flux on one cluster. Both lists are sorted by name.
//
// Kustomizations and GitRepositories are named namespace/name, and objects of any other kind are named kind/namespace/name.
type Snapshot struct {
	Nodes   []*Node
	Sources []*Source
}

// Node is what a rollout needs to know about a Kustomization or a HelmRelease, which is a node in the graph that
// dependsOn forms.
type Node struct {
	Name      string
	Created   time.Time
	Labels    map[string]string
	DependsOn []string
	// AppliedBy names the Kustomization that has applied a HelmRelease. It is empty for a Kustomization.
	AppliedBy string
	// Source is the name of the source that the node applies.
	Source    string
	Suspended bool
	// Applied is the last commit or digest that Flux has applied successfully, and Attempted the last that it has tried.
	Applied, Attempted string
	// GenerationObserved is true if the status describes the node's current generation.
	GenerationObserved bool
	// Ready is true if the current generation is Ready. It is false during each of Flux's periodic reconciles.
	Ready bool

	// Failure says why the node, or an object of its inventory, has failed. It stays set while Flux retries, and is empty
	// for a mere wait.
	Failure string
	// Unready names an object of the inventory that has neither become healthy nor failed yet, and says what it waits for.
	Unready string
	// NestedSource is set if Failure or Unready comes from a node that this node applies, and names that node's source.
	NestedSource string
	// LacksArtifact is true if Failure only says that Flux could not get hold of a source's content.
	LacksArtifact bool
	// FailingSince is when the hub first saw a failure from which the node has not recovered, whichever commit it has tried since.
	FailingSince time.Time
	// Unreadable says why the hub cannot read the health of some objects of the inventory.
	Unreadable string

	// KnownSince is the time since which the node's health is known without a gap, because the hub has watched it or
	// because Flux's history proves it.
	KnownSince time.Time
	// BrokeAt is the last time at which the node is known to have failed, or to have lost the health that it had with the
	// same commit, however briefly. It is zero if no such time is known.
	BrokeAt time.Time
}

// Source is what a rollout needs to know about a source of Flux. For an OCIRepository, each commit is a digest, as in
// sha256:<hex>.
type Source struct {
	Name, ResourceVersion string
	URL                   string
	// Insecure is true if Flux reaches the registry of an OCIRepository over plain HTTP.
	Insecure bool
	// Ref is what Flux follows when there is no pin: the full name of a Git ref, such as refs/heads/main, or tag:<tag> or
	// semver:<range> for an OCIRepository. It is empty if the source cannot be pinned.
	Ref string
	// Unpinnable says why the source cannot be pinned, such as that it is an ExternalArtifact.
	Unpinnable string
	// PinWouldStall is true if the reason is that Flux could not fetch the source with a pin, not even with one set by hand.
	PinWouldStall bool
	// OptedIn and OptedOut are true if the label that allows a Wavefront to pin the source is "true" and "false".
	OptedIn, OptedOut bool
	// Interval is how often Flux fetches the source.
	Interval time.Duration
	// Fetched is the commit of the source's artifact.
	Fetched string
	// Failure is the message of the Ready condition, if that is False.
	Failure   string
	Suspended bool

	// Pin is spec.ref.commit or spec.ref.digest.
	Pin string
	// PinnedByWavefront is true if there is a pin, and the Wavefronts' field manager is its only owner.
	PinnedByWavefront bool
	// Holder names the other field managers that have pinned the source or, failing that, have suspended it.
	// A source with a Holder is on hold, and no Wavefront moves it.
	Holder string
	// HasWavefrontFields is true if the Wavefronts' field manager owns any field. Its annotations remain when someone else takes
	// over the pin.
	HasWavefrontFields bool
	// These come from the annotations of the last PinWrite. They are empty unless HasWavefrontFields is true.
	// Given is the commit of that write.
	Wavefront, Given, Previous, PinnedRef, MovedBy string
	PinnedAt                                       time.Time

	// WritePending is true from the start of a PinWrite until the watch has delivered the result.
	WritePending bool
	// WriteError says why the last PinWrite for this resourceVersion has failed.
	WriteError string
}
