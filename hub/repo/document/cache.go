package document

import (
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
)

const (
	// maxCachedBytes is the total size of the files in a full ParseCache. Once parsed, they take about ten times as much memory.
	maxCachedBytes = 4 << 20
	// minCachedFiles is how many files a full ParseCache may hold before one more small file empties it.
	minCachedFiles = 100
	// maxMemoBytes is the total size of the memos in a ParseCache.
	maxMemoBytes = 16 << 20
)

// ParseCache parses the files of a repository, and keeps the latest results so that a file is not parsed repeatedly.
// The zero value is ready for use. It is not safe for concurrent use.
type ParseCache struct {
	files map[git.File]*ManifestFile
	size  int64
	// memos holds the memo of each file with many documents, by path. It makes parsing the file after a small change cheap.
	memos map[string]yamledit.Memo
}

// Shrink drops the parsed files, and keeps only the memos, which are far smaller.
func (c *ParseCache) Shrink() { *c = ParseCache{memos: c.memos} }

// ForgetRemovedFiles drops the memos of the files that a repository does not have.
func (c *ParseCache) ForgetRemovedFiles(repo git.Dir) {
	for path := range c.memos {
		if file, _ := repo.File(path); file.ID.IsZero() {
			delete(c.memos, path)
		}
	}
}

// keepMemo replaces the memo of a file. If the memos would grow too large, it drops those of the other files.
func (c *ParseCache) keepMemo(path string, memo yamledit.Memo) {
	delete(c.memos, path)
	total := memo.Size()
	if total == 0 || total > maxMemoBytes {
		return
	}
	for _, other := range c.memos {
		total += other.Size()
	}
	if c.memos == nil || total > maxMemoBytes {
		c.memos = map[string]yamledit.Memo{}
	}
	c.memos[path] = memo
}

// Read returns a file of the repository, parsed. It fails only if the repository cannot be read.
func (c *ParseCache) Read(repo git.Dir, file git.File) (*ManifestFile, error) {
	if parsed, ok := c.files[file]; ok {
		return parsed, nil
	}
	size := repo.Size(file)
	if size > yamledit.MaxFileSize {
		head, err := repo.ReadAtMost(file, maxSearchedBytes)
		return unparsableFile(file.Path, head, yamledit.ErrTooLarge), err
	}
	text, err := repo.Read(file)
	if err != nil {
		return nil, err
	}
	// A single large file can fill the cache, and is the most costly to parse again. So a full cache is emptied
	// only for another large file, or after many small ones.
	full := c.size+size > maxCachedBytes
	if c.files == nil || full && (size > maxCachedBytes || len(c.files) > minCachedFiles) {
		*c = ParseCache{files: map[git.File]*ManifestFile{}, memos: c.memos}
	}
	parsed, memo := parseAgain(file.Path, text, c.memos[file.Path])
	c.keepMemo(file.Path, memo)
	c.files[file] = parsed
	c.size += size
	return parsed, nil
}
