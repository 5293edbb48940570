package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/manifest"
)

// Ledger is for an owner that decides by itself what to write when. It has a release's rules of identity, ownership and
// inventory, and keeps a state of the owner's in the same ConfigMap. Like its Site, it serves one run.
type Ledger struct{ run *syncRun }

// Ledger reads the inventory. One that cannot be understood is the reason MarkerUnreadable. No error shows the secrets.
func (s *Site) Ledger(ctx context.Context, secrets redact.Secrets) (*Ledger, error) {
	inv, err := s.load(ctx, s.owner.String())
	if err != nil && inv.exists() {
		err = problem.New(v1alpha1.MarkerUnreadableReason, "%v", err)
	}
	p := &releaseRun{Site: s, inventory: inv, byID: map[ID]*releaseObject{}, rivals: map[string]*storedInventory{}, hidden: secrets}
	p.IsRetired = func(context.Context, string) bool { return false }
	return &Ledger{run: &syncRun{releaseRun: p, memory: &SyncCache{matches: map[ID]string{}}}}, err
}

// Exists is false until something has been recorded.
func (l *Ledger) Exists() bool { return l.run.inventory.exists() }

// Orphaned reports whether the owner has given its objects up.
func (l *Ledger) Orphaned() bool { return l.run.inventory.orphaned }

// State returns what has last been recorded.
func (l *Ledger) State() string { return l.run.inventory.state }

// Record stores a state, and the inventory with it, if either has changed. The objects are then no longer orphaned.
func (l *Ledger) Record(ctx context.Context, state string) error {
	l.run.inventory.state, l.run.inventory.orphaned = state, false
	return l.run.store(ctx, l.run.inventory)
}

// Close deletes the inventory.
func (l *Ledger) Close(ctx context.Context) error {
	return inventoryProblem("delete", client.IgnoreNotFound(l.run.provider.Delete(ctx, l.run.inventory.stored)))
}

// Listed returns the objects in the inventory, sorted.
func (l *Ledger) Listed() (refs []Ref) {
	for _, e := range l.run.inventory.sorted() {
		refs = append(refs, e.Ref)
	}
	return refs
}

// Forget takes an object out of the inventory that is recorded next.
func (l *Ledger) Forget(id ID) { delete(l.run.inventory.entries, id) }

// Owns reports whether an object, which may be nil, is marked as the owner's.
func (l *Ledger) Owns(live *unstructured.Unstructured) bool {
	return live != nil && ownerOf(live) == l.run.owner.String()
}

// Claim is an object that the owner wants, and that no other owner has.
type Claim struct{ it *releaseObject }

// ID names the object.
func (c Claim) ID() ID { return c.it.ID }

// Live returns the object as it was last seen, or nil.
func (c Claim) Live() *unstructured.Unstructured { return c.it.live }

// Due reports whether it differs from what is wanted. That takes no request.
func (c Claim) Due() bool { return c.it.live == nil || !holds(c.it.live.Object, c.it.want.Object) }

// holds reports whether live has all that want has.
func holds(live, want manifest.Value) bool {
	switch want := want.(type) {
	case manifest.Fields:
		fields, _ := live.(manifest.Fields)
		for key, value := range want {
			if !holds(fields[key], value) {
				return false
			}
		}
		return true
	case manifest.List:
		list, _ := live.(manifest.List)
		return slices.EqualFunc(list, want, holds)
	default:
		return manifest.Equal(live, want)
	}
}

// Claim reads an object, and writes nothing. Its kind has to be served.
func (l *Ledger) Claim(ctx context.Context, want *unstructured.Unstructured) (Claim, error) {
	it := &releaseObject{want: want, inventoryEntry: inventoryEntry{Ref: RefOf(want)}}
	if err := prepare(want, l.run.owner); err != nil {
		return Claim{}, err
	}
	// The digest shows when a field is no longer wanted. It has nothing of a Secret's values.
	shape := want.DeepCopy()
	for key := range manifest.Get[manifest.Fields](shape.Object, "data") {
		if utils.IsSecret(shape) {
			manifest.Get[manifest.Fields](shape.Object, "data")[key] = ""
		}
	}
	text, _ := json.Marshal(shape)
	want.SetAnnotations(labels.Merge(want.GetAnnotations(), labels.Set{v1alpha1.AppliedAnnotation: fmt.Sprintf("%.8x", sha256.Sum256(text))}))
	err := l.run.survey(ctx, []*releaseObject{it})
	if err == nil && !it.surveyed {
		err = fmt.Errorf("the cluster does not serve %s", want.GroupVersionKind())
	}
	return Claim{it: it}, err
}

// Enter puts an object into the inventory that is recorded next.
func (l *Ledger) Enter(ref Ref) { l.run.inventory.entries[ref.ID] = inventoryEntry{Ref: ref} }

// Apply enters the objects in the inventory, and then writes those that are due.
func (l *Ledger) Apply(ctx context.Context, claims ...Claim) error {
	for _, c := range claims {
		l.Enter(c.it.Ref)
	}
	if err := l.run.store(ctx, l.run.inventory); err != nil {
		return err
	}
	for _, c := range claims {
		if !c.Due() {
			continue
		}
		if err := l.run.write(ctx, c.it); err != nil {
			return l.run.refusal(v1alpha1.ApplyFailedReason, "apply", c.it.ID, err)
		}
	}
	return nil
}

// Replace deletes the object before it applies it.
func (l *Ledger) Replace(ctx context.Context, c Claim) error {
	if err := l.Delete(ctx, c.it.live); err != nil {
		return err
	}
	c.it.live = nil
	return l.Apply(ctx, c)
}

// Plan returns what Apply would change, by the server's dry run. That has no Action if it is nothing.
func (l *Ledger) Plan(ctx context.Context, c Claim) (Change, error) {
	change, err := l.run.plan(ctx, c.it)
	if err != nil {
		return change, l.run.refusal(v1alpha1.ApplyFailedReason, "apply", c.it.ID, err)
	}
	return change, nil
}

// Serves is false only if the cluster says so.
func (l *Ledger) Serves(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	return l.run.kinds.serves(ctx, kind)
}

// NamespacedKinds returns all that can be listed and deleted in a namespace.
func (l *Ledger) NamespacedKinds(ctx context.Context) ([]schema.GroupVersionKind, error) {
	return l.run.kinds.allNamespaced(ctx)
}

// Get returns nil for an object that does not exist.
func (l *Ledger) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	kind, served, err := l.run.kinds.anyVersion(ctx, ref.groupKind().WithVersion(ref.Version))
	if !served {
		return nil, err
	}
	live, err := l.run.get(ctx, kind, ref.ID)
	// A right may have gone with the namespace that it was given in.
	if err == nil || apierrors.IsForbidden(err) && ref.Namespace != "" &&
		apierrors.IsNotFound(l.run.provider.Get(ctx, client.ObjectKey{Name: ref.Namespace}, &corev1.Namespace{})) {
		return live, nil
	}
	return nil, l.run.refusal(v1alpha1.ApplyFailedReason, "read", ref.ID, err)
}

// List returns the objects of a kind in a namespace.
func (l *Ledger) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	if served, err := l.Serves(ctx, kind); !served {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	if err := l.run.actor.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, l.run.refusal(v1alpha1.ApplyFailedReason, "list", ID{Kind: kind.Kind, Namespace: namespace}, err)
	}
	return list.Items, nil
}

// Patch merges fields into an object, which it brings up to date. Applying leaves them alone.
func (l *Ledger) Patch(ctx context.Context, live *unstructured.Unstructured, fields manifest.Fields) error {
	patch, err := json.Marshal(fields)
	if err == nil {
		err = l.run.actor.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("tideway"))
	}
	if err != nil {
		return l.run.refusal(v1alpha1.ApplyFailedReason, "patch", RefOf(live).ID, err)
	}
	return nil
}

// Delete deletes that very object, unless it is going already.
func (l *Ledger) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	if live.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := l.run.delete(ctx, live); err != nil {
		return l.run.refusal(v1alpha1.PruneFailedReason, "delete", RefOf(live).ID, err)
	}
	return nil
}
