package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// controlPlaneManagers are the field managers that act for the cluster and never for a person.
var controlPlaneManagers = []string{
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "cloud-controller-manager", "k3s",
	"clusterrole-aggregation-controller", "api-priority-and-fairness-config-producer-v1", "api-priority-and-fairness-config-consumer-v1",
	"cainjector", "cert-manager-cainjector",
}

// autoscalerManagers are the field managers, beside the control plane, that scale by themselves.
var autoscalerManagers = []string{"keda", "keda-operator", "horizontal-pod-autoscaler", "cluster-autoscaler", "cluster-proportional-autoscaler"}

// RestoreManager is the field manager of tideway restore.
const RestoreManager = "tideway-restore"

// applyToolManagers are the prefixes of the field managers that write what a person has written.
var applyToolManagers = []string{"kubectl", "helm", fluxManager, "argocd-controller", "Terraform", "pulumi", RestoreManager}

// managerEntry is an entry of managedFields.
type managerEntry struct {
	manager, subresource string
	apiVersion, time     string
	fields               Fields
	// ownsAll stands for fields that cover the whole object.
	ownsAll bool
}

// managedFields is empty for an object without managedFields.
type managedFields []managerEntry

func managedFieldsOf(object Fields) managedFields {
	var all managedFields
	eachMap(object, []string{"metadata", "managedFields", "*"}, func(entry Fields) {
		all = append(all, managerEntry{
			manager: Get[string](entry, "manager"), subresource: Get[string](entry, "subresource"),
			apiVersion: Get[string](entry, "apiVersion"), time: Get[string](entry, "time"), fields: Get[Fields](entry, "fieldsV1"),
		})
	})
	return all
}

// Managers returns those that own the field at a path, sorted. Without a path, that is all of them.
func Managers(object Fields, path ...string) (managers []string) {
	keys := make([]string, len(path))
	for i, name := range path {
		keys[i] = "f:" + name
	}
	for _, o := range managedFieldsOf(object) {
		if o.owns(keys...) {
			managers = append(managers, o.manager)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// dropPin removes what only a Wavefront has set on a source of Flux. In Git it would come back as someone's own pin.
func (all managedFields) dropPin(object Fields) {
	if !slices.ContainsFunc(all, func(o managerEntry) bool { return o.manager == v1alpha1.PinManager }) {
		return
	}
	if ref := Get[Fields](object, "spec", "ref"); !slices.ContainsFunc(all, func(o managerEntry) bool {
		return o.manager != v1alpha1.PinManager && o.owns("f:spec", "f:ref", "f:commit")
	}) {
		delete(ref, "commit")
		if len(ref) == 0 {
			delete(Get[Fields](object, "spec"), "ref")
		}
	}
}

func (o managerEntry) owns(path ...string) bool {
	return o.ownsAll || Get[Fields](o.fields, path...) != nil
}

func (o managerEntry) isControlPlane() bool { return slices.Contains(controlPlaneManagers, o.manager) }

func (o managerEntry) isAutoscaler() bool {
	return o.subresource == "scale" && (o.isControlPlane() || slices.Contains(autoscalerManagers, o.manager))
}

// setByAuthor reports whether someone other than the control plane set a field. What the API server allocates has no owner.
func (all managedFields) setByAuthor(path ...string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.owns(path...) && !o.isControlPlane() })
}

func (all managedFields) setOnlyByControlPlane(path ...string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.owns(path...) }) && !all.setByAuthor(path...)
}

// finalizerSetByAuthor tells an author's finalizer from a controller's: an author writes content, and no status.
func (all managedFields) finalizerSetByAuthor(finalizer string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool {
		if !o.owns("f:metadata", "f:finalizers", "v:"+compactJSON(finalizer)) || o.isControlPlane() {
			return false
		}
		// Flux's controllers apply manifests, and put finalizers on their own kinds.
		if slices.ContainsFunc(applyToolManagers, func(tool string) bool { return strings.HasPrefix(o.manager, tool) }) {
			return !strings.HasSuffix(finalizer, "fluxcd.io")
		}
		reports := slices.ContainsFunc(all, func(other managerEntry) bool { return other.manager == o.manager && other.owns("f:status") })
		return !reports && (len(o.fields) > 1 || len(all) == 1)
	})
}

// dropAutoscaled removes the replica count, wherever the type keeps it, if an autoscaler set it last.
// It returns pointers to what it has removed.
func (all managedFields) dropAutoscaled(object Fields) (pointers []string) {
	for _, o := range all {
		if o.isAutoscaler() {
			pointers = append(pointers, dropOwned(object, o.fields, "")...)
		}
	}
	return pointers
}

func dropOwned(object, owned Fields, at string) (pointers []string) {
	for key, value := range owned {
		name, isField := strings.CutPrefix(key, "f:")
		pointer := Child(at, name)
		if inside, _ := value.(Fields); isField && len(inside) > 0 {
			pointers = append(pointers, dropOwned(Get[Fields](object, name), inside, pointer)...)
		} else if isField {
			delete(object, name)
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

func (all managedFields) scaledByHand() bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.subresource == "scale" && !o.isAutoscaler() })
}

// itemKey returns how managedFields names the item of a list that has these key fields.
func itemKey(item Fields, keys ...string) string {
	key := Fields{}
	for _, name := range keys {
		key[name] = item[name]
	}
	return "k:" + compactJSON(key)
}

func compactJSON(value Value) string {
	text, _ := json.Marshal(value)
	return string(text)
}
