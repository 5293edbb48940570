package spoke

import (
	"errors"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A deleted namespace keeps its labels this long, so that the deletes of its objects, which come on other watches
// and wait for a commit window, are not taken for changes in a namespace that policy no longer admits.
const tombstoneLifetime = 10 * time.Minute

// ErrNotConnected says that a cluster is not engaged.
var ErrNotConnected = errors.New("the cluster is not connected")

// NamespaceType is the type of Namespace objects.
var NamespaceType = Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Kind: "Namespace"}

// Namespaces is what is known of a cluster's namespaces. It is not changed once it is shared.
type Namespaces struct {
	// Labels holds the labels of each namespace. It is nil until they have been listed once.
	Labels map[string]labels.Set
	// Deleted names the entries of Labels whose namespace was deleted a short while ago.
	Deleted sets.Set[string]
	// Err says why they cannot be read now. Labels then holds what was last seen.
	Err error
}

// namespaceCache follows the labels of a cluster's namespaces while anybody reads them.
type namespaceCache struct {
	name    string
	changed func()

	// These belong to the Fleet's mutex.
	readers      sets.Set[string]
	clusterID    string
	subscription *Subscription

	mu      sync.Mutex
	labels  map[string]labels.Set
	deleted map[string]*time.Timer
	err     error
	current *Namespaces
}

func newNamespaceCache(name string, changed func()) *namespaceCache {
	return &namespaceCache{name: name, changed: changed, readers: sets.New[string](), deleted: map[string]*time.Timer{}}
}

func (n *namespaceCache) follow(c *Cluster) {
	n.unsubscribe()
	n.subscription = c.Subscribe(Request{ClusterID: n.clusterID, Type: NamespaceType, MetadataOnly: true}, n)
	n.subscription.SetScope(Scope{All: true})
}

// disconnect keeps the labels: a lost cluster is no change of policy.
func (n *namespaceCache) disconnect() {
	n.unsubscribe()
	n.change(func() { n.err = ErrNotConnected })
}

// identify forgets what was known of another cluster.
func (n *namespaceCache) identify(clusterID string) {
	n.unsubscribe()
	previous := n.clusterID
	n.clusterID = clusterID
	if clusterID != "" && !DifferentClusters(previous, clusterID) {
		return
	}
	n.change(func() {
		for _, expiry := range n.deleted {
			expiry.Stop()
		}
		clear(n.deleted)
		n.labels, n.err = nil, nil
	})
}

func (n *namespaceCache) unsubscribe() {
	if n.subscription != nil {
		n.subscription.Close()
		n.subscription = nil
	}
}

func (n *namespaceCache) snapshot() Namespaces {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil {
		n.current = &Namespaces{Labels: maps.Clone(n.labels), Deleted: sets.KeySet(n.deleted), Err: n.err}
	}
	return *n.current
}

func (n *namespaceCache) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.current = nil
	n.changed()
}

func (n *namespaceCache) Listed(_ Scope, objects []*Object, _ string) {
	n.change(func() {
		missing := sets.KeySet(n.labels)
		if n.labels == nil {
			n.labels = make(map[string]labels.Set, len(objects))
		}
		for _, object := range objects {
			n.set(object)
			missing.Delete(object.Name)
		}
		for name := range missing {
			n.bury(name)
		}
	})
}

func (n *namespaceCache) Changed(operation Operation, object *Object) {
	n.change(func() {
		if operation == Delete {
			n.bury(object.Name)
		} else {
			n.set(object)
		}
	})
}

func (n *namespaceCache) StateChanged(state StreamState) {
	n.change(func() {
		if cause, blocked := state.Blocked[clusterWide]; blocked {
			n.err = errors.New(cause)
		} else if state.Live.All {
			n.err = nil
		}
	})
}

func (n *namespaceCache) set(namespace *Object) {
	n.labels[namespace.Name] = namespace.Labels
	if expiry, ok := n.deleted[namespace.Name]; ok {
		expiry.Stop()
		delete(n.deleted, namespace.Name)
	}
}

func (n *namespaceCache) bury(name string) {
	if _, ok := n.deleted[name]; ok {
		return
	}
	n.deleted[name] = time.AfterFunc(tombstoneLifetime, func() {
		n.change(func() {
			if _, ok := n.deleted[name]; ok {
				delete(n.deleted, name)
				delete(n.labels, name)
			}
		})
	})
}
