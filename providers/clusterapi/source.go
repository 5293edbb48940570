// Package clusterapi discovers the clusters of Cluster API.
package clusterapi

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/providers/discovery"
	"tideway.dev/tideway/providers/kubeconfig"
)

// Source registers each Cluster with the kubeconfig that its control plane provider writes beside it.
func Source() discovery.Source {
	return discovery.Source{
		Name: "cluster-api", Resource: schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"}, SecretName: "{name}-kubeconfig",
		Kubeconfig: func(_ *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error) {
			return kubeconfig.FromSecret(secret, "")
		},
	}
}
