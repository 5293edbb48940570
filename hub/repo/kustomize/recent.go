package kustomize

// recent is a cache of the values that the latest renders have used. It holds those of the render in progress, of the last two
// complete renders and of the last incomplete render since then, and so is bounded by the limits of a build. The zero value is empty.
type recent[K comparable, V any] struct {
	current, last, beforeLast, incomplete map[K]V
}

// get returns the value of a key, and keeps that value for the render in progress.
func (c *recent[K, V]) get(key K) (value V, ok bool) {
	for _, values := range []map[K]V{c.current, c.last, c.beforeLast, c.incomplete} {
		value, ok = values[key]
		if ok {
			c.put(key, value)
			break
		}
	}
	return value, ok
}

func (c *recent[K, V]) put(key K, value V) {
	if c.current == nil {
		c.current = make(map[K]V, len(c.last))
	}
	c.current[key] = value
}

// load returns the value of a key, and calls compute if the cache has none. An error is not cached.
func (c *recent[K, V]) load(key K, compute func() (V, error)) (V, error) {
	if value, ok := c.get(key); ok {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		c.put(key, value)
	}
	return value, err
}

// endRender drops the oldest values. An incomplete render has not reached all of its values, so it displaces no complete render.
func (c *recent[K, V]) endRender(complete bool) {
	if complete {
		c.beforeLast = c.last
		c.last = c.current
		c.incomplete = nil
	} else {
		c.incomplete = c.current
	}
	c.current = nil
}
