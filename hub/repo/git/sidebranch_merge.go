package git

import (
	"cmp"
	"errors"
	"time"
)

// FileMerger merges the changes that two branches have made to one file. A content is nil where the file does not exist.
type FileMerger func(ancestor, base, side []byte) ([]byte, MergeResult)

// MergeResult says how well two changes of a file go together. The worse result has the higher value.
type MergeResult int

const (
	// MergedCleanly means that the result has both changes.
	MergedCleanly MergeResult = iota
	// MergedWithConflicts means that both have changed the same lines, and that the result has those of the side branch.
	MergedWithConflicts
	// NotMerged means that there is no result.
	NotMerged
)

// Merge is the worker's branch together with the changes of a side branch.
type Merge struct {
	Result MergeResult
	// Dir is the root directory with both changes. If Result is NotMerged, it is that of the side branch.
	Dir Dir
	// Ancestors has the files that the side branch changes, each as it was before those changes.
	Ancestors []File
	// SharesFiles is true if both branches have changed the same file.
	SharesFiles bool
	// Conflicts are the paths of the files that have not merged cleanly.
	Conflicts []string

	// merged has the new trees and blobs. It is nil if the side branch contains the tip of the worker's branch already.
	merged *PendingPush
}

// MergeBase works out what merging the worker's branch into the side branch would give. It changes nothing.
func (b *SideBranch) MergeBase(mergeFile FileMerger) (Merge, error) {
	base, side := b.sides.base.BaseDir(), b.BaseDir()
	impossible := Merge{Result: NotMerged, Dir: side}
	if b.mergeBase.IsZero() {
		return impossible, nil
	}
	ancestor, err := b.dirOfMergeBase(base)
	if errors.Is(err, ErrNotFetched) {
		return impossible, nil
	}
	if err != nil {
		return Merge{}, err
	}

	merge := Merge{Dir: side}
	var ownEdits, mergedEdits []FileEdit
	for file := range side.ChangedSince(ancestor.Listing()) {
		// A path that is no regular file reads as a missing one here, and fails the edits below.
		before, _ := ancestor.File(file.Path)
		onBase, _ := base.File(file.Path)
		merge.Ancestors = append(merge.Ancestors, File{Path: file.Path, ID: before.ID})
		if b.mergeBase == b.sides.base.Base() {
			continue
		}
		own, ownErr := side.ReadIfExists(file)
		content, result, err := mergeVersions(fileVersion{ancestor, before}, fileVersion{base, onBase}, fileVersion{side, file}, mergeFile)
		if err := cmp.Or(ownErr, err); err != nil {
			return Merge{}, err
		}
		merge.SharesFiles = merge.SharesFiles || onBase.ID != before.ID && onBase.ID != file.ID
		merge.Result = max(merge.Result, result)
		if result != MergedCleanly {
			merge.Conflicts = append(merge.Conflicts, file.Path)
		}
		ownEdits = append(ownEdits, FileEdit{Path: file.Path, Content: own})
		mergedEdits = append(mergedEdits, FileEdit{Path: file.Path, Content: content})
	}
	if b.mergeBase == b.sides.base.Base() || merge.Result == NotMerged {
		return merge, nil
	}

	// A person's commit may have changed what edits of regular files cannot express, such as a symlink or a mode.
	replayed, replayErr := ancestor.With(ownEdits)
	merged := newPendingPush(b.sides.plan.base.store, b.sides.plan.base.base)
	root, mergeErr := merged.apply(".", mergedEdits)
	if isExact := replayErr == nil && mergeErr == nil && replayed.ID() == side.ID(); !isExact {
		merge.Result = NotMerged
		return merge, nil
	}
	merge.merged, merge.Dir = merged, Dir{tree: root, blobs: merged}
	return merge, nil
}

func (b *SideBranch) dirOfMergeBase(base Dir) (Dir, error) {
	if b.mergeBase == b.sides.base.Base() {
		return base, nil
	}
	return b.history.log().Dir(b.mergeBase, base)
}

// AddMerge adds the commit for a result of MergeBase, unless there is nothing to merge. It must come before any other new commit.
func (b *SideBranch) AddMerge(merge Merge, message string, committer CommitIdentity) error {
	if merge.merged == nil {
		return nil
	}
	now := time.Now()
	description := Commit{Message: message, Author: committer, Committer: committer, Seen: now, Committed: now}
	commit, err := description.encode(merge.Dir.tree, b.sides.plan.base.access.Signer, b.tip, b.sides.base.Base())
	if err != nil {
		return err
	}
	b.mergeObjects = &merge.merged.objects
	b.mergeObjects.add(commit)
	if merge.Dir.ID().IsZero() {
		b.mergeObjects.add(emptyTreeObject)
	}
	b.PendingPush = newPendingPush(b.sides.plan.base.store, loadedCommit{commit: commit.id, root: merge.Dir.tree})
	b.baseBlobs = merge.merged
	return nil
}

// Pick returns the edits that repeat one of the branch's Commits in another root directory. It returns none if that directory
// has the commit's changes already, or other changes that they do not merge with cleanly.
func (b *SideBranch) Pick(commit LogCommit, onto Dir, mergeFile FileMerger) (edits []FileEdit, _ error) {
	after, afterErr := b.history.log().Dir(commit.ID, onto)
	before, beforeErr := b.history.log().Dir(commit.parent, onto)
	if err := cmp.Or(afterErr, beforeErr); err != nil {
		return nil, err
	}
	for file := range after.ChangedSince(before.Listing()) {
		ancestor, _ := before.File(file.Path)
		current, _ := onto.File(file.Path)
		if current.ID == file.ID {
			continue
		}
		content, result, err := mergeVersions(fileVersion{before, ancestor}, fileVersion{onto, current}, fileVersion{after, file}, mergeFile)
		if err != nil || result != MergedCleanly {
			return nil, err
		}
		if content == nil || BlobID(content) != current.ID {
			edits = append(edits, FileEdit{Path: file.Path, Content: content})
		}
	}
	return edits, nil
}

// fileVersion is a file in the directory that it can be read from.
type fileVersion struct {
	dir  Dir
	file File
}

// mergeVersions returns the content of a file that side has changed, together with any change that base has made to it.
func mergeVersions(ancestor, base, side fileVersion, mergeFile FileMerger) ([]byte, MergeResult, error) {
	sideText, err := side.dir.ReadIfExists(side.file)
	if err != nil || base.file.ID == ancestor.file.ID || base.file.ID == side.file.ID {
		return sideText, MergedCleanly, err
	}
	ancestorText, ancestorErr := ancestor.dir.ReadIfExists(ancestor.file)
	baseText, baseErr := base.dir.ReadIfExists(base.file)
	if err := cmp.Or(ancestorErr, baseErr); err != nil {
		return nil, NotMerged, err
	}
	merged, result := mergeFile(ancestorText, baseText, sideText)
	return merged, result, nil
}

// ReadIfExists is like Read, but returns nil for a file with the zero ID, and never nil for any other.
func (d Dir) ReadIfExists(file File) ([]byte, error) {
	if file.ID.IsZero() {
		return nil, nil
	}
	content, err := d.Read(file)
	if content == nil && err == nil {
		content = []byte{}
	}
	return content, err
}
