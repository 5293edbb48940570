package hold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// askInterval is the pause between two questions whether Flux has a merge.
	askInterval = 2 * time.Second
	// maxRetryPause is the longest pause after a failure. The first pause is a second, and each further one is a second longer.
	maxRetryPause = 10 * time.Second
)

// objectKey names an object in all versions of its type.
type objectKey struct {
	schema.GroupResource
	types.NamespacedName
}

func keyOf(hold v1alpha1.HeldObject) objectKey {
	return objectKey{
		GroupResource:  schema.GroupResource{Group: hold.Group, Resource: hold.Resource},
		NamespacedName: types.NamespacedName{Namespace: hold.Namespace, Name: hold.Name},
	}
}

// change tells one change by hand from the next.
type change struct {
	uid types.UID
	at  int64
}

// entry is a hold that is wanted, or that may still be on its object.
type entry struct {
	v1alpha1.HeldObject
	// change is that of the latest wish. It is zero until a wish for a hold from the stored status has arrived.
	change
	// listed is true if the stored status has the entry, and the target has its finalizer.
	listed bool
	// outdated is true while the object has yet to get the hold for the latest change.
	outdated bool
	// mayBePlaced is false only if the object cannot have the hold.
	mayBePlaced bool
	// unwanted is true if the hold has to end before its expiry.
	unwanted bool

	// mergedIn is as in Wish, and kustomization names the Kustomization that applies the object.
	merged        bool
	mergedIn      []string
	kustomization types.NamespacedName

	failure      *problem.Problem
	failures     int
	failingSince time.Time
	// notBefore delays the next task after a failure, and the next question to Flux.
	notBefore time.Time
}

// state is the holds of one target.
type state struct {
	entries map[objectKey]*entry
	// ended has the change for which a hold has ended, for as long as the wish lasts. That change gets no second hold.
	ended map[objectKey]change
	// refusal says why a wish has no entry.
	refusal *problem.Problem
}

func newState(stored []v1alpha1.HeldObject) *state {
	s := &state{entries: map[objectKey]*entry{}, ended: map[objectKey]change{}}
	for _, hold := range stored {
		s.entries[keyOf(hold)] = &entry{HeldObject: hold, mayBePlaced: true}
	}
	return s
}

// update makes the entries follow a Spec.
func (s *state) update(spec Spec, now time.Time) {
	s.refusal = nil
	wished := sets.New[objectKey]()
	for _, wish := range spec.Wishes.Objects {
		if spec.Duration > 0 {
			wished.Insert(s.addWish(wish, spec, now))
		}
	}
	listed := sets.New[objectKey]()
	for _, hold := range spec.Stored {
		listed.Insert(keyOf(hold))
	}
	for key, e := range s.entries {
		e.listed = spec.HasFinalizer && listed.Has(key)
		isWanted := !spec.Wishes.Complete || wished.Has(key) && spec.Scope.Allows(key.Namespace)
		if spec.Duration <= 0 || !spec.Scope.MayAllow(key.Namespace) || !isWanted {
			e.end()
		}
		if e.unwanted && !e.mayBePlaced {
			delete(s.entries, key)
		}
	}
	if spec.Wishes.Complete || spec.Duration <= 0 {
		maps.DeleteFunc(s.ended, func(key objectKey, _ change) bool { return !wished.Has(key) })
	}
}

// end has a hold removed without delay.
func (e *entry) end() {
	if !e.unwanted {
		e.unwanted = true
		e.clearFailure()
	}
}

func (e *entry) clearFailure() {
	e.failure, e.failures, e.failingSince, e.notBefore = nil, 0, time.Time{}, time.Time{}
}

// addWish creates or updates the entry for a wish, unless the wish gets no hold. It returns the key of the wish's object.
func (s *state) addWish(wish Wish, spec Spec, now time.Time) objectKey {
	// The API server stores whole seconds, so the expiry is rounded up.
	until := moment.Earlier(wish.ChangedAt, now).Add(spec.Duration + time.Second - 1).Truncate(time.Second)
	hold := v1alpha1.HeldObject{
		Group: wish.Type.Group, Version: wish.Type.Version, Resource: wish.Type.Resource, Namespace: wish.Object.Namespace, Name: wish.Object.Name,
		ChangedAt: metav1.NewTime(wish.ChangedAt.Truncate(time.Second)), Until: metav1.NewTime(until),
	}
	key, latest := keyOf(hold), change{uid: wish.Object.UID, at: wish.ChangedAt.UnixNano()}
	e, exists := s.entries[key]
	isOver := !until.After(now) || !wish.MergedAt.IsZero()
	switch {
	case !exists && (s.ended[key] == latest || isOver && (!wish.WasFoundHeld || !spec.Scope.Allows(key.Namespace))):
		return key
	case !spec.Scope.Allows(key.Namespace):
		s.refusal = cmp.Or(s.refusal, problem.New(v1alpha1.HoldNotAllowedReason,
			"namespace %s may watch %s but not hold it, so Flux may revert it: set holds to true in its grant for cluster %s",
			spec.Target.Namespace, Describe(hold), spec.Cluster))
		return key
	case !exists && len(s.entries) >= v1alpha1.MaxHolds:
		s.refusal = cmp.Or(s.refusal, problem.New(v1alpha1.HoldFailedReason,
			"the target holds %d objects, which is its limit, so Flux may revert further objects: close or merge its pull requests", v1alpha1.MaxHolds))
		return key
	case !exists:
		e = &entry{HeldObject: hold, mayBePlaced: wish.WasFoundHeld}
		s.entries[key] = e
	}

	if hold.ChangedAt.After(e.ChangedAt.Time) {
		e.ChangedAt, e.Until = hold.ChangedAt, metav1.NewTime(moment.Later(e.Until.Time, until))
	}
	e.merged, e.mergedIn = !wish.MergedAt.IsZero(), wish.MergedIn
	if e.change != latest || e.unwanted && !e.merged {
		e.change, e.outdated, e.unwanted = latest, true, false
		e.notBefore = time.Time{}
	}
	labels := wish.Object.Labels
	e.kustomization = types.NamespacedName{Namespace: labels[manifest.FluxNamespaceLabel], Name: labels[manifest.FluxNameLabel]}
	return key
}

// nextAction returns what has to be done for an entry next, and when.
func (e *entry) nextAction(now time.Time) (_ action, at time.Time) {
	switch {
	case e.unwanted || !e.Until.After(now):
		return release, e.notBefore
	case e.merged && e.notBefore.Before(e.Until.Time):
		return askFlux, e.notBefore
	case e.outdated && e.listed && e.notBefore.Before(e.Until.Time):
		return place, e.notBefore
	default:
		return release, e.Until.Time
	}
}

// next returns the most urgent task that is due. If none is due, it returns nil and the time of the next task.
func (s *state) next(now time.Time) (due *task, wakeAt time.Time) {
	var chosen *entry
	for _, e := range s.entries {
		switch action, at := e.nextAction(now); {
		case at.After(now):
			wakeAt = moment.Earlier(wakeAt, at)
		case due == nil || cmp.Or(cmp.Compare(e.failures, chosen.failures), cmp.Compare(action, due.action)) < 0:
			// Tasks that keep failing come last, so that their timeouts do not delay a new hold for long.
			chosen, due = e, &task{action: action, entry: *e}
		}
	}
	if due != nil && due.action == place {
		// The entry has to outlast its wish from now on, until the outcome shows that nothing was written.
		chosen.mayBePlaced = true
	}
	return due, wakeAt
}

// finish takes note of a task's outcome. The entry may have changed while the task ran.
func (s *state) finish(t task, o outcome, now time.Time) {
	key := keyOf(t.entry.HeldObject)
	e, exists := s.entries[key]
	switch {
	case t.action == askFlux:
		s.noteFlux(t.entry.kustomization, o, now)
	case !exists:
	case o.err != nil:
		e.mayBePlaced = t.entry.mayBePlaced || o.written
		e.failure, e.failingSince = t.explain(o.err), cmp.Or(e.failingSince, now)
		e.failures++
		e.notBefore = now.Add(min(time.Duration(e.failures)*time.Second, maxRetryPause))
	case o.held:
		e.clearFailure()
		e.Placed, e.outdated = true, e.change != t.entry.change
	case e.change != t.entry.change || t.entry.unwanted && !e.unwanted:
		// The object has no hold now, and another one is wanted.
		e.clearFailure()
		e.Placed, e.mayBePlaced = false, false
	default:
		delete(s.entries, key)
		if !e.unwanted {
			s.ended[key] = e.change
		}
	}
}

// noteFlux ends the holds whose merge a Kustomization has. If nobody can tell, it ends all of the Kustomization's merged holds.
func (s *state) noteFlux(kustomization types.NamespacedName, o outcome, now time.Time) {
	for _, e := range s.entries {
		switch {
		case !e.merged || e.unwanted || e.kustomization != kustomization:
		case o.fluxUnreadable || slices.Contains(e.mergedIn, o.commit):
			e.end()
		default:
			e.notBefore = now.Add(askInterval)
		}
	}
}

func (s *state) report() (r Report) {
	entries := slices.SortedFunc(maps.Values(s.entries), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	for _, e := range entries {
		r.Holds = append(r.Holds, e.HeldObject)
		r.Problem = cmp.Or(r.Problem, e.failure)
		r.FailingSince = moment.Earlier(r.FailingSince, e.failingSince)
	}
	r.Problem = cmp.Or(r.Problem, s.refusal)
	return r
}
