package spoke

import (
	"iter"
	"maps"

	"tideway.dev/tideway/spoke/manifest"
)

// objectStore holds the objects of a typeCache, and counts them toward the size of their cluster.
type objectStore struct {
	namespaces map[string]*namespaceObjects
	counted    *byteCount
}

// namespaceObjects holds the objects of one namespace by name. No name is in both maps.
type namespaceObjects struct {
	whole map[string]*Object
	// versions holds the resourceVersion of each NameOnly object, of which nothing else is kept.
	versions map[string]string
	size     int64
}

func newObjectStore(counted *byteCount) objectStore {
	return objectStore{namespaces: map[string]*namespaceObjects{}, counted: counted}
}

// get returns an object, or nil.
func (s objectStore) get(namespace, name string) *Object {
	objects := s.namespaces[namespace]
	if objects == nil {
		return nil
	}
	if version, ok := objects.versions[name]; ok {
		return &Object{Namespace: namespace, Name: name, ResourceVersion: version, Origin: manifest.Origin{Generated: true}, NameOnly: true}
	}
	return objects.whole[name]
}

// put stores an object in place of any other with the same name.
func (s objectStore) put(object *Object) {
	objects := s.namespaces[object.Namespace]
	if objects == nil {
		objects = &namespaceObjects{whole: map[string]*Object{}, versions: map[string]string{}}
		s.namespaces[object.Namespace] = objects
	}
	s.count(objects, s.growthBy(object))
	if object.NameOnly {
		delete(objects.whole, object.Name)
		objects.versions[object.Name] = object.ResourceVersion
	} else {
		delete(objects.versions, object.Name)
		objects.whole[object.Name] = object
	}
}

// growthBy returns by how much the store would grow if the object were put there.
func (s objectStore) growthBy(object *Object) int64 {
	if previous := s.get(object.Namespace, object.Name); previous != nil {
		return object.size() - previous.size()
	}
	return object.size()
}

func (s objectStore) count(objects *namespaceObjects, growth int64) {
	objects.size += growth
	s.counted.used.Add(growth)
}

func (s objectStore) remove(namespace, name string) {
	previous := s.get(namespace, name)
	if previous == nil {
		return
	}
	objects := s.namespaces[namespace]
	s.count(objects, -previous.size())
	delete(objects.whole, name)
	delete(objects.versions, name)
	if len(objects.whole)+len(objects.versions) == 0 {
		delete(s.namespaces, namespace)
	}
}

// removeNamespace drops all objects of a namespace.
func (s objectStore) removeNamespace(namespace string) {
	if objects := s.namespaces[namespace]; objects != nil {
		s.count(objects, -objects.size)
		delete(s.namespaces, namespace)
	}
}

// removeScope drops all objects in a scope.
func (s objectStore) removeScope(scope Scope) {
	for namespace := range s.namespacesIn(scope) {
		s.removeNamespace(namespace)
	}
}

// keepScope drops all objects outside a scope.
func (s objectStore) keepScope(scope Scope) {
	for namespace := range s.namespaces {
		if !scope.Has(namespace) {
			s.removeNamespace(namespace)
		}
	}
}

// sizeOf returns the size of the objects in a scope.
func (s objectStore) sizeOf(scope Scope) (size int64) {
	for _, objects := range s.namespacesIn(scope) {
		size += objects.size
	}
	return size
}

// in yields the objects in a scope.
func (s objectStore) in(scope Scope) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for namespace, objects := range s.namespacesIn(scope) {
			for _, object := range objects.whole {
				if !yield(object) {
					return
				}
			}
			for name := range objects.versions {
				if !yield(s.get(namespace, name)) {
					return
				}
			}
		}
	}
}

func (s objectStore) namespacesIn(scope Scope) iter.Seq2[string, *namespaceObjects] {
	if scope.All {
		return maps.All(s.namespaces)
	}
	return func(yield func(string, *namespaceObjects) bool) {
		for namespace := range scope.Names {
			if objects := s.namespaces[namespace]; objects != nil && !yield(namespace, objects) {
				return
			}
		}
	}
}
