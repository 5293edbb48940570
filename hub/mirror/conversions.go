package mirror

import (
	"maps"
	"slices"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// conversionSet holds the changes whose documents are written in another API version than the watched version.
//
// Only the cluster can convert an object, and the branch's worker must not wait for a cluster. So a plan leaves such a
// change out, target.runConversions reads the object in the document's version, and the change is then planned again.
type conversionSet struct {
	byItem map[*folder.LiveObject]pendingConversion
	// origins has the origin of each object's events that were left out of a plan and have not been queued again.
	origins map[manifest.Identity]changeOrigin
}

// pendingConversion is an object that has to be read in the API version of its document.
type pendingConversion struct {
	folder.ConversionRequest
	// event is the change that is queued again after the conversion. It is nil if a resync has asked for the conversion.
	event *queuedChange
}

func newConversionSet() conversionSet {
	return conversionSet{byItem: map[*folder.LiveObject]pendingConversion{}, origins: map[manifest.Identity]changeOrigin{}}
}

// recordWindows adds the conversions that the windows of a pushed plan have asked for.
func (cs *conversionSet) recordWindows(result *pushPlan) {
	for i, window := range result.windows {
		if len(cs.origins) > 0 {
			for _, c := range window.changes {
				if c.Operation == spoke.Delete {
					cs.forgetOrigin(c.Identity())
				}
			}
		}
		cs.add(result.windowOutcomes[i].ConversionRequests, window.changes)
	}
}

// add records the conversions that a plan has asked for. events are the changes of the window that was planned,
// and there are none for a resync.
func (cs *conversionSet) add(requests []folder.ConversionRequest, events []queuedChange) {
	if len(requests) == 0 {
		return
	}
	for _, request := range requests {
		c := cs.byItem[request.LiveObject]
		c.ConversionRequest = request
		cs.byItem[request.LiveObject] = c
	}
	for _, event := range events {
		c, requested := cs.byItem[event.LiveObject]
		if !requested {
			continue
		}
		// Only an object's latest state can be converted, so that state also carries the earlier changes that were
		// left out. If someone else made one of those, the commit has no single author.
		if origin, ok := cs.origins[event.Identity()]; ok {
			event.changeOrigin = event.joinedWith(origin)
		}
		cs.origins[event.Identity()] = event.changeOrigin
		c.event = &event
		cs.byItem[event.LiveObject] = c
	}
}

// forgetOrigin records that no event of an object is left out any more.
func (cs *conversionSet) forgetOrigin(id manifest.Identity) { delete(cs.origins, id) }

func (cs *conversionSet) remove(item *folder.LiveObject) { delete(cs.byItem, item) }

// list returns a copy of the pending conversions.
func (cs *conversionSet) list() []pendingConversion { return slices.Collect(maps.Values(cs.byItem)) }

func (cs *conversionSet) len() int { return len(cs.byItem) }
