package credscan

import (
	"regexp"
	"strings"
)

const (
	// maxName limits how far a name is followed on each side of its keyword, and maxValue how far a value is.
	maxName  = 64
	maxValue = 4096
	// maxExpression limits the work on a long line with many names.
	maxExpression = 400
)

var (
	// separator matches what stands between a name and its value in YAML, JSON, TOML, properties, a shell, XML or a query.
	// The first form is for a list of environment variables, in which the name is itself the value of "name".
	separator = regexp.MustCompile(`^(?:\\?["']?(?:,|\s)\s*\\?["']?value\\?["']?\s*[:=]|\\?["']?\]?[ \t]*(?::=|=>|[:=])|</name>\s*<value>|>)[ \t]*`)
	// nextArgument matches what stands between the two arguments of a call such as define('PASSWORD', 'value').
	nextArgument = regexp.MustCompile(`^["'],[ \t]*`)
	spaces       = regexp.MustCompile(`^[ \t]+`)
	// lineLead matches what may stand before the name in a line that holds one setting.
	lineLead = regexp.MustCompile(`^[\s#-]*(?:export )?["']?$`)
	// nextItem matches what stands between a flag and its value in a list of arguments.
	nextItem = regexp.MustCompile(`^(?:["'],\s*|["']?\r?\n[ \t]*- +)`)
	// callLikeWord matches a value such as "Summer(2024)", which is more likely a password than a call.
	callLikeWord = regexp.MustCompile(`^\w*(\d\w*\(\w+|\(\w*\d\w*)\)$`)
	// code matches a value that is an expression of a program: a call, an index, a comparison, or another variable's field.
	code = regexp.MustCompile(`(?i)^(?:[a-z_][\w.:]*(\(.*\)|\[.*\]|\($)([;,. ]|$)|[=\x60:]|[{\[(]$|` +
		`(args|self|this|settings|config|cfg|conf|opts|options|env|os|process|ngx|var|local|sys|data|request)\.[\w.]+[,;]?$)`)
)

// findAssignment finds the value that a text gives to a name such as "password", of which keyword is a part.
func findAssignment(lines *textLines, keyword span) ([]span, int) {
	text := lines.text
	name := keyword
	for name.start > 0 && keyword.start-name.start < maxName && isNameByte(text[name.start-1]) {
		name.start--
	}
	for name.end < len(text) && name.end-keyword.end < maxName && isNameByte(text[name.end]) {
		name.end++
	}
	if name.end == len(text) || !strings.ContainsRune(":=<>\"'\\] \t\r\n,", rune(text[name.end])) {
		return nil, name.end
	}
	class := classOf(text[name.start:name.end])
	if class == ordinaryName {
		return nil, name.end
	}
	m := mentionAt(lines, name)
	if m.isYAMLKey() && (m.tail == "" || m.tail[0] == '#') {
		// Outside YAML, a value may start with "#".
		if found, hasValues := m.valuesBelow(class); hasValues || strings.HasPrefix(m.tail+" ", "# ") {
			return found, name.end
		}
	}
	if !m.assigns(class) {
		return nil, name.end
	}
	if blockHeader.MatchString(m.tail) {
		block, isCredential := lines.judgeBlock(m.tailStart, m.keyIndent(), class)
		if !isCredential {
			return nil, name.end
		}
		return []span{block}, block.end
	}
	value, isLiteral := m.value()
	if !isLiteral || !class.matches(text[value.start:value.end]) {
		return nil, name.end
	}
	return []span{value}, value.end
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '.' }

// mention is a name in a text, with the rest of its line taken apart.
type mention struct {
	*textLines
	// lead stands before the name, between is the separator, which may be empty, and tail is all that follows the separator.
	lead, name, between, tail string
	// tailStart is the position of tail in text.
	tailStart int
}

func mentionAt(lines *textLines, name span) mention {
	text := lines.text
	m := mention{textLines: lines, lead: leadOf(text, name.start), name: text[name.start:name.end], between: separator.FindString(text[name.end:])}
	if m.between == "" && (strings.HasSuffix(m.lead, `('`) || strings.HasSuffix(m.lead, `("`)) {
		m.between = nextArgument.FindString(text[name.end:])
	}
	if m.between == "" && strings.HasPrefix(m.name, "--") {
		m.between = nextItem.FindString(text[name.end:])
	}
	if m.between == "" {
		m.between = spaces.FindString(text[name.end:])
	}
	m.tailStart = name.end + len(m.between)
	tail := text[m.tailStart:min(len(text), m.tailStart+maxValue)]
	m.tail = strings.TrimRight(tail[:indexAnyOrEnd(tail, "\r\n")], " \t")
	return m
}

// leadOf returns what stands before a position in its line, up to maxName bytes.
func leadOf(text string, position int) string {
	lead := text[max(0, position-maxName):position]
	return lead[strings.LastIndexAny(lead, "\r\n")+1:]
}

// assigns reports whether the text gives the name a value, and does not only speak of it.
func (m mention) assigns(class nameClass) bool {
	isQuoted := strings.HasPrefix(m.tail, `"`) || strings.HasPrefix(m.tail, `'`)
	switch {
	case m.between == "", m.tail == "":
		return false
	case strings.HasSuffix(m.lead, "${"), strings.HasSuffix(m.lead, "$") && m.between == ":":
		// The name is a variable that is being read, as in "${PASSWORD:?missing}".
		return false
	case strings.HasSuffix(m.lead, "/") && m.between[0] == ':':
		// The name ends a path, as in the mount "/etc/passwd:ro".
		return false
	case m.between[0] == '>':
		return strings.HasSuffix(m.lead, "<")
	case strings.HasPrefix(m.name, "--") && nextItem.MatchString(m.between):
		// After a comma, a value without quotes is a variable of a program.
		return (isQuoted || !strings.Contains(m.between, ",")) && !strings.HasPrefix(strings.TrimLeft(m.tail, `"'`), "-")
	case nextArgument.FindString(m.between) == m.between:
		return isQuoted
	case strings.TrimSpace(m.between) != "":
		return true
	case strings.HasPrefix(m.name, "--"):
		return m.tail[0] != '-'
	case isQuoted:
		// This is SQL or a like language, unless the quote closes a text that the name is in.
		return class >= tokenName && strings.Count(m.lead, m.tail[:1])%2 == 0
	default:
		// This is a directive with one argument, such as "requirepass", if it has a line of a file to itself.
		// In a text of one line, such as "password missing", the argument also has to differ from a word.
		isDirective := class >= tokenName && strings.TrimSpace(m.lead) == "" && !containsAny(m.tail, " \t")
		return isDirective && (m.hasLineFeed || secretName.matches(m.tail))
	}
}

// value returns the value that is assigned, and false if that is no literal.
func (m mention) value() (_ span, isLiteral bool) {
	if strings.HasPrefix(m.tail, `"""`) {
		start := m.tailStart + len(`"""`)
		value, _, isClosed := strings.Cut(m.text[start:min(len(m.text), start+maxValue)], `"""`)
		return span{start, start + len(value)}, isClosed
	}
	for _, quote := range []string{`"`, `'`, `\"`} {
		if quoted, ok := strings.CutPrefix(m.tail, quote); ok {
			// A quote without a partner ends a prompt, as in echo "Password: ". A command within quotes may have quotes of its own.
			start := m.tailStart + len(quote)
			if !strings.Contains(quoted, quote) && m.isYAMLKey() {
				// YAML folds a long value over several lines.
				quoted = m.text[start:min(len(m.text), start+maxValue)]
			}
			value, _, isClosed := strings.Cut(quoted, quote)
			runsCommand := strings.Contains(value, "$(") && strings.Contains(quoted, ")")
			return span{start, start + len(value)}, isClosed && !runsCommand
		}
	}
	upTo := func(end int) span { return span{m.tailStart, m.tailStart + end} }
	isCommandLine := m.name[0] == '-' || m.between == "=" && hasNextSetting(m.tail)
	switch {
	case m.isYAMLKey() && callLikeWord.MatchString(m.tail):
		return upTo(len(m.tail)), true
	case isExpression(m.tail):
		return span{}, false
	case strings.HasSuffix(strings.TrimSpace(m.between), ">") && !strings.Contains(m.between, "="):
		// Without a closing tag, this is a placeholder in a text that explains a command.
		content, _, isElement := strings.Cut(m.tail, "</")
		return upTo(len(content)), isElement
	case strings.HasSuffix(strings.ToLower(m.name), "authorization"):
		return upTo(indexAnyOrEnd(m.tail, `"'`)), true
	case lineLead.MatchString(m.lead) && !isCommandLine:
		// The line holds one setting, so its value may have spaces.
		setting, _, _ := strings.Cut(m.tail, " #")
		return upTo(len(strings.TrimRight(setting, " ;,"))), true
	case strings.HasPrefix(m.between, ": ") && strings.Contains(m.tail, " ") && !strings.ContainsAny(m.lead, `{"'`):
		// This is prose, such as "cannot read the token: file not found".
		return span{}, false
	default:
		return upTo(indexAnyOrEnd(m.tail, " \t;&,\"'")), true
	}
}

// isExpression reports whether the rest of a line starts with code, a command or a placeholder, and so with no literal.
func isExpression(tail string) bool {
	tail = tail[:min(len(tail), maxExpression)]
	return code.MatchString(tail) || strings.HasPrefix(tail, "$(") || strings.ContainsAny(tail[:1], "{<%!(") && isHarmless(tail)
}

// hasNextSetting reports whether the rest of a line goes on after its value, with another setting or argument.
func hasNextSetting(tail string) bool {
	if containsAny(tail, " ;") {
		return true
	}
	for containsAny(tail, ",&") {
		tail = tail[indexAnyOrEnd(tail, ",&")+1:]
		if word := wordLength(tail); word > 0 && strings.HasPrefix(tail[word:], "=") {
			return true
		}
	}
	return false
}
