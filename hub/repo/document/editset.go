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

// EditSet collects changes to the files of a repository, so that each file is edited once.
type EditSet struct {
	Repo   git.Dir
	reader *ParseCache
	files  map[string]*EditedFile
	// Touched lists the paths of the changes in order, with repeats.
	Touched []string
}

// NewEditSet returns a Stage with no changes.
func NewEditSet(repo git.Dir, reader *ParseCache) *EditSet {
	return &EditSet{Repo: repo, reader: reader, files: map[string]*EditedFile{}}
}

// EditedFile is a file and the changes that are staged for it.
type EditedFile struct {
	// Content is what it holds without them.
	*ManifestFile
	stage    *EditSet
	file     git.File
	revision yamledit.DocumentChanges
	// whole is the new content, if replaced.
	whole    []byte
	replaced bool
	// removed counts the values that go.
	removed int
}

// removedItem stands for a removed item of a List, so that the others keep their indexes.
type removedItem struct{}

// Open returns the file at a path, which is empty if there is none.
func (s *EditSet) Open(path string) (*EditedFile, error) {
	f, err := s.file(path)
	if err == nil && f.ManifestFile == nil {
		f.revision.Set = map[int]manifest.Value{}
		f.ManifestFile = Parse(path, nil)
		if !f.file.ID.IsZero() {
			f.ManifestFile, err = s.reader.Read(s.Repo, f.file)
		}
	}
	return f, err
}

func (s *EditSet) file(path string) (*EditedFile, error) {
	if f, ok := s.files[path]; ok {
		return f, nil
	}
	file, err := s.Repo.File(path)
	if err != nil {
		return nil, err
	}
	s.files[path] = &EditedFile{stage: s, file: file}
	return s.files[path], nil
}

// Write replaces a file, or removes it if content is nil.
func (s *EditSet) Write(path string, content []byte) error {
	f, err := s.file(path)
	if err == nil {
		f.whole, f.replaced, s.Touched = content, true, append(s.Touched, path)
	}
	return err
}

// Text returns the content of a file that is not edited by its documents.
func (s *EditSet) Text(path string) ([]byte, error) {
	f, err := s.file(path)
	if err != nil || f.replaced || f.file.ID.IsZero() {
		return cmp.Or(f, &EditedFile{}).whole, err
	}
	return s.Repo.Read(f.file)
}

// Empty reports whether the file is to be left without a document.
func (f *EditedFile) Empty() bool {
	return f.whole == nil && len(f.revision.Append) == 0 && (f.replaced || f.removed == f.ValueCount)
}

// Document returns a copy of a document, with the changes so far.
func (f *EditedFile) Document(index int) manifest.Value {
	if value, ok := f.revision.Set[index]; ok {
		return manifest.Copy(value)
	}
	return manifest.Copy(f.Documents[index].Value)
}

// SetDocument changes a document, or removes it if value is nil.
func (f *EditedFile) SetDocument(index int, value manifest.Value) {
	if _, changed := f.revision.Set[index]; changed || !manifest.Equal(value, f.Documents[index].Value) {
		f.revision.Set[index], f.stage.Touched = value, append(f.stage.Touched, f.file.Path)
	}
	if value == nil {
		f.removed++
	}
}

// SetObject changes one of the file's Objects, or removes it if fields is nil.
func (f *EditedFile) SetObject(o ParsedObject, fields manifest.Fields) {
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
			items[o.item] = removedItem{}
			f.removed++
		}
		f.stage.Touched = append(f.stage.Touched, f.file.Path)
	}
}

// Append adds the text of a document.
func (f *EditedFile) Append(text []byte) {
	f.revision.Append, f.stage.Touched = append(f.revision.Append, text), append(f.stage.Touched, f.file.Path)
}

// Edits returns the files that the changes alter, sorted by path. It ends the Stage.
func (s *EditSet) Edits() ([]git.Edit, error) {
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

func (f *EditedFile) content() ([]byte, error) {
	switch {
	case f.replaced && len(f.revision.Append) == 0:
		return f.whole, nil
	case f.replaced:
		return Parse(f.file.Path, f.whole).Revise(yamledit.DocumentChanges{Append: f.revision.Append})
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
	_, ok := item.(removedItem)
	return ok
}
