package postbuild

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// restore returns the value that the document needs at a node, so that Flux makes adapted of it.
// Where there is no such value, it reports a blocked change and returns the written value.
func (a *adapter) restore(n *node, field string, adapted manifest.Value) manifest.Value {
	if n.frozen || manifest.Equal(n.resolved, adapted) {
		return n.written
	}
	if fields, isMap := adapted.(manifest.Fields); isMap && n.fields != nil {
		return a.restoreFields(n, fields)
	}
	if list, isList := adapted.(manifest.List); isList && n.items != nil {
		return a.restoreList(n, field, list)
	}

	written, wasText := n.written.(string)
	text, isText := adapted.(string)
	switch {
	case a.hasHidden(n.written):
		a.block(n, causeHiddenChanged)
	case usesVariables(n.written) && a.Exact:
		a.block(n, causeDiffers)
		return adapted
	case usesVariables(n.written) && wasText:
		return a.restoreVariables(n, written, adapted)
	case usesVariables(n.written):
		a.block(n, causeNoValueFits)
	case wasText && isText:
		if a.admitsText(n, text, fmt.Sprint(n.resolved)) {
			return a.restoreLiteral(written, text)
		}
	default:
		if value, ok := a.spellValue(n, adapted); ok {
			return value
		}
	}
	return n.written
}

func usesVariables(written manifest.Value) bool { return len(VariablesIn(written)) > 0 }

func (a *adapter) restoreFields(n *node, adapted manifest.Fields) manifest.Fields {
	fields := manifest.Fields{}
	for _, child := range n.unmatched {
		fields[child.key] = child.written
	}
	for key, child := range n.fields {
		if child == nil {
			continue
		}
		if value, stays := adapted[key]; stays {
			fields[child.key] = a.restore(child, key, value)
		} else if child.omitted || !a.allowsRemoval(child) {
			fields[child.key] = child.written
		}
	}
	for key, value := range adapted {
		if _, existed := n.fields[key]; existed {
			continue
		}
		if added, ok := a.spellValue(n, manifest.Fields{key: value}); ok {
			maps.Copy(fields, added.(manifest.Fields))
		}
	}
	return fields
}

// allowsRemoval reports whether a value that the object lacks may be removed from the document, and reports a blocked change if need be.
func (a *adapter) allowsRemoval(n *node) bool {
	written, isText := n.written.(string)
	switch {
	case a.hasHidden(n.written):
		a.block(n, causeHiddenMissing)
		return false
	case a.Exact && usesVariables(manifest.List{n.key, n.written}):
		a.block(n, causeDiffers)
	case isText && usesVariables(written) && (n.before == nil || n.byFlux):
		// The field is missing only because its variable is still empty on the cluster.
		applied, _ := a.OnCluster.Text(written)
		return applied != ""
	}
	return true
}

func (a *adapter) restoreList(n *node, field string, adapted manifest.List) manifest.Value {
	origins := manifest.Align(field, n.resolved.(manifest.List), adapted)
	for i, item := range n.items {
		if slices.Contains(origins, i) || !usesVariables(item.written) && !a.hasHidden(item.written) {
			continue
		}
		if !a.allowsRemoval(item) {
			return n.written
		}
		// A new item may be this same item, both changed and moved.
		if slices.Contains(origins, -1) {
			a.block(item, causeNoValueFits)
			return n.written
		}
	}
	list := manifest.List{}
	for j, i := range origins {
		if i >= 0 {
			list = append(list, a.restore(n.items[i], "", adapted[j]))
			continue
		}
		added, ok := a.spellValue(n, adapted[j])
		if !ok {
			return n.written
		}
		list = append(list, added)
	}
	return list
}

// restoreLiteral returns the spelling of a changed string that has no variables. What has not changed keeps its spelling.
func (a *adapter) restoreLiteral(written, text string) string {
	t, _ := parseTemplate(written)
	if edit, ok := editText(t, text, a.spell); ok && gives(edit, a.InFolder, text) {
		return edit.template.String()
	}
	return Escape(text)
}

// restoreVariables is restore for a string whose variables are all known.
func (a *adapter) restoreVariables(n *node, written string, adapted manifest.Value) manifest.Value {
	t, _ := parseTemplate(written)
	if text, isText := adapted.(string); isText && !a.admitsText(n, text, fmt.Sprint(n.resolved)) {
		return written
	}
	edit, ok := a.editValue(t, a.InFolder, adapted)
	if ok && len(edit.values) == 0 {
		return edit.template.String()
	}

	// Git may have a definition that Flux has not applied yet. The field then still has the cluster's value, which is no hotfix.
	wasChanged := a.Before.Fields != nil && !manifest.Equal(n.before, adapted)
	if stale, fits := a.editValue(t, a.OnCluster, adapted); fits && len(stale.values) == 0 {
		earlier, fitted := a.editValue(t, a.OnCluster, n.before)
		if n.byFlux || !wasChanged || fitted && len(earlier.values) == 0 {
			return stale.template.String()
		}
	}
	if n.byFlux {
		return written
	}
	if !ok {
		a.block(n, causeNoValueFits)
		return written
	}
	for name := range edit.values {
		if !wasChanged && a.InFolder.value(name) != a.OnCluster.value(name) {
			a.block(n, causeMovedInGit)
			return written
		}
	}
	for name, value := range edit.values {
		a.Definitions = append(a.Definitions, manifest.Definition{Variable: name, Value: value, Pointer: n.pointer})
	}
	return edit.template.String()
}

// editValue is editText for any scalar. It returns false unless Flux would make exactly that value of the result.
func (a *adapter) editValue(t template, v Variables, value manifest.Value) (textEdit, bool) {
	switch value.(type) {
	case string, bool, int64, float64:
		for _, spell := range []speller{a.spell, spellLiterally} {
			if edit, ok := editText(t.evaluate(v), fmt.Sprint(value), spell); ok && gives(edit, v, value) {
				return edit, true
			}
		}
	}
	return textEdit{}, false
}

// gives reports whether Flux makes a value of an edited template.
func gives(edit textEdit, v Variables, value manifest.Value) bool {
	rendered, err := render(edit.template.String(), v.withDefinitions(edit.values))
	return err == nil && (manifest.Equal(rendered, value) || rendered == nil && value == manifest.Value(""))
}

// spellValue returns a value that is new at a node, or in the node's map or list, as the document has to spell it.
func (a *adapter) spellValue(n *node, value manifest.Value) (manifest.Value, bool) {
	switch value := value.(type) {
	case string:
		return a.spellText(value), a.admitsText(n, value, "")
	case manifest.List:
		list := make(manifest.List, len(value))
		for i, item := range value {
			spelled, ok := a.spellValue(n, item)
			if !ok {
				return nil, false
			}
			list[i] = spelled
		}
		return list, true
	case manifest.Fields:
		fields := make(manifest.Fields, len(value))
		for key, field := range value {
			spelled, ok := a.spellValue(n, field)
			if !ok || !a.admitsKey(n, key) {
				return nil, false
			}
			fields[Escape(key)] = spelled
		}
		return fields, true
	}
	return value, true
}

// spellText returns the spelling of a whole new string. A string that has moved from another field keeps that field's variables.
func (a *adapter) spellText(text string) string {
	for _, written := range []string{a.moved[text], a.spell(text).String()} {
		if rendered, err := render(written, a.InFolder); err == nil && rendered == manifest.Value(text) {
			return written
		}
	}
	return Escape(text)
}

// spell returns the pieces for new text. Where the text has the value of a variable that the document uses, it gets the variable.
func (a *adapter) spell(text string) template {
	longestFirst := func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) }
	for _, value := range slices.SortedFunc(maps.Keys(a.knownValues), longestFirst) {
		before, after, found := strings.Cut(text, value)
		if !found || isAlphanumeric(byteAt(before, len(before)-1)) || isAlphanumeric(byteAt(after, 0)) {
			continue
		}
		name := a.knownValues[value]
		variable := piece{written: "${" + name + "}", text: value, variables: []string{name}, settable: true}
		return slices.Concat(a.spell(before), template{variable}, a.spell(after))
	}
	return spellLiterally(text)
}

func spellLiterally(text string) template { return template{{written: Escape(text), text: text}} }

// admitsKey is admitsText for a new key.
func (a *adapter) admitsKey(n *node, key string) bool {
	switch {
	case a.mode == Uncertain && IsTemplate(key):
		a.block(&node{pointer: n.pointer}, causeUncertain)
	case slices.ContainsFunc(a.hiddenValues, func(value string) bool { return len(value) >= distinctiveLength && strings.Contains(key, value) }):
		a.block(&node{pointer: n.pointer}, causeHiddenText)
	default:
		return true
	}
	return false
}

// admitsText reports whether a text may be written at a node, or in the node's map or list, and reports a blocked change if not.
// old is the text that the document gives there so far.
func (a *adapter) admitsText(n *node, text, old string) bool {
	addsValue := func(value string) bool {
		return value != "" && text == value || len(value) >= distinctiveLength && strings.Count(text, value) > strings.Count(old, value)
	}
	switch {
	case a.mode == Uncertain && IsTemplate(text):
		a.block(&node{pointer: n.pointer}, causeUncertain)
	case slices.ContainsFunc(a.hiddenValues, addsValue) || a.mayBeLostValue(n, text):
		a.block(&node{pointer: n.pointer}, causeHiddenText)
	default:
		return true
	}
	return false
}

// mayBeLostValue reports whether a text may be the value of a field with a hidden variable, which someone has moved to a node.
// A text that the latest change has brought cannot be, because the value was gone before that change or is among the hiddenValues.
func (a *adapter) mayBeLostValue(n *node, text string) bool {
	fits := func(lost lostField) bool {
		return strings.HasPrefix(n.pointer+"/", lost.parent+"/") && (lost.template == nil || lost.template.fits(text))
	}
	if !slices.ContainsFunc(a.lost, fits) {
		return false
	}
	return !a.before.found() || anyText(a.before.value, func(earlier string) bool { return earlier == text })
}
