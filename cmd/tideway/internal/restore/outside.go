package restore

import (
	"maps"
	"slices"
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
	case applicationSetKind.String():
		return isRemoteDestination(manifest.Get[manifest.Fields](o.Fields(), "spec", "template", "spec", "destination"))
	default:
		return strings.HasSuffix(o.Group, ".cnrm.cloud.google.com") && !strings.HasSuffix(o.Group, "core.cnrm.cloud.google.com")
	}
}

func controlsOutsideResource(o export.FolderObject) bool {
	return !order.IsBuiltIn(o.GroupKind) && (cannotBePaused(o) || len(pauseOf(o.GroupKind, o.Fields())) > 0)
}

// delivererSet holds deliverers. The namespace of an Application is "" if the marks on its objects do not give it.
type delivererSet sets.Set[manifest.Identity]

func (d delivererSet) has(id manifest.Identity) bool {
	return sets.Set[manifest.Identity](d).HasAny(id, manifest.Identity{GroupKind: id.GroupKind, Name: id.Name})
}

// unsafeDeliverers returns the deliverers that would put an outside resource under the new cluster's control. Such a deliverer
// applies an object that needs a pause, and either creates that object or sets the fields of its pause. An unsafe deliverer
// needs a pause itself, so its own deliverer may be unsafe in turn.
func (p *Plan) unsafeDeliverers(folder objectSet) delivererSet {
	restored := sets.New[manifest.Identity]()
	for _, s := range p.Steps {
		if s.Action != Skip && s.Action != Fail {
			restored.Insert(s.object.Identity)
		}
	}
	unsafe := delivererSet{}
	for known := -1; known < len(unsafe); {
		known = len(unsafe)
		// An ApplicationSet's Applications are generated, so the folder does not say which set has made an Application.
		if unsafe.hasGeneratedApplication(folder) {
			for _, set := range folder.ofKind(applicationSetKind) {
				unsafe[set.Identity] = sets.Empty{}
				restored.Delete(set.Identity)
			}
		}
		for id, o := range folder {
			deliverer := delivererOf(o.Record)
			if deliverer.Name == "" || !unsafe.has(id) && !controlsOutsideResource(o) {
				continue
			}
			if !restored.Has(id) || setsItsPause(o, unsafe) {
				unsafe[deliverer] = sets.Empty{}
			}
		}
	}
	return unsafe
}

// hasGeneratedApplication reports whether the set has an Application that a folder lacks.
func (d delivererSet) hasGeneratedApplication(folder objectSet) bool {
	for id := range d {
		if id.GroupKind == applicationKind && folder.deliverer(id).Name == "" {
			return true
		}
	}
	return false
}

// setsItsPause reports whether a document has its own value for a field of its pause, such as "suspend: false".
// Applying that document ends the pause.
func setsItsPause(o export.FolderObject, unsafe delivererSet) bool {
	fields := o.Fields()
	isSet := func(pointer string) bool { return manifest.LookUp(fields, pointer) != nil }
	return slices.ContainsFunc(pauseOfStep(&Step{object: o}, unsafe).pointers(), isSet)
}

// pauseOfStep is pauseOf for a step's object. It also pauses the unsafe deliverers, and finds the pause that a deliverer has already.
func pauseOfStep(s *Step, unsafe delivererSet) overrides {
	id, fields := s.object.Identity, s.object.Fields()
	if isDeliverer(id.GroupKind) && id.GroupKind != applicationSetKind && (unsafe.has(id) || s.wasPaused) && manifest.LookUp(fields, "/spec/suspend") != true {
		return pauseOfDeliverer(id.GroupKind)
	}
	return pauseOf(id.GroupKind, fields)
}
