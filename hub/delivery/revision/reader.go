package revision

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// Open returns a reader that serves a child's ConfigMaps and Secrets as they were in the child's revision. It leaves all
// that the revision does not have to live. It returns a *problem.Problem if the revision is not stored.
//
// After a rollback, the Secrets are those of the newer revision, so that no replaced credential comes back. A Secret or a
// key that only the older revision uses is read as it is now.
func (s Store) Open(ctx context.Context, live client.Reader, owner Owner, ref v1alpha1.RevisionReference) (*Reader, error) {
	own, err := s.Get(ctx, owner, string(ref.ID))
	if err != nil {
		return nil, err
	}
	r := &Reader{Reader: live, owner: owner, own: own, secrets: own.Secrets}
	if ref.RolledBackFrom != "" {
		newer, err := s.Get(ctx, owner, string(ref.RolledBackFrom))
		if err != nil {
			return nil, err
		}
		r.secrets = newer.Secrets
	}
	return r, nil
}

// Reader is a client.Reader for one child. See Store.Open.
type Reader struct {
	client.Reader
	owner   Owner
	own     *Revision
	secrets Inputs
}

// Get implements client.Reader.
func (r *Reader) Get(ctx context.Context, name client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if name.Namespace != r.owner.Namespace {
		return r.Reader.Get(ctx, name, object, options...)
	}
	switch object := object.(type) {
	case *corev1.Secret:
		if input, stored := r.secrets[name.Name]; stored {
			return r.getSecret(ctx, name, input, object)
		}
	case *corev1.ConfigMap:
		if input, stored := r.own.ConfigMaps[name.Name]; stored {
			return getConfigMap(name, input, object)
		}
	}
	return r.Reader.Get(ctx, name, object, options...)
}

func getConfigMap(name client.ObjectKey, input Input, configMap *corev1.ConfigMap) error {
	if input.Missing {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), name.Name)
	}
	configMap.Namespace, configMap.Name, configMap.Data = name.Namespace, name.Name, map[string]string{}
	for key, data := range input.Data {
		configMap.Data[key] = string(data)
	}
	return nil
}

func (r *Reader) getSecret(ctx context.Context, name client.ObjectKey, input Input, secret *corev1.Secret) error {
	stored := r.secrets.Secret(name.Namespace, &v1alpha1.SecretReference{Name: v1alpha1.ObjectName(name.Name)})
	if stored == nil {
		return apierrors.NewNotFound(corev1.Resource("secrets"), name.Name)
	}
	*secret = *stored
	isStored := func(key string) bool { return len(input.Keys) == 0 || slices.Contains(input.Keys, key) }
	if !slices.ContainsFunc(r.own.Secrets[name.Name].Keys, func(key string) bool { return !isStored(key) }) {
		return nil
	}
	var current corev1.Secret
	if err := r.Reader.Get(ctx, name, &current); client.IgnoreNotFound(err) != nil {
		return err
	}
	maps.DeleteFunc(current.Data, func(key string, _ []byte) bool { return isStored(key) })
	secret.Data = map[string][]byte{}
	maps.Copy(secret.Data, current.Data)
	maps.Copy(secret.Data, stored.Data)
	return nil
}

// Logins returns the reader for the Secret with which the hub pulls a module of the child's revision. That is the Secret as
// it is now, unless the bundle has since moved that Secret to another registry, whose password the old registry must not get.
func (r *Reader) Logins(ctx context.Context, module v1alpha1.ModuleReference) (client.Reader, error) {
	if module.SecretRef == nil {
		return r.Reader, nil
	}
	var bundle v1alpha1.BundleRelease
	if err := r.Reader.Get(ctx, client.ObjectKey{Namespace: r.owner.Namespace, Name: r.owner.Name}, &bundle); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	var hosts []string
	for _, m := range bundle.Spec.Modules {
		if m.Module.SecretRef != nil && *m.Module.SecretRef == *module.SecretRef {
			hosts = append(hosts, registryOf(m.Module))
		}
	}
	if len(hosts) == 0 || slices.Contains(hosts, registryOf(module)) {
		return r.Reader, nil
	}
	name := string(module.SecretRef.Name)
	former, stored := r.own.Logins[name]
	former.Missing = cmp.Or(former.Missing, !stored)
	return &Reader{Reader: r.Reader, owner: r.owner, own: &Revision{}, secrets: Inputs{name: former}}, nil
}
