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
	// defaultPeriod is the schema's default for a timeout and for an interval.
	defaultPeriod = 5 * time.Minute
)

// Build is one release, rendered.
type Build struct {
	// Module has no Digest if it could not be resolved.
	module.Module
	cue.EvalResult
	// ResolveErr says why the Module is the known one, which the reference may no longer stand for.
	ResolveErr error

	builder *Builder
	session *module.RegistrySession
	tenant  cacheKey
	spec    Spec
	input   cue.EvalInput
	// kept stays in the cache while it is held, and so do the archives.
	kept     *lazyValue[cue.EvalResult]
	archives []*lazyValue[cue.ModuleArchive]
	// files has the archives, once they have been needed.
	files *cue.EvalRequest
}

// Close ends the connections to registries.
func (b *Build) Close() {
	if b.session != nil {
		b.session.Close()
	}
}

// resolve goes on with the known module while the registry does not answer, and does not even ask for a digest.
func (b *Build) resolve(ctx context.Context) (module.Module, error) {
	ref, known := b.spec.Reference, b.spec.LastResolved
	if b.spec.Source != nil {
		return *b.spec.Source, nil
	}
	if ref.Digest == "" || ref.Digest != known.Digest {
		found, err := b.session.Resolve(ctx, ref)
		if p := problem.From(err, ""); p == nil || p.Reason != v1alpha1.FetchFailedReason || known.Digest == "" {
			return found, err
		}
		b.ResolveErr = err
	}
	return b.session.ResolveKnown(ctx, ref, known)
}

func (b *Build) keyOf(m module.Module) cacheKey { return keyOf(b.tenant, []string{m.Origin, m.Digest}) }

func (b *Build) download(ctx context.Context, m module.Module) (cue.ModuleArchive, error) {
	kept := b.builder.archives.get(b.keyOf(m), newOnce)
	b.archives = append(b.archives, kept)
	archive, err := kept.do(ctx, func() (*cue.ModuleArchive, error) {
		archive, err := m.Download(ctx)
		return &archive, err
	})
	if err != nil {
		return cue.ModuleArchive{}, err
	}
	return *archive, nil
}

// evaluate fetches what the evaluation asks for, and starts it again, until it has all.
func (b *Build) evaluate(ctx context.Context, purpose string, input cue.EvalInput) (*cue.EvalResult, error) {
	if b.files == nil {
		archive, err := b.download(ctx, b.Module)
		if err != nil {
			return nil, err
		}
		b.files = &cue.EvalRequest{Module: archive, Dependencies: map[string]cue.ModuleArchive{}}
	}
	b.builder.evaluations.WithLabelValues(b.spec.Owner.Namespace, purpose).Inc()
	for b.files.EvalInput = input; ; {
		result, err := b.builder.run(ctx, b.spec.Owner.Namespace, *b.files)
		if err != nil || len(result.MissingDependencies) == 0 {
			return result, err
		}
		if err := b.addDependencies(ctx, result.MissingDependencies); err != nil {
			return nil, err
		}
	}
}

func (b *Build) addDependencies(ctx context.Context, names []string) error {
	for _, name := range names {
		size := 0
		for _, archive := range b.files.Dependencies {
			size += len(archive.Layers[0])
		}
		if len(b.files.Dependencies) == maxDependencies || size > module.MaxSize {
			return problem.New(v1alpha1.LimitExceededReason, "the module has more than %d dependencies, or more than %d MiB of them", maxDependencies, module.MaxSize>>20)
		}
		dependency, err := b.session.Dependency(ctx, name)
		if err == nil {
			b.files.Dependencies[name], err = b.download(ctx, dependency)
		}
		if p := problem.From(err, v1alpha1.FetchFailedReason); p != nil {
			delete(b.files.Dependencies, name)
			return problem.New(p.Reason, "dependency %s: %s", name, p.Message)
		}
	}
	return nil
}

// Hide takes the values that came from a Secret out of a text.
func (b *Build) Hide(text string) string { return b.input.Secrets.Hide(text) }

// Release returns what is to be applied. Its fingerprint is keyed, since it is stored, and a weak password must not be guessed from it.
func (b *Build) Release(digestKey []byte) apply.RenderedRelease {
	release, hash := releaseOf(b.spec.Settings), hmac.New(sha256.New, digestKey)
	release.Namespace, release.Secrets, release.CustomHealthKinds, release.CustomHealth = b.input.Namespace, b.input.Secrets, b.HealthCheckKinds, b.judge
	release.IsRetired = b.builder.retiredIn(b.spec.Owner.Namespace)
	fmt.Fprintln(hash, "release", release.Namespace, len(release.Secrets) > 0)
	for _, step := range b.Steps {
		release.Steps = append(release.Steps, step.Objects)
		fmt.Fprintf(hash, "%s\n", step.Objects)
	}
	release.Fingerprint = hex.EncodeToString(hash.Sum(nil)[:16])
	return release
}

// retiredIn knows only of the ModuleReleases in one namespace. In doubt, a release is still wanted.
func (b *Builder) retiredIn(namespace string) func(context.Context, string) bool {
	return func(ctx context.Context, owner string) bool {
		rival := &v1alpha1.ModuleRelease{}
		name, beside := strings.CutPrefix(owner, v1alpha1.ModuleReleaseKind+"/"+namespace+"/")
		return beside && b.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, rival) == nil && IsRetired(rival)
	}
}

func releaseOf(s v1alpha1.ReleaseSettings) apply.RenderedRelease {
	return apply.RenderedRelease{
		Prune: s.Prune == nil || *s.Prune, Wait: s.Wait == nil || *s.Wait, CorrectDrift: s.DriftPolicy == v1alpha1.DriftPolicyCorrect, Timeout: Period(s.Timeout),
	}
}

// Period returns a timeout or an interval of a spec.
func Period(field *metav1.Duration) time.Duration {
	if field == nil {
		return defaultPeriod
	}
	return field.Duration
}

var statuses = map[cue.HealthStatus]status.Status{cue.InProgress: status.InProgressStatus, cue.Failed: status.FailedStatus, cue.Current: status.CurrentStatus}

func (b *Build) judge(ctx context.Context, objects []*unstructured.Unstructured) (judged []status.Status, _ error) {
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
		return nil, errors.New("the health checks have not judged every object")
	}
	for _, verdict := range result.Health {
		judged = append(judged, statuses[verdict])
	}
	return judged, nil
}
