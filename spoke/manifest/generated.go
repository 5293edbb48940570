package manifest

import (
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// Generated reports whether a live object was created by the cluster or by a controller, and not by a person. A Secret can
// be judged from its metadata alone, so its data need not be fetched.
func Generated(object Fields) bool {
	metadata := Get[Fields](object, "metadata")
	controlled := false
	eachMap(metadata, []string{"ownerReferences", "*"}, func(ref Fields) {
		if ref["controller"] == true {
			controlled = true
		}
	})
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
		return helmRelease || object["type"] == "helm.sh/release.v1" ||
			Get[string](metadata, "annotations", "kubernetes.io/service-account.name") != ""
	case "v1/ServiceAccount":
		return name == "default" && !customised(object)
	case "v1/PersistentVolume":
		return Get[string](metadata, "annotations", "pv.kubernetes.io/provisioned-by") != ""
	default:
		return false
	}
}

// madeByControlPlane reports whether the control plane has written an object's content, and nobody else has.
//
// An object that a person has created with only a name has no entry for that person. So it is not enough that the
// control plane has added a status to the object, or a token to a ServiceAccount's secrets.
func (all managedFields) madeByControlPlane() bool {
	hasAuthor := slices.ContainsFunc(all, func(o managerEntry) bool { return !o.isControlPlane() && o.subresource != "status" })
	if hasAuthor {
		return false
	}
	return slices.ContainsFunc(all, func(o managerEntry) bool { return o.subresource == "" && !o.owns("f:secrets") })
}

// customised reports whether a ServiceAccount has anything that Kubernetes does not put in a default ServiceAccount.
func customised(account Fields) bool {
	return account["imagePullSecrets"] != nil || account["automountServiceAccountToken"] != nil ||
		len(Get[Fields](account, "metadata", "annotations"))+len(Get[Fields](account, "metadata", "labels")) > 0
}
