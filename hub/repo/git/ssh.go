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

// sshSession runs git-upload-pack or git-receive-pack over SSH. go-git's SSH transport is not used, because it has no
// deadline for the handshake, and because it reads the hub's ssh_config and proxy settings.
type sshSession struct {
	access  RepoAccess
	service string

	conn    net.Conn
	command *ssh.Session
	stdin   io.WriteCloser
	stdout  io.Reader
	stderr  hostOutput
	// requestSent is true once a request has been sent. Until then, the service expects a flush packet before Close.
	requestSent bool
}

func (s *sshSession) AdvertisedReferences() (*packp.AdvRefs, error) {
	return s.AdvertisedReferencesContext(context.Background())
}

// AdvertisedReferencesContext connects to the host and lists its refs. It has to be called before any request.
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

// config returns an SSH configuration that offers only the GitProvider's key, and trusts only its known_hosts.
func (s *sshSession) config(address string) (*ssh.ClientConfig, error) {
	credentials := s.access.Credentials
	// Ask only for the key types that known_hosts has for this host. Otherwise a genuine host may present a key of
	// another type, and fail the check.
	algorithms := credentials.KnownHosts.HostKeyAlgorithms(address)
	if len(algorithms) == 0 {
		return nil, &HostError{Message: fmt.Sprintf(
			"known_hosts has no key for %s: add what ssh-keyscan -p %d %s prints, once you have checked it",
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

// start makes the SSH handshake on s.conn, and starts the Git service for the repository.
func (s *sshSession) start(address string, config *ssh.ClientConfig) error {
	conn, channels, requests, err := ssh.NewClientConn(s.conn, address, config)
	// x/crypto/ssh has no typed error for a client whose key is not accepted, so this has to match the text.
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return &HostError{Denied: true, Message: fmt.Sprintf("the host does not accept the key %s: add it there, with the right to push",
			ssh.FingerprintSHA256(s.access.Credentials.SSHKey.PublicKey()))}
	}
	if err != nil {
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
	// The host may pass the command to a shell, so quote the path as Git does.
	quoted := strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(s.access.URL.endpoint.Path)
	return s.command.Start(s.service + " '" + quoted + "'")
}

// closeOnCancel closes the connection if ctx ends before the returned function is called. If ctx has ended, that function
// also replaces *err with ctx's error, which says more than "use of closed connection".
func (s *sshSession) closeOnCancel(ctx context.Context, err *error) func() {
	stop := context.AfterFunc(ctx, func() { _ = s.conn.Close() })
	return func() {
		stop()
		if *err != nil && ctx.Err() != nil {
			*err = ctx.Err()
		}
	}
}

// denialPattern matches the ways in which hosts say that a key has no access to a repository. Over SSH, a host gives
// no error code for this, only the text on stderr.
var denialPattern = regexp.MustCompile(`(?i)not found|not be found|not exist|does not appear|denied|permission|read.only|authoriz|not allowed`)

// exitError waits for a failed service to exit, and returns what the service has printed to stderr as a HostError.
// If the service has printed nothing, exitError returns err.
func (s *sshSession) exitError(err error) error {
	s.requestSent = true
	_ = s.stdin.Close()
	_, _ = io.Copy(io.Discard, s.stdout)
	_ = s.command.Wait()
	output := phrase.Line(decorationPattern.ReplaceAllString(string(s.stderr), " "))
	if output == "" {
		return err
	}
	return &HostError{Message: "the host says: " + output, Denied: denialPattern.MatchString(output)}
}

func (s *sshSession) UploadPack(ctx context.Context, request *packp.UploadPackRequest) (_ *packp.UploadPackResponse, err error) {
	var message bytes.Buffer
	err = errors.Join(
		request.UploadRequest.Encode(&message),
		request.UploadHaves.Encode(&message, false),
		pktline.NewEncoder(&message).EncodeString("done\n"),
	)
	if err != nil {
		return nil, err
	}
	// The caller reads the pack after UploadPack returns, so keep watching ctx until the caller closes the response.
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

// releasingReader is an io.ReadCloser whose Close calls release, and leaves the underlying reader open.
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
	encodeErr := request.Encode(s.stdin)
	closeErr := s.stdin.Close()
	if err := errors.Join(encodeErr, closeErr); err != nil {
		return nil, s.exitError(err)
	}
	answer := s.stdout
	if request.Capabilities.Supports(capability.Sideband64k) {
		demuxer := sideband.NewDemuxer(sideband.Sideband64k, answer)
		demuxer.Progress = request.Progress
		answer = demuxer
	}
	report := packp.NewReportStatus()
	if err := report.Decode(answer); err != nil {
		return nil, s.exitError(err)
	}
	// The host runs its post-receive hooks after the report. Read to the end, so that closing the connection does not kill them.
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
