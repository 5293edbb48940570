package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// variablePattern matches what Flux substitutes after a build, such as ${region:=eu}, and its escape $${region}.
var variablePattern = regexp.MustCompile(`\$?\$\{[#_a-zA-Z](?:[^{}]|\{[^{}]*\})*\}`)

// variableNamePattern leaves out a default, which could be secret.
var variableNamePattern = regexp.MustCompile(`\$\{[#\w]+`)

// HasVariable reports whether text holds a Flux variable.
func HasVariable(text string) bool {
	return strings.Contains(text, "${") && variablePattern.MatchString(text)
}

// CanBecome reports whether some values of its variables turn template into text.
func CanBecome(template, text string) bool {
	if !HasVariable(template) {
		return template == text
	}
	fixed := literalParts(template)
	if len(fixed) == 1 {
		return fixed[0] == text
	}
	rest, ok := strings.CutPrefix(text, fixed[0])
	for _, part := range fixed[1 : len(fixed)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, fixed[len(fixed)-1])
}

// literalParts returns the text around a template's variables, with each escape as what it stands for.
func literalParts(template string) []string {
	parts, from := []string{""}, 0
	for _, at := range variablePattern.FindAllStringIndex(template, -1) {
		parts[len(parts)-1] += template[from:at[0]]
		if isEscape(template[at[0]:]) {
			parts[len(parts)-1] += template[at[0]+1 : at[1]]
		} else {
			parts = append(parts, "")
		}
		from = at[1]
	}
	parts[len(parts)-1] += template[from:]
	return parts
}

func isEscape(match string) bool { return strings.HasPrefix(match, "$$") }

// HoldsVariable reports whether some text in a value has a Flux variable.
func HoldsVariable(value Value) bool { return firstVariable(value) != "" }

func firstVariable(value Value) string {
	if text := compactJSON(value); HasVariable(text) {
		return variableNamePattern.FindString(text) + "}"
	}
	return ""
}

// wasSubstituted reports whether a document's value has variables that were replaced on its way to the cluster.
// A script that has its ${HOME} on the cluster too is plain text.
func wasSubstituted(written, live Value) bool {
	template, _ := written.(string)
	if !HasVariable(template) {
		return false
	}
	text, _ := live.(string)
	variables, remains := variablePattern.FindAllString(template, -1), func(v string) bool { return strings.Contains(text, v) }
	return !slices.ContainsFunc(variables, remains) || slices.ContainsFunc(variables, func(v string) bool { return isEscape(v) && !remains(v) })
}

func canBecomeValue(written, live Value) bool {
	template, _ := written.(string)
	return HasVariable(template) && CanBecome(template, fmt.Sprint(live))
}

// resolveVariables returns a copy of a document with the live values in the place of its variables.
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

// FixedLength returns how much of a template is not variables.
func FixedLength(template string) int { return len(variablePattern.ReplaceAllString(template, "")) }
