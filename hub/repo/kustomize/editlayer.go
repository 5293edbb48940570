package kustomize

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// editedLayer is a kustomization that an Editor has opened. Its lists can have an entry for each of thousands of objects,
// so it finds entries by name, and leaves removed entries in place as nil until it is stored.
type editedLayer struct {
	*Kustomization
	editor *Editor
	file   *document.EditedFile
	// index is the index of the kustomization among the documents of its file.
	index  int
	fields manifest.Fields
	// lists holds the lists that have been looked at, by their keys.
	lists map[string]*editedList
}

// editedList is one list of an editedLayer.
type editedList struct {
	entries manifest.List
	// byName holds the indexes of the entries under their names. An entry that can be for any object is under "".
	byName  map[string][]int
	changed sets.Set[int]
	// original is the number of entries that the list had when it was opened.
	original int
}

// open returns a kustomization of the build for editing.
func (e *Editor) open(k *Kustomization) (*editedLayer, error) {
	if l, ok := e.layers[k.File]; ok {
		return l, nil
	}
	file, err := e.Files.Open(k.File)
	err = cmp.Or(e.CheckWritable(k.File), err)
	if err != nil {
		return nil, err
	}
	_, index := file.FirstValue()
	if index < 0 {
		return nil, k.problemAt("", "the kustomization is empty: give it \"resources: []\"")
	}
	fields, _ := file.Document(index).(manifest.Fields)
	e.layers[k.File] = &editedLayer{Kustomization: k, editor: e, file: file, index: index, fields: fields, lists: map[string]*editedList{}}
	return e.layers[k.File], nil
}

// editLayers calls change for each of the kustomizations that is writable.
func (e *Editor) editLayers(layers []*Kustomization, change func(*editedLayer) error) error {
	for _, k := range layers {
		if e.CheckWritable(k.File) != nil {
			continue
		}
		l, err := e.open(k)
		if err != nil {
			return err
		}
		if err := change(l); err != nil {
			return err
		}
	}
	return nil
}

func (l *editedLayer) list(key string) *editedList {
	list, ok := l.lists[key]
	if ok {
		return list
	}
	entries := manifest.Get[manifest.List](l.fields, key)
	list = &editedList{entries: entries, byName: map[string][]int{}, changed: sets.New[int](), original: len(entries)}
	l.lists[key] = list
	for i := range entries {
		l.indexEntry(key, i)
	}
	return list
}

func (l *editedLayer) indexEntry(key string, i int) {
	list := l.lists[key]
	for _, name := range l.namesOf(key, list.entries[i]) {
		if indexes := list.byName[name]; len(indexes) == 0 || indexes[len(indexes)-1] != i {
			list.byName[name] = append(indexes, i)
		}
	}
}

// namesOf returns the names under which an entry is found: the name of its object or its image, and the pathName of its file.
func (l *editedLayer) namesOf(key string, entry manifest.Value) []string {
	fields, _ := entry.(manifest.Fields)
	switch key {
	case "resources":
		reference, _ := entry.(string)
		return []string{pathName(path.Join(l.Dir(), reference))}
	case "images":
		return []string{producedImageName(fields)}
	case "replicas", "configMapGenerator":
		return []string{manifest.Get[string](fields, "name")}
	}
	reference, inline := patchOf(entry)
	file := path.Join(l.Dir(), reference)
	names := []string{pathName(file)}
	if target := manifest.Get[manifest.Fields](fields, "target"); target != nil {
		name := manifest.Get[string](target, "name")
		if !isPlainName(name) {
			name = ""
		}
		return append(names, name)
	}
	docs, known := l.editor.patchDocuments[cmp.Or(strings.TrimSpace(inline), file)]
	if !known {
		return append(names, "")
	}
	for _, doc := range docs {
		names = append(names, doc.name)
	}
	return names
}

// pathName returns the name under which the entries for a file are found. No object has such a name.
func pathName(file string) string { return "/" + file }

// isPlainName reports whether a regular expression has no special character but the dot.
func isPlainName(expression string) bool {
	withoutDots := strings.ReplaceAll(expression, ".", "")
	return regexp.QuoteMeta(withoutDots) == withoutDots
}

// editEntries calls change with copies of those entries of a list that have one of the names or can be for any object,
// in the order of the list. change may modify the entries, and removes an entry by setting it to nil.
func (l *editedLayer) editEntries(key string, names []string, change func(entries manifest.List) error) error {
	list := l.list(key)
	indexes := slices.Clone(list.byName[""])
	for _, name := range names {
		indexes = append(indexes, list.byName[name]...)
	}
	slices.Sort(indexes)
	indexes = slices.DeleteFunc(slices.Compact(indexes), func(i int) bool { return list.entries[i] == nil })
	entries := make(manifest.List, len(indexes))
	for at, i := range indexes {
		entries[at] = manifest.Copy(list.entries[i])
	}
	if err := change(entries); err != nil {
		return err
	}
	for at, i := range indexes {
		if !manifest.Equal(entries[at], list.entries[i]) {
			list.entries[i] = entries[at]
			list.changed.Insert(i)
			l.touch()
		}
		// A changed entry of "images" can have a new name. The objects that share it share the change that the first has made.
		if key == "images" && list.changed.Has(i) {
			l.indexEntry(key, i)
			l.touch()
		}
	}
	return nil
}

// removeEntries removes those of the entries with one of the names that match.
func (l *editedLayer) removeEntries(key string, names []string, match func(manifest.Value) bool) error {
	return l.editEntries(key, names, func(entries manifest.List) error {
		for i, entry := range entries {
			if match(entry) {
				entries[i] = nil
			}
		}
		return nil
	})
}

// addEntry appends an entry for a file to a list, unless the list has one.
func (l *editedLayer) addEntry(key, file string, entry manifest.Value) {
	list := l.list(key)
	if slices.ContainsFunc(list.byName[pathName(file)], func(i int) bool { return list.entries[i] != nil }) {
		return
	}
	list.changed.Insert(len(list.entries))
	list.entries = append(list.entries, entry)
	l.indexEntry(key, len(list.entries)-1)
	l.touch()
}

func (l *editedLayer) touch() { l.editor.Files.Touched = append(l.editor.Files.Touched, l.File) }

// store puts the changed kustomization into its file. A sorted "resources" stays sorted. A list that has lost all of
// its entries is removed, except for "resources", because kustomize rejects a kustomization that has no fields.
func (l *editedLayer) store() {
	changed := false
	for key, list := range l.lists {
		if len(list.changed) == 0 {
			continue
		}
		changed = true
		isRemoved := func(entry manifest.Value) bool { return entry == nil }
		kept := slices.DeleteFunc(slices.Clone(list.entries[:list.original]), isRemoved)
		entries := append(manifest.List{}, slices.DeleteFunc(list.entries, isRemoved)...)
		if key == "resources" && len(kept) > 1 && slices.IsSortedFunc(kept, compareStrings) {
			slices.SortStableFunc(entries, compareStrings)
		}
		l.fields[key] = entries
		if len(entries) == 0 && key != "resources" {
			delete(l.fields, key)
		}
	}
	if changed {
		l.file.SetDocument(l.index, l.fields)
	}
}

func compareStrings(a, b manifest.Value) int {
	x, _ := a.(string)
	y, _ := b.(string)
	return strings.Compare(x, y)
}
