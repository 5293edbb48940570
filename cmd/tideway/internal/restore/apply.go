package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	concurrentWrites = 8
	// maxRetries is how often a failed write is repeated. It may succeed once a controller has caught up, or another object exists.
	maxRetries = 3
)

// writeState is how far the write of one object has come.
type writeState int

const (
	notWritten writeState = iota
	// unfinished means that the object exists, and waits for its owners or for the end of its overrides.
	unfinished
	finished
)

// stepWrite is a step that creates or updates an object, and how that write has gone so far.
type stepWrite struct {
	*Step
	state writeState
	// err is the error of the latest try.
	err error
}

// isDueFor reports whether the write is in a state, and has either not been tried in it or failed in a way that is worth a retry.
func (w *stepWrite) isDueFor(state writeState) bool {
	return w.state == state && (w.err == nil || isRetryable(w.err))
}

// isRetryable reports whether a write that has failed with err may succeed later. An invalid object stays invalid.
func isRetryable(err error) bool {
	return err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !errors.Is(err, context.Canceled)
}

// Apply carries out the plan, and changes each step to say what was done. If ctx ends, the remaining steps fail.
func (p *Plan) Apply(ctx context.Context) {
	p.Applied = true
	r := &planRunner{plan: p, writes: map[manifest.Identity]*stepWrite{}, newNamespaces: sets.New[string](), unserved: map[schema.GroupKind]error{}}
	var writes []*stepWrite
	for i := range p.Steps {
		if s := &p.Steps[i]; s.writes() {
			w := &stepWrite{Step: s}
			writes = append(writes, w)
			r.writes[s.object.Identity] = w
		}
	}
	// The steps are sorted by phase. Each group has all its retries before the next can get in its way.
	objects, deliverers, rules := inPhases(writes, basePhase, mainPhase), inPhases(writes, deliveryPhase, deliveryPhase), inPhases(writes, refusingPhase, refusingPhase)
	r.withRetries(ctx, objects, notWritten, r.write)
	r.createOlderThanSchema(ctx, objects)
	r.withRetries(ctx, deliverers, notWritten, r.write)
	// Owners are finished after their children, so that a controller that has been held finds its children linked.
	webhooks, objects := split(objects, func(w *stepWrite) bool { return w.object.GroupKind == mutatingWebhookKind })
	children, objects := split(objects, func(w *stepWrite) bool { return len(w.object.Record.Owners) > 0 })
	r.withRetries(ctx, children, unfinished, r.finish)
	r.withRetries(ctx, objects, unfinished, r.finish)
	for _, level := range p.folder.deepestFirst(deliverers) {
		r.withRetries(ctx, level, unfinished, r.finish)
	}
	// A finished webhook that is down refuses writes, so it comes after every object that a webhook can see.
	apiServices, rules := split(rules, func(w *stepWrite) bool { return w.position.stage == order.APIServices })
	r.withRetries(ctx, apiServices, notWritten, r.write)
	r.withRetries(ctx, apiServices, unfinished, r.finish)
	r.withRetries(ctx, webhooks, unfinished, r.finish)
	r.withRetries(ctx, rules, notWritten, r.write)
	r.withRetries(ctx, rules, unfinished, r.finish)

	for _, w := range writes {
		if w.state == finished {
			continue
		}
		w.Action = Fail
		w.Note = explain(w.err, w.object.HasSecretValues())
		if w.state == unfinished {
			w.Note = "it exists, but is not finished: " + w.Note
		}
	}
}

// deepestFirst groups the writes of deliverers by how many deliverers are above each, and puts the deepest group first. A
// Kustomization that is resumed before its child could prune the child while the child is still suspended, and Flux would
// then leave the child's objects behind.
func (s objectSet) deepestFirst(deliverers []*stepWrite) (levels [][]*stepWrite) {
	for _, w := range deliverers {
		chain := sets.New[manifest.Identity]()
		for o := w.object; o.Name != "" && !chain.Has(o.Identity); o = s[delivererOf(o.Record)] {
			chain.Insert(o.Identity)
		}
		for len(levels) < len(chain) {
			levels = append(levels, nil)
		}
		levels[len(chain)-1] = append(levels[len(chain)-1], w)
	}
	slices.Reverse(levels)
	return levels
}

// split returns the writes that match, and the other writes.
func split(writes []*stepWrite, match func(*stepWrite) bool) (matching, others []*stepWrite) {
	return where(writes, match), slices.DeleteFunc(slices.Clone(writes), match)
}

func where(writes []*stepWrite, match func(*stepWrite) bool) []*stepWrite {
	return slices.DeleteFunc(slices.Clone(writes), func(w *stepWrite) bool { return !match(w) })
}

// inPhases returns the writes from phase first to phase last, inclusive.
func inPhases(writes []*stepWrite, first, last phase) []*stepWrite {
	return where(writes, func(w *stepWrite) bool { return w.position.phase >= first && w.position.phase <= last })
}

// planRunner is the state of one Plan.Apply.
type planRunner struct {
	plan   *Plan
	writes map[manifest.Identity]*stepWrite
	// unserved says why the cluster does not serve a kind that the folder defines. It changes only between positions.
	unserved map[schema.GroupKind]error
	// kindsAwaited is true if the restore has waited for new kinds since it last wrote a CustomResourceDefinition.
	kindsAwaited bool
	// serversAwaited is true once the restore has waited for the webhooks' servers, and serversReady if any of them runs.
	serversAwaited, serversReady bool

	// mu guards the following fields, the state of each write, the plan's findings, and the calls of Options.Progress.
	mu sync.Mutex
	// tried counts the writes that have been tried at least once.
	tried int
	// newNamespaces are the namespaces that this restore has created.
	newNamespaces sets.Set[string]
}

// writeFunc takes a step out of one state, and returns the state that the step has reached, even if there is an error.
type writeFunc func(context.Context, *Step) (writeState, error)

// withRetries calls do for all the writes that are in a state, and then again for the failed writes that may still succeed.
func (r *planRunner) withRetries(ctx context.Context, writes []*stepWrite, state writeState, do writeFunc) {
	for try := 0; try <= maxRetries; try++ {
		due := where(writes, func(w *stepWrite) bool { return w.isDueFor(state) })
		if len(due) == 0 {
			return
		}
		if try > 0 {
			backoff.Sleep(ctx, backoff.After(try), nil)
		}
		// The writes of one position run concurrently, and end before the next position begins.
		for len(due) > 0 {
			end := slices.IndexFunc(due, func(w *stepWrite) bool { return w.position != due[0].position })
			if end < 0 {
				end = len(due)
			}
			if state == notWritten {
				r.waitBefore(ctx, due[0].position)
			}
			r.concurrently(ctx, due[:end], do)
			if state == notWritten {
				r.waitAfter(ctx, due[:end], due[end:])
			}
			due = due[end:]
		}
	}
}

func (r *planRunner) concurrently(ctx context.Context, writes []*stepWrite, do writeFunc) {
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, w := range writes {
		group.Go(func() error {
			state, err := do(ctx, w.Step)
			r.record(w, state, err)
			return nil
		})
	}
	// Each write has recorded its own error.
	_ = group.Wait()
}

// record notes the result of one try of a write.
func (r *planRunner) record(w *stepWrite, state writeState, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isFirstTry := w.state == notWritten && w.err == nil; isFirstTry {
		r.tried++
		r.plan.options.Progress("Restoring", r.tried, len(r.writes))
	}
	w.state = state
	w.err = err
	if state != notWritten && w.position.stage == order.Namespaces && w.Action == Create {
		r.newNamespaces.Insert(w.Name)
	}
}

func (r *planRunner) isNewNamespace(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newNamespaces.Has(name)
}

// hasFailed reports whether the restore was to write an object, and has not been able to.
func (r *planRunner) hasFailed(id manifest.Identity) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	w, isWritten := r.writes[id]
	return isWritten && w.state == notWritten
}

// leaveToDo adds a finding that a person has to act on.
func (r *planRunner) leaveToDo(id manifest.Identity, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan.addFinding(ToDo, id, message)
}

// explain returns the note for a failed write. For a sensitive object it leaves out the message of the API server or of a
// webhook, because that message may quote a secret value.
func explain(err error, sensitive bool) string {
	if errors.Is(err, context.Canceled) {
		return "the restore was interrupted"
	}
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !sensitive || !isStatus || quotesNoValue(refusal) {
		return phrase.Cause(err)
	}
	text := fmt.Sprintf("the cluster refuses it with status %d %s", refusal.ErrStatus.Code, refusal.ErrStatus.Reason)
	if details := refusal.ErrStatus.Details; details != nil && len(details.Causes) > 0 {
		text += ", at " + details.Causes[0].Field
	}
	return phrase.Line(text) + "; the cluster's message is not shown, since it may quote a secret"
}

// quotesNoValue reports whether a refusal is about a missing namespace or a missing permission, and so quotes only names.
func quotesNoValue(refusal *apierrors.StatusError) bool {
	// The authorizer and the admission plugins both answer Forbidden, without a cause. Only the wording tells them apart.
	deniedByAuthorizer := apierrors.IsForbidden(refusal) && strings.Contains(refusal.ErrStatus.Message, "is forbidden: User ")
	return deniedByAuthorizer || apierrors.IsNotFound(refusal)
}
