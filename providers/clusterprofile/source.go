// Package clusterprofile discovers the clusters that ClusterProfiles describe.
package clusterprofile

import (
	"encoding/json"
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

// Source registers each ClusterProfile with a Secret beside it, which holds a token or a whole kubeconfig.
func Source() discovery.Source {
	return discovery.Source{
		Name: "cluster-profile", Resource: schema.GroupResource{Group: "multicluster.x-k8s.io", Resource: "clusterprofiles"},
		SecretName: "{name}", Kubeconfig: kubeconfigOf,
	}
}

type accessProvider struct {
	Cluster clientcmdv1.Cluster `json:"cluster"`
}

type clusterProfile struct {
	Status struct {
		AccessProviders []accessProvider `json:"accessProviders"`
		// CredentialProviders is the older name.
		CredentialProviders []accessProvider `json:"credentialProviders"`
	} `json:"status"`
}

// kubeconfigOf copies whatever the profile says of the server, for the gate to judge.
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
	ways := append(p.Status.AccessProviders, p.Status.CredentialProviders...) //nolint:gocritic // p is not used again.
	if err != nil || len(ways) == 0 {
		return nil, problem.New(v1alpha1.KubeConfigInvalidReason, "status.accessProviders does not say where the cluster is")
	}
	cluster := ways[0].Cluster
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
