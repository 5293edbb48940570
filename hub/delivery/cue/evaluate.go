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
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// moduleDir is the folder, within moduleFiles, into which the module's archive is unpacked.
	moduleDir   = "module"
	mainPackage = "main"
)

var valuesPath = cue.MakePath(cue.Str("values"))

// evaluation is the state of one request, in the child process.
type evaluation struct {
	EvalInput
	result       EvalResult
	order        valueOrder
	archive      *archiveFiles
	files        *moduleFiles
	dependencies dependencyRegistry
	cue          *cue.Context
	// dir is the package's folder within files, and pkg is the package's name.
	dir, pkg string
	// declared has the names of the top-level fields and definitions of the package main.
	declared map[string]bool
	// publicWords are the words that a message may show although there are secrets. They are collected for the first such
	// message.
	publicWords map[string]bool
}

// evaluate answers a request in the current process, without limits on time or memory.
func evaluate(request EvalRequest) EvalResult {
	result := evaluateInOrder(request, writtenOrder)
	if len(result.Steps) > 0 {
		request.Values = values.Canonical(request.Values)
		adoptCanonicalSpelling(result.Steps, evaluateInOrder(request, canonicalOrder).Steps)
	}
	return result
}

func evaluateInOrder(request EvalRequest, order valueOrder) EvalResult {
	e := &evaluation{
		EvalInput: request.EvalInput,
		order:     order,
		declared:  map[string]bool{},
		files:     &moduleFiles{MapFS: fstest.MapFS{}},
		cue:       cuecontext.New(),
		// Cleaning the path as an absolute path keeps a ".." from leaving the module.
		dir: path.Join(moduleDir, path.Clean("/"+request.Path)),
	}
	if err := e.run(request); err != nil {
		return EvalResult{IsModule: e.result.IsModule, Problem: problem.From(err, v1alpha1.InvalidModuleReason)}
	}
	return e.result
}

// run unpacks and loads the package, and then fills in the result: with health, with declarations or with rendered objects.
func (e *evaluation) run(request EvalRequest) (err error) {
	if err := e.mountModule(request.Module); err != nil {
		return err
	}
	if err := e.findPackage(); err != nil {
		return err
	}
	if e.Detect && e.result.IsModule {
		return nil
	}
	if !e.Detect && !e.result.IsModule {
		return problem.New(v1alpha1.InvalidModuleReason,
			"package %s is no module: it has to be named main, and to have the field timoni.apply", e.pkg)
	}
	e.dependencies, err = unpackDependencies(e.files, request.Dependencies)
	if err != nil {
		return err
	}
	e.result.MissingDependencies, err = e.dependencies.missing(e.moduleRoot())
	if err != nil {
		return e.explain(v1alpha1.InvalidModuleReason, err)
	}
	if len(e.result.MissingDependencies) > 0 {
		return nil
	}
	if err := e.upgradeModuleFile(); err != nil {
		return err
	}
	if err := e.writeValues(); err != nil {
		return err
	}
	if e.result.IsModule {
		e.writeSchema()
	}
	root, err := e.buildPackage()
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

// mountModule unpacks the module's archive, and mounts the CUE module that contains the package.
func (e *evaluation) mountModule(archive ModuleArchive) (err error) {
	e.archive, err = unpack(archive, &e.files.unpacked)
	if err != nil {
		return err
	}
	root := e.archive.moduleRootOf(path.Join(".", strings.TrimPrefix(e.dir, moduleDir)))
	return e.files.mount(e.archive, root, path.Join(moduleDir, root))
}

// findPackage chooses the package main or, if the folder has none, the first package in the folder. It also finds out whether
// that package is a module. It only parses the files, so it needs neither values nor dependencies.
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
		for _, declaration := range file.Decls {
			if field, ok := declaration.(*ast.Field); ok && file.PackageName() == mainPackage {
				label, _, _ := ast.LabelName(field.Label)
				e.declared[label] = true
			}
		}
	}
	e.result.IsModule = e.declared["timoni"]
	if e.pkg == "" {
		return problem.New(v1alpha1.InvalidModuleReason, "there is no CUE package at %q: check the path", phrase.Line(path.Clean(e.Path)))
	}
	return nil
}

// isPackageFile reports whether CUE's loader would include a file with this name in a package.
func isPackageFile(name string) bool {
	ignored := name[0] == '.' || name[0] == '_' || strings.HasSuffix(name, "_tool.cue") || strings.HasSuffix(name, "_test.cue")
	return path.Ext(name) == ".cue" && !ignored
}

// parse parses a file in the package's folder, in the language version that the module declares.
func (e *evaluation) parse(name string) (*ast.File, error) {
	options := []parser.Option{parser.ParseComments}
	// The dependencies have not been unpacked yet when findPackage calls this, so e.dependencies cannot be used.
	registry := dependencyRegistry{files: e.files}
	if file, err := registry.parseModuleFile(e.moduleRoot()); err == nil && file.Language != nil {
		options = append(options, parser.Version(file.Language.Version))
	}
	file, err := parser.ParseFile(mountedPath(path.Join(e.dir, name)), e.files.MapFS[path.Join(e.dir, name)].Data, options...)
	return file, e.explain(v1alpha1.InvalidModuleReason, err)
}

// fieldsNamed returns a file's top-level fields with a name. CUE allows a field to be declared more than once.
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

// moduleRoot returns the nearest folder at or above the package that has a cue.mod/module.cue, or else the package's own
// folder.
func (e *evaluation) moduleRoot() string {
	for dir := e.dir; dir != "."; dir = path.Dir(dir) {
		if e.files.MapFS[path.Join(dir, moduleFile)] != nil {
			return dir
		}
	}
	return e.dir
}

// validate checks the values before the rest of the package, because a wrong value causes a further error wherever it is used.
func (e *evaluation) validate(root cue.Value) error {
	if given := root.LookupPath(valuesPath); given.Exists() {
		if err := given.Validate(); err != nil {
			return e.explain(v1alpha1.InvalidValuesReason, err)
		}
	}
	return e.explain(v1alpha1.RenderFailedReason, root.Validate())
}
