package kustomize

import (
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// If several overlays give one base different prefixes, a reference in that base fits an object of each overlay. Kustomize then
// ignores the candidates whose prefixes or suffixes conflict with the referrer's, unless there is only one candidate.
// So a part needs only two of the candidates that are alike in everything but their affixes, and those without a conflict.

// affixes are the prefixes and the suffixes that layers have given an object. Each ends in a comma, and the outermost is first.
type affixes struct {
	prefixes, suffixes string
	// unknown is true if kustomize's own record of the affixes may differ.
	unknown bool
}

func (a *affixes) add(k *types.Kustomization) {
	// Kustomize separates its record with commas, and a name that is too long has the build rendered whole.
	if len(a.prefixes)+len(a.suffixes)+len(k.NamePrefix)+len(k.NameSuffix) > maxNameLength || strings.Contains(k.NamePrefix+k.NameSuffix, ",") {
		a.unknown = true
		return
	}
	if k.NamePrefix != "" {
		a.prefixes = k.NamePrefix + "," + a.prefixes
	}
	if k.NameSuffix != "" {
		a.suffixes = k.NameSuffix + "," + a.suffixes
	}
}

// conflictsWith is the opposite of kustomize's PrefixesSuffixesEquals, with empty lists allowed.
func (a affixes) conflictsWith(b affixes) bool {
	differ := func(x, y string) bool { return !strings.HasPrefix(x, y) && !strings.HasPrefix(y, x) }
	return differ(a.prefixes, b.prefixes) || differ(a.suffixes, b.suffixes)
}

// hasKnownAffixes reports whether an item's object surely exists, and has been renamed by the item's affixes and its hash alone.
func (it *item) hasKnownAffixes() bool {
	return !it.unsure && !it.affixes.unknown && len(it.first().group) == 1
}

// markSpareCopies marks each item with affixes that comes after two others with the same original identity and the same namespace.
func (t *tracer) markSpareCopies() {
	if t.config.customAffixes {
		return
	}
	type original struct {
		identity  digest
		namespace string
	}
	copies := map[original]int{}
	for _, it := range t.items {
		hasAffixes := it.affixes.prefixes != "" || it.affixes.suffixes != ""
		if hasAffixes && it.hasKnownAffixes() && (it.clusterScoped || !it.namespace.unknown) {
			key := original{identity: it.nameDigest, namespace: it.namespace.now[0]}
			copies[key]++
			it.spareCopy = copies[key] > 2
		}
	}
}

// isIgnoredBy reports whether a referrer's reference to a name has the same result with and without the item.
func (it *item) isIgnoredBy(referrer *item, name string) bool {
	return it.spareCopy && it.affixes.conflictsWith(referrer.affixes) && name == it.name.ever[0] && referrer.hasKnownAffixes()
}
