package mirror

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// applyLag is how long after a commit Flux or Argo CD may still be applying the commit before it.
	applyLag = time.Minute
	// newDocumentGrace protects a document that someone has added while the mirror was not watching the branch.
	// For this long after that commit, a missing object counts as not applied yet, and not as deleted.
	newDocumentGrace = time.Hour
)

// gitEditTracker tells why a document differs from its object. If someone has edited the document in Git, the edit is
// kept until the object changes again. If the object has changed on the cluster, the document is overwritten.
//
// The tracker knows the edits that arrived while the mirror was running. For any other difference, the planner searches
// the branch's history. With spec.gitEdits set to Revert, no edit is kept.
type gitEditTracker struct {
	verdicts map[manifest.Identity]editVerdict
	// baselines are for the documents that are edited only in the fields that change. See folder.Folder.KeepsDifferences.
	baselines baselineSet
	// last is what the status said when the mirror started.
	last LastComparison
	// started is when the writer first read the folder.
	started time.Time
	// lastCommit is the commit at which the writer last read or wrote the folder.
	lastCommit git.ID
	// adopting is true if Tideway had never written to the folder when the writer first read it.
	// The documents that were there are then other people's work.
	adopting bool
	// indexWasAhead is true if the index's checkpoint has the edits of a plan that never reached the branch, because an
	// earlier plan has landed in its place. Those edits are missing from the branch although nobody has undone them.
	indexWasAhead bool
}

// editVerdict says whether a document is kept although it differs from one state of its object.
type editVerdict struct {
	// object is the state that the verdict is for. It is nil if the object does not exist.
	object *spoke.Object
	keep   bool
	// unsure is true if the document may have been edited, and only the branch's history can tell.
	unsure bool
	// noticedAt is when the mirror saw the edit arrive. It is zero for a verdict that was reached in another way.
	noticedAt time.Time
}

// keepsAgainst reports whether the verdict keeps an edit against this state of the object.
func (v editVerdict) keepsAgainst(object *spoke.Object) bool {
	return v.keep && v.object != nil && v.object.YAML.Equal(object.YAML)
}

// editDecision is what a resync does about a document that differs from its object.
type editDecision int

const (
	overwriteDocument editDecision = iota
	keepDocument
	// searchHistory keeps the document if someone else has committed to it since the object last changed.
	searchHistory
)

// folderFacts is what gitEditTracker.decide needs to know beside the difference itself.
type folderFacts struct {
	hasMarker, hasPushed bool
	// unobservedSince is when the watch of the object's type stopped seeing events, or zero if no gap is known.
	unobservedSince time.Time
	// created is when the target was created.
	created time.Time
}

// folderFactsOf returns the facts for one of a resync's differences.
func (p *commitPlanner) folderFactsOf(d folder.ResyncChange) folderFacts {
	facts := folderFacts{
		hasMarker: p.marker.Exists(), hasPushed: p.config.HasPushed, created: p.config.Created,
		unobservedSince: p.resync.lists[d.Type.GroupResource()].unobservedSince,
	}
	// A target that continues another target's folder learns of its gap from the branch, after its watches have started.
	if gaps := p.config.Gaps.Gaps(); facts.unobservedSince.IsZero() && len(gaps) == 1 && time.Since(p.edits.started) < migrationDelay {
		if from := gaps[0].From.Time; from.Before(p.config.Created) {
			facts.unobservedSince = from
		}
	}
	return facts
}

// decide says what a resync does about a difference, as far as that can be said without the branch's history.
func (g *gitEditTracker) decide(d folder.ResyncChange, facts folderFacts) editDecision {
	switch verdict := g.verdicts[d.Identity()]; {
	case verdict.unsure:
		return searchHistory
	case verdict.object != nil:
		// An edit is kept only for as long as the object stays as it was.
		return keepIf(verdict.keepsAgainst(d.Object))
	case d.SeenAt.After(g.started):
		// The mirror has seen the object change, and has seen no edit since.
		return overwriteDocument
	case !g.adopting && facts.hasMarker:
		return searchHistory
	case !g.adopting && facts.hasPushed:
		// The marker is gone, so the branch has lost what Tideway wrote.
		return overwriteDocument
	case d.Operation == spoke.Create && verdict.keep:
		// The object has no document, and the mirror has seen someone change that document while the object was not known.
		return searchHistory
	case d.Operation == spoke.Create:
		return overwriteDocument
	case facts.hasMarker && !d.HandWritten:
		return searchHistory
	default:
		// An adopted document is kept, unless its object has changed during a gap that began after the adoption.
		gap := facts.unobservedSince
		return keepIf(gap.Before(g.started) || d.Object.ChangedAt.Before(gap.Truncate(time.Second)))
	}
}

func keepIf(keep bool) editDecision {
	if keep {
		return keepDocument
	}
	return overwriteDocument
}

// keepsEdits reports whether the target keeps other people's edits at all.
func (p *commitPlanner) keepsEdits() bool { return p.config.GitEdits != v1alpha1.GitEditsRevert }

// recordGitEdits tells the tracker which documents have changed on the branch since the last plan.
func (p *commitPlanner) recordGitEdits(documents []manifest.Identity) error {
	g := p.edits
	now := time.Now()
	if g.started.IsZero() {
		g.started = now
		g.adopting = !p.marker.Exists() && !p.config.HasPushed
		// At the first read every document is new to the index, which says nothing about edits.
		documents = nil
	}
	if g.verdicts == nil || !p.keepsEdits() {
		g.verdicts = map[manifest.Identity]editVerdict{}
		g.baselines = baselineSet{}
	}
	g.baselines.beginPlan()

	// A document also changes when the branch is rewound, or when another replica pushes. Neither is someone's edit.
	areEdits := true
	if len(documents) > 0 && p.keepsEdits() && !g.lastCommit.IsZero() {
		var err error
		areEdits, err = p.onlyOthersCommitted()
		if err != nil {
			return err
		}
	}
	g.lastCommit = p.push.Base()
	if !areEdits && p.config.HasPushed {
		g.adopting = false
	}
	unsure := g.indexWasAhead
	g.indexWasAhead = false

	for _, document := range p.index.WithVariableUsers(documents) {
		// A document may describe no live object, or several: it may lack a namespace, or have a pattern for a name.
		objects := map[manifest.Identity]*spoke.Object{document: nil}
		for _, item := range p.live.CoveredBy(document) {
			objects[item.Identity()] = item.Object
			if !areEdits && (g.baselines.of(item.Identity()) != nil || !item.SeenAt.After(g.started)) {
				// The branch may have lost any edit that Tideway has made.
				g.baselines.set(item.Identity(), &baseline{since: p.config.Created})
			}
		}
		for id, object := range objects {
			switch {
			case !areEdits || !p.keepsEdits():
				delete(g.verdicts, id)
			case unsure:
				g.verdicts[id] = editVerdict{unsure: true, noticedAt: now}
			default:
				g.verdicts[id] = editVerdict{object: object, keep: true, noticedAt: now}
			}
		}
	}
	return nil
}

// dropOverriddenChanges returns the changes to plan for a window. If someone has edited a document in Git after its object's change,
// the change is left out. A document that keeps its differences still gets the changed fields that the edit has not touched.
func (p *commitPlanner) dropOverriddenChanges(changes []queuedChange) ([]folder.Change, error) {
	verdicts := p.edits.verdicts
	changedAt := map[manifest.Identity]editCutoff{}
	for _, c := range changes {
		at := c.lastSeen
		if c.Object.FromGit() && c.Operation != spoke.Delete {
			// A GitOps controller has applied a commit, which may be older than an edit that has arrived meanwhile.
			at = at.Add(-applyLag)
		}
		if verdicts[c.Identity()].noticedAt.After(at) {
			changedAt[c.Identity()] = editCutoff{after: at}
		}
	}
	edited, err := p.editedAfter(changedAt)
	if err != nil {
		return nil, err
	}
	f, err := p.currentFolder()
	if err != nil {
		return nil, err
	}

	var remaining []folder.Change
	for _, c := range changes {
		id := c.Identity()
		change := c.Change
		isOverridden := edited.Has(id)
		switch keeps, marked := f.KeepsDifferences(c.LiveObject); {
		case c.byApplier && p.keepsEdits() && f.LacksDocumentOf(c.LiveObject):
			// Flux or Argo CD has applied an older commit, which still had the document.
			isOverridden = true
		case !keeps || !p.keepsEdits():
			change.Before, change.Extent = nil, folder.Extent{}
		case c.Operation == spoke.Delete:
			// Flux or Argo CD prunes an object for a commit that lacks its document, and the tip has the document.
			isOverridden = isOverridden || f.IsApplied() && c.actor == commitmsg.ActorDelivered && c.Object.FromGit()
		default:
			change = p.limitEvent(c, marked, f.IsApplied())
			change.Yields = isOverridden
		}
		if change.Yields && change.Before != nil {
			remaining = append(remaining, change)
			continue
		}
		// A change of the recovery record alone is no change of the object, and so does not end an edit.
		isStillKept := change.Before == nil && c.Operation == spoke.Update && verdicts[id].keepsAgainst(c.Object) && c.SeenAt.Before(c.firstSeen)
		if !isOverridden && !isStillKept {
			delete(verdicts, id)
			remaining = append(remaining, change)
			continue
		}
		// The edit is now kept against the object's new state, and a resync counts the object as diverged.
		verdict := verdicts[id]
		verdict.object, verdict.keep, verdict.unsure = c.Object, true, false
		if c.Operation == spoke.Delete {
			verdict.object = nil
		}
		verdicts[id] = verdict
		p.result.needsResync = true
	}
	return remaining, nil
}

// keptEdits returns the objects among a resync's findings whose documents stay as someone has left them in Git.
// It also limits each of findings.Changes to the fields that have changed, where the document keeps its other differences.
func (p *commitPlanner) keptEdits(findings folder.ResyncPlan) (sets.Set[manifest.Identity], error) {
	g := p.edits
	if !p.keepsEdits() {
		return sets.New[manifest.Identity](), nil
	}
	p.forgetBaselines(findings)
	kept, wholeChanges, err := p.limitFindings(findings.Changes)
	if err != nil {
		return nil, err
	}

	// searched has the objects that need the history, each with the time after which a commit counts as an edit.
	searched := map[manifest.Identity]editCutoff{}
	for _, d := range wholeChanges {
		if decision := g.decide(d, p.folderFactsOf(d)); decision == keepDocument {
			kept.Insert(d.Identity())
		} else if decision == searchHistory {
			// A wrong date must not keep a change of the cluster out of the record.
			searched[d.Identity()] = editCutoff{after: d.Object.ChangedAt, needsProof: true}
		}
	}
	for _, c := range findings.InferredDeletes {
		if verdict := g.verdicts[c.Identity()]; verdict.keep && verdict.object == nil {
			kept.Insert(c.Identity())
		} else if p.marker.Exists() && !g.adopting {
			searched[c.Identity()] = editCutoff{after: time.Now().Add(-newDocumentGrace)}
		}
	}
	edited, err := p.editedAfter(searched)
	if err != nil {
		return nil, err
	}
	kept = kept.Union(edited)

	// Forget the verdicts that no later plan can need.
	before := g.verdicts
	g.verdicts = map[manifest.Identity]editVerdict{}
	for id, verdict := range before {
		mayBeApplying := time.Since(verdict.noticedAt) < applyLag
		awaitsObject := verdict.object == nil && verdict.keep && p.index.Describes(id)
		if kept.Has(id) || p.resync.Queued.Has(id) || mayBeApplying || awaitsObject {
			g.verdicts[id] = verdict
		}
	}
	// Remember the new verdicts, so that the next resync does not search the history for the same differences.
	for _, d := range wholeChanges {
		id := d.Identity()
		if _, wasSearched := searched[id]; wasSearched || kept.Has(id) {
			g.verdicts[id] = editVerdict{object: d.Object, keep: kept.Has(id), noticedAt: before[id].noticedAt}
		}
	}
	return kept, nil
}
