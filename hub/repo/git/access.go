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
	// listTimeout bounds connecting to a host and listing its refs.
	listTimeout = 20 * time.Second
	// transferTimeout bounds a whole fetch or push.
	transferTimeout = 10 * time.Minute
	// stallTimeout is how long a connection may carry no data.
	stallTimeout = time.Minute
)

func init() {
	// By default, go-git removes thin-pack and multi_ack from the capabilities that a host offers. Fetches need both:
	// a thin pack keeps an incremental fetch small, and Azure DevOps refuses a fetch without multi_ack.
	transport.UnsupportedCapabilities = nil
}

// Credentials authenticate the hub to a Git host, and the host to the hub. The zero value is anonymous.
type Credentials struct {
	Username, Password string
	BearerToken        string
	// HTTP is a client with a custom CA or a client certificate. If it is nil, a client that trusts the system's CAs is used.
	HTTP *http.Client

	SSHKey     ssh.Signer
	KnownHosts *knownhosts.HostKeyDB
}

// secrets returns the strings that must be masked in a message. It leaves out very short ones, because masking those
// would garble ordinary words.
func (c Credentials) secrets() []string {
	basic := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
	return slices.DeleteFunc([]string{basic, c.Password, c.BearerToken}, func(s string) bool { return len(s) < 6 })
}

// RepoAccess is the URL of a repository together with the credentials for that repository.
type RepoAccess struct {
	URL         URL
	Credentials Credentials
	// Signer signs the commits. It is nil if commits are not signed.
	Signer ssh.Signer
}

// Check tests that the host lets the credentials push and fetch. It only lists the refs through both services,
// and transfers no objects.
func (a RepoAccess) Check(ctx context.Context) error {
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

// Refs returns the commit ID of each ref, without fetching objects. For an annotated tag, that is the tagged commit.
func (a RepoAccess) Refs(ctx context.Context) (map[string]string, error) {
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

// openPush opens a receive-pack session and lists the refs. The caller closes the session.
func (a RepoAccess) openPush(ctx context.Context) (session transport.ReceivePackSession, refs *packp.AdvRefs, err error) {
	// go-git rewrites the endpoint on a redirect, so each session gets a copy.
	endpoint := a.URL.endpoint
	if a.URL.IsSSH() {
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

// openFetch opens an upload-pack session and lists the refs. The caller closes the session.
func (a RepoAccess) openFetch(ctx context.Context) (transport.UploadPackSession, *packp.AdvRefs, error) {
	session, refs, err := a.listForFetch(ctx)
	if err != nil {
		return nil, nil, a.describeError("fetch from", err)
	}
	return session, refs, nil
}

// listForFetch is like openFetch, but leaves it to the caller to pass an error through describeError.
func (a RepoAccess) listForFetch(ctx context.Context) (session transport.UploadPackSession, refs *packp.AdvRefs, err error) {
	// go-git rewrites the endpoint on a redirect, so each session gets a copy.
	endpoint := a.URL.endpoint
	if a.URL.IsSSH() {
		session = &sshSession{access: a, service: transport.UploadPackServiceName}
	} else {
		session, err = a.httpTransport().NewUploadPackSession(&endpoint, a.httpAuth())
	}
	if err == nil {
		refs, err = listRefs(ctx, session)
	}
	return session, refs, err
}

// listRefs returns the refs that a host advertises, which are none for an empty repository. On an error, it closes the session.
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
