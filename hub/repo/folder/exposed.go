package folder

import (
	"slices"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// exposedCredentials returns the pointers to the credentials that one of Tideway's own documents has in the clear.
// An earlier release wrote those, or a plaintext setting that has since been removed.
func (f Folder) exposedCredentials(id manifest.Identity, doc *indexedDocument) (pointers []string, _ error) {
	if doc == nil || !doc.marked || doc.encrypted && !doc.isPartlyEncrypted() || doc.scannedWith == f.Format {
		return nil, nil
	}
	fields, text, err := f.readDocument(doc)
	if err != nil {
		return nil, err
	}
	_, recordText := manifest.CutRecord(text)
	// A damaged record has no status that could be read.
	record, _ := manifest.ParseRecord(recordText)
	isPlaintext := func(pointer string) bool { return f.Format.isPlaintext(id, pointer) }
	pointers = slices.DeleteFunc(credscan.Pointers(fields, record.Status), isPlaintext)
	if len(pointers) == 0 {
		doc.scannedWith = f.Format
	}
	return pointers, nil
}

// noteCredentials records what a comparison has shown about an object's credentials.
func (r *EditPlan) noteCredentials(f Folder, live *LiveObject, doc *indexedDocument) error {
	if live.protection == withholdCredentials {
		r.Withheld = append(r.Withheld, live.Identity())
	}
	if live.protection == unprotected || live.protection == encryptAll {
		return nil
	}
	exposed, err := f.exposedCredentials(live.Identity(), doc)
	if len(exposed) > 0 {
		r.Exposed = append(r.Exposed, live.Identity())
	}
	return err
}

// protectStaleDocument handles one of Tideway's documents that no longer follows an object, and so would keep its
// credentials in the clear for good. It adds a change that writes the same state again, this time protected.
func (r *resyncBuilder) protectStaleDocument(doc *indexedDocument) error {
	exposed, err := r.exposedCredentials(doc.Identity, doc)
	if err != nil || len(exposed) == 0 {
		// The comparison or the index reports a document that does not parse.
		return ignoreRefusal(err)
	}
	r.Exposed = append(r.Exposed, doc.Identity)
	if doc.encrypted {
		// The hub cannot decrypt the document's other credentials, and so cannot write it again.
		return nil
	}
	t, err := r.guessType(doc.Identity, doc)
	if err != nil {
		return err
	}
	fields, text, err := r.readDocument(doc)
	if err != nil {
		return err
	}
	object := &spoke.Object{Namespace: doc.Namespace, Name: doc.Name, Credentials: exposed}
	object.ProvisionedVolume = isVolumeFile(doc.File)
	_, object.Record = manifest.CutRecord(text)
	// The fields were parsed from YAML, so they can be written.
	marshalled, _ := manifest.Marshal(fields)
	object.YAML = spoke.NewText(marshalled)
	if stale := (&LiveObject{Type: &t, Object: object}); r.whyApplied(stale, doc) == "" {
		r.Reprotected = append(r.Reprotected, Change{LiveObject: stale, Operation: spoke.Update})
	}
	return nil
}

func ignoreRefusal(err error) error {
	if isRefusal(err) {
		return nil
	}
	return err
}
