package gittarget

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/problem"
)

// observation is all that a target's mirror and status follow from.
type observation struct {
	eligibility
	// remote and messages are nil while the GitProvider cannot give them.
	remote   *auth.Remote
	messages *commitmsg.Templates
	// sealer is unusable if the target does not encrypt, or because of noKeys.
	sealer sops.Sealer
	noKeys *problem.Problem
	// contested is true while an older target on the same folder waits for its provider's first check.
	contested bool

	view                       policy.View
	undecided, readsNamespaces bool
	refusedRules               []string
}

// eligibility is what decides whether a target may have a folder at all.
type eligibility struct {
	source.TargetCluster
	// gitProvider is nil if it does not exist.
	gitProvider *v1alpha1.GitProvider
	invalid     *problem.Problem
}

func (s eligibility) writable() bool {
	return conditions.IsTrue(s.gitProvider, v1alpha1.WritableCondition)
}

// paused reports whether changes have to wait.
func (o observation) paused(target *v1alpha1.GitTarget) bool {
	return target.Spec.Suspend || o.Provider.Spec.Suspend || o.gitProvider.Spec.Suspend ||
		!o.writable() || o.contested || o.messages == nil
}

func (r *Reconciler) observe(ctx context.Context, target *v1alpha1.GitTarget) (seen observation, err error) {
	seen.eligibility, err = r.standingOf(ctx, target)
	if err != nil {
		return seen, err
	}
	var keysErr error
	seen.sealer, keysErr = r.Keys.Sealer(ctx, target)
	seen.noKeys = problem.From(keysErr, v1alpha1.MissingSecretReason)
	if seen.Denied == nil {
		if err := r.observeRules(ctx, target, &seen); err != nil {
			return seen, err
		}
	}
	if seen.invalid != nil {
		return seen, nil
	}
	if host, ok := r.Remotes.Get(seen.gitProvider); ok {
		seen.remote = host
	}
	// The GitProvider's own status says what is wrong with a template.
	seen.messages, _ = commitmsg.Parse(seen.gitProvider.Spec.Commit.Message)
	if !seen.claims(target) {
		return seen, nil
	}
	contest := conflictSearch{Reconciler: r, repository: repositoryOf(seen.gitProvider), wins: map[types.UID]bool{}}
	rivals, err := contest.rivals(ctx, target)
	seen.invalid = problem.From(policy.Conflict(target, rivals), v1alpha1.TargetConflictReason)
	// An unproven claim can make a new target wait for one check, but never stop a running one.
	seen.contested = contest.undecided && target.Status.LastCommit == ""
	return seen, err
}

func (r *Reconciler) standingOf(ctx context.Context, target *v1alpha1.GitTarget) (s eligibility, err error) {
	s.TargetCluster, err = r.Sources.Observe(ctx, target)
	if err != nil {
		return s, err
	}
	provider, name := &v1alpha1.GitProvider{}, index.ProviderOf(target)
	if err := r.Reader.Get(ctx, name, provider); apierrors.IsNotFound(err) {
		s.invalid = problem.New(v1alpha1.ProviderNotFoundReason,
			"GitProvider %s does not exist: create it in namespace %s", name.Name, name.Namespace)
		return s, nil
	} else if err != nil {
		return s, fmt.Errorf("get GitProvider %s: %w", name, err)
	}
	s.gitProvider = provider
	s.invalid = cmp.Or(s.Denied,
		problem.From(policy.ValidateTarget(target), v1alpha1.InvalidSelectorReason),
		problem.From(folder.ValidatePlacement(target.Spec.Placement), v1alpha1.InvalidPlacementReason),
		problem.From(policy.AllowBranch(provider, target.Spec.Branch), v1alpha1.BranchNotAllowedReason))
	return s, nil
}

func (r *Reconciler) observeRules(ctx context.Context, target *v1alpha1.GitTarget, seen *observation) error {
	var (
		rules        v1alpha1.WatchRuleList
		clusterRules v1alpha1.ClusterWatchRuleList
		selections   []policy.Selection
	)
	for _, list := range []client.ObjectList{&rules, &clusterRules} {
		if err := r.Reader.List(ctx, list, index.WithTarget(client.ObjectKeyFromObject(target))); err != nil {
			return fmt.Errorf("list the target's rules: %w", err)
		}
	}
	add := func(kind string, rule client.Object) {
		decision := seen.Decide(rule)
		selections = append(selections, decision.Selections...)
		seen.readsNamespaces = seen.readsNamespaces || decision.ReadsNamespaces
		seen.undecided = seen.undecided || decision.Reason == v1alpha1.CheckingSourceNamespacePolicyReason
		if decision.Status == metav1.ConditionFalse || decision.Invalid != nil {
			seen.refusedRules = append(seen.refusedRules, kind+" "+rule.GetName())
		}
	}
	for i, rule := range rules.Items {
		if !rule.Spec.Suspend {
			add("WatchRule", &rules.Items[i])
		}
	}
	for i, rule := range clusterRules.Items {
		if !rule.Spec.Suspend {
			add("ClusterWatchRule", &clusterRules.Items[i])
		}
	}
	slices.Sort(seen.refusedRules)
	seen.view = seen.View(selections)
	seen.view.IncludeNamespaces = target.Spec.IncludeNamespaces
	return nil
}
