package folder

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

// Inventory is what is known to be on the cluster.
type Inventory struct {
	Items []*Item
	// Unselected are the objects that exist and that no rule selects.
	Unselected sets.Set[Identity]
	// Busy are the objects with a change that a later commit will bring. Their documents are left as they are.
	Busy     sets.Set[Identity]
	Coverage []Coverage
	// Undecided is true while policy may yet select more, so that nothing can be called unselected.
	Undecided bool
}

// Coverage says where a selected type is known completely.
type Coverage struct {
	policy.Route
	Complete spoke.Scope
}

// Findings is the comparison of a whole folder with an Inventory.
type Findings struct {
	Outcome
	// Inferred are the deletes of documents whose objects are missing. A Hold decides whether they are made.
	Inferred []Edit
	// InferredCount is the number of documents that they remove, and Documents the number in the folder.
	InferredCount, Documents int
	// Unknown is true if some document's object may or may not exist.
	Unknown bool
}

// Survey compares the whole folder with the cluster.
func Survey(f Folder, inventory Inventory) (Findings, error) {
	f.Memo.age()
	s := surveyor{Folder: f, inventory: inventory, byKind: map[schema.GroupKind]*Coverage{}, byDir: map[string]*Coverage{}}
	for i := range inventory.Coverage {
		c := &inventory.Coverage[i]
		s.byKind[c.Type.GroupKind()], s.byDir[typeDir(c.Type.GroupResource())] = c, c
	}

	occupied := make(sets.Set[string], len(inventory.Items))
	for _, item := range inventory.Items {
		occupied.Insert(item.Path())
		if inventory.Busy.Has(item.Identity()) {
			continue
		}
		if err := f.write(&s.Outcome, Change{Item: item, Operation: spoke.Update}, item.Operations); err != nil {
			return Findings{}, err
		}
	}

	// A subdirectory with a marker of its own is, or was, another target's folder.
	var foreign []string
	for file := range f.Dir.Files() {
		if dir, ok := strings.CutSuffix(file.Path, "/"+markerPath); ok {
			foreign = append(foreign, dir+"/")
		}
	}
	for file := range f.Dir.Files() {
		switch {
		case !isManifest(file.Path) || slices.ContainsFunc(foreign, func(dir string) bool { return strings.HasPrefix(file.Path, dir) }):
		case occupied.Has(file.Path):
			s.Documents++
		case inventory.Undecided || s.unlisted(file):
			s.Documents++
			s.Unknown = true
		default:
			if err := s.examine(file); err != nil {
				return Findings{}, err
			}
		}
	}
	return s.Findings, nil
}

type surveyor struct {
	Folder
	Findings
	inventory Inventory
	byKind    map[schema.GroupKind]*Coverage
	byDir     map[string]*Coverage
	// items is built when it is first needed: in a folder that matches the cluster, it never is.
	items map[Identity]*Item
}

// unlisted tells from the path alone that a file's type has not been listed, which spares reading it.
func (s *surveyor) unlisted(file git.File) bool {
	namespace, dir, _ := strings.Cut(path.Dir(file.Path), "/")
	if namespace == clusterDir {
		namespace = ""
	}
	c, ok := s.byDir[dir]
	return ok && c.Has(namespace) && !c.Complete.Has(namespace)
}

// examine decides on a file that is not at the path of a live object.
func (s *surveyor) examine(file git.File) error {
	found, err := s.Memo.outline(s.Dir, file)
	if err != nil {
		return err
	}
	var (
		gone []Identity
		last *Coverage
	)
	for _, doc := range found.documents {
		if doc.Identity == (Identity{}) {
			continue
		}
		s.Documents++
		c := s.byKind[doc.GroupKind]
		// A copy that someone made of our file has the mark too, but is theirs.
		own := found.marked && c != nil && file.Path == Path(c.Type.GroupResource(), doc.Namespace, doc.Name, doc.digest != "")
		var selected policy.Operations
		if c != nil && c.Type.Namespaced == (doc.Namespace != "") {
			// Our own document may lack labels that its object had: they can be defaults, ignored or encrypted.
			described := &spoke.Object{Namespace: doc.Namespace, Name: doc.Name, Labels: doc.labels}
			if selected = c.Selects(described); selected == 0 && own {
				selected = c.Tracks(described)
			}
		}
		switch item := s.item(doc.Identity); {
		case item != nil && own && len(found.documents) == 1:
			s.replaced(file, item)
		case item != nil || s.inventory.Busy.Has(doc.Identity):
		case selected == 0 || s.inventory.Unselected.Has(doc.Identity):
			if found.marked {
				s.Retained = append(s.Retained, doc.Identity)
			}
		case !c.Complete.Has(doc.Namespace):
			s.Unknown = true
		case selected.Has(spoke.Delete) && (s.Prune == v1alpha1.PruneAlways || s.Prune != v1alpha1.PruneNever && own):
			gone, last = append(gone, doc.Identity), c
		default:
			s.Retained = append(s.Retained, doc.Identity)
		}
	}
	if len(gone) == 0 {
		return nil
	}
	rest, err := s.without(file, found, gone)
	s.InferredCount += len(gone)
	s.Inferred = append(s.Inferred, Edit{
		Edit: git.Edit{Path: file.Path, Content: rest}, Type: &last.Type, Object: gone[len(gone)-1], Operation: spoke.Delete,
	})
	return err
}

// replaced removes our file of an object whose type has become sensitive, or stopped being so,
// once its successor is written.
func (s *surveyor) replaced(file git.File, item *Item) {
	successor, _ := s.Dir.File(item.Path())
	follows := slices.ContainsFunc(s.Edits, func(e Edit) bool { return e.Path == item.Path() })
	if follows || !successor.ID.IsZero() {
		s.Edits = append(s.Edits, Edit{
			Edit: git.Edit{Path: file.Path}, Type: item.Type, Object: item.Identity(), Operation: spoke.Delete, Follows: follows,
		})
	}
}

func (s *surveyor) item(id Identity) *Item {
	if s.items == nil {
		s.items = make(map[Identity]*Item, len(s.inventory.Items))
		for _, item := range s.inventory.Items {
			s.items[item.Identity()] = item
		}
	}
	return s.items[id]
}
