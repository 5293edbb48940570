package git

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// URL is the parsed address of a remote repository. It holds no password.
type URL struct {
	endpoint transport.Endpoint
	// user is kept apart from the other fields, which are shown to users, because a user name can be a token.
	user       string
	display    string
	repository string
}

// scpForm matches Git's scp-like syntax, [user@]host:path. A host of one letter would be a Windows drive.
var scpForm = regexp.MustCompile(`^(?:([^@:/]+)@)?([^@:/]{2,}):([^:@]+)$`)

// ParseURL parses an HTTP, HTTPS or SSH address. It refuses local paths, for which go-git would run programs on the hub.
// No error quotes the address, which may hold a password.
func ParseURL(raw string) (URL, error) {
	errSyntax := errors.New("the URL must look like https://host/path, ssh://user@host/path or user@host:path")
	var u *url.URL
	var err error
	scp := scpForm.FindStringSubmatch(raw)
	isSCP := scp != nil && !strings.Contains(raw, "://")
	if isSCP {
		u = &url.URL{Scheme: "ssh", User: url.User(scp[1]), Host: scp[2], Path: scp[3]}
	} else {
		u, err = url.Parse(raw)
	}
	// An SSH host would take a path that starts with a dash for an option.
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == 0 || strings.HasPrefix(u.Path, "-") {
		return URL{}, errSyntax
	}
	if _, ok := u.User.Password(); ok {
		return URL{}, errors.New("the URL must not hold a password")
	}
	parsed := URL{user: u.User.Username()}
	u.User = nil
	u.Path = strings.TrimRight(u.Path, "/")
	u.RawPath = strings.TrimRight(u.RawPath, "/")
	parsed.display = u.String()
	parsed.endpoint = transport.Endpoint{Protocol: u.Scheme, Host: u.Hostname(), Port: defaultPorts[u.Scheme], Path: u.EscapedPath()}
	switch {
	case isSCP:
		parsed.display = u.Host + ":" + u.Path
		parsed.endpoint.Path = u.Path
	case parsed.IsSSH():
		// As in Git, ssh://host/~user/path is relative to a home directory.
		parsed.endpoint.Path = u.Path
		if strings.HasPrefix(u.Path, "/~") {
			parsed.endpoint.Path = u.Path[1:]
		}
	case strings.Contains(u.Hostname(), ":"):
		// go-git builds an HTTP URL from the host as it is, so an IPv6 address needs its brackets.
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

// Host returns the name of the repository's host, without the port.
func (u URL) Host() string { return u.endpoint.Host }

// Repository returns a key, such as "github.com/org/fleet", that is the same for every spelling of one repository's URL.
// The key is in lower case, because the big hosts ignore case.
func (u URL) Repository() string { return u.repository }

// String returns the URL without its user name, so it may be shown to users.
func (u URL) String() string { return u.display }

// User returns the user name in the URL, which may be a token and must not be shown.
func (u URL) User() string { return u.user }

// Web returns the address of the repository's web page. It assumes that a host that is reached over SSH serves its pages
// over HTTPS.
func (u URL) Web() *url.URL {
	page := &url.URL{Scheme: "https", Host: u.Host(), Path: path.Join("/", u.endpoint.Path)}
	if parsed, err := url.Parse(u.display); !u.IsSSH() && err == nil {
		page = &url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	} else if strings.Contains(page.Host, ":") {
		page.Host = "[" + page.Host + "]"
	}
	parts := strings.Split(page.Path, "/")
	switch {
	case page.Host == "ssh.dev.azure.com" && len(parts) == 5:
		// The SSH path is /v3/organization/project/repository.
		page.Host = "dev.azure.com"
		page.Path = path.Join("/", parts[2], parts[3], "_git", parts[4])
	case page.Host == "ssh.github.com" || page.Host == "altssh.gitlab.com" || page.Host == "www.github.com":
		_, page.Host, _ = strings.Cut(page.Host, ".")
	}
	page.Path = strings.TrimSuffix(page.Path, ".git")
	return page
}

// CommitPage returns the address of the web page for a commit. It knows the layouts of Azure DevOps and Bitbucket Cloud,
// and assumes GitHub's for every other host.
func (u URL) CommitPage(id ID) string {
	page := u.Web()
	section := "/commit/"
	if page.Host == "bitbucket.org" {
		section = "/commits/"
	}
	page.Path += section + id.String()
	return page.String()
}

// SameOrigin reports whether two HTTP or HTTPS addresses have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string { return cmp.Or(u.Port(), strconv.Itoa(defaultPorts[u.Scheme])) }
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
