// Package export reads a folder or a cluster at one moment, with no hub: to write the one into the other,
// or to compare them. It uses the hub's own code, so both see the same objects.
//
// What cannot be read is reported, and never taken for absent.
package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Progress is told how far a stage of long work has come. It is called from one goroutine at a time.
type Progress func(stage string, done, total int)

// Selection says which objects a command is about.
type Selection struct {
	diff.Filter
	Labels    labels.Selector
	Sensitive policy.SensitiveTypes
}

// Selects reports whether an object is selected.
func (s Selection) Selects(id manifest.Identity, set labels.Set) bool {
	return s.Matches(id) && s.Labels.Matches(set)
}

// Check refuses a selection with a part that selects none of the objects, since that is likely to be misspelt.
func (s Selection) Check(where string, selected []Object) error {
	selects := func(part diff.Filter) bool {
		return slices.ContainsFunc(selected, func(o Object) bool { return part.Matches(o.Identity) })
	}
	for _, name := range s.Namespaces {
		if !selects(diff.Filter{Namespaces: []string{name}}) {
			return fmt.Errorf("nothing in %s is selected in the namespace %q", where, name)
		}
	}
	for _, pattern := range s.Patterns {
		if !selects(diff.Filter{Patterns: []diff.Pattern{pattern}}) {
			return fmt.Errorf("nothing in %s is selected by %q", where, pattern)
		}
	}
	if len(selected) == 0 {
		return fmt.Errorf("nothing in %s is selected", where)
	}
	return nil
}

// Folder is the objects that a folder describes.
type Folder struct {
	Dir string
	// Commit is zero for the files as they are on the disk.
	Commit git.Revision
	// Objects are sorted.
	Objects []Object
	// Problems are what cannot be read in it.
	Problems []string
}

// Object is one object of a Folder.
type Object struct {
	manifest.Identity
	Version   string
	Labels    labels.Set
	Sensitive bool
	// Own is true if Tideway has written its document.
	Own bool
	// Locked says why it is still encrypted.
	Locked error

	// json takes a tenth of the memory of the fields.
	json []byte
}

// Fields returns a copy of the object.
func (o Object) Fields() manifest.Fields {
	fields, _ := manifest.Decode(o.json)
	metadata := manifest.Get[manifest.Fields](fields, "metadata")
	metadata["namespace"] = o.Namespace
	if o.Namespace == "" {
		delete(metadata, "namespace")
	}
	return fields
}

// GroupVersionKind returns the object's type as it is written.
func (o Object) GroupVersionKind() schema.GroupVersionKind { return o.WithVersion(o.Version) }

// Loader reads folders on this machine.
type Loader struct {
	Opener    sops.Opener
	Sensitive policy.SensitiveTypes
	Progress  Progress
}

// Load reads a folder as it is or, if at names one, as of a commit or a time.
func (l Loader) Load(dir, at string) (f Folder, err error) {
	f.Dir = dir
	read := func(repo git.Dir, path string) error { return l.read(&f, repo, path) }
	if at == "" {
		err = folder.InWorkTree(dir, read)
	} else {
		f.Commit, err = inPast(dir, at, read)
	}
	if err == nil && len(f.Objects)+len(f.Problems) == 0 {
		err = fmt.Errorf("%s holds no Kubernetes objects", f)
	}
	return f, err
}

func (l Loader) read(f *Folder, repo git.Dir, path string) error {
	if markers, err := folder.Marked(repo, path); err != nil {
		return err
	} else if _, own := markers[path]; !own && len(markers) > 0 {
		return fmt.Errorf("%s holds the folders of clusters, such as %s: name one of them", f, phrase.Line(slices.Min(slices.Collect(maps.Keys(markers)))))
	}
	contents, err := folder.Read(repo, path)
	if err != nil {
		return err
	}
	for _, problem := range contents.Problems() {
		f.Problems = append(f.Problems, problem.Error())
	}
	ids := contents.Identities()
	for i, id := range ids {
		l.Progress("Reading "+f.Dir, i+1, len(ids))
		d, ok := contents.Find(id)
		if !ok {
			continue
		}
		switch o, err := l.object(contents, d); {
		case errors.Is(err, git.ErrUnreadable):
			return err
		case err != nil:
			f.Problems = append(f.Problems, err.Error())
		default:
			f.Objects = append(f.Objects, o)
		}
	}
	return nil
}

func (l Loader) object(contents folder.Contents, d folder.Document) (o Object, _ error) {
	fields, err := contents.Fields(d)
	if err != nil {
		return o, err
	}
	o = Object{Identity: d.Identity, Sensitive: diff.IsSensitive(d, l.Sensitive), Own: d.Own}
	if d.Encrypted {
		var plain manifest.Fields
		plain, o.Locked = contents.Decrypt(d, l.Opener)
		if o.Locked == nil {
			fields = plain
		}
	}
	o.Version = schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), d.Kind).Version
	o.Labels = manifest.Labels(fields)
	o.json, err = json.Marshal(fields)
	return o, err
}

// String names the folder and its commit.
func (f Folder) String() string {
	if f.Commit.ID.IsZero() {
		return f.Dir
	}
	return fmt.Sprintf("%s at %.7s (%s)", f.Dir, f.Commit.ID, f.Commit.Committed.Format("2006-01-02 15:04:05 MST"))
}

// Definition is the kind of CustomResourceDefinitions.
var Definition = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// Defines returns the kind that a CustomResourceDefinition is for.
func (o Object) Defines() (kind schema.GroupKind, namespaced bool) {
	spec := manifest.Get[manifest.Fields](o.Fields(), "spec")
	return schema.GroupKind{Group: manifest.Get[string](spec, "group"), Kind: manifest.Get[string](spec, "names", "kind")}, spec["scope"] == "Namespaced"
}

// Place gives each object the namespace that it has on a cluster: fallback if it is written without one,
// and none if kustomize has put one on a cluster-scoped kind.
func (f Folder) Place(catalog *spoke.Catalog, fallback string) {
	namespaced := map[schema.GroupKind]bool{}
	for _, o := range f.Objects {
		if o.GroupKind == Definition {
			kind, scope := o.Defines()
			namespaced[kind] = scope
		}
	}
	for _, t := range catalog.Types {
		namespaced[t.GroupKind()] = t.Namespaced
	}
	for i, o := range f.Objects {
		if is, known := namespaced[o.GroupKind]; known && !is {
			f.Objects[i].Namespace = ""
		} else if is && o.Namespace == "" {
			f.Objects[i].Namespace = fallback
		}
	}
	slices.SortStableFunc(f.Objects, func(a, b Object) int { return a.Compare(b.Identity) })
}

// Selected returns the objects of a selection.
func (f Folder) Selected(s Selection) []Object {
	return slices.DeleteFunc(slices.Clone(f.Objects), func(o Object) bool { return !s.Selects(o.Identity, o.Labels) })
}

// NewNamespace returns a Namespace with nothing but a name.
func NewNamespace(name string) Object {
	text, _ := json.Marshal(manifest.Fields{"apiVersion": "v1", "kind": "Namespace", "metadata": manifest.Fields{"name": name}})
	return Object{Identity: manifest.Identity{GroupKind: spoke.NamespaceType.GroupKind(), Name: name}, Version: "v1", json: text}
}
