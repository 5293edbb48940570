package kustomize

import (
	"cmp"
	"regexp"

	"tideway.dev/tideway/spoke/manifest"
)

// Kustomize appends a hash of the content to the name of a generated ConfigMap or Secret, and to every reference to it.
// The hash in the cluster can differ from the hash in a build: the cluster may run an older commit, and Flux decrypts
// files before it hashes them. So Tideway never counts a different hash as a change, and never writes a hash into a file.

// hashedName matches a name that ends in ten characters from the alphabet of kustomize's hashes.
var hashedName = regexp.MustCompile(`^(.+-)[2456789bcdfghkmt]{10}$`)

// NameBeforeHash returns a name up to its hash suffix, such as "config-" for "config-bdg947hgcc".
// It returns "" for a name that does not end in a hash.
func NameBeforeHash(name string) string {
	if match := hashedName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// UseBuildHashes rewrites an object's references to generated objects so that they have this build's hashes.
// The object can then be compared with a rendered object. A nil Build changes nothing.
func (b *Build) UseBuildHashes(object manifest.Fields, namespace string) {
	b.renameReferences(object, namespace, func(generated *RenderedObject) string { return generated.Name })
}

// StripHashes rewrites an object's references to generated objects so that they have the generators' names, which is
// how a document or a patch has to write them. A nil Build changes nothing.
func (b *Build) StripHashes(object manifest.Fields, namespace string) {
	b.renameReferences(object, namespace, func(generated *RenderedObject) string { return cmp.Or(generated.Source.Name, generated.Name) })
}

// renameReferences replaces each string outside an object's metadata that is the name of a generated object in the
// object's namespace, with whatever hash. newName returns the replacement.
func (b *Build) renameReferences(object manifest.Fields, namespace string, newName func(*RenderedObject) string) {
	if b == nil || len(b.hashed) == 0 {
		return
	}
	rename := func(name string) string {
		for _, generated := range b.hashed[NameBeforeHash(name)] {
			if generated.Namespace == "" || namespace == "" || manifest.CanExpandTo(generated.Namespace, namespace) {
				return newName(generated)
			}
		}
		return name
	}
	for key, field := range object {
		if key != "metadata" {
			object[key] = replaceStrings(field, rename)
		}
	}
}

// replaceStrings replaces each string in a value, in place, and returns the value.
func replaceStrings(value manifest.Value, replace func(string) string) manifest.Value {
	switch value := value.(type) {
	case manifest.Fields:
		for key, field := range value {
			value[key] = replaceStrings(field, replace)
		}
	case manifest.List:
		for i, item := range value {
			value[i] = replaceStrings(item, replace)
		}
	case string:
		return replace(value)
	}
	return value
}
