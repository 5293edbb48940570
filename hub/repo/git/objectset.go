package git

import (
	"slices"
	"time"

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
	// tree takes the place of data for a whole tree, whose content is put together only when it is needed.
	tree *tree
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

// add puts an object into the set.
func (s *objectSet) add(o rawObject) { s.addWhole(packObject{rawObject: o}) }

// addWhole puts an object that is no delta into the set. If the set has the object as a delta, it becomes whole again.
func (s *objectSet) addWhole(o packObject) {
	if known := s.find(o.id); known != nil {
		o.uses, o.depth = known.uses+1, known.depth
		*known = o
		return
	}
	if s.index == nil {
		s.index = map[ID]int{}
	}
	o.uses = 1
	s.index[o.id] = len(s.objects)
	s.objects = append(s.objects, o)
	s.wholeSize += int64(o.size())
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
		s.addWhole(packObject{rawObject: rawObject{id: after.id, kind: plumbing.TreeObject}, tree: after})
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
	if older.uses > 0 || older.base != nil || newer == nil || newer == older || older.size() < minDeltaSize || older.depth >= maxDeltaDepth {
		return
	}
	delta := makeDelta(newer.data, older.data)
	if len(delta) > older.size()/2 {
		return
	}
	older.base = &deltaBase{id: after, resultSize: older.size()}
	older.data, older.tree = slices.Clone(delta), nil
	newer.depth = max(newer.depth, older.depth+1)
	s.hasDeltas = true
}

// size returns the size of the whole object.
func (o *packObject) size() int {
	if o.base != nil {
		return o.base.resultSize
	}
	return o.packedSize()
}

// packed returns what a pack has of the object before compression: its content or its delta.
func (o *packObject) packed() []byte {
	if o.tree != nil {
		return o.tree.encode()
	}
	return o.data
}

func (o *packObject) packedSize() int {
	if o.tree != nil {
		return o.tree.length
	}
	return len(o.data)
}

// content returns the whole content of one of the set's objects.
func (s *objectSet) content(o *packObject) ([]byte, error) {
	if o.base == nil {
		return o.packed(), nil
	}
	base, err := s.content(s.find(o.base.id))
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, o.data)
}

// pushSize is the size in bytes of the objects of a push, as they are packed and with each delta counted as a whole object.
type pushSize struct{ packed, whole int64 }

func (s pushSize) plus(set *objectSet) pushSize {
	s.whole += set.wholeSize
	for _, object := range set.objects {
		s.packed += int64(object.packedSize())
	}
	return s
}

// longestPush returns how long a slow host may take for the objects.
func (s pushSize) longestPush() time.Duration {
	const packedPerSecond, wholePerSecond = 1 << 20, 32 << 20
	return time.Duration(s.packed/packedPerSecond+s.whole/wholePerSecond) * time.Second
}
