package release

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// actOnContents acts on the report of the job that detects what a Release's path holds. For a module it only records
// the finding. For declarations it makes the Release's children match them.
func actOnContents(ctx context.Context, c client.Client, parent *v1alpha1.Release, state release.DeliveryState) (observation, error) {
	if state.Problem != nil {
		return observation{detected: &detectedContents{record: state.Status, problem: state.Problem}}, nil
	}
	if state.Contents == v1alpha1.ContentsModule {
		return observation{detected: foundModule(parent)}, nil
	}

	declared, err := release.Declarations(parent, state.Declared)
	if err != nil {
		return observation{detected: &detectedContents{problem: problem.From(err, v1alpha1.InvalidDeclarationReason)}}, nil
	}
	hadFinalizer, err := delivery.AddFinalizer(ctx, c, parent)
	if err != nil {
		return observation{}, err
	}
	if !hadFinalizer {
		return observation{keepStatus: true}, nil
	}
	detected, err := syncChildren(ctx, c, parent, declared, state)
	return observation{detected: &detected}, err
}

// foundModule accepts a module at the path of a Release, unless the Release may have children from earlier declarations.
func foundModule(parent *v1alpha1.Release) *detectedContents {
	if parent.Status.Contents == v1alpha1.ContentsDeclarations && controllerutil.ContainsFinalizer(parent, v1alpha1.DeliveryFinalizer) {
		return &detectedContents{problem: problem.New(v1alpha1.ContentsChangedReason,
			"spec.path held declarations before, and now holds a module: create another Release for the module")}
	}
	return &detectedContents{contents: v1alpha1.ContentsModule}
}

// syncChildren applies the declared children. It deletes the children that are no longer declared only once all the
// declared children are Ready. A refused declaration leaves its child as it is, and holds up all deletions, because the
// declaration may be the successor of another child.
//
// The result is valid also with an error. It then says only what has been done so far, and has no record.
func syncChildren(
	ctx context.Context, c client.Client, parent *v1alpha1.Release, declared []*unstructured.Unstructured, state release.DeliveryState,
) (detectedContents, error) {
	detected := detectedContents{contents: state.Contents}
	existing, err := listChildren(ctx, c, parent)
	if err != nil {
		return detected, err
	}
	allowed, refused, err := release.Admit(ctx, c, parent, declared)
	if err != nil {
		return detected, err
	}
	summary, outdated := compareChildren(allowed, existing)
	for _, want := range outdated {
		detected.problem, err = applyChild(ctx, c, parent, want)
		if detected.problem != nil || err != nil {
			return detected, err
		}
	}
	if len(refused) > 0 {
		detected.problem = refused[0].Problem
		return detected, nil
	}

	retired, err := retireChildren(ctx, c, parent, existing, summary.names)
	if err == nil && summary.health == delivery.Ready {
		detected.problem, err = deleteChildren(ctx, c, parent, retired)
	}
	if err != nil {
		// The Release is not Ready before the pruning has succeeded, even if the declared children are.
		detected.children = &childSummary{names: summary.names, health: delivery.Progressing, cause: delivery.InProgress("pruning")}
		return detected, err
	}
	detected.children = &summary
	detected.record = state.Status
	return detected, nil
}

// compareChildren sums up the health of the declared children, and returns the declarations that have to be applied
// because their child is missing or differs. Such a child counts as Progressing.
func compareChildren(declared []*unstructured.Unstructured, existing []declaredChild) (_ childSummary, outdated []*unstructured.Unstructured) {
	summary := childSummary{
		health: delivery.Ready,
		cause:  problem.New(meta.SucceededReason, "%s ready", phrase.Count(len(declared), "declared release")),
	}
	for _, want := range declared {
		name := want.GetKind() + "/" + want.GetName()
		summary.names = append(summary.names, name)

		health, cause := delivery.Progressing, delivery.InProgress("starting")
		i := slices.IndexFunc(existing, func(child declaredChild) bool { return child.String() == name })
		if i >= 0 && matchesDeclaration(existing[i], want) {
			health, cause = delivery.HealthOf(existing[i])
		} else {
			outdated = append(outdated, want)
		}
		if health > summary.health {
			summary.health = health
			summary.cause = problem.New(cause.Reason, "%s: %s", name, cause.Message)
		}
	}
	slices.Sort(summary.names)
	return summary, outdated
}

// matchesDeclaration reports whether a child is up to date. The annotation holds a hash of the declaration, and so shows
// a change at the source. Comparing the spec shows an edit that someone has made to the child since.
func matchesDeclaration(child declaredChild, want *unstructured.Unstructured) bool {
	sameHash := child.GetAnnotations()[release.DeclarationAnnotation] == want.GetAnnotations()[release.DeclarationAnnotation]
	return sameHash && release.SpecMatches(child.Conditioned, want)
}

// applyChild creates or updates a child by server-side apply. It returns a problem if the API server rejects the
// declaration, or if an object of that name exists that this Release has not declared.
func applyChild(ctx context.Context, c client.Client, parent *v1alpha1.Release, want *unstructured.Unstructured) (*problem.Problem, error) {
	var stored client.Object = &v1alpha1.ModuleRelease{}
	if want.GetKind() == v1alpha1.BundleReleaseKind {
		stored = &v1alpha1.BundleRelease{}
	}
	err := c.Get(ctx, client.ObjectKeyFromObject(want), stored)
	if err == nil && stored.GetLabels()[v1alpha1.DeclaredByLabel] != parent.Name {
		return problem.New(v1alpha1.NameTakenReason,
			"%s %s is not this Release's: delete it, or declare another name", want.GetKind(), want.GetName()), nil
	}
	if client.IgnoreNotFound(err) == nil {
		err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(want.DeepCopy()), client.ForceOwnership)
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
		return problem.New(v1alpha1.InvalidDeclarationReason, "%s", phrase.Cause(err)), nil
	}
	if err != nil {
		return nil, fmt.Errorf("apply %s %s: %w", want.GetKind(), want.GetName(), err)
	}
	return nil, nil
}
