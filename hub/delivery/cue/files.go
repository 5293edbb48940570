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
	"strings"
	"testing/fstest"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// archiveFiles has the files, folders and symbolic links of one archive, in memory.
type archiveFiles struct {
	fstest.MapFS
	budget *fileBudget
	// mayHaveLostLinks is true for a tar file, which comes from Flux or Timoni. Both leave links out by default.
	mayHaveLostLinks bool
}

// fileBudget holds the files of a module and its dependencies to MaxFiles and MaxUnpacked.
type fileBudget struct {
	entries int
	size    int64
}

// spend counts one more entry.
func (b *fileBudget) spend(size int64) error {
	b.entries++
	if b.entries > MaxFiles || size < 0 || size > MaxUnpacked-b.size {
		return errTooLarge
	}
	b.size += size
	return nil
}

var errTooLarge = problem.New(v1alpha1.LimitExceededReason,
	"with its dependencies, the module has more than %d files or %d MiB: leave out what it does not need", MaxFiles, MaxUnpacked>>20)

// unpack unpacks all the layers of an archive into one tree. Its error is a *problem.Problem.
func unpack(archive ModuleArchive, budget *fileBudget) (*archiveFiles, error) {
	files := &archiveFiles{MapFS: fstest.MapFS{}, budget: budget, mayHaveLostLinks: !archive.Zip}
	for _, layer := range archive.Layers {
		unpackLayer := files.untar
		if archive.Zip {
			unpackLayer = files.unzip
		}
		if err := unpackLayer(layer); err != nil {
			if _, explained := errors.AsType[*problem.Problem](err); explained {
				return nil, err
			}
			return nil, problem.New(v1alpha1.InvalidModuleReason, "the module's archive is damaged: %s", phrase.Cause(err))
		}
	}
	return files, nil
}

func (a *archiveFiles) untar(layer []byte) error {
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
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			// A global header, which git archive writes, is not a file.
		case tar.TypeSymlink:
			err = a.add(header.Name, fs.ModeSymlink, int64(len(header.Linkname)), strings.NewReader(header.Linkname))
		case tar.TypeLink:
			err = a.addHardLink(header.Name, header.Linkname)
		default:
			err = a.add(header.Name, header.FileInfo().Mode(), header.Size, entries)
		}
		if err != nil {
			return err
		}
	}
}

func (a *archiveFiles) unzip(layer []byte) error {
	entries, err := zip.NewReader(bytes.NewReader(layer), int64(len(layer)))
	if err != nil {
		return err
	}
	for _, entry := range entries.File {
		content, err := entry.Open()
		if err == nil {
			err = a.add(entry.Name, entry.Mode(), entry.FileInfo().Size(), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addHardLink stores a copy of an earlier entry.
func (a *archiveFiles) addHardLink(name, target string) error {
	original := a.MapFS[path.Clean(target)]
	if original == nil || original.Mode.IsDir() {
		return problem.New(v1alpha1.InvalidModuleReason,
			"the module's archive has the link %q, which leads to no file in the archive: put a plain file in its place", phrase.Line(name))
	}
	return a.add(name, original.Mode, int64(len(original.Data)), bytes.NewReader(original.Data))
}

// add stores one entry of an archive. It refuses special files, and paths that leave the archive.
func (a *archiveFiles) add(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if err := a.budget.spend(size); err != nil {
		return err
	}
	clean := path.Clean(name)
	switch {
	case !fs.ValidPath(clean) || (clean == "." && !mode.IsDir()):
		return problem.New(v1alpha1.InvalidModuleReason, "the module's archive has the entry %q, which leaves its folder", phrase.Line(name))
	case mode.IsDir():
		a.addFolder(clean)
		return nil
	case !mode.IsRegular() && mode.Type() != fs.ModeSymlink:
		return problem.New(v1alpha1.InvalidModuleReason,
			"the module's archive has the special file %q: put a plain file in its place", phrase.Line(name))
	}
	data := make([]byte, size)
	_, err := io.ReadFull(content, data)
	a.addFolder(path.Dir(clean))
	a.MapFS[clean] = &fstest.MapFile{Data: data, Mode: mode.Type()}
	return err
}

// addFolder records a folder and the folders above it. Without such entries, a MapFS searches all its files to find a folder.
func (a *archiveFiles) addFolder(dir string) {
	for ; dir != "." && a.MapFS[dir] == nil; dir = path.Dir(dir) {
		a.MapFS[dir] = &fstest.MapFile{Mode: fs.ModeDir}
	}
}
