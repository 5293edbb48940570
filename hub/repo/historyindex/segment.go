package historyindex

import (
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/moment"
)

// The frames of a segment's file. Blocks of records follow the first three.
const (
	summaryFrame = iota
	contentsFrame
	idsFrame
	firstBlockFrame
)

// A reader holds one block of each branch in memory, so a block ends at this many records, or at about this many bytes.
const (
	blockRecords = 64
	blockBytes   = 128 << 10
)

// summary is the part of a segment that stays in memory.
type summary struct {
	// Top is the newest commit. Next follows the oldest, and is zero if the history ends there.
	Top, Next git.ID
	Commits   int
	// TopDate is the committer date of Top if a hub has pushed that commit, and otherwise zero.
	TopDate time.Time
	// Latest is the latest committer date, and Earliest the earliest time that a commit of Tideway's mentions.
	Earliest, Latest time.Time
}

// contents says which readers a segment concerns.
type contents struct {
	// Paths has the folders in which the commits change files, and the starts of the paths of all other changed files.
	Paths []string
	// Folders has those of the indexed folders that overlap with Paths.
	Folders []string
	// Targets has the GitTargets for which the commits were made.
	Targets []string
}

// segment is a file with the records of consecutive commits.
type segment struct {
	summary
	file *frameFile
	// lost is true once a reader has found the file missing or damaged.
	lost atomic.Bool
}

// readFrame decodes one frame of a segment, and marks the segment as lost if that fails.
func readFrame[T any](s *segment, frame int) (value T, ok bool) {
	value, err := decodeFrame[T](s.file, frame)
	if err != nil {
		s.lost.Store(true)
	}
	return value, err == nil
}

// records yields the segment's records, newest first. It ends with git.ErrNotFetched if the segment is lost.
func (s *segment) records() iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		for frame := firstBlockFrame; frame < s.file.frames(); frame++ {
			block, ok := readFrame[[]record](s, frame)
			if !ok {
				yield(nil, git.ErrNotFetched)
				return
			}
			for i := range block {
				if !yield(&block[i], nil) {
					return
				}
			}
		}
	}
}

// ids yields the IDs of the segment's commits, newest first, or nothing if the segment is lost.
func (s *segment) ids() iter.Seq[[]byte] {
	joined, _ := readFrame[[]byte](s, idsFrame)
	return slices.Chunk(joined, len(git.ID{}))
}

// covers reports whether the segment has all changes in the folders. It has not if a folder was not yet mirrored when
// the segment was written, and its files were changed even so.
func (s *segment) covers(folders sets.Set[string]) bool {
	c, ok := readFrame[contents](s, contentsFrame)
	return ok && sets.New(c.Folders...).HasAll(overlapping(folders, c.Paths)...)
}

// concerns reports whether a segment may have a commit to one of the folders, or for one of their targets.
func (s *segment) concerns(folders map[string]history.MirroredFolder, targets sets.Set[string]) bool {
	c, ok := readFrame[contents](s, contentsFrame)
	return !ok || targets.HasAny(c.Targets...) || slices.ContainsFunc(c.Folders, func(path string) bool {
		_, found := folders[path]
		return found
	})
}

// segmentBuilder collects the records of a new segment, newest first. It keeps all but the latest of them compressed.
type segmentBuilder struct {
	summary        summary
	paths, targets sets.Set[string]
	ids            []byte
	blocks         [][]byte
	block          []record
	blockSize      int
}

func newSegmentBuilder() *segmentBuilder {
	return &segmentBuilder{paths: sets.New[string](), targets: sets.New[string]()}
}

func (b *segmentBuilder) add(r record) error {
	commit := r.Commit
	if b.summary.Commits == 0 {
		b.summary.Top = commit.ID
		if commit.PushedByHub() {
			b.summary.TopDate = commit.Committed
		}
	}
	b.summary.Commits++
	b.summary.Latest = moment.Later(b.summary.Latest, commit.Committed)
	if commit.ByTideway || commit.Proposed {
		earliest, target := history.Mentions(commit)
		b.summary.Earliest = moment.Earlier(b.summary.Earliest, earliest)
		b.targets.Insert(target)
	}
	b.ids = append(b.ids, commit.ID[:]...)
	b.paths.Insert(r.Elsewhere...)
	const changeSize = 200
	b.blockSize += len(commit.Message)
	for _, f := range r.Folders {
		b.paths.Insert(f.Path)
		b.blockSize += changeSize * len(f.Changes)
	}
	b.block = append(b.block, r)
	if len(b.block) < blockRecords && b.blockSize < blockBytes {
		return nil
	}
	return b.endBlock()
}

func (b *segmentBuilder) endBlock() error {
	if len(b.block) == 0 {
		return nil
	}
	frame, err := encodeFrame(b.block)
	b.blocks = append(b.blocks, frame)
	b.block, b.blockSize = nil, 0
	return err
}

// finish writes the segment. next is the commit after its last, and folders are those whose changes the records have.
func (b *segmentBuilder) finish(files *segmentFiles, next git.ID, folders sets.Set[string]) (*segment, error) {
	if err := b.endBlock(); err != nil {
		return nil, err
	}
	b.summary.Next = next
	paths := b.paths.UnsortedList()
	frames := make([][]byte, firstBlockFrame)
	var errs [firstBlockFrame]error
	frames[summaryFrame], errs[summaryFrame] = encodeFrame(b.summary)
	frames[contentsFrame], errs[contentsFrame] = encodeFrame(contents{
		Paths: paths, Folders: overlapping(folders, paths), Targets: b.targets.UnsortedList(),
	})
	frames[idsFrame], errs[idsFrame] = encodeFrame(b.ids)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	file, err := files.write(append(frames, b.blocks...))
	if err != nil {
		return nil, err
	}
	return &segment{summary: b.summary, file: file}, nil
}
