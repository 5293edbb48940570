package module

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// serveTags starts a registry, and returns a repository in it.
func serveTags(t *testing.T, handler http.HandlerFunc) registryRepository {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return registryRepository{host: server.Listener.Addr().String(), name: "shop", insecure: true, transport: server.Client().Transport}
}

// tagPages answers as Quay does: it ignores a page size above 100, and links to the next page. It has no manifests.
func tagPages(tags ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/shop/tags/list" {
			http.NotFound(w, r)
			return
		}
		start, _ := strconv.Atoi(r.FormValue("next_page"))
		end := min(start+100, len(tags))
		if end < len(tags) {
			w.Header().Set("Link", fmt.Sprintf(`</v2/shop/tags/list?n=100&next_page=%d>; rel="next"`, end))
		}
		writeTags(w, tags[start:end])
	}
}

func writeTags(w http.ResponseWriter, tags []string) {
	_ = json.NewEncoder(w).Encode(map[string][]string{"tags": tags})
}

func TestEveryPageOfTagsIsRead(t *testing.T) {
	var tags []string
	for i := range 2000 {
		tags = append(tags, fmt.Sprintf("1.%d.0", i))
	}
	slices.Sort(tags)
	for why, c := range map[string]struct {
		handler http.HandlerFunc
		want    []string
	}{
		"short pages with links": {tagPages(tags[:250]...), tags[:250]},
		"a full last page":       {tagPages(tags[:200]...), tags[:200]},
		"full pages without links": {func(w http.ResponseWriter, r *http.Request) {
			start := slices.Index(tags, r.FormValue("last")) + 1
			writeTags(w, tags[start:min(start+tagsPerPage, len(tags))])
		}, tags},
		"a registry that does not page": {func(w http.ResponseWriter, _ *http.Request) { writeTags(w, tags[:tagsPerPage]) }, tags[:tagsPerPage]},
		"a link with another scheme and path": {func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("page") == "" {
				w.Header().Set("Link", `</a?page=0>; rel="prev", <https://`+r.Host+`/inner?page=2>; rel=next`)
				writeTags(w, nil)
				return
			}
			assert.Equal(t, "/v2/shop/tags/list?page=2", r.RequestURI)
			writeTags(w, tags[:1])
		}, tags[:1]},
		"links in a circle": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", `<?page=1>; rel="next"`)
			writeTags(w, tags[:1])
		}, nil},
	} {
		listed, err := serveTags(t, c.handler).listTags(t.Context())
		require.Equal(t, c.want, listed, why)
		require.Equal(t, c.want == nil, err != nil, why)
	}
}

// resolveAt resolves a version of the repository that serveTags has returned.
func resolveAt(t *testing.T, repo registryRepository, version string) *problem.Problem {
	t.Helper()
	ref := v1alpha1.ModuleReference{URL: "oci://" + repo.host + "/shop", Insecure: true, Version: version}
	session, err := Registries{}.Open(ref, &corev1.Secret{})
	require.NoError(t, err)
	defer session.Close()
	_, err = session.Resolve(t.Context(), ref)
	require.Error(t, err)
	return problem.From(err, "")
}

func TestAMissingVersionNamesTheWayOut(t *testing.T) {
	revisions := []string{"1.2.3-0", "1.2.3-1", "2.0.0-0", "latest"}
	for why, c := range map[string]struct {
		tags           []string
		wanted, wayOut string
	}{
		"only pre-releases":           {revisions, "", `set module.version to "2.0.0-0", or to the range "^2.0.0-0"`},
		"a pre-release in the range":  {revisions, "1.x", `set module.version to "1.2.3-1", or to the range "^1.2.3-1"`},
		"a version without its -0":    {revisions, "1.2.3", "but it has 1.2.3-1: set module.version"},
		"a version without its v":     {[]string{"v1.2.3"}, "1.2.3", "but it has v1.2.3: set module.version"},
		"a version that is not there": {revisions, "1.2.4", "check both"},
		"a range that is too high":    {[]string{"1.0.0", "1.1.0"}, "2.x", "the highest is 1.1.0"},
		"no versions at all":          {[]string{"latest"}, "", "set module.version to a tag"},
	} {
		found := resolveAt(t, serveTags(t, tagPages(c.tags...)), c.wanted)
		require.Equal(t, "VersionNotFound", found.Reason, why)
		require.Contains(t, found.Message, c.wayOut, why)
	}
	tag, err := serveTags(t, tagPages(revisions...)).chooseTag(t.Context(), "^1.2.3-0")
	require.NoError(t, err)
	require.Equal(t, "1.2.3-1", tag)
}

func TestAResponseThatIsNotHTTPIsNeverQuoted(t *testing.T) {
	const start = "HTTP/1.1 200 OK\r\n"
	for _, answer := range []string{
		"wombat\r\n", start + "wombat\r\n\r\n", start + " wombat: 1\r\n\r\n", start + "Content-Length: wombat\r\n\r\n",
		start + "Transfer-Encoding: wombat\r\n\r\n", "HTTP/1.1 302 Found\r\nLocation: /%wombat\r\n\r\n",
	} {
		repo := serveTags(t, func(w http.ResponseWriter, _ *http.Request) {
			connection, _, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				defer connection.Close()
				_, _ = connection.Write([]byte(answer))
			}
		})
		require.NotContains(t, resolveAt(t, repo, "1.x").Message, "wombat", answer)
		require.NotContains(t, resolveAt(t, repo, "1.0.0").Message, "wombat", answer)
		_, err := Artifact{URL: "http://" + repo.host}.Module().Download(t.Context())
		require.ErrorContains(t, err, "the answer is not HTTP", answer)
	}
}
