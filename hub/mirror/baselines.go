package mirror

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// unnoticedEditMargin is how long before a gap an edit in Git may have arrived without the mirror having noticed it.
const unnoticedEditMargin = time.Hour

// baseline says where the next edit of a document starts, for an object that differs from its document. The differences that
// the object had at its baseline stay, and the changes since then have yet to be written.
type baseline struct {
	// state is the object as it was. If it is nil, since limits the edit. If since is zero too, every difference has to be written.
	state   *spoke.Object
	since   time.Time
	undated bool
}

func baselineOf(c folder.Change) *baseline {
	return &baseline{state: c.Before, since: c.Since, undated: c.Undated}
}

// limit returns a change that starts at the baseline.
func (b *baseline) limit(c folder.Change) folder.Change {
	c.SingleWrite = false
	c.Before, c.Since, c.Undated = b.state, b.since, b.undated
	return c
}

func (b *baseline) isAt(object *spoke.Object) bool {
	return b.state != nil && b.state.YAML.Equal(object.YAML)
}

// baselineSet holds the baselines of a target's objects. An object that matches its document has none.
// A plan moves a baseline only once the plan has been pushed, because a plan that fails is made again.
type baselineSet struct {
	pushed map[manifest.Identity]*baseline
	// planned has the baselines that the latest plan has moved. A nil value removes a baseline.
	planned map[manifest.Identity]*baseline
}

func (s *baselineSet) beginPlan() {
	if s.pushed == nil {
		s.pushed = map[manifest.Identity]*baseline{}
	}
	s.planned = map[manifest.Identity]*baseline{}
}

// confirm records that the latest plan is on the remote.
func (s *baselineSet) confirm() {
	for id, b := range s.planned {
		if b == nil {
			delete(s.pushed, id)
		} else {
			s.pushed[id] = b
		}
	}
	clear(s.planned)
}

// of returns an object's baseline as the plan has left it so far, or nil.
func (s *baselineSet) of(id manifest.Identity) *baseline {
	if b, moved := s.planned[id]; moved {
		return b
	}
	return s.pushed[id]
}

// set gives an object a baseline that holds whether or not the plan is pushed.
func (s *baselineSet) set(id manifest.Identity, b *baseline) {
	if _, moved := s.planned[id]; moved {
		s.planned[id] = b
	} else {
		s.pushed[id] = b
	}
}

// recordBaselines moves the baselines of the objects whose changes a plan has written. A change that was refused or left for later
// keeps its start, so that the object's next change or the next resync includes it.
func (p *commitPlanner) recordBaselines(changes []folder.Change, outcome folder.EditPlan) {
	unwritten := sets.KeySet(p.result.postponed)
	for _, refusal := range outcome.Refused {
		unwritten.Insert(refusal.Identity())
	}
	for _, request := range outcome.ConversionRequests {
		unwritten.Insert(request.Identity())
	}
	diverged := sets.New(outcome.Diverged...)
	baselines := &p.edits.baselines
	for _, c := range changes {
		switch id := c.Identity(); {
		case c.Operation != spoke.Delete && unwritten.Has(id):
			baselines.planned[id] = baselineOf(c)
		case diverged.Has(id):
			baselines.planned[id] = &baseline{state: c.Object}
		case baselines.of(id) != nil:
			baselines.planned[id] = nil
		}
	}
}

// forgetBaselines forgets the baselines of the objects that a resync has found to match their documents, or to be gone with them.
func (p *commitPlanner) forgetBaselines(findings folder.ResyncPlan) {
	baselines := &p.edits.baselines
	differing := sets.New(findings.Skipped...).Union(p.resync.Queued)
	for _, d := range findings.Changes {
		differing.Insert(d.Identity())
	}
	for _, refusal := range findings.Refused {
		differing.Insert(refusal.Identity())
	}
	for _, request := range findings.ConversionRequests {
		differing.Insert(request.Identity())
	}
	for _, id := range slices.Collect(maps.Keys(baselines.pushed)) {
		isOutOfSight := len(p.live.CoveredBy(id)) == 0 && (findings.Incomplete || p.index.Describes(id))
		if !differing.Has(id) && !isOutOfSight {
			baselines.planned[id] = nil
		}
	}
}

// LastComparison is what a GitTarget's status says about the folder, from before the target's mirror started.
type LastComparison struct {
	// diverged and refused have the objects that the status names.
	diverged, refused sets.Set[string]
	// othersMatched is true if every other object that was compared with its document has matched it.
	othersMatched bool
	// readAt is when the status was read.
	readAt time.Time
}

// LastComparisonOf reads a GitTarget's status.
func LastComparisonOf(status v1alpha1.GitTargetStatus, now time.Time) LastComparison {
	last := LastComparison{diverged: sets.New(status.DivergedObjects...), refused: sets.New[string](), readAt: now}
	for _, refused := range status.Refused {
		last.refused.Insert(refusedKey(refused.Group, refused.Resource, refused.Namespace, refused.Name))
	}
	// With these reasons, the counts come from a comparison of the whole folder.
	afterComparison := []string{
		v1alpha1.ObjectsRefusedReason, v1alpha1.ObjectsDivergedReason, v1alpha1.ObjectsSkippedReason, v1alpha1.CredentialsWithheldReason,
		v1alpha1.PullRequestsOpenReason, v1alpha1.PullRequestClosedReason,
	}
	namesAll := int(status.Diverged) == len(status.DivergedObjects) && int(status.RefusedCount) == len(status.Refused)
	// The objects of an open pull request differ from their documents too.
	for _, request := range status.PullRequests {
		last.diverged.Insert(request.Objects...)
		namesAll = namesAll && len(request.Objects) < maxExamples
	}
	for _, condition := range status.Conditions {
		if condition.Type == v1alpha1.CompleteCondition {
			last.othersMatched = namesAll && (condition.Status == metav1.ConditionTrue || slices.Contains(afterComparison, condition.Reason))
		}
	}
	return last
}

func refusedKey(group, resource, namespace, name string) string {
	return group + "/" + resource + "/" + namespace + "/" + name
}

// matchedBefore reports whether an object is known to have matched its document when a gap began.
func (l LastComparison) matchedBefore(gap time.Time, live *folder.LiveObject) bool {
	return l.othersMatched && gap.Before(l.readAt) && !l.wasDiverged(live)
}

func (l LastComparison) wasDiverged(live *folder.LiveObject) bool {
	return l.diverged.Has(phrase.Line(live.Identity().String()))
}

func (l LastComparison) wasRefused(live *folder.LiveObject) bool {
	return l.refused.Has(refusedKey(live.Type.Group, live.Type.Resource, live.Object.Namespace, live.Object.Name))
}

// baselineForResync returns the baseline for a difference that a resync has found in a document that keeps its differences.
// It returns nil if the history of a document that Tideway has created decides, as it does in any other folder.
func (g *gitEditTracker) baselineForResync(d folder.ResyncChange, facts folderFacts) *baseline {
	id := d.Identity()
	known, verdict := g.baselines.of(id), g.verdicts[id]
	gap := facts.unobservedSince
	switch {
	case verdict.unsure && known == nil:
		return nil
	case known != nil && (known.state != nil || !verdict.keep):
		return known
	case verdict.keep && verdict.object != nil:
		return &baseline{state: verdict.object}
	case !d.HandWritten && !g.last.wasDiverged(d.LiveObject):
		return nil
	case d.SeenAt.After(g.started) && !verdict.keep:
		// The object has matched its document, and the mirror has seen it change since.
		return &baseline{}
	case gap.After(g.started):
		return &baseline{since: gap.Truncate(time.Second), undated: !verdict.keep}
	case facts.hasPushed && !facts.hasMarker, g.last.wasRefused(d.LiveObject):
		// Changes that the mirror has seen are missing from the branch.
		return &baseline{since: afterAdoption(facts.created, facts.created)}
	case gap.IsZero():
		// The object is compared with its document for the first time.
		return &baseline{state: d.Object}
	default:
		return &baseline{since: afterAdoption(gap, facts.created), undated: g.last.matchedBefore(gap, d.LiveObject)}
	}
}

// afterAdoption returns the first second from which a write counts as a change in a gap. A write in the second in which the target
// was created may be older than the adoption. A gap from before that second belongs to an earlier target of the folder.
func afterAdoption(gap, created time.Time) time.Time {
	gap = gap.Truncate(time.Second)
	if gap.Before(created) {
		return gap
	}
	return moment.Later(gap, created.Add(time.Second))
}

// limitFindings gives each of a resync's changes its baseline, in place, if the change's document keeps its differences.
// limitFindings returns the objects that have nothing to write, and the findings whose documents are of another kind.
func (p *commitPlanner) limitFindings(changes []folder.ResyncChange) (kept sets.Set[manifest.Identity], others []folder.ResyncChange, _ error) {
	f, err := p.currentFolder()
	if err != nil {
		return nil, nil, err
	}
	g := p.edits
	starts := map[manifest.Identity]*baseline{}
	afterChange, aroundGap := map[manifest.Identity]editCutoff{}, map[manifest.Identity]editCutoff{}
	for _, d := range changes {
		var start *baseline
		if keeps, _ := f.KeepsDifferences(d.LiveObject); keeps {
			start = g.baselineForResync(d, p.folderFactsOf(d))
		}
		if start == nil {
			others = append(others, d)
			continue
		}
		starts[d.Identity()] = start
		if start.undated {
			aroundGap[d.Identity()] = editCutoff{after: moment.Later(start.since.Add(-unnoticedEditMargin), p.config.Created)}
		}
		if !start.since.IsZero() && !d.Object.ChangedAt.Before(start.since) {
			afterChange[d.Identity()] = editCutoff{after: d.Object.ChangedAt, needsProof: true}
		}
	}
	editedAfterChange, err := p.editedAfter(afterChange)
	if err != nil {
		return nil, nil, err
	}
	editedAroundGap, err := p.editedAfter(aroundGap)
	if err != nil {
		return nil, nil, err
	}

	kept = sets.New[manifest.Identity]()
	for i, d := range changes {
		id := d.Identity()
		start := starts[id]
		switch {
		case start == nil:
			continue
		case editedAfterChange.Has(id):
			start = &baseline{state: d.Object}
		case editedAroundGap.Has(id):
			start = &baseline{since: start.since}
		}
		g.baselines.set(id, start)
		if start.isAt(d.Object) {
			kept.Insert(id)
			continue
		}
		changes[i].Change = start.limit(d.Change)
		changes[i].Yields = g.verdicts[id].keepsAgainst(d.Object)
	}
	return kept, others, nil
}

// limitEvent returns the change to plan for an event whose document keeps its differences.
// marked is true if Tideway has created that document.
func (p *commitPlanner) limitEvent(c queuedChange, marked, folderIsApplied bool) folder.Change {
	change := c.Change
	known := p.edits.baselines.of(c.Identity())
	hasUnwritten := known != nil && (c.Before == nil || !known.isAt(c.Before))
	switch {
	case c.byApplier && folderIsApplied && (!hasUnwritten || c.Operation == spoke.Create):
		// The write has applied a commit, so Git has nothing to learn from it.
		change.Before = c.Object
	case c.Operation == spoke.Create:
	case hasUnwritten:
		change = known.limit(change)
	case c.listed && marked && !p.edits.last.wasDiverged(c.LiveObject):
		change.Since = time.Time{}
	case !c.Since.IsZero():
		change.Since = afterAdoption(c.Since, p.config.Created)
	}
	return change
}
