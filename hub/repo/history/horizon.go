package history

import (
	"slices"
	"time"

	"tideway.dev/tideway/internal/moment"
)

// horizonCommits is how many commits in a row have to be older than a time before a reader takes all earlier commits to
// be older too. One commit would not do, because the hubs that share a branch have different clocks.
const horizonCommits = 32

// horizon tells a reader that goes back through a branch how late a change in the unread commits can be.
// A commit can come long after its changes, but never before them.
type horizon struct {
	// recent holds the times of the commits that were read last.
	recent []time.Time
	// oldest is the time of the last commit of Tideway's that was read or, until there is one, of the last commit.
	oldest     time.Time
	hasTideway bool
}

func (h *horizon) add(c *parsedCommit) {
	at := moment.Later(c.Latest, c.bounds().lastDone)
	h.recent = append(h.recent, at)
	h.recent = h.recent[max(len(h.recent)-horizonCommits, 0):]
	if c.Mainline && (c.PushedByHub() || !h.hasTideway) {
		h.oldest, h.hasTideway = at, c.PushedByHub()
	}
}

// reached reports whether no unread commit has a change after a time.
func (h *horizon) reached(at time.Time) bool {
	return len(h.recent) == horizonCommits && !slices.ContainsFunc(h.recent, at.Before)
}
