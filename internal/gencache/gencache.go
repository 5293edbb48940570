// Package gencache is a cache for values that are used again soon or never, as when a program reads through a history.
//
// A Cache has two generations, and drops the older one whole when the younger is full. That costs much less than to keep
// the values in their order of use.
package gencache

import "sync"

// Cache holds the values that were used last. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	sizeOf       func(V) int
	maxYoungSize int

	mu         sync.Mutex
	young, old map[K]V
	youngSize  int
}

// New returns a Cache whose values have no more than about maxSize together, in the unit of sizeOf.
func New[K comparable, V any](maxSize int, sizeOf func(V) int) *Cache[K, V] {
	return &Cache[K, V]{sizeOf: sizeOf, maxYoungSize: maxSize / 2, young: map[K]V{}, old: map[K]V{}}
}

// Get returns the value of a key, if the Cache still has it.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, found := c.young[key]
	if found {
		return value, true
	}
	value, found = c.old[key]
	if found {
		c.putLocked(key, value)
	}
	return value, found
}

// Put adds a value, unless that would fill a generation by itself.
func (c *Cache[K, V]) Put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(key, value)
}

func (c *Cache[K, V]) putLocked(key K, value V) {
	size := c.sizeOf(value)
	if size > c.maxYoungSize {
		return
	}
	if c.youngSize+size > c.maxYoungSize {
		clear(c.old)
		c.young, c.old, c.youngSize = c.old, c.young, 0
	}
	c.young[key] = value
	c.youngSize += size
}
