package history

import (
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// folderEdit is a folder before and after some commits.
type folderEdit struct {
	before, after folder.Manifests
	// differing holds the objects whose documents differ, sorted.
	differing []manifest.Identity
}

// withoutMerged drops those changes of a merge that the merged commits have made, since the feed shows them with those
// commits. What remains is the merge's own work, such as the resolution of a conflict. The caller holds the mutex.
func (r *ChangeReader) withoutMerged(
	log git.Log, merge git.LogCommit, path string, own folderEdit, changes []ObjectChange,
) ([]ObjectChange, error) {
	for _, merged := range merge.Merged {
		bases := merged.Bases
		if len(bases) == 0 {
			// The zero ID stands for the empty repository, with which an unrelated history has begun.
			bases = []git.ID{{}}
		}
		for _, base := range bases {
			if len(changes) == 0 {
				return nil, nil
			}
			theirs, err := r.readEdit(log, base, merged.Tip, path, r.readWhole)
			if folder.IsUnusable(err) {
				continue
			}
			if err != nil {
				return nil, err
			}
			changes = slices.DeleteFunc(changes, func(c ObjectChange) bool { return own.repeats(theirs, c.Identity()) })
		}
	}
	return changes, nil
}

// repeats reports whether two edits do the same to an object. They do if they lead from the same document to the same
// document, or if they change the same lines, as when git has merged two changes to different parts of the object.
func (e folderEdit) repeats(other folderEdit, id manifest.Identity) bool {
	if sameDocument(e.before, other.before, id) && sameDocument(e.after, other.after, id) {
		return true
	}
	lines := e.changedLines(id)
	return len(lines) > 0 && slices.Equal(lines, other.changedLines(id))
}

// sameDocument reports whether two versions of a folder have the same document for an object, or both have none.
func sameDocument(a, b folder.Manifests, id manifest.Identity) bool {
	inA, foundA := a.Find(id)
	inB, foundB := b.Find(id)
	return foundA == foundB && (!foundA || inA.Digest == inB.Digest)
}

// changedLines returns the lines that the edit adds to an object and removes from it.
// It returns nil unless the object can be read on both sides.
func (e folderEdit) changedLines(id manifest.Identity) []string {
	var texts [2]string
	for i, side := range []folder.Manifests{e.before, e.after} {
		document, found := side.Find(id)
		if !found {
			return nil
		}
		fields, err := side.Fields(document)
		if err != nil {
			return nil
		}
		texts[i] = diff.YAML(fields)
	}
	return slices.DeleteFunc(slices.Collect(strings.Lines(diff.Unified(texts[0], texts[1]))), func(line string) bool {
		return !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "-")
	})
}
