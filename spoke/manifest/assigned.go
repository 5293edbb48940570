package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const boundByController = "pv.kubernetes.io/bound-by-controller"

// dropAssignedByKind removes, by kind, what the cluster assigned and another would refuse or must choose anew.
// The docs have the same table.
var dropAssignedByKind = map[string]func(object Fields, by managedFields){
	"v1/Service":               dropAssignedFromService,
	"v1/Pod":                   dropAssignedFromPod,
	"v1/PersistentVolumeClaim": dropAssignedFromClaim,
	"v1/PersistentVolume":      dropAssignedFromVolume,
	"v1/ServiceAccount":        dropTokenSecretRefs,
	"v1/Secret":                dropIssuedToken,
	"v1/Namespace":             dropAssignedFromNamespace,
	"v1/Node":                  func(o Fields, by managedFields) { by.dropUnlessAuthored(o, "podCIDR", "podCIDRs", "providerID") },
	"batch/v1/Job":             dropGeneratedJobSelector,

	"rbac.authorization.k8s.io/v1/ClusterRole":                       dropAggregatedRules,
	"admissionregistration.k8s.io/v1/MutatingWebhookConfiguration":   dropInjectedWebhookCAs,
	"admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration": dropInjectedWebhookCAs,
	"apiextensions.k8s.io/v1/CustomResourceDefinition":               injectedCADropper("spec", "conversion", "webhook", "clientConfig"),
	"apiregistration.k8s.io/v1/APIService":                           injectedCADropper("spec"),
}

// dropUnlessAuthored removes fields of the spec unless managedFields shows that an author set them.
func (all managedFields) dropUnlessAuthored(object Fields, keys ...string) {
	for _, key := range keys {
		if !all.setByAuthor("f:spec", "f:"+key) {
			delete(Get[Fields](object, "spec"), key)
		}
	}
}

func dropAssignedFromService(object Fields, by managedFields) {
	spec := Get[Fields](object, "spec")
	headless := spec["clusterIP"] == "None"
	by.dropUnlessAuthored(object, "clusterIP", "clusterIPs", "ipFamilies", "healthCheckNodePort")
	if headless {
		spec["clusterIP"] = "None"
		delete(spec, "clusterIPs")
	}
	if len(by) > 0 || spec["ipFamilyPolicy"] == "SingleStack" {
		by.dropUnlessAuthored(object, "ipFamilyPolicy")
	}
	eachMap(spec, []string{"ports", "*"}, func(port Fields) {
		if !by.setByAuthor("f:spec", "f:ports", itemKey(port, "port", "protocol"), "f:nodePort") {
			delete(port, "nodePort")
		}
	})
}

var tokenVolume = regexp.MustCompile(`^kube-api-access-[a-z0-9]{5}$`)

// dropAssignedFromPod removes what the scheduler and the built-in admission plugins add.
func dropAssignedFromPod(object Fields, by managedFields) {
	spec := Get[Fields](object, "spec")
	by.dropUnlessAuthored(object, "nodeName", "priority", "preemptionPolicy", "overhead")
	// A Pod cannot be created with these.
	delete(spec, "ephemeralContainers")
	if len(by) > 0 {
		by.dropUnlessAuthored(object, "imagePullSecrets")
		maps.DeleteFunc(Get[Fields](object, "metadata", "labels"), func(key string, _ Value) bool {
			return strings.HasPrefix(key, "topology.kubernetes.io/") && !by.setByAuthor("f:metadata", "f:labels", "f:"+key)
		})
	}
	if spec["serviceAccountName"] == "default" {
		by.dropUnlessAuthored(object, "serviceAccountName", "serviceAccount")
	}

	isOwn := func(volume Fields) bool {
		return !tokenVolume.MatchString(Get[string](volume, "name")) || by.setByAuthor("f:spec", "f:volumes", itemKey(volume, "name"))
	}
	filterList(spec, "volumes", isOwn)
	for _, containers := range []string{"containers", "initContainers"} {
		eachMap(spec, []string{containers, "*"}, func(container Fields) { filterList(container, "volumeMounts", isOwn) })
	}
	filterList(spec, "tolerations", func(t Fields) bool {
		return t["key"] != "node.kubernetes.io/not-ready" && t["key"] != "node.kubernetes.io/unreachable" ||
			t["operator"] != "Exists" || t["effect"] != "NoExecute" || t["tolerationSeconds"] != int64(300)
	})
}

func dropAssignedFromClaim(object Fields, by managedFields) {
	if Get[string](object, "metadata", "annotations", boundByController) != "" || by.setOnlyByControlPlane("f:spec", "f:volumeName") {
		delete(Get[Fields](object, "spec"), "volumeName")
	}
	if len(by) > 0 {
		by.dropUnlessAuthored(object, "storageClassName")
	}
}

// dropAssignedFromVolume keeps a claim that its author reserved it for. The binder takes that field over either way,
// so its annotation has to tell.
func dropAssignedFromVolume(object Fields, _ managedFields) {
	spec := Get[Fields](object, "spec")
	if Get[string](object, "metadata", "annotations", boundByController) != "" {
		delete(spec, "claimRef")
	}
	delete(Get[Fields](spec, "claimRef"), "uid")
	delete(Get[Fields](spec, "claimRef"), "resourceVersion")
}

var generatedSecret = regexp.MustCompile(`-(token|dockercfg)-[a-z0-9]{5}$`)

func dropTokenSecretRefs(object Fields, by managedFields) {
	filterList(object, "secrets", func(secret Fields) bool {
		if len(by) > 0 {
			return by.setByAuthor("f:secrets", itemKey(secret, "name"))
		}
		return !generatedSecret.MatchString(Get[string](secret, "name"))
	})
}

func dropIssuedToken(object Fields, _ managedFields) {
	if object["type"] != "kubernetes.io/service-account-token" {
		return
	}
	data := Get[Fields](object, "data")
	maps.DeleteFunc(data, func(key string, _ Value) bool { return slices.Contains([]string{"token", "ca.crt", "namespace"}, key) })
	if len(data) == 0 {
		delete(object, "data")
	}
	delete(Get[Fields](object, "metadata", "labels"), "kubernetes.io/legacy-token-last-used")
}

func dropAssignedFromNamespace(object Fields, _ managedFields) {
	delete(Get[Fields](object, "metadata", "labels"), "kubernetes.io/metadata.name")
	filterList(Get[Fields](object, "spec"), "finalizers", func(finalizer string) bool { return finalizer != "kubernetes" })
}

func dropGeneratedJobSelector(object Fields, _ managedFields) {
	spec := Get[Fields](object, "spec")
	if spec["manualSelector"] == true {
		return
	}
	delete(spec, "selector")
	for _, metadata := range []Fields{Get[Fields](object, "metadata"), Get[Fields](spec, "template", "metadata")} {
		for _, label := range []string{"controller-uid", "job-name"} {
			delete(Get[Fields](metadata, "labels"), label)
			delete(Get[Fields](metadata, "labels"), "batch.kubernetes.io/"+label)
		}
		dropEmptyMetadata(metadata)
	}
}

func dropAggregatedRules(object Fields, _ managedFields) {
	if object["aggregationRule"] != nil {
		delete(object, "rules")
	}
}

func dropInjectedWebhookCAs(object Fields, by managedFields) {
	eachMap(object, []string{"webhooks", "*"}, func(webhook Fields) {
		if by.setOnlyByControlPlane("f:webhooks", itemKey(webhook, "name"), "f:clientConfig", "f:caBundle") {
			delete(Get[Fields](webhook, "clientConfig"), "caBundle")
		}
	})
}

func injectedCADropper(path ...string) func(Fields, managedFields) {
	var owned []string
	for _, key := range path {
		owned = append(owned, "f:"+key)
	}
	owned = append(owned, "f:caBundle")
	return func(object Fields, by managedFields) {
		if by.setOnlyByControlPlane(owned...) {
			delete(Get[Fields](object, path...), "caBundle")
		}
	}
}
