package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// removedValue stands in for the items of a list until all pointers are resolved, so that indexes do not shift.
type removedValue struct{}

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
)

// Tokens returns the keys and indexes of a JSON pointer.
func Tokens(pointer string) []string {
	tokens := strings.Split(pointer, "/")[1:]
	for i, token := range tokens {
		tokens[i] = unescapePointer.Replace(token)
	}
	return tokens
}

// Child returns the pointer to a key or an index below another pointer.
func Child(pointer, token string) string { return pointer + "/" + escapePointer.Replace(token) }

// Remove deletes what JSON pointers (RFC 6901) point to. A pointer to nothing is no error.
func Remove(object Fields, pointers []string) {
	for _, pointer := range pointers {
		markRemoved(object, Tokens(pointer))
	}
	sweepRemoved(object)
	dropEmptyMetadata(Get[Fields](object, "metadata"))
	// An object must look the same with an ignored annotation, such as that of kubectl rollout restart, as without.
	eachMap(object, []string{"spec", "template", "metadata"}, func(metadata Fields) {
		if slices.ContainsFunc(pointers, func(p string) bool { return strings.HasPrefix(p, "/spec/template/metadata/") }) {
			dropEmptyMetadata(metadata)
		}
	})
}

// copyAtPointers makes object agree with source wherever the pointers point.
func copyAtPointers(object, source Fields, pointers []string) {
	var lacking []string
	for _, pointer := range pointers {
		if value := lookUp(source, Tokens(pointer)); value != nil {
			put(object, Tokens(pointer), Copy(value))
		} else {
			lacking = append(lacking, pointer)
		}
	}
	Remove(object, lacking)
}

func lookUp(value Value, tokens []string) Value {
	for _, token := range tokens {
		if list, ok := value.(List); ok {
			value = At(list, listIndex(token))
		} else {
			fields, _ := value.(Fields)
			value = fields[token]
		}
	}
	return value
}

// put creates the maps on the way, but no items of lists.
func put(parent Value, tokens []string, value Value) Value {
	if len(tokens) == 0 {
		return value
	}
	switch parent := parent.(type) {
	case nil:
		if listIndex(tokens[0]) < 0 {
			return put(Fields{}, tokens, value)
		}
	case Fields:
		if field := put(parent[tokens[0]], tokens[1:], value); field != nil {
			parent[tokens[0]] = field
		}
	case List:
		if i := listIndex(tokens[0]); At(parent, i) != nil {
			parent[i] = put(parent[i], tokens[1:], value)
		}
	}
	return parent
}

// listIndex returns -1 for a token that is no number.
func listIndex(token string) int {
	if i, err := strconv.Atoi(token); err == nil {
		return i
	}
	return -1
}

func markRemoved(value Value, tokens []string) Value {
	if len(tokens) == 0 {
		return removedValue{}
	}
	switch value := value.(type) {
	case Fields:
		if field, ok := value[tokens[0]]; ok {
			value[tokens[0]] = markRemoved(field, tokens[1:])
		}
	case List:
		if i := listIndex(tokens[0]); i >= 0 && i < len(value) {
			value[i] = markRemoved(value[i], tokens[1:])
		}
	}
	return value
}

func isRemoved(value Value) bool {
	_, ok := value.(removedValue)
	return ok
}

func sweepRemoved(value Value) Value {
	switch value := value.(type) {
	case Fields:
		for key, field := range value {
			value[key] = sweepRemoved(field)
			if isRemoved(field) {
				delete(value, key)
			}
		}
	case List:
		for i := range value {
			value[i] = sweepRemoved(value[i])
		}
		return slices.DeleteFunc(value, isRemoved)
	}
	return value
}
