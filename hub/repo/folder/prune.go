package folder

import (
	"crypto/sha256"
	"fmt"

	"tideway.dev/tideway/internal/phrase"
)

const (
	// smallFolder is the number of documents up to which a resync may delete any share of a folder without approval.
	smallFolder = 20
	// maxExamples is how many objects a PendingPrune names.
	maxExamples = 20
)

// Hold describes inferred deletes that have to wait for a person's approval. The zero value means that no approval is needed.
type Hold struct {
	// Documents is the number of documents that would be deleted.
	Documents int
	// Examples name the first few of the objects.
	Examples []string
	// Cause says why approval is needed.
	Cause string
	// Token is the value with which a person approves exactly these deletes.
	Token string
}

// HoldOn decides whether a resync's inferred deletes need approval, because they look like data loss: the folder was
// written for another cluster or by another target, or more than half of it would be deleted.
// wasPending says that the previous resync needed approval. This resync then needs it too, even if the folder has grown since.
func HoldOn(resync Findings, marker Marker, owner Owner, wasPending bool) Hold {
	deletes := resync.Inferred
	pending := Hold{Documents: len(deletes)}
	switch {
	case len(deletes) == 0:
		return Hold{}
	case marker.Exists() && marker.Owner == Owner{}:
		pending.Cause = MarkerFile + " does not say who wrote the folder"
	case marker.Exists() && marker.ClusterID != owner.ClusterID:
		pending.Cause = "the folder was written from the cluster " + phrase.Line(marker.ClusterID)
	case marker.Exists() && marker.Target != owner.Target:
		pending.Cause = "the folder was written by the GitTarget " + phrase.Line(marker.Target)
	case resync.Documents > smallFolder && 2*len(deletes) > resync.Documents:
		pending.Cause = "that is more than half of the folder"
	case wasPending:
		pending.Cause = "the deletes were held before, and have not been approved"
	default:
		return Hold{}
	}
	digest := sha256.New()
	fmt.Fprintln(digest, marker.ApprovedPrune, owner)
	for _, change := range deletes {
		fmt.Fprintln(digest, change.Type.Group, change.Identity())
		if len(pending.Examples) < maxExamples {
			pending.Examples = append(pending.Examples, phrase.Line(change.Identity().String()))
		}
	}
	pending.Token = fmt.Sprintf("prune-%x", digest.Sum(nil)[:6])
	return pending
}
