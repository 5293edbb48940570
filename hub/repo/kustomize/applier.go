package kustomize

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// generatedID stands for the content of a kustomization that is in no file.
var generatedID = git.BlobID([]byte("generated kustomization"))

// appliedRoot is the root of a build as an applier sees it. Flux and Argo CD do not wrap the kustomization at their path.
// They write their options into it, so that an option can replace a setting of the file.
type appliedRoot struct {
	*Kustomization
	key     string
	applier *spoke.Applier
	repo    git.Dir
	// inputs are the paths that were looked up to prepare the root, as in Build.inputs.
	inputs map[string]git.ID
	// scan is nil unless the root is generated.
	scan *scan
	// common is given to every object after the build.
	common commonMetadata
	// shared is what the applier gives to every object, whether after the build or through the root.
	shared commonMetadata
}

// commonMetadata holds entries of metadata by the key of their map, which is "labels" or "annotations".
type commonMetadata map[string]map[string]string

// RenderApplied is Render for the path of an applier, with the applier's options. key becomes the build's Key.
func (r *Renderer) RenderApplied(key string, a *spoke.Applier, repo git.Dir, cache *document.ParseCache, veto Veto) (*Build, error) {
	root := &appliedRoot{key: key, applier: a, repo: repo, inputs: map[string]git.ID{}}
	if err := r.prepare(root, cache); err != nil {
		return nil, err
	}
	r.file = root.File
	r.applied = root
	// The root refers to the repository, which an idle Renderer must not keep alive.
	defer func() { r.applied = nil }()

	if root.Generated && root.Problem == nil && len(root.Resources)+len(root.Components) == 0 {
		// Kustomize would fail on a directory that does not exist.
		b := newBuildFS(r, repo, cache, withinLayer).build
		b.Layers = []*Kustomization{b.Root}
		return b, nil
	}
	return r.Render(repo, cache, veto)
}

// prepare loads or generates the root's kustomization, and merges the applier's options into it.
func (r *Renderer) prepare(root *appliedRoot, cache *document.ParseCache) error {
	a := root.applier
	spec, err := root.effectiveSpec(cache)
	if err != nil {
		return err
	}
	own, err := root.ownKustomization(r, cache)
	if err != nil {
		return err
	}
	if own != nil && (a.IsFlux() || !isDirectorySource(spec)) {
		root.Kustomization = new(*own)
	} else if err := root.generate(spec, newBuildFS(r, root.repo, cache, withinLayer)); err != nil {
		return err
	}
	if root.Problem != nil {
		return nil
	}
	cause := ""
	if a.IsFlux() {
		cause = root.mergeFluxOptions(spec)
	} else if !root.Generated {
		cause = root.mergeArgoOptions(manifest.Get[manifest.Fields](spec, "kustomize"))
	}
	if cause != "" {
		root.Problem = new(root.problemAt("", a.Name+" cannot be rendered, because "+cause))
	}
	return nil
}

// lookUp returns the file at a path, and makes the path an input of the build.
func (root *appliedRoot) lookUp(name string) git.File {
	file, _ := root.repo.File(name)
	root.inputs[name] = file.ID
	return file
}

// ownKustomization returns the kustomization at the applier's path, or nil if there is none.
func (root *appliedRoot) ownKustomization(r *Renderer, cache *document.ParseCache) (*Kustomization, error) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if file := root.lookUp(path.Join(root.applier.Folder.Path, name)); !file.ID.IsZero() {
			return r.kustomizations.load(file, func() (*Kustomization, error) { return loadKustomization(root.repo, cache, file) })
		}
	}
	return nil, nil
}

// addComponents appends an applier's components to those of the root.
func (root *appliedRoot) addComponents(components []string, ignoreMissing bool) {
	root.Components = slices.Clone(root.Components)
	for _, component := range components {
		dir, inside := root.resolve(component)
		exists := false
		for _, name := range konfig.RecognizedKustomizationFileNames() {
			exists = inside && !root.lookUp(path.Join(dir, name)).ID.IsZero() || exists
		}
		if exists || !ignoreMissing {
			root.Components = append(root.Components, component)
		}
	}
}

// startBuild tells a new build how its root has come about.
func (root *appliedRoot) startBuild(b *Build) {
	b.Key = root.key
	b.Applier = root.applier
	b.Root = root.Kustomization
	b.scan = root.scan
	b.shared = root.shared
	maps.Copy(b.inputs, root.inputs)
}

// finishObject does to an object what the applier does after the build. Only the object's Identity gets the default namespace
// and the values of variables, so that the object's JSON can still be traced to the files.
func (root *appliedRoot) finishObject(o *RenderedObject) {
	a := root.applier
	o.Name = substituteInline(a, o.Name)
	o.NameBeforeHash = substituteInline(a, o.NameBeforeHash)
	o.Namespace = substituteInline(a, o.Namespace)
	if o.Namespace == "" && !slices.Contains(commonClusterScopedKinds, o.GroupKind.String()) {
		o.Namespace = a.DefaultNamespace
	}
	if len(root.common) == 0 {
		return
	}
	fields := o.Fields()
	metadata := manifest.Get[manifest.Fields](fields, "metadata")
	for key, entries := range root.common {
		merged := manifest.Fields{}
		maps.Copy(merged, manifest.Get[manifest.Fields](metadata, key))
		for name, value := range entries {
			merged[name] = value
		}
		metadata[key] = merged
	}
	// The fields have been decoded from JSON, so they encode.
	o.JSON, _ = json.Marshal(fields)
}

// commonClusterScopedKinds get no default namespace. A document of any other cluster-scoped kind still matches its object with one.
var commonClusterScopedKinds = []string{
	"Namespace", "PersistentVolume", "CustomResourceDefinition.apiextensions.k8s.io", "StorageClass.storage.k8s.io",
	"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
}

// simpleVariable matches a variable with or without a default. Its groups are the dollar sign of an escape, and the name.
var simpleVariable = regexp.MustCompile(`(\$?)\$\{(\w+)(?::?[-=][^{}]*)?\}`)

// substituteInline replaces the variables in a name that the applier's own object defines. No ConfigMap or Secret can override those.
func substituteInline(a *spoke.Applier, text string) string {
	if a.PostBuild == nil || !manifest.HasVariable(text) {
		return text
	}
	return simpleVariable.ReplaceAllStringFunc(text, func(variable string) string {
		match := simpleVariable.FindStringSubmatch(variable)
		if match[1] != "" {
			return variable
		}
		return cmp.Or(a.PostBuild.Substitute[match[2]], variable)
	})
}

// withoutOptions returns a failure of the build in a form that quotes nothing of the applier, which policy may hide.
func (root *appliedRoot) withoutOptions(failure document.FileProblem) document.FileProblem {
	if root.applier.Declared != "" || failure.File != root.File || root.Problem != nil || !Transforms(root.applier) {
		return failure
	}
	return root.problemAt("", "kustomize fails as "+root.applier.Name+" runs it: the status of that object, or tideway check, has the cause")
}

// StripCommonMetadata removes the labels and the annotations that the build's Applier gives to every object.
// A nil Build changes nothing.
func (b *Build) StripCommonMetadata(object manifest.Fields) {
	if b == nil {
		return
	}
	metadata := manifest.Get[manifest.Fields](object, "metadata")
	for key, shared := range b.shared {
		entries := manifest.Get[manifest.Fields](metadata, key)
		maps.DeleteFunc(entries, func(name string, _ manifest.Value) bool {
			_, isShared := shared[name]
			return isShared
		})
		if len(entries) == 0 {
			delete(metadata, key)
		}
	}
}

// optionKeys are the keys of an Applier's Spec that change objects before variables are substituted.
var optionKeys = []string{
	"targetNamespace", "namePrefix", "nameSuffix", "patches", "patchesStrategicMerge", "patchesJson6902", "components", "images",
	"commonMetadata", "buildMetadata", "kustomize",
}

// Transforms reports whether an applier has an option that changes the objects in its files. Variables do not count.
func Transforms(a *spoke.Applier) bool {
	return slices.ContainsFunc(optionKeys, func(key string) bool { return !isEmpty(a.Spec[key]) })
}

func isEmpty(value manifest.Value) bool {
	return value == nil || value == "" || manifest.Equal(value, manifest.List{}) || manifest.Equal(value, manifest.Fields{})
}

// RenderAlike reports whether two appliers render the same objects from any repository.
func RenderAlike(a, b *spoke.Applier) bool {
	differs := func(key string) bool { return !manifest.Equal(a.Spec[key], b.Spec[key]) }
	return a.IsFlux() == b.IsFlux() && a.Folder.Path == b.Folder.Path && a.DefaultNamespace == b.DefaultNamespace &&
		!slices.ContainsFunc(optionKeys, differs) && !differs("directory") && !differs("postBuild")
}

// ComponentDirs returns the directories of the components that an applier adds.
func ComponentDirs(a *spoke.Applier) (dirs []string) {
	for _, component := range manifest.Get[manifest.List](optionsIn(a, a.Spec), "components") {
		reference, _ := component.(string)
		dirs = append(dirs, path.Join(a.Folder.Path, reference))
	}
	return dirs
}

// optionsIn returns the map in an applier's spec that holds its patches, its images and its components.
func optionsIn(a *spoke.Applier, spec manifest.Fields) manifest.Fields {
	if a.IsFlux() {
		return spec
	}
	return manifest.Get[manifest.Fields](spec, "kustomize")
}

// decodeOptions fills a struct from an applier's fields, and reports whether the fields have the struct's types.
func decodeOptions[T any](fields manifest.Fields, options *T) bool {
	return json.Unmarshal([]byte(asJSON(fields)), options) == nil
}

const causeMalformed = "one of its options has the wrong type"

// AsApplied returns an object with its final name and namespace, and with the variables that the build's Applier defines itself.
func (b *Build) AsApplied(o *RenderedObject) manifest.Fields {
	fields := o.Fields()
	if b.Applier == nil {
		return fields
	}
	replaceStrings(fields, func(text string) string { return substituteInline(b.Applier, text) })
	if o.Namespace != "" {
		manifest.Get[manifest.Fields](fields, "metadata")["namespace"] = o.Namespace
	}
	return fields
}
