// Package order says in which order Kubernetes objects are applied, by their kinds. Releases and restores share it.
//
// A kind comes after the kinds that its objects need in order to be accepted and to start. The kinds that can make
// the API server refuse other objects come last. Deletion uses the reverse order.
package order

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// KindStage is a set of kinds that do not depend on each other. A lower stage is applied before a higher stage.
type KindStage int

// The stages, first to last.
const (
	// Definitions are CustomResourceDefinitions. The cluster takes a moment to serve a new kind, so callers wait after this stage.
	Definitions KindStage = iota
	Namespaces
	// Foundations are the classes, limits and accounts from which admission fills in defaults, and the roles that bindings name.
	Foundations
	// Volumes are PersistentVolumes. They precede the claims, so that a claim finds its volume and is not given a new one.
	Volumes
	// PodInputs are what a Pod needs in order to start.
	PodInputs
	// Workloads are Deployments, Jobs and every other built-in kind that has no stage of its own.
	Workloads
	// CustomResources follow the workloads, which may include their operator.
	CustomResources
	// Quotas are ResourceQuotas. A new quota refuses every object that it covers until its controller has counted the usage.
	Quotas
	// APIServices put another server behind a part of the API. That server's Pods are not likely to run yet.
	APIServices
	// Admission is the admission webhooks and policies. A webhook whose Pods do not run yet can block every write.
	Admission
)

// stageByKind is keyed by "Kind.group". StageOf decides for the kinds that are not listed.
var stageByKind = map[string]KindStage{
	"CustomResourceDefinition.apiextensions.k8s.io": Definitions,

	"Namespace": Namespaces,

	"ClusterClass.cluster.x-k8s.io":               Foundations,
	"ClusterRole.rbac.authorization.k8s.io":       Foundations,
	"GatewayClass.gateway.networking.k8s.io":      Foundations,
	"IngressClass.networking.k8s.io":              Foundations,
	"LimitRange":                                  Foundations,
	"PriorityClass.scheduling.k8s.io":             Foundations,
	"Role.rbac.authorization.k8s.io":              Foundations,
	"RuntimeClass.node.k8s.io":                    Foundations,
	"ServiceCIDR.networking.k8s.io":               Foundations,
	"ServiceAccount":                              Foundations,
	"StorageClass.storage.k8s.io":                 Foundations,
	"VolumeSnapshotClass.snapshot.storage.k8s.io": Foundations,

	"PersistentVolume": Volumes,

	"ClusterRoleBinding.rbac.authorization.k8s.io": PodInputs,
	"ConfigMap":                             PodInputs,
	"NetworkPolicy.networking.k8s.io":       PodInputs,
	"PersistentVolumeClaim":                 PodInputs,
	"RoleBinding.rbac.authorization.k8s.io": PodInputs,
	"Secret":                                PodInputs,
	"Service":                               PodInputs,

	"ResourceQuota": Quotas,

	"APIService.apiregistration.k8s.io": APIServices,
}

// StageOf returns the stage in which the objects of a kind are applied.
func StageOf(kind schema.GroupKind) KindStage {
	stage, listed := stageByKind[kind.String()]
	switch {
	case listed:
		return stage
	case kind.Group == "admissionregistration.k8s.io":
		return Admission
	case IsBuiltIn(kind):
		return Workloads
	default:
		return CustomResources
	}
}

// IsBuiltIn reports whether Kubernetes itself defines a kind.
func IsBuiltIn(kind schema.GroupKind) bool {
	return scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiextensions.k8s.io" || kind.Group == "apiregistration.k8s.io"
}

// Compare orders two kinds by stage. Within a stage it orders them by group and then by name, so that the order is repeatable.
func Compare(a, b schema.GroupKind) int {
	return cmp.Or(cmp.Compare(StageOf(a), StageOf(b)), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
}
