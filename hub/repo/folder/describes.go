package folder

import "tideway.dev/tideway/spoke"

// Describes reports whether the folder already says all that the cluster has after a change, in every field and not only in the
// changed ones. The answer is false where that cannot be told. It returns an error only if the repository cannot be read.
func Describes(f Folder, change Change) (bool, error) {
	described, err := f.describes(change)
	if isRefusal(err) {
		return false, nil
	}
	return described && err == nil, err
}

func (f Folder) describes(change Change) (bool, error) {
	if change.Operation == spoke.Delete {
		doc, err := f.findDocument(change.LiveObject)
		return doc == nil, err
	}
	if !f.canWrite(change.LiveObject) {
		return false, nil
	}
	c, err := f.compare(change.LiveObject)
	if err != nil || c.state != needsRewrite || c.doc.encrypted || c.doc.withheld {
		return c.state == upToDate && c.variableConflict() == nil, err
	}
	// One of Tideway's own documents may differ in nothing but its recovery record.
	written, _, err := f.readDocument(c.doc)
	if err != nil {
		return false, err
	}
	adapted, _, err := f.adapt(written, change.LiveObject, c.doc.build)
	return !adapted.Changed, err
}
