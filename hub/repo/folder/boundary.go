package folder

import (
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// checkWritable returns a refusal if a file must not be changed: it is outside the folder, the folder's filter excludes it,
// or overlays other than b use it. b is the build that the change is for, or nil for a plain document.
func (ix *Index) checkWritable(name string, b *kustomize.Build) error {
	relative, inside := ix.relativePath(name)
	if !inside {
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s is outside the target's path", name)
	}
	switch why := ix.filter.whyExcluded(relative); {
	case why == hiddenByPattern:
		return refusal(v1alpha1.IgnoreShadowsManagedPathReason, "%s hides %s: change the pattern, or spec.placement", ignoreFile, name)
	case why != "":
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s cannot be written, because %s", name, why)
	case b == nil:
		return nil
	case b.Root.Generated && name == b.Root.File:
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s has no kustomization that could take a patch: make the change in Git", b.Root.Dir())
	}
	if others := ix.graph.SharedWith(b.Root, name); others != "" {
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s is shared with %s", name, others)
	}
	return nil
}

// checkOutsideOverlays refuses to edit a document that kustomizations outside the folder include, unless there is only one
// such overlay and it renders the object unchanged. With several overlays, the edit would reach other deployments.
// With an overlay that changes the object, the live values may come from that overlay and not belong in the document.
func (p *planBuilder) checkOutsideOverlays(edit *pendingEdit) error {
	doc, ix := edit.doc, p.Index
	if doc.build == nil && doc.marked {
		return nil
	}
	if !ix.followsGraph() {
		if _, _, err := ix.graph.Update(p.Repo, &ix.cache); err != nil {
			return err
		}
	}
	// An outside overlay includes a plain document by its file, and a rendered object by its root's directory.
	included, source := doc.File, doc.Identity
	if doc.build != nil {
		included = doc.build.Root.Dir()
		source = doc.rendered.Source
	}
	overlays := ix.graph.RootsUsing(included)
	if doc.isApplied() {
		// An applier's root may be the base of an overlay in the folder. That overlay has a build, in which verify checks the edit.
		overlays = slices.DeleteFunc(overlays, func(k *kustomize.Kustomization) bool { return ix.includes(k.File) })
	}
	switch {
	case len(overlays) == 0 || doc.build == nil && ix.excludes(overlays[0].File):
		return nil
	case len(overlays) > 1:
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s is shared with %s and %s", doc.File, overlays[0].Dir(), overlays[1].Dir())
	case doc.build == nil && doc.aloneInFile && edit.Operation == spoke.Delete:
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s needs %s, and is outside the target's path", overlays[0].File, doc.File)
	}
	overlay := overlays[0]
	outer, err := p.renderOutsideOverlay(overlay)
	if err != nil {
		return err
	}
	written, _, err := p.readDocument(doc)
	if err != nil {
		return err
	}
	for _, o := range outer[writtenDocument{doc.File, source}] {
		if o.Name != doc.Name || manifest.Adapt(written, o.Fields(), manifest.LiveFacts{}, nil).Changed {
			return refusal(v1alpha1.WriteBoundaryRefusedReason,
				"%s alters what %s describes: point the target at %s", overlay.File, doc.File, overlay.Dir())
		}
	}
	return nil
}

// writtenDocument is a document in a file, with the identity that it has there.
type writtenDocument struct {
	file string
	id   manifest.Identity
}

// renderedByDocument holds the objects of a build by their source documents.
type renderedByDocument map[writtenDocument][]*kustomize.RenderedObject

// renderOutsideOverlay returns what an overlay outside the folder renders before the plan's edits.
func (p *planBuilder) renderOutsideOverlay(overlay *kustomize.Kustomization) (renderedByDocument, error) {
	if objects, ok := p.outsideOverlays[overlay.File]; ok {
		return objects, nil
	}
	b, err := p.Index.renderFor(p.Repo, overlay.File, nil, kustomize.NoVeto)
	if err != nil {
		return nil, err
	}
	p.Index.overlayInputs = append(p.Index.overlayInputs, slices.Collect(b.Inputs())...)
	objects := renderedByDocument{}
	for _, o := range b.Objects {
		source := writtenDocument{o.File, o.Source}
		objects[source] = append(objects[source], o)
	}
	p.outsideOverlays[overlay.File] = objects
	return objects, nil
}

// excludes reports whether a path is inside the folder, but is excluded by the folder's filter.
func (ix *Index) excludes(name string) bool {
	_, inside := ix.relativePath(name)
	return inside && !ix.includes(name)
}
