package release

import (
	"cmp"
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// DefaultKubeVersion is the kubeVersion that a CUE package is given if there is no cluster to ask.
const DefaultKubeVersion = "1.36.0"

// Builder resolves, downloads and renders modules, and caches the results. It is safe for concurrent use.
type Builder struct {
	reader     client.Reader
	registries module.Registries
	evaluator  *evaluator

	archives    weakCache[lazyValue[cue.ModuleArchive]]
	renders     weakCache[lazyValue[cue.EvalResult]]
	evaluations *prometheus.CounterVec
}

// NewBuilder returns a Builder that gets Secrets and ConfigMaps from reader.
// reader must ask the API server directly, because a cache would hold every tenant's Secrets.
func NewBuilder(reader client.Reader, registries module.Registries, limits cue.Limits) *Builder {
	return &Builder{
		reader:     reader,
		registries: registries,
		evaluator:  newEvaluator(limits, cue.Limits.Run),
		evaluations: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_module_evaluations_total",
			Help: "Evaluations of CUE, to render a module or to run its health checks.",
		}, []string{"namespace", "purpose"}),
	}
}

// Metrics returns the counter of CUE evaluations, for the caller to register.
func (b *Builder) Metrics() prometheus.Collector { return b.evaluations }

// Spec says which module to render, and with which settings.
type Spec struct {
	Owner    apply.Owner
	Settings v1alpha1.ReleaseSettings
	// FileValues are the values from the files that a command was given. They are merged last, and keep the order of their keys.
	FileValues values.Values

	// Reference names a module in a registry. Either Reference or Source is set.
	Reference v1alpha1.ModuleReference
	// LastResolved is the module that Reference was last resolved to. It has no Digest if Reference was never resolved.
	LastResolved module.Module

	// Source is a Flux artifact or a local folder, and Path is the folder of the CUE package within Source.
	Source *module.Module
	Path   string

	// OpenRevision is set for the child of a BundleRelease. It returns what the child reads its ConfigMaps and Secrets from.
	OpenRevision func(context.Context) (*revision.Reader, error)
	// HealthRequest is what that BundleRelease wants to know about the child's health.
	HealthRequest HealthRequest

	// KubeVersion is the cluster's version as the cluster reports it. It is empty if there is no cluster.
	KubeVersion string
	// RequireHealth makes the release wait for its objects' health in the end, even if its steps do not wait.
	RequireHealth bool
	// Detect only finds out what the package is. A package that declares releases is evaluated, but a module is not rendered.
	Detect bool
}

// Resolve asks the registry which version and digest a reference stands for now. namespace is where the reference's Secret is.
func (b *Builder) Resolve(ctx context.Context, namespace string, ref v1alpha1.ModuleReference) (module.Module, error) {
	session, _, err := b.openSession(ctx, Spec{Owner: apply.Owner{Namespace: namespace}, Reference: ref})
	if err != nil {
		return module.Module{}, err
	}
	defer session.Close()
	return session.Resolve(ctx, ref)
}

// openSession starts a registry session with the reference's credentials. It also returns the tenant key, which stands for
// the namespace and those credentials. Whatever the session fetches may be shared only under that key.
func (b *Builder) openSession(ctx context.Context, spec Spec) (*module.RegistrySession, cacheKey, error) {
	secret, err := b.readCredentials(ctx, spec)
	if err != nil {
		return nil, cacheKey{}, err
	}
	session, err := b.registries.Open(spec.Reference, secret)
	return session, keyOf(keyOf(cacheKey{}, spec.Owner.Namespace), secret.Data), err
}

// Build renders a release. Even with an error it returns a result, which holds as much as was found out before the error.
// The caller must always close the result.
func (b *Builder) Build(ctx context.Context, spec Spec) (_ *BuildResult, err error) {
	build := &BuildResult{builder: b, spec: spec}
	build.session, build.tenantKey, err = b.openSession(ctx, spec)
	if err != nil {
		return build, err
	}
	resolved, err := build.resolve(ctx)
	if err != nil {
		return build, err
	}
	build.Module = resolved
	build.input = inputFor(spec, resolved)
	build.input.Values, build.input.Secrets, err = b.readValues(ctx, spec)
	if err != nil {
		return build, err
	}
	build.input.Values = values.Merge(build.input.Values, spec.FileValues)

	build.cachedRender = b.renders.get(keyOf(build.moduleKey(resolved), build.input), newLazyValue)
	result, err := build.cachedRender.get(ctx, func() (*cue.EvalResult, error) { return build.evaluate(ctx, "render", build.input) })
	if err != nil {
		return build, err
	}
	build.EvalResult = *result
	if result.Problem != nil {
		return build, result.Problem
	}
	if len(result.Declared) > 0 && usesSecretValues(spec.Settings) {
		return build, problem.New(v1alpha1.InvalidValuesReason,
			"values from a Secret would stand in the clear in what this package declares: move that entry of valuesFrom into the declaration")
	}
	return build, nil
}

// inputFor returns the input of a release's evaluation, except for the values.
func inputFor(spec Spec, resolved module.Module) cue.EvalInput {
	return cue.EvalInput{
		Path:          spec.Path,
		Name:          cmp.Or(string(spec.Settings.ReleaseName), spec.Owner.Name),
		Namespace:     cmp.Or(string(spec.Settings.TargetNamespace), spec.Owner.Namespace),
		KubeVersion:   plainKubeVersion(spec.KubeVersion),
		ModuleVersion: resolved.ModuleVersion,
		Detect:        spec.Detect,
	}
}

// BuildModuleOrDeclarations is like Build, for a source that may hold either a module or a package that declares releases.
func (b *Builder) BuildModuleOrDeclarations(ctx context.Context, spec Spec) (*BuildResult, error) {
	spec.Detect = true
	build, err := b.Build(ctx, spec)
	if !build.IsModule {
		return build, err
	}
	build.Close()
	spec.Detect = false
	return b.Build(ctx, spec)
}

// plainKubeVersion turns a version such as v1.30.2-eks-1234 into 1.30.2. A module's version constraint would take the
// vendor's suffix for a pre-release, and refuse the cluster.
func plainKubeVersion(reported string) string {
	parsed, err := version.ParseGeneric(reported)
	if err != nil {
		return DefaultKubeVersion
	}
	return fmt.Sprintf("%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch())
}
