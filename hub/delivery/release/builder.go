package release

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// No namespace has all the turns, so its runaway modules delay only its own.
const evaluationsAtOnce, evaluationsPerNamespace = 4, 2

// DefaultKubeVersion is what a package is told where there is no cluster.
const DefaultKubeVersion = "1.36.0"

// Builder renders releases.
type Builder struct {
	reader     client.Reader
	registries module.Registries
	limits     cue.Limits

	all         semaphore
	namespaces  weakCache[semaphore]
	archives    weakCache[lazyValue[cue.ModuleArchive]]
	renders     weakCache[lazyValue[cue.EvalResult]]
	evaluations *prometheus.CounterVec
}

// NewBuilder returns a Builder that gets Secrets and ConfigMaps from reader, which must not be a cache.
func NewBuilder(reader client.Reader, registries module.Registries, limits cue.Limits) *Builder {
	return &Builder{reader: reader, registries: registries, limits: limits, all: make(semaphore, evaluationsAtOnce), evaluations: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tideway_module_evaluations_total", Help: "Evaluations of CUE, to render a module or to run its health checks.",
	}, []string{"namespace", "purpose"})}
}

// Metrics counts the evaluations.
func (b *Builder) Metrics() prometheus.Collector { return b.evaluations }

// Spec is what to render.
type Spec struct {
	Owner    apply.Owner
	Settings v1alpha1.ReleaseSettings
	// Either Reference is set, or Source and the Path in it.
	Reference v1alpha1.ModuleReference
	Source    *module.Module
	Path      string
	// LastResolved is what Reference has been resolved to before. It has no Digest if there is none.
	LastResolved module.Module
	// KubeVersion is as the cluster gives it, or empty.
	KubeVersion string
	// Survey is as for render.Input.
	Survey bool
}

// Resolve returns the version that a reference in a namespace stands for now.
func (b *Builder) Resolve(ctx context.Context, namespace string, ref v1alpha1.ModuleReference) (module.Module, error) {
	session, _, err := b.open(ctx, namespace, ref)
	if err != nil {
		return module.Module{}, err
	}
	defer session.Close()
	return session.Resolve(ctx, ref)
}

// open also returns the key within which all that the session fetches may be shared.
func (b *Builder) open(ctx context.Context, namespace string, ref v1alpha1.ModuleReference) (*module.RegistrySession, cacheKey, error) {
	secret, err := b.credentials(ctx, namespace, ref.SecretRef)
	if err != nil {
		return nil, cacheKey{}, err
	}
	session, err := b.registries.Open(ref, secret)
	return session, keyOf(keyOf(cacheKey{}, namespace), secret.Data), err
}

// Build renders a release. Even with an error, it returns as much as it has found out. That has to be closed.
func (b *Builder) Build(ctx context.Context, spec Spec) (_ *Build, err error) {
	build := &Build{builder: b, spec: spec}
	build.session, build.tenant, err = b.open(ctx, spec.Owner.Namespace, spec.Reference)
	if err != nil {
		return build, err
	}
	resolved, err := build.resolve(ctx)
	if err != nil {
		return build, err
	}
	build.Module = resolved
	build.input = cue.EvalInput{
		Path: spec.Path, Name: cmp.Or(string(spec.Settings.ReleaseName), spec.Owner.Name), Namespace: cmp.Or(string(spec.Settings.TargetNamespace), spec.Owner.Namespace),
		KubeVersion: plainVersion(spec.KubeVersion), ModuleVersion: build.ModuleVersion, Detect: spec.Survey,
	}
	build.input.Values, build.input.Secrets, err = b.values(ctx, spec.Owner.Namespace, spec.Settings)
	if err != nil {
		return build, err
	}
	build.kept = b.renders.get(keyOf(build.keyOf(build.Module), build.input), newOnce)
	result, err := build.kept.do(ctx, func() (*cue.EvalResult, error) { return build.evaluate(ctx, "render", build.input) })
	if err != nil {
		return build, err
	}
	build.EvalResult = *result
	if result.Problem != nil {
		return build, result.Problem
	}
	if len(result.Declared) > 0 && slices.ContainsFunc(spec.Settings.ValuesFrom, func(ref v1alpha1.ValuesReference) bool { return ref.Kind == "Secret" }) {
		return build, problem.New(v1alpha1.InvalidValuesReason,
			"values from a Secret would stand in the clear in what this package declares: move that entry of valuesFrom into the declaration")
	}
	return build, nil
}

// BuildEither is Build for a source that may hold a module or declarations.
func (b *Builder) BuildEither(ctx context.Context, spec Spec) (*Build, error) {
	spec.Survey = true
	build, err := b.Build(ctx, spec)
	spec.Survey = false
	if !build.IsModule {
		return build, err
	}
	build.Close()
	return b.Build(ctx, spec)
}

// plainVersion drops the v, and what a vendor has appended: to a constraint, that is a pre-release.
func plainVersion(reported string) string {
	v, err := version.ParseGeneric(reported)
	if err != nil {
		return DefaultKubeVersion
	}
	return fmt.Sprintf("%d.%d.%d", v.Major(), v.Minor(), v.Patch())
}

func (b *Builder) run(ctx context.Context, namespace string, request cue.EvalRequest) (*cue.EvalResult, error) {
	own := b.namespaces.get(keyOf(cacheKey{}, namespace), func() *semaphore { return new(make(semaphore, evaluationsPerNamespace)) })
	defer runtime.KeepAlive(own)
	for _, gate := range []semaphore{*own, b.all} {
		release, err := gate.take(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return b.limits.Run(ctx, request)
}
