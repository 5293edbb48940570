package git

import (
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// progressStep is how many bytes of a download count as progress.
const progressStep = 256 << 10

// fetchRequest asks a host for the commit want, with depth commits of history.
type fetchRequest struct {
	want  ID
	depth int
	// have is a commit that the store already has, or zero. The host leaves out the objects of that commit.
	have ID
	// shallow holds the commits at which the stored history of have ends.
	shallow []ID
	// omitLarge has the host leave out the blobs that are larger than maxBlobSize. The host must offer filters.
	omitLarge bool
	// progress, if it is set, is called after every progressStep bytes.
	progress func()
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
	if f.omitLarge {
		if err := request.Capabilities.Set(capability.Filter); err != nil {
			return err
		}
		request.Filter = packp.FilterBlobLimit(maxBlobSize+1, packp.BlobLimitPrefixNone)
	}
	if to.hasLargeBlobs() {
		// A thin pack may have a delta against any blob of have, but the store lacks the content of the large ones.
		request.Capabilities.Delete(capability.ThinPack)
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()

	var pack io.Reader = response
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		pack = sideband.NewDemuxer(sideband.Sideband64k, pack)
	case request.Capabilities.Supports(capability.Sideband):
		pack = sideband.NewDemuxer(sideband.Sideband, pack)
	}
	if f.progress != nil {
		pack = &progressReader{Reader: pack, progress: f.progress}
	}
	return unpack(ctx, pack, to)
}

// progressReader calls progress after every progressStep bytes.
type progressReader struct {
	io.Reader
	progress   func()
	unreported int
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.unreported += n
	if r.unreported >= progressStep {
		r.unreported = 0
		r.progress()
	}
	return n, err
}
