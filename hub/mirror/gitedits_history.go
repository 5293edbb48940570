package mirror

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// onlyOthersCommitted reports whether all that has happened to the branch since the last plan is that others have added
// commits. It returns false if the branch was rewound. It also returns false if a new commit is for this same target:
// another replica can push such a commit just before it hands the target over.
func (p *commitPlanner) onlyOthersCommitted() (bool, error) {
	if grown, err := p.push.DescendsFrom(p.edits.lastCommit); err != nil || !grown {
		return false, err
	}
	ownTrailer := "\nTideway-Target: " + p.config.Name.String() + "\n"
	for commit, err := range p.push.History() {
		if err != nil {
			return false, err
		}
		if commit.ID == p.edits.lastCommit || commit.Time.Before(p.edits.started.Add(-applyLag)) {
			break
		}
		if commitmsg.IsOurs(commit.Message) && strings.Contains(commit.Message, ownTrailer) {
			return false, nil
		}
	}
	return true, nil
}

// editedAfter searches the branch's history. It returns the objects for which the latest commit to the object's document
// is not Tideway's, and is later than the object's time in after.
//
// The search moves the index back one commit at a time, and in the end moves it to the pending push's latest commit again.
func (p *commitPlanner) editedAfter(after map[manifest.Identity]time.Time) (sets.Set[manifest.Identity], error) {
	edited := sets.New[manifest.Identity]()
	if len(after) == 0 {
		return edited, nil
	}
	earliest := slices.MinFunc(slices.Collect(maps.Values(after)), time.Time.Compare)
	commits, err := commitsBackToOldestEdit(p.push, earliest)
	if err != nil || len(commits) == 0 {
		return edited, err
	}

	undecided := maps.Clone(after)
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
		for _, id := range objectsDescribedBy(touched, undecided) {
			if !commitmsg.IsOurs(commit.Message) && commit.Time.After(undecided[id]) {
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
func commitsBackToOldestEdit(push *git.PendingPush, after time.Time) ([]git.PastCommit, error) {
	var commits []git.PastCommit
	end := 0
	for commit, err := range push.History() {
		if err != nil {
			return nil, err
		}
		if !commit.Time.After(after) {
			break
		}
		commits = append(commits, commit)
		if !commitmsg.IsOurs(commit.Message) {
			end = len(commits)
		}
	}
	return commits[:end], nil
}

// objectsDescribedBy returns the keys of objects that any of the documents may describe.
func objectsDescribedBy(documents []manifest.Identity, objects map[manifest.Identity]time.Time) []manifest.Identity {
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
