// Package wake lets workers wake reconcilers without knowing them, and without ever waiting for them.
package wake

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Signal says that something named by a K has changed. The zero Signal has no listeners.
type Signal[K comparable] struct {
	mu        sync.Mutex
	listeners []workqueue.TypedInterface[K]
}

// Notify wakes the listeners for a key, and never blocks. Several notices for one key count as one until it is read.
func (s *Signal[K]) Notify(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, keys := range s.listeners {
		keys.Add(key)
	}
}

// Source adds a listener, and returns it as a source for a controller. affected maps each key to the objects to reconcile.
func (s *Signal[K]) Source(affected func(context.Context, K) []reconcile.Request) source.Source {
	keys := workqueue.NewTyped[K]()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, keys)

	return source.Func(func(ctx context.Context, requests workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		context.AfterFunc(ctx, keys.ShutDown)
		go func() {
			for key, stopped := keys.Get(); !stopped; key, stopped = keys.Get() {
				for _, request := range affected(ctx, key) {
					requests.Add(request)
				}
				keys.Done(key)
			}
		}()
		return nil
	})
}

// Alarms notify a Signal at a later time. Each key has at most one alarm. The zero value is ready to use.
type Alarms[K comparable] struct {
	mu     sync.Mutex
	timers map[K]*time.Timer
}

// Set replaces a key's alarm. A time in the past, such as the zero time, only cancels the earlier alarm.
func (a *Alarms[K]) Set(signal *Signal[K], key K, when time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if timer, ok := a.timers[key]; ok {
		timer.Stop()
		delete(a.timers, key)
	}
	if a.timers == nil {
		a.timers = map[K]*time.Timer{}
	}
	if wait := time.Until(when); wait > 0 {
		a.timers[key] = time.AfterFunc(wait, func() { signal.Notify(key) })
	}
}
