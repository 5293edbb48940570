package bundle

import (
	"cmp"
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/problem"
)

// VersionResolver asks a registry which version and digest a module reference stands for now.
type VersionResolver interface {
	Resolve(ctx context.Context, namespace string, ref v1alpha1.ModuleReference) (module.Module, error)
}

// Resolver finds the latest revision of a bundle.
type Resolver struct {
	Versions VersionResolver
	// Secrets reads Secrets and ConfigMaps from the API server.
	Secrets client.Reader
}

// resolve gives each module an exact version and digest, and reads what its valuesFrom name. If each cluster followed a
// range or a ConfigMap by itself, a change would reach all clusters at once.
func (r Resolver) resolve(ctx context.Context, b *v1alpha1.BundleRelease) (*revision.Revision, error) {
	modules, err := SortModules(b)
	if err != nil {
		return nil, err
	}
	var versions []string
	configMaps, secrets, logins := revision.Wanted{}, revision.Wanted{}, revision.Wanted{}
	for i := range modules {
		m := &modules[i]
		resolved, err := r.Versions.Resolve(ctx, b.Namespace, m.Module)
		if p := problem.From(err, v1alpha1.FetchFailedReason); p != nil {
			return nil, problem.New(p.Reason, "module %s: %s", m.Name, p.Message)
		}
		m.Module.Version, m.Module.Digest = resolved.Version, resolved.Digest
		// The deletion policy reaches the releases at once.
		m.DeletionPolicy = ""
		versions = append(versions, m.Name+"@"+cmp.Or(resolved.Version, rollout.ShortID(resolved.Digest)))

		if m.Module.SecretRef != nil {
			logins[string(m.Module.SecretRef.Name)] = nil
		}
		for _, ref := range m.ValuesFrom {
			wanted := configMaps
			if ref.Kind == "Secret" {
				wanted = secrets
			}
			wanted[string(ref.Name)] = append(wanted[string(ref.Name)], cmp.Or(ref.ValuesKey, release.DefaultValuesKey))
		}
	}

	latest := &revision.Revision{Description: strings.Join(versions, " ")}
	latest.Bundle = &v1alpha1.BundleReleaseSpec{Modules: modules, ServiceAccountName: b.Spec.ServiceAccountName}
	latest.ConfigMaps, err = revision.ReadConfigMaps(ctx, r.Secrets, b.Namespace, configMaps)
	if err != nil {
		return nil, err
	}
	latest.Secrets, err = revision.ReadSecrets(ctx, r.Secrets, b.Namespace, secrets)
	if err != nil {
		return nil, err
	}
	latest.Logins, err = revision.ReadSecrets(ctx, r.Secrets, b.Namespace, logins)
	return latest, err
}
