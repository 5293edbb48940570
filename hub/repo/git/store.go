package git

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// ID is the hash that names a Git object.
type ID = plumbing.Hash

// BlobID returns the ID that Git gives to a file with this content.
func BlobID(content []byte) ID { return plumbing.ComputeHash(plumbing.BlobObject, content) }

// errCloneDamaged says that an object is missing from a store, or cannot be read back. A worker then fetches from scratch.
var errCloneDamaged = errors.New("the local copy of the branch is damaged")

// rawObject is a blob, a tree or a commit, with its uncompressed content.
type rawObject struct {
	id   ID
	kind plumbing.ObjectType
	data []byte
}

func newObject(kind plumbing.ObjectType, data []byte) rawObject {
	return rawObject{id: plumbing.ComputeHash(kind, data), kind: kind, data: data}
}

// objectStore keeps objects in one scratch file, so that file contents take no memory. The file is unlinked as soon as
// it is open, so nothing outlives the process. An object that cannot be written, for example to a full disk, stays in memory.
// Only one goroutine may write to a store, and any number may read from it.
type objectStore struct {
	// file is nil if it could not be created. Every write to it then fails, so all objects stay in memory.
	file *os.File
	// end is the offset at which the next object is written.
	end int64
	// bytes is the size of all objects, in the file and in memory.
	bytes int64

	mu      sync.RWMutex
	objects map[ID]storedObject
}

// objectReader reads commits, trees and blobs, from an objectStore or from a checkout.
type objectReader interface {
	blobReader
	has(id ID) bool
	get(id ID) (rawObject, error)
}

// storedObject says where the content of an object is: in inMemory if that is set, and otherwise in the scratch file.
type storedObject struct {
	kind           plumbing.ObjectType
	offset, length int64
	inMemory       []byte
}

// newObjectStore returns a store with its scratch file in dir, or a store in memory if dir cannot be written.
func newObjectStore(dir string) *objectStore {
	s := &objectStore{objects: map[ID]storedObject{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return s
	}
	if file, err := os.CreateTemp(dir, "objects-"); err == nil {
		s.file = file
		_ = os.Remove(file.Name())
	}
	return s
}

func (s *objectStore) close() {
	if s.file != nil {
		_ = s.file.Close()
		// Windows cannot remove an open file, so there the file still exists.
		_ = os.Remove(s.file.Name())
	}
}

// put adds an object, unless the store already has it. It cannot fail, because memory takes what the disk does not.
func (s *objectStore) put(o rawObject) {
	if s.has(o.id) {
		return
	}
	entry := storedObject{kind: o.kind, offset: s.end, length: int64(len(o.data))}
	if _, err := s.file.WriteAt(o.data, s.end); err != nil {
		entry.inMemory = append([]byte{}, o.data...)
	} else {
		s.end += entry.length
	}
	s.bytes += entry.length
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[o.id] = entry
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

// get returns an object. It checks content from the scratch file against the object's ID.
func (s *objectStore) get(id ID) (rawObject, error) {
	entry, ok := s.find(id)
	if !ok {
		return rawObject{}, fmt.Errorf("%w: %w", errCloneDamaged, plumbing.ErrObjectNotFound)
	}
	if entry.inMemory != nil {
		return rawObject{id: id, kind: entry.kind, data: entry.inMemory}, nil
	}
	data := make([]byte, entry.length)
	if _, err := s.file.ReadAt(data, entry.offset); err != nil || plumbing.ComputeHash(entry.kind, data) != id {
		return rawObject{}, errCloneDamaged
	}
	return rawObject{id: id, kind: entry.kind, data: data}, nil
}

func (s *objectStore) size(id ID) int64 {
	entry, _ := s.find(id)
	return entry.length
}

// read implements blobReader. A partial read cannot be checked against the object's ID.
func (s *objectStore) read(id ID, limit int64) ([]byte, error) {
	entry, _ := s.find(id)
	if entry.length <= limit || entry.inMemory != nil {
		o, err := s.get(id)
		return o.data[:min(int64(len(o.data)), limit)], err
	}
	data := make([]byte, limit)
	if _, err := s.file.ReadAt(data, entry.offset); err != nil {
		return nil, errCloneDamaged
	}
	return data, nil
}

// packSink lets go-git's pack parser write to an objectStore. It implements only the two methods that the parser calls;
// the embedded interface is nil, and only completes the method set.
type packSink struct {
	storer.EncodedObjectStorer
	store *objectStore
}

func (p packSink) SetEncodedObject(encoded plumbing.EncodedObject) (ID, error) {
	data, err := contentOf(encoded)
	if err != nil {
		return ID{}, err
	}
	o := newObject(encoded.Type(), data)
	p.store.put(o)
	return o.id, nil
}

func (p packSink) EncodedObject(_ plumbing.ObjectType, id ID) (plumbing.EncodedObject, error) {
	o, err := p.store.get(id)
	return o.encoded(), err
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
