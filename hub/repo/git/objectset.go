package git

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// minDeltaSize is the size from which an object that a later commit has replaced is worth turning into a delta.
	minDeltaSize = 4 << 10
	// maxDeltaDepth bounds a chain of deltas, all of which a host has to apply to read the oldest version.
	maxDeltaDepth = 1000
)

// objectSet holds new objects until they are pushed. Once a later commit replaces one of them, it is kept as a delta
// against its replacement. Many commits to one large directory or file therefore cost little more than one, in memory
// and in the pack. The zero value is an empty set.
type objectSet struct {
	objects []packObject
	// index gives the position of each object in objects.
	index map[ID]int
	// wholeSize is the size of all objects, counting a delta as the object that it stands for.
	wholeSize int64
	hasDeltas bool
}

// packObject is an object of a push.
type packObject struct {
	// The data of rawObject is a delta if base is set.
	rawObject
	base *deltaBase
	// uses counts the paths that have this object at the latest commit.
	uses int32
	// depth is the length of the longest chain of deltas that ends at this object.
	depth int32
}

// deltaBase names the base of a delta, and has the size of the delta's result.
type deltaBase struct {
	id         ID
	resultSize int
}

// add puts an object into the set. If the set has the object as a delta, the object becomes whole again.
func (s *objectSet) add(o rawObject) {
	i, ok := s.index[o.id]
	if !ok {
		if s.index == nil {
			s.index = map[ID]int{}
		}
		i = len(s.objects)
		s.index[o.id] = i
		s.objects = append(s.objects, packObject{})
		s.wholeSize += int64(len(o.data))
	}
	entry := &s.objects[i]
	entry.rawObject, entry.base = o, nil
	entry.uses++
}

func (s *objectSet) find(id ID) *packObject {
	if i, ok := s.index[id]; ok {
		return &s.objects[i]
	}
	return nil
}

// replaceTree adds a tree that takes the place of another.
func (s *objectSet) replaceTree(before, after *tree) {
	if after != emptyTree {
		s.add(rawObject{id: after.id, kind: plumbing.TreeObject, data: after.data})
	}
	s.supersede(before.id, after.id, func(_, _ []byte) []byte { return treeDelta(after, before) })
}

// replaceBlob adds a blob that takes the place of the blob before, which is zero for a new file.
func (s *objectSet) replaceBlob(before ID, after rawObject) {
	s.add(after)
	s.supersede(before, after.id, packfile.DiffDelta)
}

// supersede notes that a path has the object after in place of the object before. If no path has the older object any
// more, it becomes a delta. Only a whole object becomes a base, so no chain of deltas is a cycle.
func (s *objectSet) supersede(before, after ID, makeDelta func(base, result []byte) []byte) {
	older, newer := s.find(before), s.find(after)
	if older == nil {
		return
	}
	older.uses--
	if older.uses > 0 || older.base != nil || newer == nil || newer == older || len(older.data) < minDeltaSize || older.depth >= maxDeltaDepth {
		return
	}
	delta := makeDelta(newer.data, older.data)
	if len(delta) > len(older.data)/2 {
		return
	}
	older.base = &deltaBase{id: after, resultSize: len(older.data)}
	older.data = slices.Clone(delta)
	newer.depth = max(newer.depth, older.depth+1)
	s.hasDeltas = true
}

func (o *packObject) size() int {
	if o.base != nil {
		return o.base.resultSize
	}
	return len(o.data)
}

// content returns the whole content of one of the set's objects.
func (s *objectSet) content(o *packObject) ([]byte, error) {
	if o.base == nil {
		return o.data, nil
	}
	base, err := s.content(s.find(o.base.id))
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, o.data)
}
