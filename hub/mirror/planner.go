package mirror

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/message"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// planner adds one target's work to a draft: a commit for each window, and then one for each type
// in which the survey finds differences.
type planner struct {
	work
	draft   *git.Draft
	memo    *folder.Memo
	marker  folder.Marker
	aside   map[git.Change]refusal
	receipt receipt
	// approval is an approval of held deletes that the marker has to record.
	approval string
}

// receipt is what becomes true of a target once its plan is on the remote.
type receipt struct {
	work
	commits []plannedCommit
	// outcomes are those of the batches, in order.
	outcomes []folder.Outcome
	findings folder.Findings
	hold     folder.Hold
	planned  time.Time
	// postponed are the objects whose changes were left for a later push. Each has the number
	// from which on its events stay in the queue.
	postponed map[folder.Identity]uint64
	// latest is the last version that was planned for each path, while anything is set aside.
	latest map[string]string
	// after is the folder with the commits made.
	after git.ID
}

// carried reports whether the plan has dealt with a change.
func (r *receipt) carried(c change) bool {
	from, waits := r.postponed[c.Identity()]
	return c.last <= r.lastEvent && (!waits || c.last < from)
}

type plannedCommit struct {
	id     git.ID
	origin message.Origin
	// seen is when each of its changes was first seen.
	seen []time.Time
}

func (p *planner) plan() (*receipt, error) {
	p.receipt.planned = time.Now()
	p.receipt.postponed, p.receipt.latest = map[folder.Identity]uint64{}, map[string]string{}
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
	f, err := p.folder()
	if err != nil {
		return nil, err
	}
	if p.marker.Exists() {
		p.draft.RequireBranch()
	}
	p.receipt.work, p.receipt.after = p.work, f.Dir.ID()
	return &p.receipt, nil
}

func (p *planner) folder() (folder.Folder, error) {
	dir, err := p.draft.Dir(p.config.Path)
	return folder.Folder{Dir: dir, Memo: p.memo, Style: p.config.Style, Prune: p.config.Prune}, err
}

func (p *planner) planBatch(b batch) error {
	f, err := p.folder()
	if err != nil {
		return err
	}
	changes := make([]folder.Change, len(b.changes))
	commit := plannedCommit{origin: message.OriginEvent}
	for i, c := range b.changes {
		changes[i], commit.seen = c.Change, append(commit.seen, c.firstSeen)
	}
	outcome, err := folder.Plan(f, changes)
	p.sift(&outcome, b.changes[0].last)
	p.receipt.outcomes = append(p.receipt.outcomes, outcome)
	if err != nil || len(outcome.Edits) == 0 {
		return err
	}

	var text string
	if b.coalesced {
		commit.origin = message.OriginCoalesced
	}
	if p.config.CommitWindow == 0 && !b.coalesced && len(outcome.Edits) == 1 {
		text = p.config.Messages.Event.Render(p.eventOf(outcome.Edits[0]))
	} else {
		text = p.config.Messages.Group.Render(p.groupOf(outcome.Edits))
	}
	return p.commit(commit, outcome.Edits, text, b.changes[len(b.changes)-1].lastSeen)
}

func (p *planner) planSurvey() error {
	f, err := p.folder()
	if err != nil {
		return err
	}
	findings, err := folder.Survey(f, p.survey.Inventory)
	if err != nil {
		return err
	}
	switch hold := folder.HoldOn(findings, p.marker, p.owner(), p.wasHeld); hold.Token {
	case "":
		findings.Edits = append(findings.Edits, findings.Inferred...)
	case p.config.ApprovedPrune:
		findings.Edits, p.approval = append(findings.Edits, findings.Inferred...), hold.Token
	default:
		p.receipt.hold = hold
	}
	p.sift(&findings.Outcome, math.MaxUint64)
	p.receipt.findings = findings
	p.accounted = !findings.Unknown && len(findings.Retained) == 0 && p.receipt.hold.Token == ""

	byType := map[spoke.Type][]folder.Edit{}
	for _, edit := range findings.Edits {
		byType[*edit.Type] = append(byType[*edit.Type], edit)
	}
	for _, t := range slices.SortedFunc(maps.Keys(byType), func(a, b spoke.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		text := p.config.Messages.Reconcile.Render(message.Reconcile{
			Source: p.source(), Count: len(byType[t]), Revision: phrase.Line(p.survey.lists[t.GroupResource()].revision),
			Group: t.Group, Version: t.Version, Resource: t.Resource, APIVersion: t.APIVersion(),
		})
		if err := p.commit(plannedCommit{origin: message.OriginSnapshot}, byType[t], text, time.Now()); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) commit(planned plannedCommit, edits []folder.Edit, text string, seen time.Time) error {
	trailers := message.Trailers{
		Cluster: p.config.ClusterName, ClusterID: p.config.ClusterID, Target: p.config.Name.String(), Origin: planned.origin,
	}
	if planned.origin == message.OriginSnapshot {
		trailers.UnobservedSince = p.survey.lists[edits[0].Type.GroupResource()].unobservedSince
	}
	commit := git.Commit{Dir: p.config.Path, Message: trailers.Compose(text), Committer: p.config.Committer, Seen: seen}
	for _, edit := range edits {
		commit.Edits = append(commit.Edits, edit.Edit)
	}
	if slices.ContainsFunc(edits, func(e folder.Edit) bool { return e.Encrypted }) {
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
		commit.Edits, p.approval = append(commit.Edits, marker.Edit()), ""
	}

	var err error
	if planned.id, err = p.draft.Commit(commit); err != nil {
		return err
	}
	p.receipt.commits = append(p.receipt.commits, planned)
	if !rewrite {
		return nil
	}
	f, err := p.folder()
	if err == nil {
		p.marker, err = folder.ReadMarker(f.Dir)
	}
	return err
}

func (p *planner) owner() folder.Owner {
	return folder.Owner{Target: p.config.Name.String(), ClusterID: p.config.ClusterID}
}

func (p *planner) source() message.Source {
	return message.Source{Cluster: p.config.ClusterName, GitTarget: p.config.Name.Name}
}

func resourceOf(edit folder.Edit) message.Resource {
	return message.Resource{
		Group: edit.Type.Group, Version: edit.Type.Version, Resource: edit.Type.Resource,
		Namespace: phrase.Line(edit.Object.Namespace), Name: phrase.Line(edit.Object.Name),
	}
}

func (p *planner) eventOf(edit folder.Edit) message.Event {
	r := resourceOf(edit)
	return message.Event{
		Source: p.source(), Operation: string(edit.Operation), APIVersion: edit.Type.APIVersion(),
		Group: r.Group, Version: r.Version, Resource: r.Resource, Namespace: r.Namespace, Name: r.Name,
	}
}

func (p *planner) groupOf(edits []folder.Edit) message.Group {
	group := message.Group{Source: p.source(), Count: len(edits), Operations: map[string]int{}}
	for _, edit := range edits {
		group.Operations[string(edit.Operation)]++
		group.Resources = append(group.Resources, resourceOf(edit))
	}
	return group
}
