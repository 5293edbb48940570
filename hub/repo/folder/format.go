package folder

import (
	"bytes"
	"errors"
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
	// maxDocumentSize is the largest manifest that is written, before encryption.
	maxDocumentSize = 4 << 20
	sopsConfigPath  = ".sops.yaml"
	sopsConfigMark  = "# Written by Tideway, for editing these files with sops. Remove this line to keep your own changes.\n"
)

// Style is how a target turns objects into documents. It is not changed once it is shared.
type Style struct {
	Ignore []v1alpha1.IgnoredFields
	Sealer sops.Sealer
}

// Equal reports whether two styles give the same documents.
func (s *Style) Equal(other *Style) bool { return reflect.DeepEqual(s, other) }

// ignored returns pointers to the fields of an item that are left out.
func (s *Style) ignored(item *Item) (pointers []string) {
	for _, ignored := range s.Ignore {
		if (ignored.Group == item.Type.Group || ignored.Group == v1alpha1.Wildcard) &&
			(ignored.Kind == item.Type.Kind || ignored.Kind == v1alpha1.Wildcard) {
			pointers = append(pointers, ignored.Paths...)
		}
	}
	return pointers
}

// manifest returns an item's YAML in the clear, less the ignored fields, and with a name and a namespace.
// b is the build that is to render it, or nil.
func (s *Style) manifest(item *Item, as manifest.Identity, b *kustomize.Build) ([]byte, error) {
	pointers := s.ignored(item)
	text := item.Object.YAML
	if len(pointers) > 0 || as != item.Identity() || b != nil {
		object, err := manifest.Parse(text)
		if err == nil {
			metadata := manifest.Get[manifest.Fields](object, "metadata")
			metadata["name"], metadata["namespace"] = as.Name, as.Namespace
			if as.Namespace == "" {
				delete(metadata, "namespace")
			}
			manifest.Remove(object, pointers)
			b.StripHashes(object, item.Object.Namespace)
			text, err = manifest.Marshal(object)
		}
		if err != nil {
			// The parser's words could quote a secret.
			return nil, errors.New("its manifest cannot be read back")
		}
	}
	if len(text) > maxDocumentSize {
		return nil, fmt.Errorf("its document is larger than %d MiB: leave the large field out with spec.ignoreFields", maxDocumentSize>>20)
	}
	return text, nil
}

// version identifies an item's document without giving its content away: by its blob id or, if it is sensitive,
// by its keyed digest.
func (s *Style) version(item *Item) (string, error) {
	if item.style == s {
		return item.version, nil
	}
	text, err := s.manifest(item, item.Identity(), nil)
	if err != nil {
		return "", err
	}
	item.style, item.agrees = s, (git.ID{})
	if item.Sensitive {
		item.version = s.Sealer.Digest(text)
	} else {
		item.version = git.BlobID(marked(item, text)).String()
	}
	return item.version, nil
}

// content returns an item's document under a name and a namespace. It has none in the clear for a sensitive item,
// and the only other way from an object to a file is closed to those.
func (s *Style) content(item *Item, as manifest.Identity, b *kustomize.Build) ([]byte, error) {
	if item.Sensitive {
		// Kustomize cannot follow a reference that is encrypted.
		b = nil
	}
	text, err := s.manifest(item, as, b)
	if err != nil {
		return nil, err
	}
	if !item.Sensitive {
		return marked(item, text), nil
	}
	version, err := s.version(item)
	if err != nil {
		return nil, err
	}
	return s.Sealer.Seal(text, version)
}

func marked(item *Item, text []byte) []byte {
	if own, ok := bytes.CutPrefix(item.Object.Marked, []byte(manifest.Mark)); ok && bytes.Equal(own, text) {
		return item.Object.Marked
	}
	return slices.Concat([]byte(manifest.Mark), text)
}

// SOPSConfig returns the edit that gives people's own sops the folder's recipients, unless the folder has
// that already, or it or a directory above it has a configuration of someone else's.
func SOPSConfig(root git.Dir, dir string, sealer sops.Sealer) ([]git.Edit, error) {
	content := fmt.Appendf(nil, "%screation_rules:\n- path_regex: \\.sops\\.yaml$\n  encrypted_regex: ^(data|stringData|spec)$\n  age: %s\n",
		sopsConfigMark, sealer.Recipients())
	for _, ancestor := range policy.Ancestors(dir) {
		file, err := root.File(path.Join(ancestor, sopsConfigPath))
		switch {
		case err != nil || file.ID == git.BlobID(content) || !file.ID.IsZero() && (ancestor != dir || root.Size(file) > yamledit.MaxFileSize):
			return nil, nil //nolint:nilerr // Whatever is in the way is someone else's.
		case !file.ID.IsZero():
			existing, err := root.Read(file)
			if err != nil || !bytes.HasPrefix(existing, []byte(sopsConfigMark)) {
				return nil, err
			}
			return []git.Edit{{Path: path.Join(dir, sopsConfigPath), Content: content}}, nil
		}
	}
	return []git.Edit{{Path: path.Join(dir, sopsConfigPath), Content: content}}, nil
}
