package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
)

const (
	patchesAtOnce = 4
	// repeatedFailureDelay paces the patches of an object whose reconciler keeps failing. Each patch starts a
	// reconcile, so an error whose text differs every time would otherwise bypass the controller's backoff.
	repeatedFailureDelay = 10 * time.Second
)

// outbox stores the statuses of one kind in the background, so that no reconciler waits for the API server.
// A newer status replaces one that is still queued, so a fleet that changes all at once costs about one patch for
// each object.
type outbox struct {
	client   client.Client
	recorder events.EventRecorder
	queue    workqueue.TypedRateLimitingInterface[client.ObjectKey]

	mu     sync.Mutex
	queued map[client.ObjectKey]*statusPatch
}

// statusPatch is an object before and after a reconcile.
type statusPatch struct {
	before, after status.Conditioned
	// failedAgain is true if the reconcile has failed, and the stored status reports a failure already.
	failedAgain bool
	log         logr.Logger
}

func newOutbox(c client.Client, recorder events.EventRecorder) *outbox {
	queue := workqueue.NewTypedRateLimitingQueue(backoff.Limiter[client.ObjectKey]())
	return &outbox{client: c, recorder: recorder, queue: queue, queued: map[client.ObjectKey]*statusPatch{}}
}

// put queues a patch, in place of the object's earlier patch if that has not been sent.
func (o *outbox) put(name client.ObjectKey, patch *statusPatch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queued[name] = patch
	if patch.failedAgain {
		o.queue.AddAfter(name, repeatedFailureDelay)
	} else {
		o.queue.Add(name)
	}
}

// withdraw drops the queued patch of an object.
func (o *outbox) withdraw(name client.ObjectKey) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.queued, name)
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

// send stores the queued status of an object, but only over the resourceVersion that the status was derived from.
func (o *outbox) send(ctx context.Context, name client.ObjectKey) {
	o.mu.Lock()
	patch := o.queued[name]
	o.mu.Unlock()
	if patch == nil {
		o.queue.Forget(name)
		return
	}
	err := o.client.Status().Patch(ctx, patch.after, client.MergeFromWithOptions(patch.before, client.MergeFromWithOptimisticLock{}))
	switch {
	case err == nil:
		recordEvents(o.recorder, patch)
	case errors.Is(err, shard.ErrNotLeading):
		// The request was not sent, so there is no server to spare by backing off.
		o.queue.AddAfter(name, shard.RetryPeriod)
		return
	case ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		patch.log.Error(err, "Cannot patch the status")
		o.queue.AddRateLimited(name)
		return
	}
	o.queue.Forget(name)

	// A patch that was queued meanwhile for the same, now outdated, resourceVersion would only conflict. Drop it too:
	// the newer version of the object starts its own reconcile.
	version := patch.before.GetResourceVersion()
	outdated := err != nil || patch.after.GetResourceVersion() != version
	o.mu.Lock()
	defer o.mu.Unlock()
	if next := o.queued[name]; next == patch || next != nil && outdated && next.before.GetResourceVersion() == version {
		delete(o.queued, name)
	}
}
