package mirror

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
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
	// applyLag is how long after a commit Flux or Argo CD may still be applying the one before.
	applyLag = time.Minute
	// arrivalTime is how long a document that was not seen to be added is given for its object to appear.
	arrivalTime = time.Hour
)

// gitEditTracker tells the documents that someone has changed in Git from those that the cluster has left behind.
// What it has not seen happen, it works out from the history.
type gitEditTracker struct {
	verdicts map[manifest.Identity]editVerdict
	// started is when the folder was first read, and commit where it was last read or written.
	started time.Time
	commit  git.ID
	// adopting is true if Tideway had not written to the folder by then.
	adopting bool
}

// editVerdict says whether a document stands against one state of its object.
type editVerdict struct {
	// object is nil if there is none.
	object *spoke.Object
	stands bool
	// noticed is zero unless the edit was seen to arrive.
	noticed time.Time
}

func (p *commitPlanner) keeps() bool { return p.config.GitEdits != v1alpha1.GitEditsRevert }

// notice records the documents that have changed since the last plan.
func (p *commitPlanner) notice(changed []manifest.Identity) error {
	g, now := p.edits, time.Now()
	if g.started.IsZero() {
		g.started, g.adopting, changed = now, !p.marker.Exists() && !p.config.HasPushed, nil
	}
	if g.verdicts == nil || !p.keeps() {
		g.verdicts = map[manifest.Identity]editVerdict{}
	}
	grown := true
	if len(changed) > 0 && p.keeps() && !g.commit.IsZero() {
		var err error
		grown, err = p.grownByOthers()
		if err != nil {
			return err
		}
	}
	g.commit, g.adopting = p.draft.Base(), g.adopting && (grown || !p.config.HasPushed)
	for _, id := range changed {
		objects := map[manifest.Identity]*spoke.Object{id: nil}
		for _, item := range p.live.CoveredBy(id) {
			objects[item.Identity()] = item.Object
		}
		for id, object := range objects {
			g.verdicts[id] = (editVerdict{object: object, stands: true, noticed: now})
			if !grown || !p.keeps() {
				delete(g.verdicts, id)
			}
		}
	}
	return nil
}

// grownByOthers reports whether the branch has only gained commits, and none that another replica has made for this
// target just before it let go.
func (p *commitPlanner) grownByOthers() (bool, error) {
	if grown, err := p.draft.Follows(p.edits.commit); err != nil || !grown {
		return false, err
	}
	for commit, err := range p.draft.History() {
		if err != nil || commit.ID == p.edits.commit || commit.Time.Before(p.edits.started.Add(-applyLag)) {
			return true, err
		}
		if commitmsg.IsOurs(commit.Message) && strings.Contains(commit.Message, "\nTideway-Target: "+p.config.Name.String()+"\n") {
			return false, nil
		}
	}
	return true, nil
}

// overtaken returns a window's changes less those that someone's edit in Git is newer than.
func (p *commitPlanner) overtaken(changes []queuedChange) ([]folder.Change, error) {
	since := map[manifest.Identity]time.Time{}
	for _, c := range changes {
		happened := c.lastSeen
		if c.Object.FromGit() && c.Operation != spoke.Delete {
			happened = happened.Add(-applyLag)
		}
		if p.edits.verdicts[c.Identity()].noticed.After(happened) {
			since[c.Identity()] = happened
		}
	}
	edited, err := p.editedSince(since)
	var rest []folder.Change
	for _, c := range changes {
		if !edited.Has(c.Identity()) {
			delete(p.edits.verdicts, c.Identity())
			rest = append(rest, c.Change)
			continue
		}
		v := p.edits.verdicts[c.Identity()]
		v.object = c.Object
		if c.Operation == spoke.Delete {
			v.object = nil
		}
		p.edits.verdicts[c.Identity()], p.receipt.recount = v, true
	}
	return rest, err
}

// standing returns the objects of a survey whose documents stay as someone has left them.
func (p *commitPlanner) standing(findings folder.Findings) (sets.Set[manifest.Identity], error) {
	g, stands := p.edits, sets.New[manifest.Identity]()
	if !p.keeps() {
		return stands, nil
	}
	since := map[manifest.Identity]time.Time{}
	for _, d := range findings.Differences {
		switch is, known := p.judge(d); {
		case !known:
			since[d.Identity()] = d.Object.Changed
		case is:
			stands.Insert(d.Identity())
		}
	}
	for _, c := range findings.Inferred {
		if v := g.verdicts[c.Identity()]; v.stands && v.object == nil {
			stands.Insert(c.Identity())
		} else if p.marker.Exists() && !g.adopting {
			since[c.Identity()] = time.Now().Add(-arrivalTime)
		}
	}
	edited, err := p.editedSince(since)
	if err != nil {
		return nil, err
	}
	stands = stands.Union(edited)

	// Only the verdicts on documents that still differ are worth keeping.
	before := g.verdicts
	g.verdicts = map[manifest.Identity]editVerdict{}
	for id, v := range before {
		if stands.Has(id) || p.survey.Busy.Has(id) || time.Since(v.noticed) < applyLag || v.object == nil && v.stands && p.index.Describes(id) {
			g.verdicts[id] = v
		}
	}
	for _, d := range findings.Differences {
		if _, searched := since[d.Identity()]; searched || stands.Has(d.Identity()) {
			g.verdicts[d.Identity()] = editVerdict{object: d.Object, stands: stands.Has(d.Identity()), noticed: before[d.Identity()].noticed}
		}
	}
	return stands, nil
}

// judge decides on a difference where that needs no history.
func (p *commitPlanner) judge(d folder.Difference) (stands, known bool) {
	g := p.edits
	gap := p.survey.lists[d.Type.GroupResource()].unobservedSince
	switch v := g.verdicts[d.Identity()]; {
	case v.object != nil:
		return v.stands && bytes.Equal(v.object.YAML, d.Object.YAML), true
	case d.SeenAt.After(g.started):
		return false, true
	case p.marker.Exists() && !g.adopting:
		return false, false
	case !g.adopting && p.config.HasPushed:
		// The branch has lost what Tideway wrote.
		return false, true
	case d.Operation == spoke.Create:
		return false, !v.stands
	case p.marker.Exists() && !d.HandWritten:
		return false, false
	default:
		return gap.Before(g.started) || d.Object.Changed.Before(gap.Truncate(time.Second)), true
	}
}

// editedSince returns the objects whose documents were last changed by someone else, after a time.
func (p *commitPlanner) editedSince(since map[manifest.Identity]time.Time) (edited sets.Set[manifest.Identity], err error) {
	edited = sets.New[manifest.Identity]()
	if len(since) == 0 {
		return edited, nil
	}
	commits, err := foreignPast(p.draft, slices.MinFunc(slices.Collect(maps.Values(since)), time.Time.Compare))
	if err != nil || len(commits) == 0 {
		return edited, err
	}
	open, repo := maps.Clone(since), p.draft.Tip()
	_, err = p.index.Move(repo)
	for i := 0; err == nil && i < len(commits) && len(open) > 0; i++ {
		var (
			reached bool
			touched []manifest.Identity
		)
		repo, reached, err = commits[i].Before(repo)
		if !reached {
			break
		}
		touched, err = p.index.Move(repo)
		for _, id := range covered(touched, open) {
			if !commitmsg.IsOurs(commits[i].Message) && commits[i].Time.After(open[id]) {
				edited.Insert(id)
			}
			delete(open, id)
		}
	}
	// A past in which the folder could not be used is no part of the search.
	if folder.IsUnusable(err) {
		err = nil
	}
	_, restoreErr := p.folder()
	return edited, cmp.Or(err, restoreErr)
}

// foreignPast returns the commits after a time, newest first, down to the oldest that is not Tideway's.
func foreignPast(draft *git.Draft, after time.Time) (commits []git.Past, _ error) {
	foreign := 0
	for commit, err := range draft.History() {
		if err != nil {
			return nil, err
		}
		if !commit.Time.After(after) {
			break
		}
		commits = append(commits, commit)
		if !commitmsg.IsOurs(commit.Message) {
			foreign = len(commits)
		}
	}
	return commits[:foreign], nil
}

// covered returns the objects that some of the documents may describe.
func covered(documents []manifest.Identity, objects map[manifest.Identity]time.Time) []manifest.Identity {
	found := sets.New[manifest.Identity]()
	for _, id := range documents {
		for _, candidate := range []manifest.Identity{id, {GroupKind: id.GroupKind, Name: id.Name}} {
			if _, ok := objects[candidate]; ok {
				found.Insert(candidate)
			}
		}
		if id.Namespace != "" && !id.IsPattern() {
			continue
		}
		for object := range objects {
			if id.Covers(object) {
				found.Insert(object)
			}
		}
	}
	return found.UnsortedList()
}
