package folder

import "tideway.dev/tideway/spoke"

// Likeness says whether a folder has an object as the cluster has it.
type Likeness int

const (
	// Differs is also for an object that cannot be compared, because it cannot be read or its document cannot be used.
	Differs Likeness = iota
	// MayBeSame is for a document that someone else has encrypted, and that nothing shows to be out of date.
	MayBeSame
	// Same means that the document has every field as the object has it, or that both are gone.
	Same
)

// Compare says whether the folder has all that the cluster has after a change, in every field and not only in the changed ones.
// It returns an error only if the repository cannot be read.
func Compare(f Folder, change Change) (Likeness, error) {
	likeness, err := f.likeness(change)
	switch {
	case isRefusal(err):
		return Differs, nil
	case err != nil:
		return Differs, err
	default:
		return likeness, nil
	}
}

func (f Folder) likeness(change Change) (Likeness, error) {
	if change.Operation == spoke.Delete {
		doc, err := f.findDocument(change.LiveObject)
		return sameIf(doc == nil), err
	}
	if !f.canWrite(change.LiveObject) {
		return Differs, nil
	}
	c, err := f.compare(change.LiveObject)
	switch {
	case err != nil:
		return Differs, err
	case c.state == upToDate && c.doc != nil && c.doc.encrypted && c.doc.plaintextDigest == "":
		return MayBeSame, nil
	case c.state != needsRewrite || c.doc.encrypted || c.doc.withheld:
		return sameIf(c.state == upToDate && c.variableConflict() == nil), nil
	}
	// One of Tideway's own documents may differ in nothing but its recovery record.
	written, _, err := f.readDocument(c.doc)
	if err != nil {
		return Differs, err
	}
	adapted, _, err := f.adapt(written, change.LiveObject, c.doc.build)
	return sameIf(!adapted.Changed), err
}

func sameIf(isSame bool) Likeness {
	if isSame {
		return Same
	}
	return Differs
}
