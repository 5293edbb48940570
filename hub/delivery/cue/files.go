package cue

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"testing/fstest"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// moduleFiles is the in-memory file system from which an evaluation reads. MaxFiles and MaxUnpacked apply to the sum of all
// the archives that are unpacked into it.
type moduleFiles struct {
	fstest.MapFS
	entries int
	size    int64
}

var errTooLarge = problem.New(v1alpha1.LimitExceededReason,
	"with its dependencies, the module has more than %d files or %d MiB: leave out what it does not need", MaxFiles, MaxUnpacked>>20)

// unpack unpacks all the layers of an archive into the folder dir. Its error is a *problem.Problem.
func (f *moduleFiles) unpack(archive ModuleArchive, dir string) error {
	for _, layer := range archive.Layers {
		unpack := f.untar
		if archive.Zip {
			unpack = f.unzip
		}
		if err := unpack(layer, dir); err != nil {
			if _, explained := errors.AsType[*problem.Problem](err); explained {
				return err
			}
			return problem.New(v1alpha1.InvalidModuleReason, "the module's archive is damaged: %s", phrase.Cause(err))
		}
	}
	return nil
}

func (f *moduleFiles) untar(layer []byte, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		mode := header.FileInfo().Mode()
		if header.Typeflag == tar.TypeLink {
			// The mode of a hard link is that of a plain file. Marking it as a link makes add refuse it.
			mode = fs.ModeSymlink
		}
		// A global header, which git archive writes, is not a file.
		if header.Typeflag != tar.TypeXGlobalHeader {
			if err := f.add(dir, header.Name, mode, header.Size, entries); err != nil {
				return err
			}
		}
	}
}

func (f *moduleFiles) unzip(layer []byte, dir string) error {
	entries, err := zip.NewReader(bytes.NewReader(layer), int64(len(layer)))
	if err != nil {
		return err
	}
	for _, entry := range entries.File {
		content, err := entry.Open()
		if err == nil {
			err = f.add(dir, entry.Name, entry.Mode(), entry.FileInfo().Size(), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add stores one entry of an archive. It refuses links, special files, and paths that leave dir.
func (f *moduleFiles) add(dir, name string, mode fs.FileMode, size int64, content io.Reader) error {
	f.entries++
	switch {
	case f.entries > MaxFiles || size < 0 || size > MaxUnpacked-f.size:
		return errTooLarge
	case !fs.ValidPath(path.Clean(name)):
		return problem.New(v1alpha1.InvalidModuleReason, "the module's archive has the entry %q, which leaves its folder", phrase.Line(name))
	case mode.IsDir():
		return nil
	case !mode.IsRegular():
		return problem.New(v1alpha1.InvalidModuleReason,
			"the module's archive has the link or special file %q: put a plain file in its place", phrase.Line(name))
	}
	data := make([]byte, size)
	_, err := io.ReadFull(content, data)
	f.size += size
	f.MapFS[path.Join(dir, name)] = &fstest.MapFile{Data: data}
	return err
}
