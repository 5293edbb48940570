package manifest

import (
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// Generated reports whether a live object was made by the cluster or by a controller, and not by a person.
// It reads the metadata alone for a Secret.
func Generated(object Fields) bool {
	metadata := Get[Fields](object, "metadata")
	controlled := false
	eachMap(metadata, []string{"ownerReferences", "*"}, func(ref Fields) { controlled = controlled || ref["controller"] == true })
	if controlled || managedFieldsOf(object).madeByControlPlane() {
		return true
	}

	name := Get[string](metadata, "name")
	helmRelease := strings.HasPrefix(name, "sh.helm.release.") && Get[string](metadata, "labels", "owner") == "helm"
	switch typeKey(object) {
	case "v1/ConfigMap":
		return helmRelease || Get[string](metadata, "labels", v1alpha1.InventoryLabel) != "" ||
			slices.Contains([]string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}, name)
	case "v1/Secret":
		return helmRelease || object["type"] == "helm.sh/release.v1" || Get[string](metadata, "annotations", "kubernetes.io/service-account.name") != ""
	case "v1/ServiceAccount":
		return name == "default" && !customised(object)
	case "v1/PersistentVolume":
		return Get[string](metadata, "annotations", "pv.kubernetes.io/provisioned-by") != ""
	default:
		return false
	}
}

// madeByControlPlane reports whether nobody else has set a field. An object that a person created with nothing but
// a name has no entry of theirs, so a status or a token that was added to it does not count.
func (all managedFields) madeByControlPlane() bool {
	return !slices.ContainsFunc(all, func(o managerEntry) bool { return !o.isControlPlane() && o.subresource != "status" }) &&
		slices.ContainsFunc(all, func(o managerEntry) bool { return o.subresource == "" && !o.owns("f:secrets") })
}

// customised reports whether somebody has added to a ServiceAccount.
func customised(account Fields) bool {
	return account["imagePullSecrets"] != nil || account["automountServiceAccountToken"] != nil ||
		len(Get[Fields](account, "metadata", "annotations"))+len(Get[Fields](account, "metadata", "labels")) > 0
}
