package githost

import (
	"regexp"
	"strings"
	"unicode"

	"tideway.dev/tideway/internal/phrase"
)

// These are the lengths, in bytes, that every host accepts. A Client cuts longer texts.
const (
	// MaxTitle leaves room for a draft's prefix within the 255 characters of GitLab and Gitea.
	MaxTitle = 240
	// MaxBody is for bodies and comments. GitHub has the lowest limit, of 65,536 characters.
	MaxBody = 65000
)

// breaker is a zero-width space. Inside a mention or a reference, it keeps a host from matching, and changes nothing for
// a reader. A backslash or a code span would not do, because hosts look for closing keywords in the raw text.
const breaker = "\u200b"

// triggers match what a host acts on, wherever it stands. The breaker belongs between the two groups of each.
var triggers = compileAll(
	// A mention. An @ that follows a letter or a digit belongs to an e-mail address or to an image's digest.
	`((?:^|[^A-Za-z0-9])@)([^\s\x{200b}])`,
	// A reference to an issue, a pull request or an epic.
	`([#!&])(\d)`,
	`(?i)((?:^|[^a-z0-9])g[hl]-)(\d)`,
	`(?i)(\[)((?:issue|work_item|epic):)`,
	`(?i)(/(?:issues|pulls?|merge_requests|work_items|discussions|epics)/)(\d)`,
	// The address of an issue, also if escapes disguise it.
	`(?i)(:)(//(?:/?[^\s/])*(?:/issues|/pull|/merge_requests|/work_items|/?[%\\]))`,
	// A keyword that closes an issue in another tracker, such as Jira.
	`((?i:clos|fix|resolv|implement|reopen)[A-Za-z]*:?\s+(?i:issues?\s+)?[A-Z][A-Z0-9_]*-)(\d)`,
	// An HTML tag, comment or entity. An e-mail address in angle brackets is none of these.
	`(<)([/!?]|[A-Za-z][A-Za-z0-9-]*(?:[\s/>:]|$))`,
	`(&)(#|[A-Za-z][A-Za-z0-9]*;)`,
	// A link or an image.
	`(\])(\()`,
	// A request to skip the checks.
	`(?i)(\[\s*(?:skip|no|ci|actions))([ _-]+(?:skip|ci|actions)\s*\])`,
	`(?i)(\*NO_)(CI\*)`,
	`(?i)(skip-)(checks\s*:)`,
)

// plainTriggers match what a host acts on only outside a code span.
var plainTriggers = compileAll(
	// The definition of a link, and an address that would become one.
	`(?m)(^[^A-Za-z\[\n]*\[[^\]]+\])(:)`,
	`([A-Za-z]:)(//)`,
	`(?i)(\bwww)(\.)`,
	// A slash command.
	`(?m)(^[ \t]*)(/)`,
	// What marks a draft at the start of a title. GitLab also looks for it at the start of a commit message.
	`(?i)(\A\s*[\[(])((?:draft|wip)[\])])`,
	`(?i)(\A\s*d)(raft(?::|\s+-\s|\s*\z))`,
	`(?i)(\A\s*w)(ip(?:[:\s]|\z))`,
	`(?i)(\A\s*(?:fixup|squash|amend))(!)`,
)

// codeDelimiters replaces what would end a code span, a table cell or a line by characters that look alike.
// An escaped pipe would do for a table, but a list item would show its backslash.
var codeDelimiters = strings.NewReplacer("`", "\u02cb", "|", "\u2223", "\n", " ", "\t", " ")

// Code returns text as one piece of inline code that no host acts on, for a table cell or a list item in Markdown.
func Code(text string) string {
	text = defuse(codeDelimiters.Replace(printable(text)), triggers)
	if text == "" {
		text = " "
	}
	return "`" + text + "`"
}

// Plain returns text for a title or a commit message. The result reads the same, but mentions nobody, neither refers to nor
// closes an issue, runs no slash command, has no HTML or link, skips no checks and marks no draft.
// Ordinary names, e-mail addresses and line breaks are left alone, and so is the result of an earlier call.
// Pass the whole title or message, because two harmless parts can join into a reference.
func Plain(text string) string {
	return defuse(defuse(printable(text), triggers), plainTriggers)
}

// defuse puts a breaker into every match of the patterns. Matches may overlap, so it repeats each pattern until none is left.
func defuse(text string, patterns []*regexp.Regexp) string {
	for _, pattern := range patterns {
		for pattern.MatchString(text) {
			text = pattern.ReplaceAllString(text, "${1}"+breaker+"${2}")
		}
	}
	return text
}

// printable turns every kind of line break into a line feed. It drops the other control characters, which a host might drop
// only after the triggers have been looked for, and the characters that make text run backwards.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029':
			return '\n'
		case r != '\t' && unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		default:
			return r
		}
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func compileAll(patterns ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(pattern)
	}
	return compiled
}

// fitTitle returns a title as one line of at most MaxTitle bytes.
func fitTitle(title string) string {
	return phrase.Cut(strings.Join(strings.Fields(title), " "), MaxTitle)
}

// fitBody cuts a body to at most MaxBody bytes. It cuts between lines where it can, so that no code span loses its end.
func fitBody(body string) string {
	if len(body) <= MaxBody {
		return body
	}
	const mark = "\n\n..."
	if end := strings.LastIndexByte(body[:MaxBody-len(mark)], '\n'); end > 0 {
		return body[:end] + mark
	}
	return phrase.Cut(body, MaxBody)
}
