package folder

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Handling is what the hub does with a document when its object changes in the cluster.
type Handling string

const (
	// EditedInPlace means that the changed fields are updated where they are written.
	EditedInPlace Handling = "EditedInPlace"
	// Encrypted means that the document is left alone until its object changes, and is then replaced by a SOPS file.
	Encrypted Handling = "Encrypted"
	// ReadOnly means that the document counts as the object's document, but is never written.
	ReadOnly Handling = "ReadOnly"
	// Refused means that the object is not mirrored until a person fixes its documents.
	Refused Handling = "Refused"
)

// CheckReport says how a GitTarget would treat the files of a folder. Its paths are relative to the repository's root.
type CheckReport struct {
	Path     string                 `json:"path"`
	Objects  []ObjectReport         `json:"objects"`
	Problems []document.FileProblem `json:"problems"`
	// LeftAlone are the YAML and JSON files from which a GitTarget would adopt no object.
	LeftAlone []FileReport `json:"leftAlone"`
	// NotRendered are the appliers whose objects a GitTarget would neither find nor add to the folder.
	NotRendered []ApplierNotRendered `json:"notRendered,omitempty"`
}

// ObjectReport describes one object that a GitTarget would adopt from the folder.
type ObjectReport struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	document.FileLine
	// Kustomization is the file of the root kustomization that renders the object. It is empty for a plain document.
	Kustomization string `json:"kustomization,omitempty"`
	// Applier names the Flux Kustomization or the Argo CD Application that renders the object, if one is known.
	Applier  string   `json:"applier,omitempty"`
	Handling Handling `json:"handling"`
	Reason   string   `json:"reason,omitempty"`
}

// FileReport names a file that a GitTarget would leave alone, and says why.
type FileReport struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// ApplierNotRendered names a Flux Kustomization or an Argo CD Application that Tideway cannot render in full, and says why.
type ApplierNotRendered struct {
	Applier string `json:"applier"`
	Reason  string `json:"reason"`
}

// Check reports how a GitTarget would treat the folder dir. It takes each overlay and each applier for a folder of its own,
// so that several of them may render the same object. With DeclaredAppliers, it takes the appliers of all clusters.
func Check(repo git.Dir, dir string, appliers Appliers) (CheckReport, error) {
	if appliers.local == ofOneCluster {
		appliers.local = ofAllClusters
	}
	ix := NewIndex(dir)
	ix.parseAll = true
	ix.SetAppliers(appliers)
	if _, err := ix.Update(repo); err != nil {
		return CheckReport{}, err
	}
	folder, _ := repo.Sub(dir)
	if _, err := ReadMarker(folder); err != nil {
		return CheckReport{}, err
	}
	// The lists are not nil, so that an empty list is [] in JSON.
	report := CheckReport{
		Path:      dir,
		Objects:   []ObjectReport{},
		Problems:  append([]document.FileProblem{}, ix.problemsInFiles()...),
		LeftAlone: []FileReport{},
	}
	reportedFiles := map[string]bool{}
	uses := ix.usesOfDocuments()
	for _, id := range slices.SortedFunc(maps.Keys(ix.byIdentity), manifest.Identity.Compare) {
		for _, docs := range ix.byOverlay(ix.byIdentity[id]) {
			doc, duplicate := ix.uniqueAmong(id, docs)
			o := ix.reportOn(doc, len(uses[ix.useOf(doc)]) > 1)
			if duplicate != nil {
				o.Handling = Refused
				o.Reason = duplicate.Cause
				o.FileLine = duplicate.FileLine
				report.Problems = append(report.Problems, *duplicate)
			}
			report.Objects = append(report.Objects, o)
			if cause := ix.whyUnappliable(repo, doc); cause != "" {
				report.Problems = append(report.Problems, document.NewProblem(doc.FileLine, cause))
			}
			reportedFiles[doc.File] = true
			for _, other := range docs {
				reportedFiles[other.File] = reportedFiles[other.File] || duplicate != nil
			}
		}
	}
	report.Problems = sortProblems(report.Problems)
	unrendered := ix.unrendered()
	for _, name := range slices.Sorted(maps.Keys(unrendered)) {
		report.NotRendered = append(report.NotRendered, ApplierNotRendered{Applier: name, Reason: unrendered[name]})
	}
	for file := range folder.Files() {
		name := path.Join(dir, file.Path)
		if !hasManifestExtension(name) || reportedFiles[name] || ix.inputs.Has(name) || len(ix.problems[name]) > 0 {
			continue
		}
		why := ix.filter.whyExcluded(file.Path)
		switch {
		case ix.isKustomizeInput(name):
			why = cmp.Or(why, "it lies under a kustomization that cannot be read")
		case len(ix.files[name].documents) > 0:
			why = "no kustomization lists it, and a kustomization renders the same objects"
		}
		report.LeftAlone = append(report.LeftAlone, FileReport{File: name, Reason: cmp.Or(why, "it holds no Kubernetes object")})
	}
	return report, nil
}

// documentUse is a source document on one cluster.
type documentUse struct {
	writtenDocument
	cluster string
}

// useOf returns the use of a document that an applier renders, and zero for any other document.
func (ix *Index) useOf(doc *indexedDocument) documentUse {
	if !doc.isApplied() {
		return documentUse{}
	}
	return documentUse{writtenDocument{doc.File, doc.rendered.Source}, ix.selection.clusters[doc.build.Key]}
}

// usesOfDocuments returns the objects that appliers make of each source document.
func (ix *Index) usesOfDocuments() map[documentUse]map[manifest.Identity]bool {
	uses := map[documentUse]map[manifest.Identity]bool{}
	for key := range ix.selection.rendered {
		for _, doc := range ix.builds[key].documents {
			use := ix.useOf(doc)
			if uses[use] == nil {
				uses[use] = map[manifest.Identity]bool{}
			}
			uses[use][doc.Identity] = true
		}
	}
	return uses
}

// reportOn returns the report on an object. isShared says that the object's document also stands for other objects of its cluster.
func (ix *Index) reportOn(doc *indexedDocument, isShared bool) ObjectReport {
	o := ObjectReport{Group: doc.Group, Kind: doc.Kind, Namespace: doc.Namespace, Name: doc.Name, FileLine: doc.FileLine}
	o.Handling, o.Reason = ix.handlingOf(doc)
	if isShared && o.Handling == EditedInPlace {
		o.Handling = ReadOnly
		o.Reason = "its document also stands for other objects"
	}
	if doc.build != nil && !doc.build.Root.Generated {
		o.Kustomization = doc.build.Root.File
	}
	if doc.isApplied() {
		o.Applier = doc.build.Applier.Name
	}
	return o
}

// byOverlay splits the documents of one identity by the build that renders them. Plain documents go with the first build,
// of which they are duplicates or leftovers, unless they are in the directory of a cluster.
func (ix *Index) byOverlay(docs []*indexedDocument) (groups [][]*indexedDocument) {
	if len(docs) == 1 {
		return [][]*indexedDocument{docs}
	}
	byKey := map[string][]*indexedDocument{}
	for _, doc := range docs {
		key := ix.declared.clusterDirOf(doc.File)
		if doc.build != nil {
			key = doc.build.Key
		}
		byKey[key] = append(byKey[key], doc)
	}
	plain := byKey[""]
	delete(byKey, "")
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, byKey[key])
	}
	if len(groups) == 0 {
		return [][]*indexedDocument{plain}
	}
	groups[0] = append(groups[0], plain...)
	return groups
}

// whyUnappliable returns why no cluster would accept a document, as far as its type and its name show, or "".
func (ix *Index) whyUnappliable(repo git.Dir, doc *indexedDocument) string {
	fields, _, err := Folder{Repo: repo, Index: ix}.readDocument(doc)
	if err != nil {
		// The index has read and parsed the same file, and has reported whatever is wrong with it.
		return ""
	}
	return manifest.WhyInvalid(fields)
}

// handlingOf returns what the hub would do with a document, and the reason in words for the user.
func (ix *Index) handlingOf(doc *indexedDocument) (Handling, string) {
	secret := doc.Kind == "Secret" && doc.Group == ""
	// Only a rendered object can be unwritable, because the index has no plain documents from excluded paths.
	unwritable := ix.checkWritable(doc.File, doc.build)
	switch {
	case doc.hasHashedName():
		return ReadOnly, "it is generated, and its name has a hash of its content"
	case doc.isGenerated() && secret:
		return ReadOnly, "it is generated, and secret values are not written there"
	case unwritable != nil && !secret && !doc.encrypted && ix.checkWritable(doc.build.Root.File, doc.build) == nil:
		return ReadOnly, fmt.Sprintf("%v, so a change goes into %s", unwritable, doc.build.Root.Dir())
	case unwritable != nil:
		return ReadOnly, unwritable.Error()
	case doc.encrypted:
		return Encrypted, "it is left alone until it changes in the cluster"
	case secret:
		return Encrypted, "it is in the clear, and is encrypted when it changes in the cluster"
	default:
		return EditedInPlace, ""
	}
}
