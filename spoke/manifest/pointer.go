package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// removedValue marks a field or a list item that sweepRemoved will delete. Marking first and deleting afterwards keeps the
// indexes of a list valid while several pointers are resolved.
type removedValue struct{}

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
)

// PointerTokens splits a JSON pointer into its keys and indexes, and unescapes them.
func PointerTokens(pointer string) []string {
	tokens := strings.Split(pointer, "/")[1:]
	for i, token := range tokens {
		tokens[i] = unescapePointer.Replace(token)
	}
	return tokens
}

// ChildPointer returns the JSON pointer to a key or an index of the value that pointer points to.
func ChildPointer(pointer, token string) string { return pointer + "/" + escapePointer.Replace(token) }

// Remove deletes the values that JSON pointers (RFC 6901) point to, and ignores pointers to nothing. It also deletes the
// object's labels and annotations maps if they are empty.
func Remove(object Fields, pointers []string) {
	for _, pointer := range pointers {
		markRemoved(object, PointerTokens(pointer))
	}
	sweepRemoved(object)
	dropEmptyMetadata(Get[Fields](object, "metadata"))
	// Do the same in the pod template. Otherwise removing its only annotation, such as the one that kubectl rollout
	// restart adds, would leave an empty map, and the object would still differ from one that never had the annotation.
	eachMap(object, []string{"spec", "template", "metadata"}, func(metadata Fields) {
		if slices.ContainsFunc(pointers, func(p string) bool { return strings.HasPrefix(p, "/spec/template/metadata/") }) {
			dropEmptyMetadata(metadata)
		}
	})
}

// copyAtPointers makes object equal to source at each pointer: it copies the value from source, or removes the value if
// source has none.
func copyAtPointers(object, source Fields, pointers []string) {
	var lacking []string
	for _, pointer := range pointers {
		if value := lookUp(source, PointerTokens(pointer)); value != nil {
			put(object, PointerTokens(pointer), Copy(value))
		} else {
			lacking = append(lacking, pointer)
		}
	}
	Remove(object, lacking)
}

// LookUp returns the value that a JSON pointer points to, or nil if there is none.
func LookUp(object Fields, pointer string) Value { return lookUp(object, PointerTokens(pointer)) }

// Put sets the value that a JSON pointer points to, and creates the missing maps on the way there.
func Put(object Fields, pointer string, value Value) { put(object, PointerTokens(pointer), value) }

// lookUp returns the value at the tokens of a pointer, or nil if there is none.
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

// put sets the value at the tokens of a pointer, and returns the updated parent. It creates missing maps along the way. It
// does nothing if the pointer leads through a list item that does not exist.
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

// listIndex returns the index that a pointer's token stands for, or -1 if the token is not a number.
func listIndex(token string) int {
	if i, err := strconv.Atoi(token); err == nil {
		return i
	}
	return -1
}

// markRemoved replaces the value at the tokens of a pointer with a removedValue, and returns the updated value.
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

// sweepRemoved deletes every removedValue inside value, and returns the updated value.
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
