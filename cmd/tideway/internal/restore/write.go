package restore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

var errDeletedMeanwhile = errors.New("it has been deleted meanwhile")

// write creates or updates one object, and finishes it unless that has to wait. The cluster may have changed since the plan was
// made, so write changes the step's action if the object turns out to exist, to be gone, or to match already.
func (r *planRunner) write(ctx context.Context, s *Step) (writeState, error) {
	if err := r.unserved[s.object.GroupKind]; err != nil {
		return notWritten, err
	}
	t, err := r.plan.typeOf(s.object)
	if err != nil {
		return notWritten, err
	}
	if s.Action == Create {
		state, err := r.create(ctx, s, t)
		if !apierrors.IsAlreadyExists(err) {
			return state, err
		}
	}
	live, err := r.plan.cluster.Read(ctx, t, s.Namespace, s.Name)
	switch {
	case err != nil && !r.plan.options.UpdateExisting && !s.resumes:
		s.Action, s.Note = Keep, "it exists, and cannot be read"
		return finished, nil
	case err != nil:
		return notWritten, err
	case live == nil:
		// A retry creates the object.
		s.Action = Create
		return notWritten, errDeletedMeanwhile
	case !live.DeletionRequestedAt.IsZero():
		return notWritten, errBeingDeleted
	case (s.resumes || live.RestoreUnfinished) && !r.plan.options.UpdateExisting:
		return unfinished, nil
	default:
		return r.update(ctx, s, t, live)
	}
}

// create creates an object in the name of its main field manager.
func (r *planRunner) create(ctx context.Context, s *Step, t spoke.Type) (writeState, error) {
	record := recordOf(s.object)
	fields := withRecord(s.object.Fields(), record)
	for _, o := range []overrides{s.assigned, s.paused, s.held} {
		o.applyTo(fields)
	}
	mustWait := len(s.held)+len(record.Owners) > 0
	needsFinish := mustWait || len(s.assigned)+len(s.paused) > 0 || record.Status != nil ||
		len(record.Managers) > 1 || record.Managers[0].Operation != updateOperation
	if needsFinish {
		manifest.Annotate(fields, manifest.UnfinishedAnnotation, "true")
	}

	live, err := r.plan.cluster.Create(ctx, t, s.Namespace, fields, record.Managers[0].Name)
	if s.object.GroupKind == serviceKind && isOutOfRange(err) {
		address := manifest.Get[string](fields, "spec", "clusterIP")
		without := s.object.Fields()
		manifest.Remove(without, []string{"/spec/clusterIP", "/spec/clusterIPs"})
		s.object = s.object.WithFields(without)
		r.leaveToDo(s.object.Identity, phrase.Line(fmt.Sprintf(
			"its clusterIP %s is outside this cluster's range, so it has another: change its manifest, and whatever uses the old address", address)))
		return r.create(ctx, s, t)
	}
	if err != nil {
		return notWritten, err
	}
	s.noteStored(live)
	switch {
	case !needsFinish:
		return finished, nil
	case mustWait:
		// An operator that runs already must find the status as soon as possible. If this fails, finish tries again.
		_, _ = r.writeStatus(ctx, s, t, live)
		return unfinished, nil
	}
	// If the object has changed since it was created, or the write fails otherwise, finish tries again.
	if err := r.finishFrom(ctx, s, t, live); err != nil {
		return unfinished, nil //nolint:nilerr // See above.
	}
	return finished, nil
}

// isOutOfRange reports whether the server has refused a Service because its clusterIP is not among the cluster's addresses.
func isOutOfRange(err error) bool {
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	// An address that is taken has the same cause type and field. Only the wording tells the two apart.
	for _, cause := range refusal.ErrStatus.Details.Causes {
		if strings.HasPrefix(cause.Field, "spec.clusterIP") &&
			(strings.Contains(cause.Message, "not in the valid range") || strings.Contains(cause.Message, "does not match the current range")) {
			return true
		}
	}
	return false
}

// withRecord returns a manifest with the marks and the annotation that the tools in its record had added.
func withRecord(fields manifest.Fields, record manifest.Record) manifest.Fields {
	record.AddTracking(fields)
	if record.LastApplied == nil {
		return fields
	}
	annotation := record.LastApplied.Annotation(fields)
	if len(annotation) > maxLastApplied {
		// The object has grown since it was applied. The next apply needs only the names of the fields, and not their values.
		annotation = record.LastApplied.Annotation(withoutLongStrings(manifest.Copy(fields)))
	}
	if len(annotation) <= maxAnnotations {
		manifest.Annotate(fields, manifest.LastAppliedAnnotation, annotation)
	}
	return fields
}

// withoutLongStrings empties the strings in nested maps that are too long to be a name, and returns the outer map.
func withoutLongStrings(fields manifest.Fields) manifest.Fields {
	for key, value := range fields {
		if text, _ := value.(string); len(text) > validation.DNS1123SubdomainMaxLength {
			fields[key] = ""
		} else if inner, isMap := value.(manifest.Fields); isMap {
			withoutLongStrings(inner)
		}
	}
	return fields
}

// update patches an existing object to match the folder, if the object differs and the options allow that.
func (r *planRunner) update(ctx context.Context, s *Step, t spoke.Type, live *spoke.Object) (writeState, error) {
	current, differs := s.object.AdaptToLive(live, nil)
	// The cluster fills a new namespace with objects such as the ServiceAccount "default" before the restore gets to them.
	// Nobody can have changed those yet, so they are always overwritten, and still count as created.
	if generatedJustNow := live.Generated && r.isNewNamespace(s.Namespace); !generatedJustNow && !s.resumes {
		mayUpdate := r.plan.options.UpdateExisting && (s.Action == Update || !isOneOff(s.object.GroupKind)) || isUntouched(s.object, live)
		s.Action, s.Note = actionForExisting(differs, mayUpdate)
		if s.Action != Update {
			return finished, nil
		}
	}
	if !live.RestoreUnfinished {
		// An object that exists keeps its status and its volume. It is neither paused nor held, unless it is paused already
		// or is as good as new.
		s.object.Record.Status, s.assigned = nil, nil
		if !live.PausedByRestore && !s.untouched {
			s.paused, s.held = nil, nil
		}
	}
	if len(s.object.Record.Managers) == 0 {
		liveRecord, _ := manifest.ParseRecord(live.Record)
		s.object.Record.Managers = liveRecord.Managers[:min(1, len(liveRecord.Managers))]
	}
	desired := withRecord(s.object.Fields(), s.object.Record)
	manifest.Annotate(desired, manifest.UnfinishedAnnotation, "true")
	s.paused.applyTo(desired)
	s.held.applyTo(desired)
	manifest.DropServerFields(current)
	if s.object.GroupKind == volumeKind {
		// Another claim would release the volume, and another policy could then delete its disk. Verify reports the difference.
		overrides{claimRefPointer: nil, export.ReclaimPolicyPointer: nil}.undoneBy(current).applyTo(desired)
	}
	stored, err := r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, updatePatch(current, desired, live.ResourceVersion))
	if err != nil {
		return notWritten, err
	}
	s.noteStored(stored)
	return unfinished, nil
}

// actionForExisting returns what to do with an object that is found to exist at the moment of writing it.
func actionForExisting(differs, mayUpdate bool) (_ StepAction, note string) {
	switch {
	case !differs:
		return Unchanged, ""
	case mayUpdate:
		return Update, ""
	default:
		return Keep, keptNote
	}
}

// finish gives an object that exists its status, its owners and its field managers, and ends the overrides that held it.
func (r *planRunner) finish(ctx context.Context, s *Step) (writeState, error) {
	t, err := r.plan.typeOf(s.object)
	if err != nil {
		return unfinished, err
	}
	// A controller that works on a new object changes it several times in quick succession.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := r.plan.cluster.Get(ctx, t, s.Namespace, s.Name)
		if err != nil {
			return err
		}
		if live == nil {
			return errDeletedMeanwhile
		}
		return r.finishFrom(ctx, s, t, live)
	})
	if err != nil {
		return unfinished, err
	}
	return finished, nil
}

// finishFrom is finish for an object that has just been read. It fails with a conflict if the object has changed since.
func (r *planRunner) finishFrom(ctx context.Context, s *Step, t spoke.Type, live manifest.Fields) error {
	live, err := r.writeStatus(ctx, s, t, live)
	if err != nil {
		return err
	}
	desired := manifest.Copy(live)
	s.held.undoneBy(s.object.Fields()).applyTo(desired)
	owners, awaitsOwner, err := r.linkOwners(ctx, s, desired)
	if err != nil {
		return err
	}
	// The server gives the changed fields to the manager of the request, so the field managers need a request of their own.
	live, err = r.patchTo(ctx, s, t, live, desired)
	if err != nil {
		return err
	}
	desired = manifest.Copy(live)
	if !awaitsOwner {
		manifest.Remove(desired, []string{annotationPointer(manifest.UnfinishedAnnotation)})
	}
	if err := assignManagers(desired, s, recordOf(s.object), owners); err != nil {
		return err
	}
	_, err = r.patchTo(ctx, s, t, live, desired)
	return err
}

// patchTo changes an object from live to desired, and returns the result. It sends nothing if the two are equal.
func (r *planRunner) patchTo(ctx context.Context, s *Step, t spoke.Type, live, desired manifest.Fields) (manifest.Fields, error) {
	patch := mergePatch(live, desired)
	if len(patch) == 0 {
		return live, nil
	}
	manifest.Put(patch, "/metadata/resourceVersion", manifest.Get[string](live, "metadata", "resourceVersion"))
	return r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, patch)
}

// writeStatus gives a new object the recorded parts of its status, unless it has them, and returns the result.
func (r *planRunner) writeStatus(ctx context.Context, s *Step, t spoke.Type, live manifest.Fields) (manifest.Fields, error) {
	status := s.object.Record.Status
	isNew := manifest.LookUp(live, annotationPointer(manifest.UnfinishedAnnotation)) != nil
	hasNewerInventory := s.object.GroupKind == kustomizationKind && hasBegunToApply(live)
	if status == nil || !isNew || hasNewerInventory || len(lostFields("", "", status, live["status"])) == 0 {
		return live, nil
	}
	patch := manifest.Fields{"status": status}
	written, err := r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, patch, "status")
	if apierrors.IsNotFound(err) {
		// A kind without the status subresource takes its status like any other field.
		return r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, patch)
	}
	return written, err
}
