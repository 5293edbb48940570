// Package module resolves and downloads CUE modules: from an OCI registry, a CUE registry, a Flux source's artifact or a local
// folder.
//
// Every download is verified against the digest by which it was requested. The package unpacks nothing and caches nothing.
package module

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/opencontainers/go-digest"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/problem"
)

const (
	// MaxSize is the largest size of a module's compressed archive, in bytes.
	MaxSize = 32 << 20
	// fetchTimeout bounds the resolving of one reference, and separately each download.
	fetchTimeout = 2 * time.Minute
)

// Module is one resolved version of a module. Its files are not fetched until Download is called.
type Module struct {
	// Origin is the module's URL, CUE module path or folder, without a version.
	Origin string
	// Version is the tag or revision that users see. It is empty for a reference that has only a digest.
	Version string
	// ModuleVersion is what the module receives as its moduleVersion tag.
	ModuleVersion string
	// Digest identifies the content: it is the digest of an OCI manifest, or of an archive.
	Digest string
	// Download fetches the module's archive, and verifies it.
	Download func(context.Context) (cue.ModuleArchive, error)
}

var errTooLarge = problem.New(v1alpha1.LimitExceededReason,
	"the module's archive is larger than %d MiB: leave out what it does not need", MaxSize>>20)

// readVerified reads at most limit bytes of content, and checks them against the digest by which they were requested. It
// trusts none of the server's headers.
func readVerified(content io.Reader, limit int64, want digest.Digest) ([]byte, error) {
	if want.Validate() != nil {
		return nil, problem.New(v1alpha1.DigestMismatchReason, "the digest %.100q cannot be checked: use sha256, sha384 or sha512", want)
	}
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	// The registry client checks the digest too, and reports a mismatch as an untyped read error at the end of the content.
	// So only the errors that are typical of a broken transfer are returned here. Any other error is left to the digest check.
	_, isNetworkErr := errors.AsType[net.Error](err)
	interrupted := isNetworkErr || errors.Is(err, io.ErrUnexpectedEOF) || (err != nil && len(data) == 0)
	switch {
	case int64(len(data)) > limit:
		return nil, errTooLarge
	case interrupted:
		return nil, err
	case want.Algorithm().FromBytes(data) != want:
		return nil, problem.New(v1alpha1.DigestMismatchReason,
			"what was sent for %s has another digest: check the server, and the network between it and the hub", want)
	}
	return data, nil
}
