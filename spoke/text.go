package spoke

import (
	"bytes"
	"sync"
	"unique"

	"github.com/klauspost/compress/zstd"
)

// minCompressedSize is the size from which a Text is compressed. A smaller one would save less than the bookkeeping costs.
const minCompressedSize = 2 << 10

// The options are constants, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
		return decoder
	})
)

// Text is the YAML of an object as the hub keeps it, for hours between two uses. A large Text is compressed, and all equal ones
// share their memory, as the CustomResourceDefinitions of a fleet do. The zero Text stands for a manifest that is not known.
type Text struct {
	plain      []byte
	compressed unique.Handle[string]
	size       int
}

// NewText returns the Text for data, which the caller must not change afterwards.
func NewText(data []byte) Text {
	if len(data) < minCompressedSize {
		return Text{plain: data, size: len(data)}
	}
	return Text{compressed: unique.Make(string(compressor().EncodeAll(data, nil))), size: len(data)}
}

func (t Text) isCompressed() bool { return t.size >= minCompressedSize }

// Bytes returns the text, which the caller must not change. It decompresses a large text at each call.
func (t Text) Bytes() []byte {
	if !t.isCompressed() {
		return t.plain
	}
	data, err := decompressor().DecodeAll([]byte(t.compressed.Value()), make([]byte, 0, t.size))
	if err != nil {
		panic("decompress a manifest: " + err.Error())
	}
	return data
}

// Len returns the length of the text in bytes.
func (t Text) Len() int { return t.size }

// Equal reports whether two texts have the same bytes.
func (t Text) Equal(other Text) bool {
	if t.size != other.size {
		return false
	}
	return t.isCompressed() && t.compressed == other.compressed || bytes.Equal(t.Bytes(), other.Bytes())
}
