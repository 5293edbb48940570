package historyindex

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"tideway.dev/tideway/hub/repo/git"
)

const (
	// format is a part of every key, so that a hub rebuilds the files of another format. Raise it whenever a record's
	// fields or their meaning change.
	format = "2"
	// unusedFor is how long the files of an Index are kept after it was last opened or changed.
	unusedFor = 30 * 24 * time.Hour
	// maxInMemory bounds the segments of a Store that could not be written to the disk.
	maxInMemory = 64 << 20
)

// Store is the directory that holds the indexes of all branches.
type Store struct {
	dir string
	key []byte
	// inMemory counts the bytes of the segments that could not be written.
	inMemory atomic.Int64
}

// NewStore returns a Store that creates dir when it first needs it. key is a secret from which the keys of the files are
// derived. Files that were written with another key count as damaged.
func NewStore(dir string, key []byte) *Store { return &Store{dir: dir, key: key} }

// Open returns the Index of a branch, without reading anything yet. name must differ for every two branches, and for
// every two tenants. The Index checks no rights, so the caller passes it only tips that the present credentials have fetched.
func (s *Store) Open(name string) (*Index, error) {
	key, err := hkdf.Key(sha256.New, s.key, nil, format+"\n"+name, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(name))
	files := &segmentFiles{dir: filepath.Join(s.dir, hex.EncodeToString(hash[:16])), aead: aead, inMemory: &s.inMemory}
	return &Index{files: files, plans: map[git.ID]rangePlan{}}, nil
}

// RemoveUnused removes the indexes that nobody has used for a month, such as those of deleted branches.
func (s *Store) RemoveUnused() {
	dirs, _ := os.ReadDir(s.dir)
	for _, dir := range dirs {
		if info, err := dir.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(s.dir, dir.Name()))
		}
	}
}
