package poll

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// ociTarget is what is asked of an OCI repository. Unlike a Git host, a registry takes a request for each ref.
type ociTarget struct {
	url      string
	insecure bool
	// refs are sorted, and have the form of flux.Source.Ref.
	refs []string
}

func ociTargetOf(repository wavefront.PolledRepository) ociTarget {
	return ociTarget{url: repository.OCI, insecure: repository.Insecure, refs: slices.Compact(slices.Sorted(slices.Values(repository.Refs)))}
}

func (t ociTarget) equal(other ociTarget) bool {
	return t.url == other.url && t.insecure == other.insecure && slices.Equal(t.refs, other.refs)
}

// secretForOCI is secretFor for an oci:// URL. Such a URL cannot leave a prefix by dots, which no repository's name may have.
func (p *RefPoller) secretForOCI(url string) (secret v1alpha1.ObjectName) {
	longest := 0
	for _, credentials := range p.spec.Credentials {
		prefix := strings.ToLower(strings.TrimSuffix(credentials.URLPrefix, "/")) + "/"
		if strings.HasPrefix(strings.ToLower(url)+"/", prefix) && len(prefix) > longest {
			secret = credentials.SecretRef.Name
			longest = len(prefix)
		}
	}
	return secret
}

// ociLister resolves the refs of one OCI repository to digests.
type ociLister struct {
	ociTarget
	secrets client.Reader
	// secret is read again for each listing. Its name is empty for anonymous access.
	secret client.ObjectKey
}

// List implements refLister. A spoke decides whether its source is insecure, so plain HTTP is only ever the second choice.
func (l ociLister) List(ctx context.Context) (map[string]string, error) {
	repository, err := l.withSecret(ctx)
	if err != nil {
		return nil, err
	}
	digests, secureErr := l.resolve(ctx, repository)
	if secureErr == nil || !l.insecure {
		return digests, secureErr
	}
	plain := overPlainHTTP(repository)
	digests, err = l.resolve(ctx, plain)
	if err != nil && plain.Credentials != repository.Credentials {
		return nil, fmt.Errorf("over HTTPS, %w; over plain HTTP, where the hub sends no credentials, %w", secureErr, err)
	}
	return digests, err
}

// overPlainHTTP returns the access to a repository without TLS. The credentials stay only if they would not leave the machine.
func overPlainHTTP(repository sourceref.OCIRepository) sourceref.OCIRepository {
	plain := sourceref.OCIRepository{URL: repository.URL, Insecure: true}
	parsed, err := url.Parse(repository.URL)
	if err != nil {
		return plain
	}
	if address, err := netip.ParseAddr(parsed.Hostname()); err == nil && address.IsLoopback() || parsed.Hostname() == "localhost" {
		plain.Credentials = repository.Credentials
	}
	return plain
}

// withSecret returns the access to the repository with the credentials and the certificates that its Secret has.
func (l ociLister) withSecret(ctx context.Context) (sourceref.OCIRepository, error) {
	repository := sourceref.OCIRepository{URL: l.url}
	if l.secret.Name == "" {
		return repository, nil
	}
	secret := &corev1.Secret{}
	if err := l.secrets.Get(ctx, l.secret, secret); err != nil {
		return repository, fmt.Errorf("cannot read Secret %s, which has the credentials for %s: %s", l.secret, l.url, phrase.Cause(err))
	}
	repository.Certificates = secret
	has := func(key string) bool { return len(secret.Data[key]) > 0 }
	onlyCertificates := (has("ca.crt") || has(corev1.TLSCertKey)) && !has("password") && !has(corev1.DockerConfigJsonKey)
	if !onlyCertificates {
		repository.Credentials = secret
	}
	return repository, sourceref.RequireHost(secret, l.url)
}

// resolve returns the digest of each ref. A ref that stands for no artifact is left out, so that it does not fail the others.
func (l ociLister) resolve(ctx context.Context, repository sourceref.OCIRepository) (map[string]string, error) {
	digests := map[string]string{}
	for _, name := range l.refs {
		ref := sourceref.OCIRef{Tag: strings.TrimPrefix(name, flux.TagRefPrefix)}
		if versions, isRange := strings.CutPrefix(name, flux.SemVerRefPrefix); isRange {
			ref = sourceref.OCIRef{SemVer: versions}
		}
		artifact, err := repository.Resolve(ctx, ref)
		switch {
		case err == nil:
			digests[name] = artifact.Digest
		case !standsForNothing(err):
			return nil, err
		}
	}
	return digests, nil
}

func standsForNothing(err error) bool {
	p, isProblem := errors.AsType[*problem.Problem](err)
	return isProblem && (p.Reason == v1alpha1.VersionNotFoundReason || p.Reason == v1alpha1.InvalidDeclarationReason)
}
