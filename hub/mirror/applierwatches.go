package mirror

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke"
)

// applierSubscriptions are a target's subscriptions to the kinds of appliers. A subscription calls its handler, which takes the
// target's mutex, so the subscriptions have a mutex of their own, which is taken first.
type applierSubscriptions struct {
	mu     sync.Mutex
	byKind map[schema.GroupKind]applierSubscription
}

type applierSubscription struct {
	applierRequest
	*spoke.Subscription
}

// applierRequest is what a subscription is for.
type applierRequest struct {
	cluster *spoke.Cluster
	request spoke.TypeRequest
	watch   *applierWatch
}

// syncApplierSubscriptions starts and ends subscriptions until there is one for each watch of appliers.
func (t *target) syncApplierSubscriptions() {
	t.syncVariableSubscription()
	subscriptions := &t.applierSubscriptions
	subscriptions.mu.Lock()
	defer subscriptions.mu.Unlock()

	s := t.lock()
	wanted := s.applierRequests()
	scopes := map[schema.GroupKind]spoke.Scope{}
	for kind := range wanted {
		scopes[kind] = s.applierScope(kind)
	}
	t.unlock()

	next := map[schema.GroupKind]applierSubscription{}
	for kind, subscription := range subscriptions.byKind {
		if wanted[kind] == subscription.applierRequest {
			next[kind] = subscription
		} else {
			subscription.Close()
		}
	}
	for kind, r := range wanted {
		if _, exists := next[kind]; !exists {
			next[kind] = applierSubscription{r, r.cluster.Subscribe(r.request, applierHandler{target: t, watch: r.watch})}
		}
		next[kind].SetScope(scopes[kind])
	}
	subscriptions.byKind = next
}

func (s *targetState) applierRequests() map[schema.GroupKind]applierRequest {
	if s.config.Cluster == nil || s.config.Catalog == nil {
		return nil
	}
	requests := map[schema.GroupKind]applierRequest{}
	for _, t := range s.config.Catalog.ApplierTypes() {
		if w := s.appliers.watches[t.GroupKind()]; w != nil {
			request := spoke.TypeRequest{ClusterID: s.config.ClusterID, Type: t}
			requests[t.GroupKind()] = applierRequest{cluster: s.config.Cluster, request: request, watch: w}
		}
	}
	return requests
}

// applierScope returns the whole cluster, with the namespaces to try if the hub may not watch a kind in the whole cluster.
func (s *targetState) applierScope(kind schema.GroupKind) spoke.Scope {
	names := sets.New("flux-system")
	if kind == spoke.ApplicationKind {
		names = sets.New("argocd")
	}
	for name := range s.appliers.tracked {
		if _, namespace := spoke.LocateApplier(name); namespace != "" && kind != spoke.ApplicationKind {
			names.Insert(namespace)
		}
	}
	for _, route := range s.config.Routes {
		if !route.Scope.All && !names.IsSuperset(route.Scope.Names) {
			names = names.Union(route.Scope.Names)
		}
	}
	return spoke.Scope{All: true, Names: names}
}

// applierHandler is the spoke.StreamHandler of one applierWatch.
type applierHandler struct {
	target *target
	watch  *applierWatch
}

// Listed implements spoke.StreamHandler.
func (h applierHandler) Listed(scope spoke.Scope, objects []*spoke.Object, _ string) {
	s := h.target.lock()
	defer h.target.unlock()
	h.watch.replace(scope, objects)
	s.refreshAppliers()
}

// Changed implements spoke.StreamHandler.
func (h applierHandler) Changed(operation spoke.WatchOperation, object *spoke.Object) {
	s := h.target.lock()
	defer h.target.unlock()
	changed := true
	if operation == spoke.Delete {
		delete(h.watch.objects, types.NamespacedName{Namespace: object.Namespace, Name: object.Name})
	} else {
		changed = h.watch.put(object)
	}
	if changed {
		s.appliers.wereEdited = true
		s.refreshAppliers()
	}
}

// StateChanged implements spoke.StreamHandler.
func (h applierHandler) StateChanged(state spoke.StreamState) {
	s := h.target.lock()
	defer h.target.unlock()
	h.watch.setState(state)
	s.refreshAppliers()
}
