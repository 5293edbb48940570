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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// Most questions end in the recent past, so history is fetched in two steps.
	recentCommits, maxCommits = 200, 5000
	maxBranches               = 50
)

// targetFilter picks targets. Its zero parts pick all.
type targetFilter struct {
	cluster, target string
	clusters        labels.Selector
}

func (p *requestParams) targetFilter() targetFilter {
	return targetFilter{cluster: p.text("cluster"), target: p.text("target"), clusters: p.selector()}
}

// readableTargets returns the chosen targets whose content the person may read, and says how many are left out.
func (v *userView) readableTargets(ctx context.Context, c targetFilter) (_ []*v1alpha1.GitTarget, warnings []string, _ error) {
	chosen := slices.DeleteFunc(slices.Clone(v.Targets), func(t *v1alpha1.GitTarget) bool {
		cluster := string(t.Spec.ClusterProviderRef.Name)
		return c.cluster != "" && c.cluster != cluster || c.target != "" && c.target != client.ObjectKeyFromObject(t).String() ||
			c.clusters != nil && !c.clusters.Matches(labels.Set(cmp.Or(v.Providers[cluster], &v1alpha1.ClusterProvider{}).Labels))
	})
	switch {
	case len(chosen) == 0 && c.target != "":
		return nil, nil, notFound("GitTarget", c.target)
	case len(chosen) == 0 && c.cluster != "" && v.Providers[c.cluster] == nil:
		return nil, nil, notFound("cluster", c.cluster)
	}
	allowed, err := v.allowedTargets(ctx, chosen, access.ContentPermission)
	if err == nil && len(allowed) == 0 && len(chosen) > 0 {
		err = newAPIError(http.StatusForbidden, "reading what is mirrored takes the right to get gittargets/content: ask for the role tideway-content")
	}
	if n := len(chosen) - len(allowed); n > 0 {
		warnings = append(warnings, "leaving out "+phrase.Count(n, "target")+" whose content you may not read")
	}
	// A target that has never had its folder, or has lost it to another, is no way into that folder.
	return slices.DeleteFunc(allowed, func(t *v1alpha1.GitTarget) bool {
		return !conditions.IsTrue(t, v1alpha1.ValidatedCondition) &&
			(t.Status.LastCommit == "" || conditions.GetReason(t, v1alpha1.ValidatedCondition) == v1alpha1.TargetConflictReason)
	}), warnings, err
}

// targetBranch is the targets that one provider has on one branch.
type targetBranch struct {
	history.Branch
	targets []*v1alpha1.GitTarget
	err     error
}

// branchSet is the branches that a request reads.
type branchSet struct {
	view     *userView
	branches []*targetBranch
	warnings []string
}

// fetchBranches fetches the branches of the chosen targets. One that fails is a warning, and holds up no other for long.
func (v *userView) fetchBranches(ctx context.Context, c targetFilter, depth int) (*branchSet, error) {
	targets, warnings, err := v.readableTargets(ctx, c)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(targets, func(a, b *v1alpha1.GitTarget) int {
		return cmp.Or(pushTime(b).Compare(pushTime(a)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	s, byName, omitted := &branchSet{view: v, warnings: warnings}, map[string]*targetBranch{}, 0
	for _, target := range targets {
		name := fmt.Sprintf("branch %s of GitProvider %s", target.Spec.Branch, index.ProviderOf(target))
		if byName[name] == nil && len(byName) == maxBranches {
			omitted++
			continue
		} else if byName[name] == nil {
			byName[name] = &targetBranch{Branch: history.Branch{Name: name, Folders: map[string]history.Folder{}}}
		}
		b, path := byName[name], policy.Folder(target)
		b.targets = append(b.targets, target)
		b.Folders[path] = history.Folder{Cluster: string(target.Spec.ClusterProviderRef.Name), Target: client.ObjectKeyFromObject(target).String(), Path: path}
	}
	if omitted > 0 {
		s.warnings = append(s.warnings, fmt.Sprintf("reading only the %d branches that were written last, which leaves out %s: choose clusters",
			maxBranches, phrase.Count(omitted, "target")))
	}
	s.branches = slices.SortedFunc(maps.Values(byName), func(a, b *targetBranch) int { return cmp.Compare(a.Name, b.Name) })
	s.fetch(ctx, depth, func(*targetBranch) bool { return true })
	return s, nil
}

func pushTime(target *v1alpha1.GitTarget) time.Time {
	return cmp.Or(target.Status.LastPushTime, &metav1.Time{}).Time
}

func (s *branchSet) fetch(ctx context.Context, depth int, wanted func(*targetBranch) bool) {
	var all sync.WaitGroup
	for _, b := range s.branches {
		if wanted(b) {
			all.Go(func() { b.err = s.view.server.fetchBranch(ctx, b, depth) })
		}
	}
	all.Wait()
}

func (s *Server) fetchBranch(ctx context.Context, b *targetBranch, depth int) error {
	var provider v1alpha1.GitProvider
	target := b.targets[0]
	if err := s.hub.Cache.Get(ctx, index.ProviderOf(target), &provider); err != nil {
		return err
	} else if provider.Spec.Suspend {
		return errors.New("the provider is suspended")
	} else if err := policy.AllowBranch(&provider, target.Spec.Branch); err != nil {
		return err
	}
	shelf, err := s.branches.entry(&provider, target.Spec.Branch)
	if err != nil {
		return err
	}
	b.Reader, b.Page = shelf.reader, shelf.remote.URL().CommitPage
	b.Log, err = shelf.read(ctx, b.targets, depth)
	return err
}

// histories returns the branches that have anything to read.
func (s *branchSet) histories() (all []history.Branch) {
	for _, b := range s.branches {
		if !b.Log.Tip().IsZero() {
			all = append(all, b.Branch)
		}
	}
	return all
}

// allWarnings returns what the answer lacks.
func (s *branchSet) allWarnings() []string {
	gaps := append([]string{}, s.warnings...)
	for _, b := range s.branches {
		if b.err != nil && b.Log.Tip().IsZero() {
			gaps = append(gaps, fmt.Sprintf("cannot read %s: %v", b.Name, b.err))
		} else if b.err != nil {
			gaps = append(gaps, fmt.Sprintf("showing %s as it was fetched earlier: %v", b.Name, b.err))
		}
	}
	return gaps
}

// withReadSlot runs work that takes a processor for a while.
func (s *branchSet) withReadSlot(ctx context.Context, work func() error) error {
	if err := s.view.server.readSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.view.server.readSlots.Release(1)
	return work()
}
