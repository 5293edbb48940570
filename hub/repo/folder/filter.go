package folder

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/textfile"
)

const (
	ignoreFile = ".gittargetignore"
	chartFile  = "Chart.yaml"
	// maxIgnoreSize is the largest ignore file that is accepted, because each pattern is tried on each path.
	maxIgnoreSize = 64 << 10
)

// These are the reasons why a path is excluded, worded for messages.
const (
	inHelmChart     = "it is in a Helm chart"
	inNestedFolder  = "it is in another target's folder"
	hiddenByPattern = ignoreFile + " hides it"
)

// pathFilter knows the paths in a folder that Tideway must neither index nor write: the paths that the ignore file matches,
// Helm charts, and the folders of other targets. Its paths are relative to the folder.
type pathFilter struct {
	// ignored is nil if the folder has no ignore file.
	ignored gitignore.Matcher
	// excludedDirs maps the directory of a chart or of another target to the reason for excluding it.
	excludedDirs map[string]string
}

// affectsFilter reports whether adding, changing or removing a file can change which other files are excluded.
func affectsFilter(name string) bool {
	return name == ignoreFile || path.Base(name) == chartFile || path.Base(name) == MarkerFile && name != MarkerFile
}

// readPathFilter builds the filter of a folder. It fails with ErrUnusable if the ignore file cannot be used,
// because Tideway might otherwise change files that were meant to be ignored.
func readPathFilter(dir git.Dir) (pathFilter, error) {
	filter := pathFilter{excludedDirs: map[string]string{}}
	for file := range dir.Files() {
		if !affectsFilter(file.Path) {
			continue
		}
		switch {
		case file.Path == ignoreFile:
			var err error
			filter.ignored, err = readIgnoreFile(dir, file)
			if err != nil {
				return filter, err
			}
		case file.Path == chartFile:
			// The folder itself is a chart. Exclude only the chart's directories, so that new documents still have a place.
			filter.excludedDirs["templates"] = inHelmChart
			filter.excludedDirs["charts"] = inHelmChart
			filter.excludedDirs["crds"] = inHelmChart
		case path.Base(file.Path) == chartFile:
			filter.excludedDirs[path.Dir(file.Path)] = inHelmChart
		default:
			filter.excludedDirs[path.Dir(file.Path)] = inNestedFolder
		}
	}
	return filter, nil
}

func readIgnoreFile(dir git.Dir, file git.File) (gitignore.Matcher, error) {
	if dir.Size(file) > maxIgnoreSize {
		return nil, fmt.Errorf("%w: %s is larger than %d KiB: shorten it", ErrUnusable, ignoreFile, maxIgnoreSize>>10)
	}
	content, err := dir.Read(file)
	if err != nil {
		return nil, err
	}
	content = textfile.Decode(content)
	if bytes.ContainsAny(bytes.ReplaceAll(content, []byte("\r\n"), nil), "\x00\r") {
		return nil, fmt.Errorf("%w: %s is binary, or has CR line endings: save it as UTF-8 with LF or CRLF", ErrUnusable, ignoreFile)
	}
	return gitignore.NewMatcher(git.IgnorePatterns(content, nil)), nil
}

// whyExcluded returns the reason why a file is excluded, or "" if it is not.
// As in .gitignore, a "!" pattern cannot bring back a file whose directory is excluded.
func (f pathFilter) whyExcluded(name string) string {
	if f.ignored == nil && len(f.excludedDirs) == 0 {
		return ""
	}
	parts := strings.Split(name, "/")
	for n := 1; n <= len(parts); n++ {
		isDir := n < len(parts)
		if f.ignored != nil && f.ignored.Match(parts[:n], isDir) {
			return hiddenByPattern
		}
		if reason, ok := f.excludedDirs[strings.Join(parts[:n], "/")]; ok {
			return reason
		}
	}
	return ""
}
