package manifest

import (
	"maps"
	"slices"
	"strings"
)

const (
	// leaderAnnotation holds the record of a leader election in a ConfigMap or in Endpoints.
	leaderAnnotation = "control-plane.alpha.kubernetes.io/leader"
	// autoscalerAnnotation holds the time at which the cluster autoscaler has last written its status.
	autoscalerAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"
)

// systemHeartbeats are the ConfigMaps in kube-system that are known by name. Their controllers overwrite whatever anyone else writes.
var systemHeartbeats = []string{
	"cluster-autoscaler-status",
	// GKE
	"cluster-kubestore", "clustermetrics", "gke-common-webhook-heartbeat",
}

// runtimeMarks holds, by kind, the tests that recognize an object in which a controller keeps its own state. Such objects have
// no controlling owner that would give them away. docs/what-is-written.md has the same table.
var runtimeMarks = map[string][]func(object Fields) bool{
	"v1/ConfigMap": {hasAnnotation(autoscalerAnnotation), isLeaderLock, isPatroniLock, isDatadogCursor},
	"v1/Secret":    {isMadeFor(pullSecretAnnotation), isMadeFor(servingCertificateAnnotation), isAKSAddOnRecord},

	"operators.coreos.com/v1alpha1/ClusterServiceVersion": {isCopiedOperator},
}

// isRuntimeObject reports whether a live object is a known heartbeat, a lock, or other state that a controller keeps for itself.
// An object that a tool has applied is a person's, whatever marks it has been given or was copied with.
func isRuntimeObject(object Fields, managed managedFields) bool {
	kind := typeKey(object)
	if kind == "v1/ConfigMap" && isInKubeSystem(object) && slices.Contains(systemHeartbeats, Get[string](object, "metadata", "name")) {
		return true
	}
	if !slices.ContainsFunc(runtimeMarks[kind], func(hasMark func(Fields) bool) bool { return hasMark(object) }) {
		return false
	}
	// Helm is a tool, but nobody applies its records.
	return !managed.appliedByTool() || isAKSAddOnRecord(object)
}

func isInKubeSystem(object Fields) bool {
	return Get[string](object, "metadata", "namespace") == "kube-system"
}

func hasAnnotation(key string) func(Fields) bool {
	return func(object Fields) bool { return Get[Value](object, "metadata", "annotations", key) != nil }
}

// isMadeFor recognizes an object that is owned by the object which one of its annotations names. A person's copy keeps the annotation only.
func isMadeFor(annotation string) func(Fields) bool {
	return func(object Fields) bool {
		name := Get[Value](object, "metadata", "annotations", annotation)
		return name != nil && slices.ContainsFunc(MapsAt(object, "metadata", "ownerReferences"), func(owner Fields) bool { return owner["name"] == name })
	}
}

func hasData(configMap Fields) bool {
	return len(Get[Fields](configMap, "data"))+len(Get[Fields](configMap, "binaryData")) > 0
}

// isLeaderLock recognizes a ConfigMap that holds nothing but an election. Stolon keeps its configuration in another annotation of its lock.
func isLeaderLock(configMap Fields) bool {
	annotations := Get[Fields](configMap, "metadata", "annotations")
	return annotations[leaderAnnotation] != nil && len(annotations) == 1 && !hasData(configMap)
}

// isPatroniLock recognizes the leader key of a Patroni cluster. The ConfigMap with that cluster's configuration has other annotations.
func isPatroniLock(configMap Fields) bool {
	return hasPatroniLeader(Get[Fields](configMap, "metadata", "annotations")) && !hasData(configMap)
}

func hasPatroniLeader(annotations Fields) bool {
	return annotations["renewTime"] != nil && (annotations["acquireTime"] != nil || annotations["leader"] != nil)
}

// dropPatroniLeader removes what Patroni keeps rewriting in a lock that a chart has created for it.
func dropPatroniLeader(object Fields) {
	annotations := Get[Fields](object, "metadata", "annotations")
	if typeKey(object) != "v1/ConfigMap" || !hasPatroniLeader(annotations) {
		return
	}
	for _, key := range []string{"leader", "acquireTime", "renewTime", "ttl", "transitions", "optime", "slots", "retain_slots", "failsafe"} {
		delete(annotations, key)
	}
}

// isDatadogCursor recognizes the ConfigMap in which Datadog's agent notes the last Event that it has collected.
func isDatadogCursor(configMap Fields) bool {
	keys := slices.Sorted(maps.Keys(Get[Fields](configMap, "data")))
	return slices.Equal(keys, []string{"event.tokenKey", "event.tokenTimestamp"})
}

// isAKSAddOnRecord recognizes a Helm record of an add-on that AKS manages. AKS adds a revision every few minutes.
func isAKSAddOnRecord(secret Fields) bool {
	return isInKubeSystem(secret) && strings.HasPrefix(Get[string](secret, "metadata", "name"), "sh.helm.release.v1.aks-managed-")
}

// isCopiedOperator recognizes the copy of a ClusterServiceVersion that OLM keeps in each namespace that the operator serves.
func isCopiedOperator(version Fields) bool {
	return Get[Value](version, "metadata", "labels", "olm.copiedFrom") != nil
}
