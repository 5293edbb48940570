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
		if !item.Writable() || inventory.Busy.Has(item.Identity()) {
			continue
		}
		if err := f.write(&s.Outcome, Change{Item: item, Operation: spoke.Update}); err != nil {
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
	// present is built when it is first needed: in a folder that matches the cluster, it never is.
	present sets.Set[Identity]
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
		switch {
		case s.exists(doc.Identity):
		case c == nil || !c.Has(doc.Namespace) || c.Type.Namespaced != (doc.Namespace != ""):
			if found.marked {
				s.Retained = append(s.Retained, doc.Identity)
			}
		case !c.Complete.Has(doc.Namespace):
			s.Unknown = true
		case s.Prune == v1alpha1.PruneAlways,
			// A copy that someone made of our file has the mark too, but is theirs.
			s.Prune != v1alpha1.PruneNever && found.marked && file.Path == Path(c.Type.GroupResource(), doc.Namespace, doc.Name):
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

func (s *surveyor) exists(id Identity) bool {
	if s.present == nil {
		s.present = make(sets.Set[Identity], len(s.inventory.Items))
		for _, item := range s.inventory.Items {
			s.present.Insert(item.Identity())
		}
	}
	return s.present.Has(id) || s.inventory.Busy.Has(id)
}
