package bundlerelease

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// order is all that resolving depends on.
type order struct {
	uid         types.UID
	generation  int64
	requestedAt string
}

// resolution has a version for each module, or a problem.
type resolution struct {
	modules []v1alpha1.ResolvedModule
	problem *problem.Problem
}

// pin gives the modules exact versions, and reports whether it could. Were each cluster to follow a range by itself,
// a new version would reach them all at once.
func (r *reconciler) pin(b *v1alpha1.BundleRelease, modules []v1alpha1.BundleModule) (bool, error) {
	token, _ := meta.ReconcileAnnotationValue(b.Annotations)
	found, reported := r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(b), order{uid: b.UID, generation: b.Generation, requestedAt: token}, r.resolve(b.DeepCopy()))
	switch {
	case !reported:
		return false, status.AwaitNews(b, "resolving the versions")
	case found.problem != nil:
		status.Retrying(b, found.problem)
		return false, nil
	}
	b.Status.Modules = slices.Clone(found.modules)
	for i, m := range modules {
		resolved := found.modules[slices.IndexFunc(found.modules, func(r v1alpha1.ResolvedModule) bool { return r.Name == m.Name })]
		modules[i].Module.Version, modules[i].Module.Digest = resolved.Version, resolved.Digest
	}
	return true, nil
}

// resolve looks at all modules at the shortest of their intervals.
func (r *reconciler) resolve(b *v1alpha1.BundleRelease) job.Work[resolution] {
	interval := release.Period(b.Spec.Modules[0].Interval)
	for _, m := range b.Spec.Modules {
		interval = min(interval, release.Period(m.Interval))
	}
	return func(ctx context.Context, _ resolution, report func(resolution)) {
		release.Repeat(ctx, interval, func() error {
			var found resolution
			for _, m := range b.Spec.Modules {
				resolved, err := r.builder.Resolve(ctx, b.Namespace, m.Module)
				if p := problem.From(err, v1alpha1.FetchFailedReason); p != nil {
					report(resolution{problem: problem.New(p.Reason, "module %s: %s", m.Name, p.Message)})
					return err
				}
				found.modules = append(found.modules, v1alpha1.ResolvedModule{Name: m.Name, Version: resolved.Version, Digest: resolved.Digest})
			}
			report(found)
			return nil
		})
	}
}
