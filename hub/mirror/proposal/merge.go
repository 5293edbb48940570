package proposal

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"tideway.dev/tideway/hub/repo/git"
)

// hunk replaces the lines from start up to end of a file. It is an insertion if the two are equal.
type hunk struct {
	start, end int
	text       string
	// isLineEdit is true if one line takes the place of one line.
	isLineEdit bool
}

// hunksOf returns the hunks that turn before into after, in order. A hunk with as many new lines as old ones is split by lines.
func hunksOf(before, after []byte) (hunks []hunk) {
	offsets := []int{0}
	for line := range strings.Lines(string(before)) {
		offsets = append(offsets, offsets[len(offsets)-1]+len(line))
	}
	var joined []hunk
	for _, edit := range udiff.Lines(string(before), string(after)) {
		h := hunk{start: sort.SearchInts(offsets, edit.Start), end: sort.SearchInts(offsets, edit.End), text: edit.New}
		if last := len(joined) - 1; last >= 0 && joined[last].end == h.start {
			joined[last].end = h.end
			joined[last].text += h.text
		} else {
			joined = append(joined, h)
		}
	}
	for _, h := range joined {
		lines := slices.Collect(strings.Lines(h.text))
		if len(lines) != h.end-h.start {
			hunks = append(hunks, h)
			continue
		}
		for i, line := range lines {
			hunks = append(hunks, hunk{start: h.start + i, end: h.start + i + 1, text: line, isLineEdit: true})
		}
	}
	return hunks
}

func (h hunk) isInsertion() bool { return h.start == h.end }

// overlaps reports whether two hunks change the same line, or insert at the same place.
func (h hunk) overlaps(other hunk) bool {
	return h.start < other.end && other.start < h.end || h.start == other.start && h.end == other.end
}

// clashesWith reports whether two different hunks cannot both be applied. As in Git, hunks that touch clash, since one may
// remove the block that the other adds to. That cannot happen if one of them only edits a line.
func (h hunk) clashesWith(other hunk) bool {
	if h.isInsertion() && other.isInsertion() && h.start == other.start {
		return !areSiblings(h.text, other.text)
	}
	touches := h.start == other.end || other.start == h.end
	return h.overlaps(other) || touches && !h.isLineEdit && !other.isLineEdit
}

// areSiblings reports whether two pieces of YAML are different keys of one map, or different items of one list.
func areSiblings(a, b string) bool {
	head := func(text string) (indent int, isItem bool, key string) {
		line, _, _ := strings.Cut(text, "\n")
		key = strings.TrimLeft(line, " ")
		indent, isItem = len(line)-len(key), strings.HasPrefix(key, "- ")
		if !isItem {
			key, _, _ = strings.Cut(key, ":")
		}
		return indent, isItem, key
	}
	indentA, isItemA, keyA := head(a)
	indentB, isItemB, keyB := head(b)
	// b cannot follow a if a goes on to another map or list.
	for line := range strings.Lines(a) {
		if indent, isItem, _ := head(line); strings.TrimSpace(line) != "" && (indent < indentA || indent == indentA && isItemA && !isItem) {
			return false
		}
	}
	return indentA == indentB && isItemA == isItemB && keyA != keyB && strings.HasSuffix(a, "\n") && strings.HasSuffix(b, "\n")
}

// canFollow reports whether two insertions start alike, as with "patches:", and then go on with siblings.
func canFollow(a, b string) bool {
	restA, restB := cutCommonLines(a, b)
	return restA != a && restA != "" && restB != "" && areSiblings(restA, restB)
}

// cutCommonLines returns two texts without the first lines that they share.
func cutCommonLines(a, b string) (restA, restB string) {
	for line := range strings.Lines(a) {
		if !strings.HasSuffix(line, "\n") || !strings.HasPrefix(b, line) {
			break
		}
		a, b = a[len(line):], b[len(line):]
	}
	return a, b
}

// MergeFile implements git.FileMerger line by line. Unlike Git, it merges edits of neighbouring lines, and two entries that are
// added at the same place. If both branches have edited the same line, the result has the side branch's.
func MergeFile(ancestor, base, side []byte) ([]byte, git.MergeResult) {
	if base == nil || side == nil {
		return nil, git.NotMerged
	}
	own := hunksOf(ancestor, side)
	result := git.MergedCleanly
	var taken []hunk
	for _, theirs := range hunksOf(ancestor, base) {
		near := hunksNear(own, theirs)
		clash := slices.IndexFunc(near, theirs.clashesWith)
		switch {
		case slices.Contains(near, theirs):
		case clash < 0:
			taken = append(taken, theirs)
		case theirs.isInsertion() && near[clash].isInsertion() && canFollow(theirs.text, near[clash].text):
			// near is a part of own.
			_, near[clash].text = cutCommonLines(theirs.text, near[clash].text)
			taken = append(taken, theirs)
		case theirs.isLineEdit && near[clash].isLineEdit:
			result = git.MergedWithConflicts
		default:
			return nil, git.NotMerged
		}
	}
	taken = append(taken, own...)
	sort.SliceStable(taken, func(i, j int) bool {
		return taken[i].start < taken[j].start || taken[i].start == taken[j].start && taken[i].end < taken[j].end
	})

	return applyHunks(ancestor, taken), result
}

// applyHunks applies sorted hunks that do not overlap.
func applyHunks(text []byte, hunks []hunk) []byte {
	lines := slices.Collect(strings.Lines(string(text)))
	result := []byte{}
	next := 0
	for _, h := range hunks {
		result = append(result, strings.Join(lines[next:h.start], "")+h.text...)
		next = h.end
	}
	return append(result, strings.Join(lines[next:], "")...)
}

// hunksNear returns those of some sorted hunks that overlap or touch h.
func hunksNear(sorted []hunk, h hunk) []hunk {
	from := sort.Search(len(sorted), func(i int) bool { return sorted[i].end >= h.start })
	to := sort.Search(len(sorted), func(i int) bool { return sorted[i].start > h.end })
	return sorted[from:to]
}

// AltersProposal reports whether editing a pull request's version of a file changes any of the lines in which that version
// differs from the base's. A content is nil where the file does not exist.
func AltersProposal(proposed, base, edited []byte) bool {
	own := hunksOf(proposed, base)
	return slices.ContainsFunc(hunksOf(proposed, edited), func(h hunk) bool { return slices.ContainsFunc(hunksNear(own, h), h.overlaps) })
}

// TakeBack returns a pull request's version of a file with only the edited lines that return to the base's version, and
// whether the edit has such lines.
func TakeBack(proposed, base, edited []byte) ([]byte, bool) {
	if proposed == nil || base == nil || edited == nil {
		return nil, false
	}
	toBase := hunksOf(proposed, base)
	returning := slices.DeleteFunc(hunksOf(proposed, edited), func(h hunk) bool { return !slices.Contains(hunksNear(toBase, h), h) })
	return applyHunks(proposed, returning), len(returning) > 0
}
