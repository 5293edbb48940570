package postbuild

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"tideway.dev/tideway/spoke/manifest"
)

// State is one state of an object in the cluster.
type State struct {
	// Fields is the sanitized object, in the API version of its document.
	Fields manifest.Fields
	Facts  manifest.LiveFacts
	// Record is the text of the object's manifest.Record, which says who has written each field.
	Record string
}

// Comparison is a document that a Kustomization applies, with the object to compare it with.
type Comparison struct {
	Document manifest.Fields
	Live     State
	// Before is the object's state before the change that led to Live. Its Fields are nil if that state is not known.
	Before State
	// Ignored holds pointers to the fields that make no difference.
	Ignored []string
	// InFolder are the variables as Flux will have them once it has applied the folder, and OnCluster as Flux has them now.
	InFolder, OnCluster Variables
	// Exact makes every difference in a field with variables a blocked change, even if Flux has applied the field with other values.
	// The resulting document then has the live value in such a field if the variables are known, and is only fit to be shown.
	Exact bool
}

// Result is what Adapt finds.
type Result struct {
	manifest.Adaptation
	// Uncompared are the fields that Flux has applied with variables whose values are hidden.
	Uncompared []manifest.BlockedChange
}

// Adapt is manifest.Adapt for a document that a Kustomization applies. The result is in the document's own spelling.
func Adapt(c Comparison) Result {
	if !HasTemplate(c.Document) {
		literal := manifest.AdaptLiteral(c.Document, c.Live.Fields, c.Live.Facts, c.Ignored)
		if !literal.Changed || c.InFolder.ModeFor(literal.Document) == Off {
			return Result{Adaptation: literal}
		}
	} else if c.InFolder.ModeFor(c.Document) != c.InFolder.ModeFor(c.Live.Fields) {
		blocked := manifest.BlockedChange{Pointer: "/metadata", Cause: "differs in " + substituteKey + ", which changes what the other fields mean"}
		return Result{Adaptation: manifest.Adaptation{Document: c.Document, Blocked: []manifest.BlockedChange{blocked}, DependsOnVariables: true}}
	}

	live, before := rootOf(c.Live, c.Document), rootOf(c.Before, c.Document)
	a := adapter{Comparison: c, mode: c.InFolder.ModeFor(c.Live.Fields), before: before}
	a.DependsOnVariables = true
	a.ignored = slices.Concat(c.Ignored, c.Live.Facts.Automated)
	if a.mode != On {
		a.settleMode(live, before)
	}
	if a.mode == Off {
		a.Adaptation = manifest.AdaptLiteral(c.Document, c.Live.Fields, c.Live.Facts, c.Ignored)
		a.DependsOnVariables = true
		return a.Result
	}

	root := a.resolve("", "", c.Document, live, before)
	adapted := manifest.AdaptLiteral(root.resolved.(manifest.Fields), c.Live.Fields, c.Live.Facts, c.Ignored)
	a.Result.Document = a.restore(root, "", adapted.Document).(manifest.Fields)
	a.Changed = len(a.Definitions) > 0 || !manifest.Equal(a.Result.Document, c.Document)

	byPointer := func(a, b manifest.BlockedChange) int {
		return cmp.Or(cmp.Compare(a.Pointer, b.Pointer), cmp.Compare(a.Cause, b.Cause))
	}
	slices.SortFunc(a.Blocked, byPointer)
	slices.SortFunc(a.Uncompared, byPointer)
	slices.SortFunc(a.Definitions, func(a, b manifest.Definition) int {
		return cmp.Or(cmp.Compare(a.Variable, b.Variable), cmp.Compare(a.Pointer, b.Pointer))
	})
	return a.Result
}

// adapter holds the state of one call of Adapt. It resolves the document into the object that Flux makes of it, has
// manifest.AdaptLiteral change that object, and restores the document's spelling in the result.
type adapter struct {
	Comparison
	Result
	mode    Mode
	ignored []string
	before  liveValue

	// knownValues holds the known variables that the document uses, by their values.
	knownValues map[string]string
	// moved holds the templates of the fields that the object no longer has, by the text that they gave.
	moved map[string]string
	// hiddenValues holds what the object shows of the values of hidden variables.
	hiddenValues []string
	// lost are the fields with hidden variables whose applied values the object no longer shows, and so may have anywhere.
	lost []lostField
}

// settleMode corrects the mode with what the object shows. Flux may have substituted in an object although its Kustomization
// no longer says so, and the values are then as good as hidden.
func (a *adapter) settleMode(states ...liveValue) {
	var seen evidence
	for _, state := range states {
		seen.collect("", a.Document, state)
	}
	switch {
	case seen.substituted && a.mode == Uncertain:
		a.mode = On
	case seen.substituted:
		a.mode = Uncertain
		a.InFolder, a.OnCluster = Unreadable(), Unreadable()
	case seen.untouched:
		a.mode = Off
	}
}

// evidence is what the fields that Flux has applied show about whether Flux substitutes in an object.
type evidence struct{ substituted, untouched bool }

func (e *evidence) collect(field string, written manifest.Value, live liveValue) {
	switch written := written.(type) {
	case manifest.Fields:
		for key, value := range written {
			e.collect(key, value, live.field(key))
		}
	case manifest.List:
		for i, item := range live.itemsFor(field, written) {
			e.collect("", written[i], item)
		}
	case string:
		if !IsTemplate(written) || !live.found() || live.writer() == manifest.OtherWriter {
			return
		}
		if t, err := parseTemplate(written); live.value == manifest.Value(written) {
			e.untouched = true
		} else if err == nil && t.fits(live.value) {
			e.substituted = true
		}
	}
}

// fits reports whether some values of the variables give a live value.
func (t template) fits(value manifest.Value) bool {
	_, fits := t.match(fmt.Sprint(value))
	return fits
}

// liveValue is a place in one state of an object. Its value is nil if the object has nothing there.
type liveValue struct {
	value   manifest.Value
	pointer string
	owners  manifest.Ownership
	// rewritten makes the value count as someone else's, whatever owners says.
	rewritten bool
}

func rootOf(state State, document manifest.Fields) liveValue {
	if state.Fields == nil {
		return liveValue{}
	}
	fields := manifest.Copy(state.Fields)
	manifest.AsStringData(fields, manifest.Get[manifest.Fields](document, "stringData"))
	return liveValue{value: fields, owners: manifest.OwnershipOf(state.Fields, state.Facts, state.Record)}
}

func (l liveValue) found() bool { return l.value != nil }

func (l liveValue) writer() manifest.FieldWriter {
	if l.rewritten {
		return manifest.OtherWriter
	}
	return l.owners.WriterOf(l.pointer)
}

// isAsApplied reports whether there is a value, and nothing shows that someone has changed it since Flux applied it.
func (l liveValue) isAsApplied() bool { return l.found() && l.writer() != manifest.OtherWriter }

func (l liveValue) field(key string) liveValue {
	fields, _ := l.value.(manifest.Fields)
	l.value, l.pointer = fields[key], manifest.ChildPointer(l.pointer, key)
	return l
}

func (l liveValue) item(index int) liveValue {
	list, _ := l.value.(manifest.List)
	l.value, l.pointer = manifest.At(list, index), manifest.ChildPointer(l.pointer, strconv.Itoa(index))
	return l
}

// itemsFor returns the live item for each item of a document's list called field.
func (l liveValue) itemsFor(field string, written manifest.List) []liveValue {
	list, _ := l.value.(manifest.List)
	items := make([]liveValue, len(written))
	for i, j := range manifest.Align(field, list, written) {
		items[i] = l.item(j)
	}
	return items
}
