package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// child is a ModuleRelease or a BundleRelease that a Release has declared.
type child struct {
	status.Object
	kind      string
	policy    v1alpha1.DeletionPolicy
	suspended bool
}

func (c child) String() string { return c.kind + "/" + c.GetName() }

// childrenOf returns the cache's own copies, sorted.
func (h Hub) childrenOf(ctx context.Context, parent *v1alpha1.Release) (found []child, _ error) {
	var (
		modules v1alpha1.ModuleReleaseList
		bundles v1alpha1.BundleReleaseList
		own     = index.ChildrenOf(v1alpha1.DeclaredByLabel, parent)
	)
	if err := errors.Join(h.Client.List(ctx, &modules, own, client.UnsafeDisableDeepCopy), h.Client.List(ctx, &bundles, own, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("list what the Release has declared: %w", err)
	}
	for i, m := range modules.Items {
		found = append(found, child{Object: &modules.Items[i], kind: v1alpha1.ModuleReleaseKind, policy: m.Spec.DeletionPolicy, suspended: m.Spec.Suspend})
	}
	for i, b := range bundles.Items {
		found = append(found, child{Object: &bundles.Items[i], kind: v1alpha1.BundleReleaseKind, policy: b.Spec.DeletionPolicy, suspended: b.Spec.Suspend})
	}
	slices.SortFunc(found, func(a, b child) int { return cmp.Compare(a.String(), b.String()) })
	return found, nil
}

// follow acts on what a survey has found at a Release's path.
func (h Hub) follow(ctx context.Context, parent *v1alpha1.Release, state release.State) error {
	held := controllerutil.ContainsFinalizer(parent, v1alpha1.DeliveryFinalizer)
	switch {
	case state.Problem != nil:
		setRecord(parent, state)
		SetProblem(parent, state.Problem)
		return nil
	case state.Contents == v1alpha1.ContentsModule && held && parent.Status.Contents == v1alpha1.ContentsDeclarations:
		SetProblem(parent, problem.New(v1alpha1.ContentsChangedReason, "spec.path has held declarations, and now holds a module: create another Release for that"))
		return nil
	case state.Contents == v1alpha1.ContentsModule:
		parent.Status.Contents = state.Contents
		status.Progressing(parent, "found a module")
		return nil
	}
	declared, err := release.Declarations(parent, state.Declared)
	if err == nil {
		err = rollout.Hold(ctx, h.Client, parent)
	}
	if err == nil {
		parent.Status.Contents = state.Contents
		err = h.keep(ctx, parent, declared)
	}
	if refusal, refused := errors.AsType[*problem.Problem](err); refused {
		SetProblem(parent, refusal)
		return nil
	}
	setRecord(parent, state)
	return err
}

// keep makes the children match the declarations, and sums them up. Those no longer declared go once the others are Ready.
func (h Hub) keep(ctx context.Context, parent *v1alpha1.Release, declared []*unstructured.Unstructured) error {
	existing, err := h.childrenOf(ctx, parent)
	if err != nil {
		return err
	}
	worst, cause := rollout.Ready, problem.New(meta.SucceededReason, "%s ready", phrase.Count(len(declared), "declared release"))
	consider := func(name string, health rollout.Health, p *problem.Problem) {
		if health > worst {
			worst, cause = health, problem.New(p.Reason, "%s: %s", name, p.Message)
		}
	}
	var names []string
	for _, want := range declared {
		name := want.GetKind() + "/" + want.GetName()
		names = append(names, name)
		if i := slices.IndexFunc(existing, func(c child) bool { return c.String() == name }); i >= 0 && matches(existing[i], want) {
			health, p := rollout.HealthOf(existing[i])
			consider(name, health, p)
		} else if err := h.declare(ctx, parent, want); err != nil {
			return err
		} else {
			consider(name, rollout.Progressing, problem.New(meta.ProgressingReason, "starting"))
		}
	}
	slices.Sort(names)
	parent.Status.Children = names
	undeclared, err := h.retire(ctx, parent, existing)
	if err != nil {
		return err
	}
	if worst == rollout.Ready {
		if err := h.remove(ctx, parent, undeclared); err != nil {
			p, ok := errors.AsType[*problem.Problem](err)
			if !ok {
				return err
			}
			SetProblem(parent, p)
			return nil
		}
	}
	rollout.Report(parent, worst, cause)
	return nil
}

// retire marks and returns the children that are to be pruned. One that has only been renamed can so hand over its objects.
func (h Hub) retire(ctx context.Context, parent *v1alpha1.Release, existing []child) (retired []child, _ error) {
	for _, c := range existing {
		goes := ptr.Deref(parent.Spec.Prune, true) && !slices.Contains(parent.Status.Children, c.String())
		if goes {
			retired = append(retired, c)
		}
		if marked := c.DeepCopyObject().(client.Object); goes != release.IsRetired(c) {
			release.SetRetired(marked, goes)
			if err := client.IgnoreNotFound(h.Client.Patch(ctx, marked, client.MergeFrom(c.Object))); err != nil {
				return nil, fmt.Errorf("patch %s: %w", c, err)
			}
		}
	}
	return retired, nil
}

// matches notices a change of the declaration, and one that someone has made to the child's spec since.
func matches(stored child, want *unstructured.Unstructured) bool {
	return stored.GetAnnotations()[release.DeclarationAnnotation] == want.GetAnnotations()[release.DeclarationAnnotation] && release.SpecHolds(stored.Object, want)
}

// declare takes over nobody else's object.
func (h Hub) declare(ctx context.Context, parent *v1alpha1.Release, want *unstructured.Unstructured) error {
	stored := client.Object(&v1alpha1.ModuleRelease{})
	if want.GetKind() == v1alpha1.BundleReleaseKind {
		stored = &v1alpha1.BundleRelease{}
	}
	err := h.Client.Get(ctx, client.ObjectKeyFromObject(want), stored)
	if err == nil && stored.GetLabels()[v1alpha1.DeclaredByLabel] != parent.Name {
		return problem.New(v1alpha1.NameTakenReason, "%s %s is not this Release's: delete it, or declare another name", want.GetKind(), want.GetName())
	}
	if client.IgnoreNotFound(err) == nil {
		err = h.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(want.DeepCopy()), client.ForceOwnership)
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
		return problem.New(v1alpha1.InvalidDeclarationReason, "%s", phrase.Cause(err))
	}
	return err
}

// remove returns a *problem.Problem while any of these children is left. Dependents go first.
func (h Hub) remove(ctx context.Context, parent *v1alpha1.Release, leaving []child) error {
	for _, c := range leaving {
		if orphan := v1alpha1.DeletionPolicyOrphan; parent.Spec.DeletionPolicy == orphan && c.policy != orphan {
			if err := rollout.SetDeletionPolicy(ctx, h.Client, c.Object, orphan); err != nil {
				return err
			}
		}
		// The parent has suspended it, and it will not be declared again.
		if c.suspended && !parent.Spec.Suspend && c.GetAnnotations()[release.DeclarationAnnotation] == "" {
			if err := rollout.Patch(ctx, h.Client, c.Object, `{"spec": {"suspend": false}}`); err != nil {
				return err
			}
		}
		if needed(c, leaving) {
			continue
		}
		if err := rollout.Delete(ctx, h.Client, c.Object); err != nil {
			return err
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	for _, c := range leaving {
		if health, cause := rollout.HealthOf(c); health != rollout.Ready && health != rollout.Progressing {
			return problem.New(cause.Reason, "deleting %s: %s", c, cause.Message)
		}
	}
	return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s to be deleted", leaving[0])
}

// needed reports whether one of the others depends on a child. In a cycle, none is.
func needed(c child, others []child) bool {
	var modules []*v1alpha1.ModuleRelease
	for _, other := range others {
		if m, ok := other.Object.(*v1alpha1.ModuleRelease); ok {
			modules = append(modules, m)
		}
	}
	return c.kind == v1alpha1.ModuleReleaseKind && release.Needed(modules).Has(c.GetName())
}

func (h Hub) deleteChildren(ctx context.Context, parent *v1alpha1.Release) error {
	all, err := h.childrenOf(ctx, parent)
	if err != nil {
		return err
	}
	return h.remove(ctx, parent, slices.DeleteFunc(all, func(c child) bool { return !rollout.GoesWith(c.Object, parent) }))
}

// suspendChildren takes nil for a ModuleRelease. Without its annotation, a child is declared anew when the parent resumes.
func (h Hub) suspendChildren(ctx context.Context, parent *v1alpha1.Release) error {
	if parent == nil {
		return nil
	}
	all, err := h.childrenOf(ctx, parent)
	for _, c := range all {
		if err == nil && !c.suspended {
			err = rollout.Patch(ctx, h.Client, c.Object, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}, "spec": {"suspend": true}}`, release.DeclarationAnnotation))
		}
	}
	return err
}
