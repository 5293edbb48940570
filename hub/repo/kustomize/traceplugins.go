package kustomize

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// pluginConfig has the fields of kustomize's built-in plugins that tracing needs.
type pluginConfig struct {
	Kind     string           `json:"kind"`
	Metadata types.ObjectMeta `json:"metadata"`
	types.GeneratorArgs
	Path         string                   `json:"path"`
	Patch        string                   `json:"patch"`
	Target       *types.Selector          `json:"target"`
	JSONOp       string                   `json:"jsonOp"`
	Paths        []string                 `json:"paths"`
	Patches      string                   `json:"patches"`
	Prefix       string                   `json:"prefix"`
	Suffix       string                   `json:"suffix"`
	UnsetOnly    bool                     `json:"unsetOnly"`
	Annotations  map[string]string        `json:"annotations"`
	ImageTag     types.Image              `json:"imageTag"`
	Replica      types.Replica            `json:"replica"`
	Replacements []types.ReplacementField `json:"replacements"`
	FieldSpecs   []types.FieldSpec        `json:"fieldSpecs"`
	// Options are those of a patch, and hide those of a generator.
	Options *types.PatchArgs `json:"options"`

	// file is where the configuration is written.
	file string
	// bytes is the size of the configuration.
	bytes int
}

// readPlugins returns the configurations in a list of plugins, in the order in which kustomize runs them: inline entries first.
func (t *tracer) readPlugins(l *layer, list []string) []pluginConfig {
	var inline, inFiles []pluginConfig
	for _, listed := range list {
		if isInline(listed) {
			inline = append(inline, t.decodePlugins(l.File, []byte(listed))...)
		} else {
			inFiles = append(inFiles, t.decodePlugins(path.Join(l.Dir(), listed), t.readAuxiliary(l, listed))...)
		}
	}
	return append(inline, inFiles...)
}

func (t *tracer) decodePlugins(file string, content []byte) (configs []pluginConfig) {
	for _, doc := range summarizeDocuments(content, nil) {
		config := pluginConfig{file: file, bytes: len(doc.text)}
		if doc.invalid || yaml.Unmarshal([]byte(doc.text), &config) != nil {
			t.needsWhole("a plugin's configuration is invalid")
		}
		configs = append(configs, config)
	}
	return configs
}

// newPluginEntry returns the entry for a plugin. Every part with the layer has all of the layer's plugins, so the entry adds
// nothing to the kustomization. It stands for what the plugin needs, and for the files that the plugin reads.
func (t *tracer) newPluginEntry(l *layer, references ...string) *entry {
	e := t.newEntry(l, digestOf("plugin", t.declare(l, references...)), func(*types.Kustomization, *partFS) {})
	e.used = true
	e.isPlugin = true
	l.always = append(l.always, e)
	return e
}

func (t *tracer) addGeneratorPlugins(l *layer) {
	for _, config := range t.readPlugins(l, l.safe.Generators) {
		kind := strings.TrimSuffix(config.Kind, "Generator")
		if kind != "ConfigMap" && kind != "Secret" {
			t.needsWhole("a generator plugin makes neither a ConfigMap nor a Secret")
		}
		bytesBefore := t.read.bytes
		it := &item{entry: t.newPluginEntry(l, dataReferences(config.GeneratorArgs)...), file: config.file, hashed: true}
		it.bytes = config.bytes + t.read.bytes - bytesBefore
		it.entry.needs = []need{{item: it, depth: byContent}}
		t.addGenerated(it, kind, cmp.Or(config.Name, config.Metadata.Name), cmp.Or(config.Namespace, config.Metadata.Namespace))
	}
}

func (t *tracer) traceTransformerPlugins(l *layer) {
	for _, config := range t.readPlugins(l, l.safe.Transformers) {
		if t.err != nil {
			return
		}
		items := t.items[l.start:]
		switch config.Kind {
		case "LabelTransformer":
			t.grow(items, config.bytes)
			t.traceFieldSpecs(l, config.FieldSpecs, nil)
		case "AnnotationsTransformer":
			t.grow(items, config.bytes)
			t.config.addAnnotations(config.Annotations)
			t.traceFieldSpecs(l, config.FieldSpecs, nil)
		case "ImageTagTransformer":
			t.countLinks(len(items))
			for _, it := range items {
				it.images = append(it.images, config.ImageTag.NewName)
			}
			t.traceFieldSpecs(l, config.FieldSpecs, nil)
		case "PrefixTransformer", "SuffixTransformer", "PrefixSuffixTransformer":
			t.traceFieldSpecs(l, config.FieldSpecs, func(it *item) {
				t.setNames(it, it.name.orNow(withAffixes(it.name.now, config.Prefix, "")...)...)
				t.setNames(it, it.name.orNow(withAffixes(it.name.now, "", config.Suffix)...)...)
			})
		case "NamespaceTransformer":
			t.traceNamespacePlugin(items, config)
			t.traceFieldSpecs(l, config.FieldSpecs, func(it *item) { t.setNames(it, it.name.orNow(config.Metadata.Namespace)...) })
		case "ReplicaCountTransformer":
			e := t.newPluginEntry(l)
			found := t.find(l, selectExactly("", config.Replica.Name, ""))
			t.need(e, found, byName)
			if slices.ContainsFunc(config.FieldSpecs, func(spec types.FieldSpec) bool { return mayHoldLabel(fieldOf(spec)) }) {
				for _, it := range found {
					it.labels.unknown = true
				}
			}
		case "ReplacementTransformer":
			var references []string
			for _, field := range config.Replacements {
				references = append(references, field.Path)
			}
			e := t.newPluginEntry(l, references...)
			for _, replacement := range t.readReplacements(l, config.Replacements) {
				t.traceReplacement(e, replacement)
			}
		case "PatchTransformer", "PatchJson6902Transformer", "PatchStrategicMergeTransformer":
			t.tracePatchPlugin(l, config)
		default:
			t.needsWhole("a transformer plugin, such as a ValueAddTransformer, cannot be traced")
		}
	}
}

func (t *tracer) traceNamespacePlugin(items []*item, config pluginConfig) {
	namespace := config.Metadata.Namespace
	if namespace == "" {
		return
	}
	for _, it := range items {
		if config.UnsetOnly {
			// The tracer does not tell a missing namespace from the namespace "default".
			it.unsure = true
			t.setNamespaces(it, it.namespace.orNow(namespace)...)
		} else {
			t.setNamespaces(it, namespace)
		}
	}
}

// traceFieldSpecs traces a plugin that writes the given fields. rename traces a write of the name, and may be nil if the
// plugin is not meant for names.
func (t *tracer) traceFieldSpecs(l *layer, specs []types.FieldSpec, rename func(*item)) {
	for _, spec := range specs {
		field := fieldOf(spec)
		for _, it := range t.find(l, selectExactly(spec.Kind, "", "")) {
			switch {
			case spec.Path == "metadata/name" && rename != nil:
				it.unsure = true
				rename(it)
			case spec.Path == "metadata/namespace" && rename != nil, spec.Path == "metadata/annotations":
				// The caller has traced the namespace, and annotations are only added to.
			default:
				t.traceWrite(it, field, nil, false)
			}
		}
	}
}

func (t *tracer) tracePatchPlugin(l *layer, config pluginConfig) {
	sources := slices.Concat(config.Paths, []string{config.Path})
	e := t.newPluginEntry(l, sources...)
	var patches []*patchSummary
	for _, source := range sources {
		if source != "" {
			reference, inline := cutInline(source)
			patch, _ := t.readPatch(l, reference, inline)
			patches = append(patches, patch)
		}
	}
	for _, inline := range []string{strings.TrimSpace(config.Patch), config.JSONOp, config.Patches} {
		if inline != "" {
			patch, _ := t.readPatch(l, "", inline)
			patches = append(patches, patch)
		}
	}
	for _, patch := range patches {
		if config.Target != nil && config.Kind != "PatchStrategicMergeTransformer" {
			t.traceTargeted(e, patch, config.Target, config.Options)
			continue
		}
		for _, doc := range patch.documents {
			t.traceUntargeted(e, doc, config.Options)
		}
	}
}
