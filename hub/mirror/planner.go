package mirror

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// commitPlanner adds one target's work to a draft: a commit for each window, and then one for each type
// in which the survey finds differences.
type commitPlanner struct {
	planInput
	draft   *git.Draft
	index   *folder.Index
	live    folder.Live
	edits   *gitEditTracker
	marker  folder.Marker
	aside   map[git.Change]hostRefusal
	receipt planResult
	// approval is an approval of held deletes that the marker has to record.
	approval string
}

// planResult is what becomes true of a target once its plan is on the remote.
type planResult struct {
	planInput
	commits []plannedCommit
	// outcomes are those of the batches, in order.
	outcomes []folder.Outcome
	// findings are those of the survey, and surveyed what came of its differences.
	findings folder.Findings
	surveyed []folder.Outcome
	diverged []manifest.Identity
	problems []document.Problem
	// recount is true if the plan has left something out that only a survey counts.
	recount bool
	hold    folder.Hold
	planned time.Time
	// postponed are the objects whose changes were left for a later push. Each has the number
	// from which on its events stay in the queue.
	postponed map[manifest.Identity]uint64
	// latest is the last version that was planned for each document, while anything is set aside.
	latest map[git.Change]string
	// served has the commit of each request that has one.
	served map[*trackedRequest]git.ID
	// after is the folder with the commits made, and head the last of them.
	after, head git.ID
}

// carried reports whether the plan has dealt with a change.
func (r *planResult) carried(c queuedChange) bool {
	from, waits := r.postponed[c.Identity()]
	return c.last <= r.lastEvent && (!waits || c.last < from)
}

// windowsOnly lets go of the survey and of the files, which may be as large as the folder.
func (r *planResult) windowsOnly() *planResult {
	r.survey, r.findings, r.surveyed, r.recount = nil, folder.Findings{}, nil, true
	for i := range r.outcomes {
		r.outcomes[i].Files = nil
	}
	return r
}

type plannedCommit struct {
	id     git.ID
	origin commitmsg.Origin
	// seen is when each of its changes was first seen.
	seen []time.Time
}

func (p *commitPlanner) plan() (*planResult, error) {
	p.receipt.planned = time.Now()
	p.receipt.postponed, p.receipt.latest = map[manifest.Identity]uint64{}, map[git.Change]string{}
	p.receipt.served = map[*trackedRequest]git.ID{}
	if err := p.findServed(); err != nil {
		return nil, err
	}
	for _, b := range p.batches {
		if err := p.planBatch(b); err != nil {
			return nil, err
		}
	}
	if p.survey != nil {
		if err := p.planSurvey(); err != nil {
			return nil, err
		}
	}
	if _, err := p.folder(); err != nil {
		return nil, err
	}
	if p.marker.Exists() {
		p.draft.RequireBranch()
	}
	dir, err := p.draft.Dir(p.config.Path)
	p.receipt.planInput, p.receipt.after, p.receipt.head, p.receipt.problems = p.planInput, dir.ID(), p.draft.Head(), p.index.Problems()
	return &p.receipt, err
}

// folder returns the folder as the commits so far leave it.
func (p *commitPlanner) folder() (folder.Folder, error) {
	repo, err := p.draft.Dir(".")
	if err == nil {
		_, err = p.index.Move(repo)
	}
	return folder.Folder{Repo: repo, Index: p.index, Live: p.live, Style: p.config.Style, Placement: p.config.Placement, Prune: p.config.Prune}, err
}

func (p *commitPlanner) planBatch(b closedWindow) error {
	if _, served := p.receipt.served[b.request]; served {
		// A survey writes whatever that commit has left out.
		p.receipt.outcomes, p.receipt.recount = append(p.receipt.outcomes, folder.Outcome{}), true
		return nil
	}
	changes, err := p.overtaken(b.changes)
	if err != nil {
		return err
	}
	outcome, err := p.planAdmitted(changes, b.changes[0].last)
	p.receipt.outcomes = append(p.receipt.outcomes, outcome)
	if err != nil || len(outcome.Files) == 0 {
		return err
	}

	commit, seen := plannedCommit{origin: commitmsg.OriginEvent}, b.changes[len(b.changes)-1].lastSeen
	for _, c := range b.changes {
		commit.seen = append(commit.seen, c.firstSeen)
	}
	if b.coalesced {
		commit.origin = commitmsg.OriginCoalesced
	} else if b.found {
		commit.origin = commitmsg.OriginSnapshot
	}
	if err := p.commit(commit, outcome, p.creditOf(b, outcome.Edits), seen); err != nil || b.request == nil {
		return err
	}
	p.receipt.served[b.request] = p.draft.Head()
	return nil
}

func (p *commitPlanner) planSurvey() error {
	changes, err := p.surveyChanges()
	if err != nil {
		return err
	}
	byType := map[spoke.Type][]folder.Change{}
	for _, change := range changes {
		byType[*change.Type] = append(byType[*change.Type], change)
	}
	for _, t := range slices.SortedFunc(maps.Keys(byType), func(a, b spoke.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		outcome, err := p.planAdmitted(byType[t], math.MaxUint64)
		if err != nil {
			return err
		}
		p.receipt.surveyed = append(p.receipt.surveyed, outcome)
		if len(outcome.Files) == 0 {
			continue
		}
		list := p.survey.lists[t.GroupResource()]
		text := p.config.Messages.Reconcile.Render(commitmsg.Reconcile{
			Source: p.source(), Count: len(outcome.Edits), Revision: phrase.Line(list.revision),
			Group: t.Group, Version: t.Version, Resource: t.Resource, APIVersion: t.APIVersion(),
		})
		by := commitDescription{text: text, trailers: commitmsg.Trailers{UnobservedSince: list.unobservedSince}}
		if err := p.commit(plannedCommit{origin: commitmsg.OriginSnapshot}, outcome, by, time.Now()); err != nil {
			return err
		}
	}
	return nil
}

// surveyChanges returns the differences between the folder and the cluster that policy lets be written.
func (p *commitPlanner) surveyChanges() (changes []folder.Change, _ error) {
	f, err := p.folder()
	if err != nil {
		return nil, err
	}
	findings, err := folder.Survey(f, p.survey.Inventory)
	if err != nil {
		return nil, err
	}
	stands, err := p.standing(findings)
	if err != nil {
		return nil, err
	}
	for _, d := range findings.Differences {
		if !stands.Has(d.Identity()) {
			changes = append(changes, d.Change)
		} else if d.Cosmetic {
			stands.Delete(d.Identity())
		}
	}
	for _, item := range p.survey.Deleted {
		changes = append(changes, folder.Change{Item: item, Operation: spoke.Delete})
	}
	findings.Inferred = slices.DeleteFunc(findings.Inferred, func(c folder.Change) bool { return stands.Has(c.Identity()) })

	switch hold := folder.HoldOn(findings, p.marker, p.owner(), p.wasHeld); hold.Token {
	case "":
		changes = append(changes, findings.Inferred...)
	case p.config.ApprovedPrune:
		changes, p.approval = append(changes, findings.Inferred...), hold.Token
	default:
		p.receipt.hold = hold
	}
	p.receipt.findings, p.receipt.diverged = findings, stands.UnsortedList()
	p.accounted = !findings.Unknown && len(findings.Retained) == 0 && p.receipt.hold.Token == ""
	return changes, nil
}

func (p *commitPlanner) commit(planned plannedCommit, outcome folder.Outcome, c commitDescription, seen time.Time) error {
	edits, trailers := outcome.Edits, c.trailers
	trailers.Cluster, trailers.ClusterID, trailers.Target, trailers.Origin = p.config.ClusterName, p.config.ClusterID, p.config.Name.String(), planned.origin
	commit := git.Commit{
		Dir: p.config.Path, Edits: outcome.Files, Message: trailers.Compose(c.text),
		Author: cmp.Or(c.author, p.config.Committer), Committer: p.config.Committer, Seen: seen,
	}
	if slices.ContainsFunc(edits, folder.Edit.Encrypted) {
		root, err := p.draft.Dir(".")
		if err != nil {
			return err
		}
		config, err := folder.SOPSConfig(root, p.config.Path, p.config.Style.Sealer)
		if err != nil {
			return err
		}
		commit.Edits = append(commit.Edits, config...)
	}
	// Another owner's marker is what holds deletes back, so it stays for as long as it protects a file.
	rewrite := !p.marker.Exists() || p.approval != "" || p.marker.Owner != p.owner() && p.accounted
	if rewrite {
		marker := folder.Marker{Owner: p.owner(), ApprovedPrune: cmp.Or(p.approval, p.marker.ApprovedPrune)}
		commit.Edits, p.approval = append(commit.Edits, marker.Edit(p.config.Path)), ""
	}

	var err error
	planned.id, err = p.draft.Commit(commit)
	if err != nil {
		return err
	}
	p.receipt.commits = append(p.receipt.commits, planned)
	if !rewrite {
		return nil
	}
	dir, err := p.draft.Dir(p.config.Path)
	if err == nil {
		p.marker, err = folder.ReadMarker(dir)
	}
	return err
}

func (p *commitPlanner) owner() folder.Owner {
	return folder.Owner{Target: p.config.Name.String(), ClusterID: p.config.ClusterID}
}
