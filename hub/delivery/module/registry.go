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

// Registries know which registry has which CUE module.
type Registries struct {
	resolver *modconfig.Resolver
	// userLogins are the logins of the person who runs a command. A hub has none.
	userLogins ociauth.Config
}

// NewRegistries takes a value as for CUE_REGISTRY. An empty one stands for the central registry.
func NewRegistries(config string) (Registries, error) {
	resolver, err := modconfig.NewResolver(&modconfig.Config{CUERegistry: config, Env: []string{}})
	return Registries{resolver: resolver}, err
}

// WithOwnLogins uses those of docker login where no Secret is named.
func (r Registries) WithOwnLogins() (_ Registries, err error) {
	r.userLogins, err = ociauth.Load(nil)
	if err != nil {
		return r, fmt.Errorf("read the Docker configuration: %w", err)
	}
	return r, nil
}

// RegistrySession reads registries with one Secret's credentials. It shares no token and no connection with another.
type RegistrySession struct {
	Registries
	connections *http.Transport
	transport   http.RoundTripper
}

// Open starts a session for a module, whose reference may be empty. So may the Secret.
func (r Registries) Open(ref v1alpha1.ModuleReference, secret *corev1.Secret) (*RegistrySession, error) {
	own, _ := r.locate(ref)
	var credentials ociauth.Config
	credentials, err := loginsOf(secret, own.host)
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
	return &RegistrySession{Registries: r, connections: connections, transport: ociauth.NewStdTransport(ociauth.StdTransportParams{Config: credentials, Transport: connections})}, nil
}

// Close ends the connections that are open. The session can still be used.
func (s *RegistrySession) Close() { s.connections.CloseIdleConnections() }

// registryRepository is where the versions of one module are.
type registryRepository struct {
	// origin is its name for people.
	origin, host, name string
	insecure           bool
	// isCUE is true for a CUE registry. There, each tag has a prefix, and the path may ask for a major version.
	isCUE            bool
	tagPrefix, major string
	client           ociregistry.Interface
}

func (r Registries) locate(ref v1alpha1.ModuleReference) (registryRepository, error) {
	repo := registryRepository{origin: cmp.Or(ref.URL, ref.Path), insecure: ref.Insecure, isCUE: ref.URL == ""}
	if repo.isCUE {
		var path string
		path, repo.major, _ = strings.Cut(ref.Path, "@")
		location, ok := r.resolver.ResolveToLocation(path, "")
		if !ok {
			return repo, problem.New(v1alpha1.FetchFailedReason, "no registry is set up for %s: have it added to --cue-registry", repo.origin)
		}
		repo.host, repo.name, repo.insecure, repo.tagPrefix = location.Host, location.Repository, location.Insecure, location.Tag
	} else {
		repo.host, repo.name, _ = strings.Cut(strings.TrimPrefix(ref.URL, "oci://"), "/")
		repo.host = apiHost(repo.host)
	}
	if !ociref.IsValidRepository(repo.name) {
		return repo, problem.New(v1alpha1.InvalidModuleReason, "%s names no repository: correct it", repo.origin)
	}
	return repo, nil
}

// Resolve finds the version and the digest that a reference stands for now.
func (s *RegistrySession) Resolve(ctx context.Context, ref v1alpha1.ModuleReference) (Module, error) {
	return s.ResolveKnown(ctx, ref, Module{})
}

// ResolveKnown is Resolve for a reference whose version and digest may be known. It asks the registry only for what is not.
func (s *RegistrySession) ResolveKnown(ctx context.Context, ref v1alpha1.ModuleReference, known Module) (Module, error) {
	repo, err := s.locate(ref)
	if err != nil {
		return Module{}, err
	}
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

// Dependency finds a CUE module by its path and version, as example.com/schemas@v1.2.3.
func (s *RegistrySession) Dependency(ctx context.Context, name string) (Module, error) {
	path, version, _ := strings.Cut(name, "@")
	return s.Resolve(ctx, v1alpha1.ModuleReference{Path: path, Version: version})
}

// explain repeats nothing of a response but its status: a tenant chooses the server, and must not read others through the hub.
func (r registryRepository) explain(err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); explained || err == nil {
		return err
	}
	answer, answered := errors.AsType[ociregistry.HTTPError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case answered && (answer.StatusCode() == http.StatusUnauthorized || answer.StatusCode() == http.StatusForbidden):
		return problem.New(v1alpha1.FetchFailedReason, "the registry denies access to %s: check its name, and the credentials in module.secretRef", r.origin)
	case answered && answer.StatusCode() == http.StatusNotFound:
		return problem.New(v1alpha1.VersionNotFoundReason, "the registry does not have %s, or not in this version: check both", r.origin)
	case answered:
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s answers HTTP %d", r.origin, answer.StatusCode())
	case errors.Is(err, http.ErrSchemeMismatch):
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s speaks plain HTTP: set module.insecure to allow that", r.origin)
	case unreachable && !strings.Contains(err.Error(), "malformed HTTP"):
		return problem.New(v1alpha1.FetchFailedReason, "cannot reach the registry of %s: %s", r.origin, phrase.Cause(err))
	default:
		return problem.New(v1alpha1.FetchFailedReason, "%s does not answer as an OCI registry does: check the address", r.host)
	}
}
