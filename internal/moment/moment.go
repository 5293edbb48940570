// Package moment reads the times that people type, and writes and compares times.
package moment

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tideway.dev/tideway/internal/phrase"
)

// ago matches a duration such as 2d12h. Days have at most three digits, so that an abbreviated commit id such as
// 123456d is not taken for a duration.
var ago = regexp.MustCompile(`^(?:(\d{1,3})d)?((?:\d{1,6}(?:\.\d+)?[hms])*)$`)

var layouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05 MST", "2006-01-02T15:04:05 -0700", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// Parse reads a duration before now, such as 90m or 2d, or a date with an optional time.
// A date without a time zone is read in the zone of now.
func Parse(text string, now time.Time) (time.Time, error) {
	if match := ago.FindStringSubmatch(text); match != nil && text != "" {
		days, _ := strconv.Atoi(match[1])
		rest, _ := time.ParseDuration(match[2])
		return now.Add(-time.Duration(days)*24*time.Hour - rest), nil
	}
	for _, layout := range layouts {
		// Accept only UTC as a zone abbreviation, because Go gives an abbreviation that it does not know an offset of zero.
		if strings.HasSuffix(layout, "MST") && !strings.HasSuffix(text, " UTC") {
			continue
		}
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither like 90m or 2d, nor like 2026-03-01 or 2026-03-01T14:30:00Z", phrase.Line(text))
}

// Format returns a time as commits and messages spell it: in RFC 3339, in UTC and to the second.
func Format(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Earlier returns the earlier of two times. A zero time means "none", so the other time is returned.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
