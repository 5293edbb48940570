package postbuild

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/manifest"
)

// Respell says how one line of a document comes to give another text. It returns the line's new spelling, or else the new
// value that one of the line's variables needs. ok is false if neither will do.
func Respell(written, text string, v Variables) (spelled string, needed map[string]string, ok bool) {
	switch _, known := v.Text(written); {
	case v.Mode() == Off:
		return text, nil, true
	case !known, v.Mode() == Uncertain && IsTemplate(text):
		return "", nil, false
	}
	t, _ := parseTemplate(written)
	edit, ok := editText(t.evaluate(v), text, spellLiterally)
	return edit.template.String(), edit.values, ok && gives(edit, v, text)
}

// AddsSubstitutedText reports whether next, which is to replace the document written, has text from a live object that written
// lacks, and that may hold the value of a variable. written is nil for a new document. Any of the object's text then counts,
// because the object may be a copy. Otherwise only the text that Flux has applied counts.
func AddsSubstitutedText(written, next manifest.Fields, live State, v Variables) bool {
	if v.ModeFor(live.Fields) == Off {
		return false
	}
	known, wanted := sets.New[string](), sets.New[string]()
	eachString(written, func(text string) { known.Insert(text) })
	eachString(next, func(text string) { wanted.Insert(text) })
	isAdded := func(text string) bool {
		return (wanted.Has(text) || wanted.Has(Escape(text))) && !known.Has(text) && !known.Has(Escape(text))
	}
	// A document may leave the name and the namespace to kustomize.
	known.Insert(manifest.Get[string](live.Fields, "metadata", "name"), manifest.Get[string](live.Fields, "metadata", "namespace"))
	return rootOf(live, written).anyString(func(field liveValue, text string) bool {
		return isAdded(text) && (written == nil || field.writer() == manifest.FluxWriter) && v.mayHaveSupplied(text)
	})
}

// anyString reports whether test is true for any string at or below a place in an object.
func (l liveValue) anyString(test func(field liveValue, text string) bool) bool {
	switch value := l.value.(type) {
	case string:
		return test(l, value)
	case manifest.List:
		for i := range value {
			if l.item(i).anyString(test) {
				return true
			}
		}
	case manifest.Fields:
		for key := range value {
			if l.field(key).anyString(test) {
				return true
			}
		}
	}
	return false
}
