package cue

import (
	"fmt"
	"path"
	"testing/fstest"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	cuejson "cuelang.org/go/encoding/json"

	"tideway.dev/tideway/api/v1alpha1"
)

// defaultsFile has a module's default values.
const defaultsFile = "values.cue"

// writeValues adds a file to the package, with the given values merged over the defaults. The merging cannot be left to CUE,
// whose unification can only narrow a value and never replace it.
func (e *evaluation) writeValues() error {
	defaults, err := e.takeDefaults()
	if err != nil {
		return err
	}
	var given cue.Value
	if len(e.Values) > 0 {
		expression, err := cuejson.Extract("values", e.Values)
		if err != nil {
			return e.explain(v1alpha1.InvalidValuesReason, err)
		}
		given = e.cue.BuildExpr(expression)
	}
	if !given.Exists() && !isStruct(defaults) {
		given = e.cue.BuildExpr(ast.NewStruct())
	}
	merged, err := format.Node(e.order.overlay(defaults, given, true))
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
	e.files.MapFS[path.Join(e.dir, e.order.mergedFile())] = &fstest.MapFile{Data: []byte(text)}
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
func (o valueOrder) overlay(base, over cue.Value, topLevel bool) ast.Expr {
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
	keys := keysOf(top)
	if isStruct(base) && isStruct(over) {
		keys = o.mergeKeys(keysOf(base), keys, topLevel)
	}
	merged := ast.NewStruct()
	for _, key := range keys {
		at := cue.MakePath(cue.Str(key))
		value := o.overlay(base.LookupPath(at), over.LookupPath(at), false)
		merged.Elts = append(merged.Elts, &ast.Field{Label: ast.NewString(key), Value: value})
	}
	return merged
}

func isStruct(v cue.Value) bool { return v.Exists() && v.IncompleteKind() == cue.StructKind }

// keysOf returns the names of a struct's regular fields.
func keysOf(v cue.Value) (keys []string) {
	fields, err := v.Fields()
	for err == nil && fields.Next() {
		keys = append(keys, fields.Selector().Unquoted())
	}
	return keys
}
