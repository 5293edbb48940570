package folder

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/seal"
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
	Sealer seal.Sealer
}

// Equal reports whether two styles give the same documents.
func (s *Style) Equal(other *Style) bool { return reflect.DeepEqual(s, other) }

// manifest returns an item's YAML in the clear, less the ignored fields.
func (s *Style) manifest(item *Item) ([]byte, error) {
	var pointers []string
	for _, ignored := range s.Ignore {
		if (ignored.Group == item.Type.Group || ignored.Group == v1alpha1.Wildcard) &&
			(ignored.Kind == item.Type.Kind || ignored.Kind == v1alpha1.Wildcard) {
			pointers = append(pointers, ignored.Paths...)
		}
	}
	text := item.Object.YAML
	if len(pointers) > 0 {
		object, err := manifest.Parse(text)
		if err == nil {
			manifest.Remove(object, pointers)
			text, err = manifest.Marshal(object)
		}
		if err != nil {
			// The parser's words could quote a secret.
			return nil, errors.New("its ignored fields cannot be removed")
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
	text, err := s.manifest(item)
	if err != nil {
		return "", err
	}
	if item.style = s; item.Sensitive {
		item.version = s.Sealer.Digest(text)
	} else {
		item.version = git.BlobID(slices.Concat([]byte(Mark), text)).String()
	}
	return item.version, nil
}

// content returns an item's file. This is the only way from an object to a file, and it has none in the clear
// for a sensitive one.
func (s *Style) content(item *Item, marked bool) ([]byte, error) {
	switch text, err := s.manifest(item); {
	case err != nil:
		return nil, err
	case item.Sensitive:
		return s.Sealer.Seal(text)
	case marked:
		return slices.Concat([]byte(Mark), text), nil
	default:
		return text, nil
	}
}

// SOPSConfig returns the edit that gives people's own sops the folder's recipients, unless the folder has
// that already, or it or a directory above it has a configuration of someone else's.
func SOPSConfig(root git.Dir, dir string, sealer seal.Sealer) ([]git.Edit, error) {
	content := fmt.Appendf(nil, "%screation_rules:\n- path_regex: \\.sops\\.yaml$\n  encrypted_regex: ^(data|stringData|spec)$\n  age: %s\n",
		sopsConfigMark, sealer.Recipients())
	for _, ancestor := range policy.Ancestors(dir) {
		file, err := root.File(path.Join(ancestor, sopsConfigPath))
		switch {
		case err != nil || file.ID == git.BlobID(content) || !file.ID.IsZero() && (ancestor != dir || root.Size(file) > maxFileSize):
			return nil, nil //nolint:nilerr // Whatever is in the way is someone else's.
		case !file.ID.IsZero():
			existing, err := root.Read(file)
			if err != nil || !bytes.HasPrefix(existing, []byte(sopsConfigMark)) {
				return nil, err
			}
			return []git.Edit{{Path: sopsConfigPath, Content: content}}, nil
		}
	}
	return []git.Edit{{Path: sopsConfigPath, Content: content}}, nil
}
