package history

import (
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// maxMessage is how many bytes of a commit message an Entry holds.
const maxMessage = 4 << 10

// Branch is the history of a Git branch, and the mirrored folders on that branch that the caller may see.
type Branch struct {
	// Name must be unique among the branches of one Search.
	Name   string
	Source Source
	// Folders is keyed by the path of the folder.
	Folders map[string]MirroredFolder
	// Statuses has the same keys, for the folders whose targets could be read from the hub.
	Statuses map[string]TargetStatus
	// CommitURL returns the address of the host's web page for a commit, or "" if there is no such page.
	CommitURL func(git.ID) string
}

// MirroredFolder is the directory of a branch to which one cluster is mirrored.
type MirroredFolder struct {
	Cluster string `json:"cluster"`
	// Target is the namespace/name of the GitTarget that writes the folder.
	Target string `json:"target"`
	Path   string `json:"path"`
}

// Entry describes what one commit has changed in one mirrored folder.
type Entry struct {
	Commit string `json:"commit"`
	URL    string `json:"url,omitempty"`
	MirroredFolder
	// ChangedAt is when the last of the selected changes was made. It orders the feed.
	ChangedAt time.Time `json:"changedAt"`
	// Time is the committer date, and Seen is the author date.
	Time time.Time `json:"time"`
	Seen time.Time `json:"seen"`

	// By names who has made the changes: a person, a tool such as "kubectl (user unknown)", or "unknown".
	By    string          `json:"by"`
	Actor commitmsg.Actor `json:"actor"`
	// Author and Email are the commit's author in Git. For lack of a user, a hub may have named itself there.
	Author string `json:"author"`
	Email  string `json:"email"`
	// User, Impersonator, FieldManagers and Origin come from Tideway's trailers, and are empty for anyone else's commit.
	User          string           `json:"user,omitempty"`
	Impersonator  string           `json:"impersonator,omitempty"`
	FieldManagers []string         `json:"fieldManagers,omitempty"`
	Origin        commitmsg.Origin `json:"origin,omitempty"`
	Message       string           `json:"message"`

	// ChangeCount counts all changes that the query selects. Changes lists at most Query.MaxChanges of them.
	ChangeCount int            `json:"changeCount"`
	Changes     []ObjectChange `json:"changes"`
	// CountByTime counts the selected changes by their times.
	CountByTime map[time.Time]int `json:"-"`
}

// Entry describes a commit's changes in one of the branch's folders, limited to those that the query selects.
func (b Branch) Entry(commit Commit, changes FolderChanges, q Query) Entry {
	return b.entry(parseCommit(commit), changes, q)
}

func (b Branch) entry(commit *parsedCommit, changes FolderChanges, q Query) Entry {
	f := b.Folders[changes.Path]
	trailers := commit.trailers
	e := Entry{
		Commit: commit.ID.String(), URL: b.CommitURL(commit.ID), MirroredFolder: f, Time: commit.Committed, Seen: commit.Authored,
		By: commit.madeBy(), Actor: commit.actor(),
		Author: phrase.Line(commit.Author.Name), Email: phrase.Line(commit.Author.Email), Message: phrase.Cut(commit.text, maxMessage),
		User: trailers.User, Impersonator: trailers.Impersonator, FieldManagers: trailers.FieldManagers, Origin: trailers.Origin,
		Changes: []ObjectChange{}, CountByTime: map[time.Time]int{},
	}
	for _, change := range changes.Changes {
		if !q.Matches(change.Identity()) {
			continue
		}
		span := commit.timeOf(change.Identity())
		change.Time = span.last
		if span.first.Before(span.last) {
			change.Earliest = span.first
		}
		if !q.Covers(change) {
			continue
		}
		e.ChangedAt = moment.Later(e.ChangedAt, change.Time)
		e.ChangeCount++
		e.CountByTime[change.Time]++
		if len(e.Changes) < q.MaxChanges {
			e.Changes = append(e.Changes, change)
		}
	}
	return e
}
