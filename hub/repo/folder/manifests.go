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

// Contents is what a folder describes, as a target sees it. It is not safe for concurrent use.
type Contents struct{ folder Folder }

// Document is one object of a folder's Contents.
type Document struct {
	manifest.Identity
	// File is relative to the repository's root.
	File string
	// Digest is the same for documents of commits that are written alike. In a work tree it means nothing.
	Digest    git.ID
	Encrypted bool
	// Own is true if Tideway has created it.
	Own bool

	description *indexedDocument
}

// Read returns the contents of a folder, with its kustomizations rendered.
func Read(repo git.Dir, dir string) (Contents, error) {
	ix := NewIndex(dir)
	if _, err := ix.Move(repo); err != nil {
		return Contents{}, err
	}
	folder, _ := repo.Sub(dir)
	_, err := ReadMarker(folder)
	return Contents{Folder{Repo: repo, Index: ix}}, err
}

// ReadOwn is Read of some files, whose paths are relative to the folder, without a look at the others.
// It returns false unless Tideway has created each that exists, and no kustomization lies above it.
func ReadOwn(repo git.Dir, dir string, files []string) (Contents, bool, error) {
	ix, plain := NewIndex(dir), map[string]bool{}
	for _, name := range files {
		if name == MarkerFile || name == sopsConfigPath {
			continue
		}
		for _, above := range policy.Ancestors(path.Dir(name)) {
			plain[above] = plain[above] || !hasKustomization(repo, path.Join(dir, above))
			if !plain[above] {
				return Contents{}, false, nil
			}
		}
		name = path.Join(dir, name)
		if err := ix.sync(repo, name); err != nil {
			return Contents{}, false, err
		}
		if file, _ := repo.File(name); !file.ID.IsZero() {
			if all := ix.files[name].descriptions; len(all) != 1 || !all[0].marked || !all[0].alone {
				return Contents{}, false, nil
			}
		}
	}
	return Contents{Folder{Repo: repo, Index: ix}}, true, nil
}

func hasKustomization(repo git.Dir, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		file, _ := repo.File(path.Join(dir, name))
		return !file.ID.IsZero()
	})
}

// Identities returns those that the folder describes, sorted.
func (c Contents) Identities() []manifest.Identity {
	return slices.SortedFunc(maps.Keys(c.folder.Index.all), manifest.Identity.Compare)
}

// Find returns false for an object that the folder does not describe, or describes twice.
func (c Contents) Find(id manifest.Identity) (Document, bool) {
	if !c.folder.Index.Describes(id) {
		return Document{}, false
	}
	d, twins := c.folder.Index.described(id)
	return Document{Identity: id, File: d.File, Digest: d.digest, Encrypted: d.sealed, Own: d.marked, description: d}, twins == nil
}

// Obscures reports whether an object that Find does not return may be in the folder all the same.
func (c Contents) Obscures(id manifest.Identity) bool {
	return c.folder.Index.Describes(id) || c.folder.Index.obscured(id) != nil
}

// Problems returns what cannot be used in the folder.
func (c Contents) Problems() []document.Problem { return c.folder.Index.Problems() }

// Fields returns a document as it is written or rendered. The caller must not change it.
func (c Contents) Fields(d Document) (manifest.Fields, error) {
	fields, _, err := c.folder.read(d.description)
	return fields, err
}

// Decrypt returns an encrypted document in the clear.
func (c Contents) Decrypt(d Document, opener sops.Opener) (manifest.Fields, error) {
	if rendered := d.description.rendered; rendered != nil && rendered.FromEncryptedFiles {
		return nil, errors.New("it is generated from encrypted files: have Flux apply it")
	} else if rendered != nil {
		return opener.OpenRendered(rendered.Fields())
	}
	text, err := c.folder.Repo.Read(git.File{Path: d.File, ID: c.folder.Index.files[d.File].id})
	if err != nil {
		return nil, err
	}
	return opener.Open(text, d.Identity)
}

// Marked returns the folders at or under a directory that have a marker, by their paths in the repository.
func Marked(repo git.Dir, dir string) (map[string]Marker, error) {
	within, err := repo.Sub(dir)
	if err != nil {
		return nil, err
	}
	markers := map[string]Marker{}
	for file := range within.Files() {
		if path.Base(file.Path) != MarkerFile {
			continue
		}
		folder, _ := within.Sub(path.Dir(file.Path))
		markers[path.Join(dir, path.Dir(file.Path))], err = ReadMarker(folder)
		if err != nil {
			return nil, err
		}
	}
	return markers, nil
}
