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

// Mirror is the folders of one cluster at some commits. Where two have an object, the first counts.
type Mirror struct {
	Folders   []folder.Contents
	Sensitive policy.SensitiveTypes
}

// mirroredObject is what a Mirror has of one object.
type mirroredObject struct {
	contents folder.Contents
	folder.Document
	exists bool
	// unknown is true if it may be in a file that cannot be read.
	unknown bool
	hidden  bool
}

func (m Mirror) find(id manifest.Identity) (h mirroredObject) {
	for _, contents := range m.Folders {
		if d, ok := contents.Find(id); ok {
			return mirroredObject{contents: contents, Document: d, exists: true, hidden: IsSensitive(d, m.Sensitive)}
		}
		h.unknown = h.unknown || contents.Obscures(id)
	}
	return h
}

// show fails only if the repository cannot be read.
func (h *mirroredObject) show() (string, error) {
	if !h.exists {
		return "", nil
	}
	fields, err := h.contents.Fields(h.Document)
	if errors.Is(err, git.ErrUnreadable) {
		return "", err
	}
	h.unknown = err != nil
	if h.hidden {
		fields = Hide(fields, nil)
	}
	return YAML(fields), nil
}

// showBoth hides both sides if one is sensitive.
func showBoth(left, right *mirroredObject) (_, _ string, _ error) {
	left.hidden = left.hidden || right.hidden
	right.hidden = left.hidden
	leftText, leftErr := left.show()
	rightText, rightErr := right.show()
	return leftText, rightText, errors.Join(leftErr, rightErr)
}

// Diff returns the diff of an object from one mirror to another.
func (m Mirror) Diff(other Mirror, id manifest.Identity) (string, error) {
	left, right, err := showBoth(new(m.find(id)), new(other.find(id)))
	return Cut(Diff(left, right)), err
}

// Tally counts how two mirrors stand to each other.
type Tally struct {
	Same int `json:"same"`
	// Hidden are the sensitive objects that have the same keys. Whether they have the same values is not told.
	Hidden    int `json:"hidden"`
	Differs   int `json:"differs"`
	OnlyLeft  int `json:"onlyLeft"`
	OnlyRight int `json:"onlyRight"`
}

// Compare returns the selected objects on which two mirrors differ, sorted and without their diffs.
func Compare(ctx context.Context, a, b Mirror, filter Filter) (differences []Difference, tally Tally, _ error) {
	ids := sets.New[manifest.Identity]()
	for _, contents := range slices.Concat(a.Folders, b.Folders) {
		ids.Insert(slices.DeleteFunc(contents.Identities(), func(id manifest.Identity) bool { return !filter.Matches(id) })...)
	}
	for _, id := range slices.SortedFunc(maps.Keys(ids), manifest.Identity.Compare) {
		left, right, same := a.find(id), b.find(id), false
		if left.exists && right.exists {
			same = left.Digest == right.Digest
			if !same {
				leftText, rightText, err := showBoth(&left, &right)
				err = cmp.Or(err, ctx.Err())
				if err != nil {
					return nil, tally, err
				}
				same = leftText == rightText
			}
		}
		switch d := (Difference{Ref: RefOf(id)}); {
		case left.unknown || right.unknown:
		case same && left.hidden:
			tally.Hidden++
		case same:
			tally.Same++
		case !right.exists:
			d.State = OnlyLeft
			differences, tally.OnlyLeft = append(differences, d), tally.OnlyLeft+1
		case !left.exists:
			d.State = OnlyRight
			differences, tally.OnlyRight = append(differences, d), tally.OnlyRight+1
		default:
			d.State = Differs
			differences, tally.Differs = append(differences, d), tally.Differs+1
		}
	}
	return differences, tally, nil
}
