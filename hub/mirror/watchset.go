package mirror

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// watchSet is a target's copy of its cluster: one typeWatch for each type that the rules select.
type watchSet struct {
	byRequest map[spoke.TypeRequest]*typeWatch
	// disconnectedAt is when the target lost its cluster. It is zero while the target has its cluster and
	// knows what to watch there, and for a new target.
	disconnectedAt time.Time
	// connectedAt is when the target got its present connection to the cluster.
	connectedAt time.Time
}

// reconfigure gives each of config.Routes a watch, and returns those watches in the same order. It also returns the
// watches that are no longer needed, and whether the selected objects have changed.
func (ws *watchSet) reconfigure(config Config, oldCluster *spoke.Cluster, now time.Time) (wanted, ended []*typeWatch, changed bool) {
	if oldCluster != nil && config.Cluster != oldCluster {
		ws.disconnectedAt = moment.Earlier(ws.unwatchedSince(), now)
	}
	next := make(map[spoke.TypeRequest]*typeWatch, len(config.Routes))
	for _, route := range config.Routes {
		// The content of a sensitive type stays on the cluster unless the target can encrypt it.
		metadataOnly := route.Sensitive && !config.Format.Encrypter.Usable()
		request := spoke.TypeRequest{
			ClusterID: config.ClusterID, Type: route.Type, MetadataOnly: metadataOnly,
			KeptStatus: spoke.StatusPathsOf(config.Format.KeepStatus, route.Type.GroupKind()), SkipGenerated: !route.SelectsGenerated(),
		}
		w, ok := ws.byRequest[request]
		if !ok || oldCluster != config.Cluster {
			w = newTypeWatch(request, route.Scope, ws.disconnectedAt)
		}
		rerouted := w.setRoute(route, now)
		changed = changed || rerouted
		next[request] = w
		wanted = append(wanted, w)
	}
	for request, w := range ws.byRequest {
		if next[request] != w {
			// The empty route makes the watch ignore the events that arrive before its subscription is closed.
			w.setRoute(policy.Route{}, now)
			ended = append(ended, w)
			changed = true
		}
	}
	ws.byRequest = next

	if config.Cluster != oldCluster {
		ws.connectedAt = now
	}
	switch {
	case config.LacksLabels && changed:
		// The rule that lacks the labels may just have lost its watches.
		ws.disconnectedAt = moment.Earlier(ws.disconnectedAt, now)
	case config.Cluster != nil && !config.Undecided && !config.LacksLabels:
		ws.disconnectedAt = time.Time{}
	}
	return wanted, ended, changed
}

// unwatchedSince returns since when some part of the cluster has not been watched that was before, or zero if there is none.
func (ws *watchSet) unwatchedSince() time.Time {
	since := ws.disconnectedAt
	for _, w := range ws.byRequest {
		if w.inGap() {
			since = moment.Earlier(since, w.interruptedAt)
		}
	}
	return since
}

// hasCredentials reports whether any watch has delivered an object with a credential.
func (ws *watchSet) hasCredentials() bool {
	for _, w := range ws.byRequest {
		if w.hadCredential {
			return true
		}
	}
	return false
}

// ofKind returns the watch of a kind, or nil.
func (ws *watchSet) ofKind(kind schema.GroupKind) *typeWatch {
	for request, w := range ws.byRequest {
		if request.Type.GroupKind() == kind {
			return w
		}
	}
	return nil
}

// latest returns the latest state of an item's object, or nil if the object is gone, is not watched, or is known only by name.
func (ws *watchSet) latest(item *folder.LiveObject) *folder.LiveObject {
	w := ws.ofKind(item.Type.GroupKind())
	if w == nil {
		return nil
	}
	return w.items[item.Object.Namespace][item.Object.Name]
}

// exists reports whether the cluster has an object with the name of an item's object.
func (ws *watchSet) exists(item *folder.LiveObject) bool {
	w := ws.ofKind(item.Type.GroupKind())
	return ws.latest(item) != nil || w != nil && w.generated[item.Object.Namespace].Has(item.Object.Name)
}

// holding returns the watch that has this very item as the latest state of its object, or nil.
func (ws *watchSet) holding(item *folder.LiveObject) *typeWatch {
	if ws.latest(item) != item {
		return nil
	}
	return ws.ofKind(item.Type.GroupKind())
}

// isLive reports whether a watch is following the kind and the namespace of an object at present.
func (ws *watchSet) isLive(id manifest.Identity) bool {
	w := ws.ofKind(id.GroupKind)
	return w != nil && w.state.Live.Has(id.Namespace)
}

// selectedItems returns the selected objects of a kind that have a name, in any namespace. The name "" matches every object.
func (ws *watchSet) selectedItems(kind schema.GroupKind, name string) (items []*folder.LiveObject) {
	w := ws.ofKind(kind)
	if w == nil {
		return nil
	}
	for _, byName := range w.items {
		if name == "" {
			items = slices.AppendSeq(items, maps.Values(byName))
		} else if item, ok := byName[name]; ok {
			items = append(items, item)
		}
	}
	return slices.DeleteFunc(items, func(item *folder.LiveObject) bool { return !isSelected(item) })
}

// inventory returns a copy of every watch's objects for a resync, and what a snapshot commit says about each type.
func (ws *watchSet) inventory() (folder.ClusterSnapshot, map[schema.GroupResource]listInfo) {
	inventory := folder.ClusterSnapshot{Unselected: sets.New[manifest.Identity](), Runtime: sets.New[manifest.Identity]()}
	lists := map[schema.GroupResource]listInfo{}
	for _, w := range ws.byRequest {
		inventory.Coverage = append(inventory.Coverage, folder.Coverage{Route: w.route, Complete: w.state.Live})
		lists[w.route.Type.GroupResource()] = listInfo{revision: w.revision, unobservedSince: w.gapSince}
		for namespace, names := range w.generated {
			for name := range names {
				inventory.Unselected.Insert(manifest.Identity{GroupKind: w.route.Type.GroupKind(), Namespace: namespace, Name: name})
			}
		}
		for _, byName := range w.items {
			for _, item := range byName {
				if isSelected(item) {
					inventory.Selected = append(inventory.Selected, item)
				} else {
					inventory.AddUnselected(item, &w.route)
				}
			}
		}
	}
	return inventory, lists
}

// pending reports whether any watch still waits for the answer to a list or a watch request.
func (ws *watchSet) pending() bool {
	for _, w := range ws.byRequest {
		if w.state.Pending {
			return true
		}
	}
	return false
}

// listing reports whether any watch is about to deliver more, so that a resync is worth delaying.
// resyncDone is the number of the last pushed resync.
func (ws *watchSet) listing(resyncDone uint64) bool {
	for _, w := range ws.byRequest {
		// A blocked stream that has just delivered a list is about to become live again.
		recovering := len(w.state.Errors) > 0 && w.awaitedResync > resyncDone
		if w.state.Pending || recovering {
			return true
		}
	}
	return false
}

// replaying reports whether any watch has a list that is under way, or is not in Git yet.
func (ws *watchSet) replaying(resyncDone uint64) bool {
	for _, w := range ws.byRequest {
		if w.replaying(resyncDone) {
			return true
		}
	}
	return false
}

// markResynced is called after a resync, which has compared all objects but the queued ones with the folder.
// It forgets the gaps that the resync has covered, and that lists have found those objects.
func (ws *watchSet) markResynced(queued sets.Set[manifest.Identity]) {
	for _, w := range ws.byRequest {
		w.closeGap()
		for _, byName := range w.items {
			for _, item := range byName {
				item.Listed = item.Listed && queued.Has(item.Identity())
			}
		}
	}
}
