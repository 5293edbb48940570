package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/phrase"
)

// maxBranchWarnings is for how many branches a response says why they are missing or out of date.
const maxBranchWarnings = 10

// targetFilter selects GitTargets. A field that is not set matches every target.
type targetFilter struct {
	cluster string
	// target is a GitTarget's namespace/name.
	target string
	// clusters matches the labels of the target's ClusterProvider.
	clusters labels.Selector
}

func (p *requestParams) targetFilter() targetFilter {
	return targetFilter{cluster: p.text("cluster"), target: p.text("target"), clusters: p.selector()}
}

func (f targetFilter) matches(fleet overview.FleetObjects, target *v1alpha1.GitTarget) bool {
	cluster := string(target.Spec.ClusterProviderRef.Name)
	return (f.cluster == "" || f.cluster == cluster) &&
		(f.target == "" || f.target == client.ObjectKeyFromObject(target).String()) &&
		(f.clusters == nil || f.clusters.Matches(fleet.LabelsOf(cluster)))
}

// readableTargets returns the selected targets whose mirrored content the user may read.
// If the user may read only some of them, a warning says how many are left out.
func (v *userView) readableTargets(ctx context.Context, filter targetFilter) (_ []*v1alpha1.GitTarget, warnings []string, _ error) {
	selected := slices.DeleteFunc(slices.Clone(v.Targets), func(t *v1alpha1.GitTarget) bool { return !filter.matches(v.FleetObjects, t) })
	switch {
	case len(selected) == 0 && filter.target != "":
		return nil, nil, notFound("GitTarget", filter.target)
	case len(selected) == 0 && filter.cluster != "" && v.Providers[filter.cluster] == nil:
		return nil, nil, notFound("cluster", filter.cluster)
	}
	allowed, err := v.allowedTargets(ctx, selected, access.ContentPermission)
	if err != nil {
		return nil, nil, err
	}
	if len(allowed) == 0 && len(selected) > 0 {
		return nil, nil, newAPIError(http.StatusForbidden,
			"reading what is mirrored takes the right to get gittargets/content: ask for the role tideway-content")
	}
	if denied := len(selected) - len(allowed); denied > 0 {
		warnings = append(warnings, "leaving out "+phrase.Count(denied, "target")+" whose content you may not read")
	}
	return slices.DeleteFunc(allowed, func(t *v1alpha1.GitTarget) bool { return !ownsFolder(t) }), warnings, nil
}

// ownsFolder reports whether a target is valid, or has written its folder before and has not lost it to another target.
// Without this check, a user could read any folder by creating a GitTarget that names its path.
func ownsFolder(target *v1alpha1.GitTarget) bool {
	if conditions.IsTrue(target, v1alpha1.ValidatedCondition) {
		return true
	}
	return target.Status.LastCommit != "" && conditions.GetReason(target, v1alpha1.ValidatedCondition) != v1alpha1.TargetConflictReason
}

// targetBranch is one branch of one GitProvider, with the selected targets that write to it.
type targetBranch struct {
	history.Branch
	targets []*v1alpha1.GitTarget
	// cached is nil if the branch's GitProvider does not allow reading the branch.
	cached *cachedBranch
	tip    git.Window
	state  fetchState
	// index is set by readIndexes, for a branch that has commits.
	index indexState
}

// hasCommits reports whether there is any history to read, even an outdated one.
func (b *targetBranch) hasCommits() bool { return !b.tip.Tip().IsZero() }

// unreadableError is the response to a request that cannot be answered without a branch whose fetch has failed or is pending.
func (b *targetBranch) unreadableError() error {
	return newAPIError(http.StatusBadGateway, "cannot read %s: %s", b.Name, b.state.cause())
}

// branchSet holds the branches that one request reads.
type branchSet struct {
	server   *Server
	branches []*targetBranch
	// warnings say which targets or files the response leaves out.
	warnings []string
	// waitUntil is when the request stops waiting for fetches and indexes.
	waitUntil time.Time
}

// fetchBranches fetches the tips of the branches of the selected targets that the user may read.
// A branch that cannot be fetched becomes a warning, and delays the request by at most fetchWait.
func (v *userView) fetchBranches(ctx context.Context, filter targetFilter) (*branchSet, error) {
	targets, warnings, err := v.readableTargets(ctx, filter)
	if err != nil {
		return nil, err
	}
	set := &branchSet{server: v.server, branches: groupByBranch(targets), warnings: warnings, waitUntil: time.Now().Add(fetchWait)}
	var all sync.WaitGroup
	for _, b := range set.branches {
		b.Statuses = map[string]history.TargetStatus{}
		for _, target := range b.targets {
			b.Statuses[policy.Folder(target)] = history.TargetStatus{
				GitTargetStatus: &target.Status, Stopped: v.IsAbandoned(target), Proposes: target.Spec.PullRequests != nil,
			}
		}
		all.Go(func() { b.state = v.server.fetchBranch(ctx, b) })
	}
	all.Wait()
	return set, nil
}

// branchName names the branch of a target for users. No two branches have the same name.
func branchName(target *v1alpha1.GitTarget) string {
	return fmt.Sprintf("branch %s of GitProvider %s", target.Spec.Branch, index.ProviderOf(target))
}

// groupByBranch returns the targets' branches, sorted by name. It reorders targets.
func groupByBranch(targets []*v1alpha1.GitTarget) []*targetBranch {
	slices.SortFunc(targets, func(a, b *v1alpha1.GitTarget) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	byName := map[string]*targetBranch{}
	for _, target := range targets {
		name := branchName(target)
		if byName[name] == nil {
			byName[name] = &targetBranch{Branch: history.Branch{Name: name, Folders: map[string]history.MirroredFolder{}}}
		}
		branch := byName[name]
		branch.targets = append(branch.targets, target)
		path := policy.Folder(target)
		branch.Folders[path] = history.MirroredFolder{
			Cluster: string(target.Spec.ClusterProviderRef.Name), Target: client.ObjectKeyFromObject(target).String(), Path: path,
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *targetBranch) int { return cmp.Compare(a.Name, b.Name) })
}

// fetchBranch fills in a branch's tip from the cache, if the branch's GitProvider still allows reading it.
func (s *Server) fetchBranch(ctx context.Context, b *targetBranch) fetchState {
	target := b.targets[0]
	var provider v1alpha1.GitProvider
	if err := s.hub.Cache.Get(ctx, index.ProviderOf(target), &provider); err != nil {
		return fetchState{err: err}
	}
	if provider.Spec.Suspend {
		return fetchState{err: errors.New("the provider is suspended")}
	}
	if err := policy.AllowBranch(&provider, target.Spec.Branch); err != nil {
		return fetchState{err: err}
	}
	cached, err := s.branches.entry(&provider, target.Spec.Branch)
	if err != nil {
		return fetchState{err: err}
	}
	tip, state := cached.read(ctx, b.targets)
	b.cached, b.tip = cached, tip
	b.CommitURL = cached.provider.remote.URL().CommitPage
	return state
}

// withCommits returns the branches that have commits to read.
func (s *branchSet) withCommits() []*targetBranch {
	return slices.DeleteFunc(slices.Clone(s.branches), func(b *targetBranch) bool { return !b.hasCommits() })
}

// allWarnings returns the set's warnings, and one more for each branch that is missing or out of date.
func (s *branchSet) allWarnings() []string {
	var warnings []string
	for _, b := range s.branches {
		switch {
		case b.state.upToDate():
		case b.hasCommits():
			warnings = append(warnings, fmt.Sprintf("showing %s as it was fetched earlier: %s", b.Name, b.state.cause()))
		default:
			warnings = append(warnings, b.unreadableError().Error())
		}
	}
	return append(append([]string{}, s.warnings...), limitWarnings(warnings)...)
}

// limitWarnings replaces all but the first few warnings about branches with their number.
func limitWarnings(warnings []string) []string {
	if rest := len(warnings) - maxBranchWarnings; rest > 1 {
		return append(warnings[:maxBranchWarnings], fmt.Sprintf("%d more branches cannot be read in full: choose clusters to see why", rest))
	}
	return warnings
}

// withReadSlot runs CPU-heavy work on Git content. It first waits until fewer than maxConcurrentReads requests are doing such work.
func (s *branchSet) withReadSlot(ctx context.Context, work func() error) error {
	if err := s.server.readSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.server.readSlots.Release(1)
	return work()
}
