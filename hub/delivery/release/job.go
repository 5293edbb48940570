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

// These limit the size of a release's status.
const (
	maxHistory       = 10
	maxObjectsListed = 100
)

// DeliveryState is what a release's job reports to its reconciler, which derives the release's status from it.
type DeliveryState struct {
	// Progress says what the current attempt is doing. It is empty between attempts.
	Progress string
	// Problem says why the last attempt failed. It is nil if that attempt succeeded, and while there is Progress.
	Problem *problem.Problem
	// Status has the history, the inventory and the last applied version. The reconciler sets the conditions.
	// Status is nil in the reports of a job that uninstalls or orphans.
	Status *v1alpha1.DeliveryStatus
	// Drift is nil until the objects have been compared with the cluster.
	Drift *Drift

	// Health is the record of the release's health, for the BundleRelease that may have created it.
	Health HealthWatch

	// Contents says whether the source holds a module or declarations. Only a job with Spec.Detect sets it, once it can tell.
	Contents v1alpha1.Contents
	// Declared are the releases that a package of declarations declares, in JSON.
	Declared []json.RawMessage

	// cachedRender and cachedArchives are never read. Holding them keeps them in the Builder's caches between attempts.
	// The archives are held only for a module with health checks, because each run of those checks needs the module's files.
	cachedRender   *lazyValue[cue.EvalResult]
	cachedArchives []*lazyValue[cue.ModuleArchive]
}

// Drift names the objects that differed from the release when they were last compared.
type Drift struct {
	Objects []string
	// Corrected is true if the objects have been applied again.
	Corrected bool
}

// deliveryJob is the state of one Deliver job. The reconciler replaces the job when the release's spec changes.
type deliveryJob struct {
	deployer  *Deployer
	spec      Spec
	to        Destination
	state     DeliveryState
	report    func(DeliveryState)
	syncCache apply.SyncCache
}

// attempt renders the release and syncs it once, and records the outcome in the job's state.
func (j *deliveryJob) attempt(ctx context.Context) error {
	// The reconciler may still be reading the status that was reported last.
	j.state.Status = j.state.Status.DeepCopy()
	build, err := j.deployer.Builder.Build(ctx, j.spec)
	defer build.Close() //nolint:staticcheck // Build returns a result even with an error.
	j.state.cachedRender = cmp.Or(build.cachedRender, j.state.cachedRender)
	j.state.Declared = build.Declared
	if build.Digest != "" {
		j.spec.LastResolved = build.Module
	}
	if j.spec.Detect && build.IsModule {
		// The reconciler now starts a job that renders the module, and that job reports any error in the module.
		j.state.Contents = v1alpha1.ContentsModule
		return nil
	}

	attempt := v1alpha1.Attempt{Version: build.Version, Digest: build.Digest, Reason: meta.SucceededReason}
	if err == nil {
		if j.spec.Detect {
			j.state.Contents = v1alpha1.ContentsDeclarations
		} else {
			attempt.Fingerprint, err = j.sync(ctx, build)
		}
	}
	// This follows the sync, because running the health checks may have downloaded the archives.
	if len(build.HealthCheckKinds) > 0 && len(build.cachedArchives) > 0 {
		j.state.cachedArchives = build.cachedArchives
	}
	if failure := problem.From(err, v1alpha1.ApplyFailedReason); failure != nil {
		attempt.Reason = failure.Reason
		attempt.Message = failure.Message
	}
	// Without a digest, there is no version for the history to name.
	if build.Digest != "" {
		attempt.Time = metav1.Now().Rfc3339Copy()
		recordAttempt(j.state.Status, attempt)
	}
	j.state.Status.FailingVersion = failingVersion(j.state.Status, attempt, j.spec.Reference)
	return cmp.Or(nameBothVersions(j.state.Status, err), build.ResolveErr)
}

// failingVersion returns the version that an attempt has failed to install. It returns "" after a success, and if the attempt was
// for the last applied version. wanted stands in for the version if the registry has no such module.
func failingVersion(status *v1alpha1.DeliveryStatus, attempt v1alpha1.Attempt, wanted v1alpha1.ModuleReference) string {
	switch {
	case attempt.Reason == meta.SucceededReason:
		return ""
	case attempt.Digest != "":
		if attempt.Version != "" && attempt.Version != status.LastAppliedVersion {
			return attempt.Version
		}
		if attempt.Digest != status.LastAppliedDigest {
			return attempt.Digest
		}
		return ""
	case attempt.Reason == v1alpha1.VersionNotFoundReason || attempt.Reason == v1alpha1.DigestMismatchReason:
		if wanted.Version != status.LastAppliedVersion {
			return cmp.Or(wanted.Version, wanted.Digest)
		}
		return ""
	default:
		// The registry has not answered, so nothing new is known.
		return status.FailingVersion
	}
}

// nameBothVersions puts the failing version and the last good version in front of the error of a failed upgrade.
func nameBothVersions(status *v1alpha1.DeliveryStatus, err error) error {
	good := cmp.Or(status.LastAppliedVersion, status.LastAppliedDigest)
	if err == nil || status.FailingVersion == "" || good == "" {
		return err
	}
	failure := problem.From(err, v1alpha1.ApplyFailedReason)
	return problem.New(failure.Reason, "the upgrade to %s has failed, and the last good version is %s: %s", status.FailingVersion, good, failure.Message)
}

// sync applies a rendered release to its cluster, and updates the inventory and the drift in the job's state.
// It returns the release's fingerprint even if applying fails.
func (j *deliveryJob) sync(ctx context.Context, build *BuildResult) (fingerprint string, _ error) {
	digestKey, err := j.deployer.DigestKey(ctx)
	if err != nil {
		return "", err
	}
	release := build.Release(digestKey)
	applier, err := j.deployer.Open(ctx, j.spec.Owner, j.to)
	if err != nil {
		return release.Fingerprint, err
	}
	result, err := applier.Sync(ctx, release, &j.syncCache, func(p apply.Progress) { j.reportProgress(build, release.Fingerprint, p) })
	j.recordResult(result, build.Hide)
	if p := problem.From(err, v1alpha1.ApplyFailedReason); p != nil {
		// The message may name an object that is named after a secret value.
		return release.Fingerprint, problem.New(p.Reason, "%s", phrase.Line(build.Hide(p.Message)))
	}
	return release.Fingerprint, nil
}

// recordResult copies into the job's state what a Sync has found out, and keeps the earlier value of what it has not.
// hide redacts the objects' names.
func (j *deliveryJob) recordResult(result apply.SyncResult, hide func(string) string) {
	namesOf := func(ids []apply.ResourceID) (names []string) {
		for _, id := range ids {
			names = append(names, hide(id.String()))
		}
		return names
	}
	if result.Inventory != nil {
		count := len(result.Inventory)
		j.state.Status.Inventory = &v1alpha1.Inventory{
			ConfigMap: j.spec.Owner.InventoryName(),
			Count:     int32(count), //nolint:gosec // The whole inventory fits into one ConfigMap.
			Objects:   namesOf(result.Inventory[:min(count, maxObjectsListed)]),
		}
	}
	if result.DriftKnown {
		drifted := namesOf(result.Drifted)
		slices.Sort(drifted)
		j.state.Drift = &Drift{Objects: drifted, Corrected: result.DriftCorrected}
	}
}

// reportProgress tells the reconciler that an upgrade has started, or which object the release waits for.
func (j *deliveryJob) reportProgress(build *BuildResult, fingerprint string, at apply.Progress) {
	if keepsShowingFailure(j.state.Status.History, fingerprint, at.Awaited) {
		return
	}
	progress := "applying " + cmp.Or(build.Version, build.Digest)
	awaited := phrase.Line(build.Hide(at.Awaited))
	switch {
	case !at.Upgrading:
		progress = "waiting for " + awaited + " to become healthy again"
	case awaited != "":
		progress += "; waiting for " + awaited
	}
	if progress == j.state.Progress {
		return
	}
	j.state.Progress = progress
	j.state.Problem = nil
	j.report(j.state)
	// The reconciler now reads the reported status, so the job goes on with a copy.
	j.state.Status = j.state.Status.DeepCopy()
}

// keepsShowingFailure reports whether progress is to be withheld, so that a release does not flip between failed and
// progressing at each retry. A retry of the same objects shows progress only once it gets further than the failed attempt:
// when it waits for an object's health, and the failure was not itself a failed health check.
func keepsShowingFailure(history []v1alpha1.Attempt, fingerprint, awaited string) bool {
	if len(history) == 0 {
		return false
	}
	last := history[0]
	if last.Fingerprint != fingerprint || last.Reason == meta.SucceededReason {
		return false
	}
	return awaited == "" || last.Reason == v1alpha1.HealthCheckFailedReason
}

// recordAttempt puts an attempt at the front of a status's history. If the attempt differs from the newest entry only in
// its time and its message, that entry gets the new message instead, so that retries do not fill the history.
func recordAttempt(status *v1alpha1.DeliveryStatus, attempt v1alpha1.Attempt) {
	if attempt.Reason == meta.SucceededReason {
		status.LastAppliedVersion = attempt.Version
		status.LastAppliedDigest = attempt.Digest
	}
	if len(status.History) > 0 && isRepetition(status.History[0], attempt) {
		status.History[0].Message = attempt.Message
		return
	}
	kept := status.History[:min(len(status.History), maxHistory-1)]
	status.History = slices.Insert(kept, 0, attempt)
}

// isRepetition reports whether two attempts are equal apart from their times and messages.
func isRepetition(earlier, later v1alpha1.Attempt) bool {
	earlier.Time = later.Time
	earlier.Message = later.Message
	return earlier == later
}
