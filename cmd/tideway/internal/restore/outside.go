package restore

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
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
	case deliversElsewhere(kind, object):
		pause = pauseOfDeliverer(kind)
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

// deliversElsewhere reports whether an object is a Kustomization, a HelmRelease or an Application for another cluster.
func deliversElsewhere(kind schema.GroupKind, object manifest.Fields) bool {
	spec := manifest.Get[manifest.Fields](object, "spec")
	if kind == applicationKind {
		return isRemoteDestination(manifest.Get[manifest.Fields](spec, "destination"))
	}
	return (kind == kustomizationKind || kind == helmReleaseKind) && spec["kubeConfig"] != nil
}

// isRemoteDestination reports whether the destination of an Application may be another cluster than Argo CD's own.
func isRemoteDestination(destination manifest.Fields) bool {
	server, name := manifest.Get[string](destination, "server"), manifest.Get[string](destination, "name")
	return server != "" && !strings.HasPrefix(server, "https://kubernetes.default.svc") || name != "" && name != "in-cluster"
}

// pauseOfDeliverer returns the fields that keep a Kustomization, a HelmRelease or an Application from applying anything.
func pauseOfDeliverer(kind schema.GroupKind) overrides {
	if kind == applicationKind {
		return overrides{annotationPointer("argocd.argoproj.io/skip-reconcile"): "true"}
	}
	return overrides{"/spec/suspend": true}
}

// cannotBePaused reports whether an object controls outside resources, and has no way to be told not to.
func cannotBePaused(o export.FolderObject) bool {
	switch o.GroupKind.String() {
	case "Terraform.infra.contrib.fluxcd.io", "Stack.pulumi.com":
		return true
	case "ApplicationSet.argoproj.io":
		return isRemoteDestination(manifest.Get[manifest.Fields](o.Fields(), "spec", "template", "spec", "destination"))
	default:
		return strings.HasSuffix(o.Group, ".cnrm.cloud.google.com") && !strings.HasSuffix(o.Group, "core.cnrm.cloud.google.com")
	}
}

func controlsOutsideResource(o export.FolderObject) bool {
	return !order.IsBuiltIn(o.GroupKind) && (cannotBePaused(o) || len(pauseOf(o.GroupKind, o.Fields())) > 0)
}

// unsafeDeliverers returns the deliverers that would apply an object which controls an outside resource, and which the
// restore does not create paused. A deliverer's namespace is "" if the object's marks do not give it.
func (p *Plan) unsafeDeliverers(folder objectSet) sets.Set[manifest.Identity] {
	restored := sets.New[manifest.Identity]()
	for _, s := range p.Steps {
		if s.Action != Skip && s.Action != Fail {
			restored.Insert(s.object.Identity)
		}
	}
	unsafe := sets.New[manifest.Identity]()
	for id, o := range folder {
		if deliverer := delivererOf(o.Record); deliverer.Name != "" && !restored.Has(id) && controlsOutsideResource(o) {
			unsafe.Insert(deliverer)
		}
	}
	return unsafe
}

// pauseOfStep is pauseOf for a step's object. It also pauses the unsafe deliverers, and finds the pause that a deliverer has already.
func pauseOfStep(s *Step, unsafeDeliverers sets.Set[manifest.Identity]) overrides {
	id, fields := s.object.Identity, s.object.Fields()
	isUnsafe := unsafeDeliverers.HasAny(id, manifest.Identity{GroupKind: id.GroupKind, Name: id.Name})
	if isDeliverer(id.GroupKind) && (isUnsafe || s.wasPaused) && manifest.LookUp(fields, "/spec/suspend") != true {
		return pauseOfDeliverer(id.GroupKind)
	}
	return pauseOf(id.GroupKind, fields)
}
