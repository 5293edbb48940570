package blueprint

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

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
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
)

const (
	// fluxPrefix is that of the labels and annotations that kustomize-controller reads.
	fluxPrefix = "kustomize.toolkit.fluxcd.io/"
	// keptAnnotation on a Kustomization remembers destroy: false, for the case that it is no longer declared at the deletion.
	keptAnnotation = "tideway.dev/kept"
	// pausedAnnotation on a Kustomization says that the hub has suspended it, and not a person.
	pausedAnnotation = "tideway.dev/paused"
	// inputsVariable changes a Kustomization with the ConfigMaps that it reads, so that its Ready is about their new data.
	inputsVariable = "TIDEWAY_CONFIGMAPS"
)

func (d *Design) identity() labels.Set {
	return labels.Set{v1alpha1.BlueprintLabel: d.owner.Name, v1alpha1.BlueprintNamespaceLabel: d.owner.Namespace}
}

// object returns a typed object as one of the Blueprint's.
func (d *Design) object(kind schema.GroupVersionKind, namespace, name string, typed metav1.Object) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	// Only a type that is no API object fails.
	utilruntime.Must(err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetLabels(labels.Merge(object.GetLabels(), d.identity()))
	return object
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("decode %s: %w", apply.RefOf(object), err)
	}
	return typed, nil
}

func refTo(kind schema.GroupVersionKind, namespace, name string) apply.Ref {
	return apply.Ref{ID: apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}, Version: kind.Version}
}

func digest[T any](of T) string {
	text, _ := json.Marshal(of)
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

func kindOf(source v1alpha1.BlueprintSource) schema.GroupVersionKind {
	if strings.HasPrefix(source.URL, sourcev1.OCIRepositoryPrefix) {
		return ociKind
	}
	return gitKind
}

func credentialsName(source v1alpha1.BlueprintSource) string { return source.Name + "-credentials" }

func (d *Design) sourceObject(s v1alpha1.BlueprintSource) *unstructured.Unstructured {
	var (
		credentials *meta.LocalObjectReference
		metadata    = metav1.ObjectMeta{Labels: s.Labels}
		interval    = metav1.Duration{Duration: s.Interval.Duration()}
	)
	if s.SecretRef != nil {
		credentials = &meta.LocalObjectReference{Name: credentialsName(s)}
	}
	if kindOf(s) == ociKind {
		spec := sourcev1.OCIRepositorySpec{URL: s.URL, SecretRef: credentials, Interval: interval, Insecure: s.Insecure}
		if s.Ref != (v1alpha1.SourceRef{}) {
			spec.Reference = &sourcev1.OCIRepositoryRef{Tag: s.Ref.Tag, SemVer: s.Ref.SemVer, Digest: s.Ref.Digest}
		}
		return d.object(ociKind, d.namespace, s.Name, &sourcev1.OCIRepository{ObjectMeta: metadata, Spec: spec})
	}
	spec := sourcev1.GitRepositorySpec{URL: s.URL, SecretRef: credentials, Interval: interval}
	if s.Ref != (v1alpha1.SourceRef{}) {
		spec.Reference = &sourcev1.GitRepositoryRef{Branch: s.Ref.Branch, Tag: s.Ref.Tag, SemVer: s.Ref.SemVer, Name: s.Ref.Name, Commit: s.Ref.Commit}
	}
	return d.object(gitKind, d.namespace, s.Name, &sourcev1.GitRepository{ObjectMeta: metadata, Spec: spec})
}

func (d *Design) layerObject(l layer) *unstructured.Unstructured {
	k := &kustomizev1.Kustomization{ObjectMeta: metav1.ObjectMeta{Labels: l.Labels}, Spec: kustomizev1.KustomizationSpec{
		SourceRef: kustomizev1.CrossNamespaceSourceReference{Kind: kindOf(d.source(l.Source)).Kind, Name: string(l.Source)},
		Path:      string(l.Path), TargetNamespace: string(l.TargetNamespace), ServiceAccountName: d.account,
		Interval:      metav1.Duration{Duration: cmp.Or(l.Interval, defaultInterval).Duration()},
		RetryInterval: &metav1.Duration{Duration: retryInterval}, Timeout: &metav1.Duration{Duration: l.timeout()},
		Prune: true, DeletionPolicy: kustomizev1.DeletionPolicyWaitForTermination, Wait: l.Wait == nil || *l.Wait || l.DestroyOnly, Force: l.Force,
		CommonMetadata: &kustomizev1.CommonMetadata{Labels: d.identity()}, PostBuild: d.postBuild(l),
	}}
	if l.crds {
		// With a CRD go all objects of its kind, whoever they belong to.
		k.Spec.Prune, k.Spec.DeletionPolicy = false, kustomizev1.DeletionPolicyOrphan
	}
	if l.isKept() {
		k.Annotations = map[string]string{keptAnnotation: "true"}
	}
	for _, name := range l.dependencies() {
		k.Spec.DependsOn = append(k.Spec.DependsOn, kustomizev1.DependencyReference{Name: name})
	}
	for _, component := range l.Components {
		k.Spec.Components = append(k.Spec.Components, string(component))
	}
	for _, p := range l.Patches {
		k.Spec.Patches = append(k.Spec.Patches, kustomize.Patch{Patch: p.Patch, Target: (*kustomize.Selector)(p.Target)})
	}
	// A layer that has this namespace would take all others with it at once.
	k.Spec.Patches = append(k.Spec.Patches, kustomize.Patch{
		Target: &kustomize.Selector{Version: namespaceKind.Version, Kind: namespaceKind.Kind, Name: d.namespace},
		Patch:  fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q, annotations: {%sprune: disabled}}}", d.namespace, fluxPrefix),
	})
	return d.object(layerKind, d.namespace, l.name(), k)
}

// postBuild is nil without variables, since Flux then leaves a ${…} as it is.
func (d *Design) postBuild(l layer) *kustomizev1.PostBuild {
	if len(l.Substitutions)+len(l.SubstituteFrom) == 0 {
		return nil
	}
	build := &kustomizev1.PostBuild{Substitute: maps.Clone(l.Substitutions)}
	var inputs []map[string]string
	for _, ref := range l.SubstituteFrom {
		build.SubstituteFrom = append(build.SubstituteFrom, kustomizev1.SubstituteReference{Kind: ref.Kind, Name: string(ref.Name), Optional: ref.Optional})
		if data, own := d.spec.ConfigMaps[string(ref.Name)]; own && ref.Kind == configMapKind.Kind {
			inputs = append(inputs, data)
		}
	}
	if len(inputs) > 0 {
		build.Substitute = labels.Merge(build.Substitute, labels.Set{inputsVariable: digest(inputs)})
	}
	return build
}
