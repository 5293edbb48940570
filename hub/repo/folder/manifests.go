package folder

import (
	"errors"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke/manifest"
)

// Manifests is a read-only view of the objects that a folder describes, found by the same rules that a GitTarget uses.
// It is not safe for concurrent use.
type Manifests struct{ folder Folder }

// ManifestEntry locates one object in a folder's Manifests.
type ManifestEntry struct {
	manifest.Identity
	// File is relative to the repository's root.
	File string
	// Digest is equal for two documents in Git commits if they are written identically.
	// It has no such meaning in a work tree, where file IDs do not depend on the content.
	Digest    git.ID
	Encrypted bool
	// PartlyEncrypted is true if Tideway has encrypted only the document's credentials, and Withheld if it has left them out.
	PartlyEncrypted, Withheld bool
	// Marked is true if the document has Tideway's mark.
	Marked bool

	indexed *indexedDocument
}

// Read returns the manifests in the folder dir, with its kustomizations rendered.
func Read(repo git.Dir, dir string) (Manifests, error) { return ReadApplied(repo, dir, Appliers{}) }

// ReadApplied is Read for a folder as its appliers render it.
func ReadApplied(repo git.Dir, dir string, appliers Appliers) (Manifests, error) {
	ix := NewIndex(dir)
	ix.SetAppliers(appliers)
	if _, err := ix.Update(repo); err != nil {
		return Manifests{}, err
	}
	// Reading the marker also rejects a folder in a newer format.
	folder, _ := repo.Sub(dir)
	marker, err := ReadMarker(folder)
	return Manifests{Folder{Repo: repo, Index: ix, KeepsRecords: marker.HasRecords}}, err
}

// HasRecords reports whether Tideway's documents in the folder have their recovery records.
func (m Manifests) HasRecords() bool { return m.folder.KeepsRecords }

// ReadOwnFiles is a fast alternative to Read that looks only at the given files, whose paths are relative to the folder.
// It works only if each of the files that exists holds a single document that Tideway created, and no kustomization of
// the folder lies above any of the files. Otherwise it returns false, and the caller has to use Read.
func ReadOwnFiles(repo git.Dir, dir string, files []string) (Manifests, bool, error) {
	ix := NewIndex(dir)
	checkedDirs := map[string]bool{}
	for _, name := range files {
		if name == MarkerFile || name == sopsConfigPath {
			continue
		}
		for _, parent := range policy.Ancestors(path.Dir(name)) {
			if !checkedDirs[parent] && hasKustomization(repo, path.Join(dir, parent)) {
				return Manifests{}, false, nil
			}
			checkedDirs[parent] = true
		}
		name = path.Join(dir, name)
		if err := ix.updateFile(repo, name); err != nil {
			return Manifests{}, false, err
		}
		if file, _ := repo.File(name); file.ID.IsZero() {
			continue
		}
		if docs := ix.files[name].documents; len(docs) != 1 || !docs[0].marked || !docs[0].aloneInFile {
			return Manifests{}, false, nil
		}
	}
	return Manifests{Folder{Repo: repo, Index: ix}}, true, nil
}

func hasKustomization(repo git.Dir, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		file, _ := repo.File(path.Join(dir, name))
		return !file.ID.IsZero()
	})
}

// Identities returns the identities of the folder's objects, sorted.
func (m Manifests) Identities() []manifest.Identity {
	return slices.SortedFunc(maps.Keys(m.folder.Index.byIdentity), manifest.Identity.Compare)
}

// Find returns the document with exactly this identity. It returns false if the folder has no such document, or has several.
func (m Manifests) Find(id manifest.Identity) (ManifestEntry, bool) {
	if !m.folder.Index.Describes(id) {
		return ManifestEntry{}, false
	}
	doc, duplicate := m.folder.Index.uniqueDocument(id)
	entry := ManifestEntry{
		Identity: id, File: doc.File, Digest: doc.digest, Marked: doc.marked, indexed: doc,
		Encrypted: doc.encrypted, PartlyEncrypted: doc.isPartlyEncrypted(), Withheld: doc.withheld,
	}
	return entry, duplicate == nil
}

// MayDescribe reports whether the folder may describe an object even if Find does not return it:
// the object may have duplicate documents, or be in an unparsable file or a failed build.
func (m Manifests) MayDescribe(id manifest.Identity) bool {
	return m.folder.Index.Describes(id) || m.folder.Index.problemHiding(id) != nil
}

// Problems returns the files and documents in the folder that cannot be used.
func (m Manifests) Problems() []document.FileProblem { return m.folder.Index.Problems() }

// Fields returns an object as its document has it, or as kustomize renders it. The caller must not modify the result.
func (m Manifests) Fields(entry ManifestEntry) (manifest.Fields, error) {
	fields, _, err := m.folder.readDocument(entry.indexed)
	if err == nil && entry.indexed.isApplied() {
		// The identity has the values of the applier's variables. The fields of a rendered object are a copy.
		manifest.Get[manifest.Fields](fields, "metadata")["name"] = entry.Name
	}
	return fields, err
}

// Decrypt returns the plaintext of an encrypted document, and the text of its recovery record.
func (m Manifests) Decrypt(entry ManifestEntry, opener sops.Decrypter) (_ manifest.Fields, record string, _ error) {
	if rendered := entry.indexed.rendered; rendered != nil {
		if rendered.FromEncryptedFiles {
			return nil, "", errors.New("it is generated from encrypted files: have Flux apply it")
		}
		fields, err := opener.DecryptRendered(rendered.Fields())
		return fields, "", err
	}
	text, err := m.folder.Repo.Read(git.File{Path: entry.File, ID: m.folder.Index.files[entry.File].id})
	if err != nil {
		return nil, "", err
	}
	return opener.Decrypt(text, entry.Identity)
}
