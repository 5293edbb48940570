package kustomize

import (
	"hash/crc32"
	"slices"
)

const (
	// maxIdleApplications is the number of pairs of an object and a transformer that does not apply to it at which a part ends early.
	// They take kustomize about as long as starting a run.
	maxIdleApplications = 100
	// maxMembers bounds the memory of all parts together. It counts the items and the entries of each part.
	maxMembers = 2_000_000
)

const errEntangled = indivisibleError("too many of its objects and entries depend on each other")

// splitter shares out the groups and the unused entries of a build among parts.
type splitter struct {
	*tracer
	references *referenceIndex
	parts      []*part
	// current is the part that is being filled, or nil. It has been given count groups and unused entries.
	current *part
	count   int
	// comparisons counts the pairs of objects that kustomize compares in the finished parts, and members is for maxMembers.
	comparisons, members int
}

// split returns the parts of the build, or an indivisibleError.
func (t *tracer) split() ([]*part, error) {
	s := splitter{tracer: t, references: newReferenceIndex(t)}
	for _, it := range t.items {
		if it.merged != nil {
			continue
		}
		p := s.openPart()
		p.owned = append(p.owned, it)
		p.addGroup(it, owned)
		if err := s.added(it.kind + " " + it.namespace.now[0] + " " + it.name.now[0]); err != nil {
			return nil, err
		}
	}
	// An entry that applies to no object can still fail the build, and so can a layer without objects.
	for _, e := range t.entries {
		if e.used || e.includes != nil && e.includes.hasResources() {
			continue
		}
		s.openPart().addEntry(e, byContent)
		if err := s.added(string(e.digest[:])); err != nil {
			return nil, err
		}
	}
	return s.parts, nil
}

// openPart returns the current part, and starts a new part if there is none.
func (s *splitter) openPart() *part {
	if s.current == nil {
		s.current = &part{references: s.references, items: map[*item]depth{}, entries: map[*entry]depth{}}
		s.parts = append(s.parts, s.current)
		s.count = 0
		for _, e := range s.pinned {
			s.current.addEntry(e, byContent)
		}
	}
	return s.current
}

// added notes that the current part has been given a group or an entry. The part ends if it is full, or if the key has
// a certain checksum, so that adding or removing an object leaves the other parts as they are.
func (s *splitter) added(key string) error {
	p := s.current
	if excess := p.workload().excess(s.limitsOfRun()); excess != "" {
		return indivisibleError("a single part would have more than " + excess)
	}
	s.count++
	if !s.isFull() && int(crc32.ChecksumIEEE([]byte(key))>>1)%s.renderer.partSize != 0 {
		return nil
	}
	s.current = nil
	s.comparisons += len(p.items) * len(p.items)
	s.members += len(p.items) + len(p.entries)
	// Parts that share most of their objects are slower than the whole build. Small builds are cheap either way.
	if s.comparisons > max(2*len(s.items)*len(s.items), 10_000) || s.members > maxMembers {
		return errEntangled
	}
	return nil
}

// isFull reports whether more objects would make the current part slower than two parts, or would make it a long run.
// Transformers that apply to all objects do not fill a part early, because the next part would have to load them again.
func (s *splitter) isFull() bool {
	p := s.current
	return s.count >= 2*s.renderer.partSize ||
		s.count*p.transformers-p.links >= maxIdleApplications ||
		s.count*(p.transformers+p.plugins) >= shortRun.applications/2 ||
		p.ownedBytes >= shortRun.bytes/2
}

func (l *layer) hasResources() bool {
	return slices.ContainsFunc(l.resources, func(r layerResource) bool { return len(r.documents) > 0 || r.base != nil })
}
