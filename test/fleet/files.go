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

// Files maps file paths to file contents.
type Files map[string]string

// ExampleModule returns the files of examples/shop, the CUE module that the docs use.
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

// With returns a copy of f with others added. Where both have a path, the content in others wins.
func (f Files) With(others Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, others)
	return all
}

// Tarball returns the files as a gzipped tar archive. Each header in more adds an entry without content, such as a symbolic link.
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
	_ = archive.Close()
	_ = zipped.Close()
	return packed.Bytes()
}

// Write writes the files into a new temporary directory, and returns the directory's path.
func (f Files) Write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}
