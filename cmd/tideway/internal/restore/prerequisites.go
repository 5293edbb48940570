package restore

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

// objectSet holds the objects of a folder by their identities.
type objectSet map[manifest.Identity]export.FolderObject

// ofKind returns the objects of a kind, sorted.
func (s objectSet) ofKind(kind schema.GroupKind) (objects []export.FolderObject) {
	for id, o := range s {
		if id.GroupKind == kind {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b export.FolderObject) int { return a.Compare(b.Identity) })
	return objects
}

// definitionsIn returns the CustomResourceDefinitions among some objects, by the kinds that they define.
func definitionsIn(objects []export.FolderObject) map[schema.GroupKind]export.FolderObject {
	definitions := map[schema.GroupKind]export.FolderObject{}
	for _, o := range objects {
		if o.GroupKind == export.CRDKind && o.DecryptErr == nil {
			kind, _ := o.DefinedKind()
			definitions[kind] = o
		}
	}
	return definitions
}

// prerequisites returns the Namespaces, CustomResourceDefinitions and PersistentVolumes that some objects need, apart from
// those among the objects. They are taken from the folder. For a Namespace that the folder lacks, a plain one is made up.
func prerequisites(folder objectSet, objects []export.FolderObject) []export.FolderObject {
	definitions := definitionsIn(folder.ofKind(export.CRDKind))
	given := sets.New[manifest.Identity]()
	needed := objectSet{}
	for _, o := range objects {
		given.Insert(o.Identity)
		if definition, isDefined := definitions[o.GroupKind]; isDefined {
			needed[definition.Identity] = definition
		}
		if volume, found := folder[volumeID(volumeNameOf(o))]; found {
			needed[volume.Identity] = volume
		}
		if o.Namespace == "" {
			continue
		}
		id := manifest.Identity{GroupKind: namespaceKind, Name: o.Namespace}
		if namespace, found := folder[id]; found {
			needed[id] = namespace
		} else if _, madeUp := needed[id]; !madeUp {
			needed[id] = export.NewNamespace(o.Namespace)
		}
	}
	maps.DeleteFunc(needed, func(id manifest.Identity, _ export.FolderObject) bool { return given.Has(id) })
	return slices.SortedFunc(maps.Values(needed), func(a, b export.FolderObject) int { return a.Compare(b.Identity) })
}
