package kustomize

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/git"
)

// indivisibleError says that a build has to be rendered whole: it is small, or it does something whose effects cannot be traced.
// Its text is the build's WhyWhole.
type indivisibleError string

func (e indivisibleError) Error() string { return string(e) }

// errInvalidLayer is for a layer on which kustomize fails. The whole render gives kustomize's own message.
const errInvalidLayer = indivisibleError("a base includes itself, is nested too deep, or does not have exactly one kustomization")

// layer is one use of a kustomization in a build. A base that is included twice has two layers.
type layer struct {
	*Kustomization
	// safe is the kustomization as kustomize may read it.
	safe   *types.Kustomization
	parent *layer
	// originDir is the layer's directory as origin annotations give it.
	originDir   string
	isComponent bool
	resources   []layerResource
	components  []*layer
	// objectsBefore is the number of the build's objects that come before the first object that the layer transforms.
	objectsBefore int

	// The tracer fills in the other fields.

	// start is the index of the first item that the layer transforms. A component also transforms the items of its parent.
	start int
	// entry is what includes the layer in its parent, and always are the entries that every part with the layer has to have.
	entry  *entry
	always []*entry
	// affecting are the kustomizations that can change the layer's objects, starting with the root.
	affecting []*Kustomization
}

// layerResource is an entry of "resources": either a base, or a file with its documents.
type layerResource struct {
	base      *layer
	reference string
	documents []*documentSummary
}

// treeLoader reads all layers of a build, in the order in which kustomize would.
type treeLoader struct {
	*buildFS
	layers []*layer
	// safe holds the result of addLayer for each kustomization, by its file.
	safe map[string]*types.Kustomization
	// transformerCount counts the entries of all layers that kustomize applies one by one.
	transformerCount int
	// bytesWithAuxiliary counts all files of all layers, including those that the loader does not read, such as patches.
	bytesWithAuxiliary int
	// whyWhole is set if the layers show that the build cannot be split.
	whyWhole error
}

func newTreeLoader(f *buildFS) *treeLoader {
	return &treeLoader{buildFS: f, safe: map[string]*types.Kustomization{}}
}

// wholeWorkload returns the work of rendering the loaded build whole.
func (t *treeLoader) wholeWorkload() workload {
	w := t.read
	w.bytes = max(w.bytes, t.bytesWithAuxiliary) + t.addedBytes
	return w
}

func (t *treeLoader) countBytes(count int) {
	t.read.bytes += count
	t.bytesWithAuxiliary += count
}

// load reads the layer that a reference of its parent leads to, with the layers below it. The root's parent is nil.
func (t *treeLoader) load(parent *layer, dir, reference string, isComponent bool) (*layer, error) {
	l := &layer{parent: parent, isComponent: isComponent, objectsBefore: t.read.objects}
	if isComponent {
		l.objectsBefore = parent.objectsBefore
	}
	depth := 0
	for above := parent; above != nil; above = above.parent {
		depth++
		// Kustomize takes this for a cycle.
		if dir == "." || strings.HasPrefix(above.Dir()+"/", dir+"/") || depth >= maxDepth {
			return nil, errInvalidLayer
		}
	}
	if parent != nil {
		l.originDir = path.Join(parent.originDir, reference)
	}
	if err := t.readKustomization(l, dir); err != nil {
		return nil, err
	}
	t.layers = append(t.layers, l)

	for _, reference := range l.safe.Resources {
		resource, err := t.loadResource(l, reference)
		if err != nil {
			return nil, err
		}
		l.resources = append(l.resources, resource)
	}
	for _, reference := range l.safe.Components {
		dir, _ := l.resolve(reference)
		component, err := t.load(l, dir, reference, true)
		if err != nil {
			return nil, err
		}
		l.components = append(l.components, component)
	}
	transformers := len(l.Images) + len(l.Replicas) + len(l.Patches) + len(l.PatchesJson6902) + len(l.PatchesStrategicMerge) +
		len(l.Replacements) + t.pluginCounts[l.File]
	t.transformerCount += transformers
	t.read.applications += (transformers + l.sharedTransformerCount()) * (t.read.objects - l.objectsBefore)
	return l, nil
}

// readKustomization gives a layer the one kustomization of a directory.
func (t *treeLoader) readKustomization(l *layer, dir string) (err error) {
	var files []git.File
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if file := t.trackFile(path.Join(dir, name)); !file.ID.IsZero() {
			files = append(files, file)
		}
	}
	if len(files) != 1 {
		return errInvalidLayer
	}
	l.Kustomization, err = t.kustomization(files[0])
	if err != nil {
		return err
	}
	if l.Kustomization == nil {
		return errInvalidLayer
	}
	if t.safe[l.File] == nil {
		t.safe[l.File], err = t.addLayer(l.Kustomization)
		if err != nil {
			return err
		}
	}
	l.safe = t.safe[l.File]
	t.ownSchema = t.ownSchema || len(l.OpenAPI) > 0
	t.read.layers++
	t.read.objects += len(l.ConfigMapGenerator) + len(l.SecretGenerator)
	t.countBytes(len(l.text))
	for _, reference := range l.auxiliaryReferences() {
		name, _ := l.resolve(reference)
		if file := t.trackFile(name); !file.ID.IsZero() {
			t.bytesWithAuxiliary += int(t.repo.Size(file))
		}
	}
	return t.checkBuildLimits()
}

func (t *treeLoader) loadResource(l *layer, reference string) (resource layerResource, err error) {
	resource.reference = reference
	name, _ := l.resolve(reference)
	file := t.trackFile(name)
	if file.ID.IsZero() {
		resource.base, err = t.load(l, name, reference, false)
		return resource, err
	}
	if IsKustomizationFile(name) {
		t.whyWhole = indivisibleError("a file in resources has the name of a kustomization")
		t.read.objects += len(t.sources[name])
		t.countBytes(int(t.repo.Size(file)))
		return resource, t.checkBuildLimits()
	}
	resource.documents, err = t.resourceDocuments(file)
	if err != nil {
		return resource, err
	}
	t.read.objects += len(resource.documents)
	for _, doc := range resource.documents {
		t.countBytes(len(doc.text))
	}
	return resource, t.checkBuildLimits()
}

// shared returns what every part with the layer gets of its kustomization: everything but the lists that are shared out.
func (l *layer) shared() *types.Kustomization {
	k := *l.safe
	k.Resources, k.Components = nil, nil
	k.ConfigMapGenerator, k.SecretGenerator = nil, nil
	k.Patches, k.PatchesStrategicMerge, k.PatchesJson6902 = nil, nil, nil
	k.Replicas, k.Replacements = nil, nil
	// Even an entry of "images" that matches nothing turns "volumes: null" into an empty list, and fails on a malformed image.
	if len(k.Images) > 0 {
		k.Images = []types.Image{{Name: "unchanged"}}
	}
	return &k
}

// sharedTransformerCount returns the number of transformers for a layer's namespace, affixes, labels and annotations.
func (l *layer) sharedTransformerCount() int {
	count := len(l.safe.Labels) + min(len(l.CommonAnnotations), 1)
	for _, setting := range []string{l.Namespace, l.NamePrefix, l.NameSuffix} {
		if setting != "" {
			count++
		}
	}
	return count
}

// transformsAll reports whether a layer, or a component of it, can change an object that none of its entries selects.
func (l *layer) transformsAll() bool {
	k := l.safe
	return k.Namespace+k.NamePrefix+k.NameSuffix != "" ||
		len(k.Labels)+len(k.CommonAnnotations)+len(k.Images)+len(k.Transformers) > 0 ||
		slices.ContainsFunc(l.components, (*layer).transformsAll)
}

// kustomizationsWithComponents returns the kustomization of a layer and those of its components, in the reverse of
// the order in which kustomize applies them.
func (l *layer) kustomizationsWithComponents() []*Kustomization {
	all := []*Kustomization{l.Kustomization}
	for _, component := range slices.Backward(l.components) {
		all = append(all, component.kustomizationsWithComponents()...)
	}
	return all
}

// asJSON returns a part of a kustomization as text. That cannot fail, because the value has been decoded from JSON.
func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
