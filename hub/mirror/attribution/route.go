package attribution

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
)

// The bounds of what one route remembers.
const (
	maxWrites = 20_000
	// writeAge is counted from the end of the grace.
	writeAge = time.Minute
	// A finalizer can hold a delete for long.
	maxHeldDeletes, heldDeleteAge = 10_000, 24 * time.Hour
)

// silentAfter changes in a row without any audit event, a route is not waited for.
const silentAfter = 3

// RouteState says whether a route delivers.
type RouteState int

// The states.
const (
	// Awaiting is a route that has not been heard or missed yet.
	Awaiting RouteState = iota
	Receiving
	Silent
	// Closed is every route of a hub without an ingress.
	Closed
)

// AuditRoute is what one audit credential has told, and the changes on the clusters that it speaks for.
type AuditRoute struct {
	name   string
	routes *Routes

	mu                  sync.Mutex
	state               RouteState
	writes, heldDeletes expiringMap[objectAddress, *storedWrite]
	// changes are kept under their own place, and those with a generated name under the nameless one too.
	changes expiringMap[objectAddress, *observedChange]
	heard   time.Time
	missed  int
}

// Record takes a batch. One that is delivered twice counts once.
func (r *AuditRoute) Record(facts []AuditedWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard, r.missed = time.Now(), 0
	r.enter(Receiving)
	for _, fact := range facts {
		store := &r.writes
		if fact.held {
			store = &r.heldDeletes
		}
		if !slices.ContainsFunc(store.latest(fact.objectAddress), func(known *storedWrite) bool {
			return known.began.Equal(fact.began) && known.ended.Equal(fact.ended) && known.user.is(fact.user)
		}) {
			store.add(fact.objectAddress, &storedWrite{AuditedWrite: fact, arrived: r.heard})
		}
	}
}

func (r *AuditRoute) enter(state RouteState) {
	if r.state != state {
		r.state = state
		r.routes.changed(r.name)
	}
}

// State says whether the route delivers.
func (r *AuditRoute) State() RouteState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// AuthorQuery is the question of who has made one change.
type AuthorQuery struct {
	route    *AuditRoute
	sighting *observedChange
	keys     Keys
}

// Ask takes a change that has just been seen.
func (r *AuditRoute) Ask(resource schema.GroupResource, operation spoke.Operation, object *spoke.Object, keys Keys) AuthorQuery {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := objectAddress{GroupResource: resource, namespace: object.Namespace, name: object.Name}
	for _, s := range r.changes.latest(at) {
		if s.object.UID == object.UID && s.object.ResourceVersion == object.ResourceVersion && s.operation == operation {
			return AuthorQuery{route: r, sighting: s, keys: keys}
		}
	}
	s := &observedChange{objectAddress: at, operation: operation, object: *object, seen: time.Now()}
	s.object.YAML, s.object.Marked = nil, nil
	r.changes.add(at, s)
	if operation == spoke.Create && object.NameGenerated {
		r.changes.add(at.nameless(), s)
	}
	return AuthorQuery{route: r, sighting: s, keys: keys}
}

func (p objectAddress) nameless() objectAddress {
	return objectAddress{GroupResource: p.GroupResource, namespace: p.namespace}
}

// Answer reports false while it is worth waiting. With now, it never does.
func (i AuthorQuery) Answer(now bool) (Author, bool) {
	r, s := i.route, i.sighting
	r.mu.Lock()
	defer r.mu.Unlock()
	if !s.decided && !r.decide(s, now) {
		return Author{}, false
	}
	if s.maker == nil {
		return Unresolved, true
	}
	return s.maker.user.author(i.keys), true
}

func (r *AuditRoute) decide(s *observedChange, now bool) bool {
	at := func(p objectAddress) []*storedWrite {
		return slices.Concat(r.writes.latest(p), r.heldDeletes.latest(p))
	}
	overdue := time.Since(s.seen) >= r.routes.grace
	s.maker, s.decided = byVersion(s, at(s.objectAddress), overdue)
	switch {
	case s.decided:
	case overdue:
		// Only now can no second fact be on its way.
		s.maker, s.decided = byTime(s, at(s.objectAddress), at(s.nameless()), r.changes.latest, r.routes.grace), true
		if s.maker == nil && s.logged() && r.heard.Before(s.seen.Add(-tolerance)) && r.state != Closed {
			r.missed++
			if r.missed >= silentAfter {
				r.enter(Silent)
			}
		}
	case now || r.state == Silent || r.state == Closed:
		s.maker, _ = byVersion(s, at(s.objectAddress), true)
		s.decided = true
	default:
		return false
	}
	result := "unresolved"
	if s.maker != nil {
		s.maker.credited, result = true, "resolved"
	}
	r.routes.changes.WithLabelValues(r.name, result).Inc()
	return true
}

// logged reports whether the audit policy certainly covers a change, so that its event is missed.
func (s *observedChange) logged() bool {
	return s.object.Manager != "kubelet" && !slices.Contains([]string{"pods", "events", "endpoints", "endpointslices", "leases"}, s.Resource)
}

func (r *AuditRoute) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes.expire()
	r.heldDeletes.expire()
	r.changes.expire()
}
