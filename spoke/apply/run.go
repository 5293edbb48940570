package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// releaseRun is what one Sync, Plan, Uninstall or InventoryClient knows about a release and its cluster.
type releaseRun struct {
	*Applier
	release   RenderedRelease
	steps     [][]*desiredObject
	inventory *storedInventory
	// resolved has the release's objects whose kind is served, and whose ID is therefore final.
	resolved map[ResourceID]*desiredObject
	// otherInventories has the inventory of each other owner that a live object is annotated with, keyed by Owner.String.
	otherInventories map[string]*storedInventory
	// secrets are the values that no message may show: the release's Secrets, and the data of the Secrets that it renders.
	secrets redact.Secrets
}

// newRun returns a run that knows no objects yet.
func (a *Applier) newRun(release RenderedRelease, inventory *storedInventory) *releaseRun {
	return &releaseRun{
		Applier:          a,
		release:          release,
		inventory:        inventory,
		resolved:         map[ResourceID]*desiredObject{},
		otherInventories: map[string]*storedInventory{},
		secrets:          release.Secrets,
	}
}

// prepare reads all that can be known before anything is written: the account, the inventory and the live objects.
// So an invalid module or an ownership conflict usually stops a release before the release has changed the cluster.
func (a *Applier) prepare(ctx context.Context, release RenderedRelease) (*releaseRun, error) {
	steps, err := decodeSteps(release, a.owner)
	if err != nil {
		return nil, err
	}
	if err := a.RequireAccount(ctx, false); err != nil {
		return nil, err
	}
	inventory, err := a.loadInventory(ctx, a.owner.String())
	if err != nil {
		return nil, err
	}
	r := a.newRun(release, inventory)
	r.steps = steps
	r.secrets = slices.Concat(release.Secrets, secretValuesIn(r.objects()))
	if err := r.resolve(ctx, r.objects()); err != nil {
		return nil, err
	}
	return r, nil
}

// objects returns the objects of all the steps, in order.
func (r *releaseRun) objects() []*desiredObject { return slices.Concat(r.steps...) }

// mayHoldSecretValues reports whether the objects may hold a value from a Secret, either as they are now or as they will be.
func (r *releaseRun) mayHoldSecretValues() bool {
	for _, other := range r.otherInventories {
		if other.hasSecretValues {
			return true
		}
	}
	return len(r.release.Secrets) > 0 || r.inventory.hasSecretValues
}

// resolve reads each object that is not resolved yet, if the cluster serves the object's kind by now.
// It fails if one of those objects belongs to another release.
func (r *releaseRun) resolve(ctx context.Context, objects []*desiredObject) error {
	// One call asks only once about a kind that is missing.
	unserved := sets.New[schema.GroupVersionKind]()
	for _, object := range objects {
		kind := object.desired.GroupVersionKind()
		if object.resolved || unserved.Has(kind) {
			continue
		}
		served, err := r.kinds.serves(ctx, kind)
		if err != nil {
			return err
		}
		if !served {
			unserved.Insert(kind)
			continue
		}
		if err := r.resolveServed(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// resolveServed settles the namespace of an object whose kind is served, reads the object, and checks who owns it.
func (r *releaseRun) resolveServed(ctx context.Context, object *desiredObject) (err error) {
	kind := object.desired.GroupVersionKind()
	if !r.kinds.isNamespaced(kind) {
		object.Namespace = ""
	} else if object.Namespace == "" {
		object.Namespace = r.release.Namespace
	}
	object.desired.SetNamespace(object.Namespace)
	if r.resolved[object.ResourceID] != nil {
		return problem.New(v1alpha1.InvalidModuleReason, "the module renders %s twice", object)
	}
	object.resolved = true
	r.resolved[object.ResourceID] = object

	object.live, err = r.get(ctx, kind, object.ResourceID)
	if err != nil {
		return r.explain(v1alpha1.ApplyFailedReason, "read", object.ResourceID, err)
	}
	return r.checkOwner(ctx, object)
}

// dryRun applies an object as a dry run. If applying would change the existing object, dryRun returns the object before
// and after, with the values of a Secret masked. Otherwise both results are nil.
func (r *releaseRun) dryRun(ctx context.Context, object *desiredObject) (before, after *unstructured.Unstructured, err error) {
	reader := preloadedClient{Client: r.asAccount, live: object.live}
	manager := ssa.NewResourceManager(reader, nil, ssa.Owner{Field: r.owner.InventoryName()})
	_, before, after, err = manager.Diff(ctx, object.desired.DeepCopy(), ssa.DiffOptions{})
	// Flux wraps the API server's error in a message of its own.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return before, after, err
}

// preloadedClient answers Get with an object that has just been read. That saves Flux's Diff a second request for the object.
type preloadedClient struct {
	client.Client
	live *unstructured.Unstructured
}

func (c preloadedClient) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if c.live != nil {
		c.live.DeepCopyInto(into.(*unstructured.Unstructured))
	}
	return nil
}
