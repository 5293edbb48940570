package folder

import (
	"bytes"
	"path"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// volumeExtension takes the place of ".yaml" in the file of a provisioned volume. kubectl and Flux skip such a file,
// so applying the folder neither attaches the volume's disk nor puts it at risk of being deleted.
const volumeExtension = ".recovery"

// isVolumeFile reports whether a path is that of a provisioned volume's document.
func isVolumeFile(name string) bool {
	return strings.HasSuffix(name, volumeExtension) && strings.HasSuffix("/"+path.Dir(name), "/"+clusterDir+"/persistentvolumes")
}

// KeepsRecords reports whether a folder gets what only a restore needs: a recovery record in each of Tideway's documents,
// and the generated objects that no controller can make again.
//
// An adopted folder gets neither, because people apply it as it is. A folder counts as adopted if it has a kustomization
// or a hand-written document, or if an applier changes its objects, before Tideway has begun to keep records in it.
func KeepsRecords(marker Marker, ix *Index) bool {
	return marker.HasRecords || ix.handWritten == 0 && len(ix.kustomizations)+len(ix.builds) == 0
}

// record returns the text of the recovery record that an object's document gets, or "".
func (f Folder) record(live *LiveObject) string {
	if !f.KeepsRecords {
		return ""
	}
	ignored := f.Format.ignoredPaths(live)
	// A document that outlives its object is there to be restored, so it must not say that the object was on its way out.
	outlivesObject := f.Prune == v1alpha1.PruneNever || !live.Operations.Has(spoke.Delete)
	withholds := live.protection == withholdCredentials
	if len(ignored) == 0 && !withholds && (!outlivesObject || live.Object.DeletionRequestedAt.IsZero()) {
		return live.Object.Record
	}
	// Both texts are Tideway's own output. If the manifest does not parse, plaintext refuses the object.
	record, _ := manifest.ParseRecord(live.Object.Record)
	record.Deleting = record.Deleting && !outlivesObject
	if withholds && f.keepsCredentialInStatus(live) {
		record.Status = nil
	}
	if len(ignored) == 0 {
		return record.String()
	}
	object, _ := manifest.Parse(live.Object.YAML.Bytes())
	manifest.Remove(object, ignored)
	return record.LimitTo(object).String()
}

// holdsRecord reports whether a document is one that Tideway keeps a record in as a comment.
func (f Folder) holdsRecord(doc *indexedDocument) bool {
	return f.KeepsRecords && doc.marked && doc.build == nil && !doc.encrypted
}

// leavesOut reports whether an object gets no new document, because people apply the folder, and the object is either
// needed only for a restore or is applied from somewhere else.
func (f Folder) leavesOut(live *LiveObject) bool {
	if isAsApplied(live.Object) && f.appliedFromElsewhere(live) != "" {
		return true
	}
	if live.Object.ProvisionedVolume {
		return !f.KeepsRecords
	}
	return live.ForRecovery && (!f.KeepsRecords || f.Index.soleRoot(live.Object.Namespace) != nil)
}

// losesStatus reports whether an object has a kept status, and its document, which may be nil, cannot hold that status.
// The inventory of a Kustomization does not count, because a restore names the objects that an empty inventory leaves behind.
func (f Folder) losesStatus(live *LiveObject, doc *indexedDocument) bool {
	holdsRecord := f.KeepsRecords && (doc == nil || doc.marked && doc.build == nil)
	if holdsRecord || live.Type.Group == "kustomize.toolkit.fluxcd.io" {
		return false
	}
	record, _ := manifest.ParseRecord(live.Object.Record)
	return record.Status != nil
}

// isMisplacedVolume reports whether Tideway's document of a provisioned volume is in a file that kubectl and Flux would apply.
func (f Folder) isMisplacedVolume(doc *indexedDocument, live *LiveObject) bool {
	return f.KeepsRecords && live.Object.ProvisionedVolume && doc.marked && doc.build == nil && !isVolumeFile(doc.File)
}

// LosesRecord reports whether a document of Tideway's has come under a kustomization that was added to the folder later.
// Tideway no longer updates the record of such a document, so the record must not be used.
func (m Manifests) LosesRecord(entry ManifestEntry) bool {
	return m.HasRecords() && entry.Marked && entry.indexed.build != nil
}

// Record returns the text of the recovery record at the end of a plain document, or "". For an encrypted document, use Decrypt.
func (m Manifests) Record(entry ManifestEntry) (string, error) {
	_, text, err := m.folder.readDocument(entry.indexed)
	_, record := manifest.CutRecord(text)
	return record, err
}

// OnlyRecordDiffers reports whether the file of an object is the same in two versions of a folder, apart from its recovery record.
func OnlyRecordDiffers(a, b Manifests, id manifest.Identity) bool {
	textA, textB := a.textWithoutRecord(id), b.textWithoutRecord(id)
	return textA != nil && bytes.Equal(textA, textB)
}

// textWithoutRecord returns nil unless the object has a plain, marked document in a file of its own that can be read.
func (m Manifests) textWithoutRecord(id manifest.Identity) []byte {
	entry, found := m.Find(id)
	if !found || !entry.Marked || !entry.indexed.aloneInFile || entry.indexed.build != nil {
		return nil
	}
	text, err := m.folder.Repo.Read(git.File{Path: entry.File, ID: m.folder.Index.files[entry.File].id})
	if err != nil {
		return nil
	}
	rest, _ := manifest.CutRecord(text)
	return rest
}
