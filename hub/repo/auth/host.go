package auth

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/fluxcd/pkg/apis/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/problem"
)

// hostReloadInterval is how long the credentials for a host's API are used before their Secret is read again.
const hostReloadInterval = 10 * time.Second

// hostAccess is the address of a host's API together with the credentials for that API.
type hostAccess struct {
	endpoint    githost.Endpoint
	credentials git.Credentials
	// app is nil unless the token comes from a GitHub App.
	app *githubApp
	// secret is what the credentials were parsed from.
	secret secretData
}

// hostCache is what a ProviderRemote keeps for the host's API.
type hostCache struct {
	// access is nil until the credentials have been loaded for provider, and while they are missing or malformed.
	access   *hostAccess
	provider *v1alpha1.GitProvider
	loadedAt time.Time
	// client outlives a change of the credentials, so that a pause that the host has asked for does too.
	client   githost.Client
	endpoint githost.Endpoint
}

// Host returns the client for the API of the provider's host. It contacts no host. The client follows rotated Secrets and
// renewed App tokens. If the GitProvider or its Secret has to be corrected, the error is a *problem.Problem.
func (r *ProviderRemote) Host(ctx context.Context) (githost.Client, error) {
	access, err := r.hostAccess(ctx, false)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.host.client == nil || r.host.endpoint != access.endpoint {
		r.host.endpoint = access.endpoint
		r.host.client = githost.New(access.endpoint, r.credentialsFor(access.endpoint))
	}
	return r.host.client, nil
}

// credentialsFor returns the source of credentials for the client of one endpoint.
func (r *ProviderRemote) credentialsFor(endpoint githost.Endpoint) githost.Credentials {
	return func(ctx context.Context, refused bool) (git.Credentials, error) {
		access, err := r.hostAccess(ctx, refused)
		if err != nil {
			return git.Credentials{}, err
		}
		if access.endpoint != endpoint {
			// The present credentials are meant for the new address only.
			return git.Credentials{}, &git.HostError{Message: "the address of the host's API has just changed"}
		}
		credentials := access.credentials
		if access.app != nil {
			if refused {
				access.app.dropToken()
			}
			credentials.BearerToken, err = access.app.password(ctx)
		}
		return credentials, err
	}
}

// hostAccess returns the cached access to the API, or loads it if it is old or if fresh is true.
func (r *ProviderRemote) hostAccess(ctx context.Context, fresh bool) (*hostAccess, error) {
	r.mu.Lock()
	provider, cached, loadedAt := r.provider, r.host.access, r.host.loadedAt
	if r.host.provider != provider {
		cached = nil
	}
	r.mu.Unlock()
	if provider.Spec.Suspend {
		return nil, problem.New(meta.SuspendedReason, "GitProvider %s is suspended: set its spec.suspend to false", r.name)
	}
	if cached != nil && !fresh && time.Since(loadedAt) < hostReloadInterval {
		return cached, nil
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	loaded, err := r.loadHostAccess(ctx, provider, cached)
	// As for pushes, an outage of the hub's API server leaves the cached credentials in use.
	if _, isProblem := errors.AsType[*problem.Problem](err); err != nil && !isProblem && cached != nil {
		loaded, err = cached, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.host.access, r.host.provider, r.host.loadedAt = loaded, provider, time.Now()
	return loaded, err
}

// loadHostAccess reads the Secret for the API. cached is the earlier result for the same spec, or nil.
func (r *ProviderRemote) loadHostAccess(ctx context.Context, provider *v1alpha1.GitProvider, cached *hostAccess) (*hostAccess, error) {
	host := cmp.Or(provider.Spec.Host, &v1alpha1.GitHost{})
	if host.SecretRef == nil {
		r.mu.Lock()
		own := r.credentials
		r.mu.Unlock()
		own, err := r.reload(ctx, own)
		if err != nil {
			return nil, err
		}
		return ownHostAccess(r.url, host, own)
	}

	secret, err := r.options.readObject(ctx, "Secret", inNamespaceOf(provider, host.SecretRef.Name), "a token for the host's API under token")
	if err != nil {
		return nil, asInvalidHost(err)
	}
	secret, err = r.withOwnCertificates(ctx, provider, secret)
	if err != nil {
		return nil, err
	}
	if cached != nil && reflect.DeepEqual(cached.secret, secret) {
		return cached, nil
	}
	access, err := separateHostAccess(r.url, host, secret)
	return access, asInvalidHost(err)
}

// withOwnCertificates adds the CA and the client certificate from spec.secretRef to the API's Secret, if that has neither.
func (r *ProviderRemote) withOwnCertificates(ctx context.Context, provider *v1alpha1.GitProvider, secret secretData) (secretData, error) {
	keys := []string{"ca.crt", "caFile", "tls.crt", "tls.key"}
	if provider.Spec.SecretRef == nil || secret.get(keys...) != "" {
		return secret, nil
	}
	own, err := r.options.readObject(ctx, "Secret", inNamespaceOf(provider, provider.Spec.SecretRef.Name), "the credentials for the repository")
	merged := secretData{source: secret.source, data: map[string][]byte{}}
	maps.Copy(merged.data, secret.data)
	for _, key := range keys {
		if value, ok := own.data[key]; ok {
			merged.data[key] = value
		}
	}
	return merged, err
}

// ownHostAccess returns the access to the API with the credentials that also push. A GitHub App's token serves both.
func ownHostAccess(url git.URL, host *v1alpha1.GitHost, own *parsedCredentials) (*hostAccess, error) {
	const fix = "name a Secret with a token or a GitHub App in the GitProvider's spec.host.secretRef"
	credentials := own.access.Credentials
	switch {
	case url.IsSSH():
		return nil, problem.New(v1alpha1.InvalidHostReason, "an SSH key cannot open pull requests: %s", fix)
	case credentials.Password == "" && credentials.BearerToken == "" && own.app == nil:
		return nil, problem.New(v1alpha1.InvalidHostReason, "the GitProvider has no token to open pull requests with: %s", fix)
	}
	endpoint, err := locateHost(url, host, own.stored.secret)
	if err != nil {
		return nil, err
	}
	credentials.Username = cmp.Or(credentials.Username, url.User())
	return &hostAccess{endpoint: endpoint, credentials: credentials, app: own.app, secret: own.stored.secret}, nil
}

// separateHostAccess parses the Secret that spec.host.secretRef names.
func separateHostAccess(url git.URL, host *v1alpha1.GitHost, secret secretData) (*hostAccess, error) {
	endpoint, err := locateHost(url, host, secret)
	if err != nil {
		return nil, err
	}
	access := &hostAccess{endpoint: endpoint, secret: secret, credentials: git.Credentials{BearerToken: strings.TrimSpace(secret.get("bearerToken"))}}
	// A Secret that serves several tools may repeat its token under several keys.
	if token := strings.TrimSpace(secret.get("token")); token != "" {
		access.credentials = git.Credentials{Password: token}
	} else if access.credentials.BearerToken == "" {
		access.credentials = git.Credentials{Username: secret.get("username"), Password: secret.get("password")}
	}
	config, err := tlsConfig(secret)
	if err != nil {
		return nil, err
	}
	if config != nil {
		access.credentials.HTTP = git.NewHTTPClient(config)
	}
	access.app, err = parseGitHubApp(secret, endpoint.APIURL, access.credentials.Transport())
	if err != nil {
		return nil, err
	}

	token := access.credentials.Password + access.credentials.BearerToken
	switch {
	case token == "" && access.app == nil:
		return nil, secret.missing("token, bearerToken, password or a GitHub App for the host's API")
	case token != "" && access.app != nil:
		return nil, secret.malformed("has both a token and a GitHub App: keep one")
	case strings.ContainsFunc(access.credentials.Username+token, unicode.IsControl):
		return nil, secret.malformed("has a line break or another control character inside a value: put each on one line")
	}
	return access, nil
}

// locateHost derives the API's endpoint from the spec, and from the Secret whose credentials will be sent there.
func locateHost(url git.URL, host *v1alpha1.GitHost, secret secretData) (githost.Endpoint, error) {
	return githost.Locate(githost.Settings{
		URL: url, Type: host.Type, APIURL: host.APIURL,
		SecretAPIURL: strings.TrimSpace(secret.get("apiURL", "githubAppBaseURL")),
		GitHubApp:    secret.get("githubAppID") != "",
	})
}

// asInvalidHost gives a problem with spec.host.secretRef the reason that tells it from a problem with spec.secretRef.
func asInvalidHost(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return &problem.Problem{Reason: v1alpha1.InvalidHostReason, Message: p.Message}
	}
	return err
}
