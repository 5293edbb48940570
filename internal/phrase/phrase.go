// Package phrase words the messages that users read.
// The same cause always gives the same text, so a failure that repeats rewrites no status.
package phrase

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxListed = 5
	maxLength = 600
)

// volatile matches what differs between two occurrences of one network error.
var volatile = regexp.MustCompile(
	`\b(Get|Post) "[^"]*": |\S+:\d+->|current time \S+ is |stream ID \d+; |\(Client\.Timeout[^)]*\)`)

// Cause returns the text of err on one line, without request URLs, source ports and the current time.
func Cause(err error) string {
	var timeout net.Error
	if errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout() {
		return "no answer in time"
	}
	return Line(volatile.ReplaceAllString(err.Error(), ""))
}

// Line makes text from outside safe to show: one line of bounded length, with no control characters.
func Line(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	})
	return Cut(strings.Join(words, " "), maxLength)
}

// Cut shortens text to at most limit bytes, and marks the cut.
func Cut(text string, limit int) string {
	const mark = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

// List joins the first few items and counts the others.
func List(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:maxListed], separator), separator, len(items)-maxListed)
}

// Count returns "1 object" or "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
