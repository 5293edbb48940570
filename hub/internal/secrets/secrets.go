// Package secrets reads Secrets without watching them, and generates keys into them.
// It never replaces a key, and what it creates has no owner, so that it outlives the object that asked for it.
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

// HubKeys holds the hub's own keys, in its own namespace.
const HubKeys = "tideway-keys"

// Store reaches the hub's API server. Its Reader must not be a cache.
type Store struct {
	Reader client.Reader
	Writer client.Writer
}

// Ensure returns a Secret's data. If none of its keys is a wanted one, it adds what generate returns, and says so.
func (s Store) Ensure(ctx context.Context, name client.ObjectKey, wanted func(key string) bool, generate func() (map[string][]byte, error),
) (data map[string][]byte, generated bool, err error) {
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, lostRace, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
		if err := s.Reader.Get(ctx, name, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		data, generated = secret.Data, !slices.ContainsFunc(slices.Collect(maps.Keys(secret.Data)), wanted)
		if !generated {
			return nil
		}
		var err error
		data, err = generate()
		if err != nil {
			return err
		}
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
