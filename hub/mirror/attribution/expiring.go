package attribution

import "time"

// expiringMap holds values by key, and forgets the oldest when they are too old or too many.
type expiringMap[K comparable, V any] struct {
	maxAge  time.Duration
	maxLen  int
	byKey   map[K][]V
	entries []expiringKey[K]
}

type expiringKey[K any] struct {
	key   K
	added time.Time
}

func (m *expiringMap[K, V]) add(key K, value V) {
	if m.byKey == nil {
		m.byKey = map[K][]V{}
	}
	m.byKey[key], m.entries = append(m.byKey[key], value), append(m.entries, expiringKey[K]{key: key, added: time.Now()})
	m.expire()
}

// latest returns a key's newest values. Their number is bounded, so that an object that is written without pause costs little.
func (m *expiringMap[K, V]) latest(key K) []V {
	const limit = 256
	values := m.byKey[key]
	return values[max(len(values)-limit, 0):]
}

func (m *expiringMap[K, V]) expire() {
	for len(m.entries) > m.maxLen || len(m.entries) > 0 && time.Since(m.entries[0].added) > m.maxAge {
		key := m.entries[0].key
		m.byKey[key] = m.byKey[key][1:]
		if len(m.byKey[key]) == 0 {
			delete(m.byKey, key)
		}
		m.entries = m.entries[1:]
	}
	if len(m.entries) == 0 {
		m.byKey, m.entries = nil, nil
	}
}
