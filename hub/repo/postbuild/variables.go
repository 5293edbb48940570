package postbuild

import (
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// substituteKey is the label or the annotation with which an object opts out of substitution.
const substituteKey = "kustomize.toolkit.fluxcd.io/substitute"

// Source is one object that a Kustomization takes variables from: a ConfigMap, a Secret, or the Kustomization itself.
type Source struct {
	Object manifest.Identity
	Values map[string]string
	// Hidden is true if the source cannot be read, so that it may define any variable.
	Hidden bool
	// Optional is true if a hidden source need not exist.
	Optional bool

	// hiddenNames are the variables whose values a parent Kustomization has taken from a hidden source.
	hiddenNames []string
}

// Variables are the variables of one Kustomization. The zero value is for a Kustomization without postBuild.
type Variables struct {
	// Sources are in Flux's order: the entries of substituteFrom, and then substitute. A later source overrides an earlier source.
	Sources []Source
	// Always is true if Flux substitutes even when there is no variable.
	Always bool
}

// Unreadable returns the variables of a Kustomization that cannot be read, and so may or may not substitute.
func Unreadable() Variables { return Variables{Sources: []Source{{Hidden: true, Optional: true}}} }

// Mode says whether Flux substitutes in an object.
type Mode int

const (
	// Off means that Flux applies the text as it is.
	Off Mode = iota
	// On means that Flux runs envsubst over the text.
	On
	// Uncertain means that only sources which cannot be read, and which need not exist, could make Flux substitute.
	Uncertain
)

// Mode says whether Flux substitutes in the objects that do not opt out. Flux skips substitution if there is no variable at all.
func (v Variables) Mode() Mode {
	hasVariables := func(s Source) bool { return len(s.Values) > 0 || s.Hidden && !s.Optional }
	switch {
	case v.Always || slices.ContainsFunc(v.Sources, hasVariables):
		return On
	case v.hasHidden():
		return Uncertain
	default:
		return Off
	}
}

// ModeFor is Mode for one object, which may opt out.
func (v Variables) ModeFor(object manifest.Fields) Mode {
	if optsOut(object) {
		return Off
	}
	return v.Mode()
}

func optsOut(object manifest.Fields) bool {
	return manifest.Get[string](object, "metadata", "labels", substituteKey) == "disabled" ||
		manifest.Get[string](object, "metadata", "annotations", substituteKey) == "disabled"
}

// hasHidden reports whether some source cannot be read.
func (v Variables) hasHidden() bool {
	return slices.ContainsFunc(v.Sources, func(s Source) bool { return s.Hidden })
}

// SourceOf returns the source that decides a variable's value: the last source that defines the variable or is hidden.
// It returns false if the variable is certainly unset.
func (v Variables) SourceOf(name string) (Source, bool) {
	for _, source := range slices.Backward(v.Sources) {
		if _, defines := source.Values[name]; defines || source.Hidden {
			source.Hidden = source.Hidden || slices.Contains(source.hiddenNames, name)
			return source, true
		}
	}
	return Source{}, false
}

// value returns a variable's value as envsubst gets it. An unset variable is empty.
func (v Variables) value(name string) string {
	source, _ := v.SourceOf(name)
	return strings.ReplaceAll(source.Values[name], "\n", "")
}

func (v Variables) hides(name string) bool {
	source, _ := v.SourceOf(name)
	return source.Hidden
}

// RedefinedBy returns a source with the values that its document gives to the source's variables. definitions are as the
// document spells them, and parent are the variables that Flux substitutes in that document.
func (s Source) RedefinedBy(definitions manifest.Fields, parent Variables) Source {
	s.Values = maps.Clone(s.Values)
	for name := range s.Values {
		written, isWritten := definitions[name].(string)
		if !isWritten {
			continue
		}
		if text, known := parent.Text(written); known {
			s.Values[name] = text
		} else {
			s.hiddenNames = append(slices.Clip(s.hiddenNames), name)
		}
	}
	return s
}

// ChangedVariables returns the sorted names of the variables that may have other values in two versions of the same sources.
func ChangedVariables(before, after Variables) (names []string) {
	seen := map[string]bool{}
	for i, source := range slices.Backward(before.Sources) {
		for name, value := range source.Values {
			if !seen[name] && after.Sources[i].Values[name] != value {
				names = append(names, name)
			}
			seen[name] = true
		}
	}
	slices.Sort(names)
	return names
}

// withDefinitions returns the variables with some values overridden, whichever sources those come from.
func (v Variables) withDefinitions(values map[string]string) Variables {
	v.Sources = append(slices.Clip(v.Sources), Source{Values: values})
	return v
}

// Text returns what Flux makes of a text such as a name. It returns false if that is not known.
func (v Variables) Text(written string) (string, bool) {
	if !IsTemplate(written) || v.Mode() == Off {
		return written, true
	}
	t, err := parseTemplate(written)
	if err != nil || v.Mode() == Uncertain || t.usesHidden(v) {
		return "", false
	}
	return t.evaluate(v).text(), true
}

// Preview returns a copy of a document's value in which each string whose variables are all known is substituted.
func (v Variables) Preview(written manifest.Value) manifest.Value {
	switch written := written.(type) {
	case manifest.Fields:
		fields := make(manifest.Fields, len(written))
		for key, value := range written {
			fields[key] = v.Preview(value)
		}
		return fields
	case manifest.List:
		list := make(manifest.List, len(written))
		for i, item := range written {
			list[i] = v.Preview(item)
		}
		return list
	case string:
		if _, known := v.Text(written); !known || !IsTemplate(written) || v.Mode() != On {
			return written
		}
		if value, err := render(written, v); err == nil {
			return value
		}
	}
	return written
}

// mayHaveSupplied reports whether a text that Flux has applied may hold the value of a variable.
func (v Variables) mayHaveSupplied(text string) bool {
	for _, source := range v.Sources {
		if source.Hidden {
			return true
		}
		for name := range source.Values {
			if value := v.value(name); value != "" && strings.Contains(text, value) {
				return true
			}
		}
	}
	return false
}
