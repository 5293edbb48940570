package document

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// Stage collects changes to the files of a repository, so that each file is edited once.
type Stage struct {
	Repo   git.Dir
	reader *Reader
	files  map[string]*File
	// Touched lists the paths of the changes in order, with repeats.
	Touched []string
}

// NewStage returns a Stage with no changes.
func NewStage(repo git.Dir, reader *Reader) *Stage {
	return &Stage{Repo: repo, reader: reader, files: map[string]*File{}}
}

// File is a file and the changes that are staged for it.
type File struct {
	// Content is what it holds without them.
	*Content
	stage    *Stage
	file     git.File
	revision yamledit.Revision
	// whole is the new content, if replaced.
	whole    []byte
	replaced bool
	// removed counts the values that go.
	removed int
}

// gone stands for a removed item of a List, so that the others keep their indexes.
type gone struct{}

// Open returns the file at a path, which is empty if there is none.
func (s *Stage) Open(path string) (*File, error) {
	f, err := s.file(path)
	if err == nil && f.Content == nil {
		f.revision.Set = map[int]manifest.Value{}
		f.Content = Parse(path, nil)
		if !f.file.ID.IsZero() {
			f.Content, err = s.reader.Read(s.Repo, f.file)
		}
	}
	return f, err
}

func (s *Stage) file(path string) (*File, error) {
	if f, ok := s.files[path]; ok {
		return f, nil
	}
	file, err := s.Repo.File(path)
	if err != nil {
		return nil, err
	}
	s.files[path] = &File{stage: s, file: file}
	return s.files[path], nil
}

// Write replaces a file, or removes it if content is nil.
func (s *Stage) Write(path string, content []byte) error {
	f, err := s.file(path)
	if err == nil {
		f.whole, f.replaced, s.Touched = content, true, append(s.Touched, path)
	}
	return err
}

// Text returns the content of a file that is not edited by its documents.
func (s *Stage) Text(path string) ([]byte, error) {
	f, err := s.file(path)
	if err != nil || f.replaced || f.file.ID.IsZero() {
		return cmp.Or(f, &File{}).whole, err
	}
	return s.Repo.Read(f.file)
}

// Empty reports whether the file is to be left without a document.
func (f *File) Empty() bool {
	return f.whole == nil && len(f.revision.Append) == 0 && (f.replaced || f.removed == f.Values)
}

// Document returns a copy of a document, with the changes so far.
func (f *File) Document(index int) manifest.Value {
	if value, ok := f.revision.Set[index]; ok {
		return manifest.Copy(value)
	}
	return manifest.Copy(f.Documents[index].Value)
}

// SetDocument changes a document, or removes it if value is nil.
func (f *File) SetDocument(index int, value manifest.Value) {
	if _, changed := f.revision.Set[index]; changed || !manifest.Equal(value, f.Documents[index].Value) {
		f.revision.Set[index], f.stage.Touched = value, append(f.stage.Touched, f.file.Path)
	}
	if value == nil {
		f.removed++
	}
}

// Set changes one of the file's Objects, or removes it if fields is nil.
func (f *File) Set(o Object, fields manifest.Fields) {
	switch {
	case o.item < 0 && fields == nil:
		f.SetDocument(o.document, nil)
	case o.item < 0:
		f.SetDocument(o.document, fields)
	default:
		if _, changed := f.revision.Set[o.document]; !changed {
			f.revision.Set[o.document] = f.Document(o.document)
		}
		items := manifest.Get[manifest.List](f.revision.Set[o.document].(manifest.Fields), "items")
		items[o.item] = fields
		if fields == nil {
			items[o.item] = gone{}
			f.removed++
		}
		f.stage.Touched = append(f.stage.Touched, f.file.Path)
	}
}

// Append adds the text of a document.
func (f *File) Append(text []byte) {
	f.revision.Append, f.stage.Touched = append(f.revision.Append, text), append(f.stage.Touched, f.file.Path)
}

// Edits returns the files that the changes alter, sorted by path. It ends the Stage.
func (s *Stage) Edits() ([]git.Edit, error) {
	var edits []git.Edit
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		f := s.files[path]
		if !f.replaced && len(f.revision.Set)+len(f.revision.Append) == 0 {
			continue
		}
		content, err := f.content()
		if err != nil {
			return nil, fmt.Errorf("%s cannot be edited: %w", path, err)
		}
		if content == nil && !f.file.ID.IsZero() || content != nil && (f.file.ID.IsZero() || git.BlobID(content) != f.file.ID) {
			edits = append(edits, git.Edit{Path: path, Content: content})
		}
	}
	return edits, nil
}

func (f *File) content() ([]byte, error) {
	switch {
	case f.replaced && len(f.revision.Append) == 0:
		return f.whole, nil
	case f.replaced:
		return Parse(f.file.Path, f.whole).Revise(yamledit.Revision{Append: f.revision.Append})
	}
	for index, value := range f.revision.Set {
		list, _ := value.(manifest.Fields)
		if items := manifest.Get[manifest.List](list, "items"); slices.ContainsFunc(items, isGone) {
			list["items"] = slices.DeleteFunc(items, isGone)
			if len(manifest.Get[manifest.List](list, "items")) == 0 {
				f.revision.Set[index] = nil
			}
		}
	}
	return f.Revise(f.revision)
}

func isGone(item manifest.Value) bool {
	_, ok := item.(gone)
	return ok
}
