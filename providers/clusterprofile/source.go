// Package clusterprofile tells package discovery how to register the clusters that ClusterProfile objects describe.
package clusterprofile

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/providers/discovery"
	"tideway.dev/tideway/providers/kubeconfig"
)

// Source returns the discovery source for ClusterProfiles. The credential of each cluster is in a Secret in the
// ClusterProfile's namespace, which holds either a token or a whole kubeconfig.
func Source() discovery.ClusterSource {
	return discovery.ClusterSource{
		Name:       "cluster-profile",
		Resource:   schema.GroupResource{Group: "multicluster.x-k8s.io", Resource: "clusterprofiles"},
		SecretName: "{name}",
		Kubeconfig: kubeconfigOf,
	}
}

// accessProvider is an item of a ClusterProfile's status.accessProviders. It gives the address and the CA of the API
// server.
type accessProvider struct {
	Cluster clientcmdv1.Cluster `json:"cluster"`
}

// clusterProfile is the part of a ClusterProfile that this package reads.
type clusterProfile struct {
	Status struct {
		AccessProviders []accessProvider `json:"accessProviders"`
		// CredentialProviders is the deprecated name of AccessProviders.
		CredentialProviders []accessProvider `json:"credentialProviders"`
	} `json:"status"`
}

// kubeconfigOf returns the kubeconfig in the Secret or, if the Secret holds a token, builds one from the token and the
// ClusterProfile's first access provider. Unsafe settings of the access provider are copied too, so that kubeconfig.Gate
// can refuse them with a clear message.
func kubeconfigOf(object *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error) {
	token := strings.TrimSpace(string(secret.Data[corev1.ServiceAccountTokenKey]))
	if token == "" {
		if whole, ok := secret.Data["Config"]; ok {
			return whole, nil
		}
		return kubeconfig.FromSecret(secret, "")
	}
	var p clusterProfile
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p)
	providers := slices.Concat(p.Status.AccessProviders, p.Status.CredentialProviders)
	if err != nil || len(providers) == 0 {
		return nil, problem.New(v1alpha1.KubeConfigInvalidReason, "status.accessProviders does not say where the cluster is")
	}
	cluster := providers[0].Cluster
	cluster.Extensions = nil
	if len(cluster.CertificateAuthorityData) == 0 && !cluster.InsecureSkipTLSVerify {
		cluster.CertificateAuthorityData = secret.Data[corev1.ServiceAccountRootCAKey]
	}
	const name = "profile"
	return json.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{Token: token}}},
		Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
	})
}
