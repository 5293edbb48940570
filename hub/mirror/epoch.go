package mirror

import "k8s.io/apimachinery/pkg/types"

// Epoch counts the calls to Mirrors.ExpireConfigs. A mirror pushes only while its Config is of the current Epoch.
type Epoch uint64

// Epoch returns the value for the Config of a reconcile that begins now.
func (m *Mirrors) Epoch() Epoch { return Epoch(m.epoch.Load()) }

// EpochOf returns the Epoch of a target's Config, or the current Epoch if the target's mirror is not running.
func (m *Mirrors) EpochOf(name types.NamespacedName) Epoch {
	if t, running := m.get(name); running {
		return t.config().Epoch
	}
	return m.Epoch()
}

// ExpireConfigs makes every mirror hold its changes until it gets a Config from a reconcile that begins after this call, and
// asks for those reconciles. The hub calls it when its cache has caught up after an outage, in which a policy may have
// excluded some of the changes.
func (m *Mirrors) ExpireConfigs() {
	m.epoch.Add(1)
	for name, t := range m.all() {
		s := t.lock()
		s.cancelPush()
		t.unlock()
		m.notify(name)
	}
}

// configExpired reports whether the Config may be derived from objects that have changed during an outage.
func (s *targetState) configExpired() bool { return s.config.Epoch != s.epoch() }
