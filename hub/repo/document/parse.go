package document

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// FileLine is a line of a file, whose path is relative to the repository's root.
type FileLine struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (l FileLine) String() string { return fmt.Sprintf("%s:%d", l.File, l.Line) }

// Compare orders by file, and then by line.
func (l FileLine) Compare(other FileLine) int {
	return cmp.Or(cmp.Compare(l.File, other.File), cmp.Compare(l.Line, other.Line))
}

// ManifestObject is a Kubernetes object as a file has it: either a whole document, or one item of a List.
type ManifestObject struct {
	manifest.Identity
	FileLine
	// Fields is shared through the ParseCache, so callers must not modify it.
	Fields manifest.Fields
	// Text is the source of the object's document. It is nil for an item of a List.
	Text []byte

	// document is the index of the object's document in the file.
	document int
	// item is the object's index in a List, or notInList.
	item int
}

const notInList = -1

// HasMark reports whether a document's text starts with manifest.Mark, the comment that Tideway puts on the documents
// that it creates. The mark may follow a "---" separator, and an editor may have changed its line ending.
func HasMark(text []byte) bool {
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	if string(bytes.TrimSpace(line)) == "---" {
		line, _, _ = bytes.Cut(rest, []byte("\n"))
	}
	return string(bytes.TrimSpace(line)) == strings.TrimSpace(manifest.Mark)
}

// ManifestFile is a parsed file with the Kubernetes objects that it holds. It is immutable.
type ManifestFile struct {
	// ParsedFile is nil if the file as a whole cannot be parsed.
	*yamledit.ParsedFile
	Objects  []ManifestObject
	Problems []FileProblem
	// ValueCount is the number of documents that are not empty, whether or not they are valid or are Kubernetes objects.
	// A List counts as the number of its items.
	ValueCount int

	// byIdentity holds indexes into Objects.
	byIdentity map[manifest.Identity]int
}

// Parse finds the objects in the text of the file at path. It never fails: errors are in the result's Problems.
func Parse(path string, text []byte) *ManifestFile {
	parsed, err := yamledit.Parse(path, text)
	if err != nil {
		return unparsableFile(path, text, err)
	}
	return findObjects(path, parsed)
}

// parseAgain is Parse with the memo of an earlier version of the file. It also returns the memo of this version.
func parseAgain(path string, text []byte, previous yamledit.Memo) (*ManifestFile, yamledit.Memo) {
	parsed, memo, err := yamledit.ParseAgain(path, text, previous)
	if err != nil {
		return unparsableFile(path, text, err), memo
	}
	return findObjects(path, parsed), memo
}

func findObjects(path string, parsed *yamledit.ParsedFile) *ManifestFile {
	f := &ManifestFile{ParsedFile: parsed, byIdentity: map[manifest.Identity]int{}}
	for i, doc := range parsed.Documents {
		fields, _ := doc.Value.(manifest.Fields)
		items := manifest.Get[manifest.List](fields, "items")
		switch {
		case doc.Err != nil:
			f.Problems = append(f.Problems, parseProblem(path, doc.Text, doc.Err))
			f.ValueCount++
		case items != nil && strings.HasSuffix(manifest.Get[string](fields, "kind"), "List"):
			for j, item := range items {
				fields, _ := item.(manifest.Fields)
				line := doc.Line
				if j < len(doc.ItemLines) {
					line = doc.ItemLines[j]
				}
				f.add(ManifestObject{FileLine: FileLine{File: path, Line: line}, Fields: fields, document: i, item: j})
			}
		case doc.Value != nil:
			f.add(ManifestObject{FileLine: FileLine{File: path, Line: doc.Line}, Fields: fields, Text: doc.Text, document: i, item: notInList})
		}
	}
	return f
}

func unparsableFile(path string, text []byte, err *yamledit.ParseError) *ManifestFile {
	return &ManifestFile{Problems: []FileProblem{parseProblem(path, text, err)}, ValueCount: 1}
}

// add counts a value, and records it if it is a Kubernetes object.
func (f *ManifestFile) add(o ManifestObject) {
	f.ValueCount++
	var isObject bool
	o.Identity, isObject = manifest.IdentityOf(o.Fields)
	if isObject {
		f.byIdentity[o.Identity] = len(f.Objects)
		f.Objects = append(f.Objects, o)
		return
	}
	// Repositories hold YAML for many tools. Only a value with a metadata.namespace is reported as an incomplete object.
	metadata := manifest.Get[manifest.Fields](o.Fields, "metadata")
	if metadata["namespace"] == nil {
		return
	}
	switch {
	case o.Kind != "" && metadata["generateName"] == nil && o.Group != "kustomize.config.k8s.io":
		f.Problems = append(f.Problems, NewProblem(o.FileLine, "the document lacks an apiVersion, or a metadata.name that is a string"))
	case o.Fields["kind"] == nil && o.Fields["apiVersion"] != nil:
		f.Problems = append(f.Problems, NewProblem(o.FileLine, "the document lacks a kind"))
	}
}

// Find returns the object that is written with exactly this identity. It does not match variables or a missing namespace.
func (f *ManifestFile) Find(id manifest.Identity) (ManifestObject, bool) {
	if i, ok := f.byIdentity[id]; ok {
		return f.Objects[i], true
	}
	return ManifestObject{}, false
}

// FirstValue returns the value and the index of the first valid document that is not empty, or nil and -1.
func (f *ManifestFile) FirstValue() (manifest.Value, int) {
	if f.ParsedFile == nil {
		return nil, -1
	}
	for i := range f.Documents {
		if f.Documents[i].Value != nil {
			return f.Documents[i].Value, i
		}
	}
	return nil, -1
}
