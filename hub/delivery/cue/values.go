package cue

import (
	"cmp"
	"fmt"
	"path"
	"testing/fstest"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	cuejson "cuelang.org/go/encoding/json"

	"tideway.dev/tideway/api/v1alpha1"
)

const (
	// defaultsFile has a module's default values.
	defaultsFile = "values.cue"
	// mergedFile is the file that Tideway adds to the package, with the user's values merged over the defaults.
	mergedFile = "tideway-values.cue"
)

// writeValues adds mergedFile to the package. The merging cannot be left to CUE, whose unification can only narrow a value and
// never replace it.
func (e *evaluation) writeValues() error {
	defaults, err := e.takeDefaults()
	if err != nil {
		return err
	}
	given, err := cuejson.Extract("values", []byte(cmp.Or(string(e.Values), "{}")))
	if err != nil {
		return e.explain(v1alpha1.InvalidValuesReason, err)
	}
	merged, err := format.Node(overlay(defaults, e.cue.BuildExpr(given)))
	if err != nil {
		return e.explain(v1alpha1.InvalidValuesReason, err)
	}
	// The loader refuses a tag that no field uses, and a module need not use these two tags. So hidden fields use them.
	text := fmt.Sprintf("package %s\n_tidewayName: _ @tag(name)\n_tidewayNamespace: _ @tag(namespace)\n", e.pkg)
	// A package of declarations need not have a values field, and may be closed. So it gets the field only if there are
	// values.
	if e.result.IsModule || string(merged) != "{}" {
		text += fmt.Sprintf("values: %s\n", merged)
	}
	e.files.MapFS[path.Join(e.dir, mergedFile)] = &fstest.MapFile{Data: []byte(text)}
	return nil
}

// takeDefaults returns the values in defaultsFile, which it evaluates apart from the package. It also removes those values
// from the package, where they would conflict with the user's values. The result does not exist if there is no such file.
func (e *evaluation) takeDefaults() (defaults cue.Value, _ error) {
	source := e.files.MapFS[path.Join(e.dir, defaultsFile)]
	if source == nil {
		return defaults, nil
	}
	alone, err := e.build(defaultsFile)
	if err != nil {
		return defaults, err
	}
	if err := alone.Validate(); err != nil {
		return defaults, e.explain(v1alpha1.InvalidModuleReason, fmt.Errorf("%s has to be valid by itself: %w", defaultsFile, err))
	}
	file, err := e.parse(defaultsFile)
	if err != nil {
		return defaults, err
	}
	// The field is renamed to a hidden field and not deleted, because deleting it could leave an import unused, which is an
	// error.
	for _, field := range fieldsNamed(file, valuesPath) {
		field.Label = ast.NewIdent("_tidewayDefaults")
	}
	source.Data, err = format.Node(file)
	return alone.LookupPath(valuesPath), e.explain(v1alpha1.InvalidModuleReason, err)
}

// overlay returns the syntax of base with over merged into it. Structs are merged field by field, and anything else in over
// replaces what base has. Either argument may be a value that does not exist.
func overlay(base, over cue.Value) ast.Expr {
	isStruct := func(v cue.Value) bool { return v.Exists() && v.IncompleteKind() == cue.StructKind }
	base, _ = base.Default()
	top := base
	if over.Exists() {
		top = over
	}
	if !isStruct(top) {
		if leaf, ok := top.Syntax(cue.Final()).(ast.Expr); ok {
			return leaf
		}
		return ast.NewIdent("_")
	}
	merged := ast.NewStruct()
	seen := map[string]bool{}
	for _, layer := range []cue.Value{base, over} {
		if !isStruct(layer) {
			continue
		}
		fields, err := layer.Fields()
		for err == nil && fields.Next() {
			name := fields.Selector().Unquoted()
			if seen[name] {
				continue
			}
			seen[name] = true
			at := cue.MakePath(fields.Selector())
			value := overlay(base.LookupPath(at), over.LookupPath(at))
			merged.Elts = append(merged.Elts, &ast.Field{Label: ast.NewString(name), Value: value})
		}
	}
	return merged
}
