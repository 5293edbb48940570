package compat

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"tideway.dev/tideway/test/fleet"
)

const (
	hubKeysKey       = "Secret/" + fleet.HubNamespace + "/tideway-keys"
	agentIdentityKey = "Secret/" + fleet.HubNamespace + "/tideway-agent-identity"
	ingressKey       = "ConfigMap/" + fleet.HubNamespace + "/tideway-ingress"
)

func (s *servers) secretValue(secret *unstructured.Unstructured, key string) []byte {
	encoded, found, err := unstructured.NestedString(secret.Object, "data", key)
	require.NoError(s.t, err)
	require.True(s.t, found, "Secret %s has no key %s", secret.GetName(), key)
	value, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(s.t, err)
	return value
}

func (s *servers) setSecretValue(secret *unstructured.Unstructured, key string, value []byte) {
	require.NoError(s.t, unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString(value), "data", key))
}

// spokeKubeconfig returns the kubeconfig that tideway join has stored in a Secret, with another server and token.
func (s *servers) spokeKubeconfig(secret *unstructured.Unstructured, server string, ca []byte, token string) []byte {
	config, err := clientcmd.Load(s.secretValue(secret, "value"))
	require.NoError(s.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server, ca
	}
	for _, user := range config.AuthInfos {
		user.Token = token
	}
	text, err := clientcmd.Write(*config)
	require.NoError(s.t, err)
	return text
}

// pointAtSpoke makes the recorded kubeconfig lead through the link. Its token is for the recorded ServiceAccount,
// so today's hub has only the rights that the released tideway join has granted.
func (s *servers) pointAtSpoke(hub objects) {
	var token string
	fleet.Eventually(s.t, func() (err error) {
		token, err = s.Spoke.Token(s.t.Context(), fleet.HubNamespace, "tideway-east")
		return err
	})
	link := s.Link.Kubeconfig().Clusters["default"]
	s.setSecretValue(hub[kubeconfigKey], "value", s.spokeKubeconfig(hub[kubeconfigKey], link.Server, link.CertificateAuthorityData, token))
}

// shiftCertificates signs the hub's CA and the agent's certificate again, with later dates. The keys and all else in them stay.
func (s *servers) shiftCertificates(hub objects, by time.Duration) {
	keys, identity := hub[hubKeysKey], hub[agentIdentityKey]
	ca, err := tls.X509KeyPair(s.secretValue(keys, "ca.crt"), s.secretValue(keys, "ca.key"))
	require.NoError(s.t, err)
	shift := func(text []byte) []byte {
		block, _ := pem.Decode(text)
		require.NotNil(s.t, block)
		certificate, err := x509.ParseCertificate(block.Bytes)
		require.NoError(s.t, err)
		certificate.NotBefore, certificate.NotAfter = certificate.NotBefore.Add(by), certificate.NotAfter.Add(by)
		block.Bytes, err = x509.CreateCertificate(rand.Reader, certificate, ca.Leaf, certificate.PublicKey, ca.PrivateKey)
		require.NoError(s.t, err)
		return pem.EncodeToMemory(block)
	}
	caText := shift(s.secretValue(keys, "ca.crt"))
	s.setSecretValue(keys, "ca.crt", caText)
	require.NoError(s.t, unstructured.SetNestedField(hub[ingressKey].Object, string(caText), "data", "ca.crt"))
	s.setSecretValue(identity, "tls.crt", shift(s.secretValue(identity, "tls.crt")))
}
