package mirror

import (
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/commitmsg"
)

// changeOrigin says who or what a change comes from. Changes share a commit window only if their origins are equal.
type changeOrigin struct {
	// author is zero if attribution is off.
	author attribution.Author
	actor  commitmsg.Actor
	// tool is the program that has made the change. It is empty if that is not known, and if the author is.
	tool string
	// listed is true for a state that a list has found. No event was seen for such a state, so it has no author.
	listed bool
	// sampled is true for a state that stands for the many rewrites of a noisy object.
	sampled bool
}

// originOf returns the origin of an event. manager is the field manager of the event's write, or "" if that is not known.
func originOf(author attribution.Author, manager string) changeOrigin {
	origin := changeOrigin{author: author, actor: commitmsg.ActorOf(author.Username, manager)}
	if author.Username == "" {
		origin.tool = commitmsg.ToolOf(manager)
	}
	return origin
}

// joinedWith returns the origin of a commit that combines the changes of two origins. It keeps only what is true of both.
func (o changeOrigin) joinedWith(other changeOrigin) changeOrigin {
	if o.author != other.author {
		o.author = attribution.Unresolved
	}
	if o.actor != other.actor {
		o.actor = commitmsg.ActorUnknown
	}
	if o.tool != other.tool {
		o.tool = ""
	}
	o.listed = o.listed && other.listed
	o.sampled = o.sampled || other.sampled
	return o
}

// isAnonymous reports whether neither the user nor the tool is known, so that the changes may come from anyone.
func (o changeOrigin) isAnonymous() bool { return o.author.Username == "" && o.tool == "" }
