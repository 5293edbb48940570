package manifest

import (
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// Origin says who has created a live object, and what that means for a mirror.
type Origin struct {
	// Generated is true if the cluster or a controller has created the object, and not a person.
	Generated bool
	// Runtime is true for a generated object that is known to be of no use outside its running cluster, such as a heartbeat.
	Runtime bool
	// NeverMirrored is true for a runtime object that no rule can select, because applying a copy of it would do harm.
	NeverMirrored bool
	// Irreplaceable is true for a generated object that no controller can make again, such as a password or a disk.
	Irreplaceable bool
	// ProvisionedVolume is true for a PersistentVolume that a provisioner has made. Applying such a volume would attach
	// its disk, and deleting the volume afterwards would delete the disk.
	ProvisionedVolume bool
	// Confidential is true for an object that holds secret values although its type usually does not.
	Confidential bool
}

// ExternalNameAnnotation holds the id of the outside resource that a Crossplane object stands for.
const ExternalNameAnnotation = "crossplane.io/external-name"

// compositeLabel names the composite resource of Crossplane that an object belongs to.
const compositeLabel = "crossplane.io/composite"

// OriginOf returns the Origin of a live object. A Secret can be judged from its metadata alone, so its data need not be fetched.
func OriginOf(object Fields) Origin {
	id, _ := IdentityOf(object)
	labels := Get[Fields](object, "metadata", "labels")
	annotations := Get[Fields](object, "metadata", "annotations")
	managed := managedFieldsOf(object)
	generated := managed.madeByController(object) || managed.madeByControlPlane()
	isHelmRecord := IsHelmRecord(id, Get[string](labels, "owner"))

	switch kind := typeKey(object); {
	case isAuthorsWebhook(object):
		return Origin{Generated: true, Runtime: true, NeverMirrored: true}
	case isRuntimeObject(object, managed):
		return Origin{Generated: true, Runtime: true, Confidential: isHelmRecord}
	case isHelmRecord:
		return Origin{Generated: true, Irreplaceable: true, Confidential: true}
	case kind == "v1/Secret" && isRemadeSecret(object):
		return Origin{Generated: generated || isToken(annotations) && !managed.appliedByTool()}
	case kind == "v1/Secret":
		return Origin{Generated: generated, Irreplaceable: generated && len(Get[List](object, "metadata", "ownerReferences")) > 0}
	case kind == "v1/ConfigMap":
		return Origin{Generated: generated || labels[v1alpha1.InventoryLabel] != nil || slices.Contains(rootCAConfigMaps, id.Name)}
	case kind == "v1/Endpoints":
		// Patroni and older leader elections keep their locks in Endpoints.
		return Origin{Generated: generated || annotations["renewTime"] != nil || annotations[leaderAnnotation] != nil}
	case kind == "v1/ServiceAccount":
		isUntouched := (id.Name == "default" || IsControlPlaneAccount(id.Namespace, id.Name)) && !customised(object)
		return Origin{Generated: generated || isUntouched, Runtime: isUntouched && len(generatedPullSecrets(object)) > 0}
	case kind == "v1/PersistentVolume" && annotations[ProvisionedByAnnotation] != nil:
		return Origin{Generated: true, Irreplaceable: true, ProvisionedVolume: true}
	case kind == "v1/PersistentVolumeClaim":
		// The claim of an ephemeral volume ends with its Pod.
		return Origin{Generated: generated, Irreplaceable: generated && controllerKind(object) != "Pod"}
	case kind == "apiextensions.k8s.io/v1/CustomResourceDefinition":
		// Crossplane makes its definitions again, but only long after the restore has needed them.
		return Origin{Generated: generated, Irreplaceable: generated}
	default:
		standsForOutsideResource := annotations[ExternalNameAnnotation] != nil || IsClusterAPI(object) || IsComposite(object)
		return Origin{Generated: generated, Irreplaceable: generated && standsForOutsideResource}
	}
}

// rootCAConfigMaps are the ConfigMaps in which Kubernetes, OpenShift and Istio publish their CA in every namespace.
var rootCAConfigMaps = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}

// IsHelmRecord reports whether an object is the Secret or ConfigMap in which Helm keeps one revision of a release.
// owner is the value of the object's label "owner".
func IsHelmRecord(id Identity, owner string) bool {
	return id.Group == "" && (id.Kind == "Secret" || id.Kind == "ConfigMap") && owner == "helm" && strings.HasPrefix(id.Name, "sh.helm.release.")
}

// IsClusterAPI reports whether an object belongs to Cluster API or to one of its providers.
func IsClusterAPI(object Fields) bool {
	return strings.Contains("."+Get[string](object, "apiVersion"), ".cluster.x-k8s.io/")
}

// IsComposite reports whether an object is a composite resource of Crossplane, or a claim for one.
func IsComposite(object Fields) bool {
	spec := Get[Fields](object, "spec")
	return Get[string](object, "metadata", "labels", compositeLabel) != "" ||
		spec["crossplane"] != nil || spec["compositionRef"] != nil || spec["compositeDeletePolicy"] != nil
}

// secretMakers are the kinds, as "Kind.group", whose controllers make their Secrets again from a source that survives
// the cluster. docs/what-is-written.md has the same table.
var secretMakers = []string{
	"ExternalSecret.external-secrets.io", "ExternalSecret.kubernetes-client.io", "SealedSecret.bitnami.com",
	"SopsSecret.isindir.github.com", "OnePasswordItem.onepassword.com",
	"VaultStaticSecret.secrets.hashicorp.com", "VaultDynamicSecret.secrets.hashicorp.com", "VaultPKISecret.secrets.hashicorp.com",
	"Prometheus.monitoring.coreos.com", "PrometheusAgent.monitoring.coreos.com", "Alertmanager.monitoring.coreos.com",
	"ThanosRuler.monitoring.coreos.com",
}

// isRemadeSecret reports whether a controller makes a Secret again on another cluster.
func isRemadeSecret(secret Fields) (remade bool) {
	eachMap(secret, []string{"metadata", "ownerReferences", "*"}, func(ref Fields) {
		group, _, _ := strings.Cut(Get[string](ref, "apiVersion"), "/")
		remade = remade || slices.Contains(secretMakers, Get[string](ref, "kind")+"."+group)
	})
	return remade || isToken(Get[Fields](secret, "metadata", "annotations"))
}

// isToken reports whether a Secret's annotations show that Kubernetes or OpenShift fills it with a ServiceAccount's token.
func isToken(annotations Fields) bool {
	return annotations["kubernetes.io/service-account.name"] != nil || annotations[pullSecretAnnotation] != nil
}

// controllerRef returns the reference to an object's controlling owner, or nil.
func controllerRef(object Fields) (found Fields) {
	eachMap(object, []string{"metadata", "ownerReferences", "*"}, func(ref Fields) {
		if ref["controller"] == true {
			found = ref
		}
	})
	return found
}

func controllerKind(object Fields) string { return Get[string](controllerRef(object), "kind") }

// madeByController reports whether an object was written by the controller of its controlling owner. That is not so if
// a controller has adopted an object that someone else has written, as Cluster API does.
func (all managedFields) madeByController(object Fields) bool {
	ref := controllerRef(object)
	if ref == nil {
		return false
	}
	if all.appliedByTool() {
		return false
	}
	controller := all.ownerSetBy(ref)
	main := all.mainWriter()
	if controller == "" || main < 0 || all[main].isControlPlane() {
		return true
	}
	// The controller has written the object if it owns as many fields as any other manager.
	size := 0
	for _, o := range all {
		if o.manager == controller && o.subresource == "" {
			size += o.contentSize()
		}
	}
	return size >= all[main].contentSize()
}

func (all managedFields) appliedByTool() bool {
	return slices.ContainsFunc(all, managerEntry.isApplyTool)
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

// customised reports whether a ServiceAccount has anything that Kubernetes and OpenShift do not put in the accounts that they create.
func customised(account Fields) bool {
	account = Copy(account)
	dropGeneratedPullSecrets(account)
	return account["imagePullSecrets"] != nil || account["automountServiceAccountToken"] != nil ||
		len(Get[Fields](account, "metadata", "annotations"))+len(Get[Fields](account, "metadata", "labels")) > 0
}
