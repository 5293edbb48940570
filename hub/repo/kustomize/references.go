package kustomize

import (
	"slices"
)

// At the end of a build, kustomize updates each reference that has an earlier name of another object. The tracer does not know
// which fields are references. It takes every value of an object for a reference to any kind that the object can refer to.

// anyNamespace is the key for all namespaces together, and unknownNamespace is the key for the items whose namespace is unknown.
const anyNamespace, unknownNamespace = "\x00any", "\x00unknown"

// referenceIndex finds the items that the references of an item depend on.
type referenceIndex struct {
	*tracer
	// byNamespacedName holds the items by each name that they may have had and each namespace that they may end in.
	byNamespacedName map[[2]string][]*item
	// inNamespace holds the items by each namespace that they may end in.
	inNamespace map[string][]*item
	// witnesses holds, for a namespace that objects start in and a namespace that they end in, one item that surely does both,
	// or else all items that may.
	witnesses map[[2]string][]*item
	// renamed is true for each name that some item may lose.
	renamed map[string]bool
}

func newReferenceIndex(t *tracer) *referenceIndex {
	r := &referenceIndex{
		tracer: t, byNamespacedName: make(map[[2]string][]*item, len(t.items)),
		inNamespace: map[string][]*item{}, witnesses: map[[2]string][]*item{}, renamed: map[string]bool{},
	}
	for _, it := range t.items {
		namespaces := []string{anyNamespace}
		if it.namespace.unknown {
			namespaces = append(namespaces, unknownNamespace)
		} else {
			namespaces = append(namespaces, it.namespace.now...)
		}
		for _, namespace := range namespaces {
			r.inNamespace[namespace] = append(r.inNamespace[namespace], it)
			r.addWitness(it, namespace)
			for _, name := range it.name.ever {
				key := [2]string{name, namespace}
				r.byNamespacedName[key] = append(r.byNamespacedName[key], it)
			}
		}
		if it.mayBeRenamed() {
			for _, name := range it.name.ever {
				r.renamed[name] = true
			}
		}
	}
	return r
}

func (r *referenceIndex) addWitness(it *item, end string) {
	if it.clusterScoped {
		return
	}
	isSure := func(it *item) bool { return !it.unsure && !it.namespace.unknown }
	starts := it.namespace.ever
	if isSure(it) {
		starts = starts[:1]
	} else if it.namespace.unknown {
		starts = []string{unknownNamespace}
	}
	for _, start := range starts {
		key := [2]string{start, end}
		switch known := r.witnesses[key]; {
		case len(known) == 1 && isSure(known[0]):
		case isSure(it):
			r.witnesses[key] = []*item{it}
		default:
			r.witnesses[key] = append(known, it)
		}
	}
}

// referents returns the items whose names can change what kustomize makes of an item's references. It may repeat items.
func (r *referenceIndex) referents(it *item) (found []*item) {
	if !r.config.isReferrer(it.kind) {
		return nil
	}
	values := it.values
	if it.doc != nil {
		values = slices.Concat(it.doc.values, values)
	}
	if it.kind == "Ingress" {
		values = slices.Concat(values, r.config.annotations)
	}
	// A plain reference changes only if its object is renamed. A qualified reference also gets its object's namespace.
	qualified := slices.Contains(qualifiedReferrers, it.kind) || r.config.isCustomReferrer(it.kind)
	anyValue := it.anyValue || r.config.anyValue.has(it.kind)
	visible := r.visibleNamespaces(it, values, anyValue)
	// An object with an unknown name can turn a reference into anything.
	anyValue = anyValue || slices.ContainsFunc(r.unnamed, func(other *item) bool { return r.config.mayRefer(it.kind, other.kind) })
	// reference is the name by which the candidates were found, or "".
	add := func(candidates []*item, reference string) {
		for _, other := range candidates {
			if reference != "" && other.isIgnoredBy(it, reference) || !r.config.mayRefer(it.kind, other.kind) {
				continue
			}
			found = append(found, other)
			// Kustomize looks at a field once for each kind that it can refer to, and so can update an updated reference again.
			for _, name := range other.name.now {
				if !anyValue && r.renamed[name] && !slices.Contains(values, name) {
					values = append(slices.Clip(values), name)
				}
			}
		}
	}

	add(r.unnamed, "")
	if anyValue {
		for _, namespace := range visible {
			add(slices.DeleteFunc(slices.Clone(r.inNamespace[namespace]), func(other *item) bool {
				return !qualified && len(r.unnamed) == 0 && !slices.ContainsFunc(other.name.ever, func(name string) bool { return r.renamed[name] })
			}), "")
		}
	}
	for i := 0; i < len(values) && !anyValue; i++ {
		if !qualified && !r.renamed[values[i]] {
			continue
		}
		for _, namespace := range visible {
			add(r.byNamespacedName[[2]string{values[i], namespace}], values[i])
		}
	}
	if qualified && len(found) > 0 {
		found = append(found, r.witnessesFor(slices.Concat(values, it.namespace.ever), visible, anyValue)...)
	}
	return found
}

// visibleNamespaces returns the keys of the namespaces in which an item's references are looked up.
func (r *referenceIndex) visibleNamespaces(it *item, values []string, anyValue bool) []string {
	if it.namespace.unknown || it.kind == "RoleBinding" && anyValue {
		return []string{anyNamespace}
	}
	visible := slices.Concat(it.namespace.now, []string{unknownNamespace})
	if it.kind == "RoleBinding" {
		// A RoleBinding also sees the namespaces of its subjects.
		for _, value := range slices.Concat(values, it.namespace.ever) {
			if namespace := effectiveNamespace(value); r.inNamespace[namespace] != nil && !slices.Contains(visible, namespace) {
				visible = append(visible, namespace)
			}
		}
	}
	return visible
}

// witnessesFor returns the items that decide how kustomize reads the namespace in a qualified reference. If any visible
// object has started in that namespace, the reference means the namespace that its object has started in.
// Otherwise it means the namespace that its object ends in.
func (r *referenceIndex) witnessesFor(values, visible []string, anyValue bool) (found []*item) {
	if anyValue {
		for key, witnesses := range r.witnesses {
			if slices.Contains(visible, key[1]) {
				found = append(found, witnesses...)
			}
		}
		return found
	}
	for _, end := range visible {
		found = append(found, r.witnesses[[2]string{unknownNamespace, end}]...)
		for _, start := range values {
			found = append(found, r.witnesses[[2]string{start, end}]...)
		}
	}
	return found
}
