package history

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/git"
)

// Query selects entries of the feed, and says which page of them to return.
type Query struct {
	diff.Filter
	// Author must occur in the author's name or address, or in the name of the cluster user or the impersonator.
	// Case is ignored.
	Author string
	// Since and Until bound the committer date. A zero time sets no bound.
	Since, Until time.Time

	// Limit is the largest number of entries on a page.
	Limit int
	// MaxChanges is the largest number of changes that one entry lists.
	MaxChanges int
	// Diffs asks for the diff of each listed change.
	Diffs bool
	// Continue is the token from the previous page, or empty for the first page.
	Continue string
	// Deadline is when Search returns a page even if that page is not full. A zero time sets no deadline.
	Deadline time.Time
}

// Page is one page of the feed, with the newest entry first.
type Page struct {
	Items []Entry `json:"items"`
	// Continue is the token for the next page. It is empty on the last page.
	Continue string `json:"continue,omitempty"`
	// Warnings say why entries may be missing, for example because a branch could not be read.
	Warnings []string `json:"warnings"`
	// Shallow names the branches on which the search has run out of fetched commits. A deeper fetch may give more entries.
	Shallow []string `json:"-"`
}

// ErrBadContinue says that Query.Continue is not a token that Search has returned.
var ErrBadContinue = errors.New("continue is not a token from the page before: start again without it")

// feedPosition is where a page has ended, and is what a continue token holds. The feed is ordered by time, then by the
// name of the branch, then by the order of the commits on that branch, and then by folder. A position therefore stays
// valid while new commits are added.
type feedPosition struct {
	Time   time.Time `json:"t"`
	Branch string    `json:"b"`
	Commit string    `json:"c"`
	// Path is the last folder of the commit that has been looked at, or empty if all of the commit's folders have been.
	Path string `json:"p,omitempty"`
}

// encode returns the continue token for a position.
func (p feedPosition) encode() string {
	text, _ := json.Marshal(p)
	return base64.RawURLEncoding.EncodeToString(text)
}

// decodePosition parses a continue token. The empty token gives the zero position, which is the start of the feed.
func decodePosition(token string) (p feedPosition, _ error) {
	if token == "" {
		return p, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil || p.Commit == "" {
		return p, ErrBadContinue
	}
	return p, nil
}

// Search merges the commits of several branches into one feed, and returns a page of that feed.
// A branch that cannot be read adds a warning to the page, and the search goes on with the other branches.
func Search(ctx context.Context, branches []Branch, q Query) (Page, error) {
	page := Page{Items: []Entry{}, Warnings: []string{}}
	from, err := decodePosition(q.Continue)
	if err != nil {
		return page, err
	}
	var cursors []*branchCursor
	for _, b := range branches {
		cursor := newBranchCursor(b, q, from)
		defer cursor.stop()
		cursors = append(cursors, cursor)
	}
	for {
		cursors = page.dropEnded(cursors)
		if err := ctx.Err(); err != nil || len(cursors) == 0 {
			return page, err
		}
		cursor := slices.MinFunc(cursors, inFeedOrder)
		here := feedPosition{Time: cursor.time, Branch: cursor.Name, Commit: cursor.commit.ID.String()}
		if from.Branch == here.Branch && from.Commit == here.Commit {
			here.Path = from.Path
		}
		here.Path, cursor.err = page.addEntries(cursor, q, here.Path)
		if cursor.err != nil {
			continue
		}
		isFull := here.Path != "" || len(page.Items) == q.Limit
		isLate := !q.Deadline.IsZero() && time.Now().After(q.Deadline)
		if isFull || isLate {
			page.Continue = here.encode()
			return page, nil
		}
		cursor.advance()
	}
}

// inFeedOrder compares the current commits of two cursors: the newer comes first, and the branch's name breaks a tie.
func inFeedOrder(a, b *branchCursor) int {
	return cmp.Or(b.time.Compare(a.time), strings.Compare(a.Name, b.Name))
}

// dropEnded returns the cursors that have more commits. If a cursor has ended early, dropEnded notes that on the page.
func (p *Page) dropEnded(cursors []*branchCursor) []*branchCursor {
	remaining := cursors[:0]
	for _, cursor := range cursors {
		switch {
		case errors.Is(cursor.err, git.ErrNotFetched):
			p.Shallow = append(p.Shallow, cursor.Name)
		case cursor.err != nil:
			p.Warnings = append(p.Warnings, fmt.Sprintf("cannot read %s: %v", cursor.Name, cursor.err))
		case !cursor.atEnd():
			remaining = append(remaining, cursor)
		}
	}
	return remaining
}

// addEntries adds the entries of a cursor's commit, for the folders whose paths sort after lastPath. If the page fills
// up first, addEntries returns the path of the last folder that it has looked at. Otherwise it returns "".
func (p *Page) addEntries(cursor *branchCursor, q Query, lastPath string) (string, error) {
	if !matchesAuthor(cursor.commit, q.Author) {
		return "", nil
	}
	folders, err := cursor.changedFolders()
	if err != nil {
		return "", err
	}
	for _, f := range folders {
		if f.Path <= lastPath {
			continue
		}
		if len(p.Items) == q.Limit {
			return lastPath, nil
		}
		entry, err := cursor.Entry(cursor.commit, f, q)
		if err != nil {
			return "", err
		}
		lastPath = f.Path
		if entry.ChangeCount > 0 {
			p.Items = append(p.Items, entry)
		}
	}
	return "", nil
}
