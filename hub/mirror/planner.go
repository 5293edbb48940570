package mirror

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// commitPlanner adds one target's commits to a pending push: a commit for each closed window, and then a snapshot commit for
// each type in which the resync finds differences. A commitPlanner is used for a single plan.
type commitPlanner struct {
	planInput
	push   *git.PendingPush
	index  *folder.Index
	live   folder.LiveLookup
	edits  *gitEditTracker
	marker folder.Marker
	// keepsRecords is the result of folder.KeepsRecords at the start of the plan.
	keepsRecords bool
	// handover is what the marker has to say about the folder's last change of hands.
	handover folder.Handover
	refusals map[git.ChangeKey]hostRefusal
	// usedApproval is the token of the held deletes that this plan makes, until a commit has recorded the token in the marker.
	usedApproval string
	// migrating is true once the plan has reached the commit that adds recovery records to the folder.
	migrating bool
	result    pushPlan
}

func (p *commitPlanner) plan() (*pushPlan, error) {
	p.begin()
	if err := p.findRequestCommits(); err != nil {
		return nil, err
	}
	for _, window := range p.windows {
		if err := p.planWindow(window); err != nil {
			return nil, err
		}
	}
	if p.resync != nil && p.resync.moreToCome && p.needsMigration() {
		p.resync = nil
		p.result.migrationWaits = true
	}
	if p.resync != nil {
		if err := p.planResync(); err != nil {
			return nil, err
		}
	}
	if p.marker.Exists() {
		p.push.RequireBranch()
	}
	return p.finish()
}

func (p *commitPlanner) begin() {
	p.result.plannedAt = time.Now()
	p.result.postponed = map[manifest.Identity]uint64{}
	p.result.plannedVersions = map[git.ChangeKey]string{}
	p.result.requestCommits = map[*trackedRequest]git.ID{}
	p.result.proposedIn = map[*trackedRequest]githost.PullRequest{}
}

// finish completes the result.
func (p *commitPlanner) finish() (*pushPlan, error) {
	// The index has to be at the last commit, for its problems and for the next plan.
	if _, err := p.currentFolder(); err != nil {
		return nil, err
	}
	dir, err := p.push.Dir(p.config.Path)
	p.result.planInput = p.planInput
	p.result.folderTree = dir.ID()
	p.result.head = p.push.Head()
	p.result.problems = p.index.Problems()
	return &p.result, err
}

// currentFolder moves the index to the pending push's latest commit, and returns the folder at that commit.
func (p *commitPlanner) currentFolder() (folder.Folder, error) {
	repo, err := p.push.Dir(".")
	if err != nil {
		return folder.Folder{}, err
	}
	return p.folderAt(repo)
}

// folderAt moves the index to a root directory, and returns the folder there.
func (p *commitPlanner) folderAt(repo git.Dir) (folder.Folder, error) {
	if _, err := p.index.Update(repo); err != nil {
		return folder.Folder{}, err
	}
	return folder.Folder{
		Repo: repo, Index: p.index, Live: p.live,
		Format: p.config.Format, Placement: p.config.Placement, Prune: p.config.Prune, KeepsRecords: p.keepsRecords,
		Appliers: p.appliers, Proposing: p.config.Proposals != nil,
	}, nil
}

// findRequestCommits searches the branch's history for the commits of CommitRequests, so that no request gets two commits.
// Such a commit may have been pushed before a restart of the hub, or by a push whose reply was lost.
func (p *commitPlanner) findRequestCommits() error {
	requests := slices.Clone(p.uncheckedRequests)
	for _, window := range p.windows {
		plannedEarlier := window.changes[0].lastEvent <= p.plannedBefore
		if window.request != nil && plannedEarlier {
			requests = append(requests, window.request)
		}
	}
	if len(requests) == 0 {
		return nil
	}
	oldest := slices.MinFunc(requests, func(a, b *trackedRequest) int { return a.Created.Compare(b.Created) })
	target := p.config.Name.String()
	for commit, err := range p.push.History(target) {
		if err != nil {
			return err
		}
		// Only the dates of the target's own commits can be trusted to end the search.
		if commit.IsFor(target) && commit.Committed.Before(oldest.Created.Add(-clockMargin)) {
			return nil
		}
		for _, r := range requests {
			if commitmsg.Answers(commit.Message, string(r.UID)) {
				p.result.requestCommits[r] = commit.ID
			}
		}
	}
	return nil
}

// planWindow adds the commit for a closed window, unless the window's changes alter no file.
func (p *commitPlanner) planWindow(window closedWindow) error {
	if _, committed := p.result.requestCommits[window.request]; committed {
		// The window's commit is on the branch already. A resync writes whatever that commit has left out.
		p.result.windowOutcomes = append(p.result.windowOutcomes, folder.EditPlan{})
		p.result.needsResync = true
		return nil
	}
	changes, err := p.dropOverriddenChanges(window.changes)
	if err != nil {
		return err
	}
	outcome, err := p.planAllowed(changes, window.changes[0].lastEvent)
	if err != nil {
		return err
	}
	// Many windows may each rewrite one large file, and the pending push keeps only the differences between those.
	recorded := outcome
	recorded.Files = nil
	p.result.windowOutcomes = append(p.result.windowOutcomes, recorded)
	if len(outcome.Files) == 0 {
		return nil
	}

	if err := p.commit(window.plannedCommit(), outcome, describeWindow(&p.config, window, outcome.Edits)); err != nil {
		return err
	}
	if window.request != nil {
		p.result.requestCommits[window.request] = p.push.Head()
	}
	return nil
}

// planResync adds a snapshot commit for each type in which the folder differs from the cluster.
func (p *commitPlanner) planResync() error {
	changes, err := p.resyncChanges()
	if err != nil {
		return err
	}
	if p.needsMigration() {
		return p.planMigration(changes)
	}
	byType := map[spoke.Type][]folder.Change{}
	for _, change := range changes {
		byType[*change.Type] = append(byType[*change.Type], change)
	}
	sortedTypes := slices.SortedFunc(maps.Keys(byType), func(a, b spoke.Type) int { return cmp.Compare(a.String(), b.String()) })
	for _, t := range sortedTypes {
		// A resync comes after every event, so postponing one of its changes keeps no event in the queue.
		outcome, err := p.planAllowed(byType[t], math.MaxUint64)
		if err != nil {
			return err
		}
		p.result.resyncOutcomes = append(p.result.resyncOutcomes, outcome)
		if len(outcome.Files) == 0 {
			continue
		}
		description := describeSnapshot(&p.config, t, p.resync.lists[t.GroupResource()], outcome.Edits, time.Now())
		if err := p.commit(plannedCommit{origin: commitmsg.OriginSnapshot}, outcome, description); err != nil {
			return err
		}
	}
	return nil
}

// needsMigration reports whether an earlier release has written the folder, and the folder is to get recovery records.
func (p *commitPlanner) needsMigration() bool {
	return p.keepsRecords && p.marker.Exists() && !p.marker.HasRecords
}

// planMigration adds the one commit that adds recovery records to a folder that an earlier release has written.
// The commit has all the changes of the resync, whatever their types, and the marker that says so.
func (p *commitPlanner) planMigration(changes []folder.Change) error {
	outcome, err := p.planAllowed(changes, math.MaxUint64)
	if err != nil {
		return err
	}
	p.result.resyncOutcomes = append(p.result.resyncOutcomes, outcome)
	p.migrating = true
	return p.commit(plannedCommit{origin: commitmsg.OriginSnapshot}, outcome, describeMigration(&p.config, time.Now()))
}

// resyncChanges compares the folder with the cluster, and returns the changes that bring the folder in line.
// It leaves out the documents that someone has edited in Git, and the inferred deletes that need an approval.
func (p *commitPlanner) resyncChanges() ([]folder.Change, error) {
	f, err := p.currentFolder()
	if err != nil {
		return nil, err
	}
	findings, err := folder.PlanResync(f, p.resync.ClusterSnapshot)
	if err != nil {
		return nil, err
	}
	kept, err := p.keptEdits(findings)
	if err != nil {
		return nil, err
	}
	changes := slices.Concat(findings.Obsolete, findings.Reprotected)
	for _, d := range findings.Changes {
		if !kept.Has(d.Identity()) {
			changes = append(changes, d.Change)
		} else if d.Cosmetic {
			// The edited document still says what the cluster has, so the object does not count as diverged.
			kept.Delete(d.Identity())
		}
	}
	for _, item := range p.resync.Deleted {
		changes = append(changes, folder.Change{LiveObject: item, Operation: spoke.Delete})
	}
	findings.InferredDeletes = slices.DeleteFunc(findings.InferredDeletes, func(c folder.Change) bool { return kept.Has(c.Identity()) })

	switch pending := folder.CheckPrune(findings, p.marker, p.owner(), p.config.IDConfirmed, p.wasHeld); pending.Token {
	case "":
		changes = append(changes, findings.InferredDeletes...)
	case p.config.ApprovedPrune:
		changes = append(changes, findings.InferredDeletes...)
		p.usedApproval = pending.Token
	default:
		p.result.pendingPrune = pending
	}
	p.result.findings = findings
	p.result.diverged = kept.UnsortedList()
	p.allFilesAccounted = !findings.Incomplete && len(findings.Retained) == 0 && p.result.pendingPrune.Token == ""
	return changes, nil
}

// planAllowed plans the edits for the changes that may go into this push. It leaves out the changes that the host has
// refused. It also postpones the changes that the worker excludes while it searches for a change that the host refuses.
// Once an object is postponed, so are its later changes. firstEvent is the number of the first event among the changes.
func (p *commitPlanner) planAllowed(changes []folder.Change, firstEvent uint64) (folder.EditPlan, error) {
	f, err := p.currentFolder()
	if err != nil {
		return folder.EditPlan{}, err
	}
	outcome, err := folder.Plan(f, changes)
	if err != nil {
		return folder.EditPlan{}, err
	}

	var refused []folder.Refusal
	excluded := sets.New[*folder.LiveObject]()
	for _, edit := range outcome.Edits {
		id := edit.Identity()
		change := git.ChangeKey{Path: edit.Path, Part: id.Group + " " + id.String()}
		if len(p.refusals) > 0 {
			p.result.plannedVersions[change] = edit.Version
		}
		change.Version = edit.Version

		refusal, refusedBefore := p.refusals[change]
		if refusedBefore && !refusal.expired(p.result.plannedAt) {
			cause := problem.New(v1alpha1.ObjectsRefusedReason, "%s", refusal.message)
			refused = append(refused, folder.Refusal{Change: edit.Change, Cause: cause})
			excluded.Insert(edit.LiveObject)
			continue
		}
		if _, postponed := p.result.postponed[id]; postponed {
			excluded.Insert(edit.LiveObject)
			continue
		}
		admitted := p.push.Include(change, refusedBefore)
		if !admitted {
			p.result.postponed[id] = firstEvent
			excluded.Insert(edit.LiveObject)
		}
	}
	if len(excluded) == 0 {
		p.recordBaselines(changes, outcome)
		return outcome, nil
	}

	// Several edits can share a file, so the remaining changes have to be planned again without the excluded changes.
	remaining := slices.DeleteFunc(slices.Clone(changes), func(c folder.Change) bool { return excluded.Has(c.LiveObject) })
	outcome, err = folder.Plan(f, remaining)
	outcome.Refused = append(outcome.Refused, refused...)
	p.recordBaselines(changes, outcome)
	return outcome, err
}
