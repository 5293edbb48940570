package status

import (
	"context"
	"sync"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

const (
	patchesAtOnce = 4
	// maxEventNote is the API server's limit.
	maxEventNote = 1024
)

// warnings are the conditions that do not affect Ready, and get an Event of their own when they appear.
var warnings = []string{v1alpha1.DegradedCondition, v1alpha1.CredentialExpiringCondition, v1alpha1.DuplicateClusterCondition, v1alpha1.HeldCondition}

// outbox stores the statuses of one kind, so that no reconciler waits for the API server. While a status waits for
// its turn, a newer one replaces it: a fleet that changes all at once costs about one patch for each object.
type outbox struct {
	client   client.Client
	recorder events.EventRecorder
	queue    workqueue.TypedRateLimitingInterface[client.ObjectKey]

	mu      sync.Mutex
	waiting map[client.ObjectKey]*change
}

// change is a status, and the version that it was derived from.
type change struct {
	before, after Object
	log           logr.Logger
}

func newOutbox(c client.Client, recorder events.EventRecorder) *outbox {
	queue := workqueue.NewTypedRateLimitingQueue(backoff.Limiter[client.ObjectKey]())
	return &outbox{client: c, recorder: recorder, queue: queue, waiting: map[client.ObjectKey]*change{}}
}

// put with nil withdraws what is waiting.
func (o *outbox) put(name client.ObjectKey, c *change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.waiting, name)
	if c != nil {
		o.waiting[name] = c
		o.queue.Add(name)
	}
}

// Start implements manager.Runnable.
func (o *outbox) Start(ctx context.Context) error {
	context.AfterFunc(ctx, o.queue.ShutDown)
	var senders sync.WaitGroup
	for range patchesAtOnce {
		senders.Go(func() {
			for name, stopped := o.queue.Get(); !stopped && ctx.Err() == nil; name, stopped = o.queue.Get() {
				o.send(ctx, name)
				o.queue.Done(name)
			}
		})
	}
	senders.Wait()
	return nil
}

// send stores the whole status at once, and only over the version that it was derived from.
func (o *outbox) send(ctx context.Context, name client.ObjectKey) {
	o.mu.Lock()
	c := o.waiting[name]
	o.mu.Unlock()
	if c == nil {
		o.queue.Forget(name)
		return
	}
	err := o.client.Status().Patch(ctx, c.after, client.MergeFromWithOptions(c.before, client.MergeFromWithOptimisticLock{}))
	switch {
	case err == nil:
		o.announce(c)
	case ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		c.log.Error(err, "Cannot patch the status")
		o.queue.AddRateLimited(name)
		return
	}
	o.queue.Forget(name)
	// Whatever else was derived from a version that is gone would only conflict. The newer one brings its own reconcile.
	gone := err != nil || c.after.GetResourceVersion() != c.before.GetResourceVersion()
	o.mu.Lock()
	defer o.mu.Unlock()
	if next := o.waiting[name]; next == c || next != nil && gone && next.before.GetResourceVersion() == c.before.GetResourceVersion() {
		delete(o.waiting, name)
	}
}

func (o *outbox) announce(c *change) {
	was, is := conditions.Get(c.before, meta.ReadyCondition), conditions.Get(c.after, meta.ReadyCondition)
	if is != nil && (was == nil || was.Status != is.Status || was.Reason != is.Reason) {
		eventType := corev1.EventTypeNormal
		if is.Status == metav1.ConditionFalse && is.Reason != meta.SuspendedReason {
			eventType = corev1.EventTypeWarning
		}
		o.recorder.Eventf(c.after, nil, eventType, is.Reason, "Reconcile", "%s", phrase.Cut(is.Message, maxEventNote))
		c.log.Info("Readiness changed", "ready", is.Status, "reason", is.Reason, "message", is.Message)
	}
	if is := conditions.Get(c.after, v1alpha1.DriftedCondition); is != nil && is.Reason != v1alpha1.NoDriftReason && is.Message != conditions.GetMessage(c.before, is.Type) {
		o.recorder.Eventf(c.after, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", phrase.Cut(is.Message, maxEventNote))
	}
	for _, warning := range warnings {
		if is := conditions.Get(c.after, warning); is != nil && !conditions.Has(c.before, warning) {
			o.recorder.Eventf(c.after, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", phrase.Cut(is.Message, maxEventNote))
		}
	}
}
