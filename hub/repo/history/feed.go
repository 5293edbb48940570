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

// Query selects from the feed.
type Query struct {
	diff.Filter
	// Author is a part of the author's name, address or user name, in any case.
	Author string
	// Since and Until are of the commit. Either may be zero.
	Since, Until time.Time

	// Limit is the most entries on a page, and MaxChanges the most changes that an entry lists.
	Limit, MaxChanges int
	Diffs             bool
	// Continue is from the page before, or empty.
	Continue string
	// Deadline ends the search with a page that is not full. It may be zero.
	Deadline time.Time
}

// Page is a part of the feed, with the newest entry first.
type Page struct {
	Items []Entry `json:"items"`
	// Continue is empty on the last page.
	Continue string `json:"continue,omitempty"`
	// Warnings say what the feed lacks.
	Warnings []string `json:"warnings"`
	// Shallow names the branches whose fetched history has ended before the search did.
	Shallow []string `json:"-"`
}

// ErrBadContinue says that a token is not from a page of this feed.
var ErrBadContinue = errors.New("continue is not a token from the page before: start again without it")

// feedPosition is the last entry that has been looked at. The feed is ordered by time, then by branch, then as that
// branch is, and then by folder, so a position holds while commits are added.
type feedPosition struct {
	Time   time.Time `json:"t"`
	Branch string    `json:"b"`
	Commit string    `json:"c"`
	// Path is empty once all of the commit has been.
	Path string `json:"p,omitempty"`
}

func (p feedPosition) encode() string {
	text, _ := json.Marshal(p)
	return base64.RawURLEncoding.EncodeToString(text)
}

func decodePosition(token string) (p feedPosition, _ error) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	if token != "" && (err != nil || json.Unmarshal(text, &p) != nil || p.Commit == "") {
		return p, ErrBadContinue
	}
	return p, nil
}

// Search merges the commits of some branches into one feed. One that cannot be read holds up no other.
func Search(ctx context.Context, branches []Branch, q Query) (Page, error) {
	page := Page{Items: []Entry{}, Warnings: []string{}}
	from, err := decodePosition(q.Continue)
	if err != nil {
		return page, err
	}
	var walks []*branchCursor
	for _, b := range branches {
		w := newBranchCursor(b, q, from)
		defer w.stop()
		walks = append(walks, w)
	}
	for {
		walks = slices.DeleteFunc(walks, page.ended)
		if err := ctx.Err(); err != nil || len(walks) == 0 {
			return page, err
		}
		w := slices.MinFunc(walks, func(a, b *branchCursor) int { return cmp.Or(b.time.Compare(a.time), strings.Compare(a.Name, b.Name)) })
		here := feedPosition{Time: w.time, Branch: w.Name, Commit: w.commit.ID.String()}
		if from.Branch == here.Branch && from.Commit == here.Commit {
			here.Path = from.Path
		}
		page.addEntries(w, q, &here)
		if w.err != nil {
			continue
		}
		if here.Path != "" || len(page.Items) == q.Limit || !q.Deadline.IsZero() && time.Now().After(q.Deadline) {
			page.Continue = here.encode()
			return page, nil
		}
		w.advance()
	}
}

// ended reports whether a walk has no more commits, and notes why if that is early.
func (p *Page) ended(w *branchCursor) bool {
	if errors.Is(w.err, git.ErrBeyondReach) {
		p.Shallow = append(p.Shallow, w.Name)
	} else if w.err != nil {
		p.Warnings = append(p.Warnings, fmt.Sprintf("cannot read %s: %v", w.Name, w.err))
	}
	return w.err != nil || w.commit.ID.IsZero()
}

// addEntries adds the entries of a walk's commit that come after a position, and moves that on.
func (p *Page) addEntries(w *branchCursor, q Query, here *feedPosition) {
	var folders []Folder
	if matchesAuthor(w.commit, q.Author) {
		folders, w.err = w.changedFolders()
	}
	for _, f := range folders {
		if f.Path <= here.Path {
			continue
		}
		if len(p.Items) == q.Limit {
			return
		}
		var entry Entry
		entry, w.err = w.Entry(w.commit, f, q)
		if w.err != nil {
			return
		}
		here.Path = f.Path
		if entry.ChangeCount > 0 {
			p.Items = append(p.Items, entry)
		}
	}
	here.Path = ""
}
