package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// releaseRun is one look at a release on its cluster.
type releaseRun struct {
	*Site
	RenderedRelease
	steps     [][]*releaseObject
	inventory *storedInventory
	// byID has the items that are surveyed.
	byID map[ID]*releaseObject
	// rivals are the inventories of other releases, by their owners.
	rivals map[string]*storedInventory
	hidden redact.Secrets
}

// begin reads all that can be known before anything is written.
func (s *Site) begin(ctx context.Context, release RenderedRelease) (_ *releaseRun, err error) {
	p := &releaseRun{Site: s, RenderedRelease: release, byID: map[ID]*releaseObject{}, rivals: map[string]*storedInventory{}}
	p.steps, err = itemsOf(release, s.owner)
	if err != nil {
		return nil, err
	}
	p.hidden = secretsOf(release, p.items())
	if err := s.RequireAccount(ctx, false); err != nil {
		return nil, err
	}
	p.inventory, err = s.load(ctx, s.owner.String())
	if err != nil {
		return nil, err
	}
	return p, p.survey(ctx, p.items())
}

func (p *releaseRun) items() []*releaseObject { return slices.Concat(p.steps...) }

// secretive reports whether the objects may hold a value from a Secret, as they are or as they will be.
func (p *releaseRun) secretive() bool {
	return len(p.Secrets) > 0 || p.inventory.secretive || slices.ContainsFunc(slices.Collect(maps.Values(p.rivals)), func(rival *storedInventory) bool { return rival.secretive })
}

// survey reads the items whose kind is served by now, and fails if one is another release's.
func (p *releaseRun) survey(ctx context.Context, items []*releaseObject) error {
	unserved := map[schema.GroupVersionKind]bool{}
	for _, it := range items {
		kind := it.want.GroupVersionKind()
		if it.surveyed || unserved[kind] {
			continue
		}
		served, err := p.kinds.serves(ctx, kind)
		unserved[kind] = !served
		if err != nil {
			return err
		} else if !served {
			continue
		}
		if !p.kinds.namespaced[kind] {
			it.Namespace = ""
		} else if it.Namespace == "" {
			it.Namespace = p.Namespace
		}
		it.want.SetNamespace(it.Namespace)
		if p.byID[it.ID] != nil {
			return problem.New(v1alpha1.InvalidModuleReason, "the module renders %s twice", it)
		}
		it.surveyed, p.byID[it.ID] = true, it
		it.live, err = p.get(ctx, kind, it.ID)
		if err != nil {
			return p.refusal(v1alpha1.ApplyFailedReason, "read", it.ID, err)
		}
		if err := p.checkOwner(ctx, it); err != nil {
			return err
		}
	}
	return nil
}

// get returns nil for an object that does not exist.
func (s *Site) get(ctx context.Context, kind schema.GroupVersionKind, id ID) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	if err := s.actor.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

func ownerOf(live *unstructured.Unstructured) string {
	return live.GetAnnotations()[v1alpha1.ReleaseAnnotation]
}

// checkOwner believes an object's annotation only while the inventory that it leads to agrees.
func (p *releaseRun) checkOwner(ctx context.Context, it *releaseObject) (err error) {
	if it.live == nil {
		return nil
	}
	rival := ownerOf(it.live)
	if rival == "" || rival == p.owner.String() {
		return nil
	}
	if p.rivals[rival] == nil {
		p.rivals[rival], err = p.load(ctx, rival)
		if err != nil {
			return err
		}
	}
	switch oneOff := it.action(oneOffAction) == enabled; {
	case !p.rivals[rival].holds(it.ID):
		// A one-off object comes back from a successor that is gone.
		it.foreign = !oneOff || !p.rivals[rival].exists() && p.inventory.holds(it.ID)
	case p.IsRetired(ctx, rival) && !p.IsRetired(ctx, p.owner.String()):
		it.foreign = true
		p.inventory.predecessors = p.inventory.predecessors.Union(p.rivals[rival].predecessors).Insert(rival).Delete(p.owner.String())
	case !oneOff:
		return problem.New(v1alpha1.OwnershipConflictReason,
			"%s belongs to %s: remove it from one of the two or, if that release is gone, delete the ConfigMap %s/%s on the cluster",
			it, phrase.Line(rival), v1alpha1.InventoryNamespace, inventoryName(rival))
	}
	return nil
}

// compare asks the server by a dry run. It returns the object as it is and as it would be, or nil if they are the same.
func (p *releaseRun) compare(ctx context.Context, it *releaseObject) (is, would *unstructured.Unstructured, _ error) {
	// Flux hides the values of Secrets in what it returns.
	_, is, would, err := ssa.NewResourceManager(surveyed{Client: p.actor, live: it.live}, nil, ssa.Owner{Field: p.owner.InventoryName()}).
		Diff(ctx, it.want.DeepCopy(), ssa.DiffOptions{})
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return is, would, err
}

// surveyed answers a read with the object that has just been read.
type surveyed struct {
	client.Client
	live *unstructured.Unstructured
}

func (s surveyed) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if s.live != nil {
		s.live.DeepCopyInto(into.(*unstructured.Unstructured))
	}
	return nil
}

// refusal words a failed request.
func (p *releaseRun) refusal(reason, verb string, id ID, err error) error {
	cause := phrase.Cause(errors.New(p.hidden.HideEchoes(err.Error())))
	if errors.Is(err, context.DeadlineExceeded) {
		cause = phrase.Cause(err)
	}
	if it := p.byID[id]; apierrors.IsInvalid(err) && it != nil && it.live != nil && it.action(forceAction) != enabled && mentionsImmutable(cause) && !utils.IsCRD(it.want) {
		cause += "; set the annotation " + forceAction + " to enabled, to have it replaced"
	}
	return requestError{problem.New(reason, "cannot %s %s: %s", verb, id, cause), err}
}

// requestError reads as its problem, and can still be asked what the request has come to.
type requestError struct {
	*problem.Problem
	cause error
}

func (w requestError) Unwrap() []error { return []error{w.Problem, w.cause} }
