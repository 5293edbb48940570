package manifest

import (
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// DigestAnnotation is the annotation that Tideway adds to the files that it encrypts or withholds values from. Applying one brings
// the annotation to the cluster, where it has no meaning, so Sanitize removes it again.
const DigestAnnotation = "tideway.dev/digest"

// UnfinishedAnnotation is on an object that a restore has created and has yet to finish, so that a later run can finish it.
const UnfinishedAnnotation = "tideway.dev/restore-unfinished"

// Sanitize reduces a live object, in place, to the fields that its authors have set to something other than the default.
// The Record holds what a restore needs of the rest, apart from Record.Generated, which the caller sets.
//
// schema holds the defaults of a custom type. It is nil for a built-in type, and if the defaults are not known.
// statusPaths are pointers to parts of the status that the Record keeps, beside the parts in the built-in table.
func Sanitize(object Fields, schema *Schema, statusPaths []string) (LiveFacts, Record) {
	hasHold := Get[string](object, "metadata", "annotations", v1alpha1.HeldByAnnotation) != ""
	dropHold(object)
	managed := managedFieldsOf(object)
	metadata := Get[Fields](object, "metadata")
	labels, annotations := maps.Clone(Get[Fields](metadata, "labels")), maps.Clone(Get[Fields](metadata, "annotations"))
	facts := LiveFacts{Schema: schema, AppliedByFlux: labels[FluxNameLabel] != nil, RestoreUnfinished: annotations[UnfinishedAnnotation] != nil}
	facts.HasHold = hasHold
	managed.recordLastChange(&facts, object)
	record := managed.recordOf(object, statusPaths)
	boundByBinder := typeKey(object) == "v1/PersistentVolume" && annotations[BoundByControllerAnnotation] != nil

	createdAt := Get[string](metadata, "creationTimestamp")
	dropClaimUID(object)
	DropServerFields(object)
	record.Admitted = managed.dropAdmitted(object, schema, createdAt)
	if drop, ok := dropAssignedByKind[typeKey(object)]; ok {
		drop(object, managed)
	}
	argoInstance := managed.dropArgoInstance(object)
	facts.Automated = slices.Concat(argoInstance, managed.dropAutoscaled(object))
	facts.PausedByRestore = managed.dropPause(object)
	managed.dropPin(object)
	DropRequests(object)
	dropBookkeeping(object, managed)

	// Keep a replica count that a person has set through the scale subresource, even if the count is the default.
	spec := Get[Fields](object, "spec")
	replicas := spec["replicas"]
	dropDefaults(object)
	schema.dropDefaults(object)
	if replicas != nil && managed.scaledByHand() {
		spec["replicas"] = replicas
		object["spec"] = spec
	}
	schema.FillRequiredReplicas(object)
	dropEmptyMetadata(metadata)
	managed.recordOwnership(&facts, object)
	if boundByBinder {
		facts.Unowned = append(facts.Unowned, "/spec/claimRef")
	}

	record.Managers = managed.managersOf(object)
	record.LastApplied = lastAppliedOf(object, Get[string](annotations, LastAppliedAnnotation))
	record.Labels, record.Annotations = trackingOf(labels, annotations, argoInstance != nil)
	return facts, record
}

// DropServerFields removes the status, and the metadata that is valid only on the cluster that the object came from.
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

// typeKey returns an object's apiVersion and kind as one string, such as "apps/v1/Deployment". The tables in this package
// are keyed by that string.
func typeKey(object Fields) string {
	return Get[string](object, "apiVersion") + "/" + Get[string](object, "kind")
}

// bookkeepingAnnotations are the annotations in which tools and controllers keep their own state.
var bookkeepingAnnotations = []string{
	DigestAnnotation, UnfinishedAnnotation,
	// The following annotations hold a copy of the object, or its hash.
	LastAppliedAnnotation,
	"kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",

	v1alpha1.ReleaseAnnotation, v1alpha1.AppliedAnnotation, v1alpha1.WavefrontAnnotation,
	v1alpha1.PreviousCommitAnnotation, v1alpha1.PinnedAtAnnotation, v1alpha1.PinnedRefAnnotation, v1alpha1.MovedByAnnotation,
	v1alpha1.PinnedCommitAnnotation,
	ArgoTrackingAnnotation, argoInstallation, "kustomize.toolkit.fluxcd.io/checksum",
	"deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
	"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas",
	"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
	"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
	leaderAnnotation, "endpoints.kubernetes.io/last-change-trigger-time",
	"kubernetes.io/service-account.uid",
	"pv.kubernetes.io/bind-completed", BoundByControllerAnnotation, "pv.kubernetes.io/migrated-to",
	"volume.kubernetes.io/selected-node", storageProvisioner, betaStorageProvisioner, "volume.kubernetes.io/storage-resizer",
	"cni.projectcalico.org/containerID", "cni.projectcalico.org/podIP", "cni.projectcalico.org/podIPs",
	"k8s.v1.cni.cncf.io/network-status", "cloud.google.com/neg-status", "ingress.kubernetes.io/backends",
	"karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version",
	"karpenter.k8s.aws/ec2nodeclass-hash", "karpenter.k8s.aws/ec2nodeclass-hash-version",
	"karpenter.azure.com/aksnodeclass-hash", "karpenter.azure.com/aksnodeclass-hash-version",
	"notified.notifications.argoproj.io",
}

// dropBookkeeping removes the labels, annotations and finalizers that tools and controllers have added for their own use.
func dropBookkeeping(object Fields, managed managedFields) {
	metadata := Get[Fields](object, "metadata")
	dropTrackingLabels(metadata)
	dropPatroniLeader(object)
	maps.DeleteFunc(Get[Fields](metadata, "annotations"), func(key string, _ Value) bool {
		return slices.Contains(bookkeepingAnnotations, key) ||
			!describesStorage(object, key) && managed.setOnlyByControlPlane("f:metadata", "f:annotations", "f:"+key)
	})
	filterList(metadata, "finalizers", func(finalizer string) bool {
		// The API server adds these two finalizers during a deletion.
		if finalizer == "orphan" || finalizer == "foregroundDeletion" {
			return false
		}
		if len(managed) > 0 {
			return managed.finalizerSetByAuthor(finalizer)
		}
		// Without managedFields, only the domain of a finalizer shows that a controller has added it.
		domain, _, _ := strings.Cut(finalizer, "/")
		return !slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "fluxcd.io"}, func(known string) bool {
			return strings.HasSuffix("."+domain, "."+known)
		})
	})
}

// describesStorage reports whether an annotation is a part of a volume or a claim although the control plane has set it.
// The control plane may be a volume's provisioner, and it copies the annotations of a StatefulSet's template to each claim.
func describesStorage(object Fields, key string) bool {
	isFromTemplate := !strings.Contains(key, "kubernetes.io/") || key == "volume.beta.kubernetes.io/storage-class"
	return key == ProvisionedByAnnotation || typeKey(object) == "v1/PersistentVolumeClaim" && isFromTemplate
}

// dropEmptyMetadata removes the labels map and the annotations map if they are empty.
func dropEmptyMetadata(metadata Fields) {
	for _, key := range []string{"annotations", "labels"} {
		if len(Get[Fields](metadata, key)) == 0 {
			delete(metadata, key)
		}
	}
}

// filterList removes from the list parent[key] each item of type T that keep rejects. If no item is left, it removes the
// list as well.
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

// eachMap calls visit for every map at a path. In the path, "*" stands for every item of a list.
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
