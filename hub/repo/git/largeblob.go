package git

import (
	"context"
	"errors"
	"io"
	"os"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// maxSpooledBlob is the size of the largest blob that can be the base of a delta. By default, Git makes no delta
	// against a blob of more than half that size.
	maxSpooledBlob = 1 << 30
	// maxSpoolBytes bounds the disk space that one fetch takes for large blobs.
	maxSpoolBytes = 8 << 30
	// minSharedExtent is the shortest range that a blob shares with its base. Shorter ranges are copied, so that the
	// list of a blob's extents stays short.
	minSharedExtent = 32 << 10
)

var errBaseNotSpooled = errors.New("the branch has a delta against a file that does not fit into the hub's data directory: " +
	"give that directory more space, or remove the largest files from the branch")

// spool is a scratch file that holds the large blobs of one pack while the pack is read, because any of them can be the
// base of a later delta. The file is created at the first write.
type spool struct {
	dir  string
	file *os.File
	end  int64
	// buffer is for reading the file.
	buffer []byte
}

// add writes data at the end of the spool, and reports whether there was room for it.
func (s *spool) add(data []byte) bool {
	if s.file == nil {
		s.file = openScratchFile(s.dir)
		s.buffer = make([]byte, maxDeltaCopy)
	}
	if s.end+int64(len(data)) > maxSpoolBytes {
		return false
	}
	if _, err := s.file.WriteAt(data, s.end); err != nil {
		return false
	}
	s.end += int64(len(data))
	return true
}

func (s *spool) close() { closeScratchFile(s.file) }

// largeBlob is a blob in a spool. A blob that has arrived as a delta shares most of its extents with its base, so that
// many versions of a file take little more space than one.
type largeBlob struct {
	spool *spool
	size  int64
	// extents cover the blob from start to end. They are nil if isSpooled is false.
	extents   []extent
	isSpooled bool
}

// extent says that length bytes of a blob, from start on, are in the spool at offset.
type extent struct{ start, offset, length int64 }

// copyRange writes a range of the blob to w.
func (b *largeBlob) copyRange(w io.Writer, start, length int64) error {
	if !b.isSpooled {
		return errBaseNotSpooled
	}
	target, isLarge := w.(*largeBlobWriter)
	i := sort.Search(len(b.extents), func(i int) bool { return b.extents[i].start+b.extents[i].length > start })
	for end := start + length; start < end; {
		e := b.extents[i]
		offset := e.offset + start - e.start
		data := b.spool.buffer[:min(end-start, e.start+e.length-start, maxDeltaCopy)]
		if _, err := b.spool.file.ReadAt(data, offset); err != nil {
			return errCloneDamaged
		}
		var err error
		if isLarge && len(data) >= minSharedExtent {
			err = target.extend(data, offset)
		} else {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
		start += int64(len(data))
		if start == e.start+e.length {
			i++
		}
	}
	return nil
}

// largeBlobWriter takes the content of a large blob. It works out the blob's ID, and keeps only the blob's head in memory.
type largeBlobWriter struct {
	*largeBlob
	// ctx ends the work on a small delta that describes an enormous blob.
	ctx  context.Context
	hash plumbing.Hasher
	head []byte
}

func newLargeBlobWriter(ctx context.Context, to *spool, size int64) *largeBlobWriter {
	return &largeBlobWriter{
		largeBlob: &largeBlob{spool: to, isSpooled: size <= maxSpooledBlob},
		ctx:       ctx, hash: plumbing.NewHasher(plumbing.BlobObject, size), head: make([]byte, 0, largeBlobHead),
	}
}

// Write implements io.Writer. A full disk is no error, because most large blobs are never needed as a base.
func (w *largeBlobWriter) Write(data []byte) (int, error) {
	offset := w.spool.end
	w.isSpooled = w.isSpooled && w.spool.add(data)
	return len(data), w.extend(data, offset)
}

// extend appends data to the blob. If the blob is spooled, the spool has that data at offset.
func (w *largeBlobWriter) extend(data []byte, offset int64) error {
	_, _ = w.hash.Write(data)
	w.head = append(w.head, data[:min(len(data), largeBlobHead-len(w.head))]...)
	length := int64(len(data))
	switch last := len(w.extents) - 1; {
	case !w.isSpooled:
		w.extents = nil
	case last >= 0 && w.extents[last].offset+w.extents[last].length == offset:
		w.extents[last].length += length
	default:
		w.extents = append(w.extents, extent{start: w.size, offset: offset, length: length})
	}
	w.size += length
	return w.ctx.Err()
}
