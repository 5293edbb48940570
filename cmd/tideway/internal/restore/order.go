package restore

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// stage says when a kind is applied. A stage ends before the next begins.
type stage int

const (
	definitions stage = iota
	namespaces
	// foundations are what admission fills in from, and what bindings name.
	foundations
	volumes
	// inputs are what a Pod needs in order to start.
	inputs
	workloads
	customResources
	// quotas refuse every object until their controller has counted.
	quotas
	// extensions put a server between a client and the cluster. Its Pods are not likely to run yet.
	extensions
	admission
)

var stages = map[string]stage{
	"CustomResourceDefinition.apiextensions.k8s.io": definitions,
	"Namespace": namespaces,

	"ClusterRole.rbac.authorization.k8s.io": foundations,
	"IngressClass.networking.k8s.io":        foundations,
	"LimitRange":                            foundations,
	"PriorityClass.scheduling.k8s.io":       foundations,
	"Role.rbac.authorization.k8s.io":        foundations,
	"RuntimeClass.node.k8s.io":              foundations,
	"ServiceAccount":                        foundations,
	"StorageClass.storage.k8s.io":           foundations,

	"PersistentVolume": volumes,

	"ClusterRoleBinding.rbac.authorization.k8s.io": inputs,
	"ConfigMap":                             inputs,
	"NetworkPolicy.networking.k8s.io":       inputs,
	"PersistentVolumeClaim":                 inputs,
	"RoleBinding.rbac.authorization.k8s.io": inputs,
	"Secret":                                inputs,
	"Service":                               inputs,

	"ResourceQuota":                     quotas,
	"APIService.apiregistration.k8s.io": extensions,
}

func stageOf(kind schema.GroupKind) stage {
	switch s, listed := stages[kind.String()]; {
	case listed:
		return s
	case kind.Group == "admissionregistration.k8s.io":
		return admission
	case scheme.Scheme.IsGroupRegistered(kind.Group):
		return workloads
	default:
		return customResources
	}
}
