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

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// requestParams reads a request's parameters, and keeps the first mistake for done.
type requestParams struct {
	path   func(name string) string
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

func (p *requestParams) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, newAPIError(http.StatusBadRequest, format, args...))
}

// validate refuses a parameter that nothing has asked for: a misspelt filter must not pass for one that selects all.
func (p *requestParams) validate() error {
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		p.fail("this route has no parameter %q: see /api/v1/openapi.yaml", phrase.Line(name))
	}
	return p.err
}

func (p *requestParams) texts(name string) []string {
	defer p.unread.Del(name)
	return slices.DeleteFunc(p.unread[name], func(text string) bool { return text == "" })
}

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

func (p *requestParams) number(name string, fallback, most int) int {
	n, err := strconv.Atoi(cmp.Or(p.text(name), strconv.Itoa(fallback)))
	if err != nil || n < 1 || n > most {
		p.fail("%s must be a number from 1 to %d", name, most)
	}
	return n
}

func (p *requestParams) time(name string) (t time.Time) {
	if text := p.text(name); text != "" {
		var err error
		t, err = moment.Parse(text, time.Now().UTC())
		if err != nil {
			p.fail("%s: %v", name, err)
		}
	}
	return t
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

// pageRequest asks for the items after a key, so that a page neither repeats nor skips when an earlier item comes or goes.
type pageRequest struct {
	limit int
	after string
}

func (p *requestParams) pageRequest(fallback, most int) pageRequest {
	after, err := base64.RawURLEncoding.DecodeString(p.text("continue"))
	if err != nil {
		p.fail("%v", history.ErrBadContinue)
	}
	return pageRequest{limit: p.number("limit", fallback, most), after: string(after)}
}

type resultPage[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue,omitempty"`
}

// paginate takes items that are sorted by their keys.
func paginate[T any](items []T, p pageRequest, key func(T) string) resultPage[T] {
	items = items[sort.Search(len(items), func(i int) bool { return key(items[i]) > p.after }):]
	result := resultPage[T]{Items: append([]T{}, items[:min(len(items), p.limit)]...)}
	if len(items) > p.limit {
		result.Continue = base64.RawURLEncoding.EncodeToString([]byte(key(items[p.limit-1])))
	}
	return result
}

// objectSortKey sorts as manifest.Identity does.
func objectSortKey(r diff.Ref) string {
	return r.Namespace + "\x00" + r.Group + "\x00" + r.Kind + "\x00" + r.Name
}
