package blueprint

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/problem"
)

// platformOf returns a copy of the part of a spec that decides what a cluster gets. The rest chooses the clusters, or steers
// the rollout.
func platformOf(spec v1alpha1.BlueprintSpec) v1alpha1.BlueprintSpec {
	platform := *spec.DeepCopy()
	platform.ClusterProviderRef, platform.ClusterSelector, platform.Revision = nil, nil, nil
	platform.Waves, platform.MaxConcurrent, platform.OnFailure = nil, nil, ""
	platform.Suspend, platform.DeletionPolicy, platform.ApprovedUpgrade = false, "", ""
	return platform
}

// SourceResolver asks a Git host or a registry what the ref of a source stands for now.
type SourceResolver interface {
	Resolve(ctx context.Context, source v1alpha1.BlueprintSource, credentials, certificates *corev1.Secret) (v1alpha1.ResolvedSource, error)
}

// RevisionResolver finds the latest revision of a fleet Blueprint.
type RevisionResolver struct {
	Sources SourceResolver
	// Secrets reads from the API server.
	Secrets client.Reader
}

// resolve reads a platform's Secrets, and finds the commit or digest of each source. If each cluster followed a branch or a
// Secret by itself, a change would reach all clusters at once.
func (r RevisionResolver) resolve(
	ctx context.Context, namespace string, platform v1alpha1.BlueprintSpec, earlier []*revision.Revision,
) (*revision.Revision, error) {
	wanted := revision.Wanted{}
	for _, name := range SecretNames(platform) {
		wanted[name] = nil
	}
	secrets, err := revision.ReadSecrets(ctx, r.Secrets, namespace, wanted)
	if err != nil {
		return nil, err
	}
	latest := &revision.Revision{Content: revision.Content{Blueprint: &platform, Secrets: secrets}}
	if err := latest.RequireBindings(earlier); err != nil {
		return nil, err
	}
	var versions []string
	for _, source := range platform.Sources {
		ref := source.Ref
		version := cmp.Or(rollout.ShortID(cmp.Or(ref.Digest, ref.Commit)), ref.Name, ref.SemVer, ref.Tag, ref.Branch)
		if NeedsResolving(source) {
			resolved, err := r.resolveSource(ctx, namespace, source, secrets)
			if err != nil {
				return nil, err
			}
			latest.Sources = append(latest.Sources, resolved)
			version = cmp.Or(resolved.Tag, version) + ":" + rollout.ShortID(cmp.Or(resolved.Commit, resolved.Digest))
		}
		versions = append(versions, source.Name+"@"+strings.TrimPrefix(version, ":"))
	}
	latest.Description = strings.Join(versions, " ")
	return latest, nil
}

func (r RevisionResolver) resolveSource(
	ctx context.Context, namespace string, source v1alpha1.BlueprintSource, secrets revision.Inputs,
) (v1alpha1.ResolvedSource, error) {
	for _, ref := range []*v1alpha1.SecretReference{source.SecretRef, source.CertSecretRef} {
		if ref != nil && secrets[string(ref.Name)].Missing {
			return v1alpha1.ResolvedSource{}, problem.New(v1alpha1.SecretNotFoundReason, "Secret %s/%s does not exist on the hub: create it", namespace, ref.Name)
		}
	}
	return r.Sources.Resolve(ctx, source, secrets.Secret(namespace, source.SecretRef), secrets.Secret(namespace, source.CertSecretRef))
}
