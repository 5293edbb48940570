package apply

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/internal/phrase"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// toolMarks are the labels and annotations by which other delivery tools know their objects.
var toolMarks = []struct{ key, tool string }{
	{"helm.toolkit.fluxcd.io/name", "Flux's HelmRelease"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux's Kustomization"},
	{"meta.helm.sh/release-name", "the Helm release"},
	{"argocd.argoproj.io/tracking-id", "the Argo CD application"},
	{"argocd.argoproj.io/instance", "the Argo CD application"},
	{"kapp.k14s.io/app", "the kapp application"},
}

// argoManagers are Argo CD's field managers. They reveal an application that tracks by a label that other tools set too.
var argoManagers = []string{"argocd-controller", "argocd-application-controller"}

// adoptableManagedBy are the values of managedByLabel that stand for no running tool, or for one that Tideway replaces.
var adoptableManagedBy = []string{"", "timoni", "tideway", "kubectl", "kustomize"}

// deliveringTool names the other delivery tool that has marked an object as its own, or returns "". A mark that the owner's
// own module sets does not count.
func deliveringTool(live *unstructured.Unstructured, owner Owner) string {
	for _, mark := range toolMarks {
		for _, values := range []map[string]string{live.GetLabels(), live.GetAnnotations()} {
			if name := values[mark.key]; name != "" && !setsKey(live, owner, mark.key) {
				return mark.tool + " " + phrase.Line(name)
			}
		}
	}
	return ""
}

// setsKey reports whether an owner has applied a label or an annotation of an object.
func setsKey(live *unstructured.Unstructured, owner Owner, key string) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == owner.InventoryName() && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+key+`"`))
	})
}

// otherManager names the tool or the controller that manages an object that a release wants, or returns "".
func otherManager(live, desired *unstructured.Unstructured, owner Owner) string {
	if tool := deliveringTool(live, owner); tool != "" {
		return tool
	}
	if owners := live.GetOwnerReferences(); len(owners) > 0 {
		return phrase.Line(owners[0].Kind + " " + owners[0].Name)
	}
	if slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return slices.Contains(argoManagers, entry.Manager) }) {
		return "Argo CD"
	}
	managedBy := live.GetLabels()[managedByLabel]
	fromModule := managedBy == desired.GetLabels()[managedByLabel] || setsKey(live, owner, managedByLabel)
	if fromModule || slices.Contains(adoptableManagedBy, strings.ToLower(managedBy)) {
		return ""
	}
	return phrase.Line(managedBy)
}
