package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	// maxDepthFromTip is how far a HistoryFetcher goes back on a host that serves only the tips of branches. Such a host
	// has to send every commit on the way at once.
	maxDepthFromTip = 1 << 17
	// progressTimeout is how long a download of history may take for each progressStep. It ends the downloads from a host
	// that sends just enough to keep the connection from stalling.
	progressTimeout = 2 * time.Minute
	// maxHistoryInMemory bounds what a HistoryFetcher keeps in memory when the disk is full.
	maxHistoryInMemory = 64 << 20
)

var (
	errTooSlow = errors.New("the host sends too slowly")
	// refusalPattern matches the ways in which Git and JGit refuse a wanted commit. go-git passes on only the text.
	refusalPattern = regexp.MustCompile(`not our ref|unadvertised object|want [0-9a-f]+ not valid`)
)

// download fetches depth commits from want on, or from the tip on if want is zero. It fails with ErrNotOffered if the
// host may send the commit only as a part of the tip's history.
func (f *HistoryFetcher) download(ctx context.Context, access RepoAccess, want ID, depth int) error {
	hadBase := !f.base.IsZero()
	err := f.downloadOnce(ctx, access, want, depth)
	// Some hosts cannot work out which objects a shallow clone lacks, and the store may be damaged or full.
	// A download that fails for such a reason has emptied the store.
	isEmptied := hadBase && f.base.IsZero()
	isHopeless := ctx.Err() != nil || isFinal(err) && !errors.Is(err, errStoreFull) || errors.Is(err, errTooSlow) || AsHostError(err).RetryAfter > 0
	if isEmptied && !isHopeless {
		return f.downloadOnce(ctx, access, want, depth)
	}
	return err
}

func (f *HistoryFetcher) downloadOnce(ctx context.Context, access RepoAccess, want ID, depth int) error {
	session, refs, err := access.listForFetch(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	tip := refs.References[f.branch.String()]
	want = cmp.Or(want, tip)
	offersAny := refs.Capabilities.Supports(capability.AllowReachableSHA1InWant)
	switch {
	case tip.IsZero():
		return errors.New("the branch has been deleted")
	// Over HTTP, Git sends any commit that a ref leads to, since the refs may have moved between two requests.
	case want != tip && !offersAny && access.URL.IsSSH():
		return ErrNotOffered
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(progressTimeout, func() { cancel(errTooSlow) })
	defer watchdog.Stop()
	request := fetchRequest{
		want: want, depth: depth, have: f.base, shallow: []ID{f.base}, limits: defaultLimits,
		progress: func() { watchdog.Reset(progressTimeout) },
	}
	request.limits.stored, request.limits.inMemory = f.maxBytes, maxHistoryInMemory
	if commit, err := readLogCommit(f.store, f.base); err == nil && f.store.hasLargeBlobs() {
		// With large files in the store, the pack is not a thin one. Git then leaves out the files of a commit only if a
		// child of that commit is sent, but those of a tree always.
		request.have = commit.tree
	}
	sizeBefore := f.store.totalSize()
	err = request.download(ctx, f.store.objectStore, session, refs.Capabilities)
	isRefused := err != nil && want != tip && refusalPattern.MatchString(err.Error())
	switch {
	case isRefused && offersAny:
		return notOnBranch(want)
	case isRefused:
		return ErrNotOffered
	case err != nil:
		err = cmp.Or(context.Cause(ctx), f.store.check(err))
	case f.store.totalSize() > f.maxBytes:
		err = errTooLarge
	}
	if err != nil {
		// The store may now have commits without their files.
		f.reset()
		return err
	}
	f.bytesPerCommit = (f.store.totalSize() - sizeBefore) / int64(depth)
	if f.base.IsZero() {
		f.liveSize = f.store.totalSize()
	}
	f.base, f.hasHistory = want, true
	return nil
}

// downloadFromTip fetches more and more of the branch until it has a Window that the host has refused to send alone.
func (f *HistoryFetcher) downloadFromTip(ctx context.Context, access RepoAccess, from ID, depth int) error {
	for total := 2 * depth; total < 2*maxDepthFromTip; total *= 2 {
		total = min(total, maxDepthFromTip)
		err := f.download(ctx, access, ID{}, total)
		if errors.Is(err, errTooLarge) && !errors.Is(err, errMemoryFull) {
			// A shallower Window would need the same commits above it.
			return ErrNotOffered
		}
		if err != nil {
			return err
		}
		if _, isWhole := f.window(from, depth); isWhole || f.store.damaged.Load() {
			return nil
		}
		if all, _ := f.window(f.base, total); !all.isShallow() {
			return notOnBranch(from)
		}
	}
	return ErrNotOffered
}

func notOnBranch(id ID) error { return fmt.Errorf("the commit %s is no longer on the branch", id) }
