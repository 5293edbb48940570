package git

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"tideway.dev/tideway/internal/backoff"
)

// ErrPlanOutdated says that a plan has to be made again: the worker's branch has moved, or the writer has cancelled the plan.
var ErrPlanOutdated = errors.New("the plan is out of date")

// SideBranches lets a writer keep branches of its own beside the worker's branch, as pull requests need them. It shares the
// worker's clone, credentials and push budget. Its methods wait for the host, and may be called only during Writer.Plan.
type SideBranches struct {
	plan *writerPlan
	// base is the PendingPush that the plan was given. Side branches start from its base commit.
	base *PendingPush
}

// SideBranches returns the access to other branches. The PendingPush must come from a worker.
func (p *PendingPush) SideBranches() SideBranches { return p.sides }

// Context ends when the writer's credential group does.
func (s SideBranches) Context() context.Context { return s.plan.base.ctx }

// BaseExists reports whether the host has the worker's branch.
func (s SideBranches) BaseExists() bool { return !s.plan.base.tip.IsZero() }

// CheckCurrent returns an error if the writer has cancelled its plan, or if this replica may not write to the host.
func (s SideBranches) CheckCurrent() error {
	w := s.plan.registration.worker
	w.mu.Lock()
	isVoid := s.plan.isVoid
	w.mu.Unlock()
	switch {
	case isVoid:
		return ErrPlanOutdated
	case !w.isLeader():
		return errNotLeader
	default:
		return nil
	}
}

// List returns the tip of each branch whose name starts with prefix. It fails with ErrPlanOutdated if the worker's branch
// is no longer at the commit that the writer plans on.
func (s SideBranches) List(prefix string) (map[string]ID, error) {
	session, refs, err := s.plan.base.access.openPush(s.Context())
	if err != nil {
		return nil, s.reported(err)
	}
	_ = session.Close()
	if refs.References[s.plan.base.clone.branch.String()] != s.plan.base.tip {
		return nil, ErrPlanOutdated
	}
	tips := map[string]ID{}
	for ref, tip := range refs.References {
		if name, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch && strings.HasPrefix(name, prefix) {
			tips[name] = tip
		}
	}
	return tips, nil
}

// Delete removes a branch, unless the branch has moved on from tip.
func (s SideBranches) Delete(name string, tip ID) error {
	return s.update(&packp.Command{Name: plumbing.NewBranchReferenceName(name), Old: tip}, nil)
}

// update changes one branch, once the push budget allows it. The host refuses the command if the branch is not at command.Old.
func (s SideBranches) update(command *packp.Command, objects []*objectSet) error {
	if command.Name == s.plan.base.clone.branch {
		return errors.New("a side branch must not be the worker's own branch")
	}
	s.awaitBudget()
	if err := s.CheckCurrent(); err != nil {
		return err
	}
	access := s.plan.base.access
	session, refs, err := access.openPush(s.Context())
	if err != nil {
		return s.reported(err)
	}
	defer session.Close()
	switch refs.References[command.Name.String()] {
	case command.New:
		return nil
	case command.Old:
	default:
		return ErrPlanOutdated
	}

	group := s.plan.registration.group
	count := func(result string) {
		s.plan.registration.worker.pushes.WithLabelValues(group.remote.Name().Namespace, group.remote.Name().Name, result).Inc()
	}
	if _, err := sendUpdate(s.Context(), session, refs.Capabilities, command, objects); err != nil {
		count("failure")
		return s.reported(access.describeError("push the branch "+command.Name.Short()+" to", err))
	}
	count("success")
	s.plan.registration.worker.budget.recordPush(group, group.remote.PushesPerMinute())
	return nil
}

// awaitBudget waits until the repository's budget allows a push. A drain does not wait.
func (s SideBranches) awaitBudget() {
	r := s.plan.registration
	allowedAt := r.worker.budget.reserve(r.group, r.group.remote.PushesPerMinute())
	for time.Now().Before(allowedAt) && s.Context().Err() == nil && !r.worker.isDraining() {
		backoff.Sleep(s.Context(), min(time.Until(allowedAt), leaseCheckInterval), nil)
	}
}

// reported tells the Remote of a failed request, so that a pause that the host asks for applies to all writers. It returns err.
func (s SideBranches) reported(err error) error {
	s.plan.registration.group.remote.Report(err)
	return err
}

// download fetches depth commits of a side branch into the plan's store. The host leaves out what the base commit has.
func (s SideBranches) download(tip ID, depth int) error {
	base := s.plan.base
	failedFiltered, err := s.downloadOnce(tip, depth, base.clone.mayOmitLarge())
	if failedFiltered && !isFinal(err) && AsHostError(err).RetryAfter == 0 {
		_, err = s.downloadOnce(tip, depth, false)
	}
	return err
}

// downloadOnce makes one download. failedFiltered is true if that download has asked for a filter, and has failed.
func (s SideBranches) downloadOnce(tip ID, depth int, mayOmitLarge bool) (failedFiltered bool, _ error) {
	base := s.plan.base
	session, refs, err := base.access.openFetch(s.Context())
	if err != nil {
		return false, s.reported(err)
	}
	defer session.Close()
	request := fetchRequest{
		want: tip, depth: depth, have: base.tip, shallow: []ID{base.tip},
		omitLarge: mayOmitLarge && refs.Capabilities.Supports(capability.Filter), limits: historyLimits,
	}
	if err := request.download(s.Context(), base.store, session, refs.Capabilities); err != nil {
		return request.omitLarge, base.access.describeError("fetch from", err)
	}
	return false, nil
}
