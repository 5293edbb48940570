package kustomize

import (
	"cmp"
	"regexp"

	"tideway.dev/tideway/spoke/manifest"
)

// The hash in a generated name is kustomize's to work out. The cluster may have an older one, and Flux another one
// from decrypted files, so no hash is ever a difference, and none is ever written.

var hashed = regexp.MustCompile(`^(.+-)[2456789bcdfghkmt]{10}$`)

// NameBeforeHash returns a name less the hash that a generator may have added, or "".
func NameBeforeHash(name string) string {
	if match := hashed.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// UseBuildHashes gives an object's references to generated objects the hashes of this build. b may be nil.
func (b *Build) UseBuildHashes(object manifest.Fields, namespace string) {
	b.rename(object, namespace, func(generated *RenderedObject) string { return generated.Name })
}

// StripHashes gives those references the names of the generators, as a document has them.
func (b *Build) StripHashes(object manifest.Fields, namespace string) {
	b.rename(object, namespace, func(generated *RenderedObject) string { return cmp.Or(generated.Source.Name, generated.Name) })
}

func (b *Build) rename(object manifest.Fields, namespace string, name func(*RenderedObject) string) {
	if b == nil || len(b.hashed) == 0 {
		return
	}
	var visit func(manifest.Value) manifest.Value
	visit = func(value manifest.Value) manifest.Value {
		switch value := value.(type) {
		case manifest.Fields:
			for key, field := range value {
				value[key] = visit(field)
			}
		case manifest.List:
			for i, item := range value {
				value[i] = visit(item)
			}
		case string:
			for _, generated := range b.hashed[NameBeforeHash(value)] {
				if generated.Namespace == "" || namespace == "" || manifest.CanBecome(generated.Namespace, namespace) {
					return name(generated)
				}
			}
		}
		return value
	}
	for key, field := range object {
		if key != "metadata" {
			object[key] = visit(field)
		}
	}
}
