package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // The pack format's checksum.
	"encoding/binary"
	"sync"
)

var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return compressor
}}

// encodePack writes a pack without deltas. go-git's encoder has no setting for the compression level,
// and its own makes a large snapshot several times slower.
func encodePack(objects []object) *bytes.Buffer {
	const version = 2
	header := binary.BigEndian.AppendUint32([]byte("PACK"), version)
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32(header, uint32(len(objects)))) //nolint:gosec // Bounded by memory.

	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	for _, o := range objects {
		// The type and the low four bits of the size, then the rest of the size as a varint.
		size := uint64(len(o.data))
		header := []byte{byte(o.kind)<<4 | byte(size&0x0f)} //nolint:gosec // Types are 1 to 4.
		if size >>= 4; size > 0 {
			header[0] |= 0x80
			header = binary.AppendUvarint(header, size)
		}
		pack.Write(header)
		// Writing to a buffer cannot fail.
		compressor.Reset(pack)
		_, _ = compressor.Write(o.data)
		_ = compressor.Close()
	}
	compressor.Reset(nil)
	sum := sha1.Sum(pack.Bytes()) //nolint:gosec // As above.
	pack.Write(sum[:])
	return pack
}
