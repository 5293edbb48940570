package githost

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// maxFinished is how many of the most recently updated pull requests Finished searches.
const maxFinished = 500

// dialect is what differs between the hosts' APIs. An error is a *failure, or comes from the Credentials.
type dialect interface {
	// probe asks for the shortest list of pull requests.
	probe(ctx context.Context) error
	// get returns the zero record if the pull request still has the given ETag, which may be empty.
	get(ctx context.Context, number int64, etag string) (record, answer, error)
	// ofBranch returns records that include the open and the newest pull request of a branch, where those exist.
	ofBranch(ctx context.Context, base, branch string) ([]record, error)
	// finished returns the most recently updated pull requests that are not open.
	finished(ctx context.Context, base string) ([]record, error)
	// create opens a pull request. It returns its warnings also with an error, because the host may have acted nevertheless.
	create(ctx context.Context, wanted NewPullRequest) (_ record, warnings []string, _ error)
	// complete adds the labels and the reviewers that create could not. It may be repeated after an error.
	complete(ctx context.Context, created record, wanted NewPullRequest) (warnings []string, _ error)
	// update replaces the title and the body, and keeps a draft a draft.
	update(ctx context.Context, number int64, title, body string) error
	comment(ctx context.Context, number int64, text string) error
	close(ctx context.Context, number int64) error
}

// record is a pull request with what the Client needs to know about it besides.
type record struct {
	PullRequest
	// foreign is true if the branch is not in the repository itself.
	foreign bool
	// draftPrefix is the start of the title that marks a draft on GitLab or Gitea.
	draftPrefix string
	// draft is nil unless Gitea says whether the pull request is a draft. Its server may be set up with other prefixes.
	draft  *bool
	labels []string
}

// wirePullRequest is a pull request in the JSON of one host.
type wirePullRequest interface {
	// record takes the repository's path, to tell it from a fork.
	record(repository string) record
}

// fetch sends a request that is answered by one pull request.
func fetch[T wirePullRequest](ctx context.Context, api *restAPI, r request) (record, answer, error) {
	var wire T
	got, err := api.call(ctx, r, &wire)
	if err != nil || got.notModified() {
		return record{}, got, err
	}
	found := wire.record(api.endpoint.Repository)
	if !found.valid() {
		return record{}, got, notAnAPI()
	}
	return found, got, nil
}

// list returns the pull requests of a list, as one page. It stops early once enough returns true for those that it has.
func list[T wirePullRequest](ctx context.Context, api *restAPI, path string, query url.Values, enough func([]record) bool) (page[record], error) {
	var all page[record]
	for one, err := range pages[T](ctx, api, path, query) {
		if err != nil {
			return all, err
		}
		for _, wire := range one.items {
			found := wire.record(api.endpoint.Repository)
			if !found.valid() {
				return all, notAnAPI()
			}
			all.items = append(all.items, found)
		}
		all.last, all.redirected = one.last, one.redirected
		if enough(all.items) {
			break
		}
	}
	return all, nil
}

// These say when list has enough.
func firstPage([]record) bool               { return true }
func allPages([]record) bool                { return false }
func recentlyUpdated(records []record) bool { return len(records) >= maxFinished }

// valid is false for JSON that has decoded, but is no pull request.
func (r record) valid() bool { return r.Number > 0 && r.State != "" }

// proposes reports whether the pull request is for these branches of the repository itself.
func (r record) proposes(base, branch string) bool {
	return !r.foreign && r.Branch == branch && r.hasBase(base)
}

// hasBase is also true if the host has left the base out.
func (r record) hasBase(base string) bool { return r.Base == base || r.Base == "" }

// stateOf returns the State for GitHub's and Gitea's fields, or "" if the host's state is unknown.
func stateOf(state string, merged bool) State {
	switch {
	case merged:
		return Merged
	case state == "open":
		return Open
	case state == "closed":
		return Closed
	default:
		return ""
	}
}

// splitDraft divides a title into the prefix that marks a draft, which may be empty, and the rest.
func splitDraft(title string, marks *regexp.Regexp) (prefix, rest string) {
	prefix = marks.FindString(title)
	return prefix, title[len(prefix):]
}

// nullable tells a JSON null from a field that is absent. Hosts put null in place of a fork that has been deleted.
type nullable[T any] struct {
	value  T
	isNull bool
}

func (n *nullable[T]) UnmarshalJSON(data []byte) error {
	n.isNull = string(data) == "null"
	return json.Unmarshal(data, &n.value)
}

// label is a label in the JSON of GitHub and Gitea.
type label struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

func labelNames(labels []label) []string {
	names := make([]string, len(labels))
	for i, l := range labels {
		names[i] = l.Name
	}
	return names
}

// without returns the wanted names that are not among the present ones. Hosts ignore the case of names.
func without(wanted, present []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		return slices.ContainsFunc(present, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// escapePath escapes each segment of a path.
func escapePath(path string) string {
	return strings.ReplaceAll(url.PathEscape(path), "%2F", "/")
}

func labelWarning(name, cause string) string {
	return fmt.Sprintf("the label %q was not added: %s", name, cause)
}

func reviewerWarning(name, cause string) string {
	return fmt.Sprintf("%q was not asked for a review: %s", name, cause)
}
