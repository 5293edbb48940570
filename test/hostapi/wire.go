package hostapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// quota is the number of requests that the rate limit's headers announce.
	quota = 5000
	// maxPageSize is the largest page on both hosts.
	maxPageSize = 100
)

// reviewers are the users with access to the repository. A user's ID is its index plus one.
var reviewers = []string{"alice", "carol"}

// object is a JSON object in an answer.
type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// decode reads a request's JSON, or answers 400 and returns false.
func decode(w http.ResponseWriter, r *http.Request, body any) bool {
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(body) != nil {
		reply(w, http.StatusBadRequest, object{"message": "the body is not JSON"})
		return false
	}
	return true
}

// count counts a request, and sets the rate limit's headers, whose names start with prefix. It returns false if the quota is used up.
func (h *Host) count(w http.ResponseWriter, prefix string) bool {
	h.counted++
	remaining, reset := max(quota-h.counted, 1), time.Now().Add(time.Hour)
	if time.Now().Before(h.settings.QuotaResetsAt) {
		remaining, reset = 0, h.settings.QuotaResetsAt
	}
	w.Header().Set(prefix+"Limit", strconv.Itoa(quota))
	w.Header().Set(prefix+"Remaining", strconv.Itoa(remaining))
	w.Header().Set(prefix+"Reset", strconv.FormatInt(reset.Unix(), 10))
	return remaining > 0
}

// withPull passes a handler the pull request whose number is in the path, or answers 404 with the given message.
func (h *Host) withPull(notFound string, handle func(http.ResponseWriter, *http.Request, *PullRequest)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(h.pulls) {
			reply(w, http.StatusNotFound, object{"message": notFound})
			return
		}
		if r.Method != http.MethodGet {
			h.touch(h.pulls[number-1])
		}
		handle(w, r, h.pulls[number-1])
	}
}

// selected returns the pull requests that match, the newest or the most recently updated first.
func (h *Host) selected(byUpdate bool, matches func(*PullRequest) bool) []*PullRequest {
	pulls := slices.DeleteFunc(slices.Clone(h.pulls), func(pull *PullRequest) bool { return !matches(pull) })
	slices.Reverse(pulls)
	if byUpdate {
		slices.SortFunc(pulls, func(a, b *PullRequest) int { return cmp.Compare(b.updated, a.updated) })
	}
	return pulls
}

// replyPage answers with the page that a request asks for, and links to its neighbours at the address list.
func replyPage(w http.ResponseWriter, r *http.Request, list string, defaultSize int, pulls []*PullRequest, encode func(*PullRequest) object) {
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(cmp.Or(size, defaultSize), maxPageSize)
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	last := (len(pulls) + size - 1) / size

	var links []string
	link := func(relation string, page int) {
		query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf("<%s?%s>; rel=%q", list, query.Encode(), relation))
	}
	if page > 1 {
		link("prev", page-1)
	}
	if page < last {
		link("next", page+1)
		link("last", last)
	}
	if len(links) > 0 {
		w.Header().Set("Link", strings.Join(links, ", "))
	}
	items := []object{}
	for _, pull := range pulls[min((page-1)*size, len(pulls)):min(page*size, len(pulls))] {
		items = append(items, encode(pull))
	}
	reply(w, http.StatusOK, items)
}

// unsetOr reports whether a filter is absent, or has the value.
func unsetOr(filter, value string) bool { return filter == "" || filter == value }
