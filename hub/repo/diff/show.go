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
	hiddenText   = "(hidden)"
	contextLines = 3
	// MaxShown is how much of a manifest or a diff a page gets.
	MaxShown = 64 << 10
)

// IsSensitive reports whether a document's values are secret. One that was written by hand, or before its type was
// named sensitive, is in the clear in Git.
func IsSensitive(d folder.Document, types policy.SensitiveTypes) bool {
	names := Plurals(d.Kind)
	// Tideway's own layout has the real plural, however irregular.
	if d.Own {
		names = append(names, path.Base(path.Dir(d.File)))
	}
	return d.Encrypted || d.Kind == "Secret" ||
		slices.ContainsFunc(names, func(name string) bool { return types.Has(schema.GroupResource{Group: d.Group, Resource: name}) })
}

// YAML writes an object as a mirror does. It is empty for nil.
func YAML(object manifest.Fields) string {
	if object == nil {
		return ""
	}
	// What has been parsed can be written.
	text, _ := manifest.Marshal(object)
	return string(text)
}

// Hide returns an object without its values. One that is another in before is marked as changed.
func Hide(object, before manifest.Fields) manifest.Fields {
	if object == nil {
		return nil
	}
	shown, metadata := hide(object, before).(manifest.Fields), manifest.Fields{}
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
		return "(hidden, changed)"
	}
}

// Diff returns the hunks of a unified diff.
func Diff(before, after string) string {
	text, _ := udiff.ToUnified("a", "b", before, udiff.Lines(before, after), contextLines)
	return strings.TrimPrefix(text, "--- a\n+++ b\n")
}

// Cut shortens a text to MaxShown, and says so as a diff would.
func Cut(text string) string {
	if len(text) <= MaxShown {
		return text
	}
	return strings.ToValidUTF8(text[:MaxShown], "") + "\n\\ Cut at 64 KiB. The rest is in Git.\n"
}

// State is how two sides stand to each other on one object.
type State string

// The states.
const (
	Differs   State = "Differs"
	OnlyLeft  State = "OnlyLeft"
	OnlyRight State = "OnlyRight"
)

// Difference is an object on which two sides disagree.
type Difference struct {
	Ref
	State State `json:"state"`
	// Diff leads from the left to the right.
	Diff string `json:"diff"`
}

// DifferenceOf takes the two sides as they are shown, with "" for one that lacks the object.
func DifferenceOf(id manifest.Identity, left, right string) Difference {
	d := Difference{Ref: RefOf(id), State: Differs, Diff: Diff(left, right)}
	if right == "" {
		d.State = OnlyLeft
	} else if left == "" {
		d.State = OnlyRight
	}
	return d
}
