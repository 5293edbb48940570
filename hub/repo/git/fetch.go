package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// progressStep is how many bytes of a download usually count as progress.
const progressStep = 256 << 10

var (
	// errDownloadTooLong and errDownloadStalled are added to the error of a download that has run out of time.
	errDownloadTooLong = errors.New("the download has taken too long")
	errDownloadStalled = errors.New("the download has stalled")
)

// isFinal reports whether asking the host for more than a failed download has asked for can only fail in the same way.
func isFinal(err error) bool {
	isOutOfSpace := errors.Is(err, errTooLarge) || errors.Is(err, errBaseNotSpooled) || errors.Is(err, ErrHubIsFull)
	isOutOfTime := errors.Is(err, errDownloadTooLong) || errors.Is(err, errDownloadStalled)
	return isOutOfSpace || isOutOfTime
}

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
	// limits stands for defaultLimits if it is zero.
	limits packLimits
	// progress, if it is set, is called after every progressBytes bytes of the answer. Zero stands for progressStep.
	progress      func()
	progressBytes int
}

// download sends the request, and puts the objects of the answer into a store. offered holds the host's capabilities.
// A host that does not offer shallow fetches sends the whole history.
func (f fetchRequest) download(ctx context.Context, to *objectStore, session transport.UploadPackSession, offered *capability.List) error {
	request, err := f.encode(offered, !to.hasLargeBlobs())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, transferTimeout, errDownloadTooLong)
	defer cancel()
	answer := &progressReader{progress: f.progress, step: cmp.Or(f.progressBytes, progressStep), lastRead: time.Now()}
	response, err := session.UploadPack(ctx, request)
	if err == nil {
		defer response.Close()
		answer.Reader = response
		err = unpack(ctx, packOf(answer, request.Capabilities), to, cmp.Or(f.limits, defaultLimits))
	}

	// The transports' errors do not tell a timeout: over SSH, it looks like the end of the answer.
	switch {
	case err == nil || isFinal(err):
		return err
	case errors.Is(context.Cause(ctx), errDownloadTooLong):
		return fmt.Errorf("%w: %w", errDownloadTooLong, ctx.Err())
	case time.Since(answer.lastRead) > stallTimeout*3/4:
		return fmt.Errorf("%w: %w", errDownloadStalled, err)
	default:
		return err
	}
}

// encode returns the request in go-git's form. mayBeThin allows deltas against any blob of have, which needs a store
// that has the whole content of all its blobs.
func (f fetchRequest) encode(offered *capability.List, mayBeThin bool) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequestFromCapabilities(offered)
	request.Wants = []ID{f.want}
	if offered.Supports(capability.Shallow) {
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
		request.Depth = packp.DepthCommits(f.depth)
		if !f.have.IsZero() {
			request.Shallows = f.shallow
			request.Haves = []ID{f.have}
		}
	}
	if f.omitLarge {
		if err := request.Capabilities.Set(capability.Filter); err != nil {
			return nil, err
		}
		request.Filter = packp.FilterBlobLimit(maxBlobSize+1, packp.BlobLimitPrefixNone)
	}
	if !mayBeThin {
		request.Capabilities.Delete(capability.ThinPack)
	}
	return request, nil
}

// packOf returns the pack in a host's answer, without the host's messages.
func packOf(answer io.Reader, requested *capability.List) io.Reader {
	switch {
	case requested.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, answer)
	case requested.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, answer)
	default:
		return answer
	}
}

// progressReader notes when it last got data, and calls progress after every step bytes. progress may be nil.
type progressReader struct {
	io.Reader
	progress         func()
	step, unreported int
	lastRead         time.Time
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.lastRead = time.Now()
	}
	r.unreported += n
	if r.unreported >= r.step && r.progress != nil {
		r.unreported = 0
		r.progress()
	}
	return n, err
}
