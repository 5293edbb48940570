package githost

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
)

// Endpoint says where the API of one repository is.
type Endpoint struct {
	Type v1alpha1.GitHostType
	// APIURL has no slash at its end.
	APIURL string
	// Repository is owner/name, or the full path of a project on GitLab.
	Repository string
}

// Settings is what an Endpoint is derived from. Only URL is required.
type Settings struct {
	URL git.URL
	// Type and APIURL come from the GitProvider's spec.host.
	Type   v1alpha1.GitHostType
	APIURL string
	// SecretAPIURL is the address that the Secret with the credentials names for the API.
	SecretAPIURL string
	// GitHubApp is true if the credentials are those of a GitHub App.
	GitHubApp bool
}

// apiPaths has the path at which a self-hosted server of each type serves its API.
var apiPaths = map[v1alpha1.GitHostType]string{v1alpha1.GitHub: "/api/v3", v1alpha1.GitLab: "/api/v4", v1alpha1.Gitea: "/api/v1"}

// Locate derives the Endpoint of a repository. An error is a *problem.Problem with the reason InvalidHost.
//
// A GitProvider's URL is immutable, so the right to edit a GitProvider does not give away the Secrets in its namespace.
// To keep it so, Locate accepts an API on another host, or without the URL's encryption, only if the Secret names that API.
func Locate(s Settings) (Endpoint, error) {
	web := s.URL.Web()
	var api *url.URL
	if given := cmp.Or(s.APIURL, s.SecretAPIURL); given != "" {
		api = parseAPIURL(given)
		if api == nil {
			return Endpoint{}, invalidHost("the address of the API is malformed: set spec.host.apiURL to one such as https://git.example.com/api/v1")
		}
	}
	hostType := cmp.Or(s.Type, deriveType(web, api, s.GitHubApp))
	switch {
	case hostType == "":
		return Endpoint{}, invalidHost("the URL does not tell which API %s has: set the GitProvider's spec.host.type to GitHub, GitLab or Gitea", web.Hostname())
	case s.GitHubApp && hostType != v1alpha1.GitHub:
		return Endpoint{}, invalidHost("a GitHub App cannot sign in to %s: correct spec.host.type, or name a Secret with a token in spec.host.secretRef", hostType)
	}

	root, repository := splitPath(hostType, s.URL, api)
	if len(repository) < 2 || slices.ContainsFunc(repository, func(part string) bool { return strings.Trim(part, ".") == "" }) {
		return Endpoint{}, invalidHost("%s does not end in an owner and a repository: create the GitProvider again with the URL that %s gives for cloning", s.URL, hostType)
	}
	if api == nil {
		api = defaultAPI(hostType, web, root)
	}
	if named := parseAPIURL(s.SecretAPIURL); named == nil || !git.SameOrigin(named, api) {
		if err := checkSameHost(web, api); err != nil {
			return Endpoint{}, err
		}
	}
	return Endpoint{Type: hostType, APIURL: api.String(), Repository: strings.Join(repository, "/")}, nil
}

// parseAPIURL returns nil unless raw is an HTTP or HTTPS address without a user or a query.
func parseAPIURL(raw string) *url.URL {
	api, err := url.Parse(strings.TrimRight(raw, "/"))
	if err != nil || api.Hostname() == "" || api.User != nil || strings.ContainsAny(raw, "?#") || (api.Scheme != "https" && api.Scheme != "http") {
		return nil
	}
	return api
}

// deriveType returns the type that the addresses or the credentials show, or "" if they show none. api may be nil.
func deriveType(web, api *url.URL, githubApp bool) v1alpha1.GitHostType {
	if githubApp {
		return v1alpha1.GitHub
	}
	if api == nil {
		return typeOfHost(hostName(web))
	}
	for hostType, path := range apiPaths {
		if strings.HasSuffix(api.Path, path) {
			return hostType
		}
	}
	return cmp.Or(typeOfHost(strings.TrimPrefix(hostName(api), "api.")), typeOfHost(hostName(web)))
}

// typeOfHost knows the public hosts, and the servers that are named after their product, such as gitlab.example.com.
func typeOfHost(name string) v1alpha1.GitHostType {
	first, _, _ := strings.Cut(name, ".")
	switch {
	case isGitHubCloud(name) || first == "github":
		return v1alpha1.GitHub
	case first == "gitlab":
		return v1alpha1.GitLab
	case first == "gitea" || first == "forgejo" || name == "codeberg.org":
		return v1alpha1.Gitea
	default:
		return ""
	}
}

func isGitHubCloud(name string) bool {
	return name == "github.com" || strings.HasSuffix(name, ".ghe.com")
}

// GitHubCloudAPI returns the address of the API for a repository on github.com or ghe.com, and "" for any other repository.
func GitHubCloudAPI(repository git.URL) string {
	if name := hostName(repository.Web()); isGitHubCloud(name) {
		return "https://api." + name
	}
	return ""
}

// splitPath divides the path of a repository's URL into the root at which the server is installed, and the repository's own
// segments. api may be nil.
func splitPath(hostType v1alpha1.GitHostType, repositoryURL git.URL, api *url.URL) (root string, repository []string) {
	web := repositoryURL.Web()
	if hostType == v1alpha1.GitLab {
		// Groups can be nested, so only the address of the API tells the root from a group. An SSH URL has no root.
		if api != nil && !repositoryURL.IsSSH() {
			root = strings.TrimSuffix(api.Path, apiPaths[hostType])
		}
		if !strings.HasPrefix(web.Path, root+"/") {
			root = ""
		}
		return root, strings.Split(strings.TrimPrefix(web.Path, root+"/"), "/")
	}
	segments := strings.Split(web.Path, "/")
	start := max(len(segments)-2, 1)
	if !repositoryURL.IsSSH() {
		root = strings.Join(segments[:start], "/")
	}
	return root, segments[start:]
}

func defaultAPI(hostType v1alpha1.GitHostType, web *url.URL, root string) *url.URL {
	if name := hostName(web); hostType == v1alpha1.GitHub && isGitHubCloud(name) {
		return &url.URL{Scheme: "https", Host: "api." + name}
	}
	return &url.URL{Scheme: web.Scheme, Host: web.Host, Path: root + apiPaths[hostType]}
}

// checkSameHost fails if the API is not on the repository's host, or lacks the encryption of the repository's URL.
func checkSameHost(web, api *url.URL) error {
	const fix = "correct spec.host.apiURL, or add the key apiURL with that address to the Secret"
	webName, apiName := hostName(web), hostName(api)
	switch {
	case isLoopback(webName) && isLoopback(apiName):
		return nil
	case apiName != webName && apiName != "api."+webName && "ssh."+apiName != webName:
		return invalidHost("%s is not on the repository's host, so the hub sends it no credentials: %s", api, fix)
	case api.Scheme == "http" && web.Scheme != "http":
		return invalidHost("%s is not encrypted, so the hub sends it no credentials: %s", api, fix)
	default:
		return nil
	}
}

func hostName(address *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
}

func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == "localhost" || (err == nil && address.IsLoopback())
}

func invalidHost(format string, args ...any) error {
	return problem.New(v1alpha1.InvalidHostReason, format, args...)
}
