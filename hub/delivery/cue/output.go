package cue

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/problem"
)

var (
	applyPath = cue.ParsePath("timoni.apply")
	itemsPath = cue.ParsePath("items")
	// configPath is where a module usually combines its values with its tags.
	configPath = cue.ParsePath("timoni.instance.config")
)

// renderSteps adds the objects in timoni.apply to the result, along with the kinds that the module has health checks for.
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
			count++
			size += len(object)
			if count > MaxObjects || size > maxOutput {
				return problem.New(v1alpha1.LimitExceededReason,
					"the module renders more than %d objects or %d MiB: split it", MaxObjects, maxOutput>>20)
			}
			step.Objects = append(step.Objects, object)
		}
		e.result.Steps = append(e.result.Steps, step)
	}
	if count == 0 {
		return problem.New(v1alpha1.RenderFailedReason,
			"the module renders no objects, so nothing is applied or pruned: to remove them all, delete the release")
	}
	checks, err := e.healthChecks(root)
	for _, c := range checks {
		e.result.HealthCheckKinds = append(e.result.HealthCheckKinds, c.GroupKind)
	}
	return err
}

// writtenStep is a field of timoni.apply, and the position at which the field is written in the module's source.
type writtenStep struct {
	name string
	list cue.Value
	at   token.Pos
}

// stepsOf returns the fields of timoni.apply in the order in which they are written. CUE's own order differs from that,
// because CUE puts a field that is inside an if after all the others. If any field has no known position, CUE's order is kept.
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

// fieldPosition returns where a field is declared. It skips pattern constraints that match the field, such as [string]: [...].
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

// objectsIn yields each object in a CUE list, as JSON. A Kubernetes list is replaced by its items.
func objectsIn(list cue.Value) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		objects, err := list.List()
		if err != nil {
			yield(nil, err)
			return
		}
		for objects.Next() {
			if isSkipped(objects.Value()) {
				continue
			}
			if !isKubernetesList(objects.Value()) {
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

// isSkipped reports whether Timoni leaves an item of a step out. That is null, which a module writes for an object that is
// turned off, and kustomize's own configuration.
func isSkipped(item cue.Value) bool {
	item, _ = item.Default()
	isKustomization := stringAt(item, "kind") == "Kustomization" && strings.HasPrefix(stringAt(item, "apiVersion"), "kustomize.config.k8s.io/")
	return item.IsNull() || isKustomization
}

// isKubernetesList reports whether an item is a List, or a typed list such as a RoleList. A custom kind may end in List too,
// but its objects have names.
func isKubernetesList(item cue.Value) bool {
	kind := stringAt(item, "kind")
	return kind == "List" || (strings.HasSuffix(kind, "List") && item.LookupPath(itemsPath).Exists() && stringAt(item, "metadata.name") == "")
}

// explainIncomplete explains why the output is not concrete. If a required value is missing, the problem names that value, and
// not the many places in the output that depend on the value.
func (e *evaluation) explainIncomplete(root cue.Value, err error) error {
	config := root.LookupPath(configPath)
	if !config.Exists() {
		config = root.LookupPath(valuesPath)
	}
	if missing := config.Validate(cue.Concrete(true)); config.Exists() && missing != nil {
		return e.explain(v1alpha1.InvalidValuesReason, missing)
	}
	return e.explain(v1alpha1.RenderFailedReason, err)
}

// marshalObject returns an object as JSON. It fails if the object lacks a field that identifies it.
func marshalObject(object cue.Value) (json.RawMessage, error) {
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		if stringAt(object, field) == "" {
			return nil, fmt.Errorf("%s has no %s", object.Path(), field)
		}
	}
	return values.FromCUE(object, base64Fields[stringAt(object, "kind")])
}

// base64Fields has, for each kind, the field in which Kubernetes takes binary data in base64.
var base64Fields = map[string]string{"Secret": "data", "ConfigMap": "binaryData"}

// stringAt returns the string at a path within v, or "" if there is no string there.
func stringAt(v cue.Value, path string) string {
	s, _ := v.LookupPath(cue.ParsePath(path)).String()
	return s
}

// findDeclarations returns the package itself if the package is a ModuleRelease or a BundleRelease.
// Otherwise it returns each top-level field of the package that is such a release.
func findDeclarations(root cue.Value) []cue.Value {
	isRelease := func(v cue.Value) bool {
		kind := stringAt(v, "kind")
		return kind == v1alpha1.ModuleReleaseKind || kind == v1alpha1.BundleReleaseKind
	}
	if isRelease(root) {
		return []cue.Value{root}
	}
	fields, err := root.Fields()
	if err != nil {
		return nil
	}
	var found []cue.Value
	for fields.Next() {
		if isRelease(fields.Value()) {
			found = append(found, fields.Value())
		}
	}
	return found
}

// renderDeclarations adds the releases that the package declares to the result.
func (e *evaluation) renderDeclarations(root cue.Value) error {
	found := findDeclarations(root)
	if len(found) == 0 {
		return problem.New(v1alpha1.InvalidModuleReason,
			"package %s is no module, and declares no ModuleRelease or BundleRelease, so nothing is applied or pruned: check the path", e.pkg)
	}
	if len(found) > MaxDeclared {
		return problem.New(v1alpha1.LimitExceededReason, "the package declares more than %d releases: split it", MaxDeclared)
	}
	size := 0
	for _, release := range found {
		if err := release.Validate(cue.Concrete(true)); err != nil {
			return e.explainIncomplete(root, err)
		}
		object, err := values.FromCUE(release, "")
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
