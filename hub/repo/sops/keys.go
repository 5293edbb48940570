package sops

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

const sopsKey = "sops"

// readableKeys are the keys on the way to what must stay readable. sops picks what to encrypt by key, at any depth,
// so nothing else of such a name can be encrypted.
var readableKeys = []string{"apiVersion", "kind", "metadata", "name", "namespace", "annotations"}

// encryptedRegex returns the encrypted_regex for an object: its content, and its annotations, since tools keep
// copies and plain hashes of the content there.
func encryptedRegex(object manifest.Fields) (string, error) {
	keys := []string{"data", "stringData"}
	if object["apiVersion"] != "v1" || object["kind"] != "Secret" {
		for key := range object {
			switch {
			case key == "apiVersion" || key == "kind" || key == "metadata":
			case key == sopsKey || slices.Contains(readableKeys, key):
				return "", fmt.Errorf("SOPS cannot encrypt a top-level field named %s: leave it out with spec.ignoreFields", key)
			default:
				keys = append(keys, key)
			}
		}
	}
	annotations := manifest.Get[manifest.Fields](object, "metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		text, _ := annotations[key].(string)
		switch {
		case !slices.Contains(readableKeys, key):
			keys = append(keys, key)
		case repeatsContent(text, object):
			return "", fmt.Errorf("the annotation %s repeats a value, and SOPS cannot encrypt one of that name: rename it", key)
		}
	}
	for i, key := range keys {
		keys[i] = regexp.QuoteMeta(key)
	}
	slices.Sort(keys)
	return "^(" + strings.Join(slices.Compact(keys), "|") + ")$", nil
}

func repeatsContent(text string, object manifest.Fields) bool {
	for key, value := range object {
		if !slices.Contains(readableKeys, key) && repeats(text, value) {
			return true
		}
	}
	return false
}

func repeats(text string, value manifest.Value) bool {
	switch value := value.(type) {
	case manifest.Fields:
		return repeats(text, slices.Collect(maps.Values(value)))
	case manifest.List:
		return slices.ContainsFunc(value, func(item manifest.Value) bool { return repeats(text, item) })
	case string:
		decoded, err := base64.StdEncoding.DecodeString(value)
		return value != "" && (strings.Contains(text, value) || err == nil && strings.Contains(text, string(decoded)))
	default:
		return false
	}
}
