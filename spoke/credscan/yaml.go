package credscan

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
)

// The YAML within a text is read line by line, because it may be a fragment or a template that no parser accepts.
var (
	// blockHeader matches the start of a block scalar, up to the comment that may follow.
	blockHeader = regexp.MustCompile(`^[|>][+\d-]*(?:\s+#|$)`)
	// loneValue matches a line with one word or one quoted text, and perhaps a comment. Its groups are the dash of an item, a key,
	// and the value.
	loneValue = regexp.MustCompile(`^ *(- +)?([\w.@-]+: +)?("[^"]*"|'[^']*'|[^\s"'#{\[|>-]\S*)\s*(?:\s#.*)?$`)
)

// textLines is a text that is being scanned from start to end. It remembers the lines that it has read ahead, because those lines
// may have keys themselves, and each key would otherwise read all the lines below it again.
type textLines struct {
	text        string
	hasLineFeed bool
	// line is the last stretch that is known to reach to the end of a line.
	line   span
	blocks map[int]*readBlock
	lists  map[listKind]readList
}

// readBlock is the last block that has been read for one indentation.
type readBlock struct {
	// end is the end of the last line, and contentEnd the end without the blank space.
	end, contentEnd int
	// cleared has, for each class, the start of the last part of the block that was no credential.
	cleared [passwordName + 1]int
}

// listKind is all that decides which lines below a key are its values, and which of the values are credentials.
type listKind struct {
	keyIndent        int
	class, itemClass nameClass
	hasKeys          bool
}

// readList says where the last values of a listKind end, and where the last credential among them starts.
type readList struct{ end, lastFound int }

// lineEnd returns the end of the line that has a position.
func (t *textLines) lineEnd(position int) int {
	if position < t.line.start || position >= t.line.end {
		t.line = span{position, position + indexAnyOrEnd(t.text[position:], "\r\n")}
	}
	return t.line.end
}

// judgeBlock returns the indentedBlock after a position, and whether that is a credential under a name of this class.
func (t *textLines) judgeBlock(position, indent int, class nameClass) (_ span, isCredential bool) {
	lineEnd := t.lineEnd(position)
	read := t.blocks[indent]
	if read == nil || read.end < lineEnd {
		block := indentedBlock(t.text, lineEnd, indent)
		content := strings.TrimRightFunc(t.text[block.start:block.end], unicode.IsSpace)
		read = &readBlock{end: block.end, contentEnd: block.start + len(content)}
		if t.blocks == nil {
			t.blocks = map[int]*readBlock{}
		}
		t.blocks[indent] = read
	}
	start := nextLine(t.text, lineEnd)
	if start >= read.contentEnd || start == read.cleared[class] {
		return span{}, false
	}
	if !class.matches(t.text[start:read.contentEnd]) {
		read.cleared[class] = start
		return span{}, false
	}
	return span{start, read.end}, true
}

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
// It leaves out those that an earlier key has found, but hasValues counts them too.
func (m mention) valuesBelow(class nameClass) (found []span, hasValues bool) {
	name := strings.ToLower(m.name)
	kind := listKind{keyIndent: m.keyIndent(), class: class, itemClass: class, hasKeys: name == "passwords"}
	if class == tokenName && !strings.HasSuffix(name, "s") {
		// A list under a name such as "authorization" or "token" is more often a list of modes or of scopes.
		kind.itemClass = secretName
	}
	lineEnd := m.lineEnd(m.tailStart)
	read := m.lists[kind]
	if read.end < lineEnd {
		found, read.end = kind.findValues(m.text, lineEnd)
		if len(found) > 0 {
			read.lastFound = found[len(found)-1].start
		}
		if m.lists == nil {
			m.lists = map[listKind]readList{}
		}
		m.lists[kind] = read
	}
	return found, read.lastFound > lineEnd
}

// findValues returns the credentials among the values below a line, and where the last line with a value ends.
func (k listKind) findValues(text string, lineEnd int) (found []span, end int) {
	end = lineEnd
	for start, line := range linesAfter(text, lineEnd) {
		match := loneValue.FindStringSubmatchIndex(line)
		if match == nil {
			break
		}
		isItem, hasKey, written := match[2] >= 0, match[4] >= 0, line[match[6]:match[7]]
		// The items of a list need not be indented by more than their key.
		isBelow := indentOf(line) > k.keyIndent || indentOf(line) == k.keyIndent && isItem
		if !isBelow || hasKey && (isItem || !k.hasKeys) || strings.HasSuffix(written, ":") {
			break
		}
		end = start + len(line)
		valueClass := k.class
		if isItem {
			valueClass = k.itemClass
		}
		if value := strings.Trim(written, `"'`); valueClass.matches(value) && !code.MatchString(written) {
			position := start + match[6] + strings.Index(written, value)
			found = append(found, span{position, position + len(value)})
		}
	}
	return found, end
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
			start := nextLine(text, end)
			end = start + indexAnyOrEnd(text[start:], "\r\n")
			if !yield(start, text[start:end]) {
				return
			}
		}
	}
}

// nextLine returns where the line after the end of a line starts.
func nextLine(text string, lineEnd int) int {
	if strings.HasPrefix(text[lineEnd:], "\r\n") {
		return lineEnd + 2
	}
	return lineEnd + 1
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
		isStructure := strings.HasPrefix(value, "#") || strings.HasSuffix(value, ":") || blockHeader.MatchString(value)
		if !isStructure && !isHarmless(strings.Trim(value, `"'`)) {
			found = append(found, span{position + start, position + start + len(value)})
		}
	}
	return found, block.end
}
