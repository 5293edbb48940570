package manifest

import (
	"path"
	"slices"
	"strings"
)

// keptStatusByKind lists the parts of well-known kinds' statuses that no controller can work out again. A key is a
// pattern for "Kind.group". The last key of a pointer may be a pattern too. docs/what-is-written.md has the same table.
var keptStatusByKind = map[string][]string{
	// Flux prunes only the objects in the inventory.
	"Kustomization.kustomize.toolkit.fluxcd.io": {"/status/inventory"},
	// These controllers find an existing cloud resource by the id that the cloud has given it.
	"*.services.k8s.aws":      {"/status/ackResourceMetadata", "/status/id", "/status/*ID"},
	"*.cnrm.cloud.google.com": {"/status/externalRef"},
	// Kafka refuses to start on disks that were formatted with another cluster id.
	"Kafka.kafka.strimzi.io":         {"/status/clusterId"},
	"KafkaNodePool.kafka.strimzi.io": {"/status/clusterId", "/status/nodeIds"},
}

// keptStatus returns a copy of the parts of a live object's status that the built-in table or pointers name, or nil.
func keptStatus(object Fields, pointers []string) Fields {
	if object["status"] == nil {
		return nil
	}
	kept := Fields{}
	for _, pointer := range slices.Concat(builtinStatusPointers(object), pointers) {
		tokens := PointerTokens(pointer)
		// A single item of a list could not be put back in its place, so the whole list is kept.
		for i := range tokens {
			if _, isList := lookUp(object, tokens[:i]).(List); isList {
				tokens = tokens[:i]
				break
			}
		}
		if value := lookUp(object, tokens); value != nil {
			put(kept, tokens, Copy(value))
		}
	}
	return Get[Fields](kept, "status")
}

// builtinStatusPointers returns the pointers that keptStatusByKind has for an object, with their patterns expanded.
func builtinStatusPointers(object Fields) (pointers []string) {
	group, _, _ := strings.Cut(Get[string](object, "apiVersion"), "/")
	if !strings.Contains(group, ".") {
		return nil
	}
	for kinds, patterns := range keptStatusByKind {
		if !matchesGlob(kinds, Get[string](object, "kind")+"."+group) {
			continue
		}
		for key := range Get[Fields](object, "status") {
			pointer := ChildPointer("/status", key)
			if slices.ContainsFunc(patterns, func(pattern string) bool { return matchesGlob(pattern, pointer) }) {
				pointers = append(pointers, pointer)
			}
		}
	}
	return pointers
}

func matchesGlob(pattern, text string) bool {
	// The patterns are constants of this package, and are well-formed.
	matches, _ := path.Match(pattern, text)
	return matches
}
