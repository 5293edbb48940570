package commitmsg

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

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
	// User is the author's user name on the cluster. Impersonator is the user who has impersonated that user, if any.
	User, Impersonator string
	FieldManagers      []string
	// Request is the UID of the CommitRequest that the commit answers, and RequestedBy is the user who made that request.
	Request, RequestedBy string
}

// forgedLine matches the start of a line that the text of a message must not have: a trailer of Tideway's,
// a Co-authored-by trailer, which Git hosts credit to a person, and the two dividers at which Git stops looking for trailers.
var forgedLine = regexp.MustCompile(`(?im)^(tideway-|co-authored-by|---|# -+ >8)`)

// Compose returns a whole commit message: the text, followed by the trailers. It removes control characters from the
// text, and quotes each forged line with "> ".
func (t Trailers) Compose(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	text = forgedLine.ReplaceAllString(strings.TrimSpace(text), "> $1")
	message := fmt.Sprintf("%s\n\nTideway-Cluster: %s\nTideway-Cluster-ID: %s\nTideway-Target: %s\nTideway-Origin: %s\n",
		text, t.Cluster, t.ClusterID, t.Target, t.Origin)
	if !t.UnobservedSince.IsZero() {
		message += "Tideway-Unobserved-Since: " + t.UnobservedSince.UTC().Format(time.RFC3339) + "\n"
	}
	add := func(key, value string) {
		value = phrase.Line(value)
		if value != "" {
			message += key + ": " + value + "\n"
		}
	}
	add("Tideway-User", t.User)
	add("Tideway-Impersonator", t.Impersonator)
	for _, manager := range t.FieldManagers {
		add("Tideway-Field-Manager", manager)
	}
	add(requestTrailer, t.Request)
	add("Tideway-Requested-By", t.RequestedBy)
	return message
}

const requestTrailer = "Tideway-Commit-Request"

// Answers reports whether a message belongs to the commit that Tideway has made for the CommitRequest with this UID.
func Answers(message, uid string) bool {
	return IsOurs(message) && strings.Contains(message, "\n"+requestTrailer+": "+uid+"\n")
}

// IsOurs reports whether Tideway has written a commit message, by checking that the last paragraph starts with the
// Tideway-Cluster trailer. A message that only quotes Tideway's messages, as a squashed merge does, indents the
// trailers or has further text after them.
func IsOurs(message string) bool {
	message = strings.TrimSpace(message)
	return strings.HasPrefix(message[strings.LastIndex(message, "\n\n")+1:], "\nTideway-Cluster: ")
}

// Split is the inverse of Trailers.Compose. For a message that Tideway has not written, it returns the whole message as
// the text, and the zero Trailers.
func Split(message string) (text string, t Trailers) {
	message = strings.TrimSpace(message)
	if !IsOurs(message) {
		return message, t
	}
	end := strings.LastIndex(message, "\n\n")
	fields := map[string]*string{
		"Tideway-Cluster":      &t.Cluster,
		"Tideway-Cluster-ID":   &t.ClusterID,
		"Tideway-Target":       &t.Target,
		"Tideway-Origin":       (*string)(&t.Origin),
		"Tideway-User":         &t.User,
		"Tideway-Impersonator": &t.Impersonator,
		requestTrailer:         &t.Request,
		"Tideway-Requested-By": &t.RequestedBy,
	}
	for line := range strings.Lines(message[end+2:]) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch {
		case fields[key] != nil:
			*fields[key] = value
		case key == "Tideway-Field-Manager":
			t.FieldManagers = append(t.FieldManagers, value)
		case key == "Tideway-Unobserved-Since":
			t.UnobservedSince, _ = time.Parse(time.RFC3339, value)
		}
	}
	return message[:end], t
}
