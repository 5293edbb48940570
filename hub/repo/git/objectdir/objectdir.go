// Package objectdir reads the objects directory of a Git repository on this machine, and never writes to it.
//
// go-git can do that too, but it loads every pack index into memory and takes ten times as long for an object, which
// decides how long it takes to read a history of many commits.
package objectdir

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/internal/gencache"
)

// cacheSize, in bytes, has to allow for a chain of deltas for each directory that changes often.
const cacheSize = 32 << 20

// maxRecentSize bounds each of the recent trees.
const maxRecentSize = 16 << 10

// Object is a commit, a tree, a blob or a tag. The caller must not change Data.
type Object struct {
	Type plumbing.ObjectType
	Data []byte
}

// Reader reads loose and packed objects. A missing object gives plumbing.ErrObjectNotFound.
// A Reader is safe for concurrent use.
type Reader struct {
	// dirs holds the objects directory and its alternates.
	dirs []string
	// cache holds the packed objects that were read last, since those are the bases of the deltas that are read next.
	cache *gencache.Cache[int64, Object]
	// recent holds the trees that were read last, by the first byte of their IDs. A history needs each tree for two commits, and
	// the second search of the pack's index would take as long as reading the tree.
	recent [256]atomic.Pointer[recentTree]

	// packs is replaced, and never modified. opening is held while it is replaced.
	packs   atomic.Pointer[[]*pack]
	opening sync.Mutex
}

type recentTree struct {
	id   plumbing.Hash
	data []byte
}

// Open returns a Reader for an objects directory.
func Open(dir string) (*Reader, error) {
	const mapEntrySize = 64
	sizeOf := func(o Object) int { return cap(o.Data) + mapEntrySize }
	r := &Reader{dirs: withAlternates(dir), cache: gencache.New[int64](cacheSize, sizeOf)}
	r.packs.Store(&[]*pack{})
	return r, r.openNewPacks()
}

// withAlternates returns dir and the directories from which it borrows objects, as after git clone --shared.
func withAlternates(dir string) []string {
	const maxDirs = 32
	dirs := []string{filepath.Clean(dir)}
	for i := 0; i < len(dirs) && len(dirs) < maxDirs; i++ {
		text, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates"))
		for line := range strings.Lines(string(text)) {
			other := strings.TrimSpace(line)
			if !filepath.IsAbs(other) {
				other = filepath.Join(dirs[i], other)
			}
			if !strings.HasPrefix(line, "#") && !slices.Contains(dirs, other) {
				dirs = append(dirs, other)
			}
		}
	}
	return dirs
}

// openNewPacks opens the packs that are not open yet.
func (r *Reader) openNewPacks() error {
	r.opening.Lock()
	defer r.opening.Unlock()
	packs := slices.Clone(*r.packs.Load())
	var start int64
	for _, p := range packs {
		start += int64(p.data.Len())
	}
	for _, dir := range r.dirs {
		files, _ := os.ReadDir(filepath.Join(dir, "pack"))
		for _, file := range files {
			name, isIndex := strings.CutSuffix(filepath.Join(dir, "pack", file.Name()), ".idx")
			if !isIndex || slices.ContainsFunc(packs, func(p *pack) bool { return p.name == name }) {
				continue
			}
			p, err := openPack(name, start)
			if errors.Is(err, fs.ErrNotExist) {
				// git gc is removing the pack.
				continue
			}
			if err != nil {
				return err
			}
			packs = append(packs, p)
			start += int64(p.data.Len())
		}
	}
	// Most objects are in the largest pack.
	slices.SortFunc(packs, func(a, b *pack) int { return cmp.Compare(b.data.Len(), a.data.Len()) })
	r.packs.Store(&packs)
	return nil
}

// Read returns an object.
func (r *Reader) Read(id plumbing.Hash) (Object, error) {
	slot := &r.recent[id[0]]
	if tree := slot.Load(); tree != nil && tree.id == id {
		return Object{Type: plumbing.TreeObject, Data: tree.data}, nil
	}
	o, err := r.ReadAtMost(id, math.MaxInt64)
	if err == nil && o.Type == plumbing.TreeObject && len(o.Data) <= maxRecentSize {
		slot.Store(&recentTree{id: id, data: o.Data})
	}
	return o, err
}

// ReadAtMost returns an object with no more than the first limit bytes of its data.
func (r *Reader) ReadAtMost(id plumbing.Hash, limit int64) (Object, error) {
	at, file, err := r.locate(id)
	if err != nil {
		return Object{}, err
	}
	var o Object
	if file == nil {
		o, err = r.readPacked(at, limit)
	} else {
		defer file.Close()
		o, _, err = readLoose(file, limit)
	}
	if err != nil {
		return Object{}, fmt.Errorf("the object %s is damaged (%w): run git fsck", id, err)
	}
	o.Data = o.Data[:min(int64(len(o.Data)), limit)]
	return o, nil
}

// Size returns the length of an object's data, without reading that data.
func (r *Reader) Size(id plumbing.Hash) (int64, error) {
	at, file, err := r.locate(id)
	if err != nil {
		return 0, err
	}
	if file == nil {
		return r.packedSize(at)
	}
	defer file.Close()
	_, size, err := readLoose(file, 0)
	return size, err
}

// locate returns either the place of a packed object, or the open file of a loose one.
func (r *Reader) locate(id plumbing.Hash) (place, *os.File, error) {
	if at, found := r.findPacked(id); found {
		return at, nil, nil
	}
	name := id.String()
	for _, dir := range r.dirs {
		file, err := os.Open(filepath.Join(dir, name[:2], name[2:])) //nolint:gosec // The name is a hash.
		if !errors.Is(err, fs.ErrNotExist) {
			return place{}, file, err
		}
	}
	// git gc may have packed the object since the packs were opened.
	if err := r.openNewPacks(); err != nil {
		return place{}, nil, err
	}
	if at, found := r.findPacked(id); found {
		return at, nil, nil
	}
	return place{}, nil, plumbing.ErrObjectNotFound
}

func (r *Reader) findPacked(id plumbing.Hash) (place, bool) {
	for _, p := range *r.packs.Load() {
		if offset, found := p.find(id); found {
			return place{pack: p, offset: offset}, true
		}
	}
	return place{}, false
}

// readLoose returns at most limit bytes of a loose object, and the length of the whole.
func readLoose(file io.Reader, limit int64) (o Object, size int64, _ error) {
	i := inflaters.Get().(*inflater)
	defer inflaters.Put(i)
	stream, err := i.open(file)
	if err != nil {
		return o, 0, err
	}
	const maxHeader = 32
	buffered := bufio.NewReaderSize(stream, maxHeader)
	header, err := buffered.ReadSlice(0)
	if err != nil {
		return o, 0, err
	}
	typeName, sizeText, _ := strings.Cut(string(header[:len(header)-1]), " ")
	o.Type, err = plumbing.ParseObjectType(typeName)
	size, sizeErr := strconv.ParseInt(sizeText, 10, 64)
	if err != nil || sizeErr != nil {
		return o, 0, errMalformed
	}
	o.Data, err = readData(buffered, size, limit)
	return o, size, err
}
