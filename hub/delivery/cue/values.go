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
	defaultsFile = "values.cue"
	// mergedFile is added to the package.
	mergedFile = "tideway-values.cue"
)

// writeValues gives the package the user's values over the defaults. CUE itself can only narrow a value, never replace it.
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
	// The loader refuses a tag that no field takes.
	text := fmt.Sprintf("package %s\n_tidewayName: _ @tag(name)\n_tidewayNamespace: _ @tag(namespace)\n", e.pkg)
	// A package of declarations need have no such field, and may be closed.
	if e.result.IsModule || string(merged) != "{}" {
		text += fmt.Sprintf("values: %s\n", merged)
	}
	e.files.MapFS[path.Join(e.dir, mergedFile)] = &fstest.MapFile{Data: []byte(text)}
	return nil
}

// takeDefaults evaluates values.cue by itself, and takes its values out of the package.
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
	// Under another name, they keep the file's imports in use.
	for _, field := range fieldsNamed(file, valuesPath) {
		field.Label = ast.NewIdent("_tidewayDefaults")
	}
	source.Data, err = format.Node(file)
	return alone.LookupPath(valuesPath), e.explain(v1alpha1.InvalidModuleReason, err)
}

// overlay merges structs, and lets over replace anything else. Either may not exist.
func overlay(base, over cue.Value) ast.Expr {
	isStruct := func(v cue.Value) bool { return v.Exists() && v.IncompleteKind() == cue.StructKind }
	top, _ := base.Default()
	base = top
	if over.Exists() {
		top = over
	}
	if !isStruct(top) {
		if leaf, ok := top.Syntax(cue.Final()).(ast.Expr); ok {
			return leaf
		}
		return ast.NewIdent("_")
	}
	merged, seen := ast.NewStruct(), map[string]bool{}
	for _, layer := range []cue.Value{base, over} {
		if !isStruct(layer) {
			continue
		}
		fields, err := layer.Fields()
		for err == nil && fields.Next() {
			if name, at := fields.Selector().Unquoted(), cue.MakePath(fields.Selector()); !seen[name] {
				seen[name] = true
				merged.Elts = append(merged.Elts, &ast.Field{Label: ast.NewString(name), Value: overlay(base.LookupPath(at), over.LookupPath(at))})
			}
		}
	}
	return merged
}
