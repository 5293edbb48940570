// Package diff picks mirrored objects, and shows them to people.
// What it shows of a sensitive object is its name, its labels and its keys, and never a value.
package diff

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Ref names an object in JSON.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf converts an identity.
func RefOf(id manifest.Identity) Ref {
	return Ref{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}

// Identity undoes RefOf.
func (r Ref) Identity() manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Group: r.Group, Kind: r.Kind}, Namespace: r.Namespace, Name: r.Name}
}

func (r Ref) String() string { return r.Identity().String() }

// Filter selects objects by what identifies them. The zero Filter selects all.
type Filter struct {
	// Namespaces select their Namespace objects too.
	Namespaces []string
	Patterns   []Pattern
}

// Pattern selects objects as kubectl's TYPE/NAME does. Either part may be empty.
type Pattern struct{ Kind, Name string }

// ParsePattern reads TYPE or TYPE/NAME.
func ParsePattern(text string) Pattern {
	kind, name, _ := strings.Cut(text, "/")
	return Pattern{Kind: kind, Name: name}
}

func (p Pattern) String() string { return path.Join(p.Kind, p.Name) }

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

// MatchesKind takes the kind, its plural or its short name, in any case, and perhaps with ".group".
// A folder has no discovery to ask, so short names are those of the built-in kinds.
func (p Pattern) MatchesKind(kind schema.GroupKind) bool {
	name, group, grouped := strings.Cut(strings.ToLower(p.Kind), ".")
	singular := strings.ToLower(kind.Kind)
	return name == "" || (!grouped || group == kind.Group) &&
		(name == singular || shortNames[name] == singular || slices.Contains(Plurals(kind.Kind), name))
}

// Plurals returns the resource names that a kind may have.
func Plurals(kind string) []string {
	kind = strings.ToLower(kind)
	return []string{kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies", kind}
}

var shortNames = map[string]string{
	"cj": "cronjob", "cm": "configmap", "crd": "customresourcedefinition", "crds": "customresourcedefinition", "deploy": "deployment",
	"ds": "daemonset", "hpa": "horizontalpodautoscaler", "ing": "ingress", "netpol": "networkpolicy", "ns": "namespace",
	"pdb": "poddisruptionbudget", "po": "pod", "pv": "persistentvolume", "pvc": "persistentvolumeclaim", "quota": "resourcequota",
	"rs": "replicaset", "sa": "serviceaccount", "sc": "storageclass", "sts": "statefulset", "svc": "service",
}
