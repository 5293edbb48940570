package manifest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// mostlyGeneratedKinds are the kinds of which controllers create nearly all objects, and whose Origin depends only on the metadata.
var mostlyGeneratedKinds = []schema.GroupKind{
	{Kind: "Pod"}, {Kind: "Endpoints"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "discovery.k8s.io", Kind: "EndpointSlice"},
}

// IsMostlyGenerated reports whether controllers create nearly all objects of a kind, and IsDisposable can tell which ones.
func IsMostlyGenerated(kind schema.GroupKind) bool {
	return slices.Contains(mostlyGeneratedKinds, kind)
}

// Disposable reports whether a controller has created the object and would create it again, and nothing else is special about it.
func (o Origin) Disposable() bool { return o == Origin{Generated: true} }

// IsDisposable is Origin.Disposable for an object of a mostly generated kind, of which only the metadata is at hand.
func IsDisposable(kind schema.GroupVersionKind, metadata *metav1.ObjectMeta) bool {
	if isPlainControlPlaneWork(metadata) {
		return true
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(metadata)
	return err == nil && OriginOf(Fields{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": fields}).Disposable()
}

// isPlainControlPlaneWork recognizes the usual Pod without decoding its managedFields, which would take most of the time.
func isPlainControlPlaneWork(metadata *metav1.ObjectMeta) bool {
	hasOtherWriter := slices.ContainsFunc(metadata.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && !slices.Contains(controlPlaneManagers, entry.Manager)
	})
	isCrossplanes := metav1.HasAnnotation(*metadata, ExternalNameAnnotation) || metav1.HasLabel(*metadata, compositeLabel)
	return metav1.GetControllerOfNoCopy(metadata) != nil && !hasOtherWriter && !isCrossplanes
}
