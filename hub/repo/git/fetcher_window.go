package git

import (
	"errors"
	"sync/atomic"
)

// Window is a part of the history of a branch. The zero Window has no commits.
type Window struct {
	Log
	// BytesPerCommit estimates the scratch space that one of the commits takes, from the latest download.
	BytesPerCommit int64

	store *checkedStore
}

// IsDamaged reports whether something could not be read back from the Window's scratch file. Whatever was read from the
// Window may then be wrong. The next fetch starts from scratch.
func (w Window) IsDamaged() bool { return w.store != nil && w.store.damaged.Load() }

// isShallow reports whether the Window ends before the root commit.
func (w Window) isShallow() bool {
	for commit, err := range w.Commits() {
		if err != nil || !w.CanCompare(commit) {
			return true
		}
	}
	return false
}

// ErrDamaged says that a scratch file is damaged, so that fetching again will help.
var ErrDamaged = errCloneDamaged

// checkedStore is an objectStore that remembers whether a read has found it damaged.
type checkedStore struct {
	*objectStore
	damaged atomic.Bool
	// isShared is true once a reader may use the store for any length of time. Only the garbage collector closes such a store.
	isShared atomic.Bool
}

func (s *checkedStore) get(id ID) (rawObject, error) {
	o, err := s.objectStore.get(id)
	return o, s.check(err)
}

func (s *checkedStore) read(id ID, limit int64) ([]byte, error) {
	content, err := s.objectStore.read(id, limit)
	return content, s.check(err)
}

func (s *checkedStore) check(err error) error {
	if errors.Is(err, ErrDamaged) {
		s.damaged.Store(true)
	}
	return err
}

// closeUnlessShared frees the scratch file of a store that its fetcher no longer needs. s may be nil.
func (s *checkedStore) closeUnlessShared() {
	if s != nil && !s.isShared.Load() {
		s.close()
	}
}
