package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// removed stands in for the items of a list until all pointers are resolved, so that indexes do not shift.
type removed struct{}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// Remove deletes what JSON pointers (RFC 6901) point to. A pointer to nothing is no error.
func Remove(object Fields, pointers []string) {
	for _, pointer := range pointers {
		mark(object, strings.Split(pointer, "/")[1:])
	}
	sweep(object)
	dropEmptyMetadata(Get[Fields](object, "metadata"))
	// An object must look the same with an ignored annotation, such as that of kubectl rollout restart, as without.
	each(object, []string{"spec", "template", "metadata"}, func(metadata Fields) {
		if slices.ContainsFunc(pointers, func(p string) bool { return strings.HasPrefix(p, "/spec/template/metadata/") }) {
			dropEmptyMetadata(metadata)
		}
	})
}

func mark(value Value, tokens []string) Value {
	if len(tokens) == 0 {
		return removed{}
	}
	switch value := value.(type) {
	case Fields:
		key := unescapePointer.Replace(tokens[0])
		if field, ok := value[key]; ok {
			value[key] = mark(field, tokens[1:])
		}
	case List:
		if i, err := strconv.Atoi(tokens[0]); err == nil && i >= 0 && i < len(value) {
			value[i] = mark(value[i], tokens[1:])
		}
	}
	return value
}

func isRemoved(value Value) bool {
	_, ok := value.(removed)
	return ok
}

func sweep(value Value) Value {
	switch value := value.(type) {
	case Fields:
		for key, field := range value {
			if value[key] = sweep(field); isRemoved(field) {
				delete(value, key)
			}
		}
	case List:
		for i := range value {
			value[i] = sweep(value[i])
		}
		return slices.DeleteFunc(value, isRemoved)
	}
	return value
}
