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

// dependencyRegistry is a registry of the modules that came with the request.
type dependencyRegistry struct {
	files *moduleFiles
	// dirs are by path and version.
	dirs map[string]string
}

func unpackDependencies(f *moduleFiles, archives map[string]ModuleArchive) (dependencyRegistry, error) {
	d := dependencyRegistry{files: f, dirs: map[string]string{}}
	for name, archive := range archives {
		d.dirs[name] = path.Join("dependencies", name)
		if err := f.unpack(archive, d.dirs[name]); err != nil {
			return d, fmt.Errorf("%s: %w", name, err)
		}
	}
	return d, nil
}

// missing returns what the module in root requires, directly or through those that are there, and is not there.
func (d dependencyRegistry) missing(root string) (needs []string, _ error) {
	highest := map[string]string{}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		file, err := d.parseModuleFile(queue[0])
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

// parseModuleFile also reads the files from before modules had dependencies.
func (d dependencyRegistry) parseModuleFile(dir string) (*modfile.File, error) {
	file, ok := d.files.MapFS[path.Join(dir, moduleFile)]
	if !ok {
		return &modfile.File{}, nil
	}
	parsed, err := modfile.FixLegacy(file.Data, moduleFile)
	if err == nil && len(parsed.Deps) == 0 && parsed.Custom["legacy"]["deps"] != nil {
		// It is no old file, but a new one with a mistake.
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

// ModuleVersions implements modconfig.Registry. Loading never chooses a version.
func (dependencyRegistry) ModuleVersions(context.Context, string) ([]string, error) { return nil, nil }
