package mirror

import (
	"maps"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

var configMapType = spoke.Type{
	GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
}

// variableWatch is a target's copy of the ConfigMaps in the namespaces from which Flux takes variables.
// It is empty unless the target's folder is applied. Secrets are never read.
type variableWatch struct {
	// wanted are the ConfigMaps that appliers name, and that policy lets the target see.
	wanted sets.Set[manifest.Identity]
	// cluster is the connection that objects and state come from.
	cluster *spoke.Cluster
	objects map[manifest.Identity]*spoke.Object
	// listed are the namespaces whose ConfigMaps are known. They stay known through an interruption.
	listed sets.Set[string]
	// answered are the namespaces that the cluster has either listed or failed to list.
	answered sets.Set[string]
	// askedAt is when a namespace was last added.
	askedAt time.Time
	// drops counts how often a namespace was removed. The subscription then starts anew, so that the namespace is listed if it returns.
	drops int
}

// wantedConfigMaps returns the ConfigMaps that the appliers take variables from, as far as a view admits them.
func wantedConfigMaps(appliers folder.Appliers, view policy.View) sets.Set[manifest.Identity] {
	wanted := sets.New[manifest.Identity]()
	if !appliers.ApplyFolder || view.Sensitive.Has(configMapType.GroupResource()) {
		return wanted
	}
	for i := range appliers.All {
		for _, id := range folder.VariableSources(&appliers.All[i]) {
			if id.GroupKind == configMapType.GroupKind() && view.Admitted.Has(id.Namespace) {
				wanted.Insert(id)
			}
		}
	}
	return wanted
}

func (w *variableWatch) namespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for id := range w.wanted {
		namespaces.Insert(id.Namespace)
	}
	return namespaces
}

// want sets the ConfigMaps to follow on a connection, and reports whether the subscription has to change.
func (w *variableWatch) want(wanted sets.Set[manifest.Identity], cluster *spoke.Cluster, now time.Time) bool {
	before := w.namespaces()
	w.wanted = wanted
	namespaces := w.namespaces()
	if namespaces.Equal(before) && (cluster == w.cluster || len(namespaces) == 0) {
		w.cluster = cluster
		return false
	}
	if cluster != w.cluster {
		w.answered = nil
	}
	if !namespaces.IsSuperset(before) {
		w.drops++
	}
	w.cluster, w.askedAt = cluster, now
	w.listed, w.answered = w.listed.Intersection(namespaces), w.answered.Intersection(namespaces)
	maps.DeleteFunc(w.objects, func(id manifest.Identity, _ *spoke.Object) bool { return !namespaces.Has(id.Namespace) })
	return true
}

// blocksPlans reports whether a plan would take a ConfigMap for unreadable only because its list is still under way.
func (w *variableWatch) blocksPlans() bool {
	return w.cluster != nil && !w.answered.IsSuperset(w.namespaces()) && time.Since(w.askedAt) < appliersTimeout
}

// data returns the data of the wanted ConfigMaps that are known.
func (w *variableWatch) data() (data folder.ConfigMapData) {
	for id := range w.wanted {
		object := w.objects[id]
		if !w.listed.Has(id.Namespace) || object != nil && object.Confidential {
			continue
		}
		if data == nil {
			data = folder.ConfigMapData{}
		}
		data[id] = folder.DataOf(object)
	}
	return data
}

func (w *variableWatch) put(object *spoke.Object) {
	if w.objects == nil {
		w.objects = map[manifest.Identity]*spoke.Object{}
	}
	w.objects[configMapIdentity(object)] = object
}

func configMapIdentity(object *spoke.Object) manifest.Identity {
	return manifest.Identity{GroupKind: configMapType.GroupKind(), Namespace: object.Namespace, Name: object.Name}
}

// setState records which namespaces the cluster has listed, and which it has refused.
func (w *variableWatch) setState(state spoke.StreamState) {
	for namespace := range w.namespaces() {
		switch err := state.Errors[namespace]; {
		case state.Live.Has(namespace):
			w.listed.Insert(namespace)
			w.answered.Insert(namespace)
		case apierrors.IsForbidden(err):
			w.listed.Delete(namespace)
			w.answered.Insert(namespace)
		case err != nil:
			w.answered.Insert(namespace)
		}
	}
}

// refreshVariables gives the appliers' answer the data of the ConfigMaps that they name, and has the folder compared
// again if that data differs from before.
func (s *targetState) refreshVariables(before folder.ConfigMapData) {
	answer := &s.appliers.answer
	if s.variables.want(wantedConfigMaps(*answer, s.config.View), s.config.Cluster, time.Now()) {
		s.timers.variables.reset(appliersTimeout)
		go s.syncApplierSubscriptions()
	}
	answer.ConfigMaps = s.variables.data()
	if !reflect.DeepEqual(before, answer.ConfigMaps) {
		s.requestResync()
	}
}

// variableSubscription is the subscription behind a variableWatch. Its mutex is taken before the target's mutex.
type variableSubscription struct {
	mu           sync.Mutex
	cluster      *spoke.Cluster
	drops        int
	subscription *spoke.Subscription
}

// syncVariableSubscription makes the subscription follow the variableWatch. The caller must not hold the target's mutex.
func (t *target) syncVariableSubscription() {
	v := &t.variableSubscription
	v.mu.Lock()
	defer v.mu.Unlock()
	s := t.lock()
	cluster, clusterID, scope := s.config.Cluster, s.config.ClusterID, spoke.Scope{Names: s.variables.namespaces()}
	drops := s.variables.drops
	t.unlock()

	if v.subscription != nil && (cluster != v.cluster || drops != v.drops) {
		v.subscription.Close()
		v.subscription = nil
	}
	if cluster == nil || scope.Empty() {
		return
	}
	if v.subscription == nil {
		v.cluster, v.drops = cluster, drops
		v.subscription = cluster.Subscribe(spoke.TypeRequest{ClusterID: clusterID, Type: configMapType}, variableHandler{target: t, cluster: cluster})
	}
	v.subscription.SetScope(scope)
}

// variableHandler is the spoke.StreamHandler of a variableWatch. It ignores what a replaced connection still delivers.
type variableHandler struct {
	target  *target
	cluster *spoke.Cluster
}

// update changes the watch under the target's mutex. change reports whether a wanted ConfigMap may be affected.
func (h variableHandler) update(change func(*variableWatch) bool) {
	s := h.target.lock()
	defer h.target.unlock()
	if s.variables.cluster == h.cluster && change(&s.variables) {
		s.refreshVariables(s.appliers.answer.ConfigMaps)
		s.wakeWorker()
	}
}

// Listed implements spoke.StreamHandler.
func (h variableHandler) Listed(scope spoke.Scope, objects []*spoke.Object, _ string) {
	h.update(func(w *variableWatch) bool {
		maps.DeleteFunc(w.objects, func(id manifest.Identity, _ *spoke.Object) bool { return scope.Has(id.Namespace) })
		for _, object := range objects {
			w.put(object)
		}
		return true
	})
}

// Changed implements spoke.StreamHandler.
func (h variableHandler) Changed(operation spoke.WatchOperation, object *spoke.Object) {
	h.update(func(w *variableWatch) bool {
		if operation == spoke.Delete {
			delete(w.objects, configMapIdentity(object))
		} else {
			w.put(object)
		}
		return w.wanted.Has(configMapIdentity(object))
	})
}

// StateChanged implements spoke.StreamHandler.
func (h variableHandler) StateChanged(state spoke.StreamState) {
	h.update(func(w *variableWatch) bool {
		w.setState(state)
		return true
	})
}
