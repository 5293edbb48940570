package blueprint

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

var (
	layerKind     = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind)
	gitKind       = sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind)
	ociKind       = sourcev1.GroupVersion.WithKind(sourcev1.OCIRepositoryKind)
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	nodeKind      = corev1.SchemeGroupVersion.WithKind("Node")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
)

// kustomize-controller puts these labels on each object that it applies. They name the object's Kustomization.
const (
	fluxNameLabel      = "kustomize.toolkit.fluxcd.io/name"
	fluxNamespaceLabel = "kustomize.toolkit.fluxcd.io/namespace"
)

// Each of these keys, as a label or an annotation, can tell kustomize-controller to leave an object alone.
const (
	fluxPruneKey     = "kustomize.toolkit.fluxcd.io/prune"
	fluxReconcileKey = "kustomize.toolkit.fluxcd.io/reconcile"
	fluxSSAKey       = "kustomize.toolkit.fluxcd.io/ssa"
)

const (
	// keptAnnotation on a Kustomization records destroy: false, so that a teardown keeps the layer even if the spec no longer has it.
	keptAnnotation = "tideway.dev/kept"
	// suspendedByHubAnnotation on a Kustomization says that the hub has suspended it, and not a person. So the hub may resume it.
	suspendedByHubAnnotation = "tideway.dev/paused"
	// configMapsVariable is a substitution that holds a digest of the Blueprint's ConfigMaps that a layer reads. New data thus
	// gives the Kustomization a new generation, and its Ready condition tells whether the new data has been applied.
	configMapsVariable = "TIDEWAY_CONFIGMAPS"
)

// fluxRetryInterval is how soon Flux retries a failed layer by default. It is well above pollSchedule.Max, because Flux drops the
// cause of a failure from the status when it retries, and a reconcile has to see the cause first.
const fluxRetryInterval = 30 * time.Second

func refTo(kind schema.GroupVersionKind, namespace, name string) apply.Ref {
	return apply.Ref{ResourceID: apply.ResourceID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}, Version: kind.Version}
}

// namespaceRef names the namespace of Flux's objects.
func (d *DesiredPlatform) namespaceRef() apply.Ref { return refTo(namespaceKind, "", d.namespace) }

func (d *DesiredPlatform) layerRef(name string) apply.Ref { return refTo(layerKind, d.namespace, name) }

func (d *DesiredPlatform) sourceRef(source v1alpha1.BlueprintSource) apply.Ref {
	return refTo(sourceKind(source), d.namespace, source.Name)
}

func sourceKind(source v1alpha1.BlueprintSource) schema.GroupVersionKind {
	if strings.HasPrefix(source.URL, sourcev1.OCIRepositoryPrefix) {
		return ociKind
	}
	return gitKind
}

// decode converts an object from the cluster into the struct T.
func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("decode %s: %w", apply.RefOf(object), err)
	}
	return typed, nil
}

// digest returns a short hash of a value's JSON. It has no key, so secret data needs secretDigester instead.
func digest[T any](value T) string {
	text, _ := json.Marshal(value)
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

// ownerLabels returns the labels that name the Blueprint. The hub puts them on its own objects, and Flux on the layers' objects.
func (d *DesiredPlatform) ownerLabels() labels.Set {
	return labels.Set{v1alpha1.BlueprintLabel: d.owner.Name, v1alpha1.BlueprintNamespaceLabel: d.owner.Namespace}
}

// object returns a typed object in the form that is applied: with its kind, its name and the Blueprint's labels.
func (d *DesiredPlatform) object(kind schema.GroupVersionKind, namespace, name string, typed metav1.Object) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	// The conversion fails only for a type that is not an API object, which would be a bug.
	utilruntime.Must(err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetLabels(labels.Merge(object.GetLabels(), d.ownerLabels()))
	return object
}

// layerObject returns the Kustomization for a layer.
func (d *DesiredPlatform) layerObject(layer declaredLayer) *unstructured.Unstructured {
	source := d.source(layer.Source)
	spec := kustomizev1.KustomizationSpec{
		SourceRef:          kustomizev1.CrossNamespaceSourceReference{Kind: sourceKind(source).Kind, Name: source.Name},
		Path:               string(layer.Path),
		TargetNamespace:    string(layer.TargetNamespace),
		ServiceAccountName: d.account,
		Interval:           metav1.Duration{Duration: cmp.Or(layer.Interval, defaultInterval).Duration()},
		RetryInterval:      &metav1.Duration{Duration: fluxRetryInterval},
		Timeout:            &metav1.Duration{Duration: layer.timeout()},
		Prune:              layer.prunes(),
		DeletionPolicy:     kustomizev1.DeletionPolicyWaitForTermination,
		Wait:               layer.fluxWaits(),
		Force:              layer.Force,
		CommonMetadata:     &kustomizev1.CommonMetadata{Labels: d.ownerLabels()},
		PostBuild:          d.postBuild(layer),
	}
	if !layer.prunes() {
		spec.DeletionPolicy = kustomizev1.DeletionPolicyOrphan
	}
	if layer.RetryInterval != "" {
		spec.RetryInterval.Duration = layer.RetryInterval.Duration()
	}
	if decryption := layer.Decryption; decryption != nil {
		spec.Decryption = &kustomizev1.Decryption{
			Provider:           decryption.Provider,
			SecretRef:          copyReference(decryption.SecretRef, decryptionName(layer.name())),
			ServiceAccountName: string(decryption.ServiceAccountName),
		}
	}
	for _, check := range layer.HealthChecks {
		spec.HealthChecks = append(spec.HealthChecks, meta.NamespacedObjectKindReference{
			APIVersion: check.APIVersion, Kind: check.Kind, Name: check.Name, Namespace: string(check.Namespace),
		})
	}
	for _, name := range layer.dependencies() {
		spec.DependsOn = append(spec.DependsOn, kustomizev1.DependencyReference{Name: name})
	}
	for _, component := range layer.Components {
		spec.Components = append(spec.Components, string(component))
	}
	for _, patch := range layer.Patches {
		spec.Patches = append(spec.Patches, kustomize.Patch{Patch: patch.Patch, Target: (*kustomize.Selector)(patch.Target)})
	}
	// A layer must never prune the namespace of Flux's objects, since that would delete all other layers at once.
	spec.Patches = append(spec.Patches, kustomize.Patch{
		Target: &kustomize.Selector{Version: namespaceKind.Version, Kind: namespaceKind.Kind, Name: d.namespace},
		Patch:  fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q, annotations: {%s: disabled}}}", d.namespace, fluxPruneKey),
	})

	metadata := metav1.ObjectMeta{Labels: layer.Labels}
	if layer.isKept() {
		metadata.Annotations = map[string]string{keptAnnotation: "true"}
	}
	return d.object(layerKind, d.namespace, layer.name(), &kustomizev1.Kustomization{ObjectMeta: metadata, Spec: spec})
}

// heldLayerObject returns the Kustomization for a layer that waits for a pin to move. It is suspended, so it cannot fail, and
// yet shows a Wavefront the dependencies that the layer will have.
func (d *DesiredPlatform) heldLayerObject(layer declaredLayer) *unstructured.Unstructured {
	object := d.layerObject(layer)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{suspendedByHubAnnotation: "true"}))
	utilruntime.Must(unstructured.SetNestedField(object.Object, true, "spec", "suspend"))
	return object
}

// postBuild returns a layer's variable substitution. It returns nil for a layer without variables, so that Flux leaves
// any ${…} in the manifests as it is.
func (d *DesiredPlatform) postBuild(layer declaredLayer) *kustomizev1.PostBuild {
	if len(layer.Substitutions) == 0 && len(layer.SubstituteFrom) == 0 {
		return nil
	}
	build := &kustomizev1.PostBuild{Substitute: maps.Clone(layer.Substitutions)}
	var configMapData []map[string]string
	for _, ref := range layer.SubstituteFrom {
		reference := kustomizev1.SubstituteReference{Kind: ref.Kind, Name: string(ref.Name), Optional: ref.Optional}
		build.SubstituteFrom = append(build.SubstituteFrom, reference)
		if data, declared := d.spec.ConfigMaps[string(ref.Name)]; declared && ref.Kind == configMapKind.Kind {
			configMapData = append(configMapData, data)
		}
	}
	if len(configMapData) > 0 {
		build.Substitute = labels.Merge(build.Substitute, labels.Set{configMapsVariable: digest(configMapData)})
	}
	return build
}
