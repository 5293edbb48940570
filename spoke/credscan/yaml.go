package credscan

import (
	"iter"
	"regexp"
	"strings"
)

// The YAML within a text is read line by line, because it may be a fragment or a template that no parser accepts.
var (
	blockStart = regexp.MustCompile(`^[|>][+\d-]*(\s+#.*)?$`)
	// loneValue matches a line with one word or one quoted text, and perhaps a comment. Its groups are the dash of an item, a key,
	// and the value.
	loneValue = regexp.MustCompile(`^ *(- +)?([\w.@-]+: +)?("[^"]*"|'[^']*'|[^\s"'#{\[|>-]\S*)\s*(?:\s#.*)?$`)
)

// isYAMLKey reports whether the name starts its line and is followed by a colon, or is the name of a variable with a "value:".
func (m mention) isYAMLKey() bool {
	between := strings.TrimSpace(m.between)
	// A quote before the name has to close before the colon, or else the name is in a prompt such as "Password: ".
	isInQuotes := between == ":" && hasAnySuffix(m.lead, `"`, `'`)
	return strings.HasSuffix(between, "value:") || strings.HasSuffix(between, ":") && lineLead.MatchString(m.lead) && !isInQuotes
}

// keyIndent returns the indentation of the key before the tail. For a variable that key is "value", on a later line than the name.
func (m mention) keyIndent() int {
	line := leadOf(m.text, m.tailStart)
	return len(line) - len(strings.TrimLeft(line, " -"))
}

// valuesBelow returns the credentials of a key that has its value on the next line, has a list of values, or is "passwords".
func (m mention) valuesBelow(class nameClass) (found []span) {
	keyIndent, name := m.keyIndent(), strings.ToLower(m.name)
	for start, line := range linesAfter(m.text, m.tailStart) {
		match := loneValue.FindStringSubmatchIndex(line)
		if match == nil {
			break
		}
		isItem, hasKey, written := match[2] >= 0, match[4] >= 0, line[match[6]:match[7]]
		// The items of a list need not be indented by more than their key.
		isBelow := indentOf(line) > keyIndent || indentOf(line) == keyIndent && isItem
		if !isBelow || hasKey && (isItem || name != "passwords") || strings.HasSuffix(written, ":") {
			break
		}
		valueClass := class
		if isItem && class == tokenName && !strings.HasSuffix(name, "s") {
			// A list under a name such as "authorization" or "token" is more often a list of modes or of scopes.
			valueClass = secretName
		}
		if value := strings.Trim(written, `"'`); valueClass.matches(value) && !code.MatchString(written) {
			position := start + match[6] + strings.Index(written, value)
			found = append(found, span{position, position + len(value)})
		}
	}
	return found
}

// indentedBlock returns the lines after a position's own line that are blank, or are indented by more than indent.
func indentedBlock(text string, position, indent int) span {
	block := span{position, position}
	for start, line := range linesAfter(text, position) {
		if strings.TrimSpace(line) != "" && indentOf(line) <= indent {
			break
		}
		if block.start == position {
			block.start = start
		}
		block.end = start + len(line)
	}
	return block
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// linesAfter yields the position and the content of each line after a position's own line. A line may end in LF, CRLF or CR.
func linesAfter(text string, position int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for end := position + indexAnyOrEnd(text[position:], "\r\n"); end < len(text); {
			start := end + 1
			if strings.HasPrefix(text[end:], "\r\n") {
				start++
			}
			end = start + indexAnyOrEnd(text[start:], "\r\n")
			if !yield(start, text[start:end]) {
				return
			}
		}
	}
}

// findSecretBlock finds the values under a key that has only secret values, such as a Secret's stringData.
func findSecretBlock(text string, keyword span) (found []span, _ int) {
	lead := leadOf(text, keyword.start)
	if strings.Trim(lead, " -") != "" {
		return nil, keyword.end
	}
	block := indentedBlock(text, keyword.end, len(lead))
	for position, line := range linesAfter(text[:block.end], keyword.end) {
		start := len(settingName.FindString(line))
		value := strings.TrimSpace(line[start:])
		isStructure := strings.HasPrefix(value, "#") || strings.HasSuffix(value, ":") || blockStart.MatchString(value)
		if !isStructure && !isHarmless(strings.Trim(value, `"'`)) {
			found = append(found, span{position + start, position + start + len(value)})
		}
	}
	return found, block.end
}
