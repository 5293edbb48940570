package git

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // The pack format's checksum.
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"
	"k8s.io/apimachinery/pkg/util/sets"
)

// compressors holds zlib writers for reuse, because each one allocates large tables.
var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return compressor
}}

// packStream writes objects in Git's pack format. go-git's encoder is not used because its compression
// level cannot be set, and that level makes pushing a large snapshot several times slower.
type packStream struct{ objects []*packObject }

// newPackStream returns a pack with each object of the sets once, because a host may refuse a pack with duplicates.
// The newest objects come first, which puts most bases before their deltas. After a file has gone back to an earlier
// content, a base comes after its delta. The format allows that, because the delta names its base by ID.
func newPackStream(from ...*objectSet) (p packStream) {
	seen := sets.New[ID]()
	for _, set := range from {
		for i := range slices.Backward(set.objects) {
			if o := &set.objects[i]; !seen.Has(o.id) {
				seen.Insert(o.id)
				p.objects = append(p.objects, o)
			}
		}
	}
	return p
}

// Read exists only because go-git wants an io.Reader. go-git sends the pack with io.Copy, which calls WriteTo instead.
func (packStream) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo implements io.WriterTo.
func (p packStream) WriteTo(w io.Writer) (int64, error) {
	// Over HTTP, go-git collects the whole request in a buffer. Size that buffer once, from an estimate of the compressed
	// size. Letting it double again and again would take three times the memory.
	if buffer, ok := w.(*bytes.Buffer); ok {
		size := 0
		for _, o := range p.objects {
			size += o.packedSize()
		}
		buffer.Grow(size * 3 / 4)
	}
	const version = 2
	sum := &countingHash{Hash: sha1.New()} //nolint:gosec // The pack format's checksum.
	// A bufio.Writer remembers its first error and returns it from Flush, so the writes below need no checks.
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 32<<10)
	packHeader := binary.BigEndian.AppendUint32([]byte("PACK"), version)
	packHeader = binary.BigEndian.AppendUint32(packHeader, uint32(len(p.objects))) //nolint:gosec // Bounded by memory.
	_, _ = out.Write(packHeader)

	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	for _, o := range p.objects {
		// An object's header has its type and the low four bits of its size in one byte, then the rest of the size as a varint.
		data := o.packed()
		size := uint64(len(data))
		kind := o.kind
		if o.base != nil {
			kind = plumbing.REFDeltaObject
		}
		header := []byte{byte(kind)<<4 | byte(size&0x0f)}
		size >>= 4
		if size > 0 {
			header[0] |= 0x80
			header = binary.AppendUvarint(header, size)
		}
		if o.base != nil {
			header = append(header, o.base.id[:]...)
		}
		_, _ = out.Write(header)
		compressor.Reset(out)
		_, _ = compressor.Write(data)
		_ = compressor.Close()
	}
	compressor.Reset(nil)
	if err := out.Flush(); err != nil {
		return sum.length, err
	}
	n, err := w.Write(sum.Sum(nil))
	return sum.length + int64(n), err
}

// countingHash is a hash that also counts the bytes written to it.
type countingHash struct {
	hash.Hash
	length int64
}

func (c *countingHash) Write(p []byte) (int, error) {
	c.length += int64(len(p))
	return c.Hash.Write(p)
}
