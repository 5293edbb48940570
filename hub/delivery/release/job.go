package release

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

const maxHistory, maxObjectsListed = 10, 100

// State is what a release's work has come to.
type State struct {
	// Progress says what it is doing, and is empty between runs. Problem is that of the last run.
	Progress string
	Problem  *problem.Problem
	// Status is without its common part. It is nil during a deletion.
	Status *v1alpha1.DeliveryStatus
	// Drift is nil until the objects have been compared.
	Drift *Drift

	// Contents is empty if that could not be told.
	Contents v1alpha1.Contents
	Declared []json.RawMessage

	// These are held so that they stay in the cache: the archives only if the module has health checks, which need them.
	rendered *lazyValue[cue.EvalResult]
	archives []*lazyValue[cue.ModuleArchive]
}

// Drift names the objects that have differed from the release.
type Drift struct {
	Objects   []string
	Corrected bool
}

// deliveryJob is the work on one order.
type deliveryJob struct {
	*Courier
	spec   Spec
	to     Destination
	state  State
	report func(State)
	memory apply.SyncCache
}

func (r *deliveryJob) once(ctx context.Context) error {
	// The last state is in a reconciler's hands.
	r.state.Status = r.state.Status.DeepCopy()
	build, err := r.Builder.Build(ctx, r.spec)
	defer build.Close() //nolint:staticcheck // There is a Build also with an error.
	r.state.rendered, r.state.Declared = cmp.Or(build.kept, r.state.rendered), build.Declared
	if build.Digest != "" {
		r.spec.LastResolved = build.Module
	}
	attempt := v1alpha1.Attempt{Version: build.Version, Digest: build.Digest}
	switch {
	case build.IsModule && r.spec.Survey:
		r.state.Contents = v1alpha1.ContentsModule
		return nil
	case err != nil:
	case r.spec.Survey:
		r.state.Contents = v1alpha1.ContentsDeclarations
	default:
		err = r.sync(ctx, build, &attempt)
	}
	if len(build.HealthCheckKinds) > 0 && len(build.archives) > 0 {
		r.state.archives = build.archives
	}
	failure := problem.From(err, v1alpha1.ApplyFailedReason)
	attempt.Reason = meta.SucceededReason
	if failure != nil {
		attempt.Reason, attempt.Message = failure.Reason, failure.Message
	}
	if build.Digest != "" {
		r.record(attempt)
	}
	return cmp.Or(err, build.ResolveErr)
}

func (r *deliveryJob) sync(ctx context.Context, build *Build, attempt *v1alpha1.Attempt) error {
	digestKey, err := r.DigestKey(ctx)
	if err != nil {
		return err
	}
	release := build.Release(digestKey)
	attempt.Fingerprint = release.Fingerprint
	site, err := r.Open(ctx, r.spec.Owner, r.to)
	if err != nil {
		return err
	}
	outcome, err := site.Sync(ctx, release, &r.memory, func(awaited string) { r.tell(build, release.Fingerprint, awaited) })

	names := func(ids []apply.ID) (names []string) {
		for _, id := range ids {
			names = append(names, build.Hide(id.String()))
		}
		return names
	}
	if count := len(outcome.Inventory); outcome.Inventory != nil {
		r.state.Status.Inventory = &v1alpha1.Inventory{
			ConfigMap: r.spec.Owner.InventoryName(), Count: int32(count), Objects: names(outcome.Inventory[:min(count, maxObjectsListed)]), //nolint:gosec // They fit into a ConfigMap.
		}
	}
	if outcome.DriftKnown {
		r.state.Drift = &Drift{Objects: slices.Sorted(slices.Values(names(outcome.Drifted))), Corrected: outcome.DriftCorrected}
	}
	if p := problem.From(err, v1alpha1.ApplyFailedReason); p != nil {
		// An object may be named after a secret value.
		return problem.New(p.Reason, "%s", phrase.Line(build.Hide(p.Message)))
	}
	return nil
}

// tell reports progress. What has failed stays failed while it is tried again, until it gets further.
func (r *deliveryJob) tell(build *Build, fingerprint, awaited string) {
	if h := r.state.Status.History; len(h) > 0 && h[0].Fingerprint == fingerprint && h[0].Reason != meta.SucceededReason &&
		(awaited == "" || h[0].Reason == v1alpha1.HealthCheckFailedReason) {
		return
	}
	progress := "applying " + cmp.Or(build.Version, build.Digest)
	if awaited != "" {
		progress += "; waiting for " + phrase.Line(build.Hide(awaited))
	}
	if progress != r.state.Progress {
		r.state.Progress, r.state.Problem = progress, nil
		r.report(r.state)
		r.state.Status = r.state.Status.DeepCopy()
	}
}

// record adds an attempt to the history, unless it only repeats the last.
func (r *deliveryJob) record(attempt v1alpha1.Attempt) {
	s := r.state.Status
	if attempt.Reason == meta.SucceededReason {
		s.LastAppliedVersion, s.LastAppliedDigest = attempt.Version, attempt.Digest
	}
	if len(s.History) > 0 {
		last := s.History[0]
		last.Time, last.Message = attempt.Time, attempt.Message
		if last == attempt {
			s.History[0].Message = attempt.Message
			return
		}
	}
	attempt.Time = metav1.Now().Rfc3339Copy()
	s.History = slices.Insert(s.History[:min(len(s.History), maxHistory-1)], 0, attempt)
}
