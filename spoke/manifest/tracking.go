package manifest

import (
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

const (
	fluxManager   = "kustomize-controller"
	fluxLabel     = "kustomize.toolkit.fluxcd.io/name"
	argoTracking  = "argocd.argoproj.io/tracking-id"
	instanceLabel = "app.kubernetes.io/instance"
)

// trackingLabels are the labels that Flux, Argo CD, kubectl and Blueprints add to the objects that they apply, in order to
// find those objects again. The labels are not part of the author's manifest.
var trackingLabels = []string{
	fluxLabel, "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
	"argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of", v1alpha1.BlueprintLabel, v1alpha1.BlueprintNamespaceLabel,
}

func isArgo(manager string) bool { return strings.HasPrefix(manager, "argocd") }

func dropTrackingLabels(metadata Fields) {
	maps.DeleteFunc(Get[Fields](metadata, "labels"), func(key string, _ Value) bool { return slices.Contains(trackingLabels, key) })
}

// dropArgoInstance removes the label app.kubernetes.io/instance if Argo CD has added it to track the object, and then
// returns the label's pointer. Authors use the same label, so it is kept wherever it may be theirs.
func (all managedFields) dropArgoInstance(object Fields) []string {
	labels := Get[Fields](object, "metadata", "labels")
	instance, ok := labels[instanceLabel]
	if !ok {
		return nil
	}
	fromChart := labels["helm.sh/chart"] != nil
	inSelector := Get[Value](object, "spec", "selector", instanceLabel) == instance ||
		Get[Value](object, "spec", "selector", "matchLabels", instanceLabel) == instance
	if fromChart || inSelector {
		return nil
	}

	var setByArgo, setByOthers bool
	for _, o := range all {
		if !o.owns("f:metadata", "f:labels", "f:"+instanceLabel) {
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
	if application, _, ok := strings.Cut(Get[string](object, "metadata", "annotations", argoTracking), ":"); ok {
		isTracking = instance == application
	}
	if !isTracking || setByArgo && setByOthers {
		return nil
	}
	delete(labels, instanceLabel)
	return []string{ChildPointer("/metadata/labels", instanceLabel)}
}
