package sops

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/internal/problem"
)

// keySecret is an API server on which every Secret has a digest key and one age key file, or which fails with err.
type keySecret struct {
	client.Reader
	keyFile string
	err     error
}

func (s *keySecret) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.Secret).Data = map[string][]byte{"a.agekey": []byte(s.keyFile), digestKeyName: make([]byte, digestKeySize)}
	return s.err
}

func TestATargetsKeysAfterItsSecretHasChanged(t *testing.T) {
	old, rotated := newIdentity(t), newIdentity(t)
	oldKey, rotatedKey := old.Recipient().String(), rotated.Recipient().String()
	for _, c := range []struct {
		name   string
		server keySecret
		after  time.Duration
		edited bool

		recipients, reason string
	}{
		{name: "a busy target uses the cache", server: keySecret{keyFile: rotated.String()}, recipients: oldKey},
		{name: "a rotated key is noticed", server: keySecret{keyFile: rotated.String()}, after: freshFor, recipients: rotatedKey},
		{name: "a new spec bypasses the cache", server: keySecret{keyFile: rotated.String()}, edited: true, recipients: rotatedKey},
		{name: "an outage takes no key away", server: keySecret{err: errors.New("down")}, after: freshFor, recipients: oldKey},
		{name: "a new spec does not get the old spec's keys", server: keySecret{err: errors.New("down")}, edited: true, reason: "other"},
		{
			name: "a deleted Secret takes the key away", server: keySecret{err: apierrors.NewNotFound(corev1.Resource("secrets"), "keys")},
			after: freshFor, reason: v1alpha1.MissingSecretReason,
		},
		{name: "a public key is no identity", server: keySecret{keyFile: rotatedKey}, after: freshFor, reason: v1alpha1.InvalidConfigReason},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &keySecret{keyFile: old.String()}
				keyring := NewKeyring(secrets.Store{Reader: server}, "tideway", nil, func(client.ObjectKey) {})
				target := &v1alpha1.GitTarget{}
				target.Spec.Encryption = &v1alpha1.Encryption{SecretRef: &v1alpha1.SecretReference{Name: "keys"}}
				target.Spec.Encryption.Age.Recipients.ExtractFromSecret = true
				_, err := keyring.Encrypter(t.Context(), target)
				require.NoError(t, err)

				*server = c.server
				time.Sleep(c.after)
				if c.edited {
					target.Generation++
				}
				encrypter, err := keyring.Encrypter(t.Context(), target)
				require.Equal(t, c.recipients, encrypter.Recipients())
				if c.reason == "" {
					require.NoError(t, err)
					return
				}
				require.Error(t, err)
				require.Equal(t, c.reason, problem.From(err, "other").Reason)
			})
		})
	}
}
