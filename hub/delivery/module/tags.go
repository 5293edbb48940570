package module

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelabs.dev/go/oci/ociregistry"
	"cuelabs.dev/go/oci/ociregistry/ociauth"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

const (
	// maxTags and maxTagPages stop a registry from sending an endless list of tags.
	maxTags     = 100_000
	maxTagPages = 2000
	// maxTagBytes limits all the pages together.
	maxTagBytes = 16 << 20
	// tagsPerPage is the most that Amazon ECR lets a client ask for.
	tagsPerPage = 1000
)

// listTags returns all the tags of the repository.
//
// The registry client's own listing is not used, because it takes a page with fewer tags than it asked for to be the last.
// Quay sends at most 100 tags on a page, and announces the next page only in a Link header.
func (r registryRepository) listTags(ctx context.Context) ([]string, error) {
	var tags []string
	query := url.Values{"n": {strconv.Itoa(tagsPerPage)}}.Encode()
	asked := map[string]bool{}
	bytesLeft := &io.LimitedReader{N: maxTagBytes}
	for len(tags) <= maxTags && len(asked) < maxTagPages {
		asked[query] = true
		page, links, err := r.tagPage(ctx, query, bytesLeft)
		if err != nil {
			return nil, err
		}
		tags = append(tags, page...)
		next, isLinked := nextPageQuery(links)
		if !isLinked && len(page) == tagsPerPage {
			// A registry need not send a link. The page after a full one is then asked for by the last tag.
			next = url.Values{"n": {strconv.Itoa(tagsPerPage)}, "last": {page[len(page)-1]}}.Encode()
		}
		switch {
		case isLinked && asked[next]:
			return nil, errors.New("the pages of tags form a loop")
		case !isLinked && (next == "" || asked[next]):
			slices.Sort(tags)
			return slices.Compact(tags), nil
		}
		query = next
	}
	return nil, problem.New(v1alpha1.LimitExceededReason, "%s has more than %d tags: name an exact version", r.origin, maxTags)
}

// tagPage fetches one page of tags, and also returns the response's Link headers. It reads the response through body.
func (r registryRepository) tagPage(ctx context.Context, query string, body *io.LimitedReader) (tags, links []string, _ error) {
	address := url.URL{Scheme: "https", Host: r.host, Path: "/v2/" + r.name + "/tags/list", RawQuery: query}
	if r.insecure {
		address.Scheme = "http"
	}
	pull := ociauth.NewScope(ociauth.ResourceScope{ResourceType: ociauth.TypeRepository, Resource: r.name, Action: ociauth.ActionPull})
	ctx = ociauth.ContextWithRequestInfo(ctx, ociauth.RequestInfo{RequiredScope: pull})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	response, err := (&http.Client{Transport: r.transport}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, ociregistry.NewHTTPError(nil, response.StatusCode, nil, nil)
	}
	var page struct {
		Tags []string `json:"tags"`
	}
	body.R = response.Body
	err = json.NewDecoder(body).Decode(&page)
	return page.Tags, response.Header.Values("Link"), err
}

// nextLinkPattern matches a link with the relation next, and captures its URL.
var nextLinkPattern = regexp.MustCompile(`(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*"?next\b`)

// nextPageQuery returns the query of the link to the next page. The rest of the link is ignored: a registry behind a proxy may
// name its inner address there, and credentials must not follow a link to another host or to plain HTTP.
func nextPageQuery(links []string) (query string, found bool) {
	link := nextLinkPattern.FindStringSubmatch(strings.Join(links, ", "))
	if link == nil {
		return "", false
	}
	_, query, _ = strings.Cut(link[1], "?")
	return query, true
}
