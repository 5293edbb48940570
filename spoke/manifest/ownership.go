package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// FieldWriter says who has given a field of a live object its value.
type FieldWriter int

const (
	// UnknownWriter is for an object without managedFields.
	UnknownWriter FieldWriter = iota
	// FluxWriter is kustomize-controller, alone or together with others who have applied the same value.
	FluxWriter
	// OtherWriter is anyone else. Flux takes a field back when it applies the object again.
	OtherWriter
)

// Ownership tells the fields that Flux has applied from those that someone has changed since. The zero value knows no writer.
type Ownership struct {
	// main has written all fields that the lists of pointers leave out.
	main         FieldWriter
	flux, others []string
}

// OwnershipOf returns the ownership of a sanitized object, from the object's facts and the text of its Record.
func OwnershipOf(object Fields, facts LiveFacts, recordText string) Ownership {
	// The record is Tideway's own output, so it parses.
	record, _ := ParseRecord(recordText)
	var o Ownership
	for i, manager := range record.Managers {
		writer, pointers := OtherWriter, &o.others
		if manager.Name == fluxManager {
			writer, pointers = FluxWriter, &o.flux
		}
		if i == 0 {
			o.main = writer
		}
		*pointers = append(*pointers, ownedPointers(object, manager.Fields, "")...)
	}
	if facts.ScaledToZero() {
		o.others = append(o.others, ReplicasPointer)
	}
	return o
}

// WriterOf returns the writer of the field at a pointer. Each item of an atomic list has the writer of the list.
func (o Ownership) WriterOf(pointer string) FieldWriter {
	flux, others := longestParent(o.flux, pointer), longestParent(o.others, pointer)
	switch {
	case flux == 0 && others == 0:
		return o.main
	case flux >= others:
		return FluxWriter
	default:
		return OtherWriter
	}
}

// longestParent returns the length of the longest of the pointers that pointer is at or below, or 0 if there is none.
func longestParent(pointers []string, pointer string) (length int) {
	for _, parent := range pointers {
		if strings.HasPrefix(pointer+"/", parent+"/") {
			length = max(length, len(parent))
		}
	}
	return length
}

// ownedPointers returns pointers to the parts of a value that the leaves of a fieldsV1 tree name. parent points to the value.
func ownedPointers(value Value, tree Fields, parent string) (pointers []string) {
	for key, owned := range tree {
		child := childAt(value, key)
		if child == nil {
			continue
		}
		token, isField := strings.CutPrefix(key, "f:")
		if !isField {
			token = strconv.Itoa(itemIndex(value.(List), key))
		}
		tokens := []string{token}
		// The server stores a Secret's stringData as data, and a document may use either.
		if fields, _ := value.(Fields); typeKey(fields) == "v1/Secret" && slices.Contains([]string{"data", "stringData"}, token) {
			tokens = []string{"data", "stringData"}
		}
		for _, token := range tokens {
			if inside, _ := owned.(Fields); len(inside) > 0 {
				pointers = append(pointers, ownedPointers(child, inside, ChildPointer(parent, token))...)
			} else {
				pointers = append(pointers, ChildPointer(parent, token))
			}
		}
	}
	return pointers
}
