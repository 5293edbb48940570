package credscan

import "strings"

// A long line can have a name every few bytes, and the value of each name is followed for thousands of bytes. The functions
// here do that many times faster than a regular expression or strings.IndexAny would.

// indexAnyOrEnd returns the position of the first of some ASCII characters in a text, or the length of the text.
func indexAnyOrEnd(text, chars string) int {
	// The chunks grow, so that the work is proportional to the result even if one of the characters never occurs.
	for start, size := 0, 64; start < len(text); start, size = start+size, 4*size {
		chunk := text[start:min(len(text), start+size)]
		found := false
		for i := range len(chars) {
			if at := strings.IndexByte(chunk, chars[i]); at >= 0 {
				chunk, found = chunk[:at], true
			}
		}
		if found {
			return start + len(chunk)
		}
	}
	return len(text)
}

// containsAny reports whether a text has any of some ASCII characters.
func containsAny(text, chars string) bool { return indexAnyOrEnd(text, chars) < len(text) }

// encloses reports whether a line has an opening, then at least one character, and then a closing.
func encloses(line, opening, closing string) bool {
	if strings.IndexByte(line, closing[0]) < 0 {
		return false
	}
	_, rest, _ := strings.Cut(line, opening)
	return rest != "" && strings.Contains(rest[1:], closing)
}

// wordLength returns how many letters, digits and underscores a text starts with.
func wordLength(text string) (length int) {
	for length < len(text) && (isLetter(text[length]) || isDigit(text[length]) || text[length] == '_') {
		length++
	}
	return length
}
