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

// trackingLabels are how the tools that apply a folder find their objects again.
var trackingLabels = []string{
	fluxLabel, "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
	"argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of", v1alpha1.BlueprintLabel, v1alpha1.BlueprintNamespaceLabel,
}

func isArgo(manager string) bool { return strings.HasPrefix(manager, "argocd") }

func dropTrackingLabels(metadata Fields) {
	maps.DeleteFunc(Get[Fields](metadata, "labels"), func(key string, _ Value) bool { return slices.Contains(trackingLabels, key) })
}

// dropArgoInstance removes the instance label where Argo CD tracks by it, and returns its pointer if so.
// Authors use that label too: it stays if a chart set it or a selector repeats it.
func (all managedFields) dropArgoInstance(object Fields) []string {
	labels := Get[Fields](object, "metadata", "labels")
	instance, ok := labels[instanceLabel]
	if !ok || labels["helm.sh/chart"] != nil || Get[Value](object, "spec", "selector", instanceLabel) == instance ||
		Get[Value](object, "spec", "selector", "matchLabels", instanceLabel) == instance {
		return nil
	}
	var byArgo, byOthers bool
	for _, o := range all {
		if o.owns("f:metadata", "f:labels", "f:"+instanceLabel) {
			byArgo, byOthers = byArgo || isArgo(o.manager), byOthers || !isArgo(o.manager)
		}
	}
	app, _, annotated := strings.Cut(Get[string](object, "metadata", "annotations", argoTracking), ":")
	if annotated && instance != app || !annotated && !byArgo || byArgo && byOthers {
		return nil
	}
	delete(labels, instanceLabel)
	return []string{Child("/metadata/labels", instanceLabel)}
}
