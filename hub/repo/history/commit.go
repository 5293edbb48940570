package history

import (
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// defaultCommitter is the name under which a hub commits, unless its GitProvider gives another.
const defaultCommitter = "Tideway"

// parsedCommit is a commit with its message taken apart. It tells when each of its changes was made, and by whom.
type parsedCommit struct {
	Commit
	text string
	// trailers is zero for anyone else's commit, except for the user that a squashed pull request's title names.
	trailers commitmsg.Trailers
	// fromCluster is true if the commit has changes that a hub has seen in a cluster, even if a host has rebased or squashed them.
	fromCluster bool
	// hubsAuthor is true if the commit has the author and the author date that a hub has given it.
	hubsAuthor bool
	// mergesProposals is true for a merge whose trailers.Changes have the times of the proposed commits that it brings in.
	mergesProposals bool
}

func parseCommit(commit Commit) *parsedCommit {
	c := &parsedCommit{Commit: commit, text: strings.TrimSpace(commit.Message)}
	switch {
	case commit.Proposed:
		c.parseProposal()
	case commit.ByTideway:
		c.text, c.trailers = commitmsg.Split(commit.Message)
		c.fromCluster, c.hubsAuthor = true, true
		slices.SortFunc(c.trailers.Changes, func(a, b commitmsg.ChangeTime) int { return a.Object.Compare(b.Object) })
	default:
		c.parseSquashedTitle()
	}
	return c
}

// timeSpan says when a change was made. By last, the object had the committed state. Before first, it had the earlier state.
type timeSpan struct{ first, last time.Time }

func newTimeSpan(first, last time.Time) timeSpan {
	if first.IsZero() || first.After(last) {
		first = last
	}
	return timeSpan{first: first.UTC(), last: last.UTC()}
}

// defaultTime returns the time of the changes that have no trailer of their own.
func (c *parsedCommit) defaultTime() timeSpan {
	if !c.hubsAuthor {
		return newTimeSpan(c.Earliest, c.Latest)
	}
	return newTimeSpan(c.trailers.UnobservedSince, c.Authored)
}

// timeOf returns when the commit's change to a document was made.
func (c *parsedCommit) timeOf(document manifest.Identity) timeSpan {
	changes := c.trailers.Changes
	search := func(id manifest.Identity) (int, bool) {
		return slices.BinarySearchFunc(changes, id, func(c commitmsg.ChangeTime, id manifest.Identity) int { return c.Object.Compare(id) })
	}
	i, found := search(document)
	if !found {
		// A kustomization may have given a namespace to the document of a cluster-scoped object.
		i, found = search(manifest.Identity{GroupKind: document.GroupKind, Name: document.Name})
	}
	if !found && (document.Namespace == "" || document.HasVariable()) {
		i = slices.IndexFunc(changes, func(c commitmsg.ChangeTime) bool { return document.MayDescribe(c.Object) })
		found = i >= 0
	}
	if !found {
		return c.defaultTime()
	}
	return newTimeSpan(changes[i].First, changes[i].Last)
}

// timeBounds encloses the times of all changes of a commit.
type timeBounds struct {
	// No change has begun before firstBegun, and each has ended between firstDone and lastDone.
	firstBegun, firstDone, lastDone time.Time
}

// bounds works out the commit's timeBounds from its message, without reading a file.
func (c *parsedCommit) bounds() timeBounds {
	span := c.defaultTime()
	b := timeBounds{firstBegun: span.first, firstDone: span.last, lastDone: span.last}
	for _, change := range c.trailers.Changes {
		span := newTimeSpan(change.First, change.Last)
		b = timeBounds{moment.Earlier(b.firstBegun, span.first), moment.Earlier(b.firstDone, span.last), moment.Later(b.lastDone, span.last)}
	}
	return b
}

// actor returns the kind of writer behind the commit's changes. An edit in Git counts as manual.
func (c *parsedCommit) actor() commitmsg.Actor {
	t := c.trailers
	switch {
	case !c.fromCluster:
		return commitmsg.ActorManual
	case slices.Contains(commitmsg.Actors, t.Actor):
		return t.Actor
	case len(t.FieldManagers) == 0:
		return commitmsg.ActorOf(t.User, "")
	}
	// An earlier release has put the changes of different tools into one commit, and has not noted which made which.
	actor := commitmsg.ActorOf(t.User, t.FieldManagers[0])
	if slices.ContainsFunc(t.FieldManagers, func(manager string) bool { return commitmsg.ActorOf(t.User, manager) != actor }) {
		return commitmsg.ActorUnknown
	}
	return actor
}

// madeBy names who has made the commit's changes. Where a hub has named itself as the author, for lack of a user, that
// is the tools or "unknown".
func (c *parsedCommit) madeBy() string {
	name := c.Author.Name
	switch {
	case c.trailers.User != "" && !c.hubsAuthor:
		// The author of a squash is whoever has opened the pull request, which is the hub's account on the host.
		return phrase.Line(c.trailers.User)
	case !c.fromCluster, c.trailers.User != "", c.ByTideway && name != c.Committer.Name && name != defaultCommitter:
		return phrase.Line(name)
	}
	var tools []string
	for _, manager := range c.trailers.FieldManagers {
		tools = append(tools, commitmsg.ToolOf(manager))
	}
	if len(tools) == 0 {
		return "unknown"
	}
	slices.Sort(tools)
	return phrase.Line(phrase.List(slices.Compact(tools), ", ")) + " (user unknown)"
}

// matchesWriter reports whether the commit satisfies Query.Author and Query.Actor.
func (c *parsedCommit) matchesWriter(q Query) bool {
	if q.Actor != "" && c.actor() != q.Actor {
		return false
	}
	if q.Author == "" {
		return true
	}
	names := strings.Join([]string{c.madeBy(), c.Author.Name, c.Author.Email, c.trailers.User, c.trailers.Impersonator}, "\n")
	return strings.Contains(strings.ToLower(names), strings.ToLower(q.Author))
}
