package git

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// errPlansOutdated is what a writer is told after maxTries of its slow plans in a row were outdated.
var errPlansOutdated = errors.New("other commits keep changing the folder, or files that it refers to, faster than its own commits " +
	"can be prepared: commit to those files less often, or split the folder")

// planBase is what writers plan on: a revision that the host has just shown to their credentials.
type planBase struct {
	*revision
	clone *clone
	// ctx ends with the credential group, and access has the group's credentials.
	ctx    context.Context
	access RepoAccess
	// trial holds the only changes that a bisection allows. It is empty if no bisection is under way.
	trial sets.Set[ChangeKey]
	// deepen fetches history into the revision's store.
	deepen func(depth int) error
}

// newPlanBase returns a planBase whose writers share each fetch of history. Such a fetch ends with ctx.
func newPlanBase(ctx context.Context, c *clone, access RepoAccess, r *revision, trial sets.Set[ChangeKey]) *planBase {
	fetches := map[int]func() error{}
	for _, depth := range historyDepths {
		fetches[depth] = sync.OnceValue(func() error { return c.deepen(ctx, access, r, depth) })
	}
	return &planBase{revision: r, clone: c, ctx: ctx, access: access, trial: trial, deepen: func(depth int) error { return fetches[depth]() }}
}

// writerPlan is one call of a writer's Plan, and its result. The worker's mutex guards the fields that change.
type writerPlan struct {
	registration *Registration
	base         *planBase
	startedAt    time.Time

	isRunning bool
	// wokenAgain is true if the writer has asked for another plan while this one was running.
	wokenAgain bool
	// isVoid is true if the plan must not be pushed any more.
	isVoid bool

	// These fields are set when Plan has returned.
	pending *PendingPush
	err     error
}

// run calls the writer's Plan, and returns the results.
func (p *writerPlan) run(unanswered unansweredPushes) (*PendingPush, error) {
	pending := newPendingPush(p.base.store, p.base.base)
	pending.planner = p.registration
	pending.sides = SideBranches{plan: p, base: pending}
	pending.trial = p.base.trial
	pending.history.deepen = p.base.deepen
	if err := unanswered.resolve(pending, p.base.clone.wasTip); err != nil {
		return pending, err
	}
	return pending, p.registration.writer.Plan(pending)
}

// holdsFor reports whether a finished plan can go into a push onto a revision, with the given trial. It can if nothing but
// the worker's own pushes has changed the branch since. After anyone else's commit, only a plan that outlasts it can.
func (p *writerPlan) holdsFor(r *revision, trial sets.Set[ChangeKey]) bool {
	switch {
	case p.isVoid || !p.base.trial.Equal(trial):
		return false
	case p.base.lineage == r.lineage:
		return p.base.pushed <= r.pushed
	default:
		return p.mayOutlastOthersCommits() && !r.tip.IsZero() && p.pending.inputsAreUnchangedIn(r.base.root) &&
			!differInKustomization(p.base.base.root, r.base.root)
	}
}

// differInKustomization reports whether two roots differ in a kustomization. Any kustomization can start to include a writer's
// files, and so forbid an edit of them.
func differInKustomization(before, after *tree) bool {
	return !after.diff(before, "", func(file File) bool {
		return !strings.HasPrefix(strings.ToLower(path.Base(file.Path)), "kustomization")
	})
}

// mayOutlastOthersCommits reports whether the plan stays good for as long as its inputs do. A quick plan is simply made
// again. So is a plan that has searched the history for an unanswered push, because that push may have landed since.
func (p *writerPlan) mayOutlastOthersCommits() bool {
	return p.isSlow() && p.err == nil && p.pending.hasNamedInputs && len(p.registration.unanswered) == 0 && !p.base.tip.IsZero()
}

// isSlow reports whether a finished plan has taken long.
func (p *writerPlan) isSlow() bool { return p.registration.planTime > quickPlan }

// countAsOutdated notes that a finished plan is dropped. Only a slow plan counts: a quick one is made again within the same
// push attempt, which has its own limit. Nor does a plan count that was cancelled, or that a bisection has made.
func (p *writerPlan) countAsOutdated() {
	if p.isSlow() && !p.isVoid && len(p.base.trial) == 0 {
		p.registration.outdatedPlans++
	}
}
