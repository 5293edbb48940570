package gittarget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/problem"
)

// observation is everything that a target's mirror configuration and status are derived from.
type observation struct {
	eligibility
	// remote is nil until the GitProvider has been set up, and messages is nil if one of its templates does not parse.
	remote   *auth.ProviderRemote
	messages *commitmsg.Templates
	// encrypter encrypts the sensitive objects. It is not usable if the target does not encrypt, or if keysProblem is set.
	encrypter   sops.Encrypter
	keysProblem *problem.Problem
	// awaitsOlderTarget is true while an older target on an overlapping path waits for the first check of its GitProvider.
	// That check decides which of the two targets owns the folder.
	awaitsOlderTarget bool

	// view is what the target sees through all of its rules.
	view policy.View
	// undecided is true while some rule waits for the labels of the cluster's namespaces.
	undecided bool
	// lacksLabels is true while some rule selects nothing because those labels cannot be read.
	lacksLabels bool
	// rules and omitted are as in mirror.Config.
	rules   []string
	omitted map[string]time.Time
	// readsNamespaces is true if some rule has to be decided again when the cluster's namespaces change.
	readsNamespaces bool
	// refusedRules has the kind and name of each rule that policy refuses, or that has an invalid selector.
	refusedRules []string

	// declined is set while the hub lacks the memory to start the target.
	declined *problem.Problem

	// mirrored is the state of the target's mirror after it was configured. It is zero unless mirrorRunning is true.
	mirrored      mirror.Status
	mirrorRunning bool
}

// eligibility is what decides whether a target may have a folder at all.
type eligibility struct {
	source.TargetCluster
	// gitProvider is nil if the GitProvider does not exist.
	gitProvider *v1alpha1.GitProvider
	// invalid says why the target may not run. If it is nil, both providers exist and the target may use them.
	invalid *problem.Problem
}

// writable reports whether the GitProvider has shown that its credentials may push.
func (e eligibility) writable() bool {
	return conditions.IsTrue(e.gitProvider, v1alpha1.WritableCondition)
}

// hasMirror reports whether the target is to have a mirror, which may be paused or without its cluster.
func (o observation) hasMirror() bool {
	return o.invalid == nil && o.remote != nil && o.Provider.Spec.Approved()
}

// paused reports whether the mirror of a valid target has to keep its changes queued, without contacting the Git host.
func (o observation) paused(target *v1alpha1.GitTarget) bool {
	suspended := target.Spec.Suspend || o.Provider.Spec.Suspend || o.gitProvider.Spec.Suspend
	return suspended || !o.writable() || o.awaitsOlderTarget || o.messages == nil
}

// observe gathers all of a target's observation except for the state of its mirror.
func (r *Reconciler) observe(ctx context.Context, target *v1alpha1.GitTarget) (observation, error) {
	eligible, err := r.observeEligibility(ctx, target)
	if err != nil {
		return observation{}, err
	}
	seen := observation{eligibility: eligible}
	encrypter, err := r.Keys.Encrypter(ctx, target)
	seen.encrypter = encrypter
	seen.keysProblem = problem.From(err, v1alpha1.MissingSecretReason)
	if !encrypter.Usable() {
		seen.encrypter, err = r.Keys.Digester(ctx, target)
		// A mirror that started without the key would rewrite every withheld document now, and again once it has the key.
		if err != nil {
			return observation{}, fmt.Errorf("get the hub's key for digests: %w", err)
		}
	}
	if seen.Denied == nil {
		if err := r.observeRules(ctx, target, &seen); err != nil {
			return observation{}, err
		}
	}
	if seen.invalid != nil {
		return seen, nil
	}

	if remote, ok := r.Remotes.Get(seen.gitProvider); ok {
		seen.remote = remote
	}
	// The error is ignored here, because the GitProvider's own status says what is wrong with a template.
	seen.messages, _ = commitmsg.Parse(seen.gitProvider.Spec.Commit.Message)
	if !seen.claimsFolder(target) {
		return seen, nil
	}

	search := conflictSearch{
		reader:        r.Reader,
		eligibilityOf: r.observeEligibility,
		repository:    repositoryOf(seen.gitProvider),
		ownsFolder:    map[types.UID]bool{},
	}
	owners, err := search.olderOwners(ctx, target)
	if err != nil {
		return observation{}, err
	}
	seen.invalid = problem.From(policy.Conflict(target, owners), v1alpha1.TargetConflictReason)
	// An older target that has not proved its right to push can delay a new target, but never stops a target that has pushed.
	seen.awaitsOlderTarget = search.awaitsCheck && target.Status.LastCommit == ""
	return seen, nil
}

func (r *Reconciler) observeEligibility(ctx context.Context, target *v1alpha1.GitTarget) (eligibility, error) {
	cluster, err := r.Sources.Observe(ctx, target)
	if err != nil {
		return eligibility{}, err
	}
	name := index.ProviderOf(target)
	provider := &v1alpha1.GitProvider{}
	err = r.Reader.Get(ctx, name, provider)
	if apierrors.IsNotFound(err) {
		missing := problem.New(v1alpha1.ProviderNotFoundReason,
			"GitProvider %s does not exist: create it in namespace %s", name.Name, name.Namespace)
		return eligibility{TargetCluster: cluster, invalid: missing}, nil
	}
	if err != nil {
		return eligibility{}, fmt.Errorf("get GitProvider %s: %w", name, err)
	}
	invalid := cmp.Or(
		cluster.Denied,
		problem.From(policy.ValidateTarget(target), v1alpha1.InvalidSelectorReason),
		problem.From(folder.ValidatePlacement(target.Spec.Placement), v1alpha1.InvalidPlacementReason),
		problem.From(policy.AllowBranch(provider, target.Spec.Branch), v1alpha1.BranchNotAllowedReason),
	)
	return eligibility{TargetCluster: cluster, gitProvider: provider, invalid: invalid}, nil
}

// observeRules asks policy about each of a target's rules that is not suspended, and adds the results to seen.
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
	seen.omitted = map[string]time.Time{}
	add := func(kind string, rule status.Conditioned, isSuspended bool) {
		name := kind + " " + rule.GetName()
		if isSuspended {
			seen.omitted[name] = notReadySince(rule)
			return
		}
		decision := seen.Decide(rule)
		selections = append(selections, decision.Selections...)
		seen.readsNamespaces = seen.readsNamespaces || decision.ReadsNamespaces
		seen.undecided = seen.undecided || decision.Reason == v1alpha1.CheckingSourceNamespacePolicyReason
		if decision.Status == metav1.ConditionFalse && decision.Reason == v1alpha1.SourceNamespacePolicyUnavailableReason {
			seen.lacksLabels = true
		}
		if decision.Status == metav1.ConditionFalse || decision.Invalid != nil {
			seen.refusedRules = append(seen.refusedRules, name)
			seen.omitted[name] = notReadySince(rule)
		} else {
			seen.rules = append(seen.rules, name)
		}
	}
	for i, rule := range rules.Items {
		add("WatchRule", &rules.Items[i], rule.Spec.Suspend)
	}
	for i, rule := range clusterRules.Items {
		add("ClusterWatchRule", &clusterRules.Items[i], rule.Spec.Suspend)
	}
	if wanted := target.Spec.PullRequests; wanted != nil && wanted.Hold != nil && seen.HoldScope().ReadsNamespaces() {
		seen.readsNamespaces = true
	}
	slices.Sort(seen.refusedRules)
	seen.view = seen.View(selections)
	seen.view.IncludeNamespaces = target.Spec.IncludeNamespaces
	if seen.Catalog != nil {
		for _, group := range seen.view.Undiscovered(seen.Catalog) {
			seen.omitted["API group "+group] = time.Time{}
		}
	}
	return nil
}

// notReadySince returns when a rule stopped being Ready, or zero if its status does not say so yet.
func notReadySince(rule status.Conditioned) time.Time {
	if ready := conditions.Get(rule, meta.ReadyCondition); ready != nil && ready.Status != metav1.ConditionTrue {
		return ready.LastTransitionTime.Time
	}
	return time.Time{}
}
