package manifest

import (
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// DigestAnnotation marks an encrypted file as Tideway's. A restore brings it to the cluster, where it means nothing.
const DigestAnnotation = "tideway.dev/digest"

// Sanitize leaves of a live object what its authors wrote, less what holds its default. It changes object in place.
// The schema is that of a custom type, where it is known.
func Sanitize(object Fields, schema *Schema) Facts {
	owners := managedFieldsOf(object)
	metadata := Get[Fields](object, "metadata")
	facts := Facts{Schema: schema, Flux: Get[string](metadata, "labels", fluxLabel) != ""}
	owners.recordLastChange(&facts, object)

	DropServerFields(object)
	if drop, ok := dropAssignedByKind[typeKey(object)]; ok {
		drop(object, owners)
	}
	facts.Automated = append(owners.dropArgoInstance(object), owners.dropAutoscaled(object)...)
	owners.dropPin(object)
	dropBookkeeping(metadata, owners)

	// A person who scales to the default has still made a change.
	spec := Get[Fields](object, "spec")
	replicas, scaled := spec["replicas"], owners.scaledByHand()
	dropDefaults(object)
	schema.dropDefaults(object)
	if scaled && replicas != nil {
		spec["replicas"], object["spec"] = replicas, spec
	}
	dropEmptyMetadata(metadata)
	facts.Unowned = owners.unowned(object)
	return facts
}

// DropServerFields removes the status, and the metadata that belongs to one cluster's copy of an object.
func DropServerFields(object Fields) {
	delete(object, "status")
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(Get[Fields](object, "metadata"), key)
	}
}

// dropDefaults removes the fields of a built-in kind that hold the server's default.
func dropDefaults(object Fields) {
	for _, d := range builtinDefaults[typeKey(object)] {
		d.drop(object)
	}
}

// typeKey returns a key of the tables, such as "apps/v1/Deployment".
func typeKey(object Fields) string {
	return Get[string](object, "apiVersion") + "/" + Get[string](object, "kind")
}

// bookkeepingAnnotations are annotations that tools and controllers keep for themselves.
var bookkeepingAnnotations = []string{
	DigestAnnotation,
	// These hold a copy of the object.
	"kubectl.kubernetes.io/last-applied-configuration",
	"kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",

	v1alpha1.ReleaseAnnotation, v1alpha1.AppliedAnnotation, v1alpha1.WavefrontAnnotation, v1alpha1.PreviousCommitAnnotation, v1alpha1.PinnedAtAnnotation,
	argoTracking, "argocd.argoproj.io/installation-id", "argocd.argoproj.io/refresh",
	"kustomize.toolkit.fluxcd.io/checksum", "reconcile.fluxcd.io/requestedAt",
	"deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
	"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas",
	"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
	"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
	"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/last-change-trigger-time",
	"kubernetes.io/service-account.uid",
	"pv.kubernetes.io/bind-completed", boundByController, "pv.kubernetes.io/migrated-to",
	"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner",
	"volume.beta.kubernetes.io/storage-provisioner", "volume.kubernetes.io/storage-resizer",
	"cni.projectcalico.org/containerID", "cni.projectcalico.org/podIP", "cni.projectcalico.org/podIPs",
	"k8s.v1.cni.cncf.io/network-status", "cloud.google.com/neg-status",
}

func dropBookkeeping(metadata Fields, owners managedFields) {
	dropTrackingLabels(metadata)
	maps.DeleteFunc(Get[Fields](metadata, "annotations"), func(key string, _ Value) bool {
		return slices.Contains(bookkeepingAnnotations, key) || owners.setOnlyByControlPlane("f:metadata", "f:annotations", "f:"+key)
	})
	filterList(metadata, "finalizers", func(finalizer string) bool {
		if finalizer == "orphan" || finalizer == "foregroundDeletion" {
			return false
		}
		if len(owners) > 0 {
			return owners.finalizerSetByAuthor(finalizer)
		}
		domain, _, _ := strings.Cut(finalizer, "/")
		return !slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "fluxcd.io"}, func(known string) bool {
			return strings.HasSuffix("."+domain, "."+known)
		})
	})
}

func dropEmptyMetadata(metadata Fields) {
	for _, key := range []string{"annotations", "labels"} {
		if len(Get[Fields](metadata, key)) == 0 {
			delete(metadata, key)
		}
	}
}

// filterList keeps the items of a list that keep accepts, and removes the list if that empties it.
func filterList[T any](parent Fields, key string, keep func(T) bool) {
	list := Get[List](parent, key)
	if len(list) == 0 {
		return
	}
	list = slices.DeleteFunc(list, func(item Value) bool {
		typed, ok := item.(T)
		return ok && !keep(typed)
	})
	parent[key] = list
	if len(list) == 0 {
		delete(parent, key)
	}
}

// eachMap calls visit for every map at a path, in which "*" stands for the items of a list.
func eachMap(value Value, path []string, visit func(Fields)) {
	fields, isMap := value.(Fields)
	if len(path) == 0 {
		if isMap {
			visit(fields)
		}
		return
	}
	key, rest := path[0], path[1:]
	if key != "*" {
		eachMap(fields[key], rest, visit)
		return
	}
	list, _ := value.(List)
	for _, item := range list {
		eachMap(item, rest, visit)
	}
}
