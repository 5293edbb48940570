package module

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"cuelabs.dev/go/oci/ociregistry"
	"cuelabs.dev/go/oci/ociregistry/ociauth"
	"cuelabs.dev/go/oci/ociregistry/ociclient"
	"cuelabs.dev/go/oci/ociregistry/ociref"
	"cuelang.org/go/mod/modconfig"
	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Registries says which registry serves which CUE module path, and opens sessions with registries.
type Registries struct {
	resolver *modconfig.Resolver
	// userLogins are the Docker logins of the user who runs a command. They are nil in the hub.
	userLogins ociauth.Config
}

// NewRegistries parses a configuration in the syntax of CUE_REGISTRY. An empty configuration means CUE's central registry.
func NewRegistries(config string) (Registries, error) {
	resolver, err := modconfig.NewResolver(&modconfig.Config{CUERegistry: config, Env: []string{}})
	return Registries{resolver: resolver}, err
}

// WithDockerLogins returns Registries that use the credentials from docker login for a module that names no Secret.
func (r Registries) WithDockerLogins() (_ Registries, err error) {
	r.userLogins, err = ociauth.Load(nil)
	if err != nil {
		return r, fmt.Errorf("read the Docker configuration: %w", err)
	}
	return r, nil
}

// RegistrySession reads from registries with one Secret's credentials. Two sessions share no token and no connection, so one
// tenant's access can never serve another tenant.
type RegistrySession struct {
	Registries
	connections *http.Transport
	// transport adds authentication to connections.
	transport http.RoundTripper
}

// Open starts a session for a module and its dependencies, without making a request.
// ref is empty for a module that does not come from a registry, and secret is empty if the module names no Secret.
func (r Registries) Open(ref v1alpha1.ModuleReference, secret *corev1.Secret) (*RegistrySession, error) {
	// Only the host is needed here. Resolve reports a reference that is wrong.
	repo, _ := r.locate(ref)
	var credentials ociauth.Config
	credentials, err := loginsOf(secret, repo.host)
	if err != nil {
		return nil, err
	}
	connections, err := transportFor(secret)
	if err != nil {
		return nil, err
	}
	if secret.Name == "" && r.userLogins != nil {
		credentials = r.userLogins
	}
	transport := ociauth.NewStdTransport(ociauth.StdTransportParams{Config: credentials, Transport: connections})
	return &RegistrySession{Registries: r, connections: connections, transport: transport}, nil
}

// Close closes the session's idle connections. The session can still be used, and then opens new connections.
func (s *RegistrySession) Close() { s.connections.CloseIdleConnections() }

// registryRepository is the repository in a registry that has the versions of one module.
type registryRepository struct {
	// origin is the module's URL or CUE module path, as the user wrote it.
	origin     string
	host, name string
	// insecure allows plain HTTP.
	insecure bool
	// isCUE is true if the module is named by a CUE module path, and false if it is named by an oci:// URL.
	isCUE bool
	// tagPrefix precedes the version in each tag. A CUE registry can be configured to have such a prefix.
	tagPrefix string
	// major is the major version that a CUE module path asks for, such as v1 in example.com/app@v1. It may be empty.
	major  string
	client ociregistry.Interface
	// transport is the one that client uses. It adds authentication to each request.
	transport http.RoundTripper
}

// locate works out which repository a reference names, without making a request. The result has no client yet.
func (r Registries) locate(ref v1alpha1.ModuleReference) (registryRepository, error) {
	repo := registryRepository{origin: cmp.Or(ref.URL, ref.Path), insecure: ref.Insecure, isCUE: ref.URL == ""}
	if repo.isCUE {
		var path string
		path, repo.major, _ = strings.Cut(ref.Path, "@")
		location, ok := r.resolver.ResolveToLocation(path, "")
		if !ok {
			return repo, problem.New(v1alpha1.FetchFailedReason, "no registry is set up for %s: have it added to --cue-registry", repo.origin)
		}
		repo.host = location.Host
		repo.name = location.Repository
		repo.insecure = location.Insecure
		repo.tagPrefix = location.Tag
	} else {
		repo.host, repo.name, _ = strings.Cut(strings.TrimPrefix(ref.URL, "oci://"), "/")
		repo.host = apiHost(repo.host)
	}
	if !ociref.IsValidRepository(repo.name) {
		return repo, problem.New(v1alpha1.InvalidModuleReason, "%s names no repository: correct it", repo.origin)
	}
	return repo, nil
}

// Resolve asks the registry which version and digest a reference stands for now.
func (s *RegistrySession) Resolve(ctx context.Context, ref v1alpha1.ModuleReference) (Module, error) {
	return s.ResolveKnown(ctx, ref, Module{})
}

// ResolveKnown is like Resolve, but takes the version and the digest from known if known has a digest. It asks the registry
// only for what is still missing, so it makes no request for a module that has been resolved before.
func (s *RegistrySession) ResolveKnown(ctx context.Context, ref v1alpha1.ModuleReference, known Module) (Module, error) {
	repo, err := s.locate(ref)
	if err != nil {
		return Module{}, err
	}
	repo.transport = s.transport
	repo.client, err = ociclient.New(repo.host, &ociclient.Options{Transport: s.transport, Insecure: repo.insecure})
	if err != nil {
		return Module{}, problem.New(v1alpha1.InvalidModuleReason, "%s: %s", repo.origin, phrase.Cause(err))
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	m := known
	m.Origin = repo.origin
	if m.Digest == "" {
		m.Version, m.Digest, err = repo.resolve(ctx, ref)
	}
	if err == nil && m.ModuleVersion == "" {
		m.ModuleVersion, err = repo.moduleVersion(ctx, m)
	}
	m.Download = func(ctx context.Context) (cue.ModuleArchive, error) {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		archive, err := repo.download(ctx, digest.Digest(m.Digest))
		return archive, repo.explain(err)
	}
	return m, repo.explain(err)
}

// Dependency resolves a CUE module that is named by path and exact version, such as example.com/schemas@v1.2.3.
func (s *RegistrySession) Dependency(ctx context.Context, name string) (Module, error) {
	path, version, _ := strings.Cut(name, "@")
	return s.Resolve(ctx, v1alpha1.ModuleReference{Path: path, Version: version})
}

// explain turns the error of a request to the registry into a *problem.Problem. It returns nil if err is nil.
// The message repeats nothing from a response except the HTTP status: a tenant chooses the address, and must not be able
// to use the hub to read what other servers in the hub's network answer.
func (r registryRepository) explain(err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); explained || err == nil {
		return err
	}
	if response, responded := errors.AsType[ociregistry.HTTPError](err); responded {
		return r.explainStatus(response.StatusCode())
	}
	_, isTransportErr := errors.AsType[*url.Error](err)
	cause := connectionFailure(err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s speaks plain HTTP: set module.insecure to allow that", r.origin)
	case isTransportErr && cause != "":
		return problem.New(v1alpha1.FetchFailedReason, "cannot reach the registry of %s: %s", r.origin, cause)
	default:
		return problem.New(v1alpha1.FetchFailedReason, "%s does not answer as an OCI registry does: check the address", r.host)
	}
}

// explainStatus returns the problem for an HTTP status with which the registry has refused a request.
func (r registryRepository) explainStatus(code int) error {
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return problem.New(v1alpha1.FetchFailedReason,
			"the registry denies access to %s: check its name, and the credentials in module.secretRef", r.origin)
	case http.StatusNotFound:
		return problem.New(v1alpha1.VersionNotFoundReason, "the registry does not have %s, or not in this version: check both", r.origin)
	default:
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s answers HTTP %d", r.origin, code)
	}
}
