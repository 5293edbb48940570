package apply

import (
	"context"
	"slices"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

// replayTimeout bounds the watch that recovers the last state of a deleted Job.
const replayTimeout = 5 * time.Second

var (
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind = schema.GroupKind{Kind: "Pod"}
)

// objectHealth is the health of an object at one resourceVersion.
type objectHealth struct {
	resourceVersion string
	status          status.Status
	message         string
}

// healthWait is the state of one call of waitUntilHealthy.
type healthWait struct {
	run *syncRun
	// pending are the objects that have not been seen healthy yet.
	pending []*desiredObject
	health  map[ResourceID]objectHealth
	// outdated is false at the first check, which uses the objects as they have just been read or applied.
	outdated bool
	// readErr says why the latest check could not read an object. A failed read is retried until the deadline.
	readErr error
}

// waitUntilHealthy returns nil once each of the objects has been seen healthy.
// It fails as soon as one of the objects has failed, and otherwise at the run's deadline.
func (s *syncRun) waitUntilHealthy(ctx context.Context, objects []*desiredObject) error {
	// An object that is already missing is one that may vanish, such as a Job that has run and deleted itself.
	existing := filter(objects, func(o *desiredObject) bool { return o.live != nil })
	w := &healthWait{run: s, pending: existing, health: map[ResourceID]objectHealth{}}
	done, err := poll(ctx, s.deadline, func() (bool, error) { return w.check(ctx) })
	if done || err != nil {
		return err
	}
	if w.readErr != nil {
		return w.readErr
	}
	first := w.pending[0]
	return problem.New(v1alpha1.HealthCheckFailedReason, "%s is not ready after %s: %s", first, s.release.Timeout, w.health[first.ResourceID].message)
}

// check looks at the pending objects once, and reports whether all of them are healthy now.
func (w *healthWait) check(ctx context.Context) (done bool, _ error) {
	if w.outdated {
		w.readErr = w.run.reread(ctx, w.pending)
		if w.readErr != nil {
			return false, ctx.Err()
		}
	}
	w.outdated = true
	if err := w.assess(ctx); err != nil {
		return false, err
	}
	w.pending = filter(w.pending, func(o *desiredObject) bool { return w.health[o.ResourceID].status != status.CurrentStatus })
	for _, object := range w.pending {
		if health := w.health[object.ResourceID]; health.status == status.FailedStatus {
			return false, problem.New(v1alpha1.HealthCheckFailedReason, "%s has failed: %s", object, health.message)
		}
	}
	if len(w.pending) == 0 {
		return true, nil
	}
	w.run.progress(w.pending[0].String())
	return false, nil
}

// assess updates the health of each pending object that has changed since the last check.
// The module's own checks run once for all their objects, because each run starts a process.
func (w *healthWait) assess(ctx context.Context) error {
	var custom []*desiredObject
	var customLive []*unstructured.Unstructured
	for _, object := range w.pending {
		if object.live == nil {
			w.health[object.ResourceID] = healthOfDeleted(object)
			continue
		}
		version := object.live.GetResourceVersion()
		if version == w.health[object.ResourceID].resourceVersion {
			continue
		}
		switch {
		case version == w.run.cache.healthyAt[object.ResourceID]:
			w.record(object, status.CurrentStatus, "")
		case hasCustomHealth(w.run.release.CustomHealthKinds, object.groupKind()):
			custom = append(custom, object)
			customLive = append(customLive, object.live)
		default:
			health, message := builtInHealth(object.live)
			w.record(object, health, message)
		}
	}
	if len(custom) == 0 {
		return nil
	}
	statuses, err := w.run.release.CustomHealth(ctx, customLive)
	for i, health := range statuses {
		w.record(custom[i], health, "so says the module's health check")
	}
	return err
}

// record notes the health of an object at its current resourceVersion. If the object is healthy, later Syncs remember that too.
func (w *healthWait) record(object *desiredObject, health status.Status, message string) {
	version := object.live.GetResourceVersion()
	w.health[object.ResourceID] = objectHealth{resourceVersion: version, status: health, message: phrase.Line(w.run.secrets.Hide(message))}
	if health == status.CurrentStatus {
		w.run.cache.healthyAt[object.ResourceID] = version
	}
}

// healthOfDeleted returns the health of an object that has disappeared while the release was waiting for it.
func healthOfDeleted(object *desiredObject) objectHealth {
	if object.deletesItself() {
		return objectHealth{status: status.FailedStatus, message: "it is gone, and how it ended is not known: raise its ttlSecondsAfterFinished"}
	}
	return objectHealth{status: status.FailedStatus, message: "someone has deleted it"}
}

// hasCustomHealth reports whether the module has a health check for a kind, or for the kind's whole group.
func hasCustomHealth(checked []schema.GroupKind, kind schema.GroupKind) bool {
	return slices.Contains(checked, kind) || slices.Contains(checked, schema.GroupKind{Group: kind.Group})
}

// builtInHealth returns an object's health according to kstatus, except that a Job is healthy only once it has completed.
func builtInHealth(live *unstructured.Unstructured) (_ status.Status, message string) {
	result, err := manifest.ComputeStatus(live)
	if err != nil {
		return status.UnknownStatus, err.Error()
	}
	isJob := live.GroupVersionKind().GroupKind() == jobKind
	if isJob && result.Status == status.CurrentStatus && manifest.Get[string](live.Object, "status", "completionTime") == "" {
		// kstatus calls a Job ready as soon as the Job runs, but the next step is meant to start after the Job has finished.
		return status.InProgressStatus, result.Message
	}
	return result.Status, result.Message
}

// reread updates the live field of each object. A Job that has finished and deleted itself meanwhile gets its last state.
func (r *releaseRun) reread(ctx context.Context, objects []*desiredObject) error {
	for _, object := range objects {
		live, err := r.get(ctx, object.desired.GroupVersionKind(), object.ResourceID)
		if err != nil {
			return r.explain(v1alpha1.HealthCheckFailedReason, "read", object.ResourceID, err)
		}
		if live == nil && object.live != nil && object.deletesItself() {
			live = r.stateAtDeletion(ctx, object.live)
		}
		object.live = live
	}
	return nil
}

// stateAtDeletion returns an object as it was when it was deleted, by watching from the version that was last seen.
// It returns nil if the API server cannot replay the deletion, or if the account may not watch.
func (a *Applier) stateAtDeletion(ctx context.Context, lastSeen *unstructured.Unstructured) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(lastSeen.GroupVersionKind())
	events, err := a.asAccount.Watch(ctx, list,
		client.InNamespace(lastSeen.GetNamespace()),
		client.MatchingFields{"metadata.name": lastSeen.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: lastSeen.GetResourceVersion()}})
	if err != nil {
		return nil
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if last, ok := event.Object.(*unstructured.Unstructured); ok && event.Type == watch.Deleted {
			return last
		}
	}
	return nil
}
