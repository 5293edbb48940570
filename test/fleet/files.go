package fleet

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Files are the contents of some, by their paths.
type Files map[string]string

// ExampleModule returns the module that the docs use.
func ExampleModule() (Files, error) {
	files, dir := Files{}, os.DirFS(filepath.Join(Root(), "examples", "shop"))
	return files, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(dir, path)
		files[path] = string(content)
		return err
	})
}

// With returns these files and others.
func (f Files) With(others Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, others)
	return all
}

// Tarball returns the files as a gzipped tar file, followed by entries without content.
func (f Files) Tarball(more ...*tar.Header) []byte {
	// Writes to memory do not fail.
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(f[name]))})
		_, _ = archive.Write([]byte(f[name]))
	}
	for _, header := range more {
		_ = archive.WriteHeader(header)
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}

// Write puts the files into a new folder, and returns that.
func (f Files) Write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}
