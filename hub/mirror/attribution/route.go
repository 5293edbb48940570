package attribution

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
)

// These limits bound the memory of one audit route.
const (
	// maxWrites limits the writes that a route keeps, and also the changes.
	maxWrites = 20_000
	// writeAge is how long a write is kept beyond the grace period.
	writeAge = time.Minute
	// A finalizer can hold a delete back for a long time, so such deletes are kept apart and for longer.
	maxHeldDeletes = 10_000
	heldDeleteAge  = 24 * time.Hour
)

// silentAfter is the number of changes in a row without any audit event after which a route counts as Silent.
const silentAfter = 3

// unauditedResources are the resources that a cluster's audit policy may leave out.
var unauditedResources = []string{"pods", "events", "endpoints", "endpointslices", "leases"}

// RouteState says whether audit events arrive on a route. For admission, read reviews in place of audit events.
type RouteState int

const (
	// Awaiting is the state of a route that has received no audit event yet, and has not missed enough to be Silent.
	Awaiting RouteState = iota
	// Receiving is the state of a route on which audit events arrive.
	Receiving
	// Silent is the state of a route whose audit events do not arrive. Changes do not wait for a Silent route.
	Silent
	// NoIngress is the state of every route of a hub that does not accept audit events.
	NoIngress
)

// AuditRoute is one endpoint to which API servers send either their audit events or their admission reviews. It holds the
// recent writes that they have reported, and the recent changes on the clusters that use the route.
type AuditRoute struct {
	routeKey
	routes *AuditRoutes

	mu                  sync.Mutex
	state               RouteState
	writes, heldDeletes expiringMap[objectAddress, *storedWrite]
	// changes has each change under its object's address. A create with generateName is also under the address without the name.
	changes expiringMap[objectAddress, *observedChange]
	// lastBatch is when audit events last arrived, and missed counts the changes since then that should have had an event.
	lastBatch time.Time
	missed    int
	// lastLoss is when an audit event or a review was last known to be lost.
	lastLoss time.Time
	// clockLead is how far the API server's clock is known to be ahead of the hub's.
	clockLead time.Duration
	// unreviewed counts, for each type, the changes in a row that have had no admission review.
	unreviewed map[schema.GroupResource]int
}

// RecordLoss notes that the hub has had to refuse audit events or reviews that came with the right credential.
func (r *AuditRoute) RecordLoss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastLoss = time.Now()
}

// lostNear reports whether the request behind a change that was seen at this time may be among those known to be lost.
func (r *AuditRoute) lostNear(seen time.Time) bool {
	return seen.Sub(r.lastLoss) <= reviewLead && r.lastLoss.Sub(seen) <= r.routes.grace+tolerance
}

// Record takes the writes in one batch of audit events. A write that is delivered twice counts once.
func (r *AuditRoute) Record(writes []AuditedWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastBatch = time.Now()
	r.missed = 0
	r.setState(Receiving)
	for _, write := range writes {
		store := &r.writes
		if write.held {
			store = &r.heldDeletes
		}
		isSameRequest := func(known *storedWrite) bool {
			return known.began.Equal(write.began) && known.ended.Equal(write.ended) && known.user.is(write.user)
		}
		if !slices.ContainsFunc(store.latest(write.objectAddress), isSameRequest) {
			store.add(write.objectAddress, &storedWrite{AuditedWrite: write, arrived: r.lastBatch})
		}
	}
}

func (r *AuditRoute) setState(state RouteState) {
	if r.state != state {
		r.state = state
		r.routes.notify(r.name)
	}
}

// State says whether audit events arrive on the route.
func (r *AuditRoute) State() RouteState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// AuthorQuery is the question of who has made one change. The caller polls it with Answer.
type AuthorQuery struct {
	route  *AuditRoute
	change *observedChange
	keys   ExtraKeys
}

// Ask starts the search for the author of a change that a watch has just delivered.
func (r *AuditRoute) Ask(resource schema.GroupResource, operation spoke.WatchOperation, object *spoke.Object, keys ExtraKeys) AuthorQuery {
	r.mu.Lock()
	defer r.mu.Unlock()
	if object.ResourceVersion == "" {
		// A poll has found the change, which may be the sum of several people's writes.
		return AuthorQuery{route: r, change: &observedChange{decided: true}}
	}
	address := objectAddress{GroupResource: resource, namespace: object.Namespace, name: object.Name}
	for _, c := range r.changes.latest(address) {
		// Another target may have asked about the same change. A held delete is asked about when it begins and when it ends.
		isSameChange := c.object.ResourceVersion == object.ResourceVersion || operation == spoke.Delete && (!c.decided || c.write != nil)
		if c.object.UID == object.UID && c.operation == operation && isSameChange {
			return AuthorQuery{route: r, change: c, keys: keys}
		}
	}
	c := &observedChange{objectAddress: address, operation: operation, object: *object, seen: time.Now()}
	c.object.YAML = spoke.Text{}
	c.object.Record = ""
	r.changes.add(address, c)
	if operation == spoke.Create && object.NameGenerated {
		r.changes.add(address.withoutName(), c)
	}
	return AuthorQuery{route: r, change: c, keys: keys}
}

// Answer returns the change's author, who may be Unresolved. It returns false while an audit event is still worth
// waiting for. With force, it does not wait, and answers from the audit events so far.
func (q AuthorQuery) Answer(force bool) (Author, bool) {
	q.route.mu.Lock()
	defer q.route.mu.Unlock()
	if !q.change.decided {
		q.route.decide(q.change, force)
	}
	switch {
	case !q.change.decided:
		return Author{}, false
	case q.change.write == nil:
		return Unresolved, true
	default:
		return q.change.write.user.author(q.keys), true
	}
}

// decide ends the search for a change's write, unless it is worth waiting for more audit events or reviews.
func (r *AuditRoute) decide(c *observedChange, force bool) {
	search := r.searchAuditEvents
	if r.admission {
		search = r.searchReviews
	}
	write, decided := search(c, force)
	if !decided {
		return
	}
	c.decided = true
	c.write = write
	result := "unresolved"
	if write != nil {
		write.matched = true
		result = "resolved"
	}
	r.routes.attributions.WithLabelValues(r.name, result).Inc()
}

// searchAuditEvents looks for a change's write among the audit events. decided is false while it is worth waiting for more.
func (r *AuditRoute) searchAuditEvents(c *observedChange, force bool) (write *storedWrite, decided bool) {
	named := r.writesAt(c.objectAddress)
	graceOver := time.Since(c.seen) >= r.routes.grace
	write, decided = matchByVersion(c, named, graceOver)
	if !decided {
		switch {
		case graceOver:
			// A match by time needs all the candidates, and only after the grace period is no further candidate expected.
			write = matchByTime(c, named, r.writesAt(c.withoutName()), r.changes.latest, r.routes.grace)
			if write == nil {
				r.countMiss(c)
			}
		case force || r.state == Silent || r.state == NoIngress:
			write, _ = matchByVersion(c, named, true)
		default:
			return nil, false
		}
	}
	switch {
	case write == nil || write.mayBeDryRun:
		return nil, true
	case write.effective:
		r.compareClocks(c, write)
	case write.operation == spoke.Update && (r.lostNear(c.seen) || write.onlyFound(c, r.clockLead)):
		return nil, true
	}
	return write, true
}

// compareClocks learns from a write that has certainly made a change. If the write seems to have begun after the hub saw
// its result, the API server's clock is ahead. If it has ended before, the clock is no longer as far ahead as it was.
func (r *AuditRoute) compareClocks(c *observedChange, write *storedWrite) {
	switch lead := write.ended.Sub(c.seen); {
	case write.began.After(c.seen):
		r.clockLead = min(max(r.clockLead, lead), tolerance)
	case lead < r.clockLead:
		// The watch may only have lagged, so one such write does not undo what is known.
		r.clockLead -= (r.clockLead - max(lead, 0)) / 8
	}
}

func (r *AuditRoute) writesAt(address objectAddress) []*storedWrite {
	return slices.Concat(r.writes.latest(address), r.heldDeletes.latest(address))
}

// countMiss is called for a change that has no write. If the change should have had an audit event, and no event at all
// has arrived since the change, the route comes one step closer to Silent.
func (r *AuditRoute) countMiss(c *observedChange) {
	audited := c.object.Manager != "kubelet" && !slices.Contains(unauditedResources, c.Resource)
	if !audited || !r.lastBatch.Before(c.seen.Add(-tolerance)) || r.state == NoIngress {
		return
	}
	r.missed++
	if r.missed >= silentAfter {
		r.setState(Silent)
	}
}

// expire forgets the writes and the changes that are too old.
func (r *AuditRoute) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes.expire()
	r.heldDeletes.expire()
	r.changes.expire()
}
