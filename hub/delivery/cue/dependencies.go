package cue

import (
	"context"
	"fmt"
	"io/fs"
	"path"

	"cuelang.org/go/mod/modfile"
	"cuelang.org/go/mod/module"
	"golang.org/x/mod/semver"
)

const moduleFile = "cue.mod/module.cue"

// dependencyRegistry is the registry that CUE's loader is given. It serves only the modules that came with the request, so the
// child process never uses the network.
type dependencyRegistry struct {
	files *moduleFiles
	// dirs has the folder of each unpacked dependency, keyed by module path and version.
	dirs map[string]string
}

// unpackDependencies unpacks each archive into a folder of its own within f.
func unpackDependencies(f *moduleFiles, archives map[string]ModuleArchive) (dependencyRegistry, error) {
	d := dependencyRegistry{files: f, dirs: map[string]string{}}
	for name, archive := range archives {
		d.dirs[name] = path.Join("dependencies", name)
		unpacked, err := unpack(archive, &f.unpacked)
		if err == nil {
			err = f.mount(unpacked, ".", d.dirs[name])
		}
		if err != nil {
			return d, fmt.Errorf("%s: %w", name, err)
		}
	}
	return d, nil
}

// missing returns the dependencies that did not come with the request, although the module in the folder root requires them,
// either directly or through a dependency that did come. A version is skipped if a higher version of the same module has been
// seen.
func (d dependencyRegistry) missing(root string) (needs []string, _ error) {
	highest := map[string]string{}
	queue := []string{root}
	for len(queue) > 0 {
		file, err := d.parseModuleFile(queue[0])
		queue = queue[1:]
		if err != nil {
			return nil, err
		}
		for _, v := range file.DepVersions() {
			if semver.Compare(v.Version(), highest[v.Path()]) <= 0 {
				continue
			}
			highest[v.Path()] = v.Version()
			if dir, ok := d.dirs[v.String()]; ok {
				queue = append(queue, dir)
			} else {
				needs = append(needs, v.String())
			}
		}
	}
	return needs, nil
}

// parseModuleFile reads the cue.mod/module.cue in a folder, also in the legacy format from before CUE modules had
// dependencies. It returns an empty module file if the folder has none.
func (d dependencyRegistry) parseModuleFile(dir string) (*modfile.File, error) {
	file, ok := d.files.MapFS[path.Join(dir, moduleFile)]
	if !ok {
		return &modfile.File{}, nil
	}
	parsed, err := modfile.FixLegacy(file.Data, moduleFile)
	if err == nil && len(parsed.Deps) == 0 && parsed.Custom["legacy"]["deps"] != nil {
		// FixLegacy takes any file that it cannot parse for a legacy file. A file with deps is a modern file with a mistake,
		// so parse it again to get the error.
		return modfile.ParseNonStrict(file.Data, moduleFile)
	}
	return parsed, err
}

// ModFile implements modconfig.Registry.
func (d dependencyRegistry) ModFile(ctx context.Context, v module.Version) (*modfile.File, error) {
	if _, err := d.Fetch(ctx, v); err != nil {
		return nil, err
	}
	return d.parseModuleFile(d.dirs[v.String()])
}

// Fetch implements modconfig.Registry.
func (d dependencyRegistry) Fetch(_ context.Context, v module.Version) (module.SourceLoc, error) {
	dir, ok := d.dirs[v.String()]
	if !ok {
		return module.SourceLoc{}, fmt.Errorf("%s does not list %s: run cue mod tidy", moduleFile, v)
	}
	sub, err := fs.Sub(d.files.MapFS, dir)
	return module.SourceLoc{FS: mountedFS{FS: sub, dir: dir}, Dir: "."}, err
}

// ModuleVersions implements modconfig.Registry. It can return nothing, because the loader only uses the versions that
// module.cue names.
func (dependencyRegistry) ModuleVersions(context.Context, string) ([]string, error) { return nil, nil }
