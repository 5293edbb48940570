package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"tideway.dev/tideway/internal/phrase"
)

// sshSession runs one Git service over SSH. go-git's own has no deadline for the handshake, and reads the hub's
// ssh_config and proxy settings.
type sshSession struct {
	access  Access
	service string

	conn    net.Conn
	command *ssh.Session
	stdin   io.WriteCloser
	stdout  io.Reader
	stderr  hostOutput
	// requestSent is true once a request has been sent. Without one, the service waits for a goodbye.
	requestSent bool
}

func (s *sshSession) AdvertisedReferences() (*packp.AdvRefs, error) {
	return s.AdvertisedReferencesContext(context.Background())
}

// AdvertisedReferencesContext connects, and has to be called first.
func (s *sshSession) AdvertisedReferencesContext(ctx context.Context) (_ *packp.AdvRefs, err error) {
	address := net.JoinHostPort(s.access.URL.endpoint.Host, strconv.Itoa(s.access.URL.endpoint.Port))
	config, err := s.config(address)
	if err != nil {
		return nil, err
	}
	s.conn, err = dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer s.closeOnCancel(ctx, &err)()
	if err := s.start(address, config); err != nil {
		return nil, err
	}
	refs := packp.NewAdvRefs()
	if err := refs.Decode(s.stdout); err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs) {
		return nil, s.exitError(err)
	}
	return refs, nil
}

func (s *sshSession) config(address string) (*ssh.ClientConfig, error) {
	credentials := s.access.Credentials
	// The host must be asked for a type of key that we know, or it may show another and look like an impostor.
	algorithms := credentials.KnownHosts.HostKeyAlgorithms(address)
	if len(algorithms) == 0 {
		return nil, &HostError{Message: fmt.Sprintf("known_hosts has no key for %s: add what ssh-keyscan -p %d %s prints, once you have checked it",
			knownhosts.Normalize(address), s.access.URL.endpoint.Port, s.access.URL.endpoint.Host)}
	}
	return &ssh.ClientConfig{
		User:              cmp.Or(s.access.URL.user, credentials.Username, "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(credentials.SSHKey)},
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			if credentials.KnownHosts.HostKeyCallback()(host, remote, key) != nil {
				return &HostError{Message: fmt.Sprintf("the host shows the key %s, which known_hosts does not allow: "+
					"if the host has really changed its key, update known_hosts", ssh.FingerprintSHA256(key))}
			}
			return nil
		},
	}, nil
}

func (s *sshSession) start(address string, config *ssh.ClientConfig) error {
	conn, channels, requests, err := ssh.NewClientConn(s.conn, address, config)
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return &HostError{Denied: true, Message: fmt.Sprintf("the host does not accept the key %s: add it there, with the right to push",
			ssh.FingerprintSHA256(s.access.Credentials.SSHKey.PublicKey()))}
	} else if err != nil {
		return err
	}
	s.command, err = ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return err
	}
	s.command.Stderr = &s.stderr
	s.stdin, err = s.command.StdinPipe()
	if err != nil {
		return err
	}
	s.stdout, err = s.command.StdoutPipe()
	if err != nil {
		return err
	}
	quoted := strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(s.access.URL.endpoint.Path)
	return s.command.Start(s.service + " '" + quoted + "'")
}

// closeOnCancel cuts the connection if ctx ends before the returned function is called, and then blames ctx for any error.
func (s *sshSession) closeOnCancel(ctx context.Context, err *error) func() {
	stop := context.AfterFunc(ctx, func() { _ = s.conn.Close() })
	return func() {
		stop()
		if *err != nil && ctx.Err() != nil {
			*err = ctx.Err()
		}
	}
}

var denialPattern = regexp.MustCompile(`(?i)not found|not be found|not exist|does not appear|denied|permission|read.only|authoriz|not allowed`)

// exitError returns what a service printed before it ended, or else err.
func (s *sshSession) exitError(err error) error {
	s.requestSent = true
	_ = s.stdin.Close()
	_, _ = io.Copy(io.Discard, s.stdout)
	_ = s.command.Wait()
	words := phrase.Line(decorationPattern.ReplaceAllString(string(s.stderr), " "))
	if words == "" {
		return err
	}
	return &HostError{Message: "the host says: " + words, Denied: denialPattern.MatchString(words)}
}

func (s *sshSession) UploadPack(ctx context.Context, request *packp.UploadPackRequest) (_ *packp.UploadPackResponse, err error) {
	var message bytes.Buffer
	if err := errors.Join(request.UploadRequest.Encode(&message), request.UploadHaves.Encode(&message, false),
		pktline.NewEncoder(&message).EncodeString("done\n")); err != nil {
		return nil, err
	}
	// The caller reads the pack after this returns, so ctx stays bound until it closes the response.
	release := s.closeOnCancel(ctx, &err)
	s.requestSent = true
	response := packp.NewUploadPackResponse(request)
	_, err = s.stdin.Write(message.Bytes())
	if err == nil {
		err = response.Decode(releasingReader{Reader: s.stdout, release: release})
	}
	if err != nil {
		release()
		return nil, err
	}
	return response, nil
}

type releasingReader struct {
	io.Reader
	release func()
}

func (r releasingReader) Close() error {
	r.release()
	return nil
}

func (s *sshSession) ReceivePack(ctx context.Context, request *packp.ReferenceUpdateRequest) (_ *packp.ReportStatus, err error) {
	defer s.closeOnCancel(ctx, &err)()
	s.requestSent = true
	if err := errors.Join(request.Encode(s.stdin), s.stdin.Close()); err != nil {
		return nil, s.exitError(err)
	}
	answer := s.stdout
	if request.Capabilities.Supports(capability.Sideband64k) {
		demuxer := sideband.NewDemuxer(sideband.Sideband64k, answer)
		demuxer.Progress, answer = request.Progress, demuxer
	}
	report := packp.NewReportStatus()
	if err := report.Decode(answer); err != nil {
		return nil, s.exitError(err)
	}
	// Hooks that run after the report must not be cut off.
	_, _ = io.Copy(io.Discard, s.stdout)
	return report, nil
}

func (s *sshSession) Close() error {
	if s.conn == nil {
		return nil
	}
	if s.stdin != nil && !s.requestSent {
		_, _ = s.stdin.Write(pktline.FlushPkt)
	}
	return s.conn.Close()
}

var (
	_ transport.UploadPackSession  = (*sshSession)(nil)
	_ transport.ReceivePackSession = (*sshSession)(nil)
)
