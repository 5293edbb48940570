// Package secrets reads Secrets on the hub without watching them, and stores generated keys in them.
//
// It never replaces an existing key. The Secrets that it creates have no owner reference, so a key survives the
// deletion of the object that it was generated for.
package secrets

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/internal/phrase"
)

// HubKeys is the name of the Secret, in the hub's namespace, that holds the hub's own keys, such as its CA and its digest key.
const HubKeys = "tideway-keys"

// Store reads and writes Secrets through the hub's API server. Reader must not be a cached client, which would watch
// all Secrets.
type Store struct {
	Reader client.Reader
	Writer client.Writer
}

// Ensure returns the data of a Secret, after making sure that the Secret has an entry whose key satisfies wanted.
// If there is no such entry, Ensure adds the entries that generate returns, creates the Secret if necessary, and reports
// that in generated. If two replicas generate at the same time, both return the entries that were stored first.
func (s Store) Ensure(
	ctx context.Context, name client.ObjectKey, wanted func(key string) bool, generate func() (map[string][]byte, error),
) (data map[string][]byte, generated bool, err error) {
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, lostRace, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
		err := s.Reader.Get(ctx, name, secret)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(secret.Data)), wanted) {
			data = secret.Data
			generated = false
			return nil
		}
		data, err = generate()
		if err != nil {
			return err
		}
		generated = true
		// An existing entry wins over a generated entry with the same key.
		maps.Copy(data, secret.Data)
		secret.Data = data
		if secret.ResourceVersion == "" {
			return s.Writer.Create(ctx, secret)
		}
		return s.Writer.Update(ctx, secret)
	})
	if err != nil {
		return nil, false, fmt.Errorf("read or generate Secret %s: %s", name, phrase.Cause(err))
	}
	return data, generated, nil
}
