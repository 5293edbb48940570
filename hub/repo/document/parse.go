// Package document finds the Kubernetes objects in the files of a repository, and stages changes to them.
// What it cannot read is a Problem with a file and a line, and never hides the rest.
package document

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// FileLine is a line of a file. The path is relative to the repository's root.
type FileLine struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p FileLine) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Compare orders places by file and line.
func (p FileLine) Compare(other FileLine) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// ParsedObject is a document, or an item of a List, that describes a Kubernetes object.
type ParsedObject struct {
	manifest.Identity
	FileLine
	// Fields must not be changed.
	Fields manifest.Fields
	// Text is nil for an item of a List.
	Text []byte

	document, item int
}

// Marked also knows the mark after an editor has added a byte order mark or changed the line endings.
func (o ParsedObject) Marked() bool {
	line, rest, _ := bytes.Cut(o.Text, []byte("\n"))
	if string(bytes.TrimSpace(line)) == "---" {
		line, _, _ = bytes.Cut(rest, []byte("\n"))
	}
	return string(bytes.TrimSpace(line)) == strings.TrimSpace(manifest.Mark)
}

// ManifestFile is what a file holds. It is not changed once it is made.
type ManifestFile struct {
	// File is nil if none of it can be read.
	*yamledit.ParsedFile
	Objects  []ParsedObject
	Problems []Problem
	// ValueCount counts the documents that are not empty, with each item of a List as one.
	ValueCount int

	byIdentity map[manifest.Identity]int
}

// Parse reads the content of the file at a path.
func Parse(path string, text []byte) *ManifestFile {
	file, err := yamledit.Parse(path, text)
	if err != nil {
		return unreadable(path, text, err)
	}
	c := &ManifestFile{ParsedFile: file, byIdentity: map[manifest.Identity]int{}}
	for i, doc := range file.Documents {
		fields, _ := doc.Value.(manifest.Fields)
		items := manifest.Get[manifest.List](fields, "items")
		switch {
		case doc.Err != nil:
			c.Problems, c.ValueCount = append(c.Problems, problemIn(path, doc.Text, doc.Err)), c.ValueCount+1
		case items != nil && strings.HasSuffix(manifest.Get[string](fields, "kind"), "List"):
			for j, item := range items {
				fields, _ := item.(manifest.Fields)
				line := doc.Line
				if j < len(doc.ItemLines) {
					line = doc.ItemLines[j]
				}
				c.add(ParsedObject{FileLine: FileLine{File: path, Line: line}, Fields: fields, document: i, item: j})
			}
		case doc.Value != nil:
			c.add(ParsedObject{FileLine: FileLine{File: path, Line: doc.Line}, Fields: fields, Text: doc.Text, document: i, item: -1})
		}
	}
	return c
}

func unreadable(path string, text []byte, err *yamledit.ParseError) *ManifestFile {
	return &ManifestFile{Problems: []Problem{problemIn(path, text, err)}, ValueCount: 1}
}

func (c *ManifestFile) add(o ParsedObject) {
	c.ValueCount++
	var ok bool
	o.Identity, ok = manifest.IdentityOf(o.Fields)
	if ok {
		c.byIdentity[o.Identity] = len(c.Objects)
		c.Objects = append(c.Objects, o)
	} else if metadata := manifest.Get[manifest.Fields](o.Fields, "metadata"); o.Kind != "" && metadata["namespace"] != nil &&
		metadata["generateName"] == nil && o.Group != "kustomize.config.k8s.io" {
		c.Problems = append(c.Problems, NewProblem(o.FileLine, "the document lacks an apiVersion, or a metadata.name that is a string"))
	} else if o.Fields["kind"] == nil && o.Fields["apiVersion"] != nil && metadata["namespace"] != nil {
		c.Problems = append(c.Problems, NewProblem(o.FileLine, "the document lacks a kind"))
	}
}

// Find returns the object with an identity, as it is written.
func (c *ManifestFile) Find(id manifest.Identity) (ParsedObject, bool) {
	if i, ok := c.byIdentity[id]; ok {
		return c.Objects[i], true
	}
	return ParsedObject{}, false
}

// FirstValue returns the first document that is not empty, and its index.
func (c *ManifestFile) FirstValue() (manifest.Value, int) {
	for i := 0; c.ParsedFile != nil && i < len(c.Documents); i++ {
		if c.Documents[i].Value != nil {
			return c.Documents[i].Value, i
		}
	}
	return nil, -1
}

// A parsed file takes about ten times its size.
const maxRemembered = 4 << 20

// ParseCache parses files, and remembers the latest. The zero Reader is ready for use.
type ParseCache struct {
	contents map[git.File]*ManifestFile
	size     int64
}

// Read fails only if the repository cannot be read.
func (r *ParseCache) Read(repo git.Dir, file git.File) (*ManifestFile, error) {
	if c, ok := r.contents[file]; ok {
		return c, nil
	}
	size := repo.Size(file)
	if size > yamledit.MaxFileSize {
		head, err := repo.Head(file, hintedBytes)
		return unreadable(file.Path, head, yamledit.ErrTooLarge), err
	}
	text, err := repo.Read(file)
	if err != nil {
		return nil, err
	}
	// One large file stays while small ones come and go.
	if r.contents == nil || r.size+size > maxRemembered && (size > maxRemembered || len(r.contents) > 100) {
		*r = ParseCache{contents: map[git.File]*ManifestFile{}}
	}
	r.contents[file], r.size = Parse(file.Path, text), r.size+size
	return r.contents[file], nil
}
