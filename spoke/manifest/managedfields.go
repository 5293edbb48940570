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

// autoscalerManagers are the field managers outside the control plane that change replica counts automatically.
var autoscalerManagers = []string{
	"keda", "keda-operator", "horizontal-pod-autoscaler", "cluster-autoscaler", "cluster-proportional-autoscaler",
	// GKE runs its HorizontalPodAutoscalers under this name.
	"vpa-recommender",
}

const (
	// RestoreManager is the field manager of tideway restore, for the writes that it does not make in another manager's name.
	RestoreManager = "tideway-restore"
	// PauseManager owns the fields with which a restore has paused an object that controls an outside resource.
	PauseManager = "tideway-restore-pause"
)

// applyToolManagers are the prefixes of the field managers of tools that apply or edit manifests which a person has written.
var applyToolManagers = []string{"kubectl", "helm", fluxManager, "argocd-controller", "Terraform", "pulumi", RestoreManager}

// editingManagers have one of those prefixes, but either change single fields of an object that something else may have
// created, or are operators that generate objects from a chart.
var editingManagers = []string{
	"kubectl-annotate", "kubectl-debug", "kubectl-edit", "kubectl-label", "kubectl-patch", "kubectl-rollout", "kubectl-set",
	"kubectl-taint", "kubectl-last-applied", "helm-operator",
}

// managerEntry is one entry of metadata.managedFields: the fields that one field manager has set.
type managerEntry struct {
	manager, operation, subresource string
	apiVersion, time                string
	// fields is the entry's fieldsV1. Its keys are "f:<name>" for a field, "k:<keys>" for an item of a list of maps, and
	// "v:<value>" for an item of a set.
	fields Fields
	// ownsAll makes the entry own every field. Only the entry that normalize makes up has it set.
	ownsAll bool
}

// managedFields holds the entries of an object's metadata.managedFields. Some objects have none, and then nothing shows
// who has set a field.
type managedFields []managerEntry

func managedFieldsOf(object Fields) managedFields {
	var all managedFields
	eachMap(object, []string{"metadata", "managedFields", "*"}, func(entry Fields) {
		all = append(all, managerEntry{
			manager:     Get[string](entry, "manager"),
			operation:   Get[string](entry, "operation"),
			subresource: Get[string](entry, "subresource"),
			apiVersion:  Get[string](entry, "apiVersion"),
			time:        Get[string](entry, "time"),
			fields:      Get[Fields](entry, "fieldsV1"),
		})
	})
	return all
}

// Managers returns the sorted names of the field managers that own the field at a path. Without a path, it returns all the
// field managers of the object.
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

// dropPin removes spec.ref.commit or spec.ref.digest from a Flux source if only a Wavefront has set that field. If the pin
// were mirrored and then restored, it would look like a pin that a person has set, which a Wavefront does not move.
func (all managedFields) dropPin(object Fields) {
	if !slices.ContainsFunc(all, func(o managerEntry) bool { return o.manager == v1alpha1.PinManager }) {
		return
	}
	field := "commit"
	if Get[string](object, "kind") == "OCIRepository" {
		field = "digest"
	}
	pinnedByOthers := slices.ContainsFunc(all, func(o managerEntry) bool {
		return o.manager != v1alpha1.PinManager && o.owns("f:spec", "f:ref", "f:"+field)
	})
	if pinnedByOthers {
		return
	}
	ref := Get[Fields](object, "spec", "ref")
	delete(ref, field)
	if len(ref) == 0 {
		delete(Get[Fields](object, "spec"), "ref")
	}
}

// owns reports whether the entry covers a path of fieldsV1 keys, such as "f:spec", "f:replicas".
func (o managerEntry) owns(path ...string) bool {
	return o.ownsAll || Get[Fields](o.fields, path...) != nil
}

func (o managerEntry) isControlPlane() bool { return slices.Contains(controlPlaneManagers, o.manager) }

// isApplyTool reports whether the entry belongs to a tool which has applied a whole manifest.
func (o managerEntry) isApplyTool() bool {
	return o.subresource == "" && hasToolPrefix(o.manager) && !slices.Contains(editingManagers, o.manager)
}

func hasToolPrefix(manager string) bool {
	return slices.ContainsFunc(applyToolManagers, func(tool string) bool { return strings.HasPrefix(manager, tool) })
}

// isAutoscaler reports whether the entry is an automatic write to the scale subresource. The HorizontalPodAutoscaler
// writes as kube-controller-manager, so the control plane counts.
func (o managerEntry) isAutoscaler() bool {
	return o.subresource == "scale" && (o.isControlPlane() || slices.Contains(autoscalerManagers, o.manager))
}

// setByAuthor reports whether a field manager outside the control plane has set a field. That is false for a value that
// the API server has allocated, because such a value has no field manager.
func (all managedFields) setByAuthor(path ...string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.owns(path...) && !o.isControlPlane() })
}

// setOnlyByControlPlane reports whether a field has at least one field manager, and all of them are in the control plane.
func (all managedFields) setOnlyByControlPlane(path ...string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.owns(path...) }) && !all.setByAuthor(path...)
}

// finalizerSetByAuthor reports whether a finalizer was part of the manifest, and was not added by a controller. A field
// manager counts as the author if it is a tool that applies manifests, or if it writes the object's content but never its
// status.
func (all managedFields) finalizerSetByAuthor(finalizer string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool {
		if !o.owns("f:metadata", "f:finalizers", "v:"+compactJSON(finalizer)) || o.isControlPlane() {
			return false
		}
		// Flux's controllers count as tools, but the finalizers that they put on Flux's own kinds are a controller's.
		if hasToolPrefix(o.manager) {
			return !strings.HasSuffix(finalizer, "fluxcd.io")
		}
		writesStatus := slices.ContainsFunc(all, func(other managerEntry) bool {
			return other.manager == o.manager && other.owns("f:status")
		})
		// The entry owns something besides metadata, or nobody else has written the object at all.
		writesContent := len(o.fields) > 1 || len(all) == 1
		return writesContent && !writesStatus
	})
}

// dropAutoscaled removes the replica count if an autoscaler has set it last, and returns pointers to the removed fields.
// The autoscaler's entry shows where the count is, which need not be spec.replicas in a custom type.
func (all managedFields) dropAutoscaled(object Fields) (pointers []string) {
	for _, o := range all {
		if o.isAutoscaler() {
			pointers = append(pointers, dropOwned(object, o.fields, "")...)
		}
	}
	return pointers
}

// dropPause removes the fields with which a restore has paused an object, and reports whether there were any.
// If the pause were mirrored, a later restore could not tell it from a pause that a person wants.
func (all managedFields) dropPause(object Fields) (paused bool) {
	for _, o := range all {
		if o.manager == PauseManager {
			dropOwned(object, o.fields, "")
			paused = true
		}
	}
	return paused
}

// dropOwned removes the leaf fields that a fieldsV1 tree names from object, and returns pointers to them.
// parent is the pointer to object itself.
func dropOwned(object, owned Fields, parent string) (pointers []string) {
	for key, value := range owned {
		name, isField := strings.CutPrefix(key, "f:")
		if !isField {
			continue
		}
		pointer := ChildPointer(parent, name)
		if inside, _ := value.(Fields); len(inside) > 0 {
			pointers = append(pointers, dropOwned(Get[Fields](object, name), inside, pointer)...)
		} else {
			delete(object, name)
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

// scaledByHand reports whether something other than an autoscaler, such as kubectl scale, has set the replica count
// through the scale subresource.
func (all managedFields) scaledByHand() bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.subresource == "scale" && !o.isAutoscaler() })
}

// itemKey returns the fieldsV1 key of a list item that is identified by the given fields, such as k:{"name":"web"}.
func itemKey(item Fields, keys ...string) string {
	key := Fields{}
	for _, name := range keys {
		key[name] = item[name]
	}
	return "k:" + compactJSON(key)
}

// compactJSON returns a value as JSON on one line, with the keys of each map sorted.
func compactJSON(value Value) string {
	text, _ := json.Marshal(value)
	return string(text)
}
