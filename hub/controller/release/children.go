package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// declaredChild is a ModuleRelease or a BundleRelease that a Release has created from a declaration.
type declaredChild struct {
	status.Conditioned
	kind           string
	deletionPolicy v1alpha1.DeletionPolicy
	suspended      bool
}

// String returns the child's entry in the parent's status.children.
func (c declaredChild) String() string { return c.kind + "/" + c.GetName() }

// listChildren returns a Release's children, sorted by kind and name. They are shared with the cache, and must not be changed.
func listChildren(ctx context.Context, reader client.Reader, parent *v1alpha1.Release) ([]declaredChild, error) {
	var (
		modules v1alpha1.ModuleReleaseList
		bundles v1alpha1.BundleReleaseList
	)
	ofParent := index.ChildrenOf(v1alpha1.DeclaredByLabel, parent)
	err := errors.Join(
		reader.List(ctx, &modules, ofParent, client.UnsafeDisableDeepCopy),
		reader.List(ctx, &bundles, ofParent, client.UnsafeDisableDeepCopy),
	)
	if err != nil {
		return nil, fmt.Errorf("list the Release's children: %w", err)
	}
	var children []declaredChild
	for i := range modules.Items {
		m := &modules.Items[i]
		children = append(children, declaredChild{
			Conditioned: m, kind: v1alpha1.ModuleReleaseKind, deletionPolicy: m.Spec.DeletionPolicy, suspended: m.Spec.Suspend,
		})
	}
	for i := range bundles.Items {
		b := &bundles.Items[i]
		children = append(children, declaredChild{
			Conditioned: b, kind: v1alpha1.BundleReleaseKind, deletionPolicy: b.Spec.DeletionPolicy, suspended: b.Spec.Suspend,
		})
	}
	slices.SortFunc(children, func(a, b declaredChild) int { return cmp.Compare(a.String(), b.String()) })
	return children, nil
}

// retireChildren marks the children that are to be pruned as retired, and returns them. It unmarks all other children.
//
// Another release may take over the objects of a retired release. A child that has only been renamed therefore hands its
// objects to its successor, and does not delete them.
func retireChildren(
	ctx context.Context, writer client.Writer, parent *v1alpha1.Release, existing []declaredChild, declaredNames []string,
) (retired []declaredChild, _ error) {
	for _, child := range existing {
		prune := ptr.Deref(parent.Spec.Prune, true) && !slices.Contains(declaredNames, child.String())
		if prune {
			retired = append(retired, child)
		}
		if prune == release.IsRetired(child) {
			continue
		}
		marked := child.DeepCopyObject().(client.Object)
		release.SetRetired(marked, prune)
		if err := writer.Patch(ctx, marked, client.MergeFrom(child.Conditioned)); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("patch %s: %w", child, err)
		}
	}
	return retired, nil
}

// deleteAllChildren is deleteChildren for a parent that is being deleted.
func deleteAllChildren(ctx context.Context, c client.Client, parent *v1alpha1.Release) (remaining *problem.Problem, _ error) {
	children, err := listChildren(ctx, c, parent)
	if err != nil {
		return nil, err
	}
	children = slices.DeleteFunc(children, func(child declaredChild) bool { return !delivery.DeletedWithParent(child.Conditioned, parent) })
	return deleteChildren(ctx, c, parent, children)
}

// deleteChildren deletes the given children, except the children that others among them depend on. A later call deletes
// those, once their dependents are gone.
//
// It returns what the parent is waiting for, which is nil only if children is empty.
func deleteChildren(
	ctx context.Context, writer client.Writer, parent *v1alpha1.Release, children []declaredChild,
) (remaining *problem.Problem, _ error) {
	if len(children) == 0 {
		return nil, nil
	}
	dependencies := dependenciesAmong(children)
	for _, child := range children {
		if err := prepareForDeletion(ctx, writer, parent, child); err != nil {
			return nil, fmt.Errorf("patch %s: %w", child, err)
		}
		if child.kind == v1alpha1.ModuleReleaseKind && dependencies.Has(child.GetName()) {
			continue
		}
		if err := delivery.DeleteChild(ctx, writer, child.Conditioned); err != nil {
			return nil, fmt.Errorf("delete %s: %w", child, err)
		}
	}
	for _, child := range children {
		if health, cause := delivery.HealthOf(child); health != delivery.Ready && health != delivery.Progressing {
			return problem.New(cause.Reason, "deleting %s: %s", child, cause.Message), nil
		}
	}
	return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s to be deleted", children[0]), nil
}

// prepareForDeletion passes the parent's deletion policy Orphan on to a child, and undoes suspendChildren.
func prepareForDeletion(ctx context.Context, writer client.Writer, parent *v1alpha1.Release, child declaredChild) error {
	if parent.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan && child.deletionPolicy != v1alpha1.DeletionPolicyOrphan {
		if err := delivery.SetDeletionPolicy(ctx, writer, child.Conditioned, v1alpha1.DeletionPolicyOrphan); err != nil {
			return err
		}
	}
	// A suspended child does not finish its deletion. Normally the next apply resumes a child that the parent has
	// suspended, but this child will not be applied again.
	suspendedByParent := child.suspended && child.GetAnnotations()[release.DeclarationAnnotation] == ""
	if suspendedByParent && !parent.Spec.Suspend {
		return delivery.PatchChild(ctx, writer, child.Conditioned, `{"spec": {"suspend": false}}`)
	}
	return nil
}

// dependenciesAmong returns the names of the ModuleReleases that a ModuleRelease among the children depends on.
// It returns none if the dependencies form a cycle.
func dependenciesAmong(children []declaredChild) sets.Set[string] {
	var modules []*v1alpha1.ModuleRelease
	for _, child := range children {
		if m, ok := child.Conditioned.(*v1alpha1.ModuleRelease); ok {
			modules = append(modules, m)
		}
	}
	return release.DependedOn(modules)
}

// suspendChildren suspends the children of a suspended Release. It also removes the hash of each child's declaration,
// so that the child is applied again, and thereby resumed, when the parent resumes.
func suspendChildren(ctx context.Context, c client.Client, parent *v1alpha1.Release) error {
	children, err := listChildren(ctx, c, parent)
	if err != nil {
		return err
	}
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}, "spec": {"suspend": true}}`, release.DeclarationAnnotation)
	for _, child := range children {
		if child.suspended {
			continue
		}
		if err := delivery.PatchChild(ctx, c, child.Conditioned, patch); err != nil {
			return fmt.Errorf("suspend %s: %w", child, err)
		}
	}
	return nil
}
