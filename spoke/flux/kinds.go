package flux

import (
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	kustomizationKind  = Kustomization.GroupKind()
	helmReleaseKind    = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	gitRepositoryKind  = GitRepository.GroupKind()
	ociRepositoryKind  = sourceKind(sourcev1.OCIRepositoryKind)
	helmRepositoryKind = sourceKind(sourcev1.HelmRepositoryKind)
	helmChartKind      = sourceKind(sourcev1.HelmChartKind)

	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind        = schema.GroupKind{Kind: "Pod"}
	daemonSetKind  = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	statefulKind   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	controllerKind = schema.GroupKind{Kind: "ReplicationController"}
	apiServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// nodeKinds and sourceKinds are always watched. Any other kind is watched only while an inventory has an object of that kind.
var (
	nodeKinds   = []schema.GroupKind{kustomizationKind, helmReleaseKind}
	sourceKinds = []schema.GroupKind{
		gitRepositoryKind, ociRepositoryKind, helmRepositoryKind, helmChartKind,
		sourceKind(sourcev1.BucketKind), sourceKind(sourcev1.ExternalArtifactKind),
	}
)

// builtInWithHealth has the resource of each kind of Kubernetes itself that has health. All of them have the version v1.
var builtInWithHealth = map[schema.GroupKind]string{
	podKind:                             "pods",
	controllerKind:                      "replicationcontrollers",
	{Kind: "PersistentVolumeClaim"}:     "persistentvolumeclaims",
	{Kind: "Service"}:                   "services",
	{Group: "apps", Kind: "Deployment"}: "deployments",
	{Group: "apps", Kind: "ReplicaSet"}: "replicasets",
	daemonSetKind:                       "daemonsets",
	statefulKind:                        "statefulsets",
	jobKind:                             "jobs",
	definitionKind:                      "customresourcedefinitions",
	apiServiceKind:                      "apiservices",
}

func sourceKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: sourcev1.GroupVersion.Group, Kind: kind}
}

// BuiltInResources returns the resources of Kubernetes itself whose objects have health, in no particular order.
func BuiltInResources() (resources []schema.GroupResource) {
	for kind, resource := range builtInWithHealth {
		resources = append(resources, schema.GroupResource{Group: kind.Group, Resource: resource})
	}
	return resources
}

// IsCustomWithHealth reports whether a resource is a custom one whose objects have health, which is so if it has a status
// subresource. served has all resources of its group version.
func IsCustomWithHealth(group string, resource metav1.APIResource, served []metav1.APIResource) bool {
	isStatus := func(other metav1.APIResource) bool { return other.Name == resource.Name+"/status" }
	return !isBuiltIn(group) && slices.Contains(resource.Verbs, "watch") && slices.ContainsFunc(served, isStatus)
}

// isBuiltIn reports whether an API group belongs to Kubernetes itself. The group of a custom resource always has a dot.
func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || group == definitionKind.Group || group == apiServiceKind.Group || scheme.Scheme.IsGroupRegistered(group)
}

// mayHaveHealth reports whether a kind has health, or is a custom kind of which only discovery can tell.
func mayHaveHealth(kind schema.GroupKind) bool {
	return builtInWithHealth[kind] != "" || !isBuiltIn(kind.Group)
}

func isAlwaysWatched(kind schema.GroupKind) bool {
	return slices.Contains(nodeKinds, kind) || slices.Contains(sourceKinds, kind)
}

// objectKey identifies an object on a cluster.
type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(object *unstructured.Unstructured) objectKey {
	return objectKey{kind: object.GroupVersionKind().GroupKind(), namespace: object.GetNamespace(), name: object.GetName()}
}

// snapshotName returns the name that a node or a source has in a Snapshot.
func (k objectKey) snapshotName() string {
	if k.kind == kustomizationKind || k.kind == gitRepositoryKind {
		return k.namespace + "/" + k.name
	}
	return k.kind.Kind + "/" + k.namespace + "/" + k.name
}

// String names the object in a message.
func (k objectKey) String() string {
	return k.kind.Kind + " " + strings.TrimPrefix(k.namespace+"/"+k.name, "/")
}
