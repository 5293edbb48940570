package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxPostponedBytes bounds the deltas that wait in memory for a base that comes later in the pack.
	maxPostponedBytes = 32 << 20
	// postponedOverhead is about how much memory a waiting delta takes beside its data.
	postponedOverhead = 256
)

var errMissingBase = errors.New("the host has sent a delta without its base")

// unpacker reads a pack into a store, one object at a time. It has at most one object and that object's base in memory,
// and only a small part of a blob that is larger than maxBlobSize.
type unpacker struct {
	store  *objectStore
	spool  spool
	budget packBudget
	// received has the objects of the pack so far, in the order of their offsets.
	received []receivedObject
	// large has the blobs of the pack that are larger than maxBlobSize.
	large map[ID]*largeBlob
	// commits are published last, so that a reader who finds a commit in the store also finds its files.
	commits map[ID]storedObject

	// postponed has the deltas whose bases have not been unpacked yet, and ready those whose bases have arrived since.
	postponed      map[baseReference][]postponedDelta
	postponedBytes int64
	ready          []postponedDelta

	// current is the latest object, which is often the base of the next. Its buffer and spare take turns, so that a pack
	// leaves little garbage.
	current rawObject
	spare   []byte
	deltas  *bufio.Reader
}

// receivedObject is an object at an offset in the pack. Its ID is zero while the object is postponed.
type receivedObject struct {
	offset int64
	id     ID
}

// baseReference names the base of a delta, either by its offset in the pack or by its ID.
type baseReference receivedObject

type postponedDelta struct {
	// index is the delta's position in unpacker.received.
	index int
	base  ID
	data  []byte
}

// unpack adds the objects of a pack to a store. The bases of the pack's deltas may be objects that the store has already.
func unpack(ctx context.Context, pack io.Reader, to *objectStore, limits packLimits) error {
	u := &unpacker{
		store: to, spool: spool{dir: to.dir}, budget: packBudget{limits: limits}, deltas: bufio.NewReader(nil),
		large: map[ID]*largeBlob{}, commits: map[ID]storedObject{}, postponed: map[baseReference][]postponedDelta{},
	}
	defer u.spool.close()
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if int64(count) > limits.objects {
		return tooLarge("%d objects", limits.objects)
	}
	u.received = make([]receivedObject, 0, min(count, 1<<20))
	var keptBytes int64
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if last := len(u.received) - 1; last >= 0 && u.large[u.received[last].id] == nil {
			keptBytes += header.Offset - u.received[last].offset
		}
		if keptBytes > maxFetchBytes {
			return tooLarge("%d GiB of compressed files", maxFetchBytes>>30)
		}
		if err := u.next(ctx, scanner, header); err != nil {
			return err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return err
	}
	if len(u.postponed) > 0 {
		return errMissingBase
	}
	for id, entry := range u.commits {
		to.publish(id, entry)
	}
	return nil
}

// next unpacks the object whose header the scanner has just read, and then the deltas that have waited for it.
func (u *unpacker) next(ctx context.Context, scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	index := len(u.received)
	u.received = append(u.received, receivedObject{offset: header.Offset})
	var err error
	if header.Type.IsDelta() {
		err = u.readDelta(ctx, index, scanner, header)
	} else {
		err = u.add(ctx, index, header.Type, header.Length, func(content io.Writer) error {
			_, _, err := scanner.NextObject(content)
			return err
		})
	}
	for err == nil && len(u.ready) > 0 {
		delta := u.ready[len(u.ready)-1]
		u.ready = u.ready[:len(u.ready)-1]
		u.postponedBytes -= int64(len(delta.data)) + postponedOverhead
		err = u.resolve(ctx, delta.index, delta.base, bytes.NewReader(delta.data))
	}
	return cmp.Or(err, ctx.Err())
}

// readDelta resolves a delta, or postpones it if its base has not been unpacked yet.
func (u *unpacker) readDelta(ctx context.Context, index int, scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	delta, err := scanner.ReadObject()
	if err != nil {
		return err
	}
	defer delta.Close()
	base := header.Reference
	i, found := slices.BinarySearchFunc(u.received, header.OffsetReference, func(o receivedObject, offset int64) int {
		return cmp.Compare(o.offset, offset)
	})
	if found {
		base = u.received[i].id
	}
	if u.has(base) {
		return u.resolve(ctx, index, base, delta)
	}

	if header.Length > maxPostponedBytes-u.postponedBytes {
		return errMissingBase
	}
	data, err := io.ReadAll(delta)
	u.postponedBytes += int64(len(data)) + postponedOverhead
	reference := baseReference{offset: header.OffsetReference, id: header.Reference}
	u.postponed[reference] = append(u.postponed[reference], postponedDelta{index: index, data: data})
	return err
}

// has reports whether the whole content of an object is at hand.
func (u *unpacker) has(id ID) bool {
	if _, ok := u.commits[id]; ok || u.large[id] != nil {
		return true
	}
	entry, ok := u.store.find(id)
	return ok && u.store.size(id) == int64(entry.length)
}

// resolve applies a delta to its base, and adds the result.
func (u *unpacker) resolve(ctx context.Context, index int, baseID ID, instructions io.Reader) error {
	u.deltas.Reset(instructions)
	delta, err := newDeltaReader(u.deltas)
	if err != nil {
		return err
	}
	if base := u.large[baseID]; base != nil {
		if base.size != delta.baseSize {
			return errMalformedDelta
		}
		return u.add(ctx, index, plumbing.BlobObject, delta.resultSize, func(content io.Writer) error {
			return delta.apply(content, func(offset, length int64) error { return base.copyRange(content, offset, length) })
		})
	}

	if err := u.makeCurrent(baseID); err != nil {
		return err
	}
	base := u.current
	if int64(len(base.data)) != delta.baseSize {
		return errMalformedDelta
	}
	return u.add(ctx, index, base.kind, delta.resultSize, func(content io.Writer) error {
		return delta.apply(content, func(offset, length int64) error {
			_, err := content.Write(base.data[offset : offset+length])
			return err
		})
	})
}

// makeCurrent reads an object into u.current.
func (u *unpacker) makeCurrent(id ID) (err error) {
	switch entry, isCommit := u.commits[id]; {
	case u.current.id == id:
	case isCommit:
		u.current, err = u.store.load(u.current.data, id, entry)
	default:
		u.current, err = u.store.getInto(u.current.data, id)
	}
	return err
}

// add stores the object at an index of the pack. fill writes the object's content, which must have the given size.
func (u *unpacker) add(ctx context.Context, index int, kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (err error) {
	if !kind.Valid() || size < 0 {
		return packfile.ErrMalformedPackFile
	}
	if err := cmp.Or(ctx.Err(), u.budget.limits.checkStore(u.store), u.budget.charge(kind, size)); err != nil {
		return err
	}
	var id ID
	if kind == plumbing.BlobObject && size > maxBlobSize {
		id, err = u.addLarge(ctx, size, fill)
	} else {
		id, err = u.addWhole(kind, int(size), fill)
	}
	if err != nil {
		return err
	}
	u.received[index].id = id
	for _, reference := range []baseReference{{id: id}, {offset: u.received[index].offset}} {
		for _, delta := range u.postponed[reference] {
			delta.base = id
			u.ready = append(u.ready, delta)
		}
		delete(u.postponed, reference)
	}
	return nil
}

func (u *unpacker) addWhole(kind plumbing.ObjectType, size int, fill func(io.Writer) error) (ID, error) {
	content := bytes.NewBuffer(slices.Grow(u.spare[:0], size))
	if err := fill(content); err != nil {
		return ID{}, err
	}
	if content.Len() != size {
		return ID{}, packfile.ErrMalformedPackFile
	}
	o := rawObject{id: plumbing.ComputeHash(kind, content.Bytes()), kind: kind, data: content.Bytes()}
	u.spare, u.current = u.current.data, o
	if kind != plumbing.CommitObject {
		u.store.put(o)
	} else if !u.store.has(o.id) {
		u.commits[o.id] = u.store.write(kind, o.data)
	}
	return o.id, nil
}

func (u *unpacker) addLarge(ctx context.Context, size int64, fill func(io.Writer) error) (ID, error) {
	blob := newLargeBlobWriter(ctx, &u.spool, size)
	if err := fill(blob); err != nil {
		return ID{}, err
	}
	if blob.size != size {
		return ID{}, packfile.ErrMalformedPackFile
	}
	id := blob.hash.Sum()
	u.large[id] = blob.largeBlob
	u.store.putLarge(id, size, blob.head)
	return id, nil
}
