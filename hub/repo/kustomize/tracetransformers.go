package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyamlutils "sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/yaml"
)

// traceTransformers traces what a layer does to its objects, in the order of kustomize's transformers.
// Labels and annotations need no entries, because every part with the layer has them and they relate no objects.
func (t *tracer) traceTransformers(l *layer) {
	k := l.safe
	if len(k.Labels)+len(k.CommonAnnotations) > 0 {
		t.grow(t.items[l.start:], len(asJSON(k.Labels))+len(asJSON(k.CommonAnnotations)))
	}
	t.traceLabels(l)
	t.traceMergePatches(l)
	t.tracePatches(l, generalPatches)
	if k.Namespace+k.NamePrefix+k.NameSuffix != "" {
		for _, it := range t.items[l.start:] {
			t.traceRenaming(it, k)
		}
	}
	t.tracePatches(l, jsonPatches)
	for _, replica := range k.Replicas {
		e := t.newEntry(l, digestOf("replicas", asJSON(replica)), func(k *types.Kustomization, _ *partFS) { k.Replicas = append(k.Replicas, replica) })
		t.traceReplicas(e, replica.Name)
	}
	t.traceImages(l)
	for _, replacement := range t.readReplacements(l, k.Replacements) {
		e := t.newEntry(l, digestOf("replacement", asJSON(replacement)), func(k *types.Kustomization, _ *partFS) {
			k.Replacements = append(k.Replacements, types.ReplacementField{Replacement: replacement})
		})
		t.traceReplacement(e, replacement)
	}
	t.traceTransformerPlugins(l)
	for _, v := range k.Vars {
		sources := t.find(l, selectExactly(v.ObjRef.Kind, v.ObjRef.Name, v.ObjRef.Namespace))
		t.need(l.entry, sources, depthOfField(v.FieldRef.FieldPath, byResult))
	}
}

// depthOfField returns how much of an object matters to whoever reads a field of it. other is for any field but its identity.
func depthOfField(fieldPath string, other depth) depth {
	if fieldPath == "" || fieldPath == "metadata.name" || fieldPath == "metadata.namespace" {
		return byName
	}
	return other
}

// traceRenaming gives an item the namespace, the prefix and the suffix of a kustomization.
func (t *tracer) traceRenaming(it *item, k *types.Kustomization) {
	if k.Namespace != "" {
		t.setNamespaces(it, k.Namespace)
		if it.kind == "Namespace" {
			t.setNames(it, it.name.orNow(k.Namespace)...)
		}
	}
	if !takesAffixes(it.kind) {
		return
	}
	it.affixes.add(k)
	// Kustomize notes the name between the prefix and the suffix too.
	if k.NamePrefix != "" {
		t.setNames(it, withAffixes(it.name.now, k.NamePrefix, "")...)
	}
	if k.NameSuffix != "" {
		t.setNames(it, withAffixes(it.name.now, "", k.NameSuffix)...)
	}
}

func withAffixes(names []string, prefix, suffix string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, prefix+name+suffix)
	}
	return renamed
}

// traceReplicas traces an entry of "replicas". Such an entry fails unless it finds an object, so it needs one that surely exists.
func (t *tracer) traceReplicas(e *entry, name string) {
	found := slices.DeleteFunc(t.find(e.layer, selectExactly("", name, "")), func(it *item) bool {
		return !slices.Contains(scalableKinds, it.kind) && !t.config.scalable.has(it.kind)
	})
	t.link(e, found...)
	if i := slices.IndexFunc(found, func(it *item) bool { return !it.unsure && slices.Contains(scalableKinds, it.kind) }); i >= 0 {
		found = found[i : i+1]
	}
	t.need(e, found, byName)
}

// readReplacements returns the replacements of a list, with those in files read.
func (t *tracer) readReplacements(l *layer, fields []types.ReplacementField) (all []types.Replacement) {
	for _, field := range fields {
		if field.Path == "" {
			all = append(all, field.Replacement)
			continue
		}
		content := t.readAuxiliary(l, field.Path)
		var list []types.Replacement
		if yaml.Unmarshal(content, &list) != nil {
			list = make([]types.Replacement, 1)
			if yaml.Unmarshal(content, &list[0]) != nil {
				t.needsWhole("a file of replacements is invalid")
			}
		}
		if list == nil || field.Source != nil || len(field.Targets) > 0 {
			t.needsWhole("a file of replacements is invalid")
		}
		all = append(all, list...)
	}
	return all
}

// readAuxiliary returns the content of a file that a layer refers to, or nil if tracing has to stop.
func (t *tracer) readAuxiliary(l *layer, reference string) []byte {
	file := t.auxiliaryFile(l, reference)
	if t.err != nil {
		return nil
	}
	content, err := t.content(file)
	t.stop(err)
	return content
}

func (t *tracer) traceReplacement(e *entry, r types.Replacement) {
	// values are what the replacement may write. They are known only for a literal value and for the name of an object.
	var values []string
	known := true
	if r.SourceValue != nil {
		values = []string{*r.SourceValue}
	}
	if source := r.Source; source != nil {
		sources := t.find(e.layer, selectExactly(source.Kind, source.Name, source.Namespace))
		t.need(e, sources, depthOfField(source.FieldPath, byContent))
		known = cmp.Or(source.FieldPath, "metadata.name") == "metadata.name" && !hasDelimiter(source.Options)
		for _, it := range sources {
			values = append(values, it.name.now...)
			known = known && !it.name.unknown
		}
	}
	for _, target := range r.Targets {
		if target == nil || target.Select == nil {
			continue
		}
		targets := t.find(e.layer, selectTarget(target.Select))
		t.link(e, targets...)
		fieldPaths := target.FieldPaths
		if len(fieldPaths) == 0 {
			fieldPaths = []string{types.DefaultReplacementFieldPath}
		}
		for _, fieldPath := range fieldPaths {
			field := kyamlutils.SmarterPathSplitter(fieldPath, ".")
			if r.SourceValue != nil {
				t.grow(targets, len(*r.SourceValue))
			}
			t.countLinks(len(targets) * (1 + len(values)))
			if t.err != nil {
				return
			}
			for _, it := range targets {
				t.traceWrite(it, field, values, known && !hasDelimiter(target.Options))
			}
		}
	}
}

func hasDelimiter(options *types.FieldOptions) bool { return options != nil && options.Delimiter != "" }

// traceWrite records that a field of an item may be written. If the new value is known, it is one of values.
func (t *tracer) traceWrite(it *item, field, values []string, known bool) {
	name := strings.Join(field, "/")
	it.labels.unknown = it.labels.unknown || mayHoldLabel(field)
	// Kustomize keeps the affixes in annotations.
	it.affixes.unknown = it.affixes.unknown || name == "metadata/annotations"
	switch {
	case name == "" || name == "kind" || strings.Contains(name, buildAnnotationPrefix) || strings.HasPrefix(name, "*"):
		t.needsWhole("a patch or a replacement may change an object's kind or kustomize's internal annotations")
	case name == "metadata/name" && known:
		it.unsure = true
		t.setNames(it, it.name.orNow(values...)...)
	case name == "metadata/name":
		t.forgetName(it)
	case name == "metadata/namespace" && known:
		it.unsure = true
		for _, value := range values {
			t.setNamespaces(it, it.namespace.orNow(effectiveNamespace(value))...)
		}
	case name == "metadata/namespace" || name == "apiVersion":
		it.unsure = true
		it.namespace.unknown = true
		it.clusterScoped = it.clusterScoped && name != "apiVersion"
	case name == "metadata" || strings.HasPrefix(name, "metadata/*"):
		t.forgetName(it)
		it.namespace.unknown = true
		it.anyValue = true
	case known:
		it.values = append(it.values, values...)
		it.images = append(it.images, values...)
	default:
		it.unsure = it.unsure || name == "metadata/annotations"
		it.anyValue = it.anyValue || mayHoldReference(it.kind, field)
		it.anyImage = it.anyImage || mayHoldImage(field)
	}
}
