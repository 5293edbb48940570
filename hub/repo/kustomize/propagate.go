package kustomize

import (
	"slices"
	"strconv"

	"tideway.dev/tideway/spoke/manifest"
)

// A change of a rendered object is the way from one value to another. Each layer takes the part that it governs,
// and moves from along by as much, so that the layers below do not take that part again.

// propagate returns a layer with the changes to the fields whose values come from it, and what from is then.
// With extend, the layer takes new fields too. A removed field is taken out of every layer that has it.
func propagate(field string, layer, from, to manifest.Value, extend bool) (newLayer, newFrom manifest.Value) {
	switch {
	case manifest.Equal(from, to):
		return layer, from
	case manifest.Equal(layer, from):
		return manifest.Copy(to), manifest.Copy(to)
	}
	if l, f, t, ok := allOf[manifest.Fields](layer, from, to); ok {
		propagateFields(l, f, t, extend)
	} else if l, f, t, ok := allOf[manifest.List](layer, from, to); ok {
		layer = propagateItems(field, l, f, t, extend)
	}
	return layer, from
}

func allOf[T manifest.Fields | manifest.List](a, b, c manifest.Value) (_, _, _ T, ok bool) {
	x, isX := a.(T)
	y, isY := b.(T)
	z, isZ := c.(T)
	return x, y, z, isX && isY && isZ
}

func propagateFields(layer, from, to manifest.Fields, extend bool) {
	for key, was := range from {
		value, stays := to[key]
		written, has := layer[key]
		_, isMap := was.(manifest.Fields)
		switch {
		case !stays:
			delete(layer, key)
		case has:
			layer[key], from[key] = propagate(key, written, was, value, extend)
		case extend && isMap:
			written, from[key] = propagate(key, manifest.Fields{}, was, value, extend)
			if !manifest.Equal(written, manifest.Fields{}) {
				layer[key] = written
			}
		}
	}
	for key, value := range to {
		if _, existed := from[key]; !existed && extend {
			layer[key], from[key] = manifest.Copy(value), manifest.Copy(value)
		}
	}
}

// propagateItems keeps the layer's order, which kustomize does not always keep in what it renders.
func propagateItems(field string, layer, from, to manifest.List, extend bool) manifest.List {
	written, origins := manifest.Align(field, layer, from), manifest.Align(field, from, to)
	goes, added := make([]bool, len(layer)), make([]manifest.List, len(layer)+1)
	for _, at := range written {
		if at >= 0 {
			goes[at] = true
		}
	}
	next := 0
	for j, i := range origins {
		switch {
		case i >= 0 && written[i] >= 0:
			at := written[i]
			layer[at], from[i] = propagate("", layer[at], from[i], to[j], extend)
			goes[at], next = false, max(next, at+1)
		case i < 0 && extend:
			added[next] = append(added[next], manifest.Copy(to[j]))
		}
	}
	list := manifest.List{}
	for at, item := range layer {
		list = append(list, added[at]...)
		if !goes[at] {
			list = append(list, item)
		}
	}
	return append(list, added[len(layer)]...)
}

// propagateToJSONPatch is carry for the operations of a JSON patch that set a value.
func propagateToJSONPatch(operations manifest.List, from, to manifest.Fields) {
	for _, item := range slices.Backward(operations) {
		if op, _ := item.(manifest.Fields); op["op"] == "add" || op["op"] == "replace" {
			op["value"], _ = propagateAt("", manifest.Tokens(manifest.Get[string](op, "path")), op["value"], from, to)
		}
	}
}

// propagateAt is carry for a layer that holds only the value at a path.
func propagateAt(field string, tokens []string, layer, from, to manifest.Value) (newLayer, newFrom manifest.Value) {
	if len(tokens) == 0 {
		return propagate(field, layer, from, to, false)
	}
	if _, f, t, ok := allOf[manifest.Fields](from, from, to); ok && f[tokens[0]] != nil && t[tokens[0]] != nil {
		layer, f[tokens[0]] = propagateAt(tokens[0], tokens[1:], layer, f[tokens[0]], t[tokens[0]])
	} else if _, f, t, ok := allOf[manifest.List](from, from, to); ok {
		i, err := strconv.Atoi(tokens[0])
		if err != nil {
			i = slices.IndexFunc(f, func(item manifest.Value) bool { return manifest.Equal(item, layer) })
		}
		if j := slices.Index(manifest.Align(field, f, t), i); i >= 0 && j >= 0 {
			layer, f[i] = propagateAt("", tokens[1:], layer, f[i], t[j])
		}
	}
	return layer, from
}

// eachPair calls visit for every map of from, with the one of to that it becomes.
func eachPair(field string, from, to manifest.Value, visit func(from, to manifest.Fields)) {
	if _, f, t, ok := allOf[manifest.Fields](from, from, to); ok {
		visit(f, t)
		for key := range f {
			eachPair(key, f[key], t[key], visit)
		}
	} else if _, f, t, ok := allOf[manifest.List](from, from, to); ok {
		for j, i := range manifest.Align(field, f, t) {
			eachPair("", manifest.At(f, i), t[j], visit)
		}
	}
}
