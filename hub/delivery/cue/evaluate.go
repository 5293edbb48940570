package cue

import (
	"io/fs"
	"path"
	"strings"
	"testing/fstest"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/parser"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// moduleDir is where the archive is unpacked.
	moduleDir   = "module"
	mainPackage = "main"
)

var (
	timoniPath = cue.MakePath(cue.Str("timoni"))
	valuesPath = cue.MakePath(cue.Str("values"))
)

// evaluation is one request, in the child.
type evaluation struct {
	EvalInput
	result       EvalResult
	files        *moduleFiles
	dependencies dependencyRegistry
	cue          *cue.Context
	// dir is the package's folder, and pkg its name.
	dir, pkg string
	// publicWords is the words that a message may show beside secrets. It is nil until one is worded.
	publicWords map[string]bool
}

func evaluate(request EvalRequest) EvalResult {
	e := &evaluation{EvalInput: request.EvalInput, files: &moduleFiles{MapFS: fstest.MapFS{}}, cue: cuecontext.New(), dir: path.Join(moduleDir, path.Clean("/"+request.Path))}
	if err := e.run(request); err != nil {
		return EvalResult{IsModule: e.result.IsModule, Problem: problem.From(err, v1alpha1.InvalidModuleReason)}
	}
	return e.result
}

func (e *evaluation) run(request EvalRequest) (err error) {
	if err := e.files.unpack(request.Module, moduleDir); err != nil {
		return err
	}
	if err := e.findPackage(); err != nil || e.Detect && e.result.IsModule {
		return err
	}
	if !e.Detect && !e.result.IsModule {
		return problem.New(v1alpha1.InvalidModuleReason, "package %s is no module: it has to be named main, and to have the field timoni.apply", e.pkg)
	}
	e.dependencies, err = unpackDependencies(e.files, request.Dependencies)
	if err != nil {
		return err
	}
	e.result.MissingDependencies, err = e.dependencies.missing(e.moduleRoot())
	if err != nil || len(e.result.MissingDependencies) > 0 {
		return e.explain(v1alpha1.InvalidModuleReason, err)
	}
	if err := e.upgradeModuleFile(); err != nil {
		return err
	}
	if err := e.writeValues(); err != nil {
		return err
	}
	root, err := e.build(".:"+e.pkg, "name="+e.Name, "namespace="+e.Namespace)
	if err != nil {
		return err
	}
	if len(e.Live) > 0 {
		return e.runHealthChecks(root)
	}
	if err := e.validate(root); err != nil {
		return err
	}
	if e.Detect {
		return e.renderDeclarations(root)
	}
	return e.renderSteps(root)
}

// findPackage takes main, or else the first that the folder has. It evaluates nothing.
func (e *evaluation) findPackage() error {
	entries, _ := fs.ReadDir(e.files.MapFS, e.dir)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || !isPackageFile(name) {
			continue
		}
		file, err := e.parse(name)
		if err != nil {
			return err
		}
		if e.pkg == "" || file.PackageName() == mainPackage {
			e.pkg = file.PackageName()
		}
		e.result.IsModule = e.result.IsModule || file.PackageName() == mainPackage && len(fieldsNamed(file, timoniPath)) > 0
	}
	if e.pkg == "" {
		return problem.New(v1alpha1.InvalidModuleReason, "there is no CUE package at %q: check the path", phrase.Line(path.Clean(e.Path)))
	}
	return nil
}

// isPackageFile leaves out what CUE's loader does.
func isPackageFile(name string) bool {
	return path.Ext(name) == ".cue" && name[0] != '.' && name[0] != '_' && !strings.HasSuffix(name, "_tool.cue") && !strings.HasSuffix(name, "_test.cue")
}

// parse reads a file of the package's folder, in the language version of its module.
func (e *evaluation) parse(name string) (*ast.File, error) {
	options := []parser.Option{parser.ParseComments}
	if file, err := (dependencyRegistry{files: e.files}).parseModuleFile(e.moduleRoot()); err == nil && file.Language != nil {
		options = append(options, parser.Version(file.Language.Version))
	}
	file, err := parser.ParseFile(mountedPath(path.Join(e.dir, name)), e.files.MapFS[path.Join(e.dir, name)].Data, options...)
	return file, e.explain(v1alpha1.InvalidModuleReason, err)
}

func fieldsNamed(file *ast.File, name cue.Path) (fields []*ast.Field) {
	for _, declaration := range file.Decls {
		if field, ok := declaration.(*ast.Field); ok {
			if label, _, _ := ast.LabelName(field.Label); label == name.String() {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// moduleRoot returns the folder of the CUE module that the package is in.
func (e *evaluation) moduleRoot() string {
	for dir := e.dir; dir != "."; dir = path.Dir(dir) {
		if e.files.MapFS[path.Join(dir, moduleFile)] != nil {
			return dir
		}
	}
	return e.dir
}

// validate looks at the values first, since a wrong one shows again wherever it is used.
func (e *evaluation) validate(root cue.Value) error {
	if values := root.LookupPath(valuesPath); values.Exists() {
		if err := values.Validate(); err != nil {
			return e.explain(v1alpha1.InvalidValuesReason, err)
		}
	}
	return e.explain(v1alpha1.RenderFailedReason, root.Validate())
}
