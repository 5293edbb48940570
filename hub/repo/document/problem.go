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

// hintedBytes is how much of an unreadable text is searched for the objects that it might describe.
const hintedBytes = 1 << 20

// Problem is something in a file that cannot be used.
type Problem struct {
	FileLine
	Cause string `json:"cause"`
	// OverLimit is true if the file is past a limit.
	OverLimit bool `json:"-"`

	// kinds and names are those that an unreadable text mentions.
	kinds, names []string
}

// NewProblem returns a Problem that hides no object.
func NewProblem(at FileLine, cause string) Problem {
	return Problem{FileLine: at, Cause: phrase.Line(cause)}
}

func (p Problem) Error() string { return phrase.Line(p.String()) + ": " + p.Cause }

// Compare orders problems by their place.
func (p Problem) Compare(other Problem) int {
	return cmp.Or(p.FileLine.Compare(other.FileLine), cmp.Compare(p.Cause, other.Cause))
}

var hint = regexp.MustCompile(`\b(kind|name)["']?[ \t]*:?[ \t]*["']?([\w.@-]+(?::[\w.@-]+)*)`)

func problemIn(path string, text []byte, err *yamledit.ParseError) Problem {
	p := Problem{FileLine: FileLine{File: path, Line: err.Line}, Cause: err.Cause, OverLimit: err.OverLimit}
	// Without its zero bytes, the ASCII in UTF-16 is plain.
	text = bytes.ReplaceAll(text[:min(len(text), hintedBytes)], []byte{0}, nil)
	for _, match := range hint.FindAllSubmatch(text, -1) {
		if string(match[1]) == "kind" {
			p.kinds = append(p.kinds, string(match[2]))
		} else {
			p.names = append(p.names, string(match[2]))
		}
	}
	// Other tools' files have names too.
	if len(p.kinds) == 0 && !bytes.Contains(text, []byte("apiVersion")) {
		p.names = nil
	}
	slices.Sort(p.kinds)
	slices.Sort(p.names)
	p.kinds, p.names = slices.Clone(slices.Compact(p.kinds)), slices.Clone(slices.Compact(p.names))
	return p
}

// MentionsKind reports whether the text looks as if it was meant for Kubernetes.
func (p Problem) MentionsKind() bool { return len(p.kinds) > 0 }

// MightDescribe reports whether the unreadable text mentions an object's name, and its kind or none.
// With renamed, the object may have got a prefix or a suffix since.
func (p Problem) MightDescribe(id manifest.Identity, renamed bool) bool {
	_, named := slices.BinarySearch(p.names, id.Name)
	return (len(p.kinds) == 0 || slices.Contains(p.kinds, id.Kind)) &&
		(named || renamed && slices.ContainsFunc(p.names, func(name string) bool { return strings.Contains(id.Name, name) }))
}

// DuplicateProblem returns the problem of two documents with one identity.
func DuplicateProblem(id manifest.Identity, first, second FileLine) Problem {
	return NewProblem(second, fmt.Sprintf("%s is described in %s too: remove one, or hide it in .gittargetignore", id, first))
}
