package folder

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Inventory is what is known to be on the cluster.
type Inventory struct {
	Items []*Item
	// Deleted are the objects that were seen to be deleted, and whose documents could not be removed then.
	Deleted []*Item
	// Unselected are the objects that exist and that no rule selects.
	Unselected sets.Set[manifest.Identity]
	// Busy are the objects with a change that a later commit will bring. Their documents are left as they are.
	Busy     sets.Set[manifest.Identity]
	Coverage []Coverage
	// Undecided is true while policy may yet select more, so that nothing can be called unselected.
	Undecided bool
}

// Coverage says where a selected type is known completely.
type Coverage struct {
	policy.Route
	Complete spoke.Scope
}

// Difference is a change that would bring the folder in line.
type Difference struct {
	Change
	// HandWritten is true if the object has a document that Tideway has not created.
	HandWritten bool
	// Cosmetic is true if its document says the same, though not as Tideway would write it.
	Cosmetic bool
}

// Findings is the comparison of a whole folder with an Inventory. Its Outcome has no edits.
type Findings struct {
	Outcome
	Differences []Difference
	// Inferred are the deletes of documents whose objects are missing, sorted. A Hold decides whether they are made.
	Inferred []Change
	// Documents is the number in the folder.
	Documents int
	// Unknown is true if some document's object may or may not exist.
	Unknown bool
}

// Survey compares the whole folder with the cluster.
func Survey(f Folder, inventory Inventory) (Findings, error) {
	s := resyncBuilder{Folder: f, inventory: inventory, coverage: map[schema.GroupKind]*Coverage{}}
	for i, c := range inventory.Coverage {
		s.coverage[c.Type.GroupKind()] = &inventory.Coverage[i]
	}

	// In the order of their files, so that each is parsed once.
	type filed struct {
		*Item
		file string
	}
	accounted, items := make(sets.Set[manifest.Identity], len(inventory.Items)), make([]filed, 0, len(inventory.Items))
	for _, item := range slices.Concat(inventory.Items, inventory.Deleted) {
		key, described := f.Index.lookUp(item)
		accounted.Insert(key)
		items = append(items, filed{Item: item})
		if described {
			items[len(items)-1].file = f.Index.all[key][0].File
		}
	}
	items = items[:len(inventory.Items)]
	slices.SortFunc(items, func(a, b filed) int { return strings.Compare(a.file, b.file) })
	for _, item := range items {
		if err := s.refuse(Change{Item: item.Item, Operation: spoke.Update}, s.compareItem(item.Item)); err != nil {
			return Findings{}, err
		}
	}

	s.Documents = len(f.Index.all)
	orphans := slices.DeleteFunc(slices.Collect(maps.Keys(f.Index.all)), accounted.Has)
	slices.SortFunc(orphans, func(a, b manifest.Identity) int {
		return f.Index.all[a][0].FileLine.Compare(f.Index.all[b][0].FileLine)
	})
	for _, id := range orphans {
		if err := s.examine(id); err != nil {
			return Findings{}, err
		}
	}
	slices.SortFunc(s.Differences, func(a, b Difference) int { return a.Identity().Compare(b.Identity()) })
	return s.Findings, nil
}

type resyncBuilder struct {
	Folder
	Findings
	inventory Inventory
	coverage  map[schema.GroupKind]*Coverage
}

func (s *resyncBuilder) compareItem(item *Item) error {
	if s.inventory.Busy.Has(item.Identity()) || !item.Writable() || item.Sensitive && !s.Style.Sealer.Usable() {
		return nil
	}
	c, err := s.compare(item)
	difference := Difference{Change: Change{Item: item, Operation: spoke.Update}, HandWritten: c.doc != nil && !c.doc.marked}
	if c.documentState == missing {
		difference.Operation = spoke.Create
	}
	switch {
	case err != nil:
		return err
	case c.documentState == same:
		return c.stuck()
	case c.documentState == unconverted:
		s.Requests = append(s.Requests, Request{Change: difference.Change, APIVersion: manifest.Get[string](c.written, "apiVersion")})
	case !item.Operations.Has(difference.Operation):
		s.Skipped = append(s.Skipped, item.Identity())
	default:
		if c.documentState == outdated && c.written != nil && !c.Changed {
			adapted, _, err := s.adapt(c.written, item, c.doc.build)
			difference.Cosmetic = err == nil && !adapted.Changed
		}
		s.Differences = append(s.Differences, difference)
	}
	return nil
}

// examine decides on a description that no selected object answers to.
func (s *resyncBuilder) examine(id manifest.Identity) error {
	d, twins := s.Index.described(id)
	c := s.coverage[id.GroupKind]
	if c != nil && !c.Type.Namespaced && d.build != nil {
		id.Namespace = ""
	}
	if s.inventory.Busy.Has(id) {
		return nil
	}
	// Without a namespace, or with variables, it is not known which object is missing.
	known := c != nil && c.Type.Namespaced == (id.Namespace != "") && !id.IsPattern() && c.Has(id.Namespace)
	if s.inventory.Undecided || known && !c.Complete.Has(id.Namespace) {
		s.Unknown = true
		return nil
	}

	var selected policy.Operations
	object, own := &spoke.Object{Namespace: id.Namespace, Name: id.Name}, known && s.isOwn(d, &c.Type)
	if known && !s.inventory.Unselected.Has(id) {
		fields, _, err := s.read(d)
		if errors.Is(err, git.ErrUnreadable) {
			return err
		}
		// Our own document may lack labels that its object had: they can be defaults, ignored or encrypted.
		object.Labels = manifest.Labels(fields)
		selected = c.Selects(object)
		if selected == 0 && own {
			selected = c.Tracks(object)
		}
	}
	prunable := twins == nil && (d.rendered == nil || !d.rendered.Generated) &&
		(s.Prune == v1alpha1.PruneAlways || s.Prune != v1alpha1.PruneNever && own)
	if selected.Has(spoke.Delete) && prunable {
		s.Inferred = append(s.Inferred, Change{Item: &Item{Type: &c.Type, Object: object}, Operation: spoke.Delete})
	} else if selected != 0 || d.marked {
		s.Retained = append(s.Retained, id)
	}
	return nil
}
