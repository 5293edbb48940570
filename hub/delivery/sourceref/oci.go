package sourceref

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"cuelabs.dev/go/oci/ociregistry"
	"cuelabs.dev/go/oci/ociregistry/ociauth"
	"cuelabs.dev/go/oci/ociregistry/ociclient"
	"cuelabs.dev/go/oci/ociregistry/ociref"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// defaultTag is what Flux follows without a ref.
	defaultTag = "latest"
	// maxTags stops a registry from sending an endless list of tags.
	maxTags = 100_000
)

// OCIRepository is a repository in a registry, and what it takes to read it.
type OCIRepository struct {
	// URL is oci://host/path.
	URL string
	// Insecure uses plain HTTP.
	Insecure bool
	// Credentials has a .dockerconfigjson, or username and password. Certificates has ca.crt, tls.crt and tls.key. Both may be nil.
	Credentials, Certificates *corev1.Secret
}

// OCIRef is the part of an OCIRepository's spec.ref that can move. SemVer comes before Tag, and the default is the tag latest.
type OCIRef struct {
	Tag, SemVer, SemverFilter string
	// HelmChart reads a _ in a tag as a +, as Flux does if the source's layerSelector names the media type of a Helm chart.
	HelmChart bool
}

// Artifact is what an OCIRef stands for.
type Artifact struct{ Tag, Digest string }

// Resolve asks the registry for the artifact that ref stands for. Every error is a *problem.Problem.
func (r OCIRepository) Resolve(ctx context.Context, ref OCIRef) (Artifact, error) {
	host, name, _ := strings.Cut(strings.TrimPrefix(r.URL, ociScheme), "/")
	host = apiHost(host)
	if !ociref.IsValidRepository(name) {
		return Artifact{}, problem.New(v1alpha1.InvalidURLReason, "%s names no repository: correct it, and leave the tag to ref", r.URL)
	}
	logins, err := loginsOf(r.Credentials, host, name)
	if err != nil {
		return Artifact{}, err
	}
	connections, err := transportFor(r.Certificates)
	if err != nil {
		return Artifact{}, err
	}
	defer connections.CloseIdleConnections()
	transport := ociauth.NewStdTransport(ociauth.StdTransportParams{Config: logins, Transport: connections})
	registry, err := ociclient.New(host, &ociclient.Options{Transport: transport, Insecure: r.Insecure})
	if err != nil {
		return Artifact{}, problem.New(v1alpha1.InvalidURLReason, "%s names no registry: correct it", r.URL)
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	tag, err := chooseTag(ctx, registry, name, ref)
	if err != nil {
		return Artifact{}, r.explain(err, "tags")
	}
	found, err := registry.ResolveTag(ctx, name, tag)
	if err != nil {
		return Artifact{}, r.explain(err, "tag "+tag)
	}
	return Artifact{Tag: tag, Digest: found.Digest.String()}, nil
}

// chooseTag returns the tag that ref stands for. Only a range of versions takes a request.
func chooseTag(ctx context.Context, registry ociregistry.Interface, name string, ref OCIRef) (string, error) {
	if ref.SemVer == "" {
		tag := cmp.Or(ref.Tag, defaultTag)
		if !ociref.IsValidTag(tag) {
			return "", problem.New(v1alpha1.InvalidDeclarationReason, "%q is no valid tag: correct ref.tag", phrase.Line(tag))
		}
		return tag, nil
	}
	filter, err := regexp.Compile(ref.SemverFilter)
	if err != nil {
		return "", problem.New(v1alpha1.InvalidDeclarationReason, "ref.semverFilter is no regular expression: correct it")
	}
	tags, err := listTags(ctx, registry, name)
	if err != nil {
		return "", err
	}
	versions := map[string]string{}
	for tag := range tags {
		switch {
		case !filter.MatchString(tag) || !ociref.IsValidTag(tag):
		case ref.HelmChart:
			versions[tag] = strings.ReplaceAll(tag, "_", "+")
		default:
			versions[tag] = tag
		}
	}
	return highestTag(versions, ref.SemVer)
}

// listTags returns all tags of a repository. The client takes a short page for the last one, but registries such as Quay
// shorten every page. So listTags asks for the tags after the last one until no new tag comes.
func listTags(ctx context.Context, registry ociregistry.Interface, name string) (map[string]bool, error) {
	tags := map[string]bool{}
	last, count := "", 0
	for {
		known := len(tags)
		for tag, err := range registry.Tags(ctx, name, last) {
			if err != nil {
				return nil, err
			}
			count++
			if count > maxTags {
				return nil, problem.New(v1alpha1.LimitExceededReason, "%s has more than %d tags: name a tag or a digest", name, maxTags)
			}
			tags[tag] = true
			last = tag
		}
		if len(tags) == known {
			return tags, nil
		}
	}
}

// explain turns the error of a request for what into a *problem.Problem. Of a response, the message repeats only the HTTP
// status: a tenant chooses the address, and must not be able to read other servers through the hub.
func (r OCIRepository) explain(err error, what string) error {
	if _, explained := errors.AsType[*problem.Problem](err); explained {
		return err
	}
	status := 0
	if response, responded := errors.AsType[ociregistry.HTTPError](err); responded {
		status = response.StatusCode()
	}
	_, isTransportErr := errors.AsType[*url.Error](err)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.New(v1alpha1.FetchFailedReason, "the registry denies access to %s: check its name and the credentials", r.URL)
	case status == http.StatusNotFound:
		return problem.New(v1alpha1.VersionNotFoundReason, "%s has no %s: push the artifact, or correct the URL or the ref", r.URL, what)
	case status != 0:
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s answers HTTP %d", r.URL, status)
	case errors.Is(err, http.ErrSchemeMismatch):
		return problem.New(v1alpha1.FetchFailedReason, "the registry of %s speaks plain HTTP: set insecure to allow that", r.URL)
	case isTransportErr && !strings.Contains(err.Error(), "malformed HTTP"):
		return problem.New(v1alpha1.FetchFailedReason, "cannot reach the registry of %s: %s", r.URL, phrase.Cause(err))
	default:
		return problem.New(v1alpha1.FetchFailedReason, "the host of %s does not answer as an OCI registry does: check the address", r.URL)
	}
}
