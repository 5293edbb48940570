package folder

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

var scaledObjectKind = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}

// isIdledByKEDA reports whether a workload has been scaled to zero, and the folder has a ScaledObject for the workload.
// managedFields does not say who has written a zero, so only the ScaledObject shows that the zero is an autoscaler's.
func (f Folder) isIdledByKEDA(live *LiveObject) bool {
	if !live.Object.ScaledToZero() {
		return false
	}
	scalesObject := func(doc *indexedDocument) bool {
		// A document that cannot be read names no workload.
		fields, _, _ := f.readDocument(doc)
		target := manifest.Get[manifest.Fields](fields, "spec", "scaleTargetRef")
		return target["name"] == live.Object.Name && cmp.Or(manifest.Get[string](target, "kind"), "Deployment") == live.Type.Kind
	}
	for id, docs := range f.Index.byIdentity {
		if id.GroupKind == scaledObjectKind && (id.Namespace == "" || id.Namespace == live.Object.Namespace) && slices.ContainsFunc(docs, scalesObject) {
			return true
		}
	}
	return false
}

// mayBeAutoscaled reports whether a change scales a workload to zero from a count that an autoscaler had set.
func (c Change) mayBeAutoscaled() bool {
	return c.Object.ScaledToZero() && c.Before != nil && slices.Contains(c.Before.Automated, manifest.ReplicasPointer)
}
