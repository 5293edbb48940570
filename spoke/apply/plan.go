package apply

import (
	"cmp"
	"context"

	"github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

// Action is what a Sync would do to an object.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Prune   Action = "prune"
)

// Change is one object that would change.
type Change struct {
	ID
	Action Action
	// Is and Would are set for an update. A Secret has no values in them.
	Is, Would manifest.Fields
	// Secretive is true if either may hold a value from a Secret. An earlier one is not known, and so cannot be hidden.
	Secretive bool
}

// Plan returns what applying a release would change, by the server's dry run. It writes nothing.
func (s *Site) Plan(ctx context.Context, release RenderedRelease) (changes []Change, _ error) {
	p, err := s.begin(ctx, release)
	if err != nil {
		return nil, err
	}
	for _, it := range p.items() {
		change, err := p.plan(ctx, it)
		if err != nil {
			return nil, p.refusal(v1alpha1.ApplyFailedReason, "apply", it.ID, err)
		} else if change.Action != "" {
			changes = append(changes, change)
		}
	}
	if !release.Prune {
		return changes, nil
	}
	for _, e := range p.stale() {
		if live, err := p.removable(ctx, e); err != nil {
			return nil, p.refusal(v1alpha1.PruneFailedReason, "read", e.ID, err)
		} else if live != nil {
			changes = append(changes, Change{ID: e.ID, Action: Prune})
		}
	}
	return changes, nil
}

func (p *releaseRun) plan(ctx context.Context, it *releaseObject) (Change, error) {
	change := Change{ID: it.ID, Secretive: p.secretive() || utils.IsSecret(it.want)}
	if !it.surveyed {
		// The server cannot judge what an earlier step is yet to define.
		change.Action, change.Namespace = Create, cmp.Or(it.Namespace, p.Namespace)
		return change, nil
	}
	if it.live != nil && it.action(oneOffAction) == enabled {
		return change, nil
	}
	switch is, would, err := p.compare(ctx, it); {
	case it.live == nil && (err == nil || apierrors.IsNotFound(err)):
		change.Action = Create
	case err != nil && p.replaces(ctx, it, err):
		change.Action = Replace
	case err != nil:
		return change, err
	case is != nil:
		change.Action, change.Is, change.Would = Update, is.Object, would.Object
	}
	return change, nil
}
