package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// These annotations say how a claim has come by its volume.
const (
	// BoundByControllerAnnotation is on a volume or a claim whose binding the volume binder has chosen.
	BoundByControllerAnnotation = "pv.kubernetes.io/bound-by-controller"
	// ProvisionedByAnnotation is on a volume that a provisioner has made.
	ProvisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
	// These two annotations are on a claim for which the binder has asked a provisioner for a volume.
	storageProvisioner     = "volume.kubernetes.io/storage-provisioner"
	betaStorageProvisioner = "volume.beta.kubernetes.io/storage-provisioner"
)

// dropAssignedByKind holds, for each kind, the function that removes the values that the cluster has assigned. Another
// cluster would refuse those values, or has to choose its own. docs/what-is-written.md has the same table.
var dropAssignedByKind = map[string]func(object Fields, managed managedFields){
	"v1/Service":               dropAssignedFromService,
	"v1/Pod":                   dropAssignedFromPod,
	"v1/PersistentVolumeClaim": dropAssignedFromClaim,
	"v1/PersistentVolume":      dropAssignedFromVolume,
	"v1/ServiceAccount":        dropAssignedFromAccount,
	"v1/Secret":                dropIssuedToken,
	"v1/Namespace":             dropAssignedFromNamespace,
	"v1/Node":                  dropAssignedFromNode,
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

func dropAssignedFromNode(object Fields, managed managedFields) {
	managed.dropUnlessAuthored(object, "podCIDR", "podCIDRs", "providerID")
}

// dropAssignedFromService removes the addresses, IP families and node ports that the API server has allocated.
// A headless Service keeps its clusterIP of "None", which only an author can have chosen.
func dropAssignedFromService(object Fields, managed managedFields) {
	spec := Get[Fields](object, "spec")
	headless := spec["clusterIP"] == "None"
	managed.dropUnlessAuthored(object, "clusterIP", "clusterIPs", "ipFamilies", "healthCheckNodePort")
	if headless {
		spec["clusterIP"] = "None"
		delete(spec, "clusterIPs")
	}
	// Without managedFields, any policy other than the default is taken to be the author's.
	if len(managed) > 0 || spec["ipFamilyPolicy"] == "SingleStack" {
		managed.dropUnlessAuthored(object, "ipFamilyPolicy")
	}
	eachMap(spec, []string{"ports", "*"}, func(port Fields) {
		if !managed.setByAuthor("f:spec", "f:ports", itemKey(port, "port", "protocol"), "f:nodePort") {
			delete(port, "nodePort")
		}
	})
}

// tokenVolume matches the name of the volume that the ServiceAccount admission plugin adds to a Pod.
var tokenVolume = regexp.MustCompile(`^kube-api-access-[a-z0-9]{5}$`)

// dropAssignedFromPod removes what the scheduler and the built-in admission plugins add.
func dropAssignedFromPod(object Fields, managed managedFields) {
	spec := Get[Fields](object, "spec")
	managed.dropUnlessAuthored(object, "nodeName", "priority", "preemptionPolicy", "overhead")
	// The API server refuses to create a Pod that has ephemeral containers.
	delete(spec, "ephemeralContainers")
	if len(managed) > 0 {
		managed.dropUnlessAuthored(object, "imagePullSecrets")
		maps.DeleteFunc(Get[Fields](object, "metadata", "labels"), func(key string, _ Value) bool {
			return strings.HasPrefix(key, "topology.kubernetes.io/") && !managed.setByAuthor("f:metadata", "f:labels", "f:"+key)
		})
	}
	if spec["serviceAccountName"] == "default" {
		managed.dropUnlessAuthored(object, "serviceAccountName", "serviceAccount")
	}

	isAuthored := func(volume Fields) bool {
		return !tokenVolume.MatchString(Get[string](volume, "name")) ||
			managed.setByAuthor("f:spec", "f:volumes", itemKey(volume, "name"))
	}
	filterList(spec, "volumes", isAuthored)
	for _, containers := range []string{"containers", "initContainers"} {
		eachMap(spec, []string{containers, "*"}, func(container Fields) { filterList(container, "volumeMounts", isAuthored) })
	}
	filterList(spec, "tolerations", func(toleration Fields) bool { return !isDefaultToleration(toleration) })
}

// isDefaultToleration recognizes the two tolerations that the DefaultTolerationSeconds admission plugin adds to a Pod.
func isDefaultToleration(t Fields) bool {
	return (t["key"] == "node.kubernetes.io/not-ready" || t["key"] == "node.kubernetes.io/unreachable") &&
		t["operator"] == "Exists" && t["effect"] == "NoExecute" && t["tolerationSeconds"] == int64(300)
}

// dropAssignedFromClaim removes the volume that the binder has chosen for a PersistentVolumeClaim, and the default
// storage class that admission has filled in.
func dropAssignedFromClaim(object Fields, managed managedFields) {
	boundByBinder := Get[string](object, "metadata", "annotations", BoundByControllerAnnotation) != ""
	if boundByBinder || managed.setOnlyByControlPlane("f:spec", "f:volumeName") {
		delete(Get[Fields](object, "spec"), "volumeName")
	}
	if len(managed) > 0 {
		managed.dropUnlessAuthored(object, "storageClassName")
	}
}

// dropAssignedFromVolume removes the resourceVersion from a PersistentVolume's claimRef. The claim's name stays, whoever
// has set it: without the name, another cluster would give the volume to any claim that fits.
func dropAssignedFromVolume(object Fields, _ managedFields) {
	delete(Get[Fields](object, "spec", "claimRef"), "resourceVersion")
}

// dropClaimUID removes the claim's UID from a live PersistentVolume, so that the volume binds to the claim of that name
// on another cluster. A released volume keeps the UID, because a new claim of the same name never had the volume. The
// exception is a volume that is to be deleted, since the UID would have another cluster delete the volume's disk.
func dropClaimUID(object Fields) {
	if typeKey(object) != "v1/PersistentVolume" {
		return
	}
	spec := Get[Fields](object, "spec")
	isKeptAfterRelease := Get[string](object, "status", "phase") == "Released" && spec["persistentVolumeReclaimPolicy"] == "Retain"
	if !isKeptAfterRelease {
		delete(Get[Fields](spec, "claimRef"), "uid")
	}
}

// generatedSecret matches the names of the Secrets that Kubernetes and OpenShift generate for a ServiceAccount.
var generatedSecret = regexp.MustCompile(`-(token|dockercfg)-[a-z0-9]{5}$`)

// dropAssignedFromAccount removes the generated Secrets from a ServiceAccount's lists.
func dropAssignedFromAccount(object Fields, managed managedFields) {
	dropGeneratedPullSecrets(object)
	filterList(object, "secrets", func(secret Fields) bool {
		if len(managed) > 0 {
			return managed.setByAuthor("f:secrets", itemKey(secret, "name"))
		}
		return !generatedSecret.MatchString(Get[string](secret, "name"))
	})
}

// dropIssuedToken removes what the token controller has written into the Secret of a ServiceAccount token.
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

// dropAssignedFromNamespace removes the label and the finalizer that the API server gives every Namespace, and what OpenShift adds.
func dropAssignedFromNamespace(object Fields, managed managedFields) {
	dropOpenShiftAllocations(object, managed)
	delete(Get[Fields](object, "metadata", "labels"), "kubernetes.io/metadata.name")
	filterList(Get[Fields](object, "spec"), "finalizers", func(finalizer string) bool { return finalizer != "kubernetes" })
}

// dropGeneratedJobSelector removes the selector and the labels that the API server generates from a Job's UID and name.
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

// dropAggregatedRules removes the rules of an aggregated ClusterRole, which a controller copies from other ClusterRoles.
func dropAggregatedRules(object Fields, _ managedFields) {
	if object["aggregationRule"] != nil {
		delete(object, "rules")
	}
}

// dropInjectedWebhookCAs removes each webhook's caBundle if only a CA injector, such as cert-manager's, has set it.
func dropInjectedWebhookCAs(object Fields, managed managedFields) {
	eachMap(object, []string{"webhooks", "*"}, func(webhook Fields) {
		if managed.setOnlyByControlPlane("f:webhooks", itemKey(webhook, "name"), "f:clientConfig", "f:caBundle") {
			delete(Get[Fields](webhook, "clientConfig"), "caBundle")
		}
	})
}

// injectedCADropper returns a function that removes the caBundle under path if only a CA injector has set it.
func injectedCADropper(path ...string) func(Fields, managedFields) {
	var owned []string
	for _, key := range path {
		owned = append(owned, "f:"+key)
	}
	owned = append(owned, "f:caBundle")
	return func(object Fields, managed managedFields) {
		if managed.setOnlyByControlPlane(owned...) {
			delete(Get[Fields](object, path...), "caBundle")
		}
	}
}
