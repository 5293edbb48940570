package dashboard

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// requestParams reads the parameters of a request. Its methods return no errors: they record the first mistake,
// which validate returns. A route reads all its parameters, and then calls validate before it uses any of them.
type requestParams struct {
	// path returns the value of a wildcard in the route's pattern.
	path func(name string) string
	// unread holds the query parameters that the route has not read yet.
	unread url.Values
	err    error
}

func newParams(r *http.Request) *requestParams {
	query, err := url.ParseQuery(r.URL.RawQuery)
	p := &requestParams{path: r.PathValue, unread: query}
	if err != nil {
		p.fail("the query is not URL-encoded")
	}
	return p
}

// fail records a mistake in the request, unless an earlier one is recorded.
func (p *requestParams) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, newAPIError(http.StatusBadRequest, format, args...))
}

// validate returns the first mistake. A parameter that the route has not read is a mistake too,
// because a misspelt filter would otherwise silently select everything.
func (p *requestParams) validate() error {
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		p.fail("this route has no parameter %q: see /api/v1/openapi.yaml", phrase.Line(name))
	}
	return p.err
}

// texts returns the non-empty values of a parameter that may be repeated, and marks the parameter as read.
func (p *requestParams) texts(name string) []string {
	defer p.unread.Del(name)
	return slices.DeleteFunc(p.unread[name], func(text string) bool { return text == "" })
}

// text returns the value of an optional parameter that may be given only once.
func (p *requestParams) text(name string) string {
	texts := p.texts(name)
	if len(texts) > 1 {
		p.fail("%s is given more than once", name)
	}
	return cmp.Or(texts...)
}

func (p *requestParams) required(name string) string {
	text := p.text(name)
	if text == "" {
		p.fail("%s is required", name)
	}
	return text
}

// number returns a parameter's value from 1 to maximum, or fallback if the parameter is not given.
func (p *requestParams) number(name string, fallback, maximum int) int {
	n, err := strconv.Atoi(cmp.Or(p.text(name), strconv.Itoa(fallback)))
	if err != nil || n < 1 || n > maximum {
		p.fail("%s must be a number from 1 to %d", name, maximum)
	}
	return n
}

// time parses a date or an age such as "2h". It returns the zero time if the parameter is not given.
func (p *requestParams) time(name string) time.Time {
	text := p.text(name)
	if text == "" {
		return time.Time{}
	}
	parsed, err := moment.Parse(text, time.Now().UTC())
	if err != nil {
		p.fail("%s: %v", name, err)
	}
	return parsed
}

func (p *requestParams) actor() commitmsg.Actor {
	actor, err := history.ParseActor(p.text("actor"))
	if err != nil {
		p.fail("actor: %v", err)
	}
	return actor
}

func (p *requestParams) selector() labels.Selector {
	selector, err := labels.Parse(p.text("labelSelector"))
	if err != nil {
		p.fail("labelSelector: %s", phrase.Line(err.Error()))
	}
	return selector
}

func (p *requestParams) objectFilter() diff.Filter {
	return diff.Filter{Namespaces: p.texts("namespace"), Patterns: []diff.Pattern{{Kind: p.text("kind"), Name: p.text("name")}}}
}

// pageRequest asks for the items whose sort key is greater than after. Unlike an offset, a key makes a page
// neither repeat nor skip items when an earlier item is added or removed.
type pageRequest struct {
	limit int
	after string
}

// pageRequest reads the parameters limit and continue. fallback and maximum apply to the limit.
func (p *requestParams) pageRequest(fallback, maximum int) pageRequest {
	after, err := base64.RawURLEncoding.DecodeString(p.text("continue"))
	if err != nil {
		p.fail("%v", history.ErrBadContinue)
	}
	return pageRequest{limit: p.number("limit", fallback, maximum), after: string(after)}
}

// resultPage is one page of a list. Continue is the token for the next page, and is empty on the last page.
type resultPage[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue,omitempty"`
}

// paginate returns the requested page. The items must be sorted by key, and their keys must be unique.
func paginate[T any](items []T, request pageRequest, key func(T) string) resultPage[T] {
	first := sort.Search(len(items), func(i int) bool { return key(items[i]) > request.after })
	rest := items[first:]
	page := resultPage[T]{Items: append([]T{}, rest[:min(len(rest), request.limit)]...)}
	if len(rest) > request.limit {
		page.Continue = base64.RawURLEncoding.EncodeToString([]byte(key(rest[request.limit-1])))
	}
	return page
}

// objectSortKey returns a key that sorts objects in the same order as manifest.Identity does.
func objectSortKey(r diff.ObjectRef) string {
	return r.Namespace + "\x00" + r.Group + "\x00" + r.Kind + "\x00" + r.Name
}
