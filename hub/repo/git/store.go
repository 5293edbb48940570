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

// ID names a Git object.
type ID = plumbing.Hash

// BlobID returns the id that a file with this content has.
func BlobID(content []byte) ID { return plumbing.ComputeHash(plumbing.BlobObject, content) }

var errCloneDamaged = errors.New("the local copy of the branch is damaged")

type rawObject struct {
	id   ID
	kind plumbing.ObjectType
	data []byte
}

func newObject(kind plumbing.ObjectType, data []byte) rawObject {
	return rawObject{id: plumbing.ComputeHash(kind, data), kind: kind, data: data}
}

// objectStore keeps objects in one scratch file, so that file contents cost no memory. The file has no name once it is
// open, and nothing outlives the process. What the disk cannot take stays in memory.
// One goroutine writes, and any may read.
type objectStore struct {
	file  *os.File
	end   int64
	bytes int64

	mu      sync.RWMutex
	objects map[ID]storedObject
}

// objectReader is where commits, trees and files are read from.
type objectReader interface {
	blobReader
	has(id ID) bool
	get(id ID) (rawObject, error)
}

type storedObject struct {
	kind           plumbing.ObjectType
	offset, length int64
	inMemory       []byte
}

func newObjectStore(dir string) *objectStore {
	s := &objectStore{objects: map[ID]storedObject{}}
	if os.MkdirAll(dir, 0o700) != nil {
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
		// Windows removes no open file.
		_ = os.Remove(s.file.Name())
	}
}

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

// packSink is the part of a storer that go-git's pack parser uses.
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
