package history

import (
	"iter"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

// folderFinder finds the mirrored folders at or below a directory of a clone. It finds them by their marker files: at the
// tip, or else in the newest commit of their target. A marker holds only the cluster's ID, so the cluster's name is
// taken from the trailers of that commit. An adopted folder has no marker, and is found by the commits from its target's
// pull requests. The finder reads back through the history only as far as a question needs.
type folderFinder struct {
	log git.Log
	tip git.Dir
	// dir is the directory, and cluster is the name of the wanted cluster or "".
	dir, cluster string

	// all holds the folders found so far, and selected those of them that are the wanted cluster's. Both are keyed by path.
	all, selected map[string]MirroredFolder
	pathByTarget  map[string]string
	// seen holds the targets whose newest commit has been read.
	seen sets.Set[string]
	// next gives the commits for the finder's own search.
	next func() (git.LogCommit, error, bool)
	stop func()
}

func newFolderFinder(log git.Log, tip git.Dir, dir, cluster string) (*folderFinder, error) {
	f := &folderFinder{
		log: log, tip: tip, dir: dir, cluster: cluster,
		all: map[string]MirroredFolder{}, selected: map[string]MirroredFolder{}, pathByTarget: map[string]string{}, seen: sets.New(""),
	}
	if err := f.addMarkedFolders(tip); err != nil {
		return nil, err
	}
	f.next, f.stop = iter.Pull2(log.Commits())
	return f, nil
}

// isBelow reports whether a path is dir, or lies in dir.
func isBelow(name, dir string) bool {
	rest, found := strings.CutPrefix(name, dir)
	return dir == "." || found && (rest == "" || rest[0] == '/')
}

func (f *folderFinder) set(mirrored MirroredFolder) {
	f.all[mirrored.Path] = mirrored
	if f.cluster == "" || f.cluster == mirrored.Cluster {
		f.selected[mirrored.Path] = mirrored
	} else {
		delete(f.selected, mirrored.Path)
	}
}

func (f *folderFinder) addMarkedFolders(repo git.Dir) error {
	markers, err := folder.FindMarkers(repo, ".")
	for marked, marker := range markers {
		f.add(marked, marker.Target)
	}
	return err
}

// add notes the folder of a target, unless the target or the folder is known already.
func (f *folderFinder) add(dir, target string) {
	// If f.dir lies inside a mirrored folder, only that part of the folder is wanted.
	if isBelow(f.dir, dir) {
		dir = f.dir
	}
	if _, known := f.pathByTarget[target]; !known {
		f.pathByTarget[target] = dir
	}
	if _, known := f.all[dir]; !known && isBelow(dir, f.dir) {
		f.set(MirroredFolder{Cluster: path.Base(dir), Target: target, Path: dir})
	}
}

// note learns from a commit. It has to be called for the commits in the order of the Log, and may be called again from the tip.
func (f *folderFinder) note(commit git.LogCommit) error {
	if commit.Proposed {
		f.noteProposal(commit)
		return nil
	}
	if !commit.ByTideway {
		return nil
	}
	// No line but the trailer starts like this, and finding it is much faster than splitting the message.
	_, rest, _ := strings.Cut(commit.Message, "\nTideway-Target: ")
	if target, _, _ := strings.Cut(rest, "\n"); f.seen.Has(target) {
		return nil
	}
	_, trailers := commitmsg.Split(commit.Message)
	if f.seen.Has(trailers.Target) {
		return nil
	}
	f.seen.Insert(trailers.Target)
	if _, known := f.pathByTarget[trailers.Target]; !known {
		repo, err := f.log.Dir(commit.ID, f.tip)
		if err != nil {
			return err
		}
		if err := f.addMarkedFolders(repo); err != nil {
			return err
		}
	}
	f.name(trailers)
	return nil
}

func (f *folderFinder) noteProposal(commit git.LogCommit) {
	trailers := parseCommit(Commit{DatedCommit: git.DatedCommit{LogCommit: commit}}).trailers
	if f.seen.Has(trailers.Target) {
		return
	}
	f.seen.Insert(trailers.Target)
	if trailers.Path != "" {
		f.add(path.Clean(trailers.Path), trailers.Target)
	}
	f.name(trailers)
}

// name gives the folder of a commit's target the name of the commit's cluster.
func (f *folderFinder) name(trailers commitmsg.Trailers) {
	if mirrored, known := f.all[f.pathByTarget[trailers.Target]]; known && mirrored.Target == trailers.Target {
		mirrored.Cluster = trailers.Cluster
		f.set(mirrored)
	}
}

// searchUntil reads earlier commits until done returns true, or the history ends. Whoever needs the commits after an
// unreadable one reports the error.
func (f *folderFinder) searchUntil(done func() bool) error {
	for known := -1; ; {
		// Only the newest commit of a target can change the answer.
		if known != len(f.seen) && done() {
			return nil
		}
		known = len(f.seen)
		commit, err, ok := f.next()
		if !ok || err != nil {
			return nil
		}
		if err := f.note(commit); err != nil {
			return err
		}
	}
}

// findFirst searches until there is a folder of the wanted cluster, or any folder if no cluster is named.
func (f *folderFinder) findFirst() error {
	return f.searchUntil(func() bool {
		for _, mirrored := range f.selected {
			if f.cluster == "" || f.seen.Has(mirrored.Target) {
				return true
			}
		}
		return false
	})
}

// findTarget implements Clone.FindTarget.
func (f *folderFinder) findTarget(target string, lastCommit git.ID) error {
	_, hasFolder := f.pathByTarget[target]
	commit, _ := f.log.Find(lastCommit)
	hasCommit := commit.IsFor(target)
	switch {
	case f.seen.Has(target) || !hasFolder && !hasCommit:
		return nil
	case hasFolder && hasCommit:
		_, trailers := commitmsg.Split(commit.Message)
		f.name(trailers)
		return nil
	default:
		return f.searchUntil(func() bool { return f.seen.Has(target) })
	}
}

// folderOf returns the path of the selected folder that a file lies in, and makes sure that the folder has its cluster's name.
func (f *folderFinder) folderOf(file string) (_ string, found bool, _ error) {
	if !isBelow(file, f.dir) {
		return "", false, nil
	}
	err := f.searchUntil(func() bool {
		dir, found := innermostFolder(f.all, file)
		if !found {
			// The file may lie in a folder that has lost its marker.
			return !folder.MayHoldObjects(file)
		}
		target := f.all[dir].Target
		return target == folder.ExportTarget || f.seen.Has(target)
	})
	dir, found := innermostFolder(f.selected, file)
	return dir, found, err
}
