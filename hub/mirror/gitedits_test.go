package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// In every case the writer first read the folder at second 10, and the object's current value is "live".
func TestWhetherAResyncKeepsADocumentThatDiffers(t *testing.T) {
	marked := folderFacts{hasMarker: true}
	gap := folderFacts{unobservedSince: at(20)}
	for why, c := range map[string]struct {
		verdict                           editVerdict
		facts                             folderFacts
		adopting, handWritten, noDocument bool
		seenAt, changedAt                 time.Time
		want                              editDecision
	}{
		"an edit was seen, and the object is unchanged": {verdict: editVerdict{object: configMap("a", "live"), keep: true}, want: keepDocument},
		"the object has changed since the edit": {
			verdict: editVerdict{object: configMap("a", "old"), keep: true}, want: overwriteDocument,
		},
		"the object was seen to change":         {facts: marked, seenAt: at(11), want: overwriteDocument},
		"after a restart, the history decides":  {facts: marked, want: searchHistory},
		"the branch has lost the marker":        {facts: folderFacts{hasPushed: true}, want: overwriteDocument},
		"an adopted document is someone's work": {adopting: true, handWritten: true, want: keepDocument},
		"an adopted folder gets new documents":  {adopting: true, noDocument: true, want: overwriteDocument},
		"someone may have removed the document": {
			adopting: true, noDocument: true, verdict: editVerdict{keep: true}, want: searchHistory,
		},
		"Tideway's own document in an adopted folder": {adopting: true, facts: marked, want: searchHistory},
		"an adopted object has changed in a gap":      {adopting: true, facts: gap, changedAt: at(21), want: overwriteDocument},
		"an adopted object is older than the gap":     {adopting: true, facts: gap, changedAt: at(5), want: keepDocument},
	} {
		d := folder.ResyncChange{Change: changeOf(spoke.Update, "a", "live").Change, HandWritten: c.handWritten}
		if c.noDocument {
			d.Operation = spoke.Create
		}
		d.SeenAt = c.seenAt
		d.Object.ChangedAt = c.changedAt
		tracker := gitEditTracker{started: at(10), adopting: c.adopting, verdicts: map[manifest.Identity]editVerdict{d.Identity(): c.verdict}}
		require.Equal(t, c.want, tracker.decide(d, c.facts), why)
	}
}
