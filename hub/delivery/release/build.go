package release

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

const (
	maxDependencies = 64
	// defaultDuration is the schema's default for both spec.timeout and spec.interval.
	defaultDuration = 5 * time.Minute
)

// BuildResult is the module of one release, and what evaluating that module has produced.
type BuildResult struct {
	// Module has no Digest if the reference could not be resolved.
	module.Module
	cue.EvalResult
	// ResolveErr is set if the registry could not be asked, so that Spec.LastResolved was built instead.
	// The reference may stand for another version by now.
	ResolveErr error

	builder *Builder
	session *module.RegistrySession
	// tenantKey is the parent of all this build's cache keys. It stands for the namespace and the registry credentials.
	tenantKey cacheKey
	spec      Spec
	input     cue.EvalInput
	// cachedRender and cachedArchives are entries of the Builder's caches, which last only while someone holds these pointers.
	cachedRender   *lazyValue[cue.EvalResult]
	cachedArchives []*lazyValue[cue.ModuleArchive]
	// request has the archives of the module and of its dependencies. It is nil until this build has to evaluate something.
	request *cue.EvalRequest
}

// Close closes the idle connections to registries. The result can still be used afterwards.
func (b *BuildResult) Close() {
	if b.session != nil {
		b.session.Close()
	}
}

// resolve returns the module to build. If the registry does not answer, resolve falls back to the last resolved module and
// sets ResolveErr. If the reference is pinned to the digest of that module, resolve does not look the version up again.
func (b *BuildResult) resolve(ctx context.Context) (module.Module, error) {
	if b.spec.Source != nil {
		return *b.spec.Source, nil
	}
	ref := b.spec.Reference
	last := b.spec.LastResolved
	if ref.Digest != "" && ref.Digest == last.Digest {
		return b.session.ResolveKnown(ctx, ref, last)
	}
	found, err := b.session.Resolve(ctx, ref)
	if hasReason(err, v1alpha1.FetchFailedReason) && last.Digest != "" {
		b.ResolveErr = err
		return b.session.ResolveKnown(ctx, ref, last)
	}
	return found, err
}

// moduleKey returns the key under which this build's tenant caches one version of a module.
func (b *BuildResult) moduleKey(m module.Module) cacheKey {
	return keyOf(b.tenantKey, []string{m.Origin, m.Digest})
}

// download returns a module's archive, from the cache if the same tenant has already downloaded the archive.
func (b *BuildResult) download(ctx context.Context, m module.Module) (cue.ModuleArchive, error) {
	cached := b.builder.archives.get(b.moduleKey(m), newLazyValue)
	b.cachedArchives = append(b.cachedArchives, cached)
	archive, err := cached.get(ctx, func() (*cue.ModuleArchive, error) {
		archive, err := m.Download(ctx)
		return &archive, err
	})
	if err != nil {
		return cue.ModuleArchive{}, err
	}
	return *archive, nil
}

// evaluate evaluates the module with an input. The child process downloads nothing, so whenever it reports missing
// dependencies, evaluate downloads them and starts the child again. purpose is a label of the metric.
func (b *BuildResult) evaluate(ctx context.Context, purpose string, input cue.EvalInput) (*cue.EvalResult, error) {
	if b.request == nil {
		archive, err := b.download(ctx, b.Module)
		if err != nil {
			return nil, err
		}
		b.request = &cue.EvalRequest{Module: archive, Dependencies: map[string]cue.ModuleArchive{}}
	}
	b.builder.evaluations.WithLabelValues(b.spec.Owner.Namespace, purpose).Inc()
	b.request.EvalInput = input
	for {
		result, err := b.builder.evaluator.evaluate(ctx, b.spec.Owner.Namespace, *b.request, b.NeededFullMemory)
		if err != nil || len(result.MissingDependencies) == 0 {
			return result, err
		}
		for _, name := range result.MissingDependencies {
			if err := b.addDependency(ctx, name); err != nil {
				return nil, err
			}
		}
	}
}

// addDependency downloads a CUE module, named as example.com/schemas@v1.2.3, into the build's request.
func (b *BuildResult) addDependency(ctx context.Context, name string) error {
	size := 0
	for _, archive := range b.request.Dependencies {
		size += len(archive.Layers[0])
	}
	if len(b.request.Dependencies) == maxDependencies || size > module.MaxSize {
		return problem.New(v1alpha1.LimitExceededReason,
			"the module has more than %d dependencies, or more than %d MiB of them", maxDependencies, module.MaxSize>>20)
	}
	var archive cue.ModuleArchive
	dependency, err := b.session.Dependency(ctx, name)
	if err == nil {
		archive, err = b.download(ctx, dependency)
	}
	if p := problem.From(err, v1alpha1.FetchFailedReason); p != nil {
		return problem.New(p.Reason, "dependency %s: %s", name, p.Message)
	}
	b.request.Dependencies[name] = archive
	return nil
}

// Hide returns text with the release's values from Secrets redacted.
func (b *BuildResult) Hide(text string) string { return b.input.Secrets.Hide(text) }

// Release returns the rendered objects and the release's settings, ready for an Applier. digestKey keys the fingerprint.
func (b *BuildResult) Release(digestKey []byte) apply.RenderedRelease {
	release := b.builder.ApplySettings(b.spec)
	release.Namespace = b.input.Namespace
	release.Secrets = b.input.Secrets
	release.CustomHealthKinds = b.HealthCheckKinds
	release.CustomHealth = b.runHealthChecks
	for _, step := range b.Steps {
		release.Steps = append(release.Steps, step.Objects)
	}
	release.Fingerprint = fingerprintOf(release, digestKey)
	return release
}

// fingerprintOf returns a digest of what a release applies. The digest is stored in the inventory and in the status, so it
// is an HMAC: from a plain hash, a weak password among the values could be guessed.
// Changing what goes into the digest would make every release apply all its objects again.
func fingerprintOf(release apply.RenderedRelease, digestKey []byte) string {
	hash := hmac.New(sha256.New, digestKey)
	fmt.Fprintln(hash, "release", release.Namespace, len(release.Secrets) > 0)
	for _, objects := range release.Steps {
		fmt.Fprintf(hash, "%s\n", objects)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// ApplySettings returns the part of a RenderedRelease that needs no rendering. That part is enough to uninstall the release.
func (b *Builder) ApplySettings(spec Spec) apply.RenderedRelease {
	settings := spec.Settings
	return apply.RenderedRelease{
		Prune:         settings.Prune == nil || *settings.Prune,
		Wait:          settings.Wait == nil || *settings.Wait,
		RequireHealth: spec.RequireHealth,
		Adopt:         settings.Adopt,
		CorrectDrift:  settings.DriftPolicy == v1alpha1.DriftPolicyCorrect,
		Timeout:       DurationOrDefault(settings.Timeout),
		IsRetired:     func(ctx context.Context, owner string) bool { return b.isRetiredIn(ctx, spec.Owner.Namespace, owner) },
	}
}

// isRetiredIn reports whether owner is a retired ModuleRelease in this hub namespace. A release that is in another
// namespace, or that cannot be read, counts as still wanted, so that nobody takes its objects.
func (b *Builder) isRetiredIn(ctx context.Context, namespace, owner string) bool {
	name, inNamespace := strings.CutPrefix(owner, v1alpha1.ModuleReleaseKind+"/"+namespace+"/")
	if !inNamespace {
		return false
	}
	other := &v1alpha1.ModuleRelease{}
	err := b.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, other)
	return err == nil && IsRetired(other)
}

// DurationOrDefault returns the value of a spec's timeout or interval, or the schema's default if the field is not set.
func DurationOrDefault(field *metav1.Duration) time.Duration {
	if field == nil {
		return defaultDuration
	}
	return field.Duration
}

// kstatusOf translates the result of a module's health check for package apply.
var kstatusOf = map[cue.HealthStatus]status.Status{
	cue.InProgress: status.InProgressStatus,
	cue.Failed:     status.FailedStatus,
	cue.Current:    status.CurrentStatus,
}

// runHealthChecks evaluates the module's own health checks, and returns one status for each of the live objects.
func (b *BuildResult) runHealthChecks(ctx context.Context, objects []*unstructured.Unstructured) ([]status.Status, error) {
	input := b.input
	for _, object := range objects {
		text, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		input.Live = append(input.Live, text)
	}
	result, err := b.evaluate(ctx, "health", input)
	switch {
	case err != nil:
		return nil, err
	case result.Problem != nil:
		return nil, result.Problem
	case len(result.Health) != len(objects):
		return nil, errors.New("the module's health checks did not return a result for every object")
	}
	var statuses []status.Status
	for _, health := range result.Health {
		statuses = append(statuses, kstatusOf[health])
	}
	return statuses, nil
}
