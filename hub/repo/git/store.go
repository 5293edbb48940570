package git

import (
	"crypto/sha1" //nolint:gosec // Git names its objects by SHA-1.
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/hub/repo/yamledit"
)

const (
	// maxBlobSize is the size of the largest file that Tideway parses. A store never has the whole of a larger blob.
	maxBlobSize = yamledit.MaxFileSize
	// largeBlobHead is how much a store keeps of a larger blob. Readers search that part for the names of objects.
	largeBlobHead = 1 << 20
)

// ID is the hash that names a Git object.
type ID = plumbing.Hash

// BlobID returns the ID that Git gives to a file whose content consists of these parts.
func BlobID(parts ...[]byte) (id ID) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	h := newObjectHash(plumbing.BlobObject, size)
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(id[:0])
	return id
}

// hashObject returns the ID of an object. Unlike the hash of a downloaded object, it does not look for crafted
// collisions, which makes it several times faster.
func hashObject(kind plumbing.ObjectType, data []byte) (id ID) {
	h := newObjectHash(kind, len(data))
	h.Write(data)
	h.Sum(id[:0])
	return id
}

// newObjectHash returns the hash of hashObject, to which the caller writes the object's content.
func newObjectHash(kind plumbing.ObjectType, size int) hash.Hash {
	h := sha1.New() //nolint:gosec // Git names its objects by SHA-1.
	fmt.Fprintf(h, "%s %d\x00", kind, size)
	return h
}

var (
	// errCloneDamaged says that an object is missing from a store, or cannot be read back. A worker then fetches from scratch.
	errCloneDamaged = errors.New("the local copy of the branch is damaged")
	// errBlobOmitted says that a writer needs the start of a large file, which the host was asked to leave out.
	errBlobOmitted  = fmt.Errorf("%w: it lacks a large file", errCloneDamaged)
	errBlobTooLarge = fmt.Errorf("the file is larger than %d MiB", maxBlobSize>>20)
)

// rawObject is a blob, a tree or a commit, with its uncompressed content.
type rawObject struct {
	id   ID
	kind plumbing.ObjectType
	data []byte
}

func newObject(kind plumbing.ObjectType, data []byte) rawObject {
	return rawObject{id: hashObject(kind, data), kind: kind, data: data}
}

// objectStore keeps objects in one scratch file, so that file contents take no memory. The file is unlinked as soon as
// it is open, so nothing outlives the process. An object that cannot be written, for example to a full disk, stays in memory.
// A store is safe for concurrent use.
type objectStore struct {
	// dir is where the scratch files are.
	dir string
	// file is nil if it could not be created. Every write to it then fails, so all objects stay in memory.
	file *os.File

	// appending guards end, which is the offset at which the next object is written.
	appending sync.Mutex
	end       int64

	mu      sync.RWMutex
	objects map[ID]storedObject
	// largeSizes has the size of each blob of which objects has only the head, or nothing.
	largeSizes map[ID]int64
	// inMemory has the contents that could not be written to the file.
	inMemory [][]byte
	// bytes is the size of all contents, in the file and in memory.
	bytes int64
	// inMemoryBytes is the size of the contents in inMemory.
	inMemoryBytes int64
	// retained counts the calls to retain that no call to close has matched yet.
	retained int
}

// objectReader reads commits, trees and blobs, from an objectStore or from a checkout.
type objectReader interface {
	blobReader
	has(id ID) bool
	get(id ID) (rawObject, error)
}

// storedObject says where the content of an object is. A store has one for every file of a branch, so it is kept small.
type storedObject struct {
	// offset is a position in the scratch file, or an index into objectStore.inMemory if isInMemory is true.
	offset     int64
	length     uint32
	kind       plumbing.ObjectType
	isInMemory bool
}

// newObjectStore returns a store with its scratch file in dir, or a store in memory if dir cannot be written.
func newObjectStore(dir string) *objectStore {
	return &objectStore{dir: dir, file: openScratchFile(dir), objects: map[ID]storedObject{}, largeSizes: map[ID]int64{}}
}

// openScratchFile returns a new file in dir that has no name, or nil if dir cannot be written.
func openScratchFile(dir string) *os.File {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil
	}
	file, err := os.CreateTemp(dir, "objects-")
	if err != nil {
		return nil
	}
	_ = os.Remove(file.Name())
	return file
}

func closeScratchFile(file *os.File) {
	if file != nil {
		_ = file.Close()
		// Windows cannot remove an open file, so there the file still exists.
		_ = os.Remove(file.Name())
	}
}

// retain keeps the store open until one more call to close.
func (s *objectStore) retain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retained++
}

// close frees the scratch file, unless the store is still retained.
func (s *objectStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retained > 0 {
		s.retained--
	} else {
		closeScratchFile(s.file)
	}
}

// put adds an object, unless the store already has it. It cannot fail, because memory takes what the disk does not.
func (s *objectStore) put(o rawObject) {
	if !s.has(o.id) {
		s.publish(o.id, s.write(o.kind, o.data))
	}
}

// putLarge adds a blob that is larger than maxBlobSize. head is its first largeBlobHead bytes, or empty if those are not known.
func (s *objectStore) putLarge(id ID, size int64, head []byte) {
	if entry, _ := s.find(id); entry.length > 0 {
		return
	}
	entry := s.write(plumbing.BlobObject, head)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[id] = entry
	s.largeSizes[id] = size
}

// write stores a copy of an object's content. The object cannot be found until it is published.
func (s *objectStore) write(kind plumbing.ObjectType, data []byte) storedObject {
	s.appending.Lock()
	defer s.appending.Unlock()
	entry := storedObject{kind: kind, offset: s.end, length: uint32(len(data))} //nolint:gosec // No object in memory is that large.
	_, err := s.file.WriteAt(data, s.end)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes += int64(len(data))
	if err == nil {
		s.end += int64(len(data))
		return entry
	}
	s.inMemoryBytes += int64(len(data))
	entry.isInMemory = true
	entry.offset = int64(len(s.inMemory))
	s.inMemory = append(s.inMemory, append([]byte{}, data...))
	return entry
}

func (s *objectStore) publish(id ID, entry storedObject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[id] = entry
}

func (s *objectStore) find(id ID) (storedObject, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entry, ok := s.objects[id]
	return entry, ok
}

func (s *objectStore) has(id ID) bool {
	_, ok := s.find(id)
	return ok
}

// totalSize returns how many bytes the store holds.
func (s *objectStore) totalSize() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.bytes
}

// memoryUse returns how many objects the store has, and how many bytes of their contents are in memory.
func (s *objectStore) memoryUse() (objects, inMemory int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return int64(len(s.objects)), s.inMemoryBytes
}

// hasLargeBlobs reports whether there is a blob whose whole content the store does not have.
func (s *objectStore) hasLargeBlobs() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.largeSizes) > 0
}

// get returns an object. It checks content from the scratch file against the object's ID.
func (s *objectStore) get(id ID) (rawObject, error) { return s.getInto(nil, id) }

// getInto is get with a buffer that the result may use.
func (s *objectStore) getInto(buffer []byte, id ID) (rawObject, error) {
	entry, ok := s.find(id)
	switch {
	case !ok:
		return rawObject{}, fmt.Errorf("%w: %w", errCloneDamaged, plumbing.ErrObjectNotFound)
	case s.size(id) > int64(entry.length):
		return rawObject{}, errBlobTooLarge
	default:
		return s.load(buffer, id, entry)
	}
}

// load reads the whole content of an entry into buffer, and checks the content against id.
func (s *objectStore) load(buffer []byte, id ID, entry storedObject) (rawObject, error) {
	data, err := s.readStart(buffer, entry, int(entry.length))
	if err != nil || hashObject(entry.kind, data) != id {
		return rawObject{}, errCloneDamaged
	}
	return rawObject{id: id, kind: entry.kind, data: data}, nil
}

// readStart reads the first length bytes of an entry into buffer.
func (s *objectStore) readStart(buffer []byte, entry storedObject, length int) ([]byte, error) {
	if buffer == nil {
		buffer = make([]byte, length)
	}
	data := slices.Grow(buffer[:0], length)[:length]
	if entry.isInMemory {
		s.mu.RLock()
		defer s.mu.RUnlock()
		copy(data, s.inMemory[entry.offset])
		return data, nil
	}
	if _, err := s.file.ReadAt(data, entry.offset); err != nil {
		return nil, errCloneDamaged
	}
	return data, nil
}

// size implements blobReader. For a blob that the host has left out, it returns the least size that the blob can have.
func (s *objectStore) size(id ID) int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return max(int64(s.objects[id].length), s.largeSizes[id])
}

// read implements blobReader. A partial read cannot be checked against the object's ID.
func (s *objectStore) read(id ID, limit int64) ([]byte, error) {
	entry, _ := s.find(id)
	switch {
	case s.size(id) <= limit:
		o, err := s.get(id)
		return o.data, err
	case limit <= int64(entry.length):
		return s.readStart(nil, entry, int(limit))
	case limit <= largeBlobHead:
		return nil, errBlobOmitted
	default:
		return nil, errBlobTooLarge
	}
}

// copyTo adds one of the store's objects to another store.
func (s *objectStore) copyTo(to *objectStore, id ID) error {
	entry, _ := s.find(id)
	if size := s.size(id); size > int64(entry.length) {
		head, err := s.readStart(nil, entry, int(entry.length))
		if err == nil {
			to.putLarge(id, size, head)
		}
		return err
	}
	o, err := s.get(id)
	if err == nil {
		to.put(o)
	}
	return err
}

// encoded converts the object to go-git's representation.
func (o rawObject) encoded() plumbing.EncodedObject {
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(o.kind)
	_, _ = encoded.Write(o.data)
	return encoded
}

func contentOf(encoded plumbing.EncodedObject) ([]byte, error) {
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := make([]byte, encoded.Size())
	_, err = io.ReadFull(reader, data)
	return data, err
}
