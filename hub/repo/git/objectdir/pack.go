package objectdir

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"golang.org/x/exp/mmap"
)

// The layout of a pack index, as gitformat-pack(5) describes version 2.
const (
	indexMagic  = "\xfftOc\x00\x00\x00\x02"
	fanoutStart = int64(len(indexMagic))
	idsStart    = fanoutStart + 256*4
	idSize      = int64(len(plumbing.Hash{}))
	// largeOffset marks an offset as the number of an entry in the table of 64-bit offsets.
	largeOffset = 1 << 31
)

// maxDeltaChain ends a cycle of deltas in a damaged pack. Git's own chains have at most 4,095 links.
const maxDeltaChain = 10_000

// pack is a pack file and its index, both mapped into memory until the garbage collector drops them.
type pack struct {
	// name is the path without the extension.
	name string
	// start is the total size of the packs that were opened before this one.
	start       int64
	index, data *mmap.ReaderAt
	// fanout[b] counts the objects whose ID starts with a byte below b.
	fanout [257]int64
}

// place is where an object starts in a pack.
type place struct {
	pack   *pack
	offset int64
}

// key is the offset in all packs together.
func (at place) key() int64 { return at.pack.start + at.offset }

func openPack(name string, start int64) (_ *pack, err error) {
	p := &pack{name: name, start: start}
	p.index, err = mmap.Open(name + ".idx")
	if err != nil {
		return nil, err
	}
	p.data, err = mmap.Open(name + ".pack")
	if err != nil {
		return nil, err
	}
	var head [idsStart]byte
	if _, err := p.index.ReadAt(head[:], 0); err != nil || string(head[:fanoutStart]) != indexMagic {
		return nil, fmt.Errorf("%s.idx is not a pack index of version 2: run git repack -ad", name)
	}
	for i := range int64(256) {
		p.fanout[i+1] = int64(binary.BigEndian.Uint32(head[fanoutStart+4*i:]))
	}
	return p, nil
}

// find returns the offset of an object. A read beyond the end of a damaged index leaves zeros, which match no object.
func (p *pack) find(id plumbing.Hash) (offset int64, found bool) {
	i, found := p.search(id)
	if !found {
		return 0, false
	}
	// A table of 4-byte checksums lies between the IDs and the offsets.
	count := p.fanout[256]
	offsetsStart := idsStart + count*(idSize+4)
	var number [8]byte
	_, _ = p.index.ReadAt(number[:4], offsetsStart+i*4)
	offset = int64(binary.BigEndian.Uint32(number[:]))
	if offset >= largeOffset {
		_, _ = p.index.ReadAt(number[:], offsetsStart+count*4+(offset-largeOffset)*8)
		offset = int64(binary.BigEndian.Uint64(number[:]) & math.MaxInt64)
	}
	return offset, true
}

// search returns the number of an ID in the index. IDs are spread evenly, so interpolation finds one in about three
// steps. Bisection would take a dozen, each of which misses the processor's cache.
func (p *pack) search(id plumbing.Hash) (_ int64, found bool) {
	const maxGuesses = 8
	value := func(id *plumbing.Hash) float64 { return float64(binary.BigEndian.Uint32(id[1:])) }
	low, high := p.fanout[id[0]], p.fanout[int(id[0])+1]
	lowValue, highValue := 0.0, float64(math.MaxUint32)
	var other plumbing.Hash
	for step := 0; low < high; step++ {
		i := low + (high-low)/2
		if step < maxGuesses && lowValue < highValue {
			guess := low + int64((value(&id)-lowValue)/(highValue-lowValue)*float64(high-low))
			i = min(max(guess, low), high-1)
		}
		_, _ = p.index.ReadAt(other[:], idsStart+i*idSize)
		switch bytes.Compare(id[:], other[:]) {
		case 0:
			return i, true
		case -1:
			high, highValue = i, value(&other)
		default:
			low, lowValue = i+1, value(&other)
		}
	}
	return 0, false
}

// packEntry is the header of a packed object.
type packEntry struct {
	place
	kind plumbing.ObjectType
	// size is the length of the inflated data, which for a delta is not the length of the object.
	size      int64
	dataStart int64
	// base is set for a delta.
	base place
}

func (at place) entry() (packEntry, error) {
	// The buffer holds the longest header, and the loops below stop before its end.
	var header [10 + idSize]byte
	if n, _ := at.pack.data.ReadAt(header[:], at.offset); n == 0 {
		return packEntry{}, io.ErrUnexpectedEOF
	}
	e := packEntry{place: at, kind: plumbing.ObjectType(header[0] >> 4 & 7), size: int64(header[0] & 0x0f)}
	n := 1
	for ; header[n-1]&0x80 != 0 && n < 9; n++ {
		e.size |= int64(header[n]&0x7f) << (7*n - 3)
	}
	switch e.kind {
	case plumbing.OFSDeltaObject:
		distance := int64(header[n] & 0x7f)
		for n++; header[n-1]&0x80 != 0 && n < 18; n++ {
			distance = (distance+1)<<7 | int64(header[n]&0x7f)
		}
		e.base = place{pack: at.pack, offset: at.offset - distance}
	case plumbing.REFDeltaObject:
		offset, found := at.pack.find(plumbing.Hash(header[n : n+int(idSize)]))
		if !found {
			return e, errMalformed
		}
		e.base = place{pack: at.pack, offset: offset}
		n += int(idSize)
	}
	e.dataStart = at.offset + int64(n)
	return e, nil
}

// inflate returns at most limit bytes of an entry's data.
func (e packEntry) inflate(limit int64) ([]byte, error) {
	i := inflaters.Get().(*inflater)
	defer inflaters.Put(i)
	stream, err := i.open(io.NewSectionReader(e.pack.data, e.dataStart, int64(e.pack.data.Len())-e.dataStart))
	if err != nil {
		return nil, err
	}
	return readData(stream, e.size, limit)
}

// readPacked returns a packed object. It may return more than limit bytes.
func (r *Reader) readPacked(at place, limit int64) (Object, error) {
	// Follow the deltas to an object that is cached, or is stored whole.
	var deltas []packEntry
	o, found := r.cache.Get(at.key())
	for !found {
		e, err := at.entry()
		if err != nil {
			return o, err
		}
		if len(deltas) == maxDeltaChain {
			return o, errMalformed
		}
		if e.kind.IsDelta() {
			deltas = append(deltas, e)
			at = e.base
			o, found = r.cache.Get(at.key())
			continue
		}
		if len(deltas) > 0 {
			limit = math.MaxInt64
		}
		o.Type = e.kind
		o.Data, err = e.inflate(limit)
		if err != nil || e.size > limit {
			return o, err
		}
		// A history reads each commit and each file once, so only those that turn out to be bases are worth keeping.
		if len(deltas) > 0 || o.Type == plumbing.TreeObject {
			r.cache.Put(at.key(), o)
		}
		found = true
	}
	for _, e := range slices.Backward(deltas) {
		delta, err := e.inflate(math.MaxInt64)
		if err == nil {
			o.Data, err = packfile.PatchDelta(o.Data, delta)
		}
		if err != nil {
			return o, err
		}
		r.cache.Put(e.key(), o)
	}
	return o, nil
}

func (r *Reader) packedSize(at place) (int64, error) {
	if o, found := r.cache.Get(at.key()); found {
		return int64(len(o.Data)), nil
	}
	e, err := at.entry()
	if err != nil || !e.kind.IsDelta() {
		return e.size, err
	}
	// A delta starts with the length of its base, and then that of its result.
	head, err := e.inflate(2 * binary.MaxVarintLen64)
	if err != nil {
		return 0, err
	}
	_, n := binary.Uvarint(head)
	size, m := binary.Uvarint(head[max(n, 0):])
	if n <= 0 || m <= 0 {
		return 0, errMalformed
	}
	return int64(size & math.MaxInt64), nil
}
