package git

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestWhatAnAttemptDoesAfterATry(t *testing.T) {
	down := &HostError{Message: "down"}
	damaged := fmt.Errorf("read a file: %w", errCloneDamaged)
	for _, c := range []struct {
		name   string
		result tryResult
		want   attemptStep
	}{
		{"a success ends the attempt", tryResult{outcome: upToDate, tries: 1}, finishAttempt},
		{"a push that landed counts although it was cancelled", tryResult{outcome: upToDate, tries: 1, cancelled: true}, finishAttempt},
		{"a lost race starts from the new tip", tryResult{outcome: lostRace, tries: maxTries - 1}, tryAgain},
		{"too many lost races back off", tryResult{outcome: lostRace, tries: maxTries}, backOff},
		{"a damaged clone is fetched again", tryResult{err: damaged, tries: 1}, tryAgain},
		{"a clone that stays damaged backs off", tryResult{err: damaged, tries: maxTries}, backOff},
		{"waiting for a plan is no success", tryResult{outcome: awaitingPlans, tries: 1}, finishPoll},
		{"waiting for the budget is no failure", tryResult{outcome: awaitingBudget, tries: 1}, requeueWriters},
		{"a step of a bisection is no failure", tryResult{outcome: bisecting, tries: 1}, requeueWriters},
		{"the error of a cancelled attempt is no failure", tryResult{err: down, tries: 1, cancelled: true}, requeueWriters},
		{"a host that is down backs off", tryResult{err: down, tries: 1}, backOff},
		{"a replica without the lease backs off", tryResult{outcome: notLeader, tries: 1}, backOff},
	} {
		t.Run(c.name, func(t *testing.T) {
			require.Equal(t, c.want, c.result.nextStep())
			if c.want == backOff {
				require.Error(t, c.result.failure(), "the writers are told why")
			}
		})
	}
}

func TestWhenAPushIsNeeded(t *testing.T) {
	none, base, added := ID{}, ID{1}, ID{2}
	for _, c := range []struct {
		name            string
		tip, base, head ID
		required, want  bool
	}{
		{"a new commit is pushed", base, base, added, false, true},
		{"an existing branch without a new commit needs nothing", base, base, base, true, false},
		{"a new commit creates a missing branch", none, base, added, false, true},
		{"a missing branch is not created without a reason", none, base, base, false, false},
		{"a required branch is created from the default branch", none, base, base, true, true},
		{"an empty repository has no commit to create a branch from", none, none, none, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			pending := newPendingPush(&objectStore{}, loadedCommit{commit: c.base})
			pending.head.commit = c.head
			pending.branchRequired = c.required
			require.Equal(t, c.want, pending.needsPush(c.tip))
		})
	}
}

func TestWhichPlanErrorsConcernAllWriters(t *testing.T) {
	own, fetchFailed := errors.New("own"), errors.New("fetch failed")
	for _, c := range []struct {
		name                    string
		planErr, historyFailure error
		want                    bool
	}{
		{"a writer's own error", own, nil, false},
		{"a writer's own error after a failed fetch of history", own, fetchFailed, false},
		{"a failed fetch of history", fmt.Errorf("plan: %w", fetchFailed), fetchFailed, true},
		{"a branch that moved during a fetch of history", errBranchMoved, errBranchMoved, true},
		{"a damaged clone", fmt.Errorf("plan: %w", errCloneDamaged), nil, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			pending := NewPendingPush()
			pending.history.failure = c.historyFailure
			require.Equal(t, c.want, pending.abortsTry(c.planErr))
		})
	}
}

func TestWhenAGroupIsDue(t *testing.T) {
	now := time.Unix(1000, 0)
	later := now.Add(time.Second)
	woken := sets.New(&Registration{})
	for _, c := range []struct {
		name           string
		group          credentialGroup
		draining, want bool
	}{
		{"a woken group does not wait for its poll", credentialGroup{woken: woken, nextPoll: later}, false, true},
		{"a woken group waits out its backoff, even if a poll is due", credentialGroup{woken: woken, notBefore: later}, false, false},
		{"an idle group waits for its poll", credentialGroup{nextPoll: later}, false, false},
		{"an idle group polls on time", credentialGroup{nextPoll: now}, false, true},
		{"a drain does not wait for a backoff", credentialGroup{woken: woken, notBefore: later}, true, true},
		{"a drain does not poll", credentialGroup{nextPoll: now}, true, false},
		{"a drain gives up after one failure", credentialGroup{woken: woken, failedInDrain: true}, true, false},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, c.group.isDue(now, c.draining)) })
	}
}
