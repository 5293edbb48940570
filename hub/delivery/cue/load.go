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

// mountPoint is a folder that does not exist on the host. The loader is given the module's files as an overlay below this
// folder. The loader could read from an fs.FS instead, but would then find no packages in cue.mod/gen or cue.mod/pkg.
const mountPoint = "/nonexistent-tideway/"

// replacementsFile is a file in cue.mod that can replace a dependency with a folder of the host. It is never shown to the
// loader, because it is the only way in which a module could read the host's files.
const replacementsFile = "local-module.cue"

// mountedPath returns the absolute path at which the loader sees one of the unpacked files.
func mountedPath(name string) string {
	absolute, _ := filepath.Abs(mountPoint + name)
	return absolute
}

// mountedFS is the files of one dependency, along with the folder in which the loader finds them in the overlay.
type mountedFS struct {
	fs.FS
	dir string
}

// OSRoot implements module.OSRootFS.
func (m mountedFS) OSRoot() string { return mountedPath(m.dir) }

// upgradeModuleFile rewrites cue.mod/module.cue in today's format. Older modules have a file without a language version, which
// the loader accepts only in part.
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

// build loads and evaluates a package or a single file in the package's folder. target is written as for the cue command, and
// each tag as name=value.
func (e *evaluation) build(target string, tags ...string) (cue.Value, error) {
	overlay := map[string]load.Source{}
	for name, file := range e.files.MapFS {
		isReplacements := path.Base(name) == replacementsFile && path.Base(path.Dir(name)) == path.Dir(moduleFile)
		if !isReplacements {
			overlay[mountedPath(name)] = load.FromBytes(file.Data)
		}
	}
	constant := func(text string) load.TagVar {
		return load.TagVar{Func: func() (ast.Expr, error) { return ast.NewString(text), nil }}
	}
	instance := load.Instances([]string{target}, &load.Config{
		Overlay:    overlay,
		Dir:        mountedPath(e.dir),
		ModuleRoot: mountedPath(e.moduleRoot()),
		Registry:   e.dependencies,
		Tags:       slices.Clone(tags),
		TagVars:    map[string]load.TagVar{"kubeVersion": constant(e.KubeVersion), "moduleVersion": constant(e.ModuleVersion)},
	})[0]
	if instance.Err != nil {
		return cue.Value{}, e.explainLoadError(instance.Err)
	}
	return e.cue.BuildInstance(instance), nil
}
