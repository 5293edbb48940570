package secrets

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// oneSecret is an API server with at most one Secret.
type oneSecret struct {
	client.Client
	// data is nil while the Secret does not exist.
	data map[string][]byte
	// rival is the data with which another replica creates the Secret, just before the first Create.
	rival map[string][]byte
}

func (s *oneSecret) Get(_ context.Context, name client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if s.data == nil {
		return apierrors.NewNotFound(corev1.Resource("secrets"), name.Name)
	}
	object.SetResourceVersion("1")
	object.(*corev1.Secret).Data = maps.Clone(s.data)
	return nil
}

func (s *oneSecret) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	if s.rival != nil {
		s.data = s.rival
	}
	if s.data != nil {
		return apierrors.NewAlreadyExists(corev1.Resource("secrets"), object.GetName())
	}
	s.data = object.(*corev1.Secret).Data
	return nil
}

func (s *oneSecret) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	s.data = object.(*corev1.Secret).Data
	return nil
}

func TestEnsureNeverReplacesAnEntry(t *testing.T) {
	type data = map[string][]byte
	ours, theirs := []byte("ours"), []byte("theirs")
	for _, c := range []struct {
		name      string
		server    oneSecret
		want      data
		generated bool
	}{
		{"a missing Secret is created", oneSecret{}, data{"key": ours, "pub": ours}, true},
		{"an existing key is returned", oneSecret{data: data{"key": theirs}}, data{"key": theirs}, false},
		{"other entries are kept", oneSecret{data: data{"pub": theirs, "x": theirs}}, data{"key": ours, "pub": theirs, "x": theirs}, true},
		{"the key of a faster replica wins", oneSecret{rival: data{"key": theirs}}, data{"key": theirs}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := Store{Reader: &c.server, Writer: &c.server}
				got, generated, err := store.Ensure(t.Context(), client.ObjectKey{Name: "keys"},
					func(key string) bool { return key == "key" },
					func() (data, error) { return data{"key": ours, "pub": ours}, nil })
				require.NoError(t, err)
				require.Equal(t, c.want, got)
				require.Equal(t, c.want, c.server.data)
				require.Equal(t, c.generated, generated)
			})
		})
	}
}
