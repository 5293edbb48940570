package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	concurrentWrites = 8
	// definitionTimeout is how long the cluster may take to serve the kind of a new CustomResourceDefinition.
	definitionTimeout      = 30 * time.Second
	definitionPollInterval = 200 * time.Millisecond
	// maxRetries is how often a failed write is repeated. It may succeed once a controller has caught up, or another object exists.
	maxRetries = 3
)

// stepWrite is a step that creates or updates an object, and how that write has gone so far.
type stepWrite struct {
	*Step
	done bool
	// err is the error of the latest try.
	err error
}

// isDue reports whether the write has not been tried yet, or has failed in a way that is worth a retry.
func (w *stepWrite) isDue() bool { return !w.done && (w.err == nil || isRetryable(w.err)) }

// isRetryable reports whether a write that has failed with err may succeed later. An invalid object stays invalid.
func isRetryable(err error) bool {
	return err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !errors.Is(err, context.Canceled)
}

// Apply carries out the plan, and changes each step to say what was done. If ctx ends, the remaining steps fail.
func (p *Plan) Apply(ctx context.Context) {
	p.Applied = true
	var writes []*stepWrite
	for i, step := range p.Steps {
		if step.Action == Create || step.Action == Update {
			writes = append(writes, &stepWrite{Step: &p.Steps[i]})
		}
	}
	r := &planRunner{plan: p, total: len(writes), newNamespaces: sets.New[string]()}
	// Quotas, APIServices and webhooks can make the cluster refuse other objects, so they wait until the other objects
	// have had all their retries.
	r.writeWithRetries(ctx, writesInStages(writes, order.Definitions, order.CustomResources))
	r.writeWithRetries(ctx, writesInStages(writes, order.Quotas, order.Admission))
	for _, w := range writes {
		if !w.done {
			w.Action = Fail
			w.Note = explain(w.err, w.object.Sensitive)
		}
	}
}

// writesInStages returns the writes from stage first to stage last, inclusive.
func writesInStages(writes []*stepWrite, first, last order.KindStage) []*stepWrite {
	return slices.DeleteFunc(slices.Clone(writes), func(w *stepWrite) bool { return w.stage < first || w.stage > last })
}

// planRunner is the state of one Plan.Apply.
type planRunner struct {
	plan  *Plan
	total int

	// mu guards the following fields, and the calls of Options.Progress.
	mu sync.Mutex
	// tried counts the writes that have been tried at least once.
	tried int
	// newNamespaces are the namespaces that this restore has created.
	newNamespaces sets.Set[string]
}

// writeWithRetries tries all the writes, and then repeats the failed writes that may still succeed.
func (r *planRunner) writeWithRetries(ctx context.Context, writes []*stepWrite) {
	r.writeByStage(ctx, writes)
	for retry := 1; retry <= maxRetries && slices.ContainsFunc(writes, (*stepWrite).isDue); retry++ {
		backoff.Sleep(ctx, backoff.After(retry), nil)
		r.writeByStage(ctx, writes)
	}
}

// writeByStage tries each write that is due once. The writes of one stage run concurrently, and end before the next stage begins.
func (r *planRunner) writeByStage(ctx context.Context, writes []*stepWrite) {
	for stage := order.Definitions; stage <= order.Admission; stage++ {
		due := slices.DeleteFunc(writesInStages(writes, stage, stage), func(w *stepWrite) bool { return !w.isDue() })
		var group errgroup.Group
		group.SetLimit(concurrentWrites)
		for _, w := range due {
			group.Go(func() error {
				r.record(w, r.write(ctx, w.Step))
				return nil
			})
		}
		// Each write has recorded its own error.
		_ = group.Wait()
		if stage == order.Definitions && len(due) > 0 {
			r.waitUntilServed(ctx, due)
		}
	}
}

// record notes the result of one try of a write.
func (r *planRunner) record(w *stepWrite, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isFirstTry := w.err == nil; isFirstTry {
		r.tried++
		r.plan.options.Progress("Restoring", r.tried, r.total)
	}
	w.done = err == nil
	w.err = err
	if w.done && w.stage == order.Namespaces && w.Action == Create {
		r.newNamespaces.Insert(w.Name)
	}
}

// waitUntilServed waits until the cluster serves the newly defined kinds that the plan has objects of.
// A timeout is not reported here, because each object of a missing kind then fails with a message that names the kind.
func (r *planRunner) waitUntilServed(ctx context.Context, definitions []*stepWrite) {
	newKinds := sets.New[schema.GroupKind]()
	for _, w := range definitions {
		if w.done {
			kind, _ := w.object.DefinedKind()
			newKinds.Insert(kind)
		}
	}
	isUnserved := func(s Step) bool {
		if !newKinds.Has(s.object.GroupKind) {
			return false
		}
		_, err := r.plan.typeOf(s.object)
		return err != nil
	}
	_ = wait.PollUntilContextTimeout(ctx, definitionPollInterval, definitionTimeout, true, func(context.Context) (bool, error) {
		// A failed discovery is simply tried again.
		err := r.plan.cluster.Discover()
		return err == nil && !slices.ContainsFunc(r.plan.Steps, isUnserved), nil
	})
}

// write creates or updates one object. The cluster may have changed since the plan was made, so write changes the step's
// action if the object turns out to exist, to be gone, or to match already.
func (r *planRunner) write(ctx context.Context, s *Step) error {
	t, err := r.plan.typeOf(s.object)
	if err != nil {
		return err
	}
	if s.Action == Create {
		err := r.plan.cluster.Create(ctx, t, s.Namespace, writableFields(s.object))
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	live, err := r.plan.cluster.Read(ctx, t, s.Namespace, s.Name)
	switch {
	case err != nil && !r.plan.options.UpdateExisting:
		s.Action = Keep
		s.Note = "it exists, and cannot be read"
		return nil
	case err != nil:
		return err
	case live == nil:
		// A retry creates the object.
		s.Action = Create
		return errors.New("it has been deleted meanwhile")
	case !live.DeletionRequestedAt.IsZero():
		return errBeingDeleted
	default:
		return r.update(ctx, s, t, live)
	}
}

// update patches an existing object to match the folder, if the object differs and the options allow that.
func (r *planRunner) update(ctx context.Context, s *Step, t spoke.Type, live *spoke.Object) error {
	current, differs := s.object.AdaptToLive(live, nil)
	// The cluster fills a new namespace with objects such as the ServiceAccount "default" before the restore gets to them.
	// Nobody can have changed those yet, so they are always overwritten, and still count as created.
	if generatedJustNow := live.Generated && r.isNewNamespace(s.Namespace); !generatedJustNow {
		s.Action, s.Note = actionForExisting(s.object.GroupKind, differs, r.plan.options)
		if s.Action != Update {
			return nil
		}
	}
	manifest.DropServerFields(current)
	return r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, updatePatch(current, writableFields(s.object), live.ResourceVersion))
}

// actionForExisting returns what to do with an object that is found to exist at the moment of writing it.
func actionForExisting(kind schema.GroupKind, differs bool, options Options) (_ StepAction, note string) {
	switch {
	case !differs:
		return Unchanged, ""
	case options.UpdateExisting && !options.skips(kind):
		return Update, ""
	default:
		return Keep, keptNote
	}
}

func (r *planRunner) isNewNamespace(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newNamespaces.Has(name)
}

// writableFields returns an object without the server's fields, which a document saved from kubectl get still has.
// Those include the ownerReferences: the garbage collector would delete an object whose owner's UID does not exist.
func writableFields(o export.FolderObject) manifest.Fields {
	fields := o.Fields()
	manifest.DropServerFields(fields)
	return fields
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
