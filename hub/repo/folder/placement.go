package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
)

// candidateFile is a file that a new document may be written to.
type candidateFile struct {
	path string
	// shareable is true if the document may share the file with other documents, and so may be appended to an existing file.
	shareable bool
}

// candidateFiles returns the files for a new document, in order of preference: the path from spec.placement if a template
// applies, or else a file next to root, and in either case the default path last. root may be nil.
func (f Folder) candidateFiles(in pathInput, root *kustomize.Kustomization) ([]candidateFile, error) {
	fallback := candidateFile{path: path.Join(f.Index.path, Path(in.GroupResource(), in.namespace, in.name, in.sensitive))}
	if in.provisionedVolume {
		return []candidateFile{{path: strings.TrimSuffix(fallback.path, ".yaml") + volumeExtension}}, nil
	}
	template := f.Placement.Default
	if len(f.Placement.ByType) > 0 {
		template = cmp.Or(f.Placement.ByType[in.APIVersion()+"/"+in.Resource], template)
	}
	switch {
	// An encrypted object needs a file to itself, so a template without {name} does not apply to it.
	case template != "" && (!in.sensitive || strings.Contains(string(template), "{name}")):
		name, err := in.expand(template)
		if err != nil {
			return nil, fmt.Errorf("the template in spec.placement gives no valid path for it: %w", err)
		}
		return []candidateFile{{path: path.Join(f.Index.path, name), shareable: !in.sensitive}, fallback}, nil
	case root != nil:
		return append(in.filesNextTo(root), fallback), nil
	default:
		return []candidateFile{fallback}, nil
	}
}

// filesNextTo returns the files for a new document in a kustomization's directory: kind-name.yaml,
// and namespace-kind-name.group.yaml in case that is taken. An encrypted document ends in .sops.yaml instead.
func (in pathInput) filesNextTo(k *kustomize.Kustomization) []candidateFile {
	extension := ".yaml"
	if in.sensitive {
		extension = ".sops.yaml"
	}
	qualified := in.namespacedStem() + strings.TrimSuffix("."+in.Group, ".")
	return []candidateFile{
		{path: path.Join(k.Dir(), escape(in.shortStem())+extension)},
		{path: path.Join(k.Dir(), escape(qualified)+extension)},
	}
}

// patchPath returns the file in a root's directory that holds Tideway's own patch for an object.
// The file's name includes the object's namespace, unless the root puts all objects into one namespace.
func (in pathInput) patchPath(root *kustomize.Kustomization) string {
	stem := in.shortStem()
	if root.Namespace == "" && in.namespace != "" {
		stem = in.namespacedStem()
	}
	return path.Join(root.Dir(), escape(stem)+".patch.yaml")
}

func (in pathInput) shortStem() string { return strings.ToLower(in.Kind) + "-" + in.name }

func (in pathInput) namespacedStem() string {
	return strings.TrimPrefix(in.namespace+"-"+in.shortStem(), "-")
}

// createdByTideway reports whether a document has Tideway's mark, and is in a file where Tideway would put it.
// The mark alone is not enough, because a person's copy of such a file has the mark too.
func (f Folder) createdByTideway(doc *indexedDocument, t *spoke.Type) bool {
	if !doc.marked {
		return false
	}
	in := pathInput{Type: t, namespace: doc.Namespace, name: doc.Name, sensitive: doc.encrypted, provisionedVolume: isVolumeFile(doc.File)}
	if !t.Namespaced {
		in.namespace = ""
	}
	files, _ := f.candidateFiles(in, nil)
	if doc.build != nil {
		files = append(files, in.filesNextTo(doc.build.Root)...)
	}
	return slices.ContainsFunc(files, func(file candidateFile) bool { return file.path == doc.File })
}

// chooseFile picks the file for an edit's new document, and the kustomization that has to list that file.
// If Tideway's own patch has deleted the object from a build, no file is needed: the edit removes that patch instead.
func (p *planBuilder) chooseFile(edit *pendingEdit) error {
	if edit.doc == nil {
		if err := p.checkNewDocument(edit.LiveObject); err != nil {
			return err
		}
	}
	in := pathInputOf(edit.LiveObject)
	for _, b := range p.Index.sortedBuilds() {
		if edit.doc == nil && b.UsesFile(in.patchPath(b.Root)) && mayRenderInNamespace(b.Root, in.namespace) {
			edit.build = b
			edit.undoesDeletePatch = true
			return nil
		}
	}
	candidates, err := p.candidateFiles(in, p.Index.soleRoot(in.namespace))
	if err != nil {
		return refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	if edit.build != nil {
		// A document that moves to another file must stay in its build, or the next apply would prune its object.
		candidates = in.filesNextTo(edit.build.Root)
		if !isWithin(edit.build.Root.Dir(), p.Index.path) {
			candidates = in.filesNextTo(&kustomize.Kustomization{File: edit.doc.File})
		}
	}
	var firstErr error
	for _, file := range candidates {
		if err := p.Index.checkWritable(file.path, nil); err != nil {
			return err
		}
		if err := p.checkAvailable(file); err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		edit.newFile = file
		p.claimed[file.path] = file.shareable
		return p.chooseKustomization(edit)
	}
	return firstErr
}

// checkAvailable refuses a file that exists, or that this plan has given to another document, unless the documents may share it.
func (p *planBuilder) checkAvailable(candidate candidateFile) error {
	file, err := p.Repo.File(candidate.path)
	if err != nil {
		return unsupported(err)
	}
	acceptsMore, claimed := p.claimed[candidate.path]
	if !claimed && file.ID.IsZero() {
		return nil
	}
	if !claimed && candidate.shareable {
		parsed, err := p.Index.cache.Read(p.Repo, file)
		if err != nil {
			return err
		}
		acceptsMore = p.Index.acceptsMoreDocuments(candidate.path, parsed)
	}
	if !acceptsMore || !candidate.shareable {
		return unsupported(fmt.Errorf("%s holds something other than this object: move that to another file", candidate.path))
	}
	return nil
}

// acceptsMoreDocuments reports whether a document may be appended to an existing file. The file must hold only valid
// Kubernetes objects, none of them secret or encrypted, and kustomize must not use it as anything but a resource.
func (ix *Index) acceptsMoreDocuments(name string, parsed *document.ManifestFile) bool {
	isSecret := func(o document.ManifestObject) bool { return o.Kind == "Secret" || o.Fields["sops"] != nil }
	return len(parsed.Objects) == parsed.ValueCount &&
		(!ix.isKustomizeInput(name) || ix.isResourceFile(name)) &&
		!slices.ContainsFunc(parsed.Objects, isSecret)
}

// chooseKustomization finds the build that will render an edit's new file, if the file lies under a kustomization.
// Unless the build already refers to the file, the nearest kustomization has to list it.
func (p *planBuilder) chooseKustomization(edit *pendingEdit) error {
	if isVolumeFile(edit.newFile.path) {
		return nil
	}
	nearest := p.Index.kustomizationAbove(edit.newFile.path)
	isNearest := func(layer *kustomize.Kustomization) bool { return layer.File == nearest.File }
	var firstErr error
	for _, b := range p.Index.sortedBuilds() {
		isListed := b.DependsOn(edit.newFile.path)
		if !isListed && (nearest == nil || !slices.ContainsFunc(b.Layers, isNearest)) {
			continue
		}
		if !mayRenderInNamespace(b.Root, edit.Object.Namespace) && (!isListed || b.Applier != nil) {
			firstErr = cmp.Or(firstErr, refuseOtherNamespace(b))
			continue
		}
		edit.build = b
		if isListed {
			return p.Index.checkWritable(edit.newFile.path, b)
		}
		edit.listIn = nearest
		return p.Index.checkWritable(nearest.File, b)
	}
	return firstErr
}

// refuseOtherNamespace is the refusal for a new object in another namespace than a build sets.
func refuseOtherNamespace(b *kustomize.Build) error {
	namespace := "the namespace " + b.Root.Namespace
	if b.Applier != nil {
		namespace = "another namespace"
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "%s would move it to %s: mirror its namespace into another folder", b, namespace)
}
