package historyindex

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"
)

// lengthSize is the size of the length that comes before each frame.
const lengthSize = 4

var (
	errDamaged = errors.New("a file of the index is damaged")
	errNoRoom  = errors.New("the hub's data directory is full or cannot be written: give the hub a larger one")
)

// segmentFiles is the directory of one Index.
type segmentFiles struct {
	dir  string
	aead cipher.AEAD
	// inMemory is the Store's count.
	inMemory *atomic.Int64
}

// frameFile is a file of frames, each of which is compressed and encrypted by itself. A frame can be decrypted only at
// its own place in a file of the same name and the same number of frames, which reveals any damage.
type frameFile struct {
	*segmentFiles
	name string
	// starts has the offset of each frame's length, and then the size of the file.
	starts []int64
	// unwritten has the content of a file that the disk has not taken.
	unwritten []byte
}

func encodeFrame[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return bytes.Clone(s2.EncodeBetter(nil, encoded.Bytes())), err
}

func decodeFrame[T any](f *frameFile, frame int) (value T, _ error) {
	data, err := f.read(frame)
	if err == nil {
		data, err = s2.Decode(nil, data)
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	}
	return value, err
}

// write stores encoded frames in a new file. If the disk does not take the file, memory does, up to a limit.
func (d *segmentFiles) write(frames [][]byte) (*frameFile, error) {
	f := &frameFile{segmentFiles: d, name: rand.Text(), starts: make([]int64, len(frames)+1)}
	var content []byte
	for i, frame := range frames {
		content = binary.BigEndian.AppendUint32(content, uint32(len(frame)+d.aead.Overhead())) //nolint:gosec // No frame is that large.
		content = d.aead.Seal(content, nil, frame, f.placeOf(i))
		f.starts[i+1] = int64(len(content))
	}
	if os.MkdirAll(d.dir, 0o700) == nil && os.WriteFile(f.path(), content, 0o600) == nil {
		return f, nil
	}
	f.remove()
	size := int64(len(content))
	if d.inMemory.Add(size) > maxInMemory {
		d.inMemory.Add(-size)
		return nil, errNoRoom
	}
	f.unwritten = content
	runtime.AddCleanup(f, func(count *atomic.Int64) { count.Add(-size) }, d.inMemory)
	return f, nil
}

// openAll returns the files in the directory that are intact, and removes the others.
func (d *segmentFiles) openAll() (files []*frameFile) {
	// The time of the directory tells RemoveUnused that the Index is in use.
	_ = os.Chtimes(d.dir, time.Time{}, time.Now())
	entries, _ := os.ReadDir(d.dir)
	for _, entry := range entries {
		f := &frameFile{segmentFiles: d, name: entry.Name()}
		if err := f.scan(); err == nil {
			files = append(files, f)
		} else {
			f.remove()
		}
	}
	return files
}

// scan finds the frames of a file on disk, and checks each of them.
func (f *frameFile) scan() error {
	file, err := os.Open(f.path())
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f.starts = []int64{0}
	for end := int64(0); end < info.Size(); {
		var length [lengthSize]byte
		if _, err := file.ReadAt(length[:], end); err != nil {
			return err
		}
		size := int64(binary.BigEndian.Uint32(length[:]))
		end += lengthSize + size
		if size < int64(f.aead.Overhead()) || end > info.Size() {
			return errDamaged
		}
		f.starts = append(f.starts, end)
	}
	if f.frames() == 0 {
		return errDamaged
	}
	for frame := range f.frames() {
		if _, err := f.readFrom(file, frame); err != nil {
			return err
		}
	}
	return nil
}

func (f *frameFile) path() string { return filepath.Join(f.dir, f.name) }

func (f *frameFile) frames() int { return len(f.starts) - 1 }

func (f *frameFile) placeOf(frame int) []byte {
	return fmt.Appendf(nil, "%s %d/%d", f.name, frame, f.frames())
}

// read returns an encoded frame. It opens the file each time, so that a search of many branches holds no files open.
func (f *frameFile) read(frame int) ([]byte, error) {
	if f.unwritten != nil {
		return f.readFrom(bytes.NewReader(f.unwritten), frame)
	}
	file, err := os.Open(f.path())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.readFrom(file, frame)
}

func (f *frameFile) readFrom(file io.ReaderAt, frame int) ([]byte, error) {
	start := f.starts[frame] + lengthSize
	sealed := make([]byte, f.starts[frame+1]-start)
	if _, err := file.ReadAt(sealed, start); err != nil {
		return nil, err
	}
	return f.aead.Open(sealed[:0], nil, sealed, f.placeOf(frame))
}

func (f *frameFile) remove() { _ = os.RemoveAll(f.path()) }
