package yamledit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// anchorState follows a document's anchors through one pass of an edit. The pass visits the nodes in the order of the new text,
// so each alias can be compared with the value that its anchor is going to have.
type anchorState struct {
	// linked has the nodes that are or contain an anchor or an alias. A pass visits those even if their values stay.
	linked map[*yaml.Node]bool
	// moved has the anchored nodes that give their anchor to their first alias.
	moved map[*yaml.Node]bool
	// values has the value of each anchor that the new text has defined so far, by name.
	values map[string]manifest.Value
	uses   map[*yaml.Node]anchorUse
}

// anchorUse says what a pass has done with the aliases of one anchor.
type anchorUse struct {
	// following counts the aliases that still refer to the anchor, and leftBehind those that keep a value which the anchor loses.
	following, leftBehind int
	// comesLate is true if the new text has an alias before the anchor, or lacks the anchor.
	comesLate bool
}

func newAnchorState(root *yaml.Node) *anchorState {
	a := &anchorState{
		linked: map[*yaml.Node]bool{}, moved: map[*yaml.Node]bool{}, values: map[string]manifest.Value{}, uses: map[*yaml.Node]anchorUse{},
	}
	a.findLinks(root)
	return a
}

func (a *anchorState) findLinks(node *yaml.Node) {
	isLinked := node.Anchor != "" || node.Kind == yaml.AliasNode
	for _, child := range node.Content {
		a.findLinks(child)
		isLinked = isLinked || a.linked[child]
	}
	if isLinked {
		a.linked[node] = true
	}
}

// moveAnchors prepares a second pass if the first has shown that an anchor is better placed at its first alias, and reports that.
// Several aliases that keep the old value then still share it.
func (a *anchorState) moveAnchors() bool {
	for node, use := range a.uses {
		if use.comesLate || use.following == 0 && use.leftBehind > 1 {
			a.moved[node] = true
		}
	}
	clear(a.values)
	return len(a.moved) > 0
}

// define records the value that a node has in the new text. It returns the node's anchor, or "" if the node has none there.
func (a *anchorState) define(node *yaml.Node, value manifest.Value) string {
	if node.Anchor == "" || a.moved[node] {
		return ""
	}
	a.values[node.Anchor] = value
	return node.Anchor
}

// defineUnchanged is define for all the anchors in a node that the edit leaves as it is.
func (a *anchorState) defineUnchanged(node *yaml.Node) {
	if node.Anchor != "" {
		a.values[node.Anchor] = valueOf(node)
	}
	for _, child := range node.Content {
		a.defineUnchanged(child)
	}
}

// valueOf returns the value of a node in the old text, or nil if the node cannot be decoded.
func valueOf(node *yaml.Node) manifest.Value {
	var decoded manifest.Value
	if node.Decode(&decoded) != nil {
		return nil
	}
	text, _ := yaml.Marshal(decoded)
	value, _ := manifest.ParseValue(text)
	return value
}

// aliasEdit says what becomes of an alias. If it is zero, the value is written in the alias's place.
type aliasEdit struct {
	// stays is true if the anchor has the wanted value.
	stays bool
	// overrides is set if the alias becomes a merge key, and has the keys that follow it.
	overrides manifest.Fields
	// anchor is the name of an anchor that moves to the alias's place.
	anchor string
}

// editAlias decides about an alias whose value has to change from old to want, which may be equal.
func (a *anchorState) editAlias(alias *yaml.Node, old, want manifest.Value) (edit aliasEdit) {
	use := a.uses[alias.Alias]
	value, isDefined := a.values[alias.Value]
	switch overrides := overridesOf(value, want); {
	case !isDefined:
		use.comesLate = true
		if manifest.Equal(old, want) {
			a.values[alias.Value] = want
			edit.anchor = alias.Value
		}
	case manifest.Equal(value, want):
		use.following++
		edit.stays = true
	case overrides != nil:
		use.following++
		edit.overrides = overrides
	case manifest.Equal(old, want):
		use.leftBehind++
	}
	a.uses[alias.Alias] = use
	return edit
}

// overridesOf returns the keys that a map needs after a merge key for base in order to equal want.
// It returns nil if base has a key that want lacks, or if want would inherit nothing.
func overridesOf(base, want manifest.Value) manifest.Fields {
	baseFields, _ := base.(manifest.Fields)
	wantFields, _ := want.(manifest.Fields)
	if !hasAllKeys(wantFields, baseFields) {
		return nil
	}
	overrides := maps.Clone(wantFields)
	maps.DeleteFunc(overrides, func(key string, value manifest.Value) bool {
		inherited, isInherited := baseFields[key]
		return isInherited && manifest.Equal(inherited, value)
	})
	if len(overrides) == len(wantFields) {
		return nil
	}
	return overrides
}

func hasAllKeys(fields, of manifest.Fields) bool {
	for key := range of {
		if _, found := fields[key]; !found {
			return false
		}
	}
	return true
}

func isMergeKey(key *yaml.Node) bool { return key.Tag == "!!merge" }

// inherit adds to inherited the keys that the value of a merge key gives a map in the new text. It adds nothing and returns false
// if the merge key has to go, because its anchor is gone or because want lacks one of those keys.
func (a *anchorState) inherit(inherited manifest.Fields, merged *yaml.Node, want manifest.Fields) bool {
	sources := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sources = merged.Content
	}
	keys := manifest.Fields{}
	// The first map that has a key decides its value.
	for _, source := range slices.Backward(sources) {
		value := a.values[source.Value]
		if source.Kind != yaml.AliasNode {
			value = valueOf(source)
		}
		fields, isMap := value.(manifest.Fields)
		if !isMap || !hasAllKeys(want, fields) {
			return false
		}
		maps.Copy(keys, fields)
	}
	for _, source := range sources {
		use := a.uses[source.Alias]
		use.following++
		a.uses[source.Alias] = use
	}
	a.defineUnchanged(merged)
	maps.Copy(inherited, keys)
	return true
}

// dropMovedAnchor returns the splice that removes a node's anchor, if the anchor has moved to an alias.
func (e *documentEditor) dropMovedAnchor(node *yaml.Node) []splice {
	start := e.start(node)
	if !e.anchors.moved[node] || !strings.HasPrefix(e.text[start:], "&"+node.Anchor) {
		return nil
	}
	end := start + len("&"+node.Anchor)
	if e.charIn(end, " ") {
		return []splice{{start: start, end: end + 1}}
	}
	return []splice{{start: len(strings.TrimRight(e.text[:start], " ")), end: end}}
}

// toolComment matches the comments by which Flux's image automation, Renovate and kpt find the values that they update.
var toolComment = regexp.MustCompile(`#\s*(\{\s*"\$|renovate:|kpt-set:)`)

// needsItsText reports whether a document would work differently for its next editor if it were written from scratch.
func (e *documentEditor) needsItsText(root *yaml.Node) bool {
	return hasAlias(root) || toolComment.MatchString(e.text)
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}
