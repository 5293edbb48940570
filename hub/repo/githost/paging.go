package githost

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// maxPages bounds one list, so that a host cannot keep the hub paging forever.
const maxPages = 1000

// nextLink matches the entry for the next page in a Link header.
var nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)

// page is one page of a list.
type page[T any] struct {
	items []T
	// last is true if no page follows.
	last bool
	// redirected is true if the host has answered from another path.
	redirected bool
}

// pages returns the pages of a list. An error is the last thing that it yields.
func pages[T any](ctx context.Context, api *restAPI, path string, query url.Values) iter.Seq2[page[T], error] {
	return func(yield func(page[T], error) bool) {
		query, seen := query, 0
		for number := 1; number <= maxPages; number++ {
			var items []T
			got, err := api.call(ctx, request{method: http.MethodGet, path: path, query: query}, &items)
			if err != nil {
				yield(page[T]{}, err)
				return
			}
			seen += len(items)
			query = nextQuery(query, got.header, number, seen)
			last := query == nil || (len(items) == 0 && got.header.Get("Link") == "")
			if !yield(page[T]{items: items, last: last, redirected: got.redirected}, nil) || last {
				return
			}
		}
		yield(page[T]{}, &failure{message: fmt.Sprintf("the list has more than %d pages", maxPages)})
	}
}

// nextQuery returns the query for the page after the one with the given number, or nil if that was the last page.
// seen counts the items so far.
//
// It takes only the query from a link, and never the address. So no link leads the credentials to another host, and paging
// works on a server that is reached under another name than the one that it puts into its links.
func nextQuery(query url.Values, header http.Header, number, seen int) url.Values {
	next := maps.Clone(query)
	if match := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); match != nil {
		_, rawQuery, _ := strings.Cut(match[1], "?")
		// A malformed pair is skipped, and the others are still returned.
		linked, _ := url.ParseQuery(rawQuery)
		next.Set("page", strconv.Itoa(number+1))
		maps.Copy(next, linked)
		return next
	}
	total, _ := strconv.Atoi(header.Get("X-Total-Count"))
	if header.Get("X-Next-Page") == "" && total <= seen {
		return nil
	}
	next.Set("page", strconv.Itoa(number+1))
	return next
}
