package diff

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Mirror is what Git holds of one cluster: the contents of the folders to which that cluster is mirrored.
// If several folders have an object, the first of them counts.
type Mirror struct {
	Folders   []folder.Manifests
	Sensitive policy.SensitiveTypes
}

// mirroredObject is the result of looking an object up in a Mirror.
type mirroredObject struct {
	// contents and document locate the object, if it exists.
	contents folder.Manifests
	document folder.ManifestEntry
	exists   bool
	// unknown is true if the object may be in a file that cannot be parsed, or if its own document cannot be parsed.
	unknown bool
	// hidden is true if the object's values must not be shown.
	hidden bool
	// hasCredentials is true if some of the object's values are credentials. Only render finds those that are in the clear.
	hasCredentials bool
}

// find looks an object up in the mirror's folders, in their order.
func (m Mirror) find(id manifest.Identity) mirroredObject {
	unknown := false
	for _, contents := range m.Folders {
		if document, ok := contents.Find(id); ok {
			return mirroredObject{
				contents: contents, document: document, exists: true,
				hidden: IsSensitive(document, m.Sensitive), hasCredentials: document.Withheld || document.PartlyEncrypted,
			}
		}
		unknown = unknown || contents.MayDescribe(id)
	}
	return mirroredObject{unknown: unknown}
}

// render returns the object as YAML that may be shown, or "" if the object does not exist. If the object's document cannot
// be parsed, render sets o.unknown. It fails only if the repository cannot be read.
func (o *mirroredObject) render() (string, error) {
	if !o.exists {
		return "", nil
	}
	fields, err := o.contents.Fields(o.document)
	if errors.Is(err, git.ErrUnreadable) {
		return "", err
	}
	o.unknown = err != nil
	if o.hidden {
		return YAML(HideValues(fields, nil)), nil
	}
	fields, _, o.hasCredentials = HideCredentials(fields, nil)
	return YAML(fields), nil
}

// renderBoth renders the two sides of a comparison. If either side is sensitive, it marks both as hidden.
func renderBoth(left, right *mirroredObject) (leftText, rightText string, _ error) {
	left.hidden = left.hidden || right.hidden
	right.hidden = left.hidden
	leftText, leftErr := left.render()
	rightText, rightErr := right.render()
	return leftText, rightText, errors.Join(leftErr, rightErr)
}

// Diff returns the unified diff from an object in m to the same object in other, truncated to MaxShown.
func (m Mirror) Diff(other Mirror, id manifest.Identity) (string, error) {
	left, right := m.find(id), other.find(id)
	leftText, rightText, err := renderBoth(&left, &right)
	return Truncate(Unified(leftText, rightText)), err
}

// ComparisonCounts counts the objects of a comparison by their results.
type ComparisonCounts struct {
	Same int `json:"same"`
	// Hidden counts the objects that are the same on both sides, apart from their secret values. Whether those are the same is
	// not revealed, so they are not counted under Same.
	Hidden    int `json:"hidden"`
	Differs   int `json:"differs"`
	OnlyLeft  int `json:"onlyLeft"`
	OnlyRight int `json:"onlyRight"`
}

// Compare returns the objects that the filter selects and that differ between a, the left side, and b, the right side.
// The differences are sorted by identity, and their Diff fields are empty: use Mirror.Diff for those that are shown.
// An object that cannot be read on one side is neither listed nor counted.
func Compare(ctx context.Context, a, b Mirror, filter Filter) (differences []Difference, counts ComparisonCounts, _ error) {
	ids := sets.New[manifest.Identity]()
	for _, contents := range slices.Concat(a.Folders, b.Folders) {
		for _, id := range contents.Identities() {
			if filter.Matches(id) {
				ids.Insert(id)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(ids), manifest.Identity.Compare) {
		left, right := a.find(id), b.find(id)
		same, err := looksSame(ctx, &left, &right)
		if err != nil {
			return nil, counts, err
		}
		if left.unknown || right.unknown {
			continue
		}
		switch {
		case same && (left.hidden || left.hasCredentials):
			counts.Hidden++
		case same:
			counts.Same++
		case !right.exists:
			counts.OnlyLeft++
			differences = append(differences, Difference{ObjectRef: RefOf(id), State: OnlyLeft})
		case !left.exists:
			counts.OnlyRight++
			differences = append(differences, Difference{ObjectRef: RefOf(id), State: OnlyRight})
		default:
			counts.Differs++
			differences = append(differences, Difference{ObjectRef: RefOf(id), State: Differs})
		}
	}
	return differences, counts, nil
}

// looksSame reports whether both sides have an object, and would show the same text for it. Only if the digests differ
// does it render the two sides, which can set their unknown and hidden fields.
func looksSame(ctx context.Context, left, right *mirroredObject) (bool, error) {
	if !left.exists || !right.exists {
		return false, nil
	}
	if left.document.Digest == right.document.Digest {
		return true, nil
	}
	leftText, rightText, err := renderBoth(left, right)
	return leftText == rightText, cmp.Or(err, ctx.Err())
}
