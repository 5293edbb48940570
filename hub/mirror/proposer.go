package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// pollInterval is how often the host is asked whether an open pull request has been merged or closed.
const pollInterval = 15 * time.Second

// proposer is what a branchWriter remembers about its pull requests from one plan to the next. All of it is a copy of what the
// Git host has, or can be done without.
type proposer struct {
	// found is true once the target's branches have been listed, and their pull requests looked up.
	found bool
	// polledAt and polledBase are the time and the tip of the base at which that was last done.
	polledAt   time.Time
	polledBase git.ID
	// open has the requests that have a branch and have not ended, oldest first.
	open []*pullRequest
	// ended has the requests that were merged or closed. searched is true once it has those from before the proposer started.
	ended    []*endedRequest
	searched bool
	// leftovers are the tips of the branches that are still to be removed.
	leftovers map[string]git.ID
	// undeletable are the branches that the host refuses to remove. They are tried again after a restart.
	undeletable sets.Set[string]
	// needsResync is true from the end of a request until a round has been recorded with that news.
	needsResync bool
	suspects    suspects
	// handled has the states that events have brought, and that a resync must therefore not propose. A deleted object's is nil.
	handled map[manifest.Identity]*spoke.Object
	// merged has the objects whose changes have just been merged, and which Flux may not have got yet.
	merged map[manifest.Identity]mergedChange
	// foundHeld has the objects that had a hold when they were listed. It grows for mergeGrace from startedAt.
	foundHeld sets.Set[manifest.Identity]
	startedAt time.Time
	warnings  []string
	// failures counts the plans that have failed in a row.
	failures int
}

func newProposer() *proposer {
	return &proposer{
		leftovers: map[string]git.ID{}, undeletable: sets.New[string](), foundHeld: sets.New[manifest.Identity](), startedAt: time.Now(),
		handled: map[manifest.Identity]*spoke.Object{}, merged: map[manifest.Identity]mergedChange{},
	}
}

// proposalRound is one plan of a target that proposes its changes. Unlike other plans, it writes to the host itself:
// it follows the pull requests, plans the commits for each in a draft, and then publishes the drafts one by one.
type proposalRound struct {
	*proposer
	// base plans on the base branch, and never commits there. Its result is the result of the round.
	base     *commitPlanner
	ctx      context.Context
	branches git.SideBranches
	host     githost.Client
	prefix   proposal.BranchPrefix
	subject  proposal.Subject
	drafts   []*draft
	// newlyHandled and finished are added to handled and leftovers once the round has published its drafts.
	newlyHandled map[manifest.Identity]*spoke.Object
	finished     map[string]git.ID
	// failure is the first failure that concerns only one pull request. The others are published regardless.
	failure error
}

// propose turns what is due into pull requests. After an error, no change leaves the queue.
func (p *proposer) propose(base *commitPlanner) (*pushPlan, error) {
	config := &base.config
	r := &proposalRound{
		proposer: p, base: base, branches: base.push.SideBranches(),
		newlyHandled: map[manifest.Identity]*spoke.Object{}, finished: map[string]git.ID{},
		prefix:  branchPrefix(config),
		subject: proposal.Subject{Cluster: config.ClusterName, Target: config.Name.String(), Base: config.Branch},
	}
	r.ctx = r.branches.Context()
	if !r.branches.BaseExists() {
		return nil, hostProblem(fmt.Errorf(
			"the repository has no branch %s to propose changes for: create that branch with a first commit", config.Branch))
	}
	var err error
	r.host, err = config.Proposals.Host(r.ctx)
	if err != nil {
		return nil, hostProblem(err)
	}
	base.begin()
	base.gaps, base.refusals = nil, nil
	p.suspects.beginRound(base.windows, base.config.RequestedAt, time.Now())

	for _, step := range []func() error{r.follow, r.planWindows, r.planResync, r.planBaseChanges} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.publish()
	base.result.failure = r.failure
	base.result.needsResync = base.result.needsResync || p.needsResync
	p.needsResync = false
	return base.finish()
}

// noteFailure records a failure that concerns only one pull request. err may be nil.
func (r *proposalRound) noteFailure(err error) {
	if errors.Is(r.failure, git.ErrPlanOutdated) {
		r.failure = cmp.Or(err, r.failure)
	}
	r.failure = cmp.Or(r.failure, err)
}

// apiError is a failed request to the host's API. It keeps the host's own error, which may ask for a pause.
type apiError struct {
	*problem.Problem
	cause error
}

func (e apiError) Unwrap() []error { return []error{e.Problem, e.cause} }

// hostProblem gives an error of the host's API its reason. It returns nil for nil.
func hostProblem(err error) error {
	if err == nil {
		return nil
	}
	return apiError{Problem: problem.From(err, v1alpha1.PullRequestFailedReason), cause: err}
}
