package flux

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
)

// inventoryHealth is the health of the objects of one node. Each message is about the first object or kind that it applies to.
type inventoryHealth struct {
	failure, unready, unreadable string
	// unread names a kind whose objects have not been read since the node's last apply.
	unread string
	// missing is true if some object does not exist.
	missing bool
	// watchedSince is the time since which all kinds have been watched without a gap.
	watchedSince time.Time
}

// judgeInventory works out the health of a node's objects. The caller holds c.mu.
func (c *cache) judgeInventory(t *tracker, now time.Time) (h inventoryHealth) {
	// While a node is suspended, Flux checks nothing.
	fluxChecks := t.status.waits && !t.status.Suspended
	for _, part := range t.status.inventory {
		k := c.kinds[part.kind]
		err := errTooManyKinds
		if k != nil {
			err = cmp.Or(k.err, k.readErr)
		}
		beyondHub := apierrors.IsForbidden(err) || errors.Is(err, errTooManyObjects) || errors.Is(err, errTooManyKinds)
		switch {
		case errors.Is(err, errNoHealth):
		case fluxChecks && (beyondHub || t.status.hasOwnCheck(part.kind)):
			// Flux's verdict stands in, which is part of the node's own status.
		case err != nil && !errors.Is(err, latewatch.ErrNotServed) && !errors.Is(err, errWatchLost):
			h.unreadable = cmp.Or(h.unreadable, "the hub cannot read the health of "+phrase.Line(part.objects[0].String())+": "+explain(err))
		default:
			h.watchedSince = latest(h.watchedSince, k.watchedSince)
			watched := k.answered && !errors.Is(err, errWatchLost)
			// A stale cache cannot speak for the wrong commit once the node has been healthy with this one.
			if watched && (t.wasHealthy || t.apply != 0 && k.currentAt >= t.apply) {
				c.judgeObjects(t, part.objects, now, &h)
			} else {
				h.unread = cmp.Or(h.unread, "the hub has yet to read "+phrase.Line(part.objects[0].String()))
			}
		}
	}
	if !h.missing {
		t.missingSince = time.Time{}
	}
	return h
}

// hasOwnCheck reports whether the node has a healthCheckExpr for a kind, or for the kind's whole group.
func (n *nodeStatus) hasOwnCheck(kind schema.GroupKind) bool {
	return slices.Contains(n.checkedByFlux, kind) || slices.Contains(n.checkedByFlux, schema.GroupKind{Group: kind.Group})
}

// judgeObjects adds the health of some objects to h.
func (c *cache) judgeObjects(t *tracker, objects []objectKey, now time.Time, h *inventoryHealth) {
	for _, key := range objects {
		health, exists := c.healthOf(t, key)
		if health.verdict == healthy {
			continue
		}
		if !exists {
			if t.missingSince.IsZero() {
				t.missingSince = now
			}
			h.missing, health.since = true, t.missingSince
		}
		// Each apply may be the fix, and so gets the whole timeout.
		deadline := latest(health.since, t.appliedAt).Add(t.status.timeout)
		switch {
		case h.failure != "":
		case health.verdict == failed:
			h.failure = phrase.Line(fmt.Sprintf("%s has failed: %s", key, health.message))
		case !now.Before(deadline):
			h.failure = phrase.Line(fmt.Sprintf("%s is not ready after %s: %s", key, t.status.timeout, health.message))
		default:
			c.wakeAt(deadline)
			if h.unready == "" && (!health.routine || !t.wasHealthy) {
				h.unready = phrase.Line(fmt.Sprintf("%s is not ready: %s", key, health.message))
			}
		}
	}
}

// healthOf returns the health that an object has as part of a node's inventory.
func (c *cache) healthOf(t *tracker, key objectKey) (_ objectHealth, exists bool) {
	if r := c.lookUp(key); r != nil {
		// The rollout itself judges the node's own source and each source that it pins. Both change with each of its steps.
		if r.source != nil && (key == t.status.source || r.source.PinnedByWavefront) {
			return objectHealth{verdict: healthy}, true
		}
		return r.health, true
	}
	if key.kind == jobKind {
		last, seen := t.removedJobs[key]
		switch {
		case !seen:
			// The Job has been applied and has gone before the hub could see it, as one with ttlSecondsAfterFinished does.
			return objectHealth{verdict: healthy}, false
		case last.verdict == failed || last.verdict == healthy && last.removesItself:
			return last, false
		}
	}
	return objectHealth{message: "it does not exist"}, false
}
