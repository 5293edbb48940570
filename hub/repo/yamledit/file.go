package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// The limits of a file. Past one, none of it is used.
const (
	MaxFileSize  = 16 << 20
	MaxDocuments = 10_000
	// MaxNesting is how deep the maps and lists of a document may be.
	MaxNesting = 200
	// MaxValues bounds the keys and values of a document, with its aliases expanded.
	MaxValues = 1_000_000
)

const bom = "\ufeff"

// ParseError says why a file or a document cannot be read. It quotes no value.
type ParseError struct {
	Line  int
	Cause string
	// OverLimit is true if the text may be valid, but is past a limit.
	OverLimit bool
}

func (e *ParseError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// ErrTooLarge is the error for a file of over MaxFileSize.
var ErrTooLarge = &ParseError{Line: 1, OverLimit: true, Cause: fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20)}

// ParsedFile is a parsed file. It is not changed once it is made.
type ParsedFile struct {
	// Documents cover the whole file, so some may hold nothing but comments.
	Documents []Document

	bom     string
	newline string
	json    bool
}

// Document is the part of a file from one separator to the next.
type Document struct {
	// Text starts with the separator, if there is one.
	Text []byte
	// Line is the line of the file on which the value starts.
	Line int
	// Value is nil if the document is empty or has an Err. It must not be changed.
	Value manifest.Value
	// ItemLines are the lines on which the entries of a top-level "items" start.
	ItemLines []int
	Err       *ParseError
}

var (
	separator = regexp.MustCompile(`(?m)^---([ \t\r]|$)`)
	// hiddenSeparator follows a line break that kubectl does not split at, and a YAML parser does.
	hiddenSeparator = regexp.MustCompile(`[\r\x{85}\x{2028}\x{2029}](---|\.\.\.)(\s|$)`)
)

// Parse splits a file into documents and reads each. One that does not parse leaves the others usable.
// The name tells JSON from YAML.
func Parse(name string, content []byte) (*ParsedFile, *ParseError) {
	if len(content) > MaxFileSize {
		return nil, ErrTooLarge
	}
	f := &ParsedFile{newline: "\n"}
	if rest, ok := bytes.CutPrefix(content, []byte(bom)); ok {
		f.bom, content = bom, rest
	}
	if i := bytes.IndexByte(content, 0); i >= 0 {
		return nil, &ParseError{Line: lineAt(content, i), Cause: "the file is UTF-16 or binary: save it as UTF-8"}
	}
	if at := hiddenSeparator.FindIndex(content); at != nil {
		return nil, &ParseError{Line: lineAt(content, at[0]), Cause: "a line ends in neither LF nor CRLF: save the file with one of those"}
	}
	if 2*bytes.Count(content, []byte("\r\n")) > bytes.Count(content, []byte("\n")) {
		f.newline = "\r\n"
	}
	f.json = strings.EqualFold(path.Ext(name), ".json") && bytes.HasPrefix(bytes.TrimSpace(content), []byte("{"))

	starts := separator.FindAllIndex(content, MaxDocuments+1)
	if len(starts) > MaxDocuments {
		return nil, &ParseError{Line: lineAt(content, starts[MaxDocuments][0]), OverLimit: true, Cause: fmt.Sprintf("the file has more than %d documents", MaxDocuments)}
	}
	start, line := 0, 1
	for _, next := range append(starts, []int{len(content)}) {
		if text := content[start:next[0]:next[0]]; len(text) > 0 {
			doc := f.read(text, line)
			if doc.Err != nil && doc.Err.OverLimit {
				return nil, doc.Err
			}
			f.Documents = append(f.Documents, doc)
			start, line = next[0], line+bytes.Count(text, []byte("\n"))
		}
	}
	return f, nil
}

func lineAt(content []byte, offset int) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }

// DocumentChanges is what is to become of a file.
type DocumentChanges struct {
	// Set has the new value of documents by their index, and nil for one that goes.
	Set map[int]manifest.Value
	// Append are the texts of new documents.
	Append [][]byte
}

// Revise returns the file's new content, or nil if no document is left in it.
func (f *ParsedFile) Revise(revision DocumentChanges) ([]byte, error) {
	var out []byte
	count, dropped := 0, false
	for i, doc := range f.Documents {
		text := doc.Text
		switch value, changed := revision.Set[i]; {
		case changed && value == nil:
			dropped = true
			continue
		case changed && !manifest.Equal(value, doc.Value):
			var err error
			text, err = f.edit(doc, value)
			if err != nil {
				return nil, err
			}
		}
		// A file that did not start with a separator does not get one.
		if dropped && len(out) == 0 && !separator.Match(f.Documents[0].Text) {
			text = bytes.TrimPrefix(text, []byte("---"+f.newline))
		}
		out = append(out, text...)
		if doc.Value != nil || doc.Err != nil {
			count++
		}
	}
	for _, text := range revision.Append {
		var err error
		out, err = f.add(out, text)
		if err != nil {
			return nil, err
		}
		count++
	}
	switch {
	case count == 0:
		return nil, nil
	case count > MaxDocuments || len(f.bom)+len(out) > MaxFileSize:
		return nil, fmt.Errorf("it would have more than %d documents or %d MiB", MaxDocuments, MaxFileSize>>20)
	default:
		return append([]byte(f.bom), out...), nil
	}
}

// add appends a document to the content of a file.
func (f *ParsedFile) add(out, text []byte) ([]byte, error) {
	if len(out) > 0 && !bytes.HasSuffix(out, []byte("\n")) {
		// A final line break changes a block of text that ends the file.
		last := out
		if starts := separator.FindAllIndex(out, -1); len(starts) > 0 {
			last = out[starts[len(starts)-1][0]:]
		}
		if !manifest.Equal(f.read(last, 1).Value, f.read([]byte(string(last)+f.newline), 1).Value) {
			return nil, errors.New("its last line has no line break, and adding one would change the text there")
		}
		out = append(out, f.newline...)
	}
	if len(out) > 0 && !bytes.HasSuffix(append([]byte("\n"), out[max(len(out)-6, 0):]...), []byte("\n---"+f.newline)) {
		out = append(out, "---"+f.newline...)
	}
	return append(out, f.lines(string(text))...), nil
}

// lines gives new text the file's line endings.
func (f *ParsedFile) lines(text string) string { return strings.ReplaceAll(text, "\n", f.newline) }
