package restore

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

// isApproval reports whether a kind is one of the two approvals of Tideway's own hub.
func isApproval(kind schema.GroupKind) bool {
	return kind.Group == v1alpha1.GroupVersion.Group && (kind.Kind == "RolloutApproval" || kind.Kind == "ReleaseApproval")
}

// holdApproval returns the overrides with which the hub's admission accepts an approval in the name of whoever gave it.
func holdApproval() overrides {
	return overrides{annotationPointer(v1alpha1.RestoredAnnotation): "true"}
}

// approvalSlot returns the slot of an approval. The newest of a revision's rejections and retries decides, and a folder does
// not say which that was. The retries go first, so that a restore never lifts a rejection.
func approvalSlot(o export.FolderObject) slot {
	if manifest.Get[string](o.Fields(), "spec", "action") == string(v1alpha1.ActionRetry) {
		return usualSlot
	}
	return irreplaceableSlot
}
