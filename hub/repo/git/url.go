package git

import (
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"strconv"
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

var scpForm = regexp.MustCompile(`^(?:([^@:/]+)@)?([^@:/]{2,}):([^:@]+)$`)

// ParseURL accepts network URLs only: given a local path, go-git would run programs on the hub.
func ParseURL(raw string) (URL, error) {
	errSyntax := errors.New("the URL must look like https://host/path, ssh://user@host/path or user@host:path")
	u, err := url.Parse(raw)
	scp := scpForm.FindStringSubmatch(raw)
	if scp != nil && !strings.Contains(raw, "://") {
		u, err = &url.URL{Scheme: "ssh", User: url.User(scp[1]), Host: scp[2], Path: scp[3]}, nil
	} else {
		scp = nil
	}
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == 0 || strings.HasPrefix(u.Path, "-") {
		return URL{}, errSyntax
	}
	if _, ok := u.User.Password(); ok {
		return URL{}, errors.New("the URL must not hold a password")
	}
	// A user name can be a token, so it is kept apart from all that is shown.
	parsed := URL{user: u.User.Username()}
	u.User, u.Path, u.RawPath = nil, strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	parsed.display = u.String()
	parsed.endpoint = transport.Endpoint{Protocol: u.Scheme, Host: u.Hostname(), Port: defaultPorts[u.Scheme], Path: u.EscapedPath()}
	switch {
	case scp != nil:
		parsed.display, parsed.endpoint.Path = u.Host+":"+u.Path, u.Path
	case parsed.IsSSH():
		// As in Git, ssh://host/~user/path is relative to a home directory.
		parsed.endpoint.Path = u.Path
		if strings.HasPrefix(u.Path, "/~") {
			parsed.endpoint.Path = u.Path[1:]
		}
	case strings.Contains(u.Hostname(), ":"):
		parsed.endpoint.Host = "[" + u.Hostname() + "]"
	}

	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if u.Port() != "" {
		parsed.endpoint.Port, err = strconv.Atoi(u.Port())
		if err != nil {
			return URL{}, errSyntax
		}
		if parsed.endpoint.Port != defaultPorts[u.Scheme] {
			host = net.JoinHostPort(host, u.Port())
		}
	}
	parsed.repository = host + strings.TrimSuffix(strings.ToLower(path.Clean("/"+u.Path)), ".git")
	return parsed, nil
}

var defaultPorts = map[string]int{"http": 80, "https": 443, "ssh": 22}

// IsSSH reports whether the repository is reached over SSH.
func (u URL) IsSSH() bool { return u.endpoint.Protocol == "ssh" }

// Host is the name of the repository's host.
func (u URL) Host() string { return u.endpoint.Host }

// Repository is the same for every spelling of one repository's URL.
// It ignores case, as the big hosts do.
func (u URL) Repository() string { return u.repository }

// String is safe to show.
func (u URL) String() string { return u.display }

// CommitPage returns where the big hosts, and those that follow them, show a commit. A host that is reached over SSH
// is taken to serve its pages over HTTPS.
func (u URL) CommitPage(id ID) string {
	page := url.URL{Scheme: "https", Host: u.Host(), Path: path.Join("/", u.endpoint.Path)}
	if parsed, err := url.Parse(u.display); !u.IsSSH() && err == nil {
		page = url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	}
	section := "/commit/"
	switch parts := strings.Split(page.Path, "/"); {
	case page.Host == "ssh.dev.azure.com" && len(parts) == 5:
		page.Host, page.Path = "dev.azure.com", path.Join("/", parts[2], parts[3], "_git", parts[4])
	case page.Host == "ssh.github.com" || page.Host == "altssh.gitlab.com":
		_, page.Host, _ = strings.Cut(page.Host, ".")
	case page.Host == "bitbucket.org":
		section = "/commits/"
	}
	page.Path = strings.TrimSuffix(page.Path, ".git") + section + id.String()
	return page.String()
}
