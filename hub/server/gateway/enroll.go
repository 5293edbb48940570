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

// enroll exchanges an invite's token for an agent certificate. The first key to use an invite is recorded in the invite's Secret.
// Only that key may use the invite again, which an agent needs if the response was lost.
func (s *Server) enroll(w http.ResponseWriter, r *http.Request) error {
	withinRate := s.enrollLimiter.Allow()
	if !withinRate {
		return newPeerError(http.StatusTooManyRequests, "too many enrolments at once")
	}
	request, err := readCertificateRequest(r)
	if err != nil {
		return err
	}
	cluster := r.PathValue("cluster")
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	invite, provider, err := s.findInvite(r.Context(), cluster, token)
	if err != nil {
		return err
	}
	key := pki.Fingerprint(request.RawSubjectPublicKeyInfo)
	if err := checkInvite(invite, provider, key, time.Now()); err != nil {
		return err
	}
	if len(invite.Data[agentapi.AgentKeyKey]) == 0 {
		invite.Data[agentapi.AgentKeyKey] = []byte(key)
		// If two agents race for one invite, the update of the second fails with a conflict.
		if err := s.hub.Secrets.Writer.Update(r.Context(), invite); err != nil {
			return err
		}
		log.FromContext(r.Context()).Info("An agent has enrolled", "cluster", cluster, "key", key)
	}
	_, err = s.issueCertificate(w, request, cluster)
	return err
}

// findInvite returns the Secret of a cluster's invite and the cluster's provider, if the token is the invite's.
// A wrong name and a wrong token get the same error, so that a peer without the token cannot learn which clusters exist.
func (s *Server) findInvite(ctx context.Context, cluster, token string) (*corev1.Secret, *v1alpha1.ClusterProvider, error) {
	unknown := newPeerError(http.StatusUnauthorized,
		"the hub knows no such invite: check the cluster's name and the token, or run tideway invite again")
	if len(validation.IsDNS1123Subdomain(cluster)) > 0 {
		return nil, nil, unknown
	}
	// Read from the API server, because the cache may lack a new invite, or another agent's enrollment.
	get := func(key client.ObjectKey, object client.Object) error {
		err := s.hub.Secrets.Reader.Get(ctx, key, object)
		if apierrors.IsNotFound(err) {
			return unknown
		}
		return err
	}
	invite := &corev1.Secret{}
	if err := get(s.agentSecretKey(cluster), invite); err != nil {
		return nil, nil, err
	}
	if subtle.ConstantTimeCompare(invite.Data[agentapi.TokenHashKey], agentapi.HashToken(token)) == 0 {
		return nil, nil, unknown
	}
	provider := &v1alpha1.ClusterProvider{}
	if err := get(client.ObjectKey{Name: cluster}, provider); err != nil {
		return nil, nil, err
	}
	if provider.Spec.Agent == nil {
		return nil, nil, unknown
	}
	return invite, provider, nil
}

// checkInvite returns why the agent with this key fingerprint may not use an invite, or nil if it may.
func checkInvite(invite *corev1.Secret, provider *v1alpha1.ClusterProvider, key string, now time.Time) error {
	enrolledKey := string(invite.Data[agentapi.AgentKeyKey])
	// An expiry that cannot be parsed becomes the zero time, so the invite counts as expired.
	expiry, _ := time.Parse(time.RFC3339, string(invite.Data[agentapi.ExpiresAtKey]))
	switch {
	case provider.Spec.Approval == v1alpha1.ApprovalRevoked:
		return revokedError(provider.Name)
	case enrolledKey != "" && enrolledKey != key:
		return newPeerError(http.StatusGone, "this invite has been used by another agent: "+
			"if that was not yours, revoke the cluster; else run tideway invite %s --replace", provider.Name)
	case now.After(expiry):
		return newPeerError(http.StatusGone, "this invite has expired: run tideway invite %s again", provider.Name)
	default:
		return nil
	}
}

func revokedError(cluster string) error {
	return newPeerError(http.StatusForbidden, "cluster %s is revoked: run tideway approve %[1]s on the hub to let it in again", cluster)
}

// agentSecretKey names the Secret that holds a cluster's invite and the fingerprint of its enrolled key.
func (s *Server) agentSecretKey(cluster string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.hub.Namespace, Name: agentapi.SecretName(cluster)}
}

// readCertificateRequest parses the request's body as a DER certificate signing request, and checks its signature.
func readCertificateRequest(r *http.Request) (*x509.CertificateRequest, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, newPeerError(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", agentapi.MaxMessage)
	}
	// Only ECDSA keys are accepted, because a peer could choose a key of another type that makes the signature check slow.
	request, err := x509.ParseCertificateRequest(body)
	if err != nil || request.PublicKeyAlgorithm != x509.ECDSA || request.CheckSignature() != nil {
		return nil, newPeerError(http.StatusBadRequest, "the body is not a certificate request for an ECDSA key")
	}
	return request, nil
}

// issueCertificate signs an agent certificate for a cluster, and sends it as the response.
// It takes only the public key from the request, so an agent cannot choose its own name or role.
func (s *Server) issueCertificate(w http.ResponseWriter, request *x509.CertificateRequest, cluster string) (*x509.Certificate, error) {
	der, err := s.authority.Sign(request.PublicKey, pki.Agent, cluster, s.AgentLifetime)
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", "application/pkix-cert")
	_, _ = w.Write(der)
	return x509.ParseCertificate(der)
}

// knownAgent is a peer whose certificate is for the key that its cluster has enrolled.
type knownAgent struct {
	certificate *x509.Certificate
	provider    *v1alpha1.ClusterProvider
}

// authenticateAgent returns the agent that a verified certificate belongs to.
// It fails if the certificate is not for the cluster's enrolled key, or if the cluster is revoked.
func (s *Server) authenticateAgent(ctx context.Context, certificate *x509.Certificate) (knownAgent, error) {
	cluster, isAgent := pki.NameWithRole(certificate, pki.Agent)
	provider := &v1alpha1.ClusterProvider{}
	secret := &corev1.Secret{}
	// An object that is not found stays empty, and so fails the checks below.
	err := errors.Join(
		client.IgnoreNotFound(s.hub.Cache.Get(ctx, client.ObjectKey{Name: cluster}, provider)),
		client.IgnoreNotFound(s.hub.Cache.Get(ctx, s.agentSecretKey(cluster), secret)),
	)
	if err != nil {
		return knownAgent{}, err
	}
	hasEnrolledKey := string(secret.Data[agentapi.AgentKeyKey]) == pki.Fingerprint(certificate.RawSubjectPublicKeyInfo)
	if !isAgent || provider.Spec.Agent == nil || !hasEnrolledKey {
		return knownAgent{}, newPeerError(http.StatusUnauthorized, "the hub does not know this agent, or no longer: give it a new invite")
	}
	if provider.Spec.Approval == v1alpha1.ApprovalRevoked {
		return knownAgent{}, revokedError(cluster)
	}
	return knownAgent{certificate: certificate, provider: provider}, nil
}
