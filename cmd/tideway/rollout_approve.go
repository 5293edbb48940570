package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/internal/backoff"
)

func approveRolloutCommand() *cobra.Command {
	return runAction(v1alpha1.ActionApprove, "Approved", &cobra.Command{
		Use: "approve [KIND/]NAME WAVE [REVISION]", Short: "Approve a revision for a wave", Args: cobra.RangeArgs(2, 3),
		Long: "Approve creates a RolloutApproval or a ReleaseApproval in your name. REVISION is the start of a commit, a digest\n" +
			"or a revision's id. Without it, you are asked to confirm each revision that the wave is waiting for.",
		Example: "  tideway rollout approve fleet prod\n  tideway rollout approve bundlerelease/stores prod 3f2a9c1 -n shop",
	})
}

const latestRevisionHelp = "\nREVISION is the start of a commit, a digest or a revision's id. Without it, you are asked to confirm the latest."

func rejectCommand() *cobra.Command {
	return runAction(v1alpha1.ActionReject, "Rejected", &cobra.Command{
		Use: "reject [KIND/]NAME [REVISION]", Short: "Withdraw a revision, and take the clusters that run it back", Args: cobra.RangeArgs(1, 2),
		Long: "Reject records in your name that no wave may take the revision. tideway rollout retry reverses that." + latestRevisionHelp,
	})
}

func expediteCommand() *cobra.Command {
	return runAction(v1alpha1.ActionExpedite, "Expedited", &cobra.Command{
		Use: "expedite [KIND/]NAME [REVISION]", Short: "Let a hotfix skip the soaks and the windows", Args: cobra.RangeArgs(1, 2),
		Long: "Expedite is recorded in your name. The revision still takes turns, and needs health, checks and approvals." + latestRevisionHelp,
	})
}

func retryCommand() *cobra.Command {
	return runAction(v1alpha1.ActionRetry, "Retrying", &cobra.Command{
		Use: "retry [KIND/]NAME [REVISION]", Short: "Offer a withdrawn revision to the first wave again", Args: cobra.RangeArgs(1, 2),
		Long: "Retry is recorded in your name. It is for a revision that was rejected, rolled back or undone." + latestRevisionHelp,
	})
}

// runAction completes a command that records an action as an approval. done is the word that reports its success.
func runAction(action v1alpha1.ApprovalAction, done string, cmd *cobra.Command) *cobra.Command {
	confirm := addConfirmFlag(cmd)
	return runOnRollout(cmd, func(hub client.Client, v rolloutview.View, args []string) error {
		ctx := cmd.Context()
		request := rolloutview.Request{Action: action, Prefix: optionalArg(args, 1)}
		scope := " in " + v.String()
		if action == v1alpha1.ActionApprove {
			request.Wave, request.Prefix = args[1], optionalArg(args, 2)
			scope = " for wave " + request.Wave
		}
		targets, err := v.Select(request)
		if err != nil {
			return err
		}
		user, err := currentUser(ctx, hub)
		if err != nil {
			return err
		}
		for _, target := range targets {
			if request.Prefix == "" {
				if err := confirm(fmt.Sprintf("%s %s%s?", action, target, scope)); err != nil {
					return err
				}
			}
			if action == v1alpha1.ActionRetry {
				// Creation times are in whole seconds, and a Reject wins over a Retry of the same second.
				backoff.Sleep(ctx, time.Second, nil)
			}
			if err := createApproval(ctx, hub, v.NewApproval(request, target, user)); err != nil {
				return fmt.Errorf("%s %s: %w", strings.ToLower(string(action)), rollout.ShortID(target.ID), err)
			}
			terminal.Of(cmd.OutOrStdout()).Line(terminal.Plain, "%s %s%s.", done, target, scope)
		}
		return nil
	})
}

// currentUser returns the name under which the API server sees the client's requests. With impersonation, that is the
// impersonated user. If the server does not tell, currentUser returns "", which leaves the name to admission.
func currentUser(ctx context.Context, hub client.Client) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := hub.Create(ctx, review)
	if err != nil && !apierrors.IsForbidden(err) && !apimeta.IsNoMatchError(err) {
		return "", fmt.Errorf("ask the hub's API server who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// createApproval creates an approval, unless one with the same name and the same effect exists.
func createApproval(ctx context.Context, hub client.Client, approval client.Object) error {
	wanted := effectOf(approval)
	err := hub.Create(ctx, approval)
	if !apierrors.IsAlreadyExists(err) || approval.GetGenerateName() != "" {
		return err
	}
	var existing client.Object = &v1alpha1.ReleaseApproval{}
	if approval.GetNamespace() == "" {
		existing = &v1alpha1.RolloutApproval{}
	}
	err = hub.Get(ctx, client.ObjectKeyFromObject(approval), existing)
	switch {
	case apierrors.IsForbidden(err):
		// For a user who may only create approvals, the name has to be enough.
		return nil
	case err == nil && effectOf(existing) != wanted:
		return fmt.Errorf("the approval %s exists, and says something else: have it deleted", approval.GetName())
	default:
		return err
	}
}

// approvalEffect is the spec of either kind of approval, without the name of who has given it.
type approvalEffect struct {
	rollout v1alpha1.RolloutApprovalSpec
	release v1alpha1.ReleaseApprovalSpec
}

func effectOf(approval client.Object) (effect approvalEffect) {
	switch typed := approval.(type) {
	case *v1alpha1.RolloutApproval:
		effect.rollout = typed.Spec
	case *v1alpha1.ReleaseApproval:
		effect.release = typed.Spec
	}
	effect.rollout.GivenBy, effect.release.GivenBy = "", ""
	return effect
}
