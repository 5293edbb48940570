// Package module finds modules and brings them in: from an OCI registry, a CUE registry, an artifact of Flux or a folder.
// Every byte is checked against the digest that it was asked for by, and nothing is unpacked or kept here.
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
	// MaxSize bounds a module as it is sent.
	MaxSize = 32 << 20
	// fetchTimeout bounds one resolution, or one download.
	fetchTimeout = 2 * time.Minute
)

// Module is one version of a module, which has not been downloaded yet.
type Module struct {
	// Origin is where it is, without a version.
	Origin string
	// Version is the one for people, and may be empty. ModuleVersion is what the module is told.
	Version, ModuleVersion string
	Digest                 string
	Download               func(context.Context) (cue.ModuleArchive, error)
}

var errTooLarge = problem.New(v1alpha1.LimitExceededReason, "the module's archive is larger than %d MiB: leave out what it does not need", MaxSize>>20)

// readVerified trusts no header of the server: only the digest that the content was asked for by.
func readVerified(content io.Reader, limit int64, want digest.Digest) ([]byte, error) {
	if want.Validate() != nil {
		return nil, problem.New(v1alpha1.DigestMismatchReason, "the digest %.100q cannot be checked: use sha256, sha384 or sha512", want)
	}
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	// A registry's client fails at the end of content that has another digest, which is no fault of the connection.
	_, cut := errors.AsType[net.Error](err)
	switch {
	case int64(len(data)) > limit:
		return nil, errTooLarge
	case cut || err != nil && len(data) == 0 || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case want.Algorithm().FromBytes(data) != want:
		return nil, problem.New(v1alpha1.DigestMismatchReason, "what was sent for %s has another digest: check the server, and the network between it and the hub", want)
	}
	return data, nil
}
