package folder

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"tideway.dev/tideway/hub/repo/git"
)

const (
	ignoreFile = ".gittargetignore"
	chartFile  = "Chart.yaml"
	// maxIgnoreSize is how much of the ignore file is read. Each pattern is tried on each path.
	maxIgnoreSize = 64 << 10
)

// pathFilter says which paths of a folder are not Tideway's business. Its paths are relative to the folder.
type pathFilter struct {
	ignored gitignore.Matcher
	// foreign has the directories that hold something else, and what that is.
	foreign map[string]string
}

// altersScreen reports whether a change to a file can hide or reveal others.
func altersScreen(name string) bool {
	return name == ignoreFile || path.Base(name) == chartFile || path.Base(name) == MarkerFile && name != MarkerFile
}

func readScreen(dir git.Dir) (pathFilter, error) {
	s := pathFilter{foreign: map[string]string{}}
	for file := range dir.Files() {
		switch {
		case !altersScreen(file.Path):
		case file.Path == ignoreFile && dir.Size(file) > maxIgnoreSize:
			return s, fmt.Errorf("%w: %s is larger than %d KiB: shorten it", ErrUnusable, ignoreFile, maxIgnoreSize>>10)
		case file.Path == ignoreFile:
			content, err := dir.Read(file)
			if err != nil {
				return s, err
			}
			if bytes.ContainsAny(bytes.ReplaceAll(content, []byte("\r\n"), nil), "\x00\r") {
				return s, fmt.Errorf("%w: %s is UTF-16, or has CR line endings: save it as UTF-8 with LF or CRLF", ErrUnusable, ignoreFile)
			}
			s.ignored = gitignore.NewMatcher(git.Patterns(content, nil))
		case file.Path == chartFile:
			// New documents still need somewhere to go.
			s.foreign["templates"], s.foreign["charts"], s.foreign["crds"] = helmChart, helmChart, helmChart
		case path.Base(file.Path) == chartFile:
			s.foreign[path.Dir(file.Path)] = helmChart
		default:
			s.foreign[path.Dir(file.Path)] = "it is in another target's folder"
		}
	}
	return s, nil
}

const (
	helmChart       = "it is in a Helm chart"
	hiddenByPattern = ignoreFile + " hides it"
)

// hides returns why a file is left alone, or "". As in Git, nothing in a hidden directory can be revealed again.
func (s pathFilter) hides(name string) string {
	if s.ignored == nil && len(s.foreign) == 0 {
		return ""
	}
	parts := strings.Split(name, "/")
	for n := 1; n <= len(parts); n++ {
		if s.ignored != nil && s.ignored.Match(parts[:n], n < len(parts)) {
			return hiddenByPattern
		}
		if what, ok := s.foreign[strings.Join(parts[:n], "/")]; ok {
			return what
		}
	}
	return ""
}
