package commitmsg

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// Origin says how the hub learned of the changes in a commit.
type Origin string

// The values of the Tideway-Origin trailer.
const (
	// OriginEvent marks changes that a watch has reported as they happened.
	OriginEvent Origin = "event"
	// OriginSnapshot marks differences that were found by comparing a list of the cluster's objects with the folder.
	OriginSnapshot Origin = "snapshot"
	// OriginCoalesced marks the changes of several commit windows, merged into one commit to stay within the memory budget.
	OriginCoalesced Origin = "coalesced"
	// OriginSampled marks the latest states of objects that a controller keeps rewriting. The states in between were left out.
	OriginSampled Origin = "sampled"
)

// Trailers holds the values of the Git trailers at the end of a commit of Tideway's.
// Cluster, ClusterID, Target and Origin are always written, and the others only if they are set.
type Trailers struct {
	// Target is the namespace/name of the GitTarget.
	Cluster, ClusterID, Target string
	Origin                     Origin
	// UnobservedSince is when the hub stopped seeing changes before a snapshot commit, or zero if that is not known.
	// The snapshot's changes happened at some time since then.
	UnobservedSince time.Time
	// Committed repeats the committer date. A copy of the commit, such as a cherry-pick, keeps the trailers and gets another date.
	Committed time.Time
	// Actor is the kind of writer that has made the changes. A commit of an earlier release has none.
	Actor Actor
	// User is the author's user name on the cluster. Impersonator is the user who has impersonated that user, if any.
	User, Impersonator string
	FieldManagers      []string
	// Request is the UID of the CommitRequest that the commit answers, and RequestedBy is the user who made that request.
	Request, RequestedBy string
	// Gaps are the times at which the cluster was not seen, and which no earlier commit of the target names.
	Gaps []Gap
	// Changes has the time of each change that was not made at the commit's author date.
	Changes []ChangeTime
	// The other fields are set in the commits of a pull request. Path is the target's folder, which may have no marker.
	Path     string
	Branch   BranchPosition
	Proposes []ProposedChange
}

// forgedLine matches the start of a line that the text of a message must not have: a trailer of Tideway's,
// a Co-authored-by trailer, which Git hosts credit to a person, and the two dividers at which Git stops looking for trailers.
var forgedLine = regexp.MustCompile(`(?im)^([\t\pZ]*tideway-|co-authored-by|---|# -+ >8)`)

// Compose returns a whole commit message: the text, followed by the trailers. It removes control characters from the
// text, and quotes each forged line with "> ".
func (t Trailers) Compose(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	var message strings.Builder
	fmt.Fprintf(&message, "%s\n\nTideway-Cluster: %s\nTideway-Cluster-ID: %s\nTideway-Target: %s\nTideway-Origin: %s\n",
		forgedLine.ReplaceAllString(strings.TrimSpace(text), "> $1"), t.Cluster, t.ClusterID, t.Target, t.Origin)
	add := func(key, value string) {
		value = phrase.Line(value)
		if value != "" {
			fmt.Fprintf(&message, "%s: %s\n", key, value)
		}
	}
	if !t.UnobservedSince.IsZero() {
		add("Tideway-Unobserved-Since", moment.Format(t.UnobservedSince))
	}
	if !t.Committed.IsZero() {
		add(committedTrailer, moment.Format(t.Committed))
	}
	add("Tideway-Actor", string(t.Actor))
	add("Tideway-User", t.User)
	add("Tideway-Impersonator", t.Impersonator)
	for _, manager := range t.FieldManagers {
		add("Tideway-Field-Manager", manager)
	}
	add(requestTrailer, t.Request)
	add("Tideway-Requested-By", t.RequestedBy)
	for _, gap := range t.Gaps {
		add("Tideway-Gap", gap.String())
	}
	for _, change := range t.Changes {
		// The text is escaped already, and must not be shortened.
		fmt.Fprintf(&message, "Tideway-Change: %s\n", change)
	}
	add(pathTrailer, t.Path)
	if t.Branch.Name != "" {
		add(branchTrailer, t.Branch.String())
	}
	for _, change := range t.Proposes {
		fmt.Fprintf(&message, "%s: %s\n", proposesTrailer, change)
	}
	return message.String()
}

const (
	requestTrailer   = "Tideway-Commit-Request"
	committedTrailer = "Tideway-Committed"
	pathTrailer      = "Tideway-Path"
	branchTrailer    = "Tideway-Branch"
	proposesTrailer  = "Tideway-Proposes"
)

// IsOriginal reports whether a commit with this message and this committer date is one that a hub has made, and no copy of one.
// A commit of an earlier release does not name its date, and so cannot be told from a copy.
func IsOriginal(message string, committed time.Time) bool {
	_, named, namesDate := strings.Cut(message, "\n"+committedTrailer+": ")
	return IsOurs(message) && (!namesDate || strings.HasPrefix(named, moment.Format(committed)))
}

// Answers reports whether a message belongs to the commit that Tideway has made for the CommitRequest with this UID.
func Answers(message, uid string) bool {
	return IsOurs(message) && strings.Contains(message, "\n"+requestTrailer+": "+uid+"\n")
}

// IsOurs reports whether Tideway has written a commit message, by checking that the last paragraph starts with the
// Tideway-Cluster trailer. A message that only quotes Tideway's messages, as a squashed merge does, indents the
// trailers or has further text after them.
func IsOurs(message string) bool {
	message = strings.TrimSpace(message)
	return strings.HasPrefix(message[lastBlankLine(message)+1:], "\nTideway-Cluster: ")
}

// lastBlankLine is strings.LastIndex(message, "\n\n"), which takes five times as long.
func lastBlankLine(message string) int {
	last := -1
	for {
		i := strings.Index(message[last+1:], "\n\n")
		if i < 0 {
			return last
		}
		last += i + 1
	}
}

// Split is the inverse of Trailers.Compose. For a message that Tideway has not written, it returns the whole message as
// the text, and the zero Trailers.
func Split(message string) (text string, t Trailers) {
	message = strings.TrimSpace(message)
	if !IsOurs(message) {
		return message, t
	}
	end := lastBlankLine(message)
	for line := range strings.Lines(message[end+2:]) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key {
		case "Tideway-Cluster":
			t.Cluster = value
		case "Tideway-Cluster-ID":
			t.ClusterID = value
		case "Tideway-Target":
			t.Target = value
		case "Tideway-Origin":
			t.Origin = Origin(value)
		case "Tideway-Actor":
			t.Actor = Actor(value)
		case "Tideway-User":
			t.User = value
		case "Tideway-Impersonator":
			t.Impersonator = value
		case requestTrailer:
			t.Request = value
		case "Tideway-Requested-By":
			t.RequestedBy = value
		case "Tideway-Field-Manager":
			t.FieldManagers = append(t.FieldManagers, value)
		case "Tideway-Unobserved-Since":
			t.UnobservedSince, _ = time.Parse(time.RFC3339, value)
		case committedTrailer:
			t.Committed, _ = time.Parse(time.RFC3339, value)
		case "Tideway-Gap":
			if gap, ok := parseGap(value); ok {
				t.Gaps = append(t.Gaps, gap)
			}
		case pathTrailer:
			t.Path = value
		case branchTrailer:
			t.Branch = parseBranchPosition(value)
		case proposesTrailer:
			if change, ok := parseProposedChange(value); ok {
				t.Proposes = append(t.Proposes, change)
			}
		case "Tideway-Change":
			if change, ok := parseChangeTime(value); ok {
				t.Changes = append(t.Changes, change)
			}
		}
	}
	return message[:end], t
}
