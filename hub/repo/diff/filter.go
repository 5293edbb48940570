// Package diff compares mirrored objects, for the dashboard and the command line. It selects objects with a Filter,
// compares two clusters with Compare, compares one object across a fleet with a FleetComparison, and writes unified diffs.
//
// A comparison shows the identity, the labels and the keys of a sensitive object, and the type of a Secret,
// but never any other value. In every other object, it hides the credentials.
package diff

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// ObjectRef is a manifest.Identity in the form that JSON output uses.
type ObjectRef struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf returns the ObjectRef for an identity.
func RefOf(id manifest.Identity) ObjectRef {
	return ObjectRef{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}

// Identity is the inverse of RefOf.
func (r ObjectRef) Identity() manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Group: r.Group, Kind: r.Kind}, Namespace: r.Namespace, Name: r.Name}
}

func (r ObjectRef) String() string { return r.Identity().String() }

// Filter selects objects by namespace, kind and name. An empty list sets no limit, so the zero Filter selects all objects.
type Filter struct {
	// Namespaces selects the objects in these namespaces, and also the Namespace objects of these names.
	Namespaces []string
	Patterns   []Pattern
}

// Pattern selects objects as kubectl's TYPE/NAME argument does. An empty Kind or Name matches everything.
type Pattern struct{ Kind, Name string }

// ParsePattern reads TYPE or TYPE/NAME.
func ParsePattern(text string) Pattern {
	kind, name, _ := strings.Cut(text, "/")
	return Pattern{Kind: kind, Name: name}
}

func (p Pattern) String() string { return path.Join(p.Kind, p.Name) }

// SelectsAll reports whether the filter selects every object.
func (f Filter) SelectsAll() bool {
	return len(f.Namespaces) == 0 && (len(f.Patterns) == 0 || slices.Contains(f.Patterns, Pattern{}))
}

// Matches reports whether the filter selects an object.
func (f Filter) Matches(id manifest.Identity) bool {
	namespace := id.Namespace
	if id.GroupKind == spoke.NamespaceType.GroupKind() {
		namespace = id.Name
	}
	return (len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, namespace)) &&
		(len(f.Patterns) == 0 || slices.ContainsFunc(f.Patterns, func(p Pattern) bool { return p.Matches(id) }))
}

// Matches reports whether the pattern selects an object.
func (p Pattern) Matches(id manifest.Identity) bool {
	return (p.Name == "" || p.Name == id.Name) && p.MatchesKind(id.GroupKind)
}

// MatchesKind reports whether p.Kind names a kind. p.Kind may be the kind itself, its plural or its short name, in upper
// or lower case, and may end in ".group". A mirrored folder has no API discovery, so only the short names of built-in
// kinds are known.
func (p Pattern) MatchesKind(kind schema.GroupKind) bool {
	name, group, hasGroup := strings.Cut(strings.ToLower(p.Kind), ".")
	if name == "" {
		return true
	}
	if hasGroup && group != kind.Group {
		return false
	}
	singular := strings.ToLower(kind.Kind)
	return name == singular || shortNames[name] == singular || slices.Contains(Plurals(kind.Kind), name)
}

// Plurals returns the resource names that a kind may have. Without API discovery, it guesses each regular English plural.
func Plurals(kind string) []string {
	kind = strings.ToLower(kind)
	return []string{kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies", kind}
}

// shortNames maps kubectl's short names to the built-in kinds, in lower case.
var shortNames = map[string]string{
	"cj": "cronjob", "cm": "configmap", "crd": "customresourcedefinition", "crds": "customresourcedefinition", "deploy": "deployment",
	"ds": "daemonset", "hpa": "horizontalpodautoscaler", "ing": "ingress", "netpol": "networkpolicy", "ns": "namespace",
	"pdb": "poddisruptionbudget", "po": "pod", "pv": "persistentvolume", "pvc": "persistentvolumeclaim", "quota": "resourcequota",
	"rs": "replicaset", "sa": "serviceaccount", "sc": "storageclass", "sts": "statefulset", "svc": "service",
}
