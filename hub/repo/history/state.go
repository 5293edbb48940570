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
	// proposed holds the settled objects whose last change has waited in a pull request.
	proposed := sets.New[manifest.Identity]()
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
			switch isDone := !span.last.After(at); {
			case isDone && !settled.Has(id) && (commit.Proposed || commit.mergesProposals):
				settled.Insert(id)
				proposed.Insert(id)
			case isDone:
				settled.Insert(id)
			case proposed.Has(id):
				// The pull request was merged on top of this later change, so no commit has the one without the other.
				settled.Delete(id)
				proposed.Delete(id)
				uncertain.Insert(id)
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
func commitsAround(log git.Log, reader *ChangeReader, f MirroredFolder, at, now time.Time) (_ []*parsedCommit, since hindsight, _ error) {
	b := Branch{Folders: map[string]MirroredFolder{f.Path: f}}
	since.targets = sets.New[string]()
	var h horizon
	selection := stateCommits{log: log, reader: reader, path: f.Path, at: at}
	for dated, err := range log.DatedCommits(now) {
		if err != nil || dated.Mainline {
			if err := selection.decide(); err != nil {
				return nil, since, err
			}
		}
		if errors.Is(err, git.ErrNotFetched) && selection.hasStart && !h.oldest.After(at) {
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
		selection.add(commit)
		if selection.hasStart && h.reached(at) {
			break
		}
	}
	if err := selection.decide(); err != nil {
		return nil, since, err
	}
	if !selection.hasStart {
		return nil, since, fmt.Errorf("the first commit is of %s, which is later than %s", moment.Format(selection.oldest), moment.Format(at))
	}
	return selection.commits, since, nil
}

// stateCommits collects the commits of the mainline that decide the state of a folder at a time.
type stateCommits struct {
	log    git.Log
	reader *ChangeReader
	path   string
	at     time.Time

	commits []*parsedCommit
	// hasStart is true once a commit has a change that was done by the time. oldest is the first change of the oldest commit.
	hasStart bool
	oldest   time.Time
	// undecided is the commit of the mainline that was added last, and broughtIn has the commits that were added after it.
	undecided *parsedCommit
	broughtIn []*parsedCommit
}

// add takes the next older commit. decide has to be called before each commit of the mainline, and at the end.
func (s *stateCommits) add(commit *parsedCommit) {
	if commit.Mainline {
		s.undecided = commit
	} else if s.undecided != nil && s.undecided.Latest.After(s.at) {
		s.broughtIn = append(s.broughtIn, commit)
	}
}

func (s *stateCommits) decide() error {
	commit, broughtIn := s.undecided, s.broughtIn
	s.undecided, s.broughtIn = nil, nil
	if commit == nil {
		return nil
	}
	if err := commit.takeTimesOf(broughtIn, s.log, s.reader, s.path); errors.Is(err, git.ErrNotFetched) {
		return errShallowClone
	} else if err != nil {
		return err
	}
	bounds := commit.bounds()
	s.oldest = bounds.firstDone
	s.hasStart = s.hasStart || !bounds.firstDone.After(s.at)
	if s.hasStart || !bounds.firstBegun.After(s.at) {
		s.commits = append(s.commits, commit)
	}
	return nil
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
