package agent

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	clientretry "k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/pki"
)

// pendingKeyEntry is the entry of the agent's Secret that holds a new private key during enrolment. The key is stored
// before the hub sees it, because an invite is valid for only one key: an agent that crashed and lost the key could not
// enrol again.
const pendingKeyEntry = "next.key"

// agentIdentity is the key and the certificate with which the agent authenticates to the hub.
type agentIdentity struct {
	key    crypto.Signer
	keyPEM []byte
	// certificate is nil until the hub has issued one.
	certificate *x509.Certificate
	// tokenHash is the hash of the invite's token with which the identity was enrolled.
	tokenHash []byte
}

// enroll gives the agent its identity. It uses the identity in the agent's Secret, unless the agent has been given a
// token that it has not used yet. In that case it enrols a new key with the hub.
func (a *Relay) enroll(ctx context.Context) error {
	// Read the Secret through an update that changes nothing. If the agent may not write the Secret, that shows here,
	// before the invite is used up.
	var data map[string][]byte
	if err := a.updateSecret(ctx, func(current map[string][]byte) { data = current }); err != nil {
		return err
	}
	stored := parseIdentity(data)
	if stored != nil && (a.Token == "" || bytes.Equal(stored.tokenHash, agentapi.HashToken(a.Token))) {
		a.identity.Store(stored)
		return nil
	}
	if a.Token == "" {
		return permanentError{fmt.Errorf("the agent has neither a certificate nor an invite: run tideway invite %s on the hub", a.Cluster)}
	}

	next, err := a.pendingIdentity(ctx, data)
	if err != nil {
		return err
	}
	next.certificate, err = a.requestCertificate(ctx, agentapi.EnrollPath+url.PathEscape(a.Cluster), next)
	if err == nil {
		log.FromContext(ctx).Info("Enrolled", "key", pki.Fingerprint(next.certificate.RawSubjectPublicKeyInfo))
		return a.saveIdentity(ctx, next)
	}
	if !isFinal(err) {
		return err
	}

	cleanupErr := a.updateSecret(ctx, func(data map[string][]byte) { delete(data, pendingKeyEntry) })
	err = errors.Join(err, cleanupErr)
	if stored == nil {
		return permanentError{err}
	}
	// Rolling the chart back gives the agent an old, used token. That must not stop an agent that has an identity.
	log.FromContext(ctx).Info("Keeping the stored identity, because the invite cannot be used", "cause", err.Error())
	a.identity.Store(stored)
	return nil
}

// parseIdentity returns the identity in the data of the agent's Secret, or nil if the data holds no valid key pair.
func parseIdentity(data map[string][]byte) *agentIdentity {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil
	}
	return &agentIdentity{
		key:         pair.PrivateKey.(crypto.Signer),
		keyPEM:      data[corev1.TLSPrivateKeyKey],
		certificate: pair.Leaf,
		tokenHash:   data[agentapi.TokenHashKey],
	}
}

// pendingIdentity returns the identity to enrol, which has no certificate yet. Its key is the one that an earlier
// attempt has left in the Secret's data, or else a new key, which is stored first.
func (a *Relay) pendingIdentity(ctx context.Context, data map[string][]byte) (*agentIdentity, error) {
	tokenHash := agentapi.HashToken(a.Token)
	parsed, _ := keyutil.ParsePrivateKeyPEM(data[pendingKeyEntry])
	if key, ok := parsed.(crypto.Signer); ok {
		return &agentIdentity{key: key, keyPEM: data[pendingKeyEntry], tokenHash: tokenHash}, nil
	}
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	if err := a.updateSecret(ctx, func(data map[string][]byte) { data[pendingKeyEntry] = keyPEM }); err != nil {
		return nil, err
	}
	return &agentIdentity{key: key, keyPEM: keyPEM, tokenHash: tokenHash}, nil
}

// saveIdentity writes an identity to the agent's Secret, and only then starts to use the identity.
func (a *Relay) saveIdentity(ctx context.Context, id *agentIdentity) error {
	err := a.updateSecret(ctx, func(data map[string][]byte) {
		data[corev1.TLSCertKey] = pki.Encode(id.certificate.Raw)
		data[corev1.TLSPrivateKeyKey] = id.keyPEM
		data[agentapi.TokenHashKey] = id.tokenHash
		delete(data, pendingKeyEntry)
	})
	if err != nil {
		return err
	}
	a.identity.Store(id)
	return nil
}

// updateSecret edits the data of the agent's Secret. The agent never creates the Secret: the chart does, so that the
// agent's Role can be limited to that one name.
func (a *Relay) updateSecret(ctx context.Context, edit func(data map[string][]byte)) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		secret, err := a.secrets.Get(ctx, a.Secret, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		edit(secret.Data)
		_, err = a.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		missing := fmt.Errorf("the Secret %s/%s does not exist: create it empty, for the agent to keep its key in", a.Namespace, a.Secret)
		return permanentError{missing}
	case err != nil:
		return fmt.Errorf("keep the agent's key in Secret %s/%s: %w", a.Namespace, a.Secret, err)
	default:
		return nil
	}
}
