package git

import (
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/internal/memory"
)

// These limits protect the hub from a crafted repository. A delta of a few bytes can describe megabytes, and a few small
// trees that refer to each other can describe billions of files.
const (
	// maxFetchBytes bounds the compressed size of a pack, apart from its large blobs.
	maxFetchBytes = 1 << 30
	// maxTreeSize bounds one tree. It is enough for a million files in one directory.
	maxTreeSize = 64 << 20
	// maxCommitSize bounds one commit or tag. A commit of Tideway's may have a trailer for each of 100,000 objects.
	maxCommitSize = 32 << 20

	// maxEntries and maxDepth bound the files and directories of one commit.
	maxEntries = 5_000_000
	maxDepth   = 200
	// maxTreeMemory bounds the memory for all trees of one commit, and maxPathBytes the lengths of all its paths.
	maxTreeMemory = 256 << 20
	maxPathBytes  = 512 << 20

	// largeBranchMemory is the memory up to which a branch may grow even while the hub's memory is nearly full.
	largeBranchMemory = 32 << 20
	// storedObjectMemory is about what the store keeps in memory for each object.
	storedObjectMemory = 128
)

var (
	// errTooLarge is in the chain of every error for an exceeded limit.
	errTooLarge = errors.New("the branch is too large")
	// errStoreFull says that a store may take no more. Unlike the other limits, this one also counts the store's garbage.
	errStoreFull  = fmt.Errorf("%w for the hub", errTooLarge)
	errMemoryFull = fmt.Errorf("%w, whose data directory is full or cannot be written: give that directory more space", errStoreFull)
)

// ErrHubIsFull does not wrap errTooLarge, because the same fetch may succeed later.
var ErrHubIsFull = errors.New("the hub's memory is nearly full, and this branch is large: raise the hub's memory limit")

// checkRoom returns ErrHubIsFull if a branch that takes this much memory may not grow. Several branches can fill the hub although
// each keeps its own limits.
func checkRoom(branchMemory int64) error {
	if branchMemory > largeBranchMemory && memory.IsNearlyFull(memory.GoLimit()) {
		return ErrHubIsFull
	}
	return nil
}

// tooLarge returns the error for a branch that has more than a limit allows. The format completes "it has more than".
func tooLarge(format string, limit int64) error {
	return fmt.Errorf("%w, as it has more than %s: use a branch or a repository with less on it", errTooLarge, fmt.Sprintf(format, limit))
}

// packLimits bounds what one pack may unpack to. Sizes are in bytes, without compression and with all deltas applied.
type packLimits struct {
	// objects bounds the number of objects in the store, and inMemory the contents that the store has failed to write to disk.
	objects, inMemory int64
	// stored bounds what the pack adds to the store.
	stored int64
	// large bounds the blobs that are larger than maxBlobSize, which take time and space in the spool.
	large int64
	// commits bounds the commits, whose messages a reader of the history keeps in memory.
	commits int64
}

var (
	defaultLimits = packLimits{objects: maxEntries, inMemory: 256 << 20, stored: 4 << 30, large: 32 << 30, commits: 256 << 20}
	// historyLimits are for the history that a writer looks back on. They are lower, because a writer can do without it.
	historyLimits = packLimits{objects: maxEntries, inMemory: 256 << 20, stored: 4 << 30, large: 1 << 30, commits: 64 << 20}
)

// packBudget counts the objects of one pack against its limits.
type packBudget struct {
	limits                 packLimits
	stored, large, commits int64
}

// charge counts an object by the size that it declares, so before any of its content is read.
func (b *packBudget) charge(kind plumbing.ObjectType, size int64) error {
	switch {
	case kind == plumbing.BlobObject && size > maxBlobSize:
		if size > b.limits.large-b.large {
			return tooLarge("%d GiB of large files", b.limits.large>>30)
		}
		b.large += size
		b.stored += largeBlobHead
	case kind == plumbing.BlobObject:
		b.stored += size
	case kind == plumbing.TreeObject:
		if size > maxTreeSize {
			return tooLarge("%d MiB of entries in one directory", maxTreeSize>>20)
		}
		b.stored += size
	case size > maxCommitSize:
		return tooLarge("%d MiB in the message of one commit", maxCommitSize>>20)
	default:
		b.commits += size
		b.stored += size
	}
	switch {
	case b.commits > b.limits.commits:
		return tooLarge("%d MiB of commit messages", b.limits.commits>>20)
	case b.stored > b.limits.stored:
		return tooLarge("%d GiB of files", b.limits.stored>>30)
	default:
		return nil
	}
}

// checkStore returns an error that wraps errStoreFull if a store holds more than the limits allow, or else checks for room.
func (l packLimits) checkStore(store *objectStore) error {
	switch objects, inMemory := store.memoryUse(); {
	case inMemory > l.inMemory:
		return errMemoryFull
	case objects > l.objects:
		return fmt.Errorf("%w, as it has more than %d objects: use a branch or a repository with less on it", errStoreFull, l.objects)
	default:
		return checkRoom(inMemory + objects*storedObjectMemory)
	}
}
