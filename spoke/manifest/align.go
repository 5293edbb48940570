package manifest

import "slices"

// mergeKeys maps the name of a list in the built-in kinds to the fields that may identify its items. Lists whose items are
// identified by "name" are not included.
var mergeKeys = map[string][]string{
	"ports": {"containerPort", "port"}, "volumeMounts": {"mountPath"}, "volumeDevices": {"devicePath"},
	"hostAliases": {"ip"}, "topologySpreadConstraints": {"topologyKey"}, "conditions": {"type"},
}

// MergeKey returns the field that identifies the items of the list called field, such as "name" or "containerPort".
// It returns "" if there is no such field that every item of the given lists has.
func MergeKey(field string, lists ...List) string {
	items := slices.Concat(lists...)
	for _, key := range slices.Concat(mergeKeys[field], []string{"name"}) {
		lacksKey := func(item Value) bool {
			fields, _ := item.(Fields)
			return fields[key] == nil
		}
		if !slices.ContainsFunc(items, lacksKey) {
			return key
		}
	}
	return ""
}

// Align matches the items of two versions of the list called field. For each item of after, it returns the index of the
// same item in before, or -1 if the item is new.
//
// Items are matched by their merge key or, in a list without one, by their whole value. The items that remain are
// matched through their variables, and then by their position.
func Align(field string, before, after List) []int {
	a := alignment{
		key:     MergeKey(field, before, after),
		before:  before,
		after:   after,
		origins: slices.Repeat([]int{-1}, len(after)),
		matched: make([]bool, len(before)),
	}

	// Match the common start and the common end first, so that a value that occurs twice keeps its position.
	shorter := min(len(before), len(after))
	head := 0
	for head < shorter && a.sameName(head, head) {
		a.pair(head, head)
		head++
	}
	for n := 1; n <= shorter-head && a.sameName(len(before)-n, len(after)-n); n++ {
		a.pair(len(before)-n, len(after)-n)
	}
	if slices.Contains(a.origins, -1) && slices.Contains(a.matched, false) {
		a.byName()
		a.byVariables()
		a.byPosition()
	}
	return a.origins
}

// alignment is the state of one call of Align. Throughout, i is an index in before, and j is an index in after.
type alignment struct {
	// key is the merge key, or "" if the list has none.
	key           string
	before, after List
	// origins[j] is the i that after[j] is matched with, or -1.
	origins []int
	// matched[i] is true once before[i] has been matched.
	matched []bool
}

// name returns what identifies an item: the value of its merge key, or else the whole item.
func (a *alignment) name(item Value) Value {
	if a.key == "" {
		return item
	}
	return item.(Fields)[a.key]
}

func (a *alignment) sameName(i, j int) bool { return Equal(a.name(a.before[i]), a.name(a.after[j])) }

func (a *alignment) pair(i, j int) {
	a.origins[j] = i
	a.matched[i] = true
}

// byName pairs the unmatched items that have the same merge key or, in a list without a merge key, the same value.
// Duplicates are paired in order.
func (a *alignment) byName() {
	free := map[string][]int{}
	for i, item := range a.before {
		if !a.matched[i] {
			name := compactJSON(a.name(item))
			free[name] = append(free[name], i)
		}
	}
	for j, item := range a.after {
		if a.origins[j] >= 0 {
			continue
		}
		if name := compactJSON(a.name(item)); len(free[name]) > 0 {
			a.pair(free[name][0], j)
			free[name] = free[name][1:]
		}
	}
}

// byVariables pairs each unmatched item whose name holds variables with the first unmatched item on the other side whose
// name those variables can expand to.
func (a *alignment) byVariables() {
	for i, item := range a.before {
		for j := 0; j < len(a.after) && !a.matched[i] && wasSubstituted(a.name(item), nil); j++ {
			if a.origins[j] < 0 && canBecomeValue(a.name(item), a.name(a.after[j])) {
				a.pair(i, j)
			}
		}
	}
	for j, item := range a.after {
		for i := 0; i < len(a.before) && a.origins[j] < 0 && wasSubstituted(a.name(item), nil); i++ {
			if !a.matched[i] && canBecomeValue(a.name(item), a.name(a.before[i])) {
				a.pair(i, j)
			}
		}
	}
}

// byPosition pairs an unmatched item of after with the item of before that follows the latest match, if that item is
// unmatched too. Items with different values for "name" are paired only if they also resemble each other.
func (a *alignment) byPosition() {
	i := 0
	for j, item := range a.after {
		bothUnmatched := a.origins[j] < 0 && i < len(a.before) && !a.matched[i]
		if bothUnmatched && (a.key != "name" || resembles(a.before[i].(Fields), item.(Fields))) {
			a.pair(i, j)
		}
		if a.origins[j] >= 0 {
			i = a.origins[j] + 1
		}
	}
}

// resembles guesses whether b is item a under a new name, and not an unrelated item in the same position. The guess is yes
// if the two have an equal field, or have nothing but their names.
func resembles(a, b Fields) bool {
	for key, value := range a {
		if Equal(value, b[key]) {
			return true
		}
	}
	return len(a) == 1 && len(b) == 1
}
