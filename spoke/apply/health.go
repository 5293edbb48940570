package apply

import (
	"cmp"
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
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

const firstPoll, slowestPoll, replayTimeout = 100 * time.Millisecond, 2 * time.Second, 5 * time.Second

var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

// poll calls check until it waits for nothing. At the deadline, what it waits for is the error.
func poll(ctx context.Context, deadline time.Time, check func() (waiting, err error)) error {
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		waiting, err := check()
		if err != nil || waiting == nil || !time.Now().Before(deadline) {
			return cmp.Or(err, waiting)
		}
		if !backoff.Sleep(ctx, min(pause, time.Until(deadline)), nil) {
			return ctx.Err()
		}
	}
}

// objectHealth is the health of one version of an object.
type objectHealth struct {
	resourceVersion string
	status          status.Status
	message         string
}

// await returns once the items are ready, or one has failed. It starts from what they were last seen to be.
func (r *syncRun) await(ctx context.Context, items []*releaseObject) error {
	// What is missing by now is drift, and reported as that.
	items = slices.DeleteFunc(slices.Clone(items), func(it *releaseObject) bool { return it.live == nil })
	verdicts, fresh := map[ID]objectHealth{}, true
	return poll(ctx, r.deadline, func() (waiting, err error) {
		for _, it := range items {
			if !fresh {
				if err := r.refresh(ctx, it); err != nil {
					return r.refusal(v1alpha1.HealthCheckFailedReason, "read", it.ID, err), ctx.Err()
				}
			}
		}
		fresh = false
		if err := r.judge(ctx, items, verdicts); err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(it *releaseObject) bool { return verdicts[it.ID].status == status.CurrentStatus })
		for _, it := range items {
			if v := verdicts[it.ID]; v.status == status.FailedStatus {
				return nil, problem.New(v1alpha1.HealthCheckFailedReason, "%s has failed: %s", it, v.message)
			}
		}
		if len(items) == 0 {
			return nil, nil
		}
		r.progress(items[0].String())
		return problem.New(v1alpha1.HealthCheckFailedReason, "%s is not ready after %s: %s", items[0], r.Timeout, verdicts[items[0].ID].message), nil
	})
}

// refresh reads an item again. For a Job that has ended and deleted itself meanwhile, it takes the last state.
func (r *syncRun) refresh(ctx context.Context, it *releaseObject) error {
	live, err := r.get(ctx, it.want.GroupVersionKind(), it.ID)
	if err != nil {
		return err
	}
	if live == nil && it.live != nil && it.expires() {
		live = r.lastState(ctx, it.live)
	}
	it.live = live
	return nil
}

// lastState has the server replay what has become of an object that is gone. It returns nil if that is not to be had.
func (r *syncRun) lastState(ctx context.Context, seen *unstructured.Unstructured) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(seen.GroupVersionKind())
	changes, err := r.actor.Watch(ctx, list, client.InNamespace(seen.GetNamespace()), client.MatchingFields{"metadata.name": seen.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: seen.GetResourceVersion()}})
	if err != nil {
		return nil
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if last, ok := change.Object.(*unstructured.Unstructured); ok && change.Type == watch.Deleted {
			return last
		}
	}
	return nil
}

// judge brings the verdicts up to date with the items' live objects.
func (r *syncRun) judge(ctx context.Context, items []*releaseObject, verdicts map[ID]objectHealth) error {
	var (
		custom  []*releaseObject
		objects []*unstructured.Unstructured
	)
	record := func(it *releaseObject, s status.Status, message string) {
		verdicts[it.ID] = objectHealth{resourceVersion: it.live.GetResourceVersion(), status: s, message: phrase.Line(r.hidden.Hide(message))}
		if s == status.CurrentStatus {
			r.memory.healthy[it.ID] = it.live.GetResourceVersion()
		}
	}
	for _, it := range items {
		switch {
		case it.live == nil && it.expires():
			verdicts[it.ID] = objectHealth{status: status.FailedStatus, message: "it is gone, and how it ended is not known: raise its ttlSecondsAfterFinished"}
		case it.live == nil:
			verdicts[it.ID] = objectHealth{status: status.FailedStatus, message: "someone has deleted it"}
		case it.live.GetResourceVersion() == verdicts[it.ID].resourceVersion:
		case it.live.GetResourceVersion() == r.memory.healthy[it.ID]:
			record(it, status.CurrentStatus, "")
		case slices.Contains(r.CustomHealthKinds, it.groupKind()) || slices.Contains(r.CustomHealthKinds, schema.GroupKind{Group: it.Group}):
			custom, objects = append(custom, it), append(objects, it.live)
		default:
			s, message := builtInHealth(it)
			record(it, s, message)
		}
	}
	if len(custom) == 0 {
		return nil
	}
	statuses, err := r.CustomHealth(ctx, objects)
	for i, s := range statuses {
		record(custom[i], s, "so says the module's health check")
	}
	return err
}

func builtInHealth(it *releaseObject) (status.Status, string) {
	result, err := status.Compute(it.live)
	switch {
	case err != nil:
		return status.UnknownStatus, err.Error()
	case it.groupKind() == jobKind && result.Status == status.CurrentStatus && manifest.Get[string](it.live.Object, "status", "completionTime") == "":
		// For kstatus a Job is ready once it runs, but the next step is meant to follow it.
		return status.InProgressStatus, result.Message
	default:
		return result.Status, result.Message
	}
}
