package admissionapi

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fields is a decoded JSON object, in which whole numbers are int64.
type fields = map[string]any

// Digest stands for one state of an object. An object in a review has the same Digest as the object that the API
// server then stores.
type Digest struct {
	APIVersion string `json:"apiVersion,omitempty"`
	// Content is a hash of the whole object, except for its apiVersion and its resourceVersion.
	Content string `json:"content,omitempty"`
	// Metadata is a hash of the generation and the managedFields, which are the same in every API version.
	// It is empty for an object without managedFields.
	Metadata string `json:"metadata,omitempty"`
	// Replicas is the number that the object's scale subresource shows, or "" if that is not known.
	Replicas string `json:"replicas,omitempty"`
}

// DigestOf returns the Digest of a decoded object, which it does not change.
func DigestOf(object fields) Digest {
	metadata, _ := object["metadata"].(fields)
	managedFields, _ := metadata["managedFields"].([]any)
	digest := Digest{Replicas: replicasOf(object, managedFields)}
	digest.APIVersion, _ = object["apiVersion"].(string)
	if len(managedFields) > 0 {
		digest.Metadata = hash(appendValue(nil, []any{metadata["generation"], managedFields}, true))
	}

	object, metadata = maps.Clone(object), maps.Clone(metadata)
	delete(metadata, "resourceVersion")
	delete(metadata, "managedFields")
	delete(object, "apiVersion")
	delete(object, "metadata")
	// Storing a built-in type can turn an empty list or map into null, so empty values are left out.
	digest.Content = hash(appendValue([]byte(digest.Metadata), []any{metadata, object}, false))
	return digest
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// appendValue appends an encoding of a JSON value that does not depend on the order of keys.
// Without keepEmpty, it appends nothing for null, and for a map or a list that has nothing but such values.
func appendValue(out []byte, value any, keepEmpty bool) []byte {
	start := len(out)
	switch value := value.(type) {
	case fields:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(value)) {
			withKey := appendText(out, key)
			if withValue := appendValue(withKey, value[key], keepEmpty); len(withValue) > len(withKey) {
				out = withValue
			}
		}
		if len(out) == start+1 && !keepEmpty {
			return out[:start]
		}
		return append(out, '}')
	case []any:
		if len(value) == 0 && !keepEmpty {
			return out
		}
		out = append(out, '[')
		for _, item := range value {
			out = append(appendValue(out, item, keepEmpty), ',')
		}
		return append(out, ']')
	case string:
		return appendText(out, value)
	case int64:
		return append(strconv.AppendInt(out, value, 10), ';')
	case float64:
		return append(strconv.AppendFloat(out, value, 'f', -1, 64), ';')
	case bool:
		return strconv.AppendBool(out, value)
	default:
		return out
	}
}

func appendText(out []byte, text string) []byte {
	out = append(strconv.AppendInt(out, int64(len(text)), 10), ':')
	return append(out, text...)
}

// replicasOf returns an object's number of replicas. A custom resource can keep that number in any field, and the
// managedFields entry of a write to the scale subresource names the field.
func replicasOf(object fields, managedFields []any) string {
	path := []string{"spec", "replicas"}
	for _, item := range managedFields {
		if entry, _ := item.(fields); entry["subresource"] == "scale" {
			path = onlyPathIn(entry["fieldsV1"])
		}
	}
	replicas, found, _ := unstructured.NestedInt64(object, path...)
	if !found {
		return ""
	}
	return strconv.FormatInt(replicas, 10)
}

// onlyPathIn returns the path of the one field in a set of managed fields.
func onlyPathIn(set any) (path []string) {
	if children, _ := set.(fields); len(children) == 1 {
		for key, child := range children {
			path = append([]string{strings.TrimPrefix(key, "f:")}, onlyPathIn(child)...)
		}
	}
	return path
}
