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

// params reads a request's parameters, and keeps the first mistake for done.
type params struct {
	path   func(name string) string
	unread url.Values
	err    error
}

func newParams(r *http.Request) *params {
	query, err := url.ParseQuery(r.URL.RawQuery)
	p := &params{path: r.PathValue, unread: query}
	if err != nil {
		p.fail("the query is not URL-encoded")
	}
	return p
}

func (p *params) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, refuse(http.StatusBadRequest, format, args...))
}

// done refuses a parameter that nothing has asked for: a misspelt filter must not pass for one that selects all.
func (p *params) done() error {
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		p.fail("this route has no parameter %q: see /api/v1/openapi.yaml", phrase.Line(name))
	}
	return p.err
}

func (p *params) texts(name string) []string {
	defer p.unread.Del(name)
	return slices.DeleteFunc(p.unread[name], func(text string) bool { return text == "" })
}

func (p *params) text(name string) string {
	texts := p.texts(name)
	if len(texts) > 1 {
		p.fail("%s is given more than once", name)
	}
	return cmp.Or(texts...)
}

func (p *params) required(name string) string {
	text := p.text(name)
	if text == "" {
		p.fail("%s is required", name)
	}
	return text
}

func (p *params) number(name string, fallback, most int) int {
	n, err := strconv.Atoi(cmp.Or(p.text(name), strconv.Itoa(fallback)))
	if err != nil || n < 1 || n > most {
		p.fail("%s must be a number from 1 to %d", name, most)
	}
	return n
}

func (p *params) time(name string) (t time.Time) {
	if text := p.text(name); text != "" {
		var err error
		t, err = moment.Parse(text, time.Now().UTC())
		if err != nil {
			p.fail("%s: %v", name, err)
		}
	}
	return t
}

func (p *params) selector() labels.Selector {
	selector, err := labels.Parse(p.text("labelSelector"))
	if err != nil {
		p.fail("labelSelector: %s", phrase.Line(err.Error()))
	}
	return selector
}

func (p *params) filter() diff.Filter {
	return diff.Filter{Namespaces: p.texts("namespace"), Patterns: []diff.Pattern{{Kind: p.text("kind"), Name: p.text("name")}}}
}

// paging asks for the items after a key, so that a page neither repeats nor skips when an earlier item comes or goes.
type paging struct {
	limit int
	after string
}

func (p *params) paging(fallback, most int) paging {
	after, err := base64.RawURLEncoding.DecodeString(p.text("continue"))
	if err != nil {
		p.fail("%v", history.ErrBadContinue)
	}
	return paging{limit: p.number("limit", fallback, most), after: string(after)}
}

type page[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue,omitempty"`
}

// pageOf takes items that are sorted by their keys.
func pageOf[T any](items []T, p paging, key func(T) string) page[T] {
	items = items[sort.Search(len(items), func(i int) bool { return key(items[i]) > p.after }):]
	result := page[T]{Items: append([]T{}, items[:min(len(items), p.limit)]...)}
	if len(items) > p.limit {
		result.Continue = base64.RawURLEncoding.EncodeToString([]byte(key(items[p.limit-1])))
	}
	return result
}

// keyOf sorts as manifest.Identity does.
func keyOf(r diff.Ref) string {
	return r.Namespace + "\x00" + r.Group + "\x00" + r.Kind + "\x00" + r.Name
}
