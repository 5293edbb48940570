package proposal

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Commit is one of the hub's commits on the branch of a pull request.
type Commit struct {
	ID git.ID
	// Author is the name of the Git author, and User that author's name on the cluster, if it is known.
	Author, User string
	// Request is the UID of the CommitRequest that the commit answers, or "". Subject is the message's first line.
	Request, Subject string
	Changes          []commitmsg.ProposedChange
}

// NewCommit describes a commit from its parts. author is empty for a change that no event has reported.
func NewCommit(id git.ID, author, text string, trailers commitmsg.Trailers) Commit {
	subject, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return Commit{ID: id, Author: author, User: trailers.User, Request: trailers.Request, Subject: subject, Changes: trailers.Proposes}
}

// ParseCommit returns what a commit says, and false if the hub has not made the commit for this branch.
func ParseCommit(commit git.LogCommit, branch string) (Commit, bool) {
	text, trailers := commitmsg.Split(commit.Message)
	author := commit.Author.Name
	if trailers.Origin == commitmsg.OriginSnapshot {
		author = ""
	}
	return NewCommit(commit.ID, author, text, trailers), trailers.Branch.Name == branch
}

// Content is what one pull request proposes. The zero value proposes nothing.
type Content struct {
	// Commits are sorted oldest first.
	Commits []Commit
	// RevertedAt has the objects whose proposed change the cluster has lost again, and when the hub saw that.
	RevertedAt map[manifest.Identity]time.Time
	// latest has the latest change of each object, unless that change is a withdrawal.
	latest map[manifest.Identity]commitmsg.ProposedChange
	events sets.Set[string]
}

// Clone returns a copy that can be changed without changing c.
func (c Content) Clone() Content {
	return Content{Commits: slices.Clone(c.Commits), RevertedAt: maps.Clone(c.RevertedAt), latest: maps.Clone(c.latest), events: maps.Clone(c.events)}
}

// Add appends a commit.
func (c *Content) Add(commit Commit) {
	c.Commits = append(c.Commits, commit)
	if c.latest == nil {
		c.latest = map[manifest.Identity]commitmsg.ProposedChange{}
		c.events = sets.New[string]()
	}
	for _, change := range commit.Changes {
		c.events.Insert(change.Event)
		if change.Action == commitmsg.Withdraws {
			delete(c.latest, change.Object)
			delete(c.RevertedAt, change.Object)
		} else {
			c.latest[change.Object] = change
		}
	}
}

// Latest returns an object's latest change, and false if nothing is proposed for the object.
func (c Content) Latest(object manifest.Identity) (commitmsg.ProposedChange, bool) {
	change, ok := c.latest[object]
	return change, ok
}

// Has reports whether something is proposed for an object.
func (c Content) Has(object manifest.Identity) bool {
	_, ok := c.latest[object]
	return ok
}

// HasEvent reports whether any commit has the change with this digest of a resourceVersion.
func (c Content) HasEvent(event string) bool { return c.events.Has(event) }

// Objects returns the objects for which something is proposed, sorted.
func (c Content) Objects() []manifest.Identity {
	return slices.SortedFunc(maps.Keys(c.latest), manifest.Identity.Compare)
}

// MarkReverted notes that the cluster has lost the change that is proposed for an object.
func (c *Content) MarkReverted(object manifest.Identity, now time.Time) {
	if c.RevertedAt == nil {
		c.RevertedAt = map[manifest.Identity]time.Time{}
	}
	c.RevertedAt[object] = now
}

// IsReverted reports whether the cluster has lost the change that is proposed for an object.
func (c Content) IsReverted(object manifest.Identity) bool { return !c.RevertedAt[object].IsZero() }

// Creates reports whether an object is one that the request adds to the base.
func (c Content) Creates(object manifest.Identity) bool {
	return c.netAction(object) == commitmsg.Creates
}

// Requested returns the latest commit that answers a CommitRequest, and false if there is none.
func (c Content) Requested() (Commit, bool) {
	for _, commit := range slices.Backward(c.Commits) {
		if commit.Request != "" {
			return commit, true
		}
	}
	return Commit{}, false
}

// netAction returns what all of an object's changes together do to the base.
func (c Content) netAction(object manifest.Identity) commitmsg.ProposedAction {
	action := c.latest[object].Action
	for _, commit := range c.Commits {
		for _, change := range commit.Changes {
			if action == commitmsg.Updates && change.Object == object && change.Action == commitmsg.Creates {
				return commitmsg.Creates
			}
		}
	}
	return action
}
