package manifest

import (
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

const fluxManager = "kustomize-controller"

// These labels and annotations name the Kustomization, the HelmRelease or the Argo CD Application that applies an object.
const (
	FluxNameLabel             = "kustomize.toolkit.fluxcd.io/name"
	FluxNamespaceLabel        = "kustomize.toolkit.fluxcd.io/namespace"
	HelmReleaseNameLabel      = "helm.toolkit.fluxcd.io/name"
	HelmReleaseNamespaceLabel = "helm.toolkit.fluxcd.io/namespace"
	ArgoTrackingAnnotation    = "argocd.argoproj.io/tracking-id"
	ArgoInstanceLabel         = "argocd.argoproj.io/instance"
	// InstanceLabel is Argo CD's only on some objects. See dropArgoInstance.
	InstanceLabel    = "app.kubernetes.io/instance"
	argoInstallation = "argocd.argoproj.io/installation-id"
)

// toolLabels are the labels that Flux, Argo CD and kubectl add to the objects that they apply, in order to find those
// objects again. The labels are not part of the author's manifest.
var toolLabels = []string{
	FluxNameLabel, FluxNamespaceLabel, HelmReleaseNameLabel, HelmReleaseNamespaceLabel, ArgoInstanceLabel, "applyset.kubernetes.io/part-of",
}

// trackingLabels are the toolLabels and the labels of Blueprints, which adopt restored objects by themselves.
var trackingLabels = append([]string{v1alpha1.BlueprintLabel, v1alpha1.BlueprintNamespaceLabel}, toolLabels...)

// trackingOf returns the labels and the annotations by which tools track an object, for the object's Record.
func trackingOf(labels, annotations Fields, byInstanceLabel bool) (trackedLabels, trackedAnnotations map[string]string) {
	keys := toolLabels
	if byInstanceLabel {
		keys = append(slices.Clip(keys), InstanceLabel)
	}
	return pickStrings(labels, keys...), pickStrings(annotations, ArgoTrackingAnnotation, argoInstallation)
}

// pickStrings returns the entries of a map of strings that have one of the keys, or nil if there is none.
func pickStrings(from Fields, keys ...string) (picked map[string]string) {
	for _, key := range keys {
		value, found := from[key].(string)
		if !found {
			continue
		}
		if picked == nil {
			picked = map[string]string{}
		}
		picked[key] = value
	}
	return picked
}

func isArgo(manager string) bool { return strings.HasPrefix(manager, "argocd") }

func dropTrackingLabels(metadata Fields) {
	maps.DeleteFunc(Get[Fields](metadata, "labels"), func(key string, _ Value) bool { return slices.Contains(trackingLabels, key) })
}

// dropArgoInstance removes the label app.kubernetes.io/instance if Argo CD has added it to track the object, and then
// returns the label's pointer. Authors use the same label, so it is kept wherever it may be theirs.
func (all managedFields) dropArgoInstance(object Fields) []string {
	labels := Get[Fields](object, "metadata", "labels")
	instance, ok := labels[InstanceLabel]
	if !ok {
		return nil
	}
	fromChart := labels["helm.sh/chart"] != nil
	inSelector := Get[Value](object, "spec", "selector", InstanceLabel) == instance ||
		Get[Value](object, "spec", "selector", "matchLabels", InstanceLabel) == instance
	if fromChart || inSelector {
		return nil
	}

	var setByArgo, setByOthers bool
	for _, o := range all {
		if !o.owns("f:metadata", "f:labels", "f:"+InstanceLabel) {
			continue
		}
		if isArgo(o.manager) {
			setByArgo = true
		} else {
			setByOthers = true
		}
	}
	// Argo CD's tracking annotation starts with the name of the Application. If the annotation is there, the label is
	// Argo CD's only if it holds that name.
	isTracking := setByArgo
	if application, _, ok := strings.Cut(Get[string](object, "metadata", "annotations", ArgoTrackingAnnotation), ":"); ok {
		isTracking = instance == application
	}
	if !isTracking || setByArgo && setByOthers {
		return nil
	}
	delete(labels, InstanceLabel)
	return []string{ChildPointer("/metadata/labels", InstanceLabel)}
}
