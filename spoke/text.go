package spoke

import (
	"bytes"
	"sync"
	"unique"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"tideway.dev/tideway/spoke/manifest"
)

// minCompressedSize is the size from which a Text is compressed. A smaller one would save less than the bookkeeping costs.
const minCompressedSize = 2 << 10

// The options are constants, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
		return decoder
	})
)

// Text is the YAML of an object as the hub keeps it, for hours between two uses. A large Text is compressed. Equal texts share
// their memory, because the clusters of a fleet run much of the same software. The zero Text stands for a manifest that is not known.
type Text struct {
	stored unique.Handle[string]
	size   int
	// isInFile is true if stored is the object's whole file in Git, in which the YAML follows manifest.Mark. A commit of a whole
	// cluster then needs no second copy of every object.
	isInFile bool
}

// NewText returns the Text for data.
func NewText(data []byte) Text {
	if len(data) < minCompressedSize {
		return Text{stored: unique.Make(string(data)), size: len(data)}
	}
	return Text{stored: unique.Make(string(compressor().EncodeAll(data, nil))), size: len(data)}
}

// textOfFile returns the Text for the YAML between manifest.Mark and a footer.
func textOfFile(file []byte, footer string) Text {
	size := len(file) - len(manifest.Mark) - len(footer)
	if size >= minCompressedSize {
		return NewText(file[len(manifest.Mark):][:size])
	}
	return Text{stored: unique.Make(string(file)), size: size, isInFile: true}
}

func (t Text) storedBytes() []byte {
	stored := t.stored.Value()
	return unsafe.Slice(unsafe.StringData(stored), len(stored)) //nolint:gosec // Nobody changes the bytes, and a copy is what Text avoids.
}

// Bytes returns the text, which the caller must not change. It decompresses a large text at each call.
func (t Text) Bytes() []byte {
	switch {
	case t.size == 0:
		return nil
	case t.isInFile:
		return t.storedBytes()[len(manifest.Mark):][:t.size:t.size]
	case t.size < minCompressedSize:
		return t.storedBytes()
	}
	data, err := decompressor().DecodeAll(t.storedBytes(), make([]byte, 0, t.size))
	if err != nil {
		panic("decompress a manifest: " + err.Error())
	}
	return data
}

// Len returns the length of the text in bytes.
func (t Text) Len() int { return t.size }

// Equal reports whether two texts have the same bytes.
func (t Text) Equal(other Text) bool {
	return t == other || t.size == other.size && bytes.Equal(t.Bytes(), other.Bytes())
}

// MarkedYAML returns manifest.Mark, the YAML and the line of the record, which is the content of the object's file in Git.
// It returns nil unless the object has those bytes at hand. The caller must not change them.
func (o *Object) MarkedYAML() []byte {
	if !o.YAML.isInFile {
		return nil
	}
	return o.YAML.storedBytes()
}

// setDocument renders the sanitized fields of an object whose Record is set.
func (o *Object) setDocument(fields manifest.Fields) error {
	footer := manifest.RecordLine(o.Record)
	err := manifest.LendMarshalled(manifest.Mark, fields, footer, func(file []byte) { o.YAML = textOfFile(file, footer) })
	if o.YAML.isInFile && o.Record != "" {
		// The record shares the memory of the file, which ends with the record and a line break.
		stored := o.YAML.stored.Value()
		o.Record = stored[len(stored)-len(o.Record)-1 : len(stored)-1]
	}
	return err
}
