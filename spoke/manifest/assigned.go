package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const boundByController = "pv.kubernetes.io/bound-by-controller"

// assigned removes, by kind, what the cluster assigned and another would refuse or must choose anew.
// The docs have the same table.
var assigned = map[string]func(object Fields, by owners){
	"v1/Service":               service,
	"v1/Pod":                   pod,
	"v1/PersistentVolumeClaim": claim,
	"v1/PersistentVolume":      volume,
	"v1/ServiceAccount":        serviceAccount,
	"v1/Secret":                tokenSecret,
	"v1/Namespace":             namespace,
	"v1/Node":                  func(o Fields, by owners) { by.dropUnchosen(o, "podCIDR", "podCIDRs", "providerID") },
	"batch/v1/Job":             job,

	"rbac.authorization.k8s.io/v1/ClusterRole":                       aggregatedRole,
	"admissionregistration.k8s.io/v1/MutatingWebhookConfiguration":   webhooks,
	"admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration": webhooks,
	"apiextensions.k8s.io/v1/CustomResourceDefinition":               injectedCA("spec", "conversion", "webhook", "clientConfig"),
	"apiregistration.k8s.io/v1/APIService":                           injectedCA("spec"),
}

// dropUnchosen removes fields of the spec unless managedFields shows that an author set them.
func (all owners) dropUnchosen(object Fields, keys ...string) {
	for _, key := range keys {
		if !all.chose("f:spec", "f:"+key) {
			delete(Get[Fields](object, "spec"), key)
		}
	}
}

func service(object Fields, by owners) {
	spec := Get[Fields](object, "spec")
	headless := spec["clusterIP"] == "None"
	by.dropUnchosen(object, "clusterIP", "clusterIPs", "ipFamilies", "healthCheckNodePort")
	if headless {
		spec["clusterIP"] = "None"
		delete(spec, "clusterIPs")
	}
	if len(by) > 0 || spec["ipFamilyPolicy"] == "SingleStack" {
		by.dropUnchosen(object, "ipFamilyPolicy")
	}
	each(spec, []string{"ports", "*"}, func(port Fields) {
		if !by.chose("f:spec", "f:ports", itemKey(port, "port", "protocol"), "f:nodePort") {
			delete(port, "nodePort")
		}
	})
}

var tokenVolume = regexp.MustCompile(`^kube-api-access-[a-z0-9]{5}$`)

// pod removes what the scheduler and the built-in admission plugins add.
func pod(object Fields, by owners) {
	spec := Get[Fields](object, "spec")
	by.dropUnchosen(object, "nodeName", "priority", "preemptionPolicy", "overhead")
	// A Pod cannot be created with these.
	delete(spec, "ephemeralContainers")
	if len(by) > 0 {
		by.dropUnchosen(object, "imagePullSecrets")
		maps.DeleteFunc(Get[Fields](object, "metadata", "labels"), func(key string, _ Value) bool {
			return strings.HasPrefix(key, "topology.kubernetes.io/") && !by.chose("f:metadata", "f:labels", "f:"+key)
		})
	}
	if spec["serviceAccountName"] == "default" {
		by.dropUnchosen(object, "serviceAccountName", "serviceAccount")
	}

	isOwn := func(volume Fields) bool {
		return !tokenVolume.MatchString(Get[string](volume, "name")) || by.chose("f:spec", "f:volumes", itemKey(volume, "name"))
	}
	filter(spec, "volumes", isOwn)
	for _, containers := range []string{"containers", "initContainers"} {
		each(spec, []string{containers, "*"}, func(container Fields) { filter(container, "volumeMounts", isOwn) })
	}
	filter(spec, "tolerations", func(t Fields) bool {
		return t["key"] != "node.kubernetes.io/not-ready" && t["key"] != "node.kubernetes.io/unreachable" ||
			t["operator"] != "Exists" || t["effect"] != "NoExecute" || t["tolerationSeconds"] != int64(300)
	})
}

func claim(object Fields, by owners) {
	if Get[string](object, "metadata", "annotations", boundByController) != "" || by.onlyControlPlane("f:spec", "f:volumeName") {
		delete(Get[Fields](object, "spec"), "volumeName")
	}
	if len(by) > 0 {
		by.dropUnchosen(object, "storageClassName")
	}
}

// volume keeps a claim that its author reserved it for. The binder takes that field over either way,
// so its annotation has to tell.
func volume(object Fields, _ owners) {
	spec := Get[Fields](object, "spec")
	if Get[string](object, "metadata", "annotations", boundByController) != "" {
		delete(spec, "claimRef")
	}
	delete(Get[Fields](spec, "claimRef"), "uid")
	delete(Get[Fields](spec, "claimRef"), "resourceVersion")
}

var generatedSecret = regexp.MustCompile(`-(token|dockercfg)-[a-z0-9]{5}$`)

func serviceAccount(object Fields, by owners) {
	filter(object, "secrets", func(secret Fields) bool {
		if len(by) > 0 {
			return by.chose("f:secrets", itemKey(secret, "name"))
		}
		return !generatedSecret.MatchString(Get[string](secret, "name"))
	})
}

func tokenSecret(object Fields, _ owners) {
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

func namespace(object Fields, _ owners) {
	delete(Get[Fields](object, "metadata", "labels"), "kubernetes.io/metadata.name")
	filter(Get[Fields](object, "spec"), "finalizers", func(finalizer string) bool { return finalizer != "kubernetes" })
}

func job(object Fields, _ owners) {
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

func aggregatedRole(object Fields, _ owners) {
	if object["aggregationRule"] != nil {
		delete(object, "rules")
	}
}

func webhooks(object Fields, by owners) {
	each(object, []string{"webhooks", "*"}, func(webhook Fields) {
		if by.onlyControlPlane("f:webhooks", itemKey(webhook, "name"), "f:clientConfig", "f:caBundle") {
			delete(Get[Fields](webhook, "clientConfig"), "caBundle")
		}
	})
}

func injectedCA(path ...string) func(Fields, owners) {
	var owned []string
	for _, key := range path {
		owned = append(owned, "f:"+key)
	}
	owned = append(owned, "f:caBundle")
	return func(object Fields, by owners) {
		if by.onlyControlPlane(owned...) {
			delete(Get[Fields](object, path...), "caBundle")
		}
	}
}
