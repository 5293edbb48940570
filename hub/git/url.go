package git

import (
	"errors"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// URL locates a repository. It holds no password.
type URL struct {
	endpoint   transport.Endpoint
	user       string
	display    string
	repository string
}

// ParseURL accepts network URLs only: given a local path, go-git would run programs on the hub.
func ParseURL(raw string) (URL, error) {
	errSyntax := errors.New("the URL must look like https://host/path")
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return URL{}, errSyntax
	}
	if _, ok := u.User.Password(); ok {
		return URL{}, errors.New("the URL must not hold a password")
	}
	// A user name can be a token, so it is kept apart from all that is shown.
	user := u.User.Username()
	u.User, u.Path, u.RawPath = nil, strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	endpoint, err := transport.NewEndpoint(u.String())
	if err != nil {
		return URL{}, errSyntax
	}
	endpoint.Path = u.EscapedPath()

	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if port := u.Port(); port != "" && port != defaultPorts[u.Scheme] {
		host = net.JoinHostPort(host, port)
	}
	name := strings.TrimSuffix(strings.ToLower(path.Clean("/"+u.Path)), ".git")
	return URL{endpoint: *endpoint, user: user, display: u.String(), repository: host + name}, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Repository is the same for every spelling of one repository's URL.
// It ignores case, as the big hosts do.
func (u URL) Repository() string { return u.repository }

// String is safe to show.
func (u URL) String() string { return u.display }
