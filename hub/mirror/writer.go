package mirror

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/internal/problem"
)

// writer is a target's git.Writer. It turns a copy of what is due into commits, outside the target's mutex.
type writer struct {
	target *target
	memo   folder.Memo
	// known is the folder as the last push left it. Any other has been changed by someone else.
	known git.ID
	// unconfirmed is the last plan, until the worker says that it was pushed.
	unconfirmed *receipt
}

// work is a copy of what is due.
type work struct {
	config  Config
	batches []batch
	// lastEvent numbers the last event in the batches.
	lastEvent uint64
	survey    *surveyWork
	wasHeld   bool
	// accounted says that the last survey found an object for every file of ours.
	accounted bool
}

type surveyWork struct {
	folder.Inventory
	number     uint64
	unsurveyed int
	lists      map[schema.GroupResource]listing
}

// listing is what a snapshot commit says about a type's list.
type listing struct {
	revision        string
	unobservedSince time.Time
}

// Plan implements git.Writer.
func (w *writer) Plan(draft *git.Draft) error {
	t := w.target
	t.planning.Lock()
	defer t.planning.Unlock()

	t.mu.Lock()
	path := t.config.Path
	t.mu.Unlock()
	dir, err := draft.Dir(path)
	if err != nil {
		return err
	}
	// A push whose reply was lost shows in the folder. Planning it again would replay its history.
	if last := w.unconfirmed; last != nil && len(last.commits) > 0 && last.after == dir.ID() && last.after != w.known {
		w.Pushed()
	}
	w.unconfirmed = nil

	marker, err := folder.ReadMarker(dir)
	if err != nil {
		return err
	}
	p := planner{draft: draft, memo: &w.memo, marker: marker, work: t.take(dir.ID() != w.known)}
	w.unconfirmed, err = p.plan()
	return err
}

// Pushed implements git.Writer.
func (w *writer) Pushed() {
	w.known = w.unconfirmed.after
	w.target.settle(w.unconfirmed)
	w.unconfirmed = nil
}

// Failed implements git.Writer.
func (w *writer) Failed(err error) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if obstacle, ok := errors.AsType[*git.ObstructedError](err); ok {
		err = problem.New(v1alpha1.UnsupportedContentReason, "%v; move it away, or choose another path", obstacle)
	}
	t.ledger.contacted, t.ledger.failure = true, problem.From(err, v1alpha1.PushFailedReason)
	t.changed()
}

// take copies what is due. A folder that someone else has changed is surveyed again.
func (t *target) take(folderChanged bool) work {
	t.mu.Lock()
	defer t.mu.Unlock()
	if folderChanged {
		t.requestSurvey()
	}
	w := work{config: t.config, wasHeld: t.ledger.wasHeld, accounted: t.ledger.accounted && t.surveys.done == t.surveys.wanted}
	if t.config.Paused {
		return w
	}
	w.batches, w.lastEvent = t.queue.due()
	if t.surveys.due == t.surveys.done || t.config.Cluster == nil {
		return w
	}
	w.survey = &surveyWork{
		Inventory:  folder.Inventory{Busy: t.queue.busy(), Undecided: t.config.Undecided},
		number:     t.surveys.wanted,
		unsurveyed: t.unsurveyed,
		lists:      map[schema.GroupResource]listing{},
	}
	for _, watch := range t.watches {
		w.survey.Coverage = append(w.survey.Coverage, folder.Coverage{Route: watch.route, Complete: watch.state.Live})
		w.survey.lists[watch.route.Type.GroupResource()] = listing{revision: watch.revision, unobservedSince: watch.gap}
		for _, names := range watch.items {
			w.survey.Items = slices.AppendSeq(w.survey.Items, maps.Values(names))
		}
	}
	return w
}
