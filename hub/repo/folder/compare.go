package folder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// documentState says what has to be done for the folder to describe a live object.
type documentState int

const (
	// upToDate means that nothing has to be written.
	upToDate documentState = iota
	// needsCreate means that the object has no document.
	needsCreate
	// needsEdit means that a person has written or changed the document, so only its differing fields may be changed.
	needsEdit
	// needsRewrite means that the document is replaced as a whole: it is exactly as Tideway wrote it, or it has to be encrypted.
	needsRewrite
	// needsConversion means that the document has another API version, and the object has to be fetched in that version first.
	needsConversion
	// needsKey means that the document is encrypted, and the target has no key to write it with.
	needsKey
)

// documentComparison is the result of comparing a live object with its document.
type documentComparison struct {
	state documentState
	// doc is nil if the object has no document.
	doc *indexedDocument
	// written is the content of the document. It is nil if comparing digests was enough, so that the document was not parsed.
	written manifest.Fields
	// adapted is the document as it has to become. It is set only if the two were compared field by field.
	adapted manifest.Adaptation
	// keepsDifference is true if adapted leaves out a difference, because the difference is no part of the change.
	keepsDifference bool
}

// refusal returns an error that refuses the change of one object, and lets the rest of a plan go ahead.
// Any other kind of error in a plan means that the repository cannot be read.
func refusal(reason, format string, args ...any) error { return problem.New(reason, format, args...) }

// unsupported returns a refusal whose cause is content in the folder that Tideway cannot work with.
func unsupported(cause error) error { return refusal(v1alpha1.UnsupportedContentReason, "%v", cause) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[*problem.Problem](err)
	return ok
}

// errUnparsableManifest stands in for the parser's own error, which could quote a secret.
var errUnparsableManifest = errors.New("its manifest cannot be read back")

// findDocument returns the document of a live object, or nil if the folder certainly has none.
// It refuses the object if the object has several documents, or if an unparsable file or a failed build may hold its document.
func (f Folder) findDocument(live *LiveObject) (*indexedDocument, error) {
	if id, ok := f.Index.match(live); ok {
		doc, duplicate := f.Index.documentFor(id, live)
		if duplicate != nil {
			return nil, unsupported(duplicate)
		}
		return doc, nil
	}
	if p := f.Index.problemHiding(live.Identity()); p != nil {
		return nil, unsupported(fmt.Errorf("it may be described in %w", p))
	}
	return nil, nil
}

// checkUnambiguous refuses an object whose document matches another live object as well.
// That can happen if the document has no namespace, or has variables in its name.
func (f Folder) checkUnambiguous(doc *indexedDocument, id manifest.Identity) error {
	if doc.Identity == id {
		return nil
	}
	var others []manifest.Identity
	for _, live := range f.Live.CoveredBy(doc.Identity) {
		if matched, _ := f.Index.match(live); matched == doc.Identity && live.Identity() != id {
			others = append(others, live.Identity())
		}
	}
	if len(others) == 0 {
		return nil
	}
	first := slices.MinFunc(others, manifest.Identity.Compare)
	return unsupported(fmt.Errorf("%s may describe %s too: give it a namespace and a name without variables", doc.FileLine, first))
}

// compare finds the document of a live object, and decides what has to be done to that document.
// It remembers a match in the object and in the index, so that later comparisons need not parse the document.
func (f Folder) compare(live *LiveObject) (c documentComparison, err error) {
	c.doc, err = f.findDocument(live)
	if err != nil {
		return c, err
	}
	// A generator of the folder has produced this object from other content. The object needs no document of its own.
	if c.doc == nil && f.Index.hasGeneratorFor(live.Identity()) {
		return c, nil
	}
	live.protection = f.protectionOf(live, c.doc)
	live.restartMarks = f.restartMarks(live)
	if live.protection.encrypts() && !f.Format.Encrypter.Usable() {
		c.state = needsKey
		return c, nil
	}
	version, err := f.version(live)
	if err != nil {
		return c, refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	doc := c.doc
	if doc == nil {
		c.state = needsCreate
		return c, f.checkCredentials(live, c)
	}

	switch {
	case f.isMisplacedVolume(doc, live):
		c.state = needsRewrite
	case live.matchedDigest == doc.digest:
		c.state = upToDate
	case doc.encrypted:
		c.state, err = f.compareEncrypted(live, doc, version)
	case doc.build == nil && doc.digest.String() == version:
		// The file has exactly the bytes that Tideway would write.
		c.state = upToDate
		doc.canonical = true
	case doc.canonical && f.KeepsRecords && !f.Proposing:
		c.state = needsRewrite
	case doc.withheld && doc.build == nil, live.protection.hidesCredentials() && (doc.marked || f.limitOf(live, doc) == nil):
		c.state = needsRewrite
	default:
		err = f.compareFields(live, &c)
	}
	if err != nil {
		return c, err
	}
	if c.state != upToDate {
		return c, cmp.Or(f.checkUnambiguous(doc, live.Identity()), f.checkCredentials(live, c))
	}
	if c.adapted.BlockingVariable == "" && !c.adapted.DependsOnVariables && !c.keepsDifference {
		live.matchedDigest = doc.digest
	}
	return c, nil
}

// compareEncrypted is compare for a SOPS document, which the hub cannot decrypt. A document that Tideway has encrypted holds
// a digest to compare with. A document that someone else has encrypted counts as up to date, until its object
// is seen to be updated by something other than a GitOps controller.
func (f Folder) compareEncrypted(live *LiveObject, doc *indexedDocument, version string) (documentState, error) {
	switch {
	case live.protection.encrypts() && doc.plaintextDigest == version:
		return upToDate, nil
	case live.protection.encrypts() && doc.plaintextDigest != "", f.createdByTideway(doc, live.Type):
		return needsRewrite, nil
	case live.Seen != spoke.Update || live.Object.FromGit():
		return upToDate, nil
	case live.Sensitive:
		return needsRewrite, nil
	default:
		return upToDate, unsupported(fmt.Errorf(
			"%s is encrypted, but the hub would write this type in the clear: add the type to --additional-sensitive-resources", doc.FileLine))
	}
}

// compareFields is compare for a document that has to be parsed. It fills in the rest of c.
func (f Folder) compareFields(live *LiveObject, c *documentComparison) error {
	doc := c.doc
	written, text, err := f.readDocument(doc)
	if err != nil {
		return err
	}
	c.written = written
	text, record := manifest.CutRecord(text)
	limit := f.limitOf(live, doc)
	isRewritable := f.isRewritable(doc, live, written, text)
	if isRewritable && limit == nil {
		c.state = needsRewrite
		return nil
	}
	var conclusive bool
	c.adapted, conclusive, err = f.adapt(written, live, doc.build)
	if err == nil && limit != nil && conclusive && c.adapted.Changed {
		c.adapted, err = f.limitAdaptation(limit, written, c.adapted, doc.build)
		c.keepsDifference = limit.wanted != nil
	}
	if err != nil {
		return err
	}
	switch {
	case isRewritable && !c.keepsDifference && !f.Proposing:
		c.state = needsRewrite
	case !c.adapted.Changed && f.holdsRecord(doc) && !live.Sensitive && !f.Proposing && record != f.record(live):
		c.state = needsEdit
	case !c.adapted.Changed:
		c.state = upToDate
	case !conclusive:
		c.state = needsConversion
	case live.Sensitive && manifest.ValueHasVariable(written):
		return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"%s holds variables, which encrypting it would replace: change it in Git", doc.FileLine)
	case live.Sensitive, live.protection.hidesCredentials():
		c.state = needsRewrite
	default:
		c.state = needsEdit
	}
	return nil
}

// hidesCredentials reports whether a document gets placeholders or ciphertext for its credentials, which no edit in place can give it.
func (p protection) hidesCredentials() bool {
	return p == withholdCredentials || p == encryptCredentials
}

// isRewritable reports whether a file is still exactly as Tideway wrote it, and can be replaced as a whole.
// text is the file without its recovery record.
func (f Folder) isRewritable(doc *indexedDocument, live *LiveObject, written manifest.Fields, text []byte) bool {
	// Flux variables have to be preserved. If Flux does not apply the object, "${x}" is no variable, but just text that the object had.
	if !doc.marked || !doc.aloneInFile || doc.build != nil || live.Object.AppliedByFlux && manifest.HasVariable(string(text)) {
		return false
	}
	// The definition of a variable may be ahead of the cluster.
	if f.definesVariables(live.Identity()) {
		return false
	}
	canonical, _ := manifest.Marshal(written)
	return bytes.Equal(text, append([]byte(manifest.Mark), canonical...)) && !f.hasIncidental(written, live)
}

// readDocument returns a document's fields, which the caller must not modify. For a plain document it also returns the text.
func (f Folder) readDocument(doc *indexedDocument) (manifest.Fields, []byte, error) {
	if doc.rendered != nil {
		return doc.rendered.Fields(), nil, nil
	}
	parsed, err := f.Index.cache.Read(f.Repo, git.File{Path: doc.File, ID: f.Index.files[doc.File].id})
	if err != nil {
		return nil, nil, err
	}
	if o, ok := parsed.Find(doc.Identity); ok {
		return o.Fields, o.Text, nil
	}
	return nil, nil, refuseMisindexed(parsed, doc)
}

// refuseMisindexed refuses a document that indexByHeader took from a file's first lines, but that parsing the file does not confirm.
func refuseMisindexed(parsed *document.ManifestFile, doc *indexedDocument) error {
	if len(parsed.Problems) > 0 {
		return unsupported(parsed.Problems[0])
	}
	return unsupported(fmt.Errorf("%s does not describe the object that its first lines name", doc.FileLine))
}
