package module

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"tideway.dev/tideway/internal/phrase"
)

// connectionFailure describes an error of the network or of TLS. It returns "" for any other error, because net/http quotes a
// response that it cannot parse, in many errors that have no type of their own.
func connectionFailure(err error) string {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return phrase.Cause(operation)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return phrase.Cause(certificate)
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return phrase.Cause(context.DeadlineExceeded)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the server has closed the connection"
	}
	return ""
}
