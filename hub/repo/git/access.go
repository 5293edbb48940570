package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

const (
	// listTimeout bounds connecting and listing the refs, and transferTimeout a whole fetch or push.
	listTimeout     = 20 * time.Second
	transferTimeout = 10 * time.Minute
	// stallTimeout bounds the silence on a connection.
	stallTimeout = time.Minute
)

func init() {
	// go-git hides thin packs and multi_ack from what a host offers. Fetches need both, and ask for them themselves.
	transport.UnsupportedCapabilities = nil
}

// Credentials are what a Git host is shown. The zero value is anonymous.
type Credentials struct {
	Username, Password string
	BearerToken        string
	// HTTP makes the requests. If it is nil, a client with the system's CAs does.
	HTTP *http.Client

	SSHKey     ssh.Signer
	KnownHosts *knownhosts.HostKeyDB
}

// secrets returns what must not appear in a message. Replacing a very short one would only garble it.
func (c Credentials) secrets() []string {
	basic := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
	return slices.DeleteFunc([]string{basic, c.Password, c.BearerToken}, func(s string) bool { return len(s) < 6 })
}

// Access is a repository and the credentials for it.
type Access struct {
	URL         URL
	Credentials Credentials
	// Signer signs the commits, if it is set.
	Signer ssh.Signer
}

// Check proves that the credentials may read and push, without doing either.
func (a Access) Check(ctx context.Context) error {
	push, _, err := a.openPush(ctx)
	if err != nil {
		return err
	}
	_ = push.Close()
	fetch, _, err := a.openFetch(ctx)
	if err != nil {
		return err
	}
	_ = fetch.Close()
	return nil
}

// Refs returns the commit of each ref, and fetches nothing. An annotated tag stands for what it points to.
func (a Access) Refs(ctx context.Context) (map[string]string, error) {
	session, listed, err := a.listForFetch(ctx)
	if err != nil {
		return nil, a.describeError("list the refs of", err)
	}
	_ = session.Close()
	refs := make(map[string]string, len(listed.References))
	for name, id := range listed.References {
		refs[name] = cmp.Or(listed.Peeled[name], id).String()
	}
	return refs, nil
}

func (a Access) openPush(ctx context.Context) (session transport.ReceivePackSession, refs *packp.AdvRefs, err error) {
	// go-git rewrites the endpoint on a redirect, so each session gets a copy.
	if endpoint := a.URL.endpoint; a.URL.IsSSH() {
		session = &sshSession{access: a, service: transport.ReceivePackServiceName}
	} else {
		session, err = a.httpTransport().NewReceivePackSession(&endpoint, a.httpAuth())
	}
	if err == nil {
		refs, err = listRefs(ctx, session)
	}
	if err != nil {
		return nil, nil, a.describeError("push to", err)
	}
	return session, refs, nil
}

func (a Access) openFetch(ctx context.Context) (transport.UploadPackSession, *packp.AdvRefs, error) {
	session, refs, err := a.listForFetch(ctx)
	if err != nil {
		return nil, nil, a.describeError("fetch from", err)
	}
	return session, refs, nil
}

func (a Access) listForFetch(ctx context.Context) (session transport.UploadPackSession, refs *packp.AdvRefs, err error) {
	if endpoint := a.URL.endpoint; a.URL.IsSSH() {
		session = &sshSession{access: a, service: transport.UploadPackServiceName}
	} else {
		session, err = a.httpTransport().NewUploadPackSession(&endpoint, a.httpAuth())
	}
	if err == nil {
		refs, err = listRefs(ctx, session)
	}
	return session, refs, err
}

// listRefs closes the session if it fails.
func listRefs(ctx context.Context, session transport.Session) (*packp.AdvRefs, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	refs, err := session.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return packp.NewAdvRefs(), nil
	}
	if err != nil {
		_ = session.Close()
	}
	return refs, err
}
