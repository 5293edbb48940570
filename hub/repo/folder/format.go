package folder

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/postbuild"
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

// DocumentFormat holds a target's settings for turning objects into documents: the fields to leave out, the statuses to keep,
// and the keys to encrypt with. It must not be modified once it is in use, because each LiveObject caches results for the pointer.
type DocumentFormat struct {
	Ignore     []v1alpha1.IgnoredFields
	KeepStatus []v1alpha1.KeptStatus
	Plaintext  []v1alpha1.PlaintextValues
	// Applied says whether Flux or Argo CD applies the folder. It is nil if the cluster has to show that.
	Applied   *bool
	Encrypter sops.Encrypter
}

// Equal reports whether two formats give the same documents.
func (f *DocumentFormat) Equal(other *DocumentFormat) bool { return reflect.DeepEqual(f, other) }

// ignoredPaths returns the JSON pointers of the fields that are left out of an object's document.
func (f *DocumentFormat) ignoredPaths(live *LiveObject) (pointers []string) {
	pointers = slices.Clone(live.restartMarks)
	for _, ignored := range f.Ignore {
		if ignored.Matches(live.Type.GroupKind()) {
			pointers = append(pointers, ignored.Paths...)
		}
	}
	return pointers
}

// spelling says how a document that is written from scratch differs from its object.
type spelling struct {
	// identity has the document's name and namespace.
	identity manifest.Identity
	// build is the build that will render the document, or nil. References to that build's generated objects lose their hashes.
	build *kustomize.Build
	// escapes is true if Flux substitutes variables in the document.
	escapes bool
}

// plaintext returns an object's unencrypted YAML, without the ignored fields.
// If the object's credentials are withheld, the YAML has placeholders for them.
func (f *DocumentFormat) plaintext(live *LiveObject, as spelling) ([]byte, error) {
	writtenAs, b := as.identity, as.build
	if live.Object.TooDeep {
		return nil, errors.New("it is nested too deeply to be written as YAML: leave it out with the rule's exclude")
	}
	ignored := f.ignoredPaths(live)
	text := live.Object.YAML.Bytes()
	// In the usual case there is nothing to change, and the object's YAML is used without parsing it.
	if len(ignored) > 0 || writtenAs != live.Identity() || b != nil || as.escapes || live.protection == withholdCredentials {
		object, err := manifest.Parse(text)
		if err != nil {
			return nil, errUnparsableManifest
		}
		setIdentity(object, writtenAs)
		if live.protection == withholdCredentials {
			f.withhold(live.Identity(), object, ignored)
		} else {
			manifest.Remove(object, ignored)
		}
		b.StripHashes(object, live.Object.Namespace)
		b.StripCommonMetadata(object)
		if as.escapes {
			object = postbuild.EscapeValue(object).(manifest.Fields)
			// The name and the namespace may have variables of their own.
			setIdentity(object, writtenAs)
		}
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

func setIdentity(object manifest.Fields, id manifest.Identity) {
	metadata := manifest.Get[manifest.Fields](object, "metadata")
	metadata["name"] = id.Name
	metadata["namespace"] = id.Namespace
	if id.Namespace == "" {
		delete(metadata, "namespace")
	}
}

// versionKey is everything beside the object itself that the result of Folder.version depends on.
type versionKey struct {
	format       *DocumentFormat
	keepsRecords bool
	prune        v1alpha1.PruneMode
	protection   protection
	substitutes  postbuild.Mode
}

// version returns a string that identifies the content of an object's document, and caches it in the object.
// It is the blob ID of the file that Tideway would write. For an encrypted object it is a keyed digest instead,
// because a plain hash would let anyone test guesses at the secret.
func (f Folder) version(live *LiveObject) (string, error) {
	var s substitution
	if f.hasAppliers() {
		s = f.substitutionOf(live, nil)
	}
	key := versionKey{format: f.Format, keepsRecords: f.KeepsRecords, prune: f.Prune, protection: live.protection, substitutes: s.onCluster.Mode()}
	if live.versionKey == key {
		return live.version, nil
	}
	// If it is not known whether to escape, the edit is refused later. A digest of an encrypted object is for its bare text.
	escapes, _ := s.escapes(live)
	text, err := f.Format.plaintext(live, spelling{identity: live.Identity(), escapes: escapes && !live.protection.encrypts()})
	if err != nil {
		return "", err
	}
	live.versionKey = key
	live.matchedDigest = git.ID{}
	switch live.protection {
	case encryptAll:
		live.version = f.Format.Encrypter.Digest(slices.Concat(text, []byte(manifest.RecordLine(f.record(live)))))
	case encryptCredentials:
		// The pointers are included, so that a change of the plaintext setting encrypts the file again.
		pointers := strings.Join(f.credentialPointers(live), "\n")
		live.version = partialDigestPrefix + f.Format.Encrypter.Digest(slices.Concat(text, []byte(manifest.RecordLine(f.record(live))+pointers)))
	default:
		live.version = git.BlobID([]byte(manifest.Mark), text, []byte(manifest.RecordLine(f.record(live)))).String()
	}
	return live.version, nil
}

// documentText returns the text of a new document for an object.
// The text has the object's protection. The only other way for an object's values to reach a file is an edit in place
// or a patch, and compare chooses those only if they add no secret value.
func (f Folder) documentText(live *LiveObject, as spelling) ([]byte, error) {
	if !live.protection.encrypts() {
		text, err := f.Format.plaintext(live, as)
		if err != nil {
			return nil, err
		}
		if as.build != nil {
			// Rendering drops comments, so nothing could read a record here or keep it up to date.
			return markedText(live, text, ""), nil
		}
		return markedText(live, text, f.record(live)), nil
	}
	// The hashes in references stay, because kustomize cannot add a hash to a value that is encrypted.
	as.build = nil
	text, err := f.Format.plaintext(live, as)
	if err != nil {
		return nil, err
	}
	version, err := f.version(live)
	if err != nil {
		return nil, err
	}
	if live.protection == encryptAll {
		return f.Format.Encrypter.Encrypt(text, f.record(live), version)
	}
	// The record is encrypted as a whole, and with it any credential in the status.
	pointers := slices.DeleteFunc(f.credentialPointers(live), isInStatus)
	return f.Format.Encrypter.EncryptCredentials(text, f.record(live), version, pointers)
}

// markedText returns text between manifest.Mark and the line of a record. If text and record are the object's own,
// it returns the marked bytes that the object already has, which saves a copy.
func markedText(live *LiveObject, text []byte, record string) []byte {
	if object := live.Object; object.MarkedYAML() != nil && record == object.Record && bytes.Equal(text, object.YAML.Bytes()) {
		return object.MarkedYAML()
	}
	return slices.Concat([]byte(manifest.Mark), text, []byte(manifest.RecordLine(record)))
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
