package agent

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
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

// nextKeyKey holds a key from before it is offered to the hub, so that a crash cannot use up the invite.
const nextKeyKey = "next.key"

// agentIdentity is who the agent is to the hub.
type agentIdentity struct {
	key    crypto.Signer
	keyPEM []byte
	// certificate is nil before the enrolment.
	certificate *x509.Certificate
	// invite is the hash of the token that it came from.
	invite []byte
}

// enroll takes up the stored identity or, given an invite that it has not used, gets a new one.
func (a *Agent) enroll(ctx context.Context) error {
	var data map[string][]byte
	if err := a.change(ctx, func(stored map[string][]byte) { data = stored }); err != nil {
		return err
	}
	var known *agentIdentity
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err == nil {
		known = &agentIdentity{key: pair.PrivateKey.(crypto.Signer), keyPEM: data[corev1.TLSPrivateKeyKey], certificate: pair.Leaf, invite: data[agentapi.TokenHashKey]}
	}
	if known != nil && (a.Token == "" || bytes.Equal(known.invite, agentapi.HashToken(a.Token))) {
		a.identity.Store(known)
		return nil
	}
	if a.Token == "" {
		return permanentError{fmt.Errorf("the agent has neither a certificate nor an invite: run tideway invite %s on the hub", a.Cluster)}
	}

	next := &agentIdentity{keyPEM: data[nextKeyKey], invite: agentapi.HashToken(a.Token)}
	stored, _ := keyutil.ParsePrivateKeyPEM(next.keyPEM)
	next.key, _ = stored.(crypto.Signer)
	if next.key == nil {
		next.key, next.keyPEM, err = pki.NewKey()
		if err == nil {
			err = a.change(ctx, func(data map[string][]byte) { data[nextKeyKey] = next.keyPEM })
		}
		if err != nil {
			return err
		}
	}
	next.certificate, err = a.certify(ctx, agentapi.EnrollPath+url.PathEscape(a.Cluster), next)
	refused, answered := errors.AsType[hubRefusal](err)
	if errors.Is(err, errUntrusted) || answered && refused.status < http.StatusInternalServerError && refused.status != http.StatusTooManyRequests {
		err = errors.Join(err, a.change(ctx, func(data map[string][]byte) { delete(data, nextKeyKey) }))
		if known == nil {
			return permanentError{err}
		}
		// A rollback of the chart brings an old invite back.
		log.FromContext(ctx).Info("Keeping the stored identity, since the invite is of no use", "cause", err.Error())
		a.identity.Store(known)
		return nil
	} else if err != nil {
		return err
	}
	log.FromContext(ctx).Info("Enrolled", "key", pki.Pin(next.certificate.RawSubjectPublicKeyInfo))
	return a.store(ctx, next)
}

func (a *Agent) store(ctx context.Context, id *agentIdentity) error {
	err := a.change(ctx, func(data map[string][]byte) {
		data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], data[agentapi.TokenHashKey] = pki.Encode(id.certificate.Raw), id.keyPEM, id.invite
		delete(data, nextKeyKey)
	})
	if err == nil {
		a.identity.Store(id)
	}
	return err
}

// change edits the data of the agent's Secret. The chart creates that, so the agent needs no right to any other.
func (a *Agent) change(ctx context.Context, edit func(data map[string][]byte)) error {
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
		return permanentError{fmt.Errorf("the Secret %s/%s does not exist: create it empty, for the agent to keep its key in", a.Namespace, a.Secret)}
	case err != nil:
		return fmt.Errorf("keep the agent's key in Secret %s/%s: %w", a.Namespace, a.Secret, err)
	default:
		return nil
	}
}
