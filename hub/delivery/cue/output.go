package cue

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

var (
	applyPath = cue.ParsePath("timoni.apply")
	itemsPath = cue.ParsePath("items")
	// configPath is where modules usually join the values with the tags.
	configPath = cue.ParsePath("timoni.instance.config")
)

func (e *evaluation) renderSteps(root cue.Value) error {
	apply := root.LookupPath(applyPath)
	if err := apply.Validate(cue.Concrete(true)); err != nil {
		return e.explainIncomplete(root, err)
	}
	steps, err := stepsOf(apply)
	if err != nil {
		return e.explain(v1alpha1.InvalidModuleReason, err)
	}
	count, size := 0, 0
	for _, written := range steps {
		step := ApplyStep{Name: written.name}
		for object, err := range objectsIn(written.list) {
			if err != nil {
				return e.explain(v1alpha1.InvalidModuleReason, err)
			}
			count, size = count+1, size+len(object)
			if count > MaxObjects || size > maxOutput {
				return problem.New(v1alpha1.LimitExceededReason, "the module renders more than %d objects or %d MiB: split it", MaxObjects, maxOutput>>20)
			}
			step.Objects = append(step.Objects, object)
		}
		e.result.Steps = append(e.result.Steps, step)
	}
	if count == 0 {
		return problem.New(v1alpha1.RenderFailedReason, "the module renders no objects, so nothing is applied or pruned: to remove them all, delete the release")
	}
	checks, err := e.healthChecks(root)
	for _, c := range checks {
		e.result.HealthCheckKinds = append(e.result.HealthCheckKinds, c.GroupKind)
	}
	return err
}

// writtenStep is a field of timoni.apply.
type writtenStep struct {
	name string
	list cue.Value
	at   token.Pos
}

// stepsOf goes by the source, since CUE puts a field that is under an if after all others.
func stepsOf(apply cue.Value) (steps []writtenStep, _ error) {
	fields, err := apply.Fields()
	for err == nil && fields.Next() {
		steps = append(steps, writtenStep{name: fields.Selector().Unquoted(), list: fields.Value(), at: fieldPosition(fields.Value())})
	}
	if !slices.ContainsFunc(steps, func(s writtenStep) bool { return !s.at.IsValid() }) {
		slices.SortStableFunc(steps, func(a, b writtenStep) int { return a.at.Compare(b.at) })
	}
	return steps, err
}

// fieldPosition passes over the patterns, as [string]: [...], that apply to a field.
func fieldPosition(v cue.Value) token.Pos {
	_, conjuncts := v.Expr()
	for _, conjunct := range append([]cue.Value{v}, conjuncts...) {
		if field, ok := conjunct.Source().(*ast.Field); ok {
			if _, isPattern := field.Label.(*ast.ListLit); !isPattern {
				return field.Pos()
			}
		}
	}
	return token.NoPos
}

// objectsIn takes the items of a List in its place.
func objectsIn(list cue.Value) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		objects, err := list.List()
		if err != nil {
			yield(nil, err)
			return
		}
		for objects.Next() {
			if stringAt(objects.Value(), "kind") != "List" {
				if !yield(marshalObject(objects.Value())) {
					return
				}
				continue
			}
			for item, err := range objectsIn(objects.Value().LookupPath(itemsPath)) {
				if !yield(item, err) {
					return
				}
			}
		}
	}
}

// explainIncomplete names a value that is missing, if there is one, and not the places that wait for it.
func (e *evaluation) explainIncomplete(root cue.Value, err error) error {
	values := root.LookupPath(configPath)
	if !values.Exists() {
		values = root.LookupPath(valuesPath)
	}
	if missing := values.Validate(cue.Concrete(true)); values.Exists() && missing != nil {
		return e.explain(v1alpha1.InvalidValuesReason, missing)
	}
	return e.explain(v1alpha1.RenderFailedReason, err)
}

func marshalObject(object cue.Value) (json.RawMessage, error) {
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		if stringAt(object, field) == "" {
			return nil, fmt.Errorf("%s has no %s", object.Path(), field)
		}
	}
	return object.MarshalJSON()
}

// stringAt is empty if there is no string at the path.
func stringAt(v cue.Value, path string) string {
	s, _ := v.LookupPath(cue.ParsePath(path)).String()
	return s
}

// renderDeclarations takes the package itself, if it is a release, or else each of its fields that is one.
func (e *evaluation) renderDeclarations(root cue.Value) error {
	isRelease := func(v cue.Value) bool {
		kind := stringAt(v, "kind")
		return kind == v1alpha1.ModuleReleaseKind || kind == v1alpha1.BundleReleaseKind
	}
	var found []cue.Value
	if fields, err := root.Fields(); isRelease(root) {
		found = append(found, root)
	} else {
		for err == nil && fields.Next() {
			if isRelease(fields.Value()) {
				found = append(found, fields.Value())
			}
		}
	}
	if len(found) == 0 {
		return problem.New(v1alpha1.InvalidModuleReason,
			"package %s is no module, and declares no ModuleRelease or BundleRelease, so nothing is applied or pruned: check the path", e.pkg)
	} else if len(found) > MaxDeclared {
		return problem.New(v1alpha1.LimitExceededReason, "the package declares more than %d releases: split it", MaxDeclared)
	}
	size := 0
	for _, release := range found {
		if err := release.Validate(cue.Concrete(true)); err != nil {
			return e.explainIncomplete(root, err)
		}
		object, err := release.MarshalJSON()
		if err != nil {
			return e.explain(v1alpha1.RenderFailedReason, err)
		}
		size += len(object)
		if size > maxOutput {
			return problem.New(v1alpha1.LimitExceededReason, "the package declares more than %d MiB: split it", maxOutput>>20)
		}
		e.result.Declared = append(e.result.Declared, object)
	}
	return nil
}
