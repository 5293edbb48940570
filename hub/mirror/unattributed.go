package mirror

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// inquiryInterval is how often the changes that wait for their authors are looked at.
	inquiryInterval = 50 * time.Millisecond
	// Past this many, or past maxWaitingBytes, they go on with what is known.
	maxUnattributed = 10_000
)

// attributionQueue is the changes that wait for their authors. Each object has a line of its own, so it delays no other.
type attributionQueue struct {
	lines        map[manifest.Identity][]*pendingAttribution
	count, bytes int
	sequence     uint64
}

type pendingAttribution struct {
	queuedChange
	attribution.AuthorQuery
	// overtaken is true if a survey has to look at the object again afterwards.
	overtaken bool
}

func (u *attributionQueue) add(i *pendingAttribution) {
	if u.lines == nil {
		u.lines = map[manifest.Identity][]*pendingAttribution{}
	}
	u.sequence++
	i.last, u.lines[i.Identity()] = u.sequence, append(u.lines[i.Identity()], i)
	u.count, u.bytes = u.count+1, u.bytes+len(i.Object.YAML)
}

// remove takes out what matches, and returns it in the order of the events. match sees each line from its start.
func (u *attributionQueue) remove(match func(i *pendingAttribution, first bool) bool) (removed []*pendingAttribution) {
	for id, line := range u.lines {
		var kept []*pendingAttribution
		for _, i := range line {
			if match(i, len(kept) == 0) {
				removed, u.count, u.bytes = append(removed, i), u.count-1, u.bytes-len(i.Object.YAML)
			} else {
				kept = append(kept, i)
			}
		}
		u.lines[id] = kept
		if len(kept) == 0 {
			delete(u.lines, id)
		}
	}
	slices.SortFunc(removed, func(a, b *pendingAttribution) int { return cmp.Compare(a.last, b.last) })
	return removed
}

func (u *attributionQueue) all() iter.Seq[*pendingAttribution] {
	return func(yield func(*pendingAttribution) bool) {
		for _, line := range u.lines {
			for _, i := range line {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (u *attributionQueue) has(match func(*pendingAttribution) bool) bool {
	for i := range u.all() {
		if match(i) {
			return true
		}
	}
	return false
}

// The methods below are called with the mutex held.

// observed takes an event. previous is nil for an object that was not known.
func (t *target) observed(event folder.Change, previous *folder.Item) {
	now := time.Now()
	c := queuedChange{Change: event, firstSeen: now, lastSeen: now}
	var before manifest.Facts
	if previous != nil {
		before = previous.Object.Facts
	}
	if manager := event.Object.ManagerSince(before, now); manager != "" && event.Operation != spoke.Delete {
		c.managers = []string{manager}
	}
	if t.config.Audit == nil {
		t.enqueue(c)
		return
	}
	// What a list has found, and no survey has written yet, is not this author's work.
	unsurveyed := t.surveys.done < t.surveys.wanted || slices.ContainsFunc(t.unattributed.lines[event.Identity()], func(i *pendingAttribution) bool { return i.overtaken })
	if unsurveyed && event.Operation == spoke.Update && previous != nil && previous.Listed && previous.Operations != 0 {
		t.unattributed.add(&pendingAttribution{queuedChange: queuedChange{Change: folder.Change{Item: previous, Operation: spoke.Update}, firstSeen: now, lastSeen: now, changeOrigin: changeOrigin{found: true}}})
	}
	t.unattributed.add(&pendingAttribution{queuedChange: c, AuthorQuery: t.config.Audit.Ask(event.Type.GroupResource(), event.Operation, event.Object, t.config.AuthorKeys)})
	if t.unattributed.count > maxUnattributed || t.unattributed.bytes > maxWaitingBytes {
		t.attribute(true)
	}
	t.inquiryTimer.start(inquiryInterval)
}

// attribute passes on the changes whose authors are settled or, with now, all of them.
func (t *target) attribute(now bool) {
	for _, i := range t.unattributed.remove(func(i *pendingAttribution, first bool) (answered bool) {
		if first && !i.found {
			i.author, answered = i.Answer(now)
		}
		return answered || first && i.found
	}) {
		t.enqueue(i.queuedChange)
		if i.overtaken {
			t.closeWindowOf(i.Identity())
			t.requestSurvey()
		}
	}
	if t.unattributed.count > 0 {
		t.inquiryTimer.start(inquiryInterval)
	}
	t.closeDueWindows()
}

// busy reports whether an object has a change that is not due yet.
func (t *target) busy(id manifest.Identity) bool {
	return t.queue.windowOf(id) != nil || t.unattributed.lines[id] != nil
}
