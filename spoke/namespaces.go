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

// deletedNamespaceLifetime is how long the labels of a deleted namespace are remembered. The deletes of the namespace's
// objects arrive on other watches, and then wait to be committed. Without the labels, a policy that selects namespaces
// by label would stop admitting the namespace, and those deletes would not be mirrored.
const deletedNamespaceLifetime = 10 * time.Minute

// ErrNotConnected is the value of Namespaces.Err for a cluster that this replica is not connected to.
var ErrNotConnected = errors.New("the cluster is not connected")

// NamespaceType is the type of Namespace objects.
var NamespaceType = Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Kind: "Namespace"}

// Namespaces is a snapshot of what is known of a cluster's namespaces. Callers share its maps, and must not change them.
type Namespaces struct {
	// Labels holds the labels of each namespace. It is nil until the namespaces have been listed once.
	Labels map[string]labels.Set
	// Deleted names the entries of Labels whose namespace was deleted a short while ago.
	Deleted sets.Set[string]
	// Err says why the namespaces cannot be read now. Labels then holds what was last seen.
	Err error
}

// namespaceCache watches the labels of one cluster's namespaces for the callers of Fleet.WatchNamespaces.
// It is the StreamHandler of its own subscription.
type namespaceCache struct {
	clusterName string
	changed     func()

	// The Fleet's mutex guards the following fields.
	readers      sets.Set[string]
	clusterID    string
	subscription *Subscription

	mu     sync.Mutex
	labels map[string]labels.Set
	// deleted holds, for each deleted namespace, the timer that will remove the namespace from labels.
	deleted map[string]*time.Timer
	err     error
	// lastSnapshot is reused until the next change sets it to nil.
	lastSnapshot *Namespaces
}

func newNamespaceCache(clusterName string, changed func()) *namespaceCache {
	return &namespaceCache{clusterName: clusterName, changed: changed, readers: sets.New[string](), deleted: map[string]*time.Timer{}}
}

// subscribe starts to watch the namespaces of c, in place of any earlier subscription.
func (n *namespaceCache) subscribe(c *Cluster) {
	n.unsubscribe()
	n.subscription = c.Subscribe(TypeRequest{ClusterID: n.clusterID, Type: NamespaceType, MetadataOnly: true}, n)
	n.subscription.SetScope(Scope{All: true})
}

func (n *namespaceCache) unsubscribe() {
	if n.subscription != nil {
		n.subscription.Close()
		n.subscription = nil
	}
}

// disconnect records that the cluster has been disengaged. The labels are kept, so that losing a cluster does not change
// which namespaces a policy admits.
func (n *namespaceCache) disconnect() {
	n.unsubscribe()
	n.update(func() { n.err = ErrNotConnected })
}

// setClusterID ends the subscription, and sets the ID for the next one. It forgets the namespaces if the new ID is empty
// or belongs to a different cluster.
func (n *namespaceCache) setClusterID(clusterID string) {
	n.unsubscribe()
	previous := n.clusterID
	n.clusterID = clusterID
	if clusterID != "" && !DifferentClusters(previous, clusterID) {
		return
	}
	n.update(func() {
		for _, expiry := range n.deleted {
			expiry.Stop()
		}
		clear(n.deleted)
		n.labels = nil
		n.err = nil
	})
}

func (n *namespaceCache) snapshot() Namespaces {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lastSnapshot == nil {
		n.lastSnapshot = &Namespaces{Labels: maps.Clone(n.labels), Deleted: sets.KeySet(n.deleted), Err: n.err}
	}
	return *n.lastSnapshot
}

// update calls change with mu held, and announces that the namespaces have changed.
func (n *namespaceCache) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.lastSnapshot = nil
	n.changed()
}

// Listed implements StreamHandler. A known namespace that the list lacks has been deleted.
func (n *namespaceCache) Listed(_ Scope, objects []*Object, _ string) {
	n.update(func() {
		missing := sets.KeySet(n.labels)
		if n.labels == nil {
			n.labels = make(map[string]labels.Set, len(objects))
		}
		for _, object := range objects {
			n.storeLocked(object)
			missing.Delete(object.Name)
		}
		for name := range missing {
			n.markDeletedLocked(name)
		}
	})
}

// Changed implements StreamHandler.
func (n *namespaceCache) Changed(operation WatchOperation, object *Object) {
	n.update(func() {
		if operation == Delete {
			n.markDeletedLocked(object.Name)
		} else {
			n.storeLocked(object)
		}
	})
}

// StateChanged implements StreamHandler. An error stays until the watch is live again.
func (n *namespaceCache) StateChanged(state StreamState) {
	n.update(func() {
		if err := state.Errors[clusterWide]; err != nil {
			n.err = err
		} else if state.Live.All {
			n.err = nil
		}
	})
}

// storeLocked records the labels of a namespace that exists, even if an earlier namespace of that name was deleted.
func (n *namespaceCache) storeLocked(namespace *Object) {
	n.labels[namespace.Name] = namespace.Labels
	if expiry, ok := n.deleted[namespace.Name]; ok {
		expiry.Stop()
		delete(n.deleted, namespace.Name)
	}
}

// markDeletedLocked marks a namespace as deleted, and forgets the namespace after deletedNamespaceLifetime.
func (n *namespaceCache) markDeletedLocked(name string) {
	if _, ok := n.deleted[name]; ok {
		return
	}
	n.deleted[name] = time.AfterFunc(deletedNamespaceLifetime, func() {
		n.update(func() {
			if _, ok := n.deleted[name]; ok {
				delete(n.deleted, name)
				delete(n.labels, name)
			}
		})
	})
}
