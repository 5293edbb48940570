package mirror

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// branchWriter is a target's git.Writer. It turns a copy of what is due into commits, outside the target's mutex.
type branchWriter struct {
	target *target
	path   string
	index  *folder.Index
	edits  gitEditTracker
	// known is the folder as the last push left it. Any other has been changed by someone else.
	known git.ID
	// unconfirmed is the last plan, until the worker says that it was pushed.
	unconfirmed *planResult
	// superseded are the windows of the plans before it, of which a slow host may still take one.
	superseded []*planResult
	aside      hostRefusals
}

// planInput is a copy of what is due.
type planInput struct {
	config    Config
	batches   []closedWindow
	unchecked []*trackedRequest
	// lastEvent numbers the last event in the batches.
	lastEvent uint64
	// plannedBefore is what the queue goes back to if the host certainly did not take this work.
	plannedBefore uint64
	survey        *resyncInput
	wasHeld       bool
	// accounted says that the last survey found an object for every file of ours.
	accounted bool
}

type resyncInput struct {
	folder.Inventory
	number     uint64
	unsurveyed int
	lists      map[schema.GroupResource]listInfo
}

// listInfo is what a snapshot commit says about a type's list.
type listInfo struct {
	revision        string
	unobservedSince time.Time
}

// Plan implements git.Writer.
func (w *branchWriter) Plan(draft *git.Draft) error {
	t := w.target
	t.planning.Lock()
	defer t.planning.Unlock()
	t.mu.Lock()
	cluster := t.config.Cluster
	t.mu.Unlock()

	err := cluster.Guard("planning a commit", func() error { return w.plan(draft) })
	if errors.Is(err, spoke.ErrPanicked) {
		// What the plan was working on may be half changed.
		w.index, w.edits, w.unconfirmed, w.superseded = folder.NewIndex(w.path), gitEditTracker{}, nil, nil
		t.mu.Lock()
		defer t.mu.Unlock()
		t.retryTimer.start(firstRetry)
	}
	return err
}

func (w *branchWriter) plan(draft *git.Draft) error {
	t := w.target
	dir, err := draft.Dir(w.path)
	if err != nil {
		return err
	}
	w.confirm(draft, dir.ID())

	marker, err := folder.ReadMarker(dir)
	if err != nil {
		return err
	}
	repo, err := draft.Dir(".")
	if err != nil {
		return err
	}
	defer w.index.Rest()
	if _, err := w.index.Move(repo); err != nil {
		return err
	}
	changed, rebuilt := w.index.Changed()
	p := commitPlanner{draft: draft, index: w.index, live: t.live, edits: &w.edits, marker: marker, planInput: t.take(dir.ID() != w.known || rebuilt)}
	if err := p.notice(changed); err != nil {
		return err
	}
	w.index.Checkpoint()
	p.aside = w.aside.since(p.config.RequestedAt)
	w.unconfirmed, err = p.plan()
	return err
}

// confirm looks for a push whose reply was lost. Planning it again would replay its history, deletes included.
func (w *branchWriter) confirm(draft *git.Draft, dir git.ID) {
	plans := slices.DeleteFunc(append([]*planResult{w.unconfirmed}, w.superseded...), func(r *planResult) bool { return r == nil || len(r.commits) == 0 })
	// Behind very many commits of others, a push shows only in the folder.
	i := slices.IndexFunc(plans, func(r *planResult) bool { return draft.Landed(r.head) || r.after == dir && dir != w.known })
	// If its end has been rewound since, a survey repairs that. Plans can start alike, and the oldest claims the least.
	for j := len(plans) - 1; i < 0 && j >= 0; j-- {
		if draft.Landed(plans[j].commits[0].id) {
			i = j
		}
	}
	if last := w.unconfirmed; i >= 0 {
		w.unconfirmed = plans[i]
		w.Pushed()
	} else if last != nil && len(last.commits) > 0 && len(last.batches) > 0 {
		w.superseded = slices.Insert(w.superseded[:min(len(w.superseded), git.MaxUnanswered-2)], 0, last.windowsOnly())
	}
	w.unconfirmed = nil
}

// Pushed implements git.Writer.
func (w *branchWriter) Pushed() {
	w.known, w.edits.commit = w.unconfirmed.after, w.unconfirmed.head
	w.index.Checkpoint()
	w.aside.prune(w.unconfirmed)
	w.target.settle(w.unconfirmed)
	w.unconfirmed, w.superseded = nil, nil
	if due, ok := w.aside.nextRetry(); ok {
		w.target.mu.Lock()
		defer w.target.mu.Unlock()
		w.target.retryTimer.reset(max(time.Until(due), surveyPatience))
	}
}

// Refused implements git.Writer.
func (w *branchWriter) Refused(change git.Change, words string, named bool) {
	w.aside.add(change, words, named)
}

// Failed implements git.Writer.
func (w *branchWriter) Failed(err error) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if git.AsHostError(err).Rejected && w.unconfirmed != nil {
		t.queue.planned = w.unconfirmed.plannedBefore
	}
	failure := &problem.Problem{Reason: v1alpha1.PushFailedReason, Message: err.Error()}
	if git.AsHostError(err).Protected {
		failure.Reason = v1alpha1.BranchProtectedReason
		if w.aside.pardon() {
			t.requestSurvey()
		}
	} else if folder.IsUnusable(err) {
		failure = problem.New(v1alpha1.UnsupportedContentReason, "%v, or choose another path", err)
	}
	t.ledger.contacted, t.ledger.failure = true, failure
	t.changed()
}

// take copies what is due. A folder that someone else has changed is surveyed again.
func (t *target) take(folderChanged bool) planInput {
	t.mu.Lock()
	defer t.mu.Unlock()
	if folderChanged {
		t.requestSurvey()
	}
	w := planInput{config: t.config, wasHeld: t.ledger.wasHeld, accounted: t.ledger.accounted && t.surveys.done == t.surveys.wanted}
	w.config.HasPushed = w.config.HasPushed || !t.ledger.lastCommit.IsZero()
	if t.config.Paused {
		return w
	}
	w.plannedBefore = t.queue.planned
	w.batches, w.lastEvent = t.queue.due()
	for _, r := range t.requests {
		if r.stage == unchecked {
			w.unchecked = append(w.unchecked, r)
		}
	}
	if t.surveys.due == t.surveys.done || t.config.Cluster == nil {
		return w
	}
	w.survey = &resyncInput{
		Inventory:  folder.Inventory{Busy: sets.KeySet(t.unattributed.lines), Unselected: sets.New[manifest.Identity](), Undecided: t.config.Undecided},
		number:     t.surveys.wanted,
		unsurveyed: t.unsurveyed,
		lists:      map[schema.GroupResource]listInfo{},
	}
	for _, open := range t.queue.open {
		maps.Copy(w.survey.Busy, sets.KeySet(open.changes))
	}
	for _, watch := range t.watches {
		w.survey.Coverage = append(w.survey.Coverage, folder.Coverage{Route: watch.route, Complete: watch.state.Live})
		w.survey.lists[watch.route.Type.GroupResource()] = listInfo{revision: watch.revision, unobservedSince: watch.gap}
		for _, names := range watch.items {
			for _, item := range names {
				if item.Operations != 0 {
					w.survey.Items = append(w.survey.Items, item)
				} else {
					w.survey.Unselected.Insert(item.Identity())
				}
			}
		}
	}
	w.survey.Deleted = t.undeleted()
	return w
}

// undeleted returns the deletes that were seen and refused, where the object is known to be still gone.
func (t *target) undeleted() (items []*folder.Item) {
	for id, refused := range t.ledger.refused {
		if item := refused.deleted; item != nil && t.awaits(item) && !t.busy(id) {
			if w := t.watchOfKind(id.GroupKind); w != nil && w.state.Live.Has(id.Namespace) {
				items = append(items, item)
			}
		}
	}
	return items
}

// awaits reports whether the delete of an object is still to be mirrored.
func (t *target) awaits(deleted *folder.Item) bool {
	w, route := t.watchOfKind(deleted.Type.GroupKind()), t.config.View.Route(*deleted.Type)
	return (w == nil || w.items[deleted.Object.Namespace][deleted.Object.Name] == nil) &&
		(route.Selects(deleted.Object) | route.Tracks(deleted.Object)).Has(spoke.Delete)
}
