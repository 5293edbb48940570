package history

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

// Clone is the checked-out branch of a Git checkout. It is the Source of its own Branch, whose Folders grow as a search
// comes to folders that have since been removed. A Clone is not safe for concurrent use.
type Clone struct {
	Branch
	Log git.Log

	reader *ChangeReader
	finder *folderFinder
	// plain has, for each folder, the last tree that is known to have no kustomization in it, and kustomized the folders
	// that have had one.
	plain      map[string]git.ID
	kustomized map[string]bool
}

// OpenClone opens the Git checkout that contains dir. Its folders are the mirrored folders at or below dir, including
// those that have since been removed. If there are none, dir itself counts as a mirrored folder. Unless cluster is "",
// only the folders of that cluster count, and Folders is empty if there is none. The caller has to call Close.
func OpenClone(dir, cluster string, sensitive policy.SensitiveTypes) (*Clone, error) {
	at, err := git.Locate(dir)
	if err != nil {
		return nil, err
	}
	c := &Clone{reader: NewChangeReader(sensitive), plain: map[string]git.ID{}, kustomized: map[string]bool{}}
	c.Log, err = at.Log("HEAD")
	if err != nil {
		return nil, err
	}
	tip, err := c.reader.Dir(c.Log, c.Log.Tip())
	if err != nil {
		return nil, err
	}
	c.finder, err = newFolderFinder(c.Log, tip, at.Path, cluster)
	if err != nil {
		return nil, err
	}
	c.Branch = Branch{Name: at.Top, Source: c, Folders: c.finder.selected, CommitURL: func(git.ID) string { return "" }}
	err = c.finder.findFirst()
	if err == nil && len(c.finder.all) == 0 {
		if within, _ := tip.Sub(at.Path); within.ID().IsZero() {
			err = fmt.Errorf("%s is not in the checked-out commit, and no cluster was mirrored there", dir)
		}
		c.finder.set(MirroredFolder{Cluster: filepath.Base(filepath.Join(at.Top, at.Path)), Path: at.Path})
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the search for folders.
func (c *Clone) Close() { c.finder.stop() }

// Targets returns the namespace/name of each GitTarget that is known so far to have written the clone, for whatever cluster.
func (c *Clone) Targets() (targets []string) {
	for _, f := range c.finder.all {
		targets = append(targets, f.Target)
	}
	return targets
}

// FindTarget makes sure that Folders has the folder of a GitTarget with the right cluster, if there is such a folder.
// lastCommit is the target's last commit according to the hub, which saves the search for a target that has long been idle.
func (c *Clone) FindTarget(target string, lastCommit git.ID) error {
	return c.finder.findTarget(target, lastCommit)
}

// Has implements Source.
func (c *Clone) Has(id git.ID) bool { return c.Log.Has(id) }

// Commits implements Source. It leaves out no commit.
func (c *Clone) Commits(scope Scope) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		for commit, err := range screenAhead(c.Log, scope) {
			if err == nil {
				err = c.finder.note(commit.LogCommit)
			}
			changes := func(q Query) ([]FolderChanges, error) { return c.changes(commit, q) }
			if !yield(Commit{DatedCommit: commit.DatedCommit, Changes: changes}, err) || err != nil {
				return
			}
		}
	}
}

// changes implements Commit.Changes.
func (c *Clone) changes(commit *screenedCommit, q Query) (all []FolderChanges, _ error) {
	s := commit.screening()
	if s.err != nil {
		return nil, s.err
	}
	canRuleOut := !q.SelectsAll() && !commit.Partial
	relevance := map[string]folder.Relevance{}
	for i, file := range s.Files {
		path, found, err := c.finder.folderOf(file.Path)
		if err != nil {
			return nil, err
		}
		if found {
			relevance[path] = max(relevance[path], s.relevance[i])
		}
	}
	for path, r := range relevance {
		if canRuleOut && c.rulesOut(commit.LogCommit, s.ChangeList, path, r) {
			continue
		}
		changes, err := c.changesIn(commit.LogCommit, path, q)
		if err != nil {
			return nil, err
		}
		all = append(all, FolderChanges{Path: path, Changes: changes})
	}
	slices.SortFunc(all, func(a, b FolderChanges) int { return strings.Compare(a.Path, b.Path) })
	return all, nil
}

// rulesOut reports whether the files that a commit changes in a folder cannot concern a wanted object.
func (c *Clone) rulesOut(commit git.LogCommit, list git.ChangeList, path string, relevance folder.Relevance) bool {
	i := slices.IndexFunc(list.Dirs, func(dir git.ChangedPath) bool { return dir.Path == path })
	if i < 0 || list.HasMatchIn(path) {
		return false
	}
	isPlain := c.plain[path] == list.Dirs[i].After
	if !isPlain && relevance == folder.RelevantIfKustomized && !c.kustomized[path] {
		whole, err := c.reader.Dir(c.Log, commit.ID)
		if err == nil {
			whole, err = whole.Sub(path)
		}
		isPlain = err == nil && !folder.IsKustomized(whole)
		c.kustomized[path] = !isPlain
	}
	// The commit removes no kustomization, so a plain folder has been plain before.
	if isPlain {
		c.plain[path] = list.Dirs[i].Before
	}
	return relevance == folder.Irrelevant || relevance == folder.RelevantIfKustomized && isPlain
}

// changesIn returns the changes in one folder that a query selects by its Filter and by Exposed, with diffs if it asks for them.
func (c *Clone) changesIn(commit git.LogCommit, path string, q Query) ([]ObjectChange, error) {
	changes, err := c.reader.Changes(c.Log, commit, path)
	changes = slices.DeleteFunc(changes, func(change ObjectChange) bool { return !q.Matches(change.Identity()) })
	if err == nil && q.Exposed && len(changes) > 0 {
		changes, err = c.reader.exposing(c.Log, commit, path, changes)
	}
	if err == nil && q.Diffs && len(changes) > 0 {
		changes, err = c.reader.WithDiffs(c.Log, commit.Parent(), commit.ID, path, changes)
	}
	return changes, err
}
