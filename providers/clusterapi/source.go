// Package clusterapi tells package discovery how to register the clusters that Cluster API manages.
package clusterapi

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/providers/discovery"
	"tideway.dev/tideway/providers/kubeconfig"
)

// Source returns the discovery source for Cluster API's Cluster objects. The kubeconfig of each cluster is in the Secret
// that its control plane provider writes into the Cluster's namespace.
func Source() discovery.ClusterSource {
	return discovery.ClusterSource{
		Name:       "cluster-api",
		Resource:   schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"},
		SecretName: "{name}-kubeconfig",
		Kubeconfig: func(_ *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error) {
			return kubeconfig.FromSecret(secret, "")
		},
	}
}
