package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// restartAnnotations are the annotations of a pod template that get a new value only in order to replace the Pods.
var restartAnnotations = []string{
	"kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/last-reloaded-from", "wave.pusher.com/config-hash",
	"keel.sh/update-time", "cattle.io/timestamp", "vso.secrets.hashicorp.com/restartedAt", "openshift.openshift.io/restartedAt",
}

// triggerAnnotations are the annotations of an object that get a new value only in order to make its controller act now.
var triggerAnnotations = []string{
	"kubectl.kubernetes.io/restartedAt", "force-sync", "external-secrets.io/force-sync", "cnpg.io/reloadedAt",
	"reconcile.fluxcd.io/requestedAt", "reconcile.fluxcd.io/forceAt", "reconcile.fluxcd.io/resetAt",
}

// RestartPointers returns pointers to the fields in which an object of a kind may record that someone has asked for a restart
// or a refresh. Such a field says nothing about how the object should be, and committing it would restart the object wherever
// the file is applied.
func RestartPointers(kind schema.GroupKind) (pointers []string) {
	for _, key := range triggerAnnotations {
		pointers = append(pointers, ChildPointer("/metadata/annotations", key))
	}
	for _, key := range restartAnnotations {
		pointers = append(pointers, ChildPointer("/spec/template/metadata/annotations", key))
	}
	switch kind.String() {
	case "Rollout.argoproj.io":
		pointers = append(pointers, "/spec/restartAt")
	case "CronJob.batch":
		pointers = append(pointers, ChildPointer("/spec/jobTemplate/spec/template/metadata/annotations", "reloader.stakater.com/last-reloaded-from"))
	}
	return pointers
}

// hasRestartMark reports whether an object may have one of the fields of RestartPointers. It is cheap enough to run on every object.
func hasRestartMark(object Fields) bool {
	hasAny := func(annotations Fields, keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return annotations[key] != nil })
	}
	return hasAny(Get[Fields](object, "metadata", "annotations"), triggerAnnotations) ||
		hasAny(Get[Fields](object, "spec", "template", "metadata", "annotations"), restartAnnotations) ||
		hasAny(Get[Fields](object, "spec", "jobTemplate", "spec", "template", "metadata", "annotations"), restartAnnotations) ||
		Get[Value](object, "spec", "restartAt") != nil
}

// DropRestarts gives a live object the document's values for the fields of RestartPointers, and removes the environment variables
// with which Reloader restarts Pods. It reports whether it has changed the object.
func DropRestarts(document, live Fields) bool {
	id, _ := IdentityOf(live)
	pointers := slices.DeleteFunc(RestartPointers(id.GroupKind), func(pointer string) bool {
		return Equal(LookUp(document, pointer), LookUp(live, pointer))
	})
	if len(pointers) > 0 {
		copyAtPointers(live, document, pointers)
		// Argo Rollouts' and the other pod templates may be left with metadata that held nothing but a timestamp.
		if template := Get[Fields](live, "spec", "template"); Equal(template["metadata"], Fields{}) {
			delete(template, "metadata")
		}
	}
	droppedVariables := dropReloaderVariables(document, live)
	return len(pointers) > 0 || droppedVariables
}

// dropReloaderVariables removes the variables in which Reloader keeps the hash of a ConfigMap or a Secret, unless the document
// has such variables. It reports whether there were any.
func dropReloaderVariables(document, live Fields) (dropped bool) {
	isReloaders := func(variable Fields) bool {
		name := Get[string](variable, "name")
		return strings.HasPrefix(name, "STAKATER_") && (strings.HasSuffix(name, "_CONFIGMAP") || strings.HasSuffix(name, "_SECRET"))
	}
	hasVariable := func(container Fields) bool { return slices.ContainsFunc(MapsAt(container, "env"), isReloaders) }
	path := []string{"spec", "template", "spec", "containers"}
	if slices.ContainsFunc(MapsAt(document, path...), hasVariable) {
		return false
	}
	for _, container := range MapsAt(live, path...) {
		if hasVariable(container) {
			filterList(container, "env", func(variable Fields) bool { return !isReloaders(variable) })
			dropped = true
		}
	}
	return dropped
}
