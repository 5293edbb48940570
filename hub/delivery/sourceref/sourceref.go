// Package sourceref asks a Git host or a registry what the ref of a Flux source stands for now, and decides that as Flux would.
//
// It lists refs and tags, and never clones a repository or pulls an artifact. It keeps no connection and no token between
// two calls, so one tenant's access cannot serve another tenant.
package sourceref

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/internal/problem"
)

// requestTimeout bounds all requests for one ref.
const requestTimeout = time.Minute

const ociScheme = "oci://"

// Resolver resolves the refs of a Blueprint's sources.
type Resolver struct {
	Git auth.Options
}

// Resolve returns the commit or the digest that a source's ref stands for. credentials and certificates are the Secrets of
// the source's secretRef and certSecretRef, or nil. Every error is a *problem.Problem.
func (r Resolver) Resolve(
	ctx context.Context, source v1alpha1.BlueprintSource, credentials, certificates *corev1.Secret,
) (v1alpha1.ResolvedSource, error) {
	resolved, err := r.resolve(ctx, source, credentials, certificates)
	if err != nil {
		cause := problem.From(err, v1alpha1.FetchFailedReason)
		return v1alpha1.ResolvedSource{}, problem.New(cause.Reason, "cannot resolve source %s: %s", source.Name, cause.Message)
	}
	resolved.Name = source.Name
	return resolved, nil
}

func (r Resolver) resolve(
	ctx context.Context, source v1alpha1.BlueprintSource, credentials, certificates *corev1.Secret,
) (v1alpha1.ResolvedSource, error) {
	if IsFixed(source.Ref) {
		return v1alpha1.ResolvedSource{Commit: source.Ref.Commit, Digest: source.Ref.Digest}, nil
	}
	if !canSignIn(source, credentials) {
		return v1alpha1.ResolvedSource{}, problem.New(v1alpha1.InvalidDeclarationReason,
			"only Flux can sign in with the provider %s, so the hub cannot roll out a ref that moves: name a commit or a digest in its ref",
			source.Provider)
	}
	for _, secret := range []*corev1.Secret{credentials, certificates} {
		if err := RequireHost(secret, source.URL); err != nil {
			return v1alpha1.ResolvedSource{}, err
		}
	}
	if !strings.HasPrefix(source.URL, ociScheme) {
		return r.resolveGit(ctx, source, credentials)
	}
	repository := OCIRepository{URL: source.URL, Insecure: source.Insecure, Credentials: credentials, Certificates: certificates}
	artifact, err := repository.Resolve(ctx, OCIRef{Tag: source.Ref.Tag, SemVer: source.Ref.SemVer})
	resolved := v1alpha1.ResolvedSource{Digest: artifact.Digest}
	if source.Ref.SemVer != "" {
		resolved.Tag = artifact.Tag
	}
	return resolved, err
}

// IsFixed reports whether a ref names a commit or a digest, which Flux prefers to all else in the ref.
func IsFixed(ref v1alpha1.SourceRef) bool { return ref.Commit != "" || ref.Digest != "" }

// canSignIn reports whether the hub has what Flux signs in with. It lacks the cloud identity of the spoke.
func canSignIn(source v1alpha1.BlueprintSource, credentials *corev1.Secret) bool {
	switch source.Provider {
	case "", "generic":
		return true
	case "github":
		return credentials != nil
	default:
		return false
	}
}
