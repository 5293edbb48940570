package kustomize

import (
	"cmp"
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	k8syaml "sigs.k8s.io/yaml"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// patchSource is where a patch is written: either a file, or inline text.
type patchSource struct {
	file   git.File
	inline string
}

// patchSummary is the content of a patch file or an inline patch. It has either documents or operations, or is invalid.
type patchSummary struct {
	text       string
	digest     digest
	documents  []*documentSummary
	operations []patchOperation
}

// patchOperation is an operation of a JSON patch.
type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from"`
	Value json.RawMessage `json:"value"`
	// values are the scalars in Value.
	values []string
}

// readPatch returns a patch, which is either in a file or inline, and the file that has its text.
func (t *tracer) readPatch(l *layer, reference, inline string) (_ *patchSummary, file string) {
	source, file := patchSource{inline: inline}, l.File
	if reference != "" {
		source = patchSource{file: t.auxiliaryFile(l, reference)}
		file = source.file.Path
	}
	if t.err != nil {
		return &patchSummary{}, file
	}
	patch, err := t.renderer.patches.load(source, func() (*patchSummary, error) {
		if reference == "" {
			return summarizePatch([]byte(inline), nil), nil
		}
		content, err := t.content(source.file)
		if err != nil {
			return nil, err
		}
		// The latest version of the file, whatever its ID, has most of the documents.
		latest := patchSource{file: git.File{Path: file}}
		previous, _ := t.renderer.patches.get(latest)
		return summarizePatch(content, previous), nil
	})
	if err != nil {
		t.stop(err)
		return &patchSummary{}, file
	}
	if reference != "" && len(patch.documents) > 1 {
		t.renderer.patches.put(patchSource{file: git.File{Path: file}}, patch)
	}
	t.build.patchDocuments[cmp.Or(strings.TrimSpace(inline), file)] = patch.documents
	return patch, file
}

// summarizePatch summarizes a patch. It reuses the unchanged documents of previous, which may be nil.
func summarizePatch(content []byte, previous *patchSummary) *patchSummary {
	patch := &patchSummary{text: string(content), digest: digestOf(string(content))}
	if previous != nil {
		patch.documents = previous.documents
	}
	patch.documents = summarizeDocuments(content, patch.documents)
	if len(patch.documents) == 0 || !patch.documents[0].invalid {
		return patch
	}
	patch.documents = nil
	// Kustomize rejects whatever does not decode here.
	if json.Unmarshal(content, &patch.operations) != nil {
		patch.operations = nil
		_ = k8syaml.Unmarshal(content, &patch.operations)
	}
	for i, op := range patch.operations {
		var value manifest.Value
		var node yaml.Node
		if json.Unmarshal(op.Value, &value) == nil && node.Encode(value) == nil {
			eachScalar("", &node, func(_, scalar string) { patch.operations[i].values = append(patch.operations[i].values, scalar) })
		}
	}
	return patch
}

// traceMergePatches traces "patchesStrategicMerge". Each document of a patch becomes an entry of its own.
func (t *tracer) traceMergePatches(l *layer) {
	for _, listed := range l.safe.PatchesStrategicMerge {
		reference, inline := cutInline(string(listed))
		patch, file := t.readPatch(l, reference, inline)
		// An empty patch fails the build only if all others are empty too.
		if len(patch.documents) == 0 {
			t.needsWhole("an entry of patchesStrategicMerge is empty or invalid")
		}
		for _, doc := range patch.documents {
			e := t.newEntry(l, digestOf("merge patch", string(doc.digest[:])), func(k *types.Kustomization, fsys *partFS) {
				served := fsys.serve(l, mount{path: file, content: doc.text})
				k.PatchesStrategicMerge = append(k.PatchesStrategicMerge, types.PatchStrategicMerge(served))
			})
			t.traceUntargeted(e, doc, nil)
		}
	}
}

// cutInline returns an entry that is either a path or inline text as the one or the other.
func cutInline(entry string) (reference, inline string) {
	if isInline(entry) {
		return "", entry
	}
	return entry, ""
}

// patchList names one of the two lists of patches that can have targets.
type patchList string

const (
	generalPatches patchList = "patches"
	jsonPatches    patchList = "patchesJson6902"
)

func (list patchList) in(k *types.Kustomization) *[]types.Patch {
	if list == jsonPatches {
		return &k.PatchesJson6902
	}
	return &k.Patches
}

// tracePatches traces a list of patches. Each document of a patch without a target becomes an entry of its own.
func (t *tracer) tracePatches(l *layer, list patchList) {
	for _, listed := range *list.in(l.safe) {
		inline := listed.Patch
		if list == generalPatches {
			inline = strings.TrimSpace(inline)
		}
		if (inline == "") == (listed.Path == "") {
			t.needsWhole("a patch has both a path and inline text, or neither")
			return
		}
		patch, file := t.readPatch(l, listed.Path, inline)
		settings := asJSON(types.Patch{Target: listed.Target, Options: listed.Options})
		newEntry := func(text string, d digest) *entry {
			return t.newEntry(l, digestOf(string(list), settings, string(d[:])), func(k *types.Kustomization, fsys *partFS) {
				served := fsys.serve(l, mount{path: file, content: text})
				*list.in(k) = append(*list.in(k), types.Patch{Path: served, Target: listed.Target, Options: listed.Options})
			})
		}
		if listed.Target != nil || len(patch.documents) == 0 {
			t.traceTargeted(newEntry(patch.text, patch.digest), patch, listed.Target, listed.Options)
			continue
		}
		for _, doc := range patch.documents {
			t.traceUntargeted(newEntry(doc.text, doc.digest), doc, listed.Options)
		}
	}
}

// traceUntargeted traces a merge patch that names its object. It fails unless it finds exactly one, so it needs all that may fit.
func (t *tracer) traceUntargeted(e *entry, doc *documentSummary, options *types.PatchArgs) {
	found := t.find(e.layer, selectExactly(doc.Kind, doc.name, effectiveNamespace(doc.namespace)))
	t.need(e, found, byName)
	t.link(e, found...)
	t.grow(found, len(doc.text))
	for _, it := range found {
		if t.err != nil {
			return
		}
		t.traceMerge(it, doc, options)
	}
}

// traceTargeted traces a patch with a target, which applies to each object by itself. Without a target it applies to nothing.
func (t *tracer) traceTargeted(e *entry, patch *patchSummary, target *types.Selector, options *types.PatchArgs) {
	if target == nil {
		return
	}
	found := t.find(e.layer, selectTarget(target))
	t.link(e, found...)
	t.grow(found, len(patch.text))
	for _, it := range found {
		if t.err != nil {
			return
		}
		for _, doc := range patch.documents {
			t.traceMerge(it, doc, options)
		}
		for _, op := range patch.operations {
			t.traceOperation(it, op)
		}
	}
}

func (t *tracer) traceMerge(it *item, doc *documentSummary, options *types.PatchArgs) {
	it.values = append(it.values, doc.values...)
	it.images = append(it.images, doc.images...)
	it.labels.add(doc.labels)
	it.unsure = it.unsure || doc.hasDirective
	if doc.hasBuildAnnotation || options != nil && options.AllowKindChange && doc.Kind != it.kind {
		t.needsWhole("a patch may change an object's kind or kustomize's internal annotations")
	}
	if options != nil && (options.AllowNameChange || options.AllowKindChange) {
		t.traceWrite(it, []string{"metadata", "name"}, []string{doc.name}, true)
	}
	t.countLinks(len(doc.values) + len(doc.images) + len(doc.labels.known))
}

func (t *tracer) traceOperation(it *item, op patchOperation) {
	it.jsonPatched = true
	switch op.Op {
	case "test":
	case "move":
		t.traceWrite(it, manifest.PointerTokens(op.From), []string{""}, true)
		t.traceWrite(it, manifest.PointerTokens(op.Path), nil, false)
	case "copy":
		t.traceWrite(it, manifest.PointerTokens(op.Path), nil, false)
	case "remove":
		t.traceWrite(it, manifest.PointerTokens(op.Path), []string{""}, true)
	default:
		t.traceWrite(it, manifest.PointerTokens(op.Path), op.values, true)
	}
	t.countLinks(len(op.values))
}
