package bundlerelease

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/internal/problem"
)

// VersionResolver asks a registry which version and digest a module reference stands for now.
type VersionResolver interface {
	Resolve(ctx context.Context, namespace string, ref v1alpha1.ModuleReference) (module.Module, error)
}

// resolveInputs is everything that the job that resolves a bundle's versions depends on. A change restarts the job.
type resolveInputs struct {
	uid types.UID
	// generation stands for the whole spec.
	generation int64
	// requestedAt is the value of the reconcile request annotation.
	requestedAt string
}

// resolvedVersions is the report of the job that resolves versions: either a version for every module of the bundle, or a problem.
type resolvedVersions struct {
	modules []v1alpha1.ResolvedModule
	problem *problem.Problem
}

// pin replaces the version range or tag of each module with the exact version and digest. If each cluster followed a
// range by itself, a new version would reach all clusters at once.
func (v resolvedVersions) pin(modules []v1alpha1.BundleModule) {
	for i := range modules {
		m := &modules[i]
		resolved := v.modules[slices.IndexFunc(v.modules, func(r v1alpha1.ResolvedModule) bool { return r.Name == m.Name })]
		m.Module.Version = resolved.Version
		m.Module.Digest = resolved.Digest
	}
}

// resolveVersions makes sure that a bundle's job runs. It returns the job's last report, and whether that report is for
// the bundle's current spec.
func (r *reconciler) resolveVersions(b *v1alpha1.BundleRelease) (_ resolvedVersions, reported bool) {
	token, _ := meta.ReconcileAnnotationValue(b.Annotations)
	inputs := resolveInputs{uid: b.UID, generation: b.Generation, requestedAt: token}
	return r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(b), inputs, r.resolveWork(b.DeepCopy()))
}

// resolveWork returns work that resolves all modules of a bundle again and again, at the shortest of their intervals.
func (r *reconciler) resolveWork(b *v1alpha1.BundleRelease) job.Work[resolvedVersions] {
	interval := release.DurationOrDefault(b.Spec.Modules[0].Interval)
	for _, m := range b.Spec.Modules {
		interval = min(interval, release.DurationOrDefault(m.Interval))
	}
	return func(ctx context.Context, _ resolvedVersions, report func(resolvedVersions)) {
		release.Repeat(ctx, interval, func() error {
			var versions resolvedVersions
			for _, m := range b.Spec.Modules {
				resolved, err := r.resolver.Resolve(ctx, b.Namespace, m.Module)
				if p := problem.From(err, v1alpha1.FetchFailedReason); p != nil {
					report(resolvedVersions{problem: problem.New(p.Reason, "module %s: %s", m.Name, p.Message)})
					return err
				}
				versions.modules = append(versions.modules, v1alpha1.ResolvedModule{Name: m.Name, Version: resolved.Version, Digest: resolved.Digest})
			}
			report(versions)
			return nil
		})
	}
}
