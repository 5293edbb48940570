package credscan

import (
	"regexp"
	"strings"
)

const (
	// maxName limits how far a name is followed on each side of its keyword, and maxValue how far a value is.
	maxName  = 64
	maxValue = 4096
)

var (
	// separator matches what stands between a name and its value in YAML, JSON, TOML, properties, a shell, XML or a query.
	// The first form is that of a list of environment variables, in which the name is itself the value of "name".
	separator = regexp.MustCompile(`^(?:\\?["']?(?:,|\s)\s*\\?["']?value\\?["']?\s*[:=]|\\?["']?\]?[ \t]*(?::=|=>|[:=])|</name>\s*<value>|>)[ \t]*`)
	// nextArgument matches what stands between the two arguments of a call such as define('PASSWORD', 'value').
	nextArgument = regexp.MustCompile(`^["'],[ \t]*`)
	// lineLead matches what may stand before the name in a line that holds one setting.
	lineLead   = regexp.MustCompile(`^[\s#-]*(?:export )?["']?$`)
	blockStart = regexp.MustCompile(`^[|>][+\d-]*$`)
	// code matches a value that is an expression of a program: a call, an index, a comparison, or another variable's field.
	code = regexp.MustCompile("(?i)^[a-z_][\\w.:]*(\\(.*\\)|\\[.*\\]|\\($)([;,. ]|$)|^[=`:]|^[{\\[(]$|^(args|self|this|settings|config|cfg|conf|opts|options|env|os|process|ngx|var|local|sys|data|request)\\.[\\w.]+[,;]?$")
)

// findAssignment finds the value that a text gives to a name such as "password", of which keyword is a part.
func findAssignment(text string, keyword span) ([]span, int) {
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
	value, ok := valueAfter(text, name, class)
	if !ok || !class.matches(text[value.start:value.end]) {
		return nil, name.end
	}
	return []span{value}, value.end
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '.' }

// valueAfter returns the value that follows a name in a text, and false if the text gives the name no literal value.
func valueAfter(text string, name span, class nameClass) (span, bool) {
	lead := text[max(0, name.start-maxName):name.start]
	lead = lead[strings.LastIndexAny(lead, "\r\n")+1:]
	startsLine := lineLead.MatchString(lead)

	between := separator.FindString(text[name.end:])
	if between == "" && (strings.HasSuffix(lead, `('`) || strings.HasSuffix(lead, `("`)) {
		between = nextArgument.FindString(text[name.end:])
	}
	isTag := strings.HasSuffix(strings.TrimSpace(between), ">") && !strings.Contains(between, "=")
	// A name after a slash ends a path, as in the line of a mount "/etc/passwd:ro".
	if strings.HasPrefix(between, ">") && !strings.HasSuffix(lead, "<") || strings.HasSuffix(lead, "/") && strings.HasPrefix(between, ":") {
		return span{}, false
	}
	// In "${PASSWORD:-default}" and "$TOKEN:", the name is a variable that is being read.
	if strings.HasSuffix(lead, "${") || strings.HasSuffix(lead, "$") && between == ":" {
		return span{}, false
	}
	rest := text[name.end+len(between):]
	line := rest[:min(len(rest), maxValue)]
	line = line[:indexAnyOrEnd(line, "\r\n")]
	word := strings.TrimSpace(line)
	start := name.end + len(between) + strings.Index(line, word)
	isQuoted := strings.HasPrefix(word, `"`) || strings.HasPrefix(word, `'`)
	if between == "" {
		// A value follows a space after a flag, in a directive such as "requirepass", and in quotes, as in SQL.
		isFlag := strings.HasPrefix(text[name.start:], "--") && !strings.HasPrefix(word, "-")
		isDirective := strings.TrimSpace(lead) == "" && !strings.ContainsAny(word, " \t") && strings.Contains(text, "\n")
		followsSpace := line != "" && (line[0] == ' ' || line[0] == '\t')
		if !followsSpace || !isFlag && (class < tokenName || !isDirective && (!isQuoted || strings.Count(lead, word[:1])%2 == 1)) {
			return span{}, false
		}
	} else if nextArgument.FindString(between) == between && !isQuoted {
		return span{}, false
	}

	for _, quote := range []string{`"""`, `"`, `'`, `\"`} {
		if quoted, ok := strings.CutPrefix(word, quote); ok {
			value, _, isClosed := strings.Cut(quoted, quote)
			// A quote without a partner on its line ends a prompt, as in echo "Password: ".
			// In a shell, a command's own quotes may stand within the quotes of the value.
			runsCommand := strings.Contains(value, "$(") && strings.Contains(quoted, ")")
			return span{start + len(quote), start + len(quote) + len(value)}, isClosed && !runsCommand
		}
	}
	switch {
	case blockStart.MatchString(word):
		return indentedBlock(text, start+len(word), len(lead)), true
	case code.MatchString(word), word == "", strings.ContainsAny(word[:1], "{<%!(") && isHarmless(word), strings.HasPrefix(word, "$("):
		return span{}, false
	case isTag:
		// Without a closing tag, this is a placeholder in a text that explains a command.
		content, _, isElement := strings.Cut(word, "</")
		return span{start, start + len(content)}, isElement
	case strings.HasSuffix(strings.ToLower(text[name.start:name.end]), "authorization"):
		word = word[:indexAnyOrEnd(word, `"'`)]
	case startsLine && text[name.start] != '-' && (between != "=" || !strings.ContainsAny(word, " ;")):
		// The rest of the line is the value, unless the line is a shell command or a connection string.
		word, _, _ = strings.Cut(word, " #")
		word = strings.TrimRight(word, " ;,")
	case strings.HasPrefix(between, ": ") && strings.Contains(word, " ") && !strings.ContainsAny(lead, "{\"'"):
		// This is prose, such as "cannot read the token: file not found".
		return span{}, false
	default:
		word = word[:indexAnyOrEnd(word, " \t;&,\"'")]
	}
	return span{start, start + len(word)}, true
}

func indexAnyOrEnd(text, chars string) int {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return i
	}
	return len(text)
}

// indentedBlock returns the lines after a position's own line that are blank, or are indented by more than indent.
func indentedBlock(text string, position, indent int) span {
	_, rest, _ := strings.Cut(text[position:], "\n")
	block := span{len(text) - len(rest), len(text) - len(rest)}
	for line := range strings.Lines(rest) {
		if strings.TrimSpace(line) != "" && len(line)-len(strings.TrimLeft(line, " ")) <= indent {
			break
		}
		block.end += len(line)
	}
	return block
}
