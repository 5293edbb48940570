package attribution

import "time"

// maxValuesPerKey limits how many values of one key are searched, so that an object that is written all the time costs little.
const maxValuesPerKey = 256

// expiringMap holds a list of values for each key. It forgets the oldest values when they are older than maxAge,
// or when it holds more than maxLen values in all.
type expiringMap[K comparable, V any] struct {
	maxAge time.Duration
	maxLen int
	byKey  map[K][]V
	// order has one entry for each value, oldest first.
	order []expiringKey[K]
}

// expiringKey says when a value was added under a key.
type expiringKey[K any] struct {
	key   K
	added time.Time
}

func (m *expiringMap[K, V]) add(key K, value V) {
	if m.byKey == nil {
		m.byKey = map[K][]V{}
	}
	m.byKey[key] = append(m.byKey[key], value)
	m.order = append(m.order, expiringKey[K]{key: key, added: time.Now()})
	m.expire()
}

// latest returns up to maxValuesPerKey of a key's newest values, oldest first.
func (m *expiringMap[K, V]) latest(key K) []V {
	values := m.byKey[key]
	return values[max(len(values)-maxValuesPerKey, 0):]
}

// expire forgets the values that are too old or too many.
func (m *expiringMap[K, V]) expire() {
	for len(m.order) > m.maxLen || len(m.order) > 0 && time.Since(m.order[0].added) > m.maxAge {
		key := m.order[0].key
		m.byKey[key] = m.byKey[key][1:]
		if len(m.byKey[key]) == 0 {
			delete(m.byKey, key)
		}
		m.order = m.order[1:]
	}
	if len(m.order) == 0 {
		// A Go map does not shrink, so this frees the memory of a past burst.
		m.byKey = nil
		m.order = nil
	}
}
