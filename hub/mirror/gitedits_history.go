package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// onlyOthersCommitted reports whether all that has happened to the branch since the last plan is that others have added
// commits. It returns false if the branch was rewound. It also returns false if a new commit is for this same target:
// another replica can push such a commit just before it hands the target over.
func (p *commitPlanner) onlyOthersCommitted() (bool, error) {
	commits, grown, err := p.push.CommitsSince(p.edits.lastCommit)
	isOwn := func(commit git.LogCommit) bool { return commit.IsFor(p.config.Name.String()) }
	return grown && !slices.ContainsFunc(commits, isOwn), err
}

// editCutoff says from when on someone's commit to a document counts as an edit that is kept.
type editCutoff struct {
	after time.Time
	// needsProof decides for a commit with a wrong date, which may have arrived on either side of the cutoff.
	// Such a commit counts unless needsProof is true.
	needsProof bool
}

func (c editCutoff) admits(commit git.DatedCommit) bool {
	if c.needsProof && commit.Earliest.Before(commit.Latest) {
		return !commit.Earliest.Before(c.after)
	}
	return commit.Latest.After(c.after)
}

// editedAfter searches the branch's history. It returns the objects for which the latest commit to the object's document
// is not Tideway's, and is later than the object's cutoff. A merge counts only for what it changes on the branch.
//
// The search moves the index back one commit at a time, and in the end moves it to the pending push's latest commit again.
func (p *commitPlanner) editedAfter(cutoffs map[manifest.Identity]editCutoff) (sets.Set[manifest.Identity], error) {
	edited := sets.New[manifest.Identity]()
	if len(cutoffs) == 0 {
		return edited, nil
	}
	earliest := slices.MinFunc(slices.Collect(maps.Values(cutoffs)), func(a, b editCutoff) int { return a.after.Compare(b.after) })
	commits, err := p.commitsBackToOldestEdit(earliest.after)
	if err != nil || len(commits) == 0 {
		return edited, err
	}

	undecided := maps.Clone(cutoffs)
	repo := p.push.BaseDir()
	_, err = p.index.Update(repo)
	for _, commit := range commits {
		if err != nil || len(undecided) == 0 {
			break
		}
		var reached bool
		repo, reached, err = commit.Before(repo)
		if !reached {
			break
		}
		var touched []manifest.Identity
		touched, err = p.index.Update(repo)
		for _, id := range objectsDescribedBy(p.index.WithVariableUsers(touched), undecided) {
			if !commit.ByTideway && undecided[id].admits(commit.DatedCommit) {
				edited.Insert(id)
			}
			delete(undecided, id)
		}
	}
	// An old commit at which the folder could not be used ends the search, but is no failure of the plan.
	if folder.IsUnusable(err) {
		err = nil
	}
	_, restoreErr := p.currentFolder()
	return edited, cmp.Or(err, restoreErr)
}

// commitsBackToOldestEdit returns the branch's commits after a time, newest first.
// The list ends with the oldest of those commits that Tideway has not made, and is empty if Tideway has made them all.
func (p *commitPlanner) commitsBackToOldestEdit(after time.Time) ([]git.PastCommit, error) {
	var commits []git.PastCommit
	end := 0
	for commit, err := range p.push.History(p.config.Name.String()) {
		if err != nil {
			return nil, err
		}
		if !commit.Latest.After(after) {
			break
		}
		commits = append(commits, commit)
		if !commit.ByTideway {
			end = len(commits)
		}
	}
	return commits[:end], nil
}

// objectsDescribedBy returns the keys of objects that any of the documents may describe.
func objectsDescribedBy(documents []manifest.Identity, objects map[manifest.Identity]editCutoff) []manifest.Identity {
	found := sets.New[manifest.Identity]()
	for _, document := range documents {
		// The document of a cluster-scoped object may have been given a namespace, which the API server ignores.
		clusterScoped := manifest.Identity{GroupKind: document.GroupKind, Name: document.Name}
		for _, candidate := range []manifest.Identity{document, clusterScoped} {
			if _, ok := objects[candidate]; ok {
				found.Insert(candidate)
			}
		}
		if document.Namespace != "" && !document.HasVariable() {
			continue
		}
		// A document without a namespace, or with a pattern for a name, may describe many objects.
		for object := range objects {
			if document.MayDescribe(object) {
				found.Insert(object)
			}
		}
	}
	return found.UnsortedList()
}
