package git

import (
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// Upstream is what a checkout knows of the remote's branch that its own branch tracks.
type Upstream struct {
	// Remote is a name such as origin, and Branch is the name of the branch there.
	Remote, Branch string
	// Tip is the commit that the branch had when it was last fetched, and FetchedAt is when that was.
	Tip       ID
	FetchedAt time.Time
}

// Upstream returns the upstream of the checked-out branch, and false if there is none. It asks no host.
func (l Location) Upstream() (Upstream, bool) {
	repository, err := l.open()
	if err != nil {
		return Upstream{}, false
	}
	head, err := repository.Head()
	if err != nil {
		return Upstream{}, false
	}
	branch, err := repository.Branch(head.Name().Short())
	if err != nil {
		return Upstream{}, false
	}
	upstream := Upstream{Remote: branch.Remote, Branch: branch.Merge.Short()}
	tracking, err := repository.Reference(plumbing.NewRemoteReferenceName(upstream.Remote, upstream.Branch), true)
	if err != nil {
		return Upstream{}, false
	}
	upstream.Tip = tracking.Hash()

	storage, onDisk := repository.Storer.(*filesystem.Storage)
	if !onDisk {
		return upstream, true
	}
	// A fetch writes FETCH_HEAD, a push writes the tracking ref, and a clone writes the remote's HEAD or its log.
	remoteHead := plumbing.NewRemoteHEADReferenceName(upstream.Remote).String()
	for _, name := range []string{"FETCH_HEAD", tracking.Name().String(), remoteHead, "logs/" + remoteHead} {
		if info, err := storage.Filesystem().Stat(name); err == nil && info.ModTime().After(upstream.FetchedAt) {
			upstream.FetchedAt = info.ModTime()
		}
	}
	return upstream, true
}
