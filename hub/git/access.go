package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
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

func (a Access) openPush(ctx context.Context) (transport.ReceivePackSession, *packp.AdvRefs, error) {
	// go-git rewrites the endpoint on a redirect, so each session gets a copy.
	endpoint := a.URL.endpoint
	session, err := httpTransport().NewReceivePackSession(&endpoint, a.httpAuth())
	if err != nil {
		return nil, nil, a.explain("push to", err)
	}
	refs, err := listRefs(ctx, session)
	if err != nil {
		return nil, nil, a.explain("push to", err)
	}
	return session, refs, nil
}

func (a Access) openFetch(ctx context.Context) (transport.UploadPackSession, *packp.AdvRefs, error) {
	endpoint := a.URL.endpoint
	session, err := httpTransport().NewUploadPackSession(&endpoint, a.httpAuth())
	if err != nil {
		return nil, nil, a.explain("fetch from", err)
	}
	refs, err := listRefs(ctx, session)
	if err != nil {
		return nil, nil, a.explain("fetch from", err)
	}
	return session, refs, nil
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

func (a Access) httpAuth() transport.AuthMethod {
	switch c := a.Credentials; {
	case c.BearerToken != "":
		return &githttp.TokenAuth{Token: c.BearerToken}
	case c.Password != "":
		// Hosts that take a token as the password accept any user name, but not none.
		return &githttp.BasicAuth{Username: cmp.Or(c.Username, a.URL.user, "git"), Password: c.Password}
	default:
		return nil
	}
}
