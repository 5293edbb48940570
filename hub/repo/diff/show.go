package diff

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// hiddenText and hiddenChangedText replace the values of a sensitive object.
	hiddenText        = "(hidden)"
	hiddenChangedText = "(hidden, changed)"
	// contextLines is the number of unchanged lines around each hunk.
	contextLines = 3
	// MaxShown is how many bytes of a manifest or a diff Truncate keeps.
	MaxShown = 64 << 10
)

// IsSensitive reports whether a document's values must be hidden. Being encrypted is not the only sign: a sensitive
// object is in the clear in Git if it was written by hand, or before its type was declared sensitive.
func IsSensitive(d folder.ManifestEntry, types policy.SensitiveTypes) bool {
	names := Plurals(d.Kind)
	// Tideway puts its own files in a directory that is named after the resource, which covers irregular plurals too.
	if d.Marked {
		names = append(names, path.Base(path.Dir(d.File)))
	}
	return d.Encrypted && !d.PartlyEncrypted || d.Kind == "Secret" ||
		slices.ContainsFunc(names, func(name string) bool { return types.Has(schema.GroupResource{Group: d.Group, Resource: name}) })
}

// YAML formats an object in the way that the mirror writes it. It returns "" for nil.
func YAML(object manifest.Fields) string {
	if object == nil {
		return ""
	}
	// Marshal cannot fail on an object that was parsed from YAML or JSON.
	text, _ := manifest.Marshal(object)
	return string(text)
}

// HideValues returns a copy of an object in which "(hidden)" replaces each value, and each list as a whole. The copy keeps the
// object's identity, its labels and the type of a Secret, and omits the SOPS metadata and the digest annotation.
//
// before is an earlier version of the object, or nil. A value that differs from the value in before reads "(hidden, changed)".
func HideValues(object, before manifest.Fields) manifest.Fields {
	if object == nil {
		return nil
	}
	shown := hide(object, before).(manifest.Fields)
	metadata := manifest.Fields{}
	for key, value := range manifest.Get[manifest.Fields](shown, "metadata") {
		metadata[key] = value
		if key == "name" || key == "namespace" || key == "labels" {
			metadata[key] = manifest.Get[manifest.Value](object, "metadata", key)
		}
	}
	annotations := manifest.Get[manifest.Fields](metadata, "annotations")
	delete(annotations, manifest.DigestAnnotation)
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	delete(shown, "sops")
	maps.Copy(shown, manifest.Fields{"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata})
	if secretType, ok := object["type"].(string); ok && object["kind"] == "Secret" && object["apiVersion"] == "v1" {
		shown["type"] = secretType
	}
	return shown
}

// hide keeps the keys of nested maps, and replaces everything else.
func hide(value, before manifest.Value) manifest.Value {
	fields, isMap := value.(manifest.Fields)
	switch {
	case isMap:
		shown := manifest.Fields{}
		earlier, _ := before.(manifest.Fields)
		for key, field := range fields {
			shown[key] = hide(field, earlier[key])
		}
		return shown
	case before == nil || manifest.Equal(value, before):
		return hiddenText
	default:
		return hiddenChangedText
	}
}

// Unified returns the hunks of a unified diff, without the header that names the files.
func Unified(before, after string) string {
	text, _ := udiff.ToUnified("a", "b", before, udiff.Lines(before, after), contextLines)
	return strings.TrimPrefix(text, "--- a\n+++ b\n")
}

// Truncate shortens a text to MaxShown bytes. It marks the cut with a line that starts with a backslash, like a note in a diff.
func Truncate(text string) string {
	if len(text) <= MaxShown {
		return text
	}
	return strings.ToValidUTF8(text[:MaxShown], "") + "\n\\ Cut at 64 KiB. The rest is in Git.\n"
}

// DifferenceKind says how the left and the right side of a comparison differ on one object.
type DifferenceKind string

// An object has different contents on the two sides, or only one side has the object.
const (
	Differs   DifferenceKind = "Differs"
	OnlyLeft  DifferenceKind = "OnlyLeft"
	OnlyRight DifferenceKind = "OnlyRight"
)

// Difference is an object that is not the same on the two sides of a comparison.
type Difference struct {
	ObjectRef
	State DifferenceKind `json:"state"`
	// Diff is the unified diff from the left side to the right side.
	Diff string `json:"diff"`
}

// DifferenceOf returns the Difference between two manifests, in which any sensitive values must be hidden already.
// Pass "" for a side that lacks the object.
func DifferenceOf(id manifest.Identity, left, right string) Difference {
	d := Difference{ObjectRef: RefOf(id), State: Differs, Diff: Unified(left, right)}
	if right == "" {
		d.State = OnlyLeft
	} else if left == "" {
		d.State = OnlyRight
	}
	return d
}
