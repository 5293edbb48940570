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

// Folder packs the CUE module that a folder is in, and returns the folder's path in it. A link may not leave the module.
func Folder(dir string) (_ Module, path string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return Module{}, "", err
	}
	if _, err := os.ReadDir(dir); err != nil {
		return Module{}, "", err
	}
	top := moduleRoot(dir)
	path, err = filepath.Rel(top, dir)
	if err != nil {
		return Module{}, "", err
	}
	m, err := Tree(top)
	return m, filepath.ToSlash(path), err
}

// Tree packs a folder and all that is in it.
func Tree(top string) (Module, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return Module{}, err
	}
	defer root.Close()
	var packed bytes.Buffer
	p := packer{files: root.FS(), archive: zip.NewWriter(&packed)}
	if err := cmp.Or(fs.WalkDir(p.files, ".", p.add), p.archive.Close()); err != nil {
		return Module{}, fmt.Errorf("read the module in %s: %w", top, err)
	}
	return Module{
		Origin: top, Version: cue.DevelVersion, ModuleVersion: cue.DevelVersion, Digest: digest.FromBytes(packed.Bytes()).String(),
		Download: func(context.Context) (cue.ModuleArchive, error) {
			return cue.ModuleArchive{Layers: [][]byte{packed.Bytes()}, Zip: true}, nil
		},
	}, nil
}

func moduleRoot(dir string) string {
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Stat(filepath.Join(above, "cue.mod")); err == nil {
			return above
		}
	}
	return dir
}

type packer struct {
	files   fs.FS
	archive *zip.Writer
	entries int
	size    int64
}

func (p *packer) add(name string, entry fs.DirEntry, err error) error {
	if err == nil && entry.Name() == ".git" && entry.IsDir() {
		return fs.SkipDir
	} else if err != nil || entry.IsDir() {
		return err
	}
	info, err := fs.Stat(p.files, name)
	if err != nil {
		return err
	}
	p.entries, p.size = p.entries+1, p.size+info.Size()
	switch {
	case p.entries > cue.MaxFiles || p.size > cue.MaxUnpacked:
		return fmt.Errorf("it has more than %d files or %d MiB", cue.MaxFiles, cue.MaxUnpacked>>20)
	case info.IsDir():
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
