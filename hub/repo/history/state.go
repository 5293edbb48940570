package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// State says where to find each object of a folder as it was at one time. No single commit need have that state,
// because a commit can have changes on both sides of the time, and commits are not in the order of their changes.
type State struct {
	// Commit is the latest commit with a change by that time, and ChangedAt is when its last such change was made.
	Commit    git.LogCommit
	ChangedAt time.Time
	// Earlier has the objects that Commit has in a later state, each with an earlier version of the folder to read it from.
	// An object that its version lacks did not exist yet.
	Earlier map[manifest.Identity]folder.Manifests
	// Uncertain holds the objects with a change that may have begun by that time, but was not done. The State leaves that change out.
	Uncertain []manifest.Identity
	// Gaps holds the gaps in which the time lies.
	Gaps []Gap
	// Unconfirmed is true if the folder's target has made no commit since that time. The time may then lie in a gap that
	// no commit names yet, and changes from before it may not have been pushed.
	Unconfirmed bool
}

var errShallowClone = errors.New("the checkout does not reach back that far: run git fetch --unshallow")

// StateAt works out the state of the folder at path, at a time. path may also be a part of a mirrored folder.
func StateAt(log git.Log, path string, at, now time.Time) (State, error) {
	reader := NewChangeReader(nil)
	tip, err := reader.Dir(log, log.Tip())
	if err != nil {
		return State{}, err
	}
	f := MirroredFolder{Cluster: "the cluster", Target: targetOf(tip, path), Path: path}
	log = log.Following(f.Target)
	commits, since, err := commitsAround(log, reader, f, at, now)
	if err != nil {
		return State{}, err
	}
	start := slices.IndexFunc(commits, func(c *parsedCommit) bool { return !c.bounds().firstDone.After(at) })
	state := State{
		Commit: commits[start].LogCommit, ChangedAt: commits[start].lastChangeBy(at), Earlier: map[manifest.Identity]folder.Manifests{},
		Gaps:        slices.DeleteFunc(joinGaps(since.gaps), func(g Gap) bool { return at.Before(g.From) || !at.Before(g.To) }),
		Unconfirmed: f.Target != "" && f.Target != folder.ExportTarget && !since.targets.Has(f.Target),
	}

	// settled holds the objects whose last change by that time has been found.
	settled, uncertain := sets.New[manifest.Identity](), sets.New[manifest.Identity]()
	for i, commit := range commits[:1+lastIndexAfter(commits, at)] {
		changed, err := reader.changedDocuments(log, commit.LogCommit, path)
		if errors.Is(err, git.ErrNotFetched) {
			err = errShallowClone
		}
		if err != nil {
			return State{}, err
		}
		var earlier []manifest.Identity
		for _, id := range changed {
			span := commit.timeOf(id)
			if !span.last.After(at) {
				settled.Insert(id)
			}
			if !settled.Has(id) && !span.first.After(at) {
				uncertain.Insert(id)
			}
			if !settled.Has(id) && i >= start {
				earlier = append(earlier, id)
			}
		}
		if len(earlier) == 0 {
			continue
		}
		before, err := reader.folderBefore(log, commit.LogCommit, path)
		if err != nil {
			return State{}, err
		}
		for _, id := range earlier {
			state.Earlier[id] = before
		}
	}
	state.Uncertain = uncertain.UnsortedList()
	slices.SortFunc(state.Uncertain, manifest.Identity.Compare)
	return state, nil
}

// targetOf returns the target that the marker of the folder at or above path names, or "".
func targetOf(repo git.Dir, path string) string {
	for _, above := range policy.Ancestors(path) {
		dir, err := repo.Sub(above)
		if err != nil {
			continue
		}
		if marker, _ := folder.ReadMarker(dir); marker.Exists() {
			return marker.Target
		}
	}
	return ""
}

// hindsight is what the commits after a time say about that time.
type hindsight struct {
	gaps []Gap
	// targets holds the targets that have made a commit since then.
	targets sets.Set[string]
}

// commitsAround returns the commits of the mainline that decide the state at a time, newest first.
// At least one of the commits has a change that was done by that time.
func commitsAround(log git.Log, reader *ChangeReader, f MirroredFolder, at, now time.Time) (commits []*parsedCommit, since hindsight, _ error) {
	b := Branch{Folders: map[string]MirroredFolder{f.Path: f}}
	since.targets = sets.New[string]()
	var h horizon
	var oldest time.Time
	hasStart := false
	for dated, err := range log.DatedCommits(now) {
		if errors.Is(err, git.ErrNotFetched) && hasStart && !h.oldest.After(at) {
			break
		}
		if errors.Is(err, git.ErrNotFetched) || dated.Partial && dated.Latest.After(at) {
			return nil, since, errShallowClone
		}
		if err != nil {
			return nil, since, err
		}
		commit := parseCommit(Commit{DatedCommit: dated, Changes: func(Query) ([]FolderChanges, error) {
			// Only gapsOf calls this function, and it needs nothing but the path.
			change, err := reader.Difference(log, dated.LogCommit)
			if err != nil || !slices.ContainsFunc(change.Paths(), func(file string) bool { return isBelow(file, f.Path) }) {
				return nil, err
			}
			return []FolderChanges{{Path: f.Path}}, nil
		}})
		h.add(commit)
		since.gaps = append(since.gaps, b.gapsOf(commit)...)
		if !commit.Committed.Before(at) {
			since.targets.Insert(commit.trailers.Target)
		}
		if bounds := commit.bounds(); commit.Mainline {
			oldest = bounds.firstDone
			hasStart = hasStart || !bounds.firstDone.After(at)
			if hasStart || !bounds.firstBegun.After(at) {
				commits = append(commits, commit)
			}
		}
		if hasStart && h.reached(at) {
			break
		}
	}
	if !hasStart {
		return nil, since, fmt.Errorf("the first commit is of %s, which is later than %s", moment.Format(oldest), moment.Format(at))
	}
	return commits, since, nil
}

// lastIndexAfter returns the index of the oldest commit that may have a change after a time, or -1.
func lastIndexAfter(commits []*parsedCommit, at time.Time) int {
	for i, commit := range slices.Backward(commits) {
		if commit.bounds().lastDone.After(at) {
			return i
		}
	}
	return -1
}

// lastChangeBy returns the time of the commit's last change that was done by a time.
func (c *parsedCommit) lastChangeBy(at time.Time) (last time.Time) {
	if done := c.defaultTime().last; !done.After(at) {
		last = done
	}
	for _, change := range c.trailers.Changes {
		if !change.Last.After(at) {
			last = moment.Later(last, change.Last.UTC())
		}
	}
	return last
}

// Warnings says what is not known about the state. It names only the uncertain objects that selected accepts.
func (s State) Warnings(selected func(manifest.Identity) bool) (warnings []string) {
	if len(s.Gaps) > 0 {
		warnings = append(warnings, "that time lies in a gap, so any object may have had a state that is not in the record: the hub did not see "+
			list(s.Gaps))
	}
	uncertain := slices.DeleteFunc(slices.Clone(s.Uncertain), func(id manifest.Identity) bool { return !selected(id) })
	if len(uncertain) > 0 {
		warnings = append(warnings, fmt.Sprintf("the state of %s at that time is not known, so the last known state before it is used: %s",
			phrase.Count(len(uncertain), "object"), phrase.Line(list(uncertain))))
	}
	return warnings
}
