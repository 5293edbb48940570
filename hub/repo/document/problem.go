package document

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// maxSearchedBytes is how much of an unparsable text is searched for the kinds and names of objects.
const maxSearchedBytes = 1 << 20

// FileProblem is a part of a file that Tideway cannot use, such as an invalid or a duplicate document.
type FileProblem struct {
	FileLine
	Cause string `json:"cause"`
	// OverLimit is true if the file may be valid, but exceeds one of package yamledit's limits.
	OverLimit bool `json:"-"`

	// kinds and names are the sorted values that follow "kind" and "name" in a text that does not parse.
	kinds, names []string
}

// NewProblem returns a FileProblem that has no unparsable text, so that MightDescribe is false for every object.
func NewProblem(at FileLine, cause string) FileProblem {
	return FileProblem{FileLine: at, Cause: phrase.Line(cause)}
}

func (p FileProblem) Error() string { return phrase.Line(p.String()) + ": " + p.Cause }

// Compare orders problems by file, line and cause.
func (p FileProblem) Compare(other FileProblem) int {
	return cmp.Or(p.FileLine.Compare(other.FileLine), cmp.Compare(p.Cause, other.Cause))
}

// kindOrName matches "kind: X" and "name: X" loosely enough to find them in broken YAML or JSON.
var kindOrName = regexp.MustCompile(`\b(kind|name)["']?[ \t]*:?[ \t]*["']?([\w.@-]+(?::[\w.@-]+)*)`)

// parseProblem returns the problem for a text that does not parse, with the kinds and names that the text mentions.
func parseProblem(path string, text []byte, err *yamledit.ParseError) FileProblem {
	p := FileProblem{FileLine: FileLine{File: path, Line: err.Line}, Cause: err.Cause, OverLimit: err.OverLimit}
	// Dropping the zero bytes turns ASCII text in UTF-16 into plain ASCII, so that such a file can be searched too.
	text = bytes.ReplaceAll(text[:min(len(text), maxSearchedBytes)], []byte{0}, nil)
	for _, match := range kindOrName.FindAllSubmatch(text, -1) {
		if string(match[1]) == "kind" {
			p.kinds = append(p.kinds, string(match[2]))
		} else {
			p.names = append(p.names, string(match[2]))
		}
	}
	// Other tools' files have "name" keys too. Without a kind or an apiVersion, the names are not taken for object names.
	if len(p.kinds) == 0 && !bytes.Contains(text, []byte("apiVersion")) {
		p.names = nil
	}
	slices.Sort(p.kinds)
	slices.Sort(p.names)
	p.kinds = slices.Clone(slices.Compact(p.kinds))
	p.names = slices.Clone(slices.Compact(p.names))
	return p
}

// MentionsKind reports whether the unparsable text has a "kind", and so was probably meant for Kubernetes.
func (p FileProblem) MentionsKind() bool { return len(p.kinds) > 0 }

// MightDescribe reports whether the unparsable text could be an object's document: the text mentions the object's name,
// and mentions either the object's kind or no kind at all. Pass renamed if kustomize adds prefixes or suffixes
// to names; the text then only has to mention a part of the name.
func (p FileProblem) MightDescribe(id manifest.Identity, renamed bool) bool {
	if len(p.kinds) > 0 && !slices.Contains(p.kinds, id.Kind) {
		return false
	}
	if _, named := slices.BinarySearch(p.names, id.Name); named {
		return true
	}
	return renamed && slices.ContainsFunc(p.names, func(name string) bool { return strings.Contains(id.Name, name) })
}

// DuplicateProblem returns the problem of two documents that have the same identity. It is reported at the second document.
func DuplicateProblem(id manifest.Identity, first, second FileLine) FileProblem {
	return NewProblem(second, fmt.Sprintf("%s is described in %s too: remove one, or hide it in .gittargetignore", id, first))
}
