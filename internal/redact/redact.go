// Package redact takes the values of Secrets out of a message from another program, such as CUE or an API server.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mark stands in the place of a value.
const Mark = "(hidden)"

// minInsideWord is the length from which a value is hidden even inside a word. Hiding shorter values there would leave
// little of a message.
const minInsideWord = 4

// echoed matches the value of a field that an API server quotes in an error. A module may have derived it from a secret.
var echoed = regexp.MustCompile(`((?:Invalid|Unsupported|Duplicate) value: |Not found: |, got )("(?:[^"\\]|\\.)*"|[\[{&].*[\]}]|[^\s:,]+)`)

// Secrets are values that no message may show.
type Secrets []string

// Hide returns text without the values, also where they are quoted, in base64, or split into lines.
func (s Secrets) Hide(text string) string {
	if len(s) == 0 {
		return text
	}
	var forms []string
	for _, value := range s {
		quoted := strconv.Quote(value)
		encoded, _ := json.Marshal(value)
		forms = append(forms, value, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]), base64.StdEncoding.EncodeToString([]byte(value)))
		for line := range strings.Lines(value) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	var shown strings.Builder
	for at := 0; at < len(text); {
		if i := slices.IndexFunc(forms, func(form string) bool { return standsAt(text, at, form) }); i >= 0 {
			shown.WriteString(Mark)
			at += len(forms[i])
		} else {
			shown.WriteByte(text[at])
			at++
		}
	}
	return shown.String()
}

// HideEchoes is Hide for an API server's error. If there are any secrets, it also hides every field value that the
// error quotes.
func (s Secrets) HideEchoes(text string) string {
	if len(s) == 0 {
		return text
	}
	return s.Hide(echoed.ReplaceAllString(text, "$1"+Mark))
}

// standsAt reports whether a form of a secret starts at an offset of text, and is to be hidden there.
func standsAt(text string, at int, form string) bool {
	if form == "" || !strings.HasPrefix(text[at:], form) {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at+len(form):])
	return len(form) >= minInsideWord || !inWord(before) && !inWord(after)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
