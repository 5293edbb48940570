package git

import (
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// maxFetchBytes bounds the download of one fetch, so that a huge repository cannot exhaust the hub.
const maxFetchBytes = 1 << 30

var errTooLarge = errors.New("the tip of the branch is larger than 1 GiB: use a branch or a repository with less on it")

// fetchRequest asks a host for the commit want, with depth commits of history.
type fetchRequest struct {
	want  ID
	depth int
	// have is a commit that the store already has, or zero. The host leaves out the objects of that commit.
	have ID
	// shallow holds the commits at which the stored history of have ends.
	shallow []ID
}

// download sends the request, and puts the objects of the answer into a store. offered holds the host's capabilities.
// A host that does not offer shallow fetches sends the whole history.
func (f fetchRequest) download(ctx context.Context, to *objectStore, session transport.UploadPackSession, offered *capability.List) error {
	request := packp.NewUploadPackRequestFromCapabilities(offered)
	request.Wants = []ID{f.want}
	if offered.Supports(capability.Shallow) {
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
		request.Depth = packp.DepthCommits(f.depth)
		if !f.have.IsZero() {
			request.Shallows = f.shallow
			request.Haves = []ID{f.have}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()

	limited := &io.LimitedReader{R: response, N: maxFetchBytes}
	var pack io.Reader = limited
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		pack = sideband.NewDemuxer(sideband.Sideband64k, pack)
	case request.Capabilities.Supports(capability.Sideband):
		pack = sideband.NewDemuxer(sideband.Sideband, pack)
	}
	parser, err := packfile.NewParserWithStorage(packfile.NewScanner(pack), packSink{store: to})
	if err == nil {
		_, err = parser.Parse()
	}
	if limited.N <= 0 {
		return errTooLarge
	}
	return err
}
