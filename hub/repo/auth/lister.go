package auth

import (
	"context"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
)

// RefLister lists the refs of a repository that has no GitProvider, such as a Flux source. Its Secret may hold any of the
// credentials that a GitProvider accepts.
type RefLister struct{ remote *ProviderRemote }

// NewRefLister returns a RefLister that reads the named Secret again for each listing. If secret is empty, the lister is anonymous.
func (o Options) NewRefLister(url git.URL, namespace string, secret v1alpha1.ObjectName) RefLister {
	// Credentials are loaded from a GitProvider, so make one up that only names the Secret.
	provider := &v1alpha1.GitProvider{}
	provider.Namespace = namespace
	if secret != "" {
		provider.Spec.SecretRef = &v1alpha1.SecretReference{Name: secret}
	}
	return RefLister{remote: &ProviderRemote{url: url, options: o, provider: provider}}
}

// List returns the commit ID of each ref.
func (l RefLister) List(ctx context.Context) (refs map[string]string, _ error) {
	access, err := l.remote.Access(ctx, true)
	if err == nil {
		refs, err = access.Refs(ctx)
	}
	l.remote.Report(err)
	return refs, err
}
