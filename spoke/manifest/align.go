package manifest

import "slices"

// mergeKeys are, by the name of the list, the merge keys of the built-in kinds other than name.
var mergeKeys = map[string][]string{
	"ports": {"containerPort", "port"}, "volumeMounts": {"mountPath"}, "volumeDevices": {"devicePath"},
	"hostAliases": {"ip"}, "topologySpreadConstraints": {"topologyKey"}, "conditions": {"type"},
}

// MergeKey returns the key that names the items of a list, or "" if some item lacks it.
func MergeKey(field string, lists ...List) string {
	items := slices.Concat(lists...)
	for _, key := range slices.Concat(mergeKeys[field], []string{"name"}) {
		if !slices.ContainsFunc(items, func(item Value) bool { fields, _ := item.(Fields); return fields[key] == nil }) {
			return key
		}
	}
	return ""
}

// Align returns, for each item of after, the index of the item in before that it is a state of, or -1.
// Items are matched by their merge key or else their value, and what is left over by its place.
func Align(field string, before, after List) []int {
	a := alignment{key: MergeKey(field, before, after), before: before, after: after}
	a.origins, a.matched = slices.Repeat([]int{-1}, len(after)), make([]bool, len(before))

	// Equal ends go first, so that a value that occurs twice keeps its place.
	shorter, head := min(len(before), len(after)), 0
	for ; head < shorter && Equal(a.name(before[head]), a.name(after[head])); head++ {
		a.pair(head, head)
	}
	for n := 1; n <= shorter-head && Equal(a.name(before[len(before)-n]), a.name(after[len(after)-n])); n++ {
		a.pair(len(before)-n, len(after)-n)
	}
	if slices.Contains(a.origins, -1) && slices.Contains(a.matched, false) {
		a.byName()
		a.byVariables()
		a.byPosition()
	}
	return a.origins
}

type alignment struct {
	key           string
	before, after List
	origins       []int
	matched       []bool
}

func (a *alignment) name(item Value) Value {
	if a.key == "" {
		return item
	}
	return item.(Fields)[a.key]
}

func (a *alignment) pair(i, j int) { a.origins[j], a.matched[i] = i, true }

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

// byVariables pairs a name that holds variables, on either side, with one that it can become.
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

func (a *alignment) byPosition() {
	next := 0
	for j, item := range a.after {
		if a.origins[j] < 0 && next < len(a.before) && !a.matched[next] && (a.key != "name" || resembles(a.before[next].(Fields), item.(Fields))) {
			a.pair(next, j)
		}
		if a.origins[j] >= 0 {
			next = a.origins[j] + 1
		}
	}
}

// resembles tells an item that was renamed from one that took its place.
func resembles(a, b Fields) bool {
	for key, value := range a {
		if Equal(value, b[key]) {
			return true
		}
	}
	return len(a) == 1 && len(b) == 1
}
