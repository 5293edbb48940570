package module

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"tideway.dev/tideway/hub/delivery/cue"
)

// PackModule packs the whole CUE module that contains the folder dir. It also returns the path of dir within that module.
func PackModule(dir string) (_ Module, path string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return Module{}, "", err
	}
	// Without this check, a misspelt dir would go unnoticed, because a module above it would be packed.
	if _, err := os.ReadDir(dir); err != nil {
		return Module{}, "", err
	}
	top := moduleRoot(dir)
	path, err = filepath.Rel(top, dir)
	if err != nil {
		return Module{}, "", err
	}
	m, err := PackTree(top)
	return m, filepath.ToSlash(path), err
}

// PackTree packs a folder with everything below it, except for .git folders. It follows symbolic links, and fails for a link that
// leaves the folder.
func PackTree(top string) (Module, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return Module{}, err
	}
	defer root.Close()
	var packed bytes.Buffer
	p := packer{files: root.FS(), archive: zip.NewWriter(&packed)}
	walkErr := fs.WalkDir(p.files, ".", p.add)
	closeErr := p.archive.Close()
	if err := cmp.Or(walkErr, closeErr); err != nil {
		return Module{}, fmt.Errorf("read the module in %s: %w", top, err)
	}
	return Module{
		Origin: top, Version: cue.DevelVersion, ModuleVersion: cue.DevelVersion, Digest: digest.FromBytes(packed.Bytes()).String(),
		Download: func(context.Context) (cue.ModuleArchive, error) {
			return cue.ModuleArchive{Layers: [][]byte{packed.Bytes()}, Zip: true}, nil
		},
	}, nil
}

// moduleRoot returns the nearest folder at or above dir that has a cue.mod, or dir itself if there is none.
func moduleRoot(dir string) string {
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Stat(filepath.Join(above, "cue.mod")); err == nil {
			return above
		}
	}
	return dir
}

// packer writes the files of a folder into a zip archive, within the limits that apply when the archive is unpacked.
type packer struct {
	files   fs.FS
	archive *zip.Writer
	entries int
	size    int64
}

// add is the fs.WalkDirFunc that packs one file.
func (p *packer) add(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil:
		return err
	case entry.IsDir() && entry.Name() == ".git":
		return fs.SkipDir
	case entry.IsDir():
		return nil
	}
	// Stat follows a symbolic link, which entry does not.
	info, err := fs.Stat(p.files, name)
	if err != nil {
		return err
	}
	p.entries++
	p.size += info.Size()
	switch {
	case p.entries > cue.MaxFiles || p.size > cue.MaxUnpacked:
		return fmt.Errorf("it has more than %d files or %d MiB", cue.MaxFiles, cue.MaxUnpacked>>20)
	case info.IsDir():
		// The entry is a link to a folder, which the outer walk does not enter.
		return fs.WalkDir(p.files, name, p.add)
	case !info.Mode().IsRegular():
		return nil
	}
	data, err := fs.ReadFile(p.files, name)
	if err != nil {
		return err
	}
	file, err := p.archive.CreateHeader(&zip.FileHeader{Name: name})
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
