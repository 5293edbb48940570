package folder

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// maxDocumentSize is the size of the largest manifest that is written, before encryption.
	maxDocumentSize = 4 << 20
	sopsConfigPath  = ".sops.yaml"
	// sopsConfigMark is the first line of a .sops.yaml that Tideway has written, and so may overwrite.
	sopsConfigMark = "# Written by Tideway, for editing these files with sops. Remove this line to keep your own changes.\n"
)

// DocumentFormat holds a target's settings for turning objects into documents: the fields to leave out, and the keys to encrypt with.
// It must not be modified once it is in use, because each LiveObject caches results for the pointer.
type DocumentFormat struct {
	Ignore    []v1alpha1.IgnoredFields
	Encrypter sops.Encrypter
}

// Equal reports whether two formats give the same documents.
func (f *DocumentFormat) Equal(other *DocumentFormat) bool { return reflect.DeepEqual(f, other) }

// ignoredPaths returns the JSON pointers of the fields that are left out of an object's document.
func (f *DocumentFormat) ignoredPaths(live *LiveObject) (pointers []string) {
	for _, ignored := range f.Ignore {
		if (ignored.Group == live.Type.Group || ignored.Group == v1alpha1.Wildcard) &&
			(ignored.Kind == live.Type.Kind || ignored.Kind == v1alpha1.Wildcard) {
			pointers = append(pointers, ignored.Paths...)
		}
	}
	return pointers
}

// plaintext returns an object's unencrypted YAML, without the ignored fields, and with the name and the namespace of writtenAs.
// b is the build that will render the document, or nil. References to that build's generated objects lose their hashes.
func (f *DocumentFormat) plaintext(live *LiveObject, writtenAs manifest.Identity, b *kustomize.Build) ([]byte, error) {
	ignored := f.ignoredPaths(live)
	text := live.Object.YAML
	// In the usual case there is nothing to change, and the object's YAML is used without parsing it.
	if len(ignored) > 0 || writtenAs != live.Identity() || b != nil {
		object, err := manifest.Parse(text)
		if err != nil {
			return nil, errUnparsableManifest
		}
		metadata := manifest.Get[manifest.Fields](object, "metadata")
		metadata["name"] = writtenAs.Name
		metadata["namespace"] = writtenAs.Namespace
		if writtenAs.Namespace == "" {
			delete(metadata, "namespace")
		}
		manifest.Remove(object, ignored)
		b.StripHashes(object, live.Object.Namespace)
		text, err = manifest.Marshal(object)
		if err != nil {
			return nil, errUnparsableManifest
		}
	}
	if len(text) > maxDocumentSize {
		return nil, fmt.Errorf("its document is larger than %d MiB: leave the large field out with spec.ignoreFields", maxDocumentSize>>20)
	}
	return text, nil
}

// version returns a string that identifies the content of an object's document, and caches it in the object.
// It is the blob ID of the file that Tideway would write. For a sensitive object it is a keyed digest instead,
// because a plain hash would let anyone test guesses at the secret.
func (f *DocumentFormat) version(live *LiveObject) (string, error) {
	if live.versionFormat == f {
		return live.version, nil
	}
	text, err := f.plaintext(live, live.Identity(), nil)
	if err != nil {
		return "", err
	}
	live.versionFormat = f
	live.matchedDigest = git.ID{}
	if live.Sensitive {
		live.version = f.Encrypter.Digest(text)
	} else {
		live.version = git.BlobID(withMark(live, text)).String()
	}
	return live.version, nil
}

// documentText returns the text of a new document for an object. The arguments are as for plaintext.
// A sensitive object is always encrypted here. The only other way for an object's values to reach a file
// is an edit in place or a patch, and compare never chooses those for a sensitive object.
func (f *DocumentFormat) documentText(live *LiveObject, writtenAs manifest.Identity, b *kustomize.Build) ([]byte, error) {
	if !live.Sensitive {
		text, err := f.plaintext(live, writtenAs, b)
		if err != nil {
			return nil, err
		}
		return withMark(live, text), nil
	}
	// The hashes in references stay, because kustomize cannot add a hash to a value that is encrypted.
	text, err := f.plaintext(live, writtenAs, nil)
	if err != nil {
		return nil, err
	}
	version, err := f.version(live)
	if err != nil {
		return nil, err
	}
	return f.Encrypter.Encrypt(text, version)
}

// withMark returns text with manifest.Mark in front. If text is the object's unchanged YAML,
// it returns the marked bytes that the object already has, which saves a copy.
func withMark(live *LiveObject, text []byte) []byte {
	if unmarked, ok := bytes.CutPrefix(live.Object.MarkedYAML, []byte(manifest.Mark)); ok && bytes.Equal(unmarked, text) {
		return live.Object.MarkedYAML
	}
	return slices.Concat([]byte(manifest.Mark), text)
}

// SOPSConfig returns the edit that writes a .sops.yaml with the encrypter's recipients into the folder dir, so that people can
// edit the encrypted files with the sops command. It returns no edit if that file is up to date, if someone else
// has written it, or if a parent directory has a .sops.yaml that it would shadow.
func SOPSConfig(root git.Dir, dir string, encrypter sops.Encrypter) ([]git.FileEdit, error) {
	content := fmt.Appendf(nil,
		"%screation_rules:\n- path_regex: \\.sops\\.yaml$\n  encrypted_regex: ^(data|stringData|spec)$\n  age: %s\n",
		sopsConfigMark, encrypter.Recipients())
	write := []git.FileEdit{{Path: path.Join(dir, sopsConfigPath), Content: content}}
	for _, ancestor := range policy.Ancestors(dir) {
		file, err := root.File(path.Join(ancestor, sopsConfigPath))
		if err != nil {
			return nil, nil //nolint:nilerr // A symlink or a directory at that path belongs to someone else.
		}
		if file.ID.IsZero() {
			continue
		}
		if ancestor != dir || file.ID == git.BlobID(content) || root.Size(file) > yamledit.MaxFileSize {
			return nil, nil
		}
		existing, err := root.Read(file)
		if err != nil || !bytes.HasPrefix(existing, []byte(sopsConfigMark)) {
			return nil, err
		}
		return write, nil
	}
	return write, nil
}
