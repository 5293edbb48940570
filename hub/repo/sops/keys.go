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

// sopsKey is the top-level key under which a file holds its SOPS metadata.
const sopsKey = "sops"

// readableKeys lead to the fields that must stay in the clear: the object's identity and the digest annotation.
// sops chooses what to encrypt by a key's name, at any depth, so no other field with one of these names can be chosen either.
var readableKeys = []string{"apiVersion", "kind", "metadata", "name", "namespace", "annotations"}

// encryptedRegex returns the encrypted_regex that tells sops which keys of an object to encrypt. It covers the object's
// content, and also its annotations, because tools keep copies and unkeyed hashes of the content in annotations.
// It fails if a secret value would stay in the clear.
func encryptedRegex(object manifest.Fields) (string, error) {
	keys := []string{"data", "stringData"}
	isSecret := object["apiVersion"] == "v1" && object["kind"] == "Secret"
	if !isSecret {
		// In any other kind, every top-level field counts as content.
		for key := range object {
			if key == "apiVersion" || key == "kind" || key == "metadata" {
				continue
			}
			if key == sopsKey || slices.Contains(readableKeys, key) {
				return "", fmt.Errorf("SOPS cannot encrypt a top-level field named %s: leave it out with spec.ignoreFields", key)
			}
			keys = append(keys, key)
		}
	}
	annotations := manifest.Get[manifest.Fields](object, "metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		text, _ := annotations[key].(string)
		switch {
		case !slices.Contains(readableKeys, key):
			keys = append(keys, key)
		case repeatsContent(text, object):
			return "", fmt.Errorf("the annotation %s repeats a value, and SOPS cannot encrypt an annotation with that name: rename it", key)
		}
	}
	return regexOfKeys(keys), nil
}

// credentialsRegex returns the encrypted_regex that covers the values at some JSON pointers. For each value it takes the
// innermost key that sops may encrypt. An item of a list has no key, so the whole list is encrypted.
func credentialsRegex(object manifest.Fields, pointers []string) (string, error) {
	if object[sopsKey] != nil {
		return "", fmt.Errorf("SOPS cannot encrypt an object with a top-level field named %s: leave it out with spec.ignoreFields", sopsKey)
	}
	var keys []string
	for _, pointer := range pointers {
		usable := slices.DeleteFunc(manifest.PointerTokens(pointer), func(token string) bool {
			isIndex := strings.Trim(token, "0123456789") == ""
			return isIndex || slices.Contains(readableKeys, token)
		})
		if len(usable) == 0 {
			return "", fmt.Errorf("SOPS cannot encrypt the credential at %s, because a key of that name has to stay readable: rename it", pointer)
		}
		keys = append(keys, usable[len(usable)-1])
	}
	return regexOfKeys(keys), nil
}

func regexOfKeys(keys []string) string {
	for i, key := range keys {
		keys[i] = regexp.QuoteMeta(key)
	}
	slices.Sort(keys)
	return "^(" + strings.Join(slices.Compact(keys), "|") + ")$"
}

// repeatsContent reports whether text contains any string from the content of an object.
func repeatsContent(text string, object manifest.Fields) bool {
	for key, value := range object {
		if !slices.Contains(readableKeys, key) && repeats(text, value) {
			return true
		}
	}
	return false
}

// repeats reports whether text contains any string in value, either as it is or decoded from base64.
func repeats(text string, value manifest.Value) bool {
	switch value := value.(type) {
	case manifest.Fields:
		return repeats(text, slices.Collect(maps.Values(value)))
	case manifest.List:
		return slices.ContainsFunc(value, func(item manifest.Value) bool { return repeats(text, item) })
	case string:
		decoded, err := base64.StdEncoding.DecodeString(value)
		repeatsDecoded := err == nil && strings.Contains(text, string(decoded))
		return value != "" && (strings.Contains(text, value) || repeatsDecoded)
	default:
		return false
	}
}
