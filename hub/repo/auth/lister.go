package auth

import (
	"context"

	corev1 "k8s.io/api/core/v1"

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

// ListRefs lists a repository once, with a Secret that the caller has read, and returns the commit ID of each ref. If secret
// is nil, the listing is anonymous.
func (o Options) ListRefs(ctx context.Context, url git.URL, secret *corev1.Secret) (map[string]string, error) {
	var (
		stored storedCredentials
		err    error
	)
	if secret != nil {
		stored.secret = secretData{source: "Secret " + secret.Namespace + "/" + secret.Name, data: secret.Data}
	}
	if url.IsSSH() {
		stored.knownHosts, err = o.readKnownHosts(ctx, &v1alpha1.GitProvider{}, stored.secret)
		if err != nil {
			return nil, err
		}
	}
	parsed, err := o.parse(stored, url)
	if err != nil {
		return nil, err
	}
	if parsed.app != nil {
		parsed.access.Credentials.Username = githubAppUser
		parsed.access.Credentials.Password, err = parsed.app.password(ctx)
		if err != nil {
			return nil, err
		}
	}
	return parsed.access.Refs(ctx)
}
