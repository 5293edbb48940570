package git

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // The pack format's checksum.
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"sync"
)

var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return compressor
}}

// packStream is objects without deltas. go-git's encoder has no setting for the compression level,
// and its own makes a large snapshot several times slower.
type packStream struct{ objects []rawObject }

// Read is not called, since go-git takes the pack with io.Copy.
func (packStream) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo implements io.WriterTo.
func (p packStream) WriteTo(w io.Writer) (int64, error) {
	// Over HTTP, go-git collects the request. Doubling its way there would take three times the memory.
	if buffer, ok := w.(*bytes.Buffer); ok {
		size := 0
		for _, o := range p.objects {
			size += len(o.data)
		}
		buffer.Grow(size * 3 / 4)
	}
	const version = 2
	sum := &countingHash{Hash: sha1.New()} //nolint:gosec // As above.
	// It keeps its first error for Flush.
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 32<<10)
	_, _ = out.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("PACK"), version), uint32(len(p.objects)))) //nolint:gosec // Bounded by memory.

	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	for _, o := range p.objects {
		// The type and the low four bits of the size, then the rest of the size as a varint.
		size := uint64(len(o.data))
		header := []byte{byte(o.kind)<<4 | byte(size&0x0f)} //nolint:gosec // Types are 1 to 4.
		size >>= 4
		if size > 0 {
			header[0] |= 0x80
			header = binary.AppendUvarint(header, size)
		}
		_, _ = out.Write(header)
		compressor.Reset(out)
		_, _ = compressor.Write(o.data)
		_ = compressor.Close()
	}
	compressor.Reset(nil)
	if err := out.Flush(); err != nil {
		return sum.length, err
	}
	n, err := w.Write(sum.Sum(nil))
	return sum.length + int64(n), err
}

type countingHash struct {
	hash.Hash
	length int64
}

func (c *countingHash) Write(p []byte) (int, error) {
	c.length += int64(len(p))
	return c.Hash.Write(p)
}
