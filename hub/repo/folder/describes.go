package folder

import "tideway.dev/tideway/spoke"

// Describes reports whether the folder already says all that the cluster has after a change, in every field and not only in the
// changed ones. The answer is false where that cannot be told. It returns an error only if the repository cannot be read.
func Describes(f Folder, change Change) (bool, error) {
	var described bool
	var err error
	switch {
	case change.Operation == spoke.Delete:
		var doc *indexedDocument
		doc, err = f.findDocument(change.LiveObject)
		described = doc == nil
	case f.canWrite(change.LiveObject):
		var c documentComparison
		c, err = f.compare(change.LiveObject)
		described = c.state == upToDate && c.variableConflict() == nil
	}
	if isRefusal(err) {
		return false, nil
	}
	return described && err == nil, err
}
