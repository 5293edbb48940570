package mirror

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// attributionInterval is how often the audit route is asked for the authors of the waiting changes.
	attributionInterval = 50 * time.Millisecond
	// maxUnattributed limits how many changes wait for their authors. Past this number, or past maxQueuedBytes,
	// all of the changes are released with the authors that are known by then.
	maxUnattributed = 10_000
)

// attributionMode says which changes attributionQueue.release lets go.
type attributionMode int

const (
	// attributeKnown releases a change once its author is known, or is known to be unresolved.
	attributeKnown attributionMode = iota
	// attributeAll releases every change. An author who is not known yet counts as unresolved.
	attributeAll
)

// attributionQueue holds the changes that wait for the audit events that name their authors.
// The changes of one object leave in order. A change that waits delays no change of another object.
type attributionQueue struct {
	// byObject has each object's changes, oldest first.
	byObject map[manifest.Identity][]*pendingAttribution
	// count is the number of changes, and bytes the size of their manifests.
	count, bytes int
	// sequence is the number of the latest change.
	sequence uint64
}

// pendingAttribution is a change that waits for its author.
type pendingAttribution struct {
	queuedChange
	// query is zero for a listed state, which has no author.
	query attribution.AuthorQuery
	// outdated is true if a list, or an event that is not mirrored, has shown a later state of the object.
	// A resync has to follow the commit of an outdated change.
	outdated bool
}

func (q *attributionQueue) add(p *pendingAttribution) {
	if q.byObject == nil {
		q.byObject = map[manifest.Identity][]*pendingAttribution{}
	}
	q.sequence++
	p.lastEvent = q.sequence
	id := p.Identity()
	q.byObject[id] = append(q.byObject[id], p)
	q.count++
	q.bytes += p.Object.YAML.Len()
}

// full reports whether the queue is past one of its limits.
func (q *attributionQueue) full() bool { return q.count > maxUnattributed || q.bytes > maxQueuedBytes }

// release removes the changes that need not wait any longer, sets their authors, and returns them in the order of their events.
func (q *attributionQueue) release(mode attributionMode) (released []*pendingAttribution) {
	for id, changes := range q.byObject {
		ready := 0
		for _, p := range changes {
			if !p.listed {
				author, answered := p.query.Answer(mode == attributeAll)
				if !answered {
					break
				}
				p.setAuthor(author)
			}
			q.uncount(p)
			ready++
		}
		released = append(released, changes[:ready]...)
		q.store(id, slices.Delete(changes, 0, ready))
	}
	slices.SortFunc(released, func(a, b *pendingAttribution) int { return cmp.Compare(a.lastEvent, b.lastEvent) })
	return released
}

// drop removes the changes that match, and reports whether there were any.
func (q *attributionQueue) drop(match func(queuedChange) bool) bool {
	before := q.count
	for id, changes := range q.byObject {
		var kept []*pendingAttribution
		for _, p := range changes {
			if match(p.queuedChange) {
				q.uncount(p)
			} else {
				kept = append(kept, p)
			}
		}
		q.store(id, kept)
	}
	return q.count < before
}

func (q *attributionQueue) uncount(p *pendingAttribution) {
	q.count--
	q.bytes -= p.Object.YAML.Len()
}

// store replaces the changes of an object. An object without changes has no entry.
func (q *attributionQueue) store(id manifest.Identity, changes []*pendingAttribution) {
	if len(changes) == 0 {
		delete(q.byObject, id)
	} else {
		q.byObject[id] = changes
	}
}

// markOutdated marks the changes that match as outdated.
func (q *attributionQueue) markOutdated(match func(queuedChange) bool) {
	for _, changes := range q.byObject {
		for _, p := range changes {
			p.outdated = p.outdated || match(p.queuedChange)
		}
	}
}

// markObjectOutdated marks every change of one object as outdated.
func (q *attributionQueue) markObjectOutdated(id manifest.Identity) {
	for _, p := range q.byObject[id] {
		p.outdated = true
	}
}

// objects returns a new set of the objects that have a waiting change.
func (q *attributionQueue) objects() sets.Set[manifest.Identity] { return sets.KeySet(q.byObject) }

// oldest returns when the oldest waiting change was seen, or zero if the queue is empty.
func (q *attributionQueue) oldest() (seen time.Time) {
	for _, changes := range q.byObject {
		seen = moment.Earlier(seen, changes[0].firstSeen)
	}
	return seen
}
