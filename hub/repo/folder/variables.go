package folder

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/postbuild"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxParents limits how far a variable is followed through Kustomizations that substitute into each other.
const maxParents = 3

// ConfigMapData holds the data of the ConfigMaps that Kustomizations take variables from. A ConfigMap that does not exist has
// an empty entry. A ConfigMap that the target may not see, or that cannot be read, has no entry.
type ConfigMapData map[manifest.Identity]map[string]string

// DataOf returns the data of a ConfigMap, which may be nil.
func DataOf(configMap *spoke.Object) map[string]string {
	data := map[string]string{}
	if configMap == nil {
		return data
	}
	// The YAML is Tideway's own output, so it parses.
	fields, _ := manifest.Parse(configMap.YAML.Bytes())
	for key, value := range manifest.Get[manifest.Fields](fields, "data") {
		data[key], _ = value.(string)
	}
	return data
}

// VariableSources returns the ConfigMaps and Secrets that an applier takes variables from, in the order of its substituteFrom.
func VariableSources(a *spoke.Applier) (sources []manifest.Identity) {
	if a.PostBuild == nil {
		return nil
	}
	for _, from := range a.PostBuild.SubstituteFrom {
		sources = append(sources, manifest.Identity{GroupKind: schema.GroupKind{Kind: from.Kind}, Namespace: a.ID.Namespace, Name: from.Name})
	}
	return sources
}

// VariablesOf returns the variables that an applier has on the cluster.
func VariablesOf(a *spoke.Applier, configMaps ConfigMapData) postbuild.Variables {
	if a.PostBuild == nil {
		return postbuild.Variables{}
	}
	variables := postbuild.Variables{Always: manifest.Get[string](a.Spec, "postBuild", "substituteStrategy") == "Always"}
	for i, id := range VariableSources(a) {
		values, readable := configMaps[id]
		source := postbuild.Source{Object: id, Values: values, Hidden: !readable, Optional: a.PostBuild.SubstituteFrom[i].Optional}
		variables.Sources = append(variables.Sources, source)
	}
	variables.Sources = append(variables.Sources, postbuild.Source{Object: a.ID, Values: a.PostBuild.Substitute})
	return variables
}

// ApplierOf returns the applier that applies a document, or nil if none is known.
func (m Manifests) ApplierOf(entry ManifestEntry) *spoke.Applier {
	return m.folder.Index.applierOf(entry.indexed)
}

// Variables returns the variables that an applier has once Flux has applied the folder.
func (m Manifests) Variables(a *spoke.Applier, configMaps ConfigMapData) postbuild.Variables {
	f := m.folder
	f.Appliers.ConfigMaps = configMaps
	return f.inFolder(VariablesOf(a, configMaps), 0)
}

// substitution is what is known of the variables that Flux substitutes in a document.
type substitution struct {
	// applies is false if no Kustomization is known to apply the document. Variables are then recognized only by their spelling.
	applies bool
	// literal is true if Argo CD applies the document. Argo CD substitutes nothing, so the document has no variables.
	literal bool
	// applier is nil if the Kustomization cannot be read.
	applier   *spoke.Applier
	onCluster postbuild.Variables
}

func (f Folder) substitutionBy(a *spoke.Applier) substitution {
	if a == nil || !a.IsFlux() {
		return substitution{literal: a != nil}
	}
	return substitution{applies: true, applier: a, onCluster: VariablesOf(a, f.Appliers.ConfigMaps)}
}

// substitutionOf returns the substitution in the document of a live object. b is the build that renders the document, or nil.
func (f Folder) substitutionOf(live *LiveObject, b *kustomize.Build) substitution {
	if b != nil && b.Applier != nil {
		return f.substitutionBy(b.Applier)
	}
	if !f.hasAppliers() && !live.Object.AppliedByFlux {
		return substitution{}
	}
	id, found := f.Index.match(live)
	if !found {
		return substitution{}
	}
	doc, _ := f.Index.documentFor(id, live)
	if a := f.Index.applierOf(doc); a != nil {
		return f.substitutionBy(a)
	}
	if !live.Object.AppliedByFlux || doc.marked && f.KeepsRecords || f.isDeclaredUnapplied() {
		return substitution{}
	}
	// The Kustomization that the object names may get this document by a way that the hub cannot follow, such as an OCI artifact.
	switch a := f.Appliers.named(spoke.ApplierOf(live.Object)); {
	case a == nil:
		return substitution{applies: true, onCluster: postbuild.Unreadable()}
	case a.Source != spoke.SourceGit:
		return f.substitutionBy(a)
	default:
		return substitution{}
	}
}

func (f Folder) isDeclaredUnapplied() bool { return f.Format.Applied != nil && !*f.Format.Applied }

// hasIgnoredVariables reports whether Flux may have given values to the variables in an object's hand-written document, in a
// target that ignores all appliers. written are the document's fields.
func (f Folder) hasIgnoredVariables(written manifest.Fields, live *LiveObject) bool {
	if !f.isDeclaredUnapplied() || !live.Object.AppliedByFlux || !manifest.ValueHasVariable(written) {
		return false
	}
	id, found := f.Index.match(live)
	return found && !f.Index.byIdentity[id][0].marked
}

// mayResolveTo reports whether some document of an identity with variables can be an object's, as far as the variables are known.
func (ix *Index) mayResolveTo(id, object manifest.Identity) bool {
	return slices.ContainsFunc(ix.byIdentity[id], func(doc *indexedDocument) bool {
		a := ix.applierOf(doc)
		if a == nil || a.PostBuild == nil {
			return true
		}
		variables := VariablesOf(a, ix.appliers.ConfigMaps)
		mayGive := func(written, actual string) bool {
			text, known := variables.Text(written)
			return !known || text == "" || actual == "" || text == actual
		}
		return variables.Mode() != postbuild.On || mayGive(id.Name, object.Name) && mayGive(id.Namespace, object.Namespace)
	})
}

// substitutingAppliers returns the Kustomizations with postBuild, whether the cluster or only the repository shows them.
func (f Folder) substitutingAppliers() (appliers []*spoke.Applier) {
	for i := range f.Appliers.All {
		appliers = append(appliers, &f.Appliers.All[i])
	}
	for _, b := range f.Index.sortedBuilds() {
		if b.Applier != nil && f.Appliers.named(b.Applier.Name) == nil {
			appliers = append(appliers, b.Applier)
		}
	}
	return slices.DeleteFunc(appliers, func(a *spoke.Applier) bool { return a.PostBuild == nil })
}

// named returns the applier with a name, or nil.
func (a Appliers) named(name string) *spoke.Applier {
	i := slices.IndexFunc(a.All, func(applier spoke.Applier) bool { return applier.Name == name })
	if i < 0 {
		return nil
	}
	return &a.All[i]
}

// applierNamed returns the applier with a name, as the cluster or else the repository shows it, or nil.
func (f Folder) applierNamed(name string) *spoke.Applier {
	if a := f.Appliers.named(name); a != nil {
		return a
	}
	selected := f.Index.selection.selected
	for _, key := range slices.Sorted(maps.Keys(selected)) {
		if selected[key].Name == name {
			return selected[key]
		}
	}
	return nil
}

// inFolder returns the variables as Flux will have them once it has applied the folder: a variable that the folder
// defines has the folder's value. parents counts the Kustomizations that have been followed so far.
func (f Folder) inFolder(variables postbuild.Variables, parents int) postbuild.Variables {
	variables.Sources = slices.Clone(variables.Sources)
	for i, source := range variables.Sources {
		if len(source.Values) == 0 || parents > maxParents {
			continue
		}
		doc, fields := f.definingDocument(source.Object)
		if doc == nil {
			continue
		}
		// A parent Kustomization may substitute into the definitions.
		parent := f.substitutionInto(doc, fields).onCluster
		if postbuild.HasTemplate(definitionsIn(source.Object, fields)) {
			parent = f.inFolder(parent, parents+1)
		}
		variables.Sources[i] = source.RedefinedBy(definitionsIn(source.Object, fields), parent)
	}
	return variables
}

// substitutionInto returns the substitution in a document with the given fields.
func (f Folder) substitutionInto(doc *indexedDocument, fields manifest.Fields) substitution {
	s := f.substitutionBy(f.Index.applierOf(doc))
	if s.onCluster.ModeFor(fields) == postbuild.Off {
		return substitution{}
	}
	return s
}

// definingDocument returns the folder's document of a Kustomization or a ConfigMap, with the definitions that the plan has
// changed so far. It returns nil if the folder has no such document that can be read.
func (f Folder) definingDocument(id manifest.Identity) (*indexedDocument, manifest.Fields) {
	written := id
	if !f.Index.Describes(written) {
		written.Namespace = ""
	}
	if !f.Index.Describes(written) {
		return nil, nil
	}
	doc, duplicate := f.Index.uniqueDocument(written)
	if duplicate != nil || doc.encrypted || doc.withheld {
		return nil, nil
	}
	if fields, ok := f.redefined[id]; ok {
		return doc, fields
	}
	fields, _, err := f.readDocument(doc)
	if err != nil {
		return nil, nil
	}
	return doc, fields
}

// definitionsPointer points to the map in which a Kustomization or a ConfigMap defines variables.
func definitionsPointer(id manifest.Identity) string {
	if id.GroupKind == spoke.KustomizationKind {
		return "/spec/postBuild/substitute"
	}
	return "/data"
}

func definitionsIn(id manifest.Identity, fields manifest.Fields) manifest.Fields {
	definitions, _ := manifest.LookUp(fields, definitionsPointer(id)).(manifest.Fields)
	return definitions
}

// definesVariables reports whether a Kustomization takes variables from an object, in a folder that is applied.
func (f Folder) definesVariables(id manifest.Identity) bool {
	if !f.hasAppliers() {
		return false
	}
	if id.GroupKind != spoke.KustomizationKind {
		return len(f.Appliers.ConfigMaps[id]) > 0
	}
	return slices.ContainsFunc(f.Appliers.All, func(a spoke.Applier) bool {
		return a.ID == id && a.PostBuild != nil && len(a.PostBuild.Substitute) > 0
	})
}

// escapes reports whether a document that is written from scratch for an object has to be escaped. It returns a refusal
// if the object has text that Flux would alter, and it is not known whether Flux substitutes.
func (s substitution) escapes(live *LiveObject) (bool, error) {
	if s.onCluster.Mode() == postbuild.Off || !postbuild.IsTemplate(string(live.Object.YAML.Bytes())) {
		return false, nil
	}
	fields, err := manifest.Parse(live.Object.YAML.Bytes())
	if err != nil {
		return false, errUnparsableManifest
	}
	mode := s.onCluster.ModeFor(fields)
	if mode == postbuild.Uncertain {
		return false, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"it has text with ${ or $$, and the hub cannot tell whether Flux substitutes variables in it: "+
				"let the hub read the Kustomization, and give its postBuild a variable or a source that is not optional")
	}
	return mode == postbuild.On, nil
}

// checkSubstitutedText refuses an edit that would copy text into the folder which Flux may have substituted. That is text
// which Flux has applied from another document, or from an earlier version of the object's document.
func (p *planBuilder) checkSubstitutedText(edit *pendingEdit) error {
	live := edit.LiveObject
	if !live.Object.AppliedByFlux || edit.doc != nil && edit.protection == encryptAll {
		return nil
	}
	var s substitution
	if edit.doc != nil {
		s = p.substitutionOf(live, edit.doc.build)
	} else if p.Index.selection.isApplied {
		s = p.substitutionBy(p.applierNamed(spoke.ApplierOf(live.Object)))
	}
	if s.applier == nil || s.onCluster.Mode() == postbuild.Off {
		return nil
	}
	fields, err := manifest.Parse(live.Object.YAML.Bytes())
	if err != nil {
		return unsupported(errUnparsableManifest)
	}
	written, next := manifest.Fields(nil), fields
	if edit.doc != nil {
		written, _, err = p.readDocument(edit.doc)
		if err != nil {
			return err
		}
	}
	// Nothing shows that the Kustomization applies this document, or has ever done so.
	if !p.Index.selection.isApplied && !postbuild.HasTemplate(written) {
		return nil
	}
	if edit.state == needsEdit {
		next = edit.adapted.Document
	}
	if !postbuild.AddsSubstitutedText(written, next, postbuild.State{Fields: fields, Record: live.Object.Record}, s.onCluster) {
		return nil
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
		"%s has applied text that the folder lacks, and that may hold the value of a variable: make the change in Git", s.applier.Name)
}

// blockedRefusal returns the refusal of a change that a document cannot take because of variables.
func blockedRefusal(doc *indexedDocument, blocked manifest.BlockedChange) error {
	field := blocked.Pointer
	if len(blocked.Variables) > 0 {
		field += " with ${" + strings.Join(blocked.Variables[:min(len(blocked.Variables), 3)], "}, ${") + "}"
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "in %s, the field %s %s: make the change in Git", doc.FileLine, field, blocked.Cause)
}
