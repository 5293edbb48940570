package folder

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// protection is how an object's secret values are kept out of Git.
type protection int

const (
	// unprotected is for an object without secret values.
	unprotected protection = iota
	// encryptAll is for a sensitive object.
	encryptAll
	// encryptCredentials encrypts only the keys that hold credentials.
	encryptCredentials
	// withholdCredentials writes placeholders, because the target has no key.
	withholdCredentials
	// refuseCredentials is for a folder that is applied to a cluster, where neither a placeholder nor a moved file is
	// safe. The document is edited as usual, but may gain no credential.
	refuseCredentials
)

func (p protection) encrypts() bool { return p == encryptAll || p == encryptCredentials }

// partialDigestPrefix starts the digest of a document in which only the credentials are encrypted.
const partialDigestPrefix = "partial-"

// protectionOf chooses the protection for an object. doc is the object's document, or nil.
func (f Folder) protectionOf(live *LiveObject, doc *indexedDocument) protection {
	canEncrypt := f.Format.Encrypter.Usable()
	switch {
	case live.Sensitive:
		return encryptAll
	case len(f.credentialPointers(live)) == 0:
		return unprotected
	case doc != nil && doc.isPartlyEncrypted():
		// Without a key the object is skipped, because placeholders would replace values that can still be restored.
		return encryptCredentials
	case doc != nil && doc.withheld && doc.build == nil && !canEncrypt:
		return withholdCredentials
	case f.whyApplied(live, doc) != "":
		return refuseCredentials
	case canEncrypt:
		return encryptCredentials
	default:
		return withholdCredentials
	}
}

// whyApplied says why an object's document, which may be nil, has to stay fit for applying. It returns "" if it need not.
func (f Folder) whyApplied(live *LiveObject, doc *indexedDocument) string {
	const unlessNot = ", or set spec.applied to false if nothing applies the folder"
	declared := f.Format.Applied
	switch {
	case !f.KeepsRecords, doc == nil && len(f.Index.kustomizations) > 0, doc != nil && (!doc.marked || doc.build != nil):
		return "the folder is adopted: move the value into a Secret"
	case declared != nil && *declared:
		return "the folder is applied to a cluster: move the value into a Secret"
	case declared != nil:
		return ""
	case f.Appliers.ApplyFolder:
		return "Flux or Argo CD applies the folder: move the value into a Secret" + unlessNot
	case f.Appliers.Unknown:
		return "the cluster has not said whether Flux or Argo CD applies the folder: move the value into a Secret" + unlessNot
	}
	// An object that has no document here cannot have been applied from here.
	if applier := spoke.ApplierOf(live.Object); doc != nil && !doc.withheld && applier != "" && !f.Appliers.Names.Has(applier) {
		return "the hub cannot read which folder Flux or Argo CD applies the object from: move the value into a Secret" + unlessNot
	}
	return ""
}

// credentialPointers returns the pointers to the credentials in what would be written of an object.
func (f Folder) credentialPointers(live *LiveObject) []string {
	return slices.DeleteFunc(slices.Clone(live.Object.Credentials), func(pointer string) bool {
		if isInStatus(pointer) {
			return !f.KeepsRecords || f.Format.isPlaintext(live.Identity(), pointer)
		}
		return isIgnored(pointer, f.Format.ignoredPaths(live)) || f.Format.isPlaintext(live.Identity(), pointer)
	})
}

// keepsCredentialInStatus reports whether the status in an object's recovery record holds a credential.
func (f Folder) keepsCredentialInStatus(live *LiveObject) bool {
	return slices.ContainsFunc(f.credentialPointers(live), isInStatus)
}

func isInStatus(pointer string) bool { return isAtOrBelow(pointer, "/status") }

func isIgnored(pointer string, ignored []string) bool {
	return slices.ContainsFunc(ignored, func(parent string) bool { return isAtOrBelow(pointer, parent) })
}

func isAtOrBelow(pointer, parent string) bool { return strings.HasPrefix(pointer+"/", parent+"/") }

// isPlaintext reports whether the target's plaintext setting covers the value at a pointer in an object.
func (f *DocumentFormat) isPlaintext(id manifest.Identity, pointer string) bool {
	matchesName := func(glob string) bool {
		// The schema admits only well-formed globs.
		matches, _ := path.Match(glob, id.Name)
		return matches
	}
	covers := func(pattern string) bool {
		wanted, tokens := manifest.PointerTokens(pattern), manifest.PointerTokens(pointer)
		return len(wanted) <= len(tokens) &&
			slices.EqualFunc(wanted, tokens[:len(wanted)], func(want, token string) bool { return want == v1alpha1.Wildcard || want == token })
	}
	return slices.ContainsFunc(f.Plaintext, func(entry v1alpha1.PlaintextValues) bool {
		return entry.Matches(id.GroupKind) && (len(entry.Names) == 0 || slices.ContainsFunc(entry.Names, matchesName)) &&
			(len(entry.Paths) == 0 || slices.ContainsFunc(entry.Paths, covers))
	})
}

// credentialsIn returns the credentials in a manifest of an object, except for those that the target declares to be none.
func (f *DocumentFormat) credentialsIn(id manifest.Identity, fields manifest.Fields) []credscan.Finding {
	return slices.DeleteFunc(credscan.Find(fields), func(found credscan.Finding) bool { return f.isPlaintext(id, found.Pointer) })
}

// withhold replaces the credentials of a manifest with placeholders, removes its ignored fields, and marks it as withheld.
// It adds a keyed digest of the withheld values, so that a change to one of them still makes a commit.
func (f *DocumentFormat) withhold(id manifest.Identity, object manifest.Fields, ignored []string) {
	// The credentials are found first, because an ignored field may be the name that gives a credential away.
	withheld := fmt.Appendf(nil, "%q", id)
	for _, found := range f.credentialsIn(id, object) {
		if !isIgnored(found.Pointer, ignored) {
			withheld = fmt.Appendf(withheld, " %q %q", found.Pointer, fmt.Sprint(manifest.LookUp(object, found.Pointer)))
		}
		found.Mask(object, credscan.Withheld)
	}
	manifest.Remove(object, ignored)
	credscan.MarkWithheld(object)
	if f.Encrypter.CanDigest() {
		manifest.Annotate(object, manifest.DigestAnnotation, f.Encrypter.Digest(withheld))
	}
}

// checkCredentials returns a refusal if carrying out a comparison would add a credential to the folder.
// A credential that the document holds already is no reason.
func (f Folder) checkCredentials(live *LiveObject, c documentComparison) error {
	if live.protection != refuseCredentials || c.state == needsConversion || c.state == needsCreate && f.leavesOut(live) {
		return nil
	}
	known := sets.New[string]()
	if c.doc != nil {
		written, _, err := f.readDocument(c.doc)
		if err != nil {
			return err
		}
		for _, found := range credscan.Find(written) {
			known.Insert(found.Secrets()...)
		}
	}
	// An edit keeps the document's variables, so the values that Flux has put in their place do not count.
	next := c.adapted.Document
	if c.state != needsEdit {
		var err error
		next, err = manifest.Parse(live.Object.YAML.Bytes())
		if err != nil {
			return unsupported(errUnparsableManifest)
		}
		manifest.Remove(next, f.Format.ignoredPaths(live))
	}
	refuse := func(pointer string) error {
		return refusal(v1alpha1.CredentialRefusedReason, "%s holds a credential, and %s; list a harmless value in spec.plaintext",
			pointer, f.whyApplied(live, c.doc))
	}
	for _, found := range f.Format.credentialsIn(live.Identity(), next) {
		if !known.HasAll(found.Secrets()...) {
			return refuse(found.Pointer)
		}
	}
	if f.keepsCredentialInStatus(live) {
		return refuse("/status")
	}
	return nil
}
