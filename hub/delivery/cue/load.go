package cue

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/mod/modfile"

	"tideway.dev/tideway/api/v1alpha1"
)

// mountPoint is a folder that does not exist, and that the files are laid over.
// The loader could read from an fs.FS instead, but then finds no package in cue.mod/gen or cue.mod/pkg.
const mountPoint = "/nonexistent-tideway/"

// replacementsFile is the one means by which a module could point the loader at another folder.
const replacementsFile = "local-module.cue"

func mountedPath(name string) string {
	absolute, _ := filepath.Abs(mountPoint + name)
	return absolute
}

// mountedFS tells the loader where a dependency is.
type mountedFS struct {
	fs.FS
	dir string
}

// OSRoot implements module.OSRootFS.
func (m mountedFS) OSRoot() string { return mountedPath(m.dir) }

// upgradeModuleFile rewrites a module file from before there were language versions, which the loader accepts only in part.
func (e *evaluation) upgradeModuleFile() error {
	file := e.files.MapFS[path.Join(e.moduleRoot(), moduleFile)]
	if file == nil {
		return nil
	}
	parsed, err := e.dependencies.parseModuleFile(e.moduleRoot())
	if err == nil {
		file.Data, err = modfile.Format(parsed)
	}
	return e.explain(v1alpha1.InvalidModuleReason, err)
}

// build evaluates a package or a file.
func (e *evaluation) build(what string, tags ...string) (cue.Value, error) {
	overlay := map[string]load.Source{}
	for name, file := range e.files.MapFS {
		if path.Base(name) != replacementsFile || path.Base(path.Dir(name)) != path.Dir(moduleFile) {
			overlay[mountedPath(name)] = load.FromBytes(file.Data)
		}
	}
	constant := func(text string) load.TagVar {
		return load.TagVar{Func: func() (ast.Expr, error) { return ast.NewString(text), nil }}
	}
	instance := load.Instances([]string{what}, &load.Config{
		Overlay: overlay, Dir: mountedPath(e.dir), ModuleRoot: mountedPath(e.moduleRoot()), Registry: e.dependencies, Tags: slices.Clone(tags),
		TagVars: map[string]load.TagVar{"kubeVersion": constant(e.KubeVersion), "moduleVersion": constant(e.ModuleVersion)},
	})[0]
	if instance.Err != nil {
		return cue.Value{}, e.explain(v1alpha1.InvalidModuleReason, instance.Err)
	}
	return e.cue.BuildInstance(instance), nil
}
