package history

import (
	"errors"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// exposing returns the changes after which an object has a credential in the clear. changes is a result of Changes.
func (r *ChangeReader) exposing(log git.Log, commit git.LogCommit, path string, changes []ObjectChange) (exposing []ObjectChange, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit, err := r.folderBetween(log, commit.Parent(), commit.ID, path)
	if err != nil {
		return nil, err
	}
	after := edit.after
	for _, change := range changes {
		document, exists := after.Find(change.Identity())
		if !exists || document.Encrypted && !document.PartlyEncrypted {
			continue
		}
		fields, fieldsErr := after.Fields(document)
		text, recordErr := after.Record(document)
		if err := errors.Join(fieldsErr, recordErr); errors.Is(err, git.ErrUnreadable) {
			return nil, err
		}
		// A damaged record has no status that could be read.
		record, _ := manifest.ParseRecord(text)
		// A document that does not parse may hold anything.
		if fieldsErr != nil || len(credscan.Pointers(fields, record.Status)) > 0 {
			exposing = append(exposing, change)
		}
	}
	return exposing, nil
}
