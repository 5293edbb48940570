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
		content, err := side.ReadIfExists(file)
		if err != nil {
			return Merge{}, err
		}
		ownEdits = append(ownEdits, FileEdit{Path: file.Path, Content: content})
		if onBase.ID != before.ID && onBase.ID != file.ID {
			beforeText, beforeErr := ancestor.ReadIfExists(before)
			baseText, baseErr := base.ReadIfExists(onBase)
			if err := cmp.Or(beforeErr, baseErr); err != nil {
				return Merge{}, err
			}
			var result MergeResult
			content, result = mergeFile(beforeText, baseText, content)
			merge.SharesFiles = true
			merge.Result = max(merge.Result, result)
			if result != MergedCleanly {
				merge.Conflicts = append(merge.Conflicts, file.Path)
			}
		}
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
