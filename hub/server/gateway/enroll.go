package gateway

import (
	"context"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/pki"
)

// enroll trades an invite for a certificate. The key that has used an invite may do so again, in case the answer was lost.
// Whoever lacks the token learns nothing, not even whether the cluster exists.
func (s *Server) enroll(w http.ResponseWriter, r *http.Request) error {
	if !s.enrollLimiter.Allow() {
		return newPeerError(http.StatusTooManyRequests, "too many enrolments at once")
	}
	request, err := readCertificateRequest(r)
	if err != nil {
		return err
	}
	cluster, token := r.PathValue("cluster"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	unknown := newPeerError(http.StatusUnauthorized, "the hub knows no such invite: check the cluster's name and the token, or run tideway invite again")
	if len(validation.IsDNS1123Subdomain(cluster)) > 0 {
		return unknown
	}
	// The cache may not have an invite of a moment ago, and the update below must not miss another's.
	secret, provider := &corev1.Secret{}, &v1alpha1.ClusterProvider{}
	err = s.hub.Secrets.Reader.Get(r.Context(), s.agentSecretKey(cluster), secret)
	if err == nil && subtle.ConstantTimeCompare(secret.Data[agentapi.TokenHashKey], agentapi.HashToken(token)) == 0 {
		return unknown
	} else if err == nil {
		err = s.hub.Secrets.Reader.Get(r.Context(), client.ObjectKey{Name: cluster}, provider)
	}
	if apierrors.IsNotFound(err) || err == nil && provider.Spec.Agent == nil {
		return unknown
	} else if err != nil {
		return err
	}

	key, enrolled := pki.Pin(request.RawSubjectPublicKeyInfo), string(secret.Data[agentapi.AgentKeyKey])
	expiry, _ := time.Parse(time.RFC3339, string(secret.Data[agentapi.ExpiresAtKey]))
	switch {
	case provider.Spec.Approval == v1alpha1.ApprovalRevoked:
		return revokedError(cluster)
	case enrolled != "" && enrolled != key:
		return newPeerError(http.StatusGone, "this invite has been used by another agent: if that was not yours, revoke the cluster; else run tideway invite %s --replace", cluster)
	case time.Now().After(expiry):
		return newPeerError(http.StatusGone, "this invite has expired: run tideway invite %s again", cluster)
	case enrolled == "":
		secret.Data[agentapi.AgentKeyKey] = []byte(key)
		if err := s.hub.Secrets.Writer.Update(r.Context(), secret); err != nil {
			return err
		}
		log.FromContext(r.Context()).Info("An agent has enrolled", "cluster", cluster, "key", key)
	}
	_, err = s.issueCertificate(w, request, cluster)
	return err
}

func revokedError(cluster string) error {
	return newPeerError(http.StatusForbidden, "cluster %s is revoked: run tideway approve %[1]s on the hub to let it in again", cluster)
}

func (s *Server) agentSecretKey(cluster string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.hub.Namespace, Name: agentapi.SecretName(cluster)}
}

func readCertificateRequest(r *http.Request) (*x509.CertificateRequest, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, newPeerError(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", agentapi.MaxMessage)
	}
	// Other sorts of key can make the check of the signature slow.
	request, err := x509.ParseCertificateRequest(body)
	if err != nil || request.PublicKeyAlgorithm != x509.ECDSA || request.CheckSignature() != nil {
		return nil, newPeerError(http.StatusBadRequest, "the body is not a certificate request for an ECDSA key")
	}
	return request, nil
}

// issueCertificate takes only the key from a request.
func (s *Server) issueCertificate(w http.ResponseWriter, request *x509.CertificateRequest, cluster string) (*x509.Certificate, error) {
	der, err := s.authority.Sign(request.PublicKey, pki.Agent, cluster, s.AgentLifetime)
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", "application/pkix-cert")
	_, _ = w.Write(der)
	return x509.ParseCertificate(der)
}

// knownAgent is a peer that has shown the key that its cluster has enrolled.
type knownAgent struct {
	certificate *x509.Certificate
	provider    *v1alpha1.ClusterProvider
}

// authenticateAgent returns the agent that holds a verified certificate, if its cluster may be heard.
func (s *Server) authenticateAgent(ctx context.Context, certificate *x509.Certificate) (knownAgent, error) {
	cluster, isAgent := pki.Holder(certificate, pki.Agent)
	a, secret := knownAgent{certificate: certificate, provider: &v1alpha1.ClusterProvider{}}, &corev1.Secret{}
	err := errors.Join(client.IgnoreNotFound(s.hub.Cache.Get(ctx, client.ObjectKey{Name: cluster}, a.provider)),
		client.IgnoreNotFound(s.hub.Cache.Get(ctx, s.agentSecretKey(cluster), secret)))
	switch {
	case err != nil:
		return a, err
	case !isAgent || a.provider.Spec.Agent == nil || string(secret.Data[agentapi.AgentKeyKey]) != pki.Pin(certificate.RawSubjectPublicKeyInfo):
		return a, newPeerError(http.StatusUnauthorized, "the hub does not know this agent, or no longer: give it a new invite")
	case a.provider.Spec.Approval == v1alpha1.ApprovalRevoked:
		return a, revokedError(cluster)
	default:
		return a, nil
	}
}
