package blueprint

import (
	"slices"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

// upgradeTracker compares the marker with the Blueprint, and moves the marker through an install, an upgrade or an edit that keeps the sources.
// It makes no request: the caller saves the marker.
type upgradeTracker struct {
	desired *DesiredPlatform
	marker  *platformMarker
	live    liveLayers
}

// undeclaredLayers returns the layers that are to be pruned, each before the layers that it depends on.
func (u upgradeTracker) undeclaredLayers() []string {
	return u.live.undeclared(u.desired.regularLayers(), u.marker.Needed)
}

// prunes names what a user has to approve: the undeclared layers, and the stale ConfigMaps and Secrets. A source and
// its credentials are left out, because removing a source is the very change that the user has asked for.
func (u upgradeTracker) prunes(stale []*unstructured.Unstructured) []string {
	var names []string
	for _, layer := range u.undeclaredLayers() {
		names = append(names, u.desired.layerRef(layer).String())
	}
	for _, object := range stale {
		ref := apply.RefOf(object)
		isSource := ref.Group == sourcev1.GroupVersion.Group
		isCredentials := object.GetAnnotations()[sourceAnnotation] != ""
		if !isSource && !isCredentials {
			names = append(names, ref.String())
		}
	}
	slices.Sort(names)
	return names
}

// detectUpgrade returns status.upgrade for a move to the given sources that would prune the named objects.
// It returns nil for an edit that keeps the sources, and for a first install that finds nothing to prune.
// If the upgrade would prune something that is not approved yet, its Approval holds the value for spec.approvedUpgrade.
func detectUpgrade(marker *platformMarker, to []sourceRecord, prunes []string, inherited bool) *v1alpha1.UpgradeStatus {
	// To prune what an earlier Blueprint has left is a new upgrade, even if the sources are the same.
	begun := marker.hasBegun(to) && (!inherited || len(prunes) == 0)
	sameSources := begun && marker.Target == nil
	firstInstall := marker.Applied == nil && (begun || len(prunes) == 0)
	if sameSources || firstInstall {
		return nil
	}
	return upgradeStatus(marker, to, prunes, begun)
}

// detectRollback is detectUpgrade for a cluster that has been taken back. Nobody has edited the layers away, so pruning them
// needs approval even if the sources stay.
func detectRollback(marker *platformMarker, to []sourceRecord, prunes []string) *v1alpha1.UpgradeStatus {
	if len(prunes) == 0 {
		return detectUpgrade(marker, to, nil, false)
	}
	return upgradeStatus(marker, to, prunes, marker.hasBegun(to))
}

// upgradeStatus describes an upgrade. The approval in the marker counts only for an upgrade that has begun.
func upgradeStatus(marker *platformMarker, to []sourceRecord, prunes []string, begun bool) *v1alpha1.UpgradeStatus {
	upgrade := &v1alpha1.UpgradeStatus{To: describeSources(to), Prunes: prunes}
	approved := begun && sets.New(marker.Approved...).HasAll(prunes...)
	if len(prunes) > 0 && !approved {
		upgrade.Approval = digest(append([]string{digest(to)}, prunes...))
	}
	return upgrade
}

// needsApproval reports whether an upgrade, which may be nil, has to wait for another value of spec.approvedUpgrade.
func needsApproval(upgrade *v1alpha1.UpgradeStatus, approvedUpgrade string) bool {
	return upgrade != nil && upgrade.Approval != "" && upgrade.Approval != approvedUpgrade
}

// begin notes where the cluster is going, and what will be needed to prune safely once the layers have changed.
// upgrade is nil, is a rollback, or has been approved. An approval moves into the marker, so that spec.approvedUpgrade is not needed again.
func (u upgradeTracker) begin(upgrade *v1alpha1.UpgradeStatus) {
	target := u.desired.sourceRecords()
	if !u.marker.hasBegun(target) {
		u.marker.Target = target
		u.marker.Approved = nil
	}
	u.marker.Resolved = u.desired.resolved
	if u.desired.isRolledBack() && needsApproval(upgrade, u.desired.spec.ApprovedUpgrade) {
		// The rollback stays an unfinished upgrade, so that no later revision prunes its leftovers without approval.
		u.marker.Target = target
	} else if upgrade != nil && upgrade.Approval != "" {
		u.marker.Approved = upgrade.Prunes
		upgrade.Approval = ""
	}
	// An earlier Blueprint may have left the marker in the middle of a teardown.
	u.marker.DeletedAt = ""
	u.marker.HooksDone = false
	u.recordDepartingObjects()
	u.recordDroppedDependencies()
}

// recordDepartingObjects adds to marker.Departing the objects of each declared layer that depends, directly or not, on
// an undeclared layer. It has to run before the layers are applied, while their dependsOn and inventories are the old ones.
func (u upgradeTracker) recordDepartingObjects() {
	undeclared := sets.New(u.undeclaredLayers()...)
	affected := undeclared.Clone()
	recorded := sets.New(u.marker.Departing...)
	for _, name := range u.live.installOrder(u.marker.Needed) {
		if undeclared.Has(name) || !affected.HasAny(u.live.dependenciesOf(name)...) {
			continue
		}
		affected.Insert(name)
		u.marker.Departing = append(u.marker.Departing, slices.DeleteFunc(u.live[name].pruneCandidates(), recorded.Has)...)
	}
}

// recordDroppedDependencies sets marker.Needed to the dependencies that the layers have on the cluster, or had before an
// unfinished edit, and that the Blueprint no longer declares.
func (u upgradeTracker) recordDroppedDependencies() {
	needed := map[string][]string{}
	for _, name := range u.undeclaredLayers() {
		if dropped := u.marker.Needed[name]; dropped != nil {
			needed[name] = dropped
		}
	}
	for _, layer := range u.desired.regularLayers() {
		if !u.live.has(layer.name()) {
			continue
		}
		dropped := sets.New(u.live.dependenciesOf(layer.name())...)
		dropped.Insert(u.marker.Needed[layer.name()]...)
		dropped.Delete(layer.dependencies()...)
		if len(dropped) > 0 {
			needed[layer.name()] = sets.List(dropped)
		}
	}
	u.marker.Needed = needed
}

// layersReady notes that all declared layers are Ready, and so no longer need the dependencies that they have dropped,
// and wait for no pin and no Secret.
func (u upgradeTracker) layersReady() {
	for _, layer := range u.desired.regularLayers() {
		delete(u.marker.Needed, layer.name())
	}
	u.marker.EarlierPins = nil
	u.marker.Trials = nil
	u.marker.Rereads = nil
}

// finish notes that the cluster is at the declared sources, and that all pruning is done.
func (u upgradeTracker) finish() {
	u.marker.Applied = u.desired.sourceRecords()
	u.marker.Target = nil
	u.marker.Approved = nil
	u.marker.Needed = nil
}
