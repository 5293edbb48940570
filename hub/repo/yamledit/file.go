package yamledit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"tideway.dev/tideway/spoke/manifest"
)

// These limits bound the memory that parsing takes. A file that exceeds any of them is rejected as a whole.
const (
	// MaxFileSize is the largest file, in bytes.
	MaxFileSize = 16 << 20
	// MaxDocuments is the largest number of documents in a file.
	MaxDocuments = 100_000
	// MaxNesting is how deeply the maps and lists of a document may be nested.
	MaxNesting = 200
	// MaxValues is the largest number of keys and values in a document, with its aliases expanded.
	MaxValues = 1_000_000
)

// bom is UTF-8's byte order mark. Parse cuts the mark off and Revise puts it back. They do not use x/text's UTF8BOM
// encoding, which replaces invalid UTF-8 with U+FFFD and so would change the bytes of documents that are not being edited.
const bom = "\ufeff"

// utf16ByMark has the encodings that PowerShell and Notepad write, by their byte order marks.
var utf16ByMark = map[string]encoding.Encoding{
	"\xff\xfe": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// ParseError says why a file or a document cannot be parsed. It quotes no value, because values may be secret.
type ParseError struct {
	Line  int
	Cause string
	// OverLimit is true if the text may be valid, but exceeds one of the package's limits.
	OverLimit bool
}

func (e *ParseError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// ErrTooLarge is the error for a file that is larger than MaxFileSize.
var ErrTooLarge = &ParseError{Line: 1, OverLimit: true, Cause: fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20)}

// ParsedFile is a YAML or JSON file that has been split into documents. It is immutable: Revise returns new content.
type ParsedFile struct {
	// Documents cover every byte after the byte order mark, so some of them may hold nothing but comments.
	Documents []Document

	// bom is the byte order mark that the file starts with, or "".
	bom string
	// encoding is what the file is saved in. The documents' texts are always UTF-8.
	encoding encoding.Encoding
	// newline is the line ending that most of the file's lines have. New lines get the same ending.
	newline string
	json    bool
}

// Document is the part of a file from one "---" separator to the next.
type Document struct {
	// Text is the document's source, including the separator before it, if there is one.
	Text []byte
	// Line is the line of the file on which the document's value starts.
	Line int
	// Value is nil if the document is empty or does not parse. Callers must not modify it.
	Value manifest.Value
	// ItemLines are the lines on which the entries of a top-level "items" field start, as in a Kubernetes List.
	ItemLines []int
	// Err says why the document does not parse. It is nil for a valid document.
	Err *ParseError
}

var (
	separator = regexp.MustCompile(`(?m)^---([ \t\r]|$)`)
	// ambiguousSeparator matches a separator after an unusual line break, such as a lone CR.
	// A YAML parser ends the document there and kubectl does not, so the two would see different objects.
	ambiguousSeparator = regexp.MustCompile(`[\r\x{85}\x{2028}\x{2029}](---|\.\.\.)(\s|$)`)
)

// Parse splits a file into documents and parses each of them. A document that does not parse gets an Err, and leaves
// the others usable. Parse itself fails only if the file's encoding is wrong or the file exceeds a limit.
// The file counts as JSON if its name ends in ".json" and its content starts with "{".
func Parse(name string, content []byte) (*ParsedFile, *ParseError) {
	f, _, err := ParseAgain(name, content, Memo{})
	return f, err
}

// ParseAgain is Parse with the Memo of an earlier version of the file, which may be empty. It also returns the Memo of this version.
func ParseAgain(name string, content []byte, previous Memo) (*ParsedFile, Memo, *ParseError) {
	if len(content) > MaxFileSize {
		return nil, Memo{}, ErrTooLarge
	}
	f := &ParsedFile{newline: "\n", encoding: cmp.Or(utf16ByMark[string(content[:min(len(content), 2)])], encoding.Nop)}
	// The decoders replace what they cannot read, so there is no error to report.
	content, _ = f.encoding.NewDecoder().Bytes(content)
	if rest, ok := bytes.CutPrefix(content, []byte(bom)); ok {
		f.bom = bom
		content = rest
	}
	if i := bytes.IndexByte(content, 0); i >= 0 {
		return nil, Memo{}, &ParseError{Line: lineAt(content, i), Cause: "the file is binary, or UTF-16 without a byte order mark: save it as UTF-8"}
	}
	if at := findAmbiguousSeparator(content); at >= 0 {
		return nil, Memo{}, &ParseError{Line: lineAt(content, at), Cause: "a line ends in neither LF nor CRLF: save the file with one of those"}
	}
	if 2*bytes.Count(content, []byte("\r\n")) > bytes.Count(content, []byte("\n")) {
		f.newline = "\r\n"
	}
	f.json = strings.EqualFold(path.Ext(name), ".json") && bytes.HasPrefix(bytes.TrimSpace(content), []byte("{"))

	separators := findSeparators(content)
	if len(separators) > MaxDocuments {
		return nil, Memo{}, &ParseError{
			Line:      lineAt(content, separators[MaxDocuments]),
			OverLimit: true,
			Cause:     fmt.Sprintf("the file has more than %d documents", MaxDocuments),
		}
	}
	var memo Memo
	start, line := 0, 1
	// Each document ends at the next separator, and the last document at the end of the file.
	for _, end := range append(separators, len(content)) {
		text := content[start:end:end]
		if len(text) == 0 {
			continue
		}
		var doc Document
		if len(separators) < minMemoDocuments {
			doc = f.parseDocument(text, line)
		} else {
			doc = f.parseWithMemo(text, line, previous, &memo)
		}
		if doc.Err != nil && doc.Err.OverLimit {
			return nil, Memo{}, doc.Err
		}
		f.Documents = append(f.Documents, doc)
		start = end
		line += bytes.Count(text, []byte("\n"))
	}
	return f, memo, nil
}

// findSeparators returns the offsets of the separators in a file, and stops after the first that exceeds MaxDocuments.
// Searching a large file with the regular expression alone would take longer than parsing it with a Memo.
func findSeparators(content []byte) (offsets []int) {
	at := 0
	for line := range bytes.Lines(content) {
		if bytes.HasPrefix(line, []byte("---")) && separator.Match(line) {
			offsets = append(offsets, at)
		}
		if len(offsets) > MaxDocuments {
			break
		}
		at += len(line)
	}
	return offsets
}

// findAmbiguousSeparator returns the offset of the first match of ambiguousSeparator, or -1.
func findAmbiguousSeparator(content []byte) int {
	at := 0
	for line := range bytes.Lines(content) {
		if bytes.Contains(line, []byte("---")) || bytes.Contains(line, []byte("...")) {
			if match := ambiguousSeparator.FindIndex(line); match != nil {
				return at + match[0]
			}
		}
		at += len(line)
	}
	return -1
}

func lineAt(content []byte, offset int) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }

// DocumentChanges lists the documents to change in a file, to remove from it and to add to it.
type DocumentChanges struct {
	// Set maps the index of a document to its new value. A nil value removes the document.
	Set map[int]manifest.Value
	// Records maps the index of a document to the text of its new recovery record. An empty text removes the record.
	Records map[int]string
	// Append holds the texts of the documents to add at the end of the file.
	Append [][]byte
}

// Revise returns the content of the file after the changes. It returns nil if only comments and separators would be left.
func (f *ParsedFile) Revise(changes DocumentChanges) ([]byte, error) {
	var out []byte
	count := 0
	removedAny := false
	for i, doc := range f.Documents {
		text := doc.Text
		value, changed := changes.Set[i]
		if changed && value == nil {
			removedAny = true
			continue
		}
		if changed && !manifest.Equal(value, doc.Value) {
			var err error
			text, err = f.editDocument(doc, value)
			if err != nil {
				return nil, err
			}
		}
		if record, ok := changes.Records[i]; ok {
			var err error
			text, err = f.withRecord(text, record)
			if err != nil {
				return nil, err
			}
		}
		// When the first document is removed, a file that did not start with a separator must not gain one.
		if removedAny && len(out) == 0 && !separator.Match(f.Documents[0].Text) {
			text = bytes.TrimPrefix(text, []byte("---"+f.newline))
		}
		out = append(out, text...)
		if doc.Value != nil || doc.Err != nil {
			count++
		}
	}
	for _, text := range changes.Append {
		var err error
		out, err = f.appendDocument(out, text)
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
		return f.encoding.NewEncoder().Bytes(append([]byte(f.bom), out...))
	}
}

// withRecord returns a document's text with the line of a recovery record at its end, in place of any earlier record.
func (f *ParsedFile) withRecord(text []byte, record string) ([]byte, error) {
	rest, _ := manifest.CutRecord(text)
	rest, err := f.withFinalNewline(slices.Clip(rest))
	return append(rest, f.withLineEndings(manifest.RecordLine(record))...), err
}

// withFinalNewline appends a line break to text that is not empty and lacks one.
func (f *ParsedFile) withFinalNewline(text []byte) ([]byte, error) {
	if len(text) == 0 || bytes.HasSuffix(text, []byte("\n")) {
		return text, nil
	}
	// If the text ends in a block scalar, a line break after it can become part of the scalar's value.
	last := text
	if separators := separator.FindAllIndex(text, -1); len(separators) > 0 {
		last = text[separators[len(separators)-1][0]:]
	}
	terminated := []byte(string(last) + f.newline)
	if !manifest.Equal(f.parseDocument(last, 1).Value, f.parseDocument(terminated, 1).Value) {
		return nil, errors.New("its last line has no line break, and adding one would change the text there")
	}
	return append(text, f.newline...), nil
}

// appendDocument appends a document's text to out, after a line break and a separator if out lacks them.
func (f *ParsedFile) appendDocument(out, text []byte) ([]byte, error) {
	out, err := f.withFinalNewline(out)
	if err != nil {
		return nil, err
	}
	if len(out) > 0 && !f.endsWithSeparator(out) {
		out = append(out, "---"+f.newline...)
	}
	return append(out, f.withLineEndings(string(text))...), nil
}

// endsWithSeparator reports whether the last line of content is a bare "---".
func (f *ParsedFile) endsWithSeparator(content []byte) bool {
	before, ok := bytes.CutSuffix(content, []byte("---"+f.newline))
	return ok && (len(before) == 0 || before[len(before)-1] == '\n')
}

// withLineEndings converts new text, whose lines end in LF, to the file's line endings.
func (f *ParsedFile) withLineEndings(text string) string {
	return strings.ReplaceAll(text, "\n", f.newline)
}
