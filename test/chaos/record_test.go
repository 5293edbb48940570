//go:build linux

package chaos

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

func (r *chaosRun) putDeployment(s *spokeState) {
	r.write(objectRef{s, deployments, open, "object-0"}, "")
}

// createAndDelete makes an object that lives for a few milliseconds.
func (r *chaosRun) createAndDelete(s *spokeState) {
	p := objectRef{s, pick(r, serviceAccounts, roles), open, "short-lived"}
	r.writeForTheRecord(p)
	r.remove(p)
}

// editAndRevert edits an object, and at once gives the object its earlier content again.
func (r *chaosRun) editAndRevert(s *spokeState) {
	p := objectRef{s, serviceAccounts, open, "object-0"}
	before := r.write(p, "")
	r.writeForTheRecord(p)
	r.writeValue(p, before)
}

// editRole edits a Role twice in a row. Every state of an RBAC object has to be committed.
func (r *chaosRun) editRole(s *spokeState) {
	for range 2 {
		r.writeForTheRecord(objectRef{s, roles, open, "object-0"})
	}
}

// writeForTheRecord writes a state that the history has to show.
func (r *chaosRun) writeForTheRecord(p objectRef) {
	s := p.spokeState
	s.wasReady = s.wasReady || conditions.IsReady(r.currentTarget(s))
	value := r.write(p, "")
	if s.wasReady {
		object := path.Join(s.name, p.namespace, p.kind.Group, p.kind.Resource, p.name)
		r.ledger.States = append(r.ledger.States, check.State{Object: object, Value: value, At: time.Now(), Watched: r.watched})
	}
}

// settledGaps returns the reported gaps once none is open, or at the deadline. A gap can open after the hub has caught up,
// because the API server ends the watches of a deleted CRD only a second later.
func (r *chaosRun) settledGaps(deadline time.Time) []check.Gap {
	for {
		gaps := r.reportedGaps()
		if !slices.ContainsFunc(gaps, func(gap check.Gap) bool { return gap.To.IsZero() }) || time.Now().After(deadline) {
			return gaps
		}
		time.Sleep(2 * time.Second)
	}
}

// reportedGaps returns the gaps in the statuses of the GitTargets.
func (r *chaosRun) reportedGaps() (gaps []check.Gap) {
	for _, s := range r.spokes {
		for _, reported := range r.currentTarget(s).Status.Gaps {
			gap := check.Gap{Cluster: s.name, From: reported.From.Time}
			if reported.To != nil {
				gap.To = reported.To.Time
			}
			r.logEvent("the status of %s has a gap from %s to %s", s.name, gap.From.Format(time.TimeOnly), gap.To.Format(time.TimeOnly))
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// mergeByHand does what another writer does in a clone that is behind: commit a file, run git pull --no-rebase, and push. The
// hub's commits thus become the second parent of the branch's tip. The writer's clock may be a day off. It does nothing if the
// branch is too short, or moves meanwhile.
func (r *chaosRun) mergeByHand(s *spokeState) {
	behind, clock := 1+r.random.IntN(8), time.Now().Add(pick(r, 0, -24*time.Hour, 24*time.Hour))
	file := fmt.Sprint(pick(r, "", s.name+"/"), "note-", time.Now().UnixNano(), ".txt")
	cmd := exec.CommandContext(r.ctx, "sh", "-ec", `git clone --quiet --branch main "$ORIGIN" .
		git reset --quiet --hard "$(git rev-list --topo-order --max-count "$BEHIND" HEAD^ | tail -n 1)"
		mkdir -p "$(dirname "$FILE")" && echo note > "$FILE"
		git add "$FILE" && git commit --quiet --message "By hand"
		git pull --quiet --no-rebase --no-edit
		git push --quiet
		git rev-parse HEAD^2 HEAD`)
	date := fmt.Sprint(clock.Unix(), " +0000")
	cmd.Dir, cmd.Env = r.t.TempDir(), append(fleet.GitEnv(),
		"ORIGIN="+r.repo.Dir, fmt.Sprint("BEHIND=", behind), "FILE="+file, "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	out, err := cmd.Output()
	var merge check.Merge
	if err == nil {
		_, err = fmt.Sscan(string(out), &merge.Before, &merge.After)
		r.must(err)
		r.mu.Lock()
		r.ledger.Foreign[merge.After] = file
		r.mu.Unlock()
		r.ledger.Merges = append(r.ledger.Merges, merge)
	}
	r.logEvent("someone commits %s and merges %.7s: %.7s, error %v", file, merge.Before, merge.After, err)
}

// historyLister returns a function that runs tideway history at a commit, which the branch need not reach any more.
func (r *chaosRun) historyLister() func(commit string) string {
	clone := filepath.Join(r.t.TempDir(), "clone")
	_, err := fleet.Git(r.ctx, r.repo.Dir, "clone", "--no-checkout", ".", clone)
	r.must(err)
	return func(commit string) string {
		_, err := fleet.Git(r.ctx, clone, "checkout", "--force", "-B", "main", commit)
		r.must(err)
		cmd := exec.CommandContext(r.ctx, r.binary, "history", "--from", clone, "--limit", "0", "--output", "json")
		// The exit status is ignored, because a mere warning makes it 1.
		out, _ := cmd.Output()
		return string(out)
	}
}
