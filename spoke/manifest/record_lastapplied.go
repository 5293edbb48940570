package manifest

import (
	"slices"
	"strconv"
)

// LastAppliedAnnotation is where a client-side apply keeps a copy of the manifest that it has applied.
const LastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// LastApplied says how to rebuild the LastAppliedAnnotation from the manifest. The annotation itself is never stored,
// because it repeats the values of a Secret.
//
// The next client-side apply uses the annotation only to tell which fields to remove. So it is enough to know which
// fields were applied, and the values that they had then do not matter.
type LastApplied struct {
	// Without holds pointers to the fields of the manifest that were not applied, such as a label from kubectl label.
	Without []string `json:"without,omitempty"`
}

// lastAppliedOf compares a sanitized object with the text of its LastAppliedAnnotation. It returns nil if the text has no fields.
func lastAppliedOf(manifest Fields, annotation string) *LastApplied {
	if annotation == "" {
		return nil
	}
	applied, _ := Decode([]byte(annotation))
	if len(applied) == 0 {
		return nil
	}
	without := slices.DeleteFunc(notApplied("", "", manifest, applied), func(pointer string) bool { return pointer == "/metadata/namespace" })
	slices.Sort(without)
	return &LastApplied{Without: without}
}

// notApplied returns pointers to the parts of value that applied lacks. pointer locates value, and field is value's key.
func notApplied(pointer, field string, value, applied Value) (pointers []string) {
	switch value := value.(type) {
	case Fields:
		appliedFields, _ := applied.(Fields)
		for key, child := range value {
			// Labels and annotations are listed one by one, because a target may ignore some of them.
			_, wasApplied := appliedFields[key]
			if wasApplied || key == "labels" || key == "annotations" {
				pointers = append(pointers, notApplied(ChildPointer(pointer, key), key, child, appliedFields[key])...)
			} else {
				pointers = append(pointers, ChildPointer(pointer, key))
			}
		}
	case List:
		appliedItems, _ := applied.(List)
		key := MergeKey(field, appliedItems, value)
		if key == "" {
			// An apply replaces a list without a merge key as a whole.
			return nil
		}
		for i, item := range value {
			itemPointer := pointer + "/" + strconv.Itoa(i)
			j := slices.IndexFunc(appliedItems, func(other Value) bool { return Equal(other.(Fields)[key], item.(Fields)[key]) })
			if j < 0 {
				pointers = append(pointers, itemPointer)
			} else {
				pointers = append(pointers, notApplied(itemPointer, "", item, appliedItems[j])...)
			}
		}
	}
	return pointers
}

// Annotation returns the value of the LastAppliedAnnotation for a manifest.
func (l LastApplied) Annotation(manifest Fields) string {
	applied := Copy(manifest)
	Remove(applied, l.Without)
	// kubectl always writes an annotations map.
	if LookUp(applied, "/metadata/annotations") == nil {
		Put(applied, "/metadata/annotations", Fields{})
	}
	return compactJSON(applied) + "\n"
}
