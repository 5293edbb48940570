package document

import (
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// EditSet collects changes to the files of a repository, so that each file is rewritten once however many of its documents change.
type EditSet struct {
	// Repo is the repository without the changes.
	Repo git.Dir
	// Touched has the file path of each change, in the order of the changes. A path can occur several times.
	Touched []string

	cache *ParseCache
	files map[string]*EditedFile
}

// NewEditSet returns an EditSet with no changes.
func NewEditSet(repo git.Dir, cache *ParseCache) *EditSet {
	return &EditSet{Repo: repo, cache: cache, files: map[string]*EditedFile{}}
}

// EditedFile is one file of an EditSet, with the changes that have been collected for it.
type EditedFile struct {
	// ManifestFile is the file without the changes.
	*ManifestFile
	set     *EditSet
	file    git.File
	changes yamledit.DocumentChanges
	// replaced is true once EditSet.Write has replaced the whole file with replacement, which is nil for a removal.
	replaced    bool
	replacement []byte
	// removedValues counts the documents and List items that have been removed.
	removedValues int
}

// removedItem takes the place of a removed List item until Edits is called, so that the other items keep their indexes.
type removedItem struct{}

// Open parses the file at a path, so that its documents can be changed. A file that does not exist opens as an empty file.
func (s *EditSet) Open(path string) (*EditedFile, error) {
	f, err := s.file(path)
	if err != nil || f.ManifestFile != nil {
		return f, err
	}
	f.changes.Set = map[int]manifest.Value{}
	f.changes.Records = map[int]string{}
	if f.file.ID.IsZero() {
		f.ManifestFile = Parse(path, nil)
		return f, nil
	}
	f.ManifestFile, err = s.cache.Read(s.Repo, f.file)
	return f, err
}

// file returns the EditedFile for a path, without reading or parsing the file.
func (s *EditSet) file(path string) (*EditedFile, error) {
	if f, ok := s.files[path]; ok {
		return f, nil
	}
	file, err := s.Repo.File(path)
	if err != nil {
		return nil, err
	}
	s.files[path] = &EditedFile{set: s, file: file}
	return s.files[path], nil
}

// Write replaces the whole content of a file, or removes the file if content is nil.
func (s *EditSet) Write(path string, content []byte) error {
	f, err := s.file(path)
	if err != nil {
		return err
	}
	f.replaced = true
	f.replacement = content
	s.Touched = append(s.Touched, path)
	return nil
}

// Text returns what Write last put in a file, or else the file's content in the repository. It returns nil if there is no
// such file. Text is for files that are not YAML: it does not show changes that were made through Open.
func (s *EditSet) Text(path string) ([]byte, error) {
	f, err := s.file(path)
	if err != nil {
		return nil, err
	}
	if f.replaced || f.file.ID.IsZero() {
		return f.replacement, nil
	}
	return s.Repo.Read(f.file)
}

// Empty reports whether the changes so far leave the file without any document.
func (f *EditedFile) Empty() bool {
	return f.replacement == nil && len(f.changes.Append) == 0 && (f.replaced || f.removedValues == f.ValueCount)
}

// Document returns a copy of the document at an index, with the changes so far.
func (f *EditedFile) Document(index int) manifest.Value {
	if value, ok := f.changes.Set[index]; ok {
		return manifest.Copy(value)
	}
	return manifest.Copy(f.Documents[index].Value)
}

// SetDocument changes the document at an index, or removes the document if value is nil.
func (f *EditedFile) SetDocument(index int, value manifest.Value) {
	if _, changedBefore := f.changes.Set[index]; changedBefore || !manifest.Equal(value, f.Documents[index].Value) {
		f.changes.Set[index] = value
		f.touch()
	}
	if value == nil {
		f.removedValues++
	}
}

// SetObject changes one of the file's Objects, or removes the object if fields is nil.
func (f *EditedFile) SetObject(o ManifestObject, fields manifest.Fields) {
	switch {
	case o.item != notInList:
		f.setListItem(o, fields)
	case fields == nil:
		// A nil map is not a nil manifest.Value, so fields cannot be passed on.
		f.SetDocument(o.document, nil)
	default:
		f.SetDocument(o.document, fields)
	}
}

// SetRecord changes the recovery record of one of the file's Objects, which must be a whole document.
func (f *EditedFile) SetRecord(o ManifestObject, record string) {
	f.changes.Records[o.document] = record
	if _, written := manifest.CutRecord(o.Text); written != record {
		f.touch()
	}
}

func (f *EditedFile) setListItem(o ManifestObject, fields manifest.Fields) {
	if _, changedBefore := f.changes.Set[o.document]; !changedBefore {
		f.changes.Set[o.document] = f.Document(o.document)
	}
	items := manifest.Get[manifest.List](f.changes.Set[o.document].(manifest.Fields), "items")
	if fields == nil {
		items[o.item] = removedItem{}
		f.removedValues++
	} else {
		items[o.item] = fields
	}
	f.touch()
}

// Append adds a document with the given text at the end of the file.
func (f *EditedFile) Append(text []byte) {
	f.changes.Append = append(f.changes.Append, text)
	f.touch()
}

func (f *EditedFile) touch() { f.set.Touched = append(f.set.Touched, f.file.Path) }

// Edits returns the new content of each file that the changes really alter, sorted by path.
// The EditSet must not be changed afterwards.
func (s *EditSet) Edits() ([]git.FileEdit, error) {
	var edits []git.FileEdit
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		f := s.files[path]
		if !f.replaced && len(f.changes.Set)+len(f.changes.Records)+len(f.changes.Append) == 0 {
			continue
		}
		content, err := f.newContent()
		if err != nil {
			return nil, fmt.Errorf("%s cannot be edited: %w", path, err)
		}
		existed, exists := !f.file.ID.IsZero(), content != nil
		if existed != exists || exists && git.BlobID(content) != f.file.ID {
			edits = append(edits, git.FileEdit{Path: path, Content: content})
		}
	}
	return edits, nil
}

// newContent returns the content of the file with its changes applied, or nil if the file is to be removed.
func (f *EditedFile) newContent() ([]byte, error) {
	if f.replaced {
		if len(f.changes.Append) == 0 {
			return f.replacement, nil
		}
		return Parse(f.file.Path, f.replacement).Revise(yamledit.DocumentChanges{Append: f.changes.Append})
	}
	// Drop the placeholders of removed List items, and remove a List that has lost all of its items.
	for index, value := range f.changes.Set {
		list, _ := value.(manifest.Fields)
		items := manifest.Get[manifest.List](list, "items")
		if !slices.ContainsFunc(items, isRemovedItem) {
			continue
		}
		items = slices.DeleteFunc(items, isRemovedItem)
		list["items"] = items
		if len(items) == 0 {
			f.changes.Set[index] = nil
		}
	}
	return f.Revise(f.changes)
}

func isRemovedItem(item manifest.Value) bool {
	_, ok := item.(removedItem)
	return ok
}
