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
)

// ParseCache parses the files of a repository, and keeps the latest results so that a file is not parsed repeatedly.
// The zero value is ready for use. It is not safe for concurrent use.
type ParseCache struct {
	files map[git.File]*ManifestFile
	size  int64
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
		*c = ParseCache{files: map[git.File]*ManifestFile{}}
	}
	parsed := Parse(file.Path, text)
	c.files[file] = parsed
	c.size += size
	return parsed, nil
}
