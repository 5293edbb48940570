package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// BlockedChange is a change of a live object that its document cannot take because of a variable.
type BlockedChange struct {
	// Pointer locates the field in the document. Keys are as the document spells them, so the pointer holds no variable's value.
	Pointer string
	// Variables names the variables that the field uses.
	Variables []string
	// Cause is a clause that follows the pointer in a message. It holds no value either.
	Cause string
}

// Definition is a value that a variable needs, so that a field gives what the cluster has.
type Definition struct {
	Variable, Value string
	// Pointer locates the field in the document that uses the variable.
	Pointer string
}

// variablePattern matches a variable that Flux substitutes after a build, such as ${region:=eu}. It also matches an
// escaped variable such as $${region}, which Flux turns into the literal text ${region}.
var variablePattern = regexp.MustCompile(`\$?\$\{[#_a-zA-Z](?:[^{}]|\{[^{}]*\})*\}`)

// variableNamePattern matches the start of a variable up to the end of its name. Messages quote only that much, because
// the variable's default value could be a secret.
var variableNamePattern = regexp.MustCompile(`\$\{[#\w]+`)

// HasVariable reports whether text holds a Flux variable.
func HasVariable(text string) bool {
	return strings.Contains(text, "${") && variablePattern.MatchString(text)
}

// CanExpandTo reports whether some values for the variables in template make template equal to text.
func CanExpandTo(template, text string) bool {
	if !HasVariable(template) {
		return template == text
	}
	literals := literalParts(template)
	if len(literals) == 1 {
		return literals[0] == text
	}
	rest, ok := strings.CutPrefix(text, literals[0])
	if !ok {
		return false
	}
	for _, literal := range literals[1 : len(literals)-1] {
		_, rest, ok = strings.Cut(rest, literal)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, literals[len(literals)-1])
}

// literalParts splits a template at its variables, and returns the text before, between and after them. An escaped
// variable is literal text, and loses its first dollar sign.
func literalParts(template string) []string {
	parts := []string{""}
	position := 0
	for _, match := range variablePattern.FindAllStringIndex(template, -1) {
		start, end := match[0], match[1]
		parts[len(parts)-1] += template[position:start]
		if isEscape(template[start:]) {
			parts[len(parts)-1] += template[start+1 : end]
		} else {
			parts = append(parts, "")
		}
		position = end
	}
	parts[len(parts)-1] += template[position:]
	return parts
}

func isEscape(match string) bool { return strings.HasPrefix(match, "$$") }

// ValueHasVariable reports whether any string or key inside a value holds a Flux variable.
func ValueHasVariable(value Value) bool { return firstVariable(value) != "" }

// firstVariable returns the first variable inside a value as "${name}", or "" if there is none.
func firstVariable(value Value) string {
	if text := compactJSON(value); HasVariable(text) {
		return variableNamePattern.FindString(text) + "}"
	}
	return ""
}

// wasSubstituted reports whether a string in a document has variables that Flux replaced before the string reached the
// cluster. If a variable such as ${HOME} is still there in the live value, the string is taken for a script that Flux did
// not touch, unless the string also has an escaped variable that has been unescaped.
//
// With a nil live value, wasSubstituted reports whether written is a string with variables.
func wasSubstituted(written, live Value) bool {
	template, _ := written.(string)
	if !HasVariable(template) {
		return false
	}
	text, _ := live.(string)
	variables := variablePattern.FindAllString(template, -1)
	remains := func(variable string) bool { return strings.Contains(text, variable) }
	wasUnescaped := func(variable string) bool { return isEscape(variable) && !remains(variable) }
	return !slices.ContainsFunc(variables, remains) || slices.ContainsFunc(variables, wasUnescaped)
}

// canBecomeValue reports whether written is a string whose variables can expand to live, which may also be a number or a
// bool.
func canBecomeValue(written, live Value) bool {
	template, _ := written.(string)
	return HasVariable(template) && CanExpandTo(template, fmt.Sprint(live))
}

// resolveVariables returns a copy of a document's value in which each substituted string has its live value. A field with
// variables is left out if the live object does not have the field. field is the name of the value, for Align.
func resolveVariables(field string, written, live Value) Value {
	switch written := written.(type) {
	case Fields:
		others, _ := live.(Fields)
		fields := make(Fields, len(written))
		for key, value := range written {
			if other, ok := others[key]; ok || !wasSubstituted(value, nil) {
				fields[key] = resolveVariables(key, value, other)
			}
		}
		return fields
	case List:
		others, _ := live.(List)
		list := make(List, len(written))
		for i, j := range Align(field, others, written) {
			list[i] = resolveVariables("", written[i], At(others, j))
		}
		return list
	}
	if live != nil && wasSubstituted(written, live) {
		return Copy(live)
	}
	return written
}

// LiteralLength returns the number of bytes of a template that are outside its variables.
func LiteralLength(template string) int { return len(variablePattern.ReplaceAllString(template, "")) }
