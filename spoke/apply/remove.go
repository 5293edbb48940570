package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Uninstall deletes the objects in the inventory, and then the inventory. Of release, it takes Wait, Timeout and Retired.
func (s *Site) Uninstall(ctx context.Context, release RenderedRelease) (err error) {
	p := &releaseRun{Site: s, RenderedRelease: release}
	p.inventory, err = s.load(ctx, s.owner.String())
	if err != nil || !p.inventory.exists() || p.inventory.orphaned {
		return err
	}
	if err := s.RequireAccount(ctx, true); err != nil {
		return err
	}
	// A release of the same name must not take what is left for complete.
	p.inventory.fingerprint = ""
	if err := s.store(ctx, p.inventory); err != nil {
		return err
	}
	entries, err := p.unwanted(ctx)
	if err != nil {
		return err
	}
	if err := p.remove(ctx, entries, time.Now().Add(release.Timeout)); err != nil {
		return err
	}
	return inventoryProblem("delete", client.IgnoreNotFound(s.provider.Delete(ctx, p.inventory.stored)))
}

// unwanted leaves out what has been taken over from a release that is no longer retired, as when a rename is reverted.
func (p *releaseRun) unwanted(ctx context.Context) ([]inventoryEntry, error) {
	entries := p.inventory.sorted()
	for owner := range p.inventory.predecessors {
		if p.IsRetired(ctx, owner) {
			continue
		}
		predecessor, err := p.load(ctx, owner)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e inventoryEntry) bool { return predecessor.holds(e.ID) })
	}
	return entries, nil
}

// Orphan lets other releases adopt the objects. The inventory stays, for a release of the same name to go on with.
func (s *Site) Orphan(ctx context.Context) error {
	inv, err := s.load(ctx, s.owner.String())
	if err != nil || !inv.exists() {
		return err
	}
	inv.orphaned = true
	return s.store(ctx, inv)
}

// remove deletes the last step first, and lets it go before the next: an operator outlives what it has to clean up.
func (p *releaseRun) remove(ctx context.Context, entries []inventoryEntry, deadline time.Time) error {
	slices.SortStableFunc(entries, func(a, b inventoryEntry) int {
		if a.Step != b.Step || a.groupKind() == b.groupKind() {
			return cmp.Compare(b.Step, a.Step)
		} else if ssa.IsLessThan(a.groupKind(), b.groupKind()) {
			return 1
		}
		return -1
	})
	going := map[ID]*unstructured.Unstructured{}
	for i, e := range entries {
		live, err := p.removable(ctx, e)
		if err == nil && live != nil {
			going[e.ID] = live
			if live.GetDeletionTimestamp() == nil {
				err = p.delete(ctx, live)
			}
		}
		if err != nil {
			return p.refusal(v1alpha1.PruneFailedReason, "delete", e.ID, err)
		}
		if p.Wait && (i == len(entries)-1 || entries[i+1].Step != e.Step) {
			if err := p.awaitGone(ctx, going, deadline); err != nil {
				return err
			}
		}
	}
	return nil
}

// removable returns nil for an object that is gone, is no longer the release's, or is to be kept.
func (p *releaseRun) removable(ctx context.Context, e inventoryEntry) (*unstructured.Unstructured, error) {
	kind, served, err := p.kinds.anyVersion(ctx, e.groupKind().WithVersion(e.Version))
	if !served {
		return nil, err
	}
	live, err := p.get(ctx, kind, e.ID)
	if live == nil || ownerOf(live) != p.owner.String() {
		return nil, err
	}
	// Deleting either of these deletes much that is not the release's.
	if action := live.GetAnnotations()[pruneAction]; action == disabled || action != enabled && (utils.IsNamespace(live) || utils.IsCRD(live)) {
		return nil, nil
	}
	return live, nil
}

func (p *releaseRun) delete(ctx context.Context, live *unstructured.Unstructured) error {
	return client.IgnoreNotFound(p.actor.Delete(ctx, live,
		client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// awaitGone empties going.
func (p *releaseRun) awaitGone(ctx context.Context, going map[ID]*unstructured.Unstructured, deadline time.Time) error {
	return poll(ctx, deadline, func() (waiting, err error) {
		for _, id := range slices.SortedFunc(maps.Keys(going), func(a, b ID) int { return strings.Compare(a.String(), b.String()) }) {
			live, err := p.get(ctx, going[id].GroupVersionKind(), id)
			if err != nil {
				return nil, p.refusal(v1alpha1.PruneFailedReason, "read", id, err)
			}
			if live != nil && live.GetUID() == going[id].GetUID() {
				return problem.New(v1alpha1.PruneFailedReason, "%s is still there after %s, with the finalizers %s: check the controller that is to remove them",
					id, p.Timeout, phrase.Line("["+strings.Join(live.GetFinalizers(), ", ")+"]")), nil
			}
			delete(going, id)
		}
		return nil, nil
	})
}
