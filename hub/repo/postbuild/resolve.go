package postbuild

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// These are the causes of blocked changes.
const (
	causeHiddenChanged = "was changed by hand, and may depend on a source of variables that the hub cannot read"
	causeHiddenMissing = "is missing from the object, and may depend on a source of variables that the hub cannot read"
	causeNoValueFits   = "has changed in a way that neither its text nor a new value of one variable can give"
	causeDiffers       = "does not give the cluster's value"
	causeMovedInGit    = "was changed by hand, and the variable's definition in Git has changed too"
	causeHiddenText    = "has new text that may hold the value of a variable that the hub cannot read"
	causeUncertain     = "has new text with ${ or $$, and the hub cannot tell whether Flux substitutes variables in the object"
)

// stringMaps are the maps in which the server keeps a key whose value is empty.
var stringMaps = []string{"data", "stringData", "labels", "annotations"}

// node is one value of a document, with the value that Flux makes of it.
type node struct {
	// pointer locates the value in the document, and key is its key there if it is in a map.
	pointer, key      string
	written, resolved manifest.Value
	// omitted is true if the object is compared without this value, and the document keeps the value.
	omitted bool
	// frozen is true if the document keeps the value whatever the object has.
	frozen bool
	// byFlux is true if Flux has given the live object this value.
	byFlux bool
	// before is the value in the object's earlier state, or nil.
	before manifest.Value

	// fields holds the nodes of a map, by their keys in the object, and items holds those of a list.
	fields map[string]*node
	items  []*node
	// unmatched are the fields of a map that have no key of their own in the object, because their keys have variables.
	unmatched []*node
}

// lostField is a field with a hidden variable, whose applied value is not known.
type lostField struct {
	template template
	// parent points to the only map or list in which the value is looked for. It is "" for the whole object.
	parent string
}

// resolve returns the node for a value of the document. field is the value's key, which tells how the items of a list are matched.
func (a *adapter) resolve(pointer, field string, written manifest.Value, live, before liveValue) *node {
	n := &node{pointer: pointer, written: written, resolved: written, before: before.value}
	n.byFlux = live.writer() == manifest.FluxWriter
	if !live.found() {
		// A removal leaves no trace in managedFields, so only a newer write of Flux shows that Flux has removed the value.
		n.byFlux = a.Live.Facts.FromGit() && (!before.found() || a.Live.Facts.ChangedAt.After(a.Before.Facts.ChangedAt))
	}
	switch written := written.(type) {
	case manifest.Fields:
		a.resolveFields(n, written, live, before)
	case manifest.List:
		a.resolveList(n, field, written, live, before)
	case string:
		if IsTemplate(written) {
			a.resolveText(n, written, live, before)
		}
	}
	return n
}

func (a *adapter) resolveFields(n *node, written manifest.Fields, live, before liveValue) {
	n.fields = map[string]*node{}
	resolved := manifest.Fields{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		pointer := manifest.ChildPointer(n.pointer, key)
		liveKey, known := a.knownText(key)
		// Flux may have applied a key with another value of its variable.
		if !known || liveKey != key && !a.Exact && !live.field(liveKey).found() && len(keysFitting(key, written, live, true)) > 0 {
			n.unmatched = append(n.unmatched, &node{pointer: pointer, key: key, written: written[key]})
			continue
		}
		child := a.resolve(pointer, liveKey, written[key], live.field(liveKey), before.field(liveKey))
		child.key = key
		n.fields[liveKey] = child
		if !child.omitted {
			resolved[liveKey] = child.resolved
		}
	}

	// The live keys that such a key may have become are taken as they are, and never reach the document.
	for _, child := range n.unmatched {
		keys := keysFitting(child.key, resolved, live, true)
		if len(keys) > 0 {
			a.Uncompared = append(a.Uncompared, blockedChange(child, ""))
		} else {
			keys = keysFitting(child.key, resolved, live, false)
			a.block(child, causeHiddenChanged)
			a.lost = append(a.lost, lostField{})
		}
		for _, key := range keys {
			n.fields[key] = nil
		}
	}
	for key, child := range n.fields {
		if child == nil {
			resolved[key] = live.field(key).value
		}
	}
	n.resolved = resolved
}

// keysFitting returns the live keys that a key with variables may have become, apart from those in taken.
// With asApplied, it returns only the keys whose values nobody has changed since Flux applied them.
func keysFitting(written string, taken manifest.Fields, live liveValue, asApplied bool) (keys []string) {
	t, _ := parseTemplate(written)
	fields, _ := live.value.(manifest.Fields)
	for key := range fields {
		if _, isTaken := taken[key]; !isTaken && t.fits(key) && (!asApplied || live.field(key).isAsApplied()) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (a *adapter) resolveList(n *node, field string, written manifest.List, live, before liveValue) {
	preview := a.InFolder.Preview(written).(manifest.List)
	// Items without names are told apart by their values. After a change by hand, only the earlier state shows which is which.
	if a.hasHidden(written) && manifest.MergeKey(field, written) == "" && live.found() && live.item(0).writer() == manifest.OtherWriter {
		if !before.item(0).isAsApplied() {
			a.freeze(n, live, causeHiddenChanged, lostField{parent: n.pointer})
			return
		}
		live = before
		live.rewritten = true
	}

	liveItems, beforeItems := live.itemsFor(field, preview), before.itemsFor(field, preview)
	for i, item := range written {
		if !liveItems[i].found() && a.hasHidden(item) {
			a.learnHidden(before.value)
			a.freeze(n, live, causeHiddenMissing, lostField{})
			return
		}
	}
	resolved := make(manifest.List, len(written))
	for i, item := range written {
		child := a.resolve(manifest.ChildPointer(n.pointer, strconv.Itoa(i)), "", item, liveItems[i], beforeItems[i])
		n.items = append(n.items, child)
		resolved[i] = child.resolved
	}
	n.resolved = resolved
}

func (a *adapter) resolveText(n *node, written string, live, before liveValue) {
	t, _ := parseTemplate(written)
	rendered, known := a.knownValue(written)
	if known {
		a.learnKnown(t, live)
	}
	isIdentity := n.pointer == "/metadata/name" || n.pointer == "/metadata/namespace"
	switch {
	case isIdentity && a.Exact && known && live.found() && !manifest.Equal(rendered, live.value):
		a.block(n, causeDiffers)
		n.takeLive(live)
	case isIdentity || a.isIgnored(n.pointer):
		n.takeLive(live)
	case !known:
		a.resolveHidden(n, t, live, before)
	case !a.Exact && n.byFlux && live.found() && (t.fits(live.value) || live.value == manifest.Value(written)):
		// Flux may have had other values when it applied the object. Its next apply brings the object up to date.
		n.takeLive(live)
	case rendered == nil && live.found():
		n.resolved = ""
	default:
		n.resolved, n.omitted = rendered, rendered == nil
	}
}

// resolveHidden is resolveText for a text whose value is not known. Such a text is right for as long as nobody but Flux has written it.
func (a *adapter) resolveHidden(n *node, t template, live, before liveValue) {
	for _, state := range []liveValue{live, before} {
		a.learnSubstituted(t, state)
	}
	parent := path.Dir(n.pointer)
	wasChanged := before.found() && !manifest.Equal(before.value, live.value) && !a.Live.Facts.FromGit()
	switch writer := live.writer(); {
	case !live.found():
		// A field that is nothing but a variable may be empty, or have its default value.
		mayBeLeftOut := !t.hasLiteral() && !slices.Contains(stringMaps, path.Base(parent)) && (!before.found() || n.byFlux)
		if !mayBeLeftOut {
			a.block(n, causeHiddenMissing)
		}
		a.lost = append(a.lost, lostField{template: t})
		n.takeLive(live)
	case writer == manifest.FluxWriter, writer == manifest.UnknownWriter && !wasChanged && t.fits(live.value):
		a.Uncompared = append(a.Uncompared, blockedChange(n, ""))
		n.takeLive(live)
	case writer == manifest.OtherWriter && before.isAsApplied():
		// The writer may have written a whole list, and have left this value as it was.
		n.resolved = before.value
	default:
		a.freeze(n, live, causeHiddenChanged, lostField{template: t, parent: parent})
	}
}

// takeLive makes a node agree with the object, so that the document keeps the node's value.
func (n *node) takeLive(live liveValue) {
	n.resolved, n.omitted, n.frozen = live.value, !live.found(), true
}

// freeze reports a change to a value with hidden variables, and keeps the value as the document has it.
func (a *adapter) freeze(n *node, live liveValue, cause string, lost lostField) {
	n.takeLive(live)
	if !a.isIgnored(n.pointer) {
		a.block(n, cause)
		a.lost = append(a.lost, lost)
	}
}

func (a *adapter) block(n *node, cause string) {
	a.Blocked = append(a.Blocked, blockedChange(n, cause))
}

func blockedChange(n *node, cause string) manifest.BlockedChange {
	return manifest.BlockedChange{Pointer: n.pointer, Variables: VariablesIn(manifest.List{n.key, n.written}), Cause: cause}
}

func (a *adapter) isIgnored(pointer string) bool {
	return slices.ContainsFunc(a.ignored, func(parent string) bool { return strings.HasPrefix(pointer+"/", parent+"/") })
}

// knownText returns what Flux makes of a key, and whether that is known.
func (a *adapter) knownText(written string) (string, bool) {
	if !IsTemplate(written) {
		return written, true
	}
	t, err := parseTemplate(written)
	if err != nil || a.mode != On || t.usesHidden(a.InFolder) {
		return "", false
	}
	return t.evaluate(a.InFolder).text(), true
}

// knownValue returns what Flux makes of a string, and whether that is known.
func (a *adapter) knownValue(written string) (manifest.Value, bool) {
	if text, known := a.knownText(written); !known || !IsTemplate(written) {
		return text, known
	}
	value, err := render(written, a.InFolder)
	return value, err == nil
}

// hasHidden reports whether a value has any text that Flux makes something unknown of.
func (a *adapter) hasHidden(written manifest.Value) bool {
	return anyText(written, func(text string) bool {
		_, known := a.knownValue(text)
		return !known
	})
}

// learnKnown notes the values of a template's variables, so that new text does not spell them out.
func (a *adapter) learnKnown(t template, live liveValue) {
	if a.knownValues == nil {
		a.knownValues, a.moved = map[string]string{}, map[string]string{}
	}
	for _, name := range t.variables() {
		value := a.InFolder.value(name)
		if other, taken := a.knownValues[value]; len(value) >= distinctiveLength && (!taken || name < other) {
			a.knownValues[value] = name
		}
	}
	if !live.found() && t.hasExpression() {
		a.moved[t.evaluate(a.InFolder).text()] = t.String()
	}
}

// learnSubstituted notes the parts of a live value that a template's hidden variables stand for.
func (a *adapter) learnSubstituted(t template, live liveValue) {
	if !live.isAsApplied() {
		return
	}
	// Known variables count as literal text, so that their values are not taken for hidden values.
	partial := t.evaluate(a.InFolder)
	for i, p := range partial {
		if !slices.ContainsFunc(p.variables, a.InFolder.hides) {
			partial[i].variables = nil
		}
	}
	text := fmt.Sprint(live.value)
	parts, fits := partial.match(text)
	if !fits {
		parts, _ = t.match(text)
	}
	a.hiddenValues = append(a.hiddenValues, parts...)
	if _, isText := live.value.(string); !isText {
		a.learnHidden(live.value)
	}
}

// learnHidden notes every string inside a value as one that may come from a hidden variable.
func (a *adapter) learnHidden(value manifest.Value) {
	eachString(value, func(text string) { a.hiddenValues = append(a.hiddenValues, text) })
}

// eachString calls visit for each string inside a value, but not for the keys.
func eachString(value manifest.Value, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case manifest.List:
		for _, item := range value {
			eachString(item, visit)
		}
	case manifest.Fields:
		for _, field := range value {
			eachString(field, visit)
		}
	}
}
