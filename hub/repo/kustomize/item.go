package kustomize

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// entry is one element of a list in a layer's kustomization, such as a document in "resources", a base, a generator or a patch.
// A part of a build is a choice of entries.
type entry struct {
	// layer is nil for the entry that stands for the root itself.
	layer *layer
	// order is the entry's position among all entries of the build.
	order  int
	digest digest
	// addTo adds the entry to the kustomization that a part has for the layer.
	addTo func(k *types.Kustomization, fsys *partFS)
	// needs are the objects without which the entry fails or does something else.
	needs []need
	// includes is set if the entry is a layer, and produces is set if it is a document or a generator.
	includes *layer
	produces *item
	// used is true once some item has the entry.
	used bool
	// isPlugin is true for a plugin, which every part with the layer has.
	isPlugin bool
}

// need says that a part has to have an item, and how much of that item matters.
type need struct {
	item  *item
	depth depth
}

// depth is how much of an item matters to a part. Each depth includes the depths before it.
type depth byte

const (
	// byName means that only the item's existence and names matter.
	byName depth = iota + 1
	// byContent means that the item's fields matter, as they are before kustomize updates references to other objects.
	byContent
	// byResult means that the item has to be rendered exactly.
	byResult
	// owned means that the build takes the item's object from this part.
	owned
)

// item is one document or one generator in one layer, with everything that may happen to its object during the build.
// Wherever the tracer cannot be sure that a patch applies, the item has the outcomes of both cases.
type item struct {
	// entry produces the object, and entries may change it.
	entry   *entry
	entries []*entry
	index   int
	// file has the document or the generator. doc is set for a document, and generator is set for a generator that is not a plugin.
	doc       *documentSummary
	file      string
	generator *types.GeneratorArgs
	// hashed is true if the object's name may get a hash.
	hashed bool
	// bytes is the size of the object's source, and of the patches, labels and annotations that may be added to it.
	bytes int

	kind            string
	name, namespace history
	clusterScoped   bool
	nameDigest      digest
	affixes         affixes
	labels          possibleLabels
	// spareCopy is true if two earlier items differ from this item only in their affixes, as far as references go.
	spareCopy bool
	// unsure is true if the object may be deleted, or may have been renamed or moved by something that selects objects.
	unsure bool
	// jsonPatched is true if a JSON patch may apply, which makes kustomize note the object's name at that time.
	jsonPatched bool

	// values may be references to other objects, and images may be the object's images. These do not repeat what doc has.
	values, images []string
	// anyValue and anyImage are true if something may write a reference or an image that is not known.
	anyValue, anyImage bool

	// merged leads to the first item of the group of items that may be the same object. It is nil for that first item.
	merged *item
	// group holds the items of the group. Only the first item has it.
	group []*item
}

// history holds the values that an object's name or namespace may have now, and all that it may ever have had.
type history struct {
	now, ever []string
	// unknown is true if it may have had any other value as well.
	unknown bool
}

func newHistory(value string) history {
	values := []string{value}
	return history{now: values, ever: values}
}

// set replaces the present values, and returns those of them that are new.
func (h *history) set(values ...string) (added []string) {
	h.now = values
	for _, value := range values {
		if !slices.Contains(h.ever, value) {
			h.ever = append(slices.Clip(h.ever), value)
			added = append(added, value)
		}
	}
	return added
}

// orNow returns the present values together with others.
func (h *history) orNow(values ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.now, values))))
}

func (h *history) mayBe(value string) bool { return h.unknown || slices.Contains(h.now, value) }

// effectiveNamespace returns a namespace as kustomize compares it.
func effectiveNamespace(namespace string) string { return cmp.Or(namespace, "default") }

// first returns the first item of an item's group.
func (it *item) first() *item {
	for it.merged != nil {
		it.merged = cmp.Or(it.merged.merged, it.merged)
		it = it.merged
	}
	return it
}

// merge puts two items into one group.
func merge(a, b *item) {
	a, b = a.first(), b.first()
	if a.index < b.index {
		b.merged = a
	} else if b.index < a.index {
		a.merged = b
	}
}

// mayBeRenamed reports whether the object's name at the end of the build can differ from an earlier name.
func (it *item) mayBeRenamed() bool {
	return it.hashed || it.name.unknown || len(it.name.ever) > 1 || len(it.first().group) > 1
}

// hasFixedNames reports whether the object's names and its existence follow from its nameDigest and its layers alone.
func (it *item) hasFixedNames() bool {
	return !it.unsure && !it.jsonPatched && !it.hashed && len(it.first().group) == 1
}

// matcher selects a kind, a name or a namespace. The zero value selects everything.
type matcher struct {
	// text is the one value that matches or, with a pattern, the prefix of all values that match.
	text    string
	pattern *regexp.Regexp
}

// matchPattern returns the matcher for a field of a target, which is a regular expression. An invalid expression selects
// everything, so that kustomize gets to reject it.
func matchPattern(expression string) matcher {
	if regexp.QuoteMeta(expression) == expression {
		return matcher{text: expression}
	}
	pattern, err := regexp.Compile("^(?:" + expression + ")$")
	if err != nil {
		return matcher{}
	}
	prefix, _ := pattern.LiteralPrefix()
	return matcher{text: prefix, pattern: pattern}
}

func (m matcher) matches(value string) bool {
	if m.pattern != nil {
		return strings.HasPrefix(value, m.text) && m.pattern.MatchString(value)
	}
	return m.text == "" || m.text == value
}

func (m matcher) matchesEver(h history) bool {
	return h.unknown || slices.ContainsFunc(h.ever, m.matches)
}

// selector selects the items that an entry may apply to. It ignores groups, versions and annotations.
type selector struct {
	kind, name, namespace matcher
	labels                []requiredLabel
}

// selectExactly returns a selector for literal values, of which an empty one selects everything.
func selectExactly(kind, name, namespace string) selector {
	return selector{kind: matcher{text: kind}, name: matcher{text: name}, namespace: matcher{text: namespace}}
}

func selectTarget(target *types.Selector) selector {
	return selector{
		kind: matchPattern(target.Kind), name: matchPattern(target.Name), namespace: matchPattern(target.Namespace),
		labels: requiredLabels(target.LabelSelector),
	}
}

func (s selector) selects(it *item) bool {
	// A replacement sees an object without a namespace as such, and a patch sees it in the default namespace.
	inNamespace := s.namespace.matchesEver(it.namespace) || s.namespace.pattern != nil && s.namespace.matches("")
	return s.kind.matches(it.kind) && s.name.matchesEver(it.name) && inNamespace && it.labels.mayHaveAll(s.labels)
}
