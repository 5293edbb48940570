package module

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/symlink"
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
	top := nearestWith("cue.mod", dir)
	path, err = filepath.Rel(top, dir)
	if err != nil {
		return Module{}, "", err
	}
	m, err := PackTree(top)
	return m, filepath.ToSlash(path), err
}

// PackTree packs a folder with everything below it, except for .git folders. It follows the symbolic links that stay inside the
// Git checkout that contains the folder or, if there is no checkout, inside the folder. Any other link is an error.
func PackTree(top string) (Module, error) {
	boundary, within, err := checkoutOf(top)
	if err != nil {
		return Module{}, err
	}
	root, err := os.OpenRoot(boundary)
	if err != nil {
		return Module{}, err
	}
	defer root.Close()
	var packed bytes.Buffer
	p := packer{files: root.FS(), archive: zip.NewWriter(&packed)}
	walkErr := symlink.Tree{Files: p.files, HostPath: boundary}.Walk(within, p.add)
	if errors.Is(walkErr, symlink.ErrOutside) {
		walkErr = fmt.Errorf("%w %s: put a copy in its place, or keep both in one Git checkout", walkErr, boundary)
	}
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

// checkoutOf returns the top of the Git checkout that contains dir, and the path of dir within that checkout. If there is no
// checkout, dir itself is the top.
func checkoutOf(dir string) (top, within string, err error) {
	dir, err = filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", "", err
	}
	top = nearestWith(".git", dir)
	within, err = filepath.Rel(top, dir)
	return top, filepath.ToSlash(within), err
}

// nearestWith returns the nearest folder at or above dir that has an entry with this name, or dir itself if there is none.
func nearestWith(name, dir string) string {
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, name)); err == nil {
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

// add packs one entry if the entry is a plain file.
func (p *packer) add(entry symlink.Entry) error {
	p.entries++
	if entry.Info.Mode().IsRegular() {
		p.size += entry.Info.Size()
	}
	switch {
	case p.entries > cue.MaxFiles || p.size > cue.MaxUnpacked:
		return fmt.Errorf("it has more than %d files or %d MiB", cue.MaxFiles, cue.MaxUnpacked>>20)
	case !entry.Info.Mode().IsRegular():
		return nil
	}
	data, err := fs.ReadFile(p.files, entry.Source)
	if err != nil {
		return err
	}
	file, err := p.archive.CreateHeader(&zip.FileHeader{Name: entry.Name})
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
