package restore

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// pauseOf returns the fields that keep an object's controller from changing the outside resource that the object stands for.
// It returns none for any other object, and none that the object has already. docs/restoring.md has the same table.
func pauseOf(kind schema.GroupKind, object manifest.Fields) overrides {
	var pause overrides
	switch {
	case order.IsBuiltIn(kind):
	case kind == schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}:
		pause = overrides{annotationPointer("cluster.x-k8s.io/paused"): "true", "/spec/paused": true}
	case manifest.IsClusterAPI(object):
		pause = overrides{annotationPointer("cluster.x-k8s.io/paused"): "true"}
	case isCrossplane(object):
		pause = overrides{annotationPointer("crossplane.io/paused"): "true"}
	case strings.HasSuffix(kind.Group, ".services.k8s.aws"):
		pause = overrides{annotationPointer("services.k8s.aws/read-only"): "true"}
	case strings.HasSuffix(kind.Group, ".azure.com") && manifest.Get[string](object, "spec", "azureName") != "":
		pause = overrides{annotationPointer("serviceoperator.azure.com/reconcile-policy"): "skip"}
	}
	maps.DeleteFunc(pause, func(pointer string, value manifest.Value) bool { return manifest.LookUp(object, pointer) == value })
	return pause
}

// isCrossplane reports whether an object is one of Crossplane's managed resources, composite resources or claims.
func isCrossplane(object manifest.Fields) bool {
	return manifest.Get[string](object, "metadata", "annotations", manifest.ExternalNameAnnotation) != "" ||
		manifest.Get[manifest.Value](object, "spec", "forProvider") != nil || manifest.IsComposite(object)
}

// cannotBePaused reports whether the objects of a kind control outside resources, and have no way to be told not to.
func cannotBePaused(kind schema.GroupKind) bool {
	isConfigConnector := strings.HasSuffix(kind.Group, ".cnrm.cloud.google.com") && !strings.HasSuffix(kind.Group, "core.cnrm.cloud.google.com")
	return isConfigConnector || kind.String() == "Terraform.infra.contrib.fluxcd.io" || kind.String() == "Stack.pulumi.com"
}
