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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	writesAtOnce = 8
	// servedWithin is how long a new definition may take to be served.
	servedWithin = 30 * time.Second
	// A failure may pass once a controller has caught up, or another object is there.
	maxRetries = 3
)

// attempt is a step that has to be taken.
type attempt struct {
	*Step
	done bool
	err  error
}

// Apply takes the steps. When ctx ends, those that are left fail.
func (p *Plan) Apply(ctx context.Context) {
	p.Applied = true
	var attempts []*attempt
	for i, step := range p.Steps {
		if step.Action == Create || step.Action == Update {
			attempts = append(attempts, &attempt{Step: &p.Steps[i]})
		}
	}
	a := applier{Plan: p, total: len(attempts), newNamespaces: sets.New[string]()}
	// What may block other objects waits until those have had all their tries.
	for _, stages := range [][2]stage{{definitions, customResources}, {quotas, admission}} {
		a.pass(ctx, attempts, stages[0], stages[1])
		for try := 1; try <= maxRetries && slices.ContainsFunc(attempts, func(t *attempt) bool { return t.stage >= stages[0] && mayPass(t.err) }); try++ {
			backoff.Sleep(ctx, backoff.After(try), nil)
			a.pass(ctx, attempts, stages[0], stages[1])
		}
	}
	for _, t := range attempts {
		if !t.done {
			t.Action, t.Note = Fail, explain(t.err, t.object.Sensitive)
		}
	}
}

func mayPass(err error) bool {
	return err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !errors.Is(err, context.Canceled)
}

type applier struct {
	*Plan
	total int

	mu            sync.Mutex
	done          int
	newNamespaces sets.Set[string]
}

func (a *applier) pass(ctx context.Context, attempts []*attempt, first, last stage) {
	for s := first; s <= last; s++ {
		var group errgroup.Group
		group.SetLimit(writesAtOnce)
		due := slices.DeleteFunc(slices.Clone(attempts), func(t *attempt) bool { return t.stage != s || t.done || t.err != nil && !mayPass(t.err) })
		for _, t := range due {
			group.Go(func() error {
				a.record(t, a.take(ctx, t.Step))
				return nil
			})
		}
		_ = group.Wait()
		if s == definitions && len(due) > 0 {
			a.awaitDefinitions(ctx, due)
		}
	}
}

func (a *applier) record(t *attempt, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.err == nil {
		a.done++
		a.options.Progress("Restoring", a.done, a.total)
	}
	t.done, t.err = err == nil, err
	if t.done && t.stage == namespaces && t.Action == Create {
		a.newNamespaces.Insert(t.Name)
	}
}

// awaitDefinitions waits for the kinds that the plan has objects of. If one does not come, those objects say so.
func (a *applier) awaitDefinitions(ctx context.Context, definitions []*attempt) {
	kinds := sets.New[string]()
	for _, t := range definitions {
		if kind, _ := t.object.Defines(); t.done {
			kinds.Insert(kind.String())
		}
	}
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, servedWithin, true, func(context.Context) (bool, error) {
		return a.cluster.Discover() == nil && !slices.ContainsFunc(a.Steps, func(s Step) bool {
			if !kinds.Has(s.object.GroupKind.String()) {
				return false
			}
			_, unserved := a.typeOf(s.object)
			return unserved != nil
		}), nil
	})
}

func (a *applier) take(ctx context.Context, s *Step) error {
	t, err := a.typeOf(s.object)
	if err != nil {
		return err
	}
	if s.Action == Create {
		if err := a.cluster.Create(ctx, t, s.Namespace, creatable(s.object)); !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	live, err := a.cluster.Read(ctx, t, s.Namespace, s.Name)
	switch {
	case err != nil && !a.options.UpdateExisting:
		s.Action, s.Note = Keep, "it exists, and cannot be read"
		return nil
	case err != nil:
		return err
	case live == nil:
		s.Action = Create
		return errors.New("it has been deleted meanwhile")
	case !live.DeleteAsked.IsZero():
		return errBeingDeleted
	default:
		return a.update(ctx, s, t, live)
	}
}

func (a *applier) update(ctx context.Context, s *Step, t spoke.Type, live *spoke.Object) error {
	a.mu.Lock()
	// The cluster furnishes a new namespace, as with the ServiceAccount "default", before a restore gets to it.
	furnished := live.Generated && a.newNamespaces.Has(s.Namespace)
	a.mu.Unlock()
	current, differs := s.object.AsLive(live, nil)
	switch {
	case !differs && !furnished:
		s.Action, s.Note = Unchanged, ""
		return nil
	case furnished:
	case a.options.UpdateExisting && !a.skips(s.object):
		s.Action, s.Note = Update, ""
	default:
		s.Action, s.Note = Keep, keptNote
		return nil
	}
	manifest.DropServerFields(current)
	patch := mergePatch(current, creatable(s.object))
	metadata, _ := patch["metadata"].(manifest.Fields)
	if metadata == nil {
		metadata = manifest.Fields{}
	}
	// A finalizer is its controller's to remove.
	delete(metadata, "finalizers")
	for _, name := range []string{"strategy", "updateStrategy"} {
		// The old type's defaults are not in current, and the new type may forbid them.
		if strategy := manifest.Get[manifest.Fields](patch, "spec", name); strategy["type"] != nil && strategy["rollingUpdate"] == nil {
			strategy["rollingUpdate"] = nil
		}
	}
	metadata["resourceVersion"], patch["metadata"] = live.ResourceVersion, metadata
	return a.cluster.Patch(ctx, t, s.Namespace, s.Name, patch)
}

// creatable drops what kubectl get leaves in a document. An owner that does not exist would have the object collected.
func creatable(o export.Object) manifest.Fields {
	fields := o.Fields()
	manifest.DropServerFields(fields)
	return fields
}

// mergePatch returns the JSON merge patch from one object to another. The libraries round integers past 2^53.
func mergePatch(from, to manifest.Fields) manifest.Fields {
	patch := manifest.Fields{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		before, wasMap := from[key].(manifest.Fields)
		after, isMap := value.(manifest.Fields)
		switch {
		case manifest.Equal(from[key], value):
			delete(patch, key)
		case wasMap && isMap:
			patch[key] = mergePatch(before, after)
		default:
			patch[key] = value
		}
	}
	return patch
}

// explain leaves out what a server or a webhook says of a sensitive object, since that may quote a value.
func explain(err error, sensitive bool) string {
	if errors.Is(err, context.Canceled) {
		return "the restore was interrupted"
	}
	var status *apierrors.StatusError
	if !sensitive || !errors.As(err, &status) || strings.Contains(status.ErrStatus.Message, "is forbidden: User ") || apierrors.IsNotFound(err) {
		return phrase.Cause(err)
	}
	text := fmt.Sprintf("the cluster refuses it with status %d %s", status.ErrStatus.Code, status.ErrStatus.Reason)
	if details := status.ErrStatus.Details; details != nil && len(details.Causes) > 0 {
		text += ", at " + details.Causes[0].Field
	}
	return phrase.Line(text) + "; its words are not shown, since they may quote a secret"
}
