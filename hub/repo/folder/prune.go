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

// PendingPrune describes inferred deletes that have to wait for a person's approval. The zero value means that no approval is needed.
type PendingPrune struct {
	// Documents is the number of documents that would be deleted.
	Documents int
	// Examples name the first few of the objects.
	Examples []string
	// Cause says why approval is needed.
	Cause string
	// Token is the value with which a person approves exactly these deletes.
	Token string
}

// CheckPrune decides whether a resync's inferred deletes need approval, because they look like data loss: the folder was
// written for another cluster or by another target, or more than half of it would be deleted.
// A small folder is exempt from the last rule only if idConfirmed says that the cluster has proved to be the owner's.
// wasPending says that the previous resync needed approval. This resync then needs it too, even if the folder has grown since.
func CheckPrune(resync ResyncPlan, marker Marker, owner MarkerOwner, idConfirmed, wasPending bool) PendingPrune {
	deletes := resync.InferredDeletes
	pending := PendingPrune{Documents: len(deletes)}
	// The documents of unserved types may be pruned by the next resync, so two halves must not pass one after the other.
	mostIsGone := 2*(len(deletes)+resync.UnservedDocuments) > resync.DocumentCount
	switch {
	case len(deletes) == 0:
		return PendingPrune{}
	case marker.Exists() && marker.MarkerOwner == MarkerOwner{}:
		pending.Cause = MarkerFile + " does not say who wrote the folder"
	case marker.Exists() && marker.ClusterID != owner.ClusterID:
		pending.Cause = "the folder was written from the cluster " + phrase.Line(marker.ClusterID)
	case marker.Exists() && marker.Target != owner.Target:
		pending.Cause = "the folder was written by the GitTarget " + phrase.Line(marker.Target)
	case resync.DocumentCount > smallFolder && mostIsGone:
		pending.Cause = "that is more than half of the folder"
	case !idConfirmed && mostIsGone:
		pending.Cause = "that is more than half of the folder, and the cluster's id cannot be read"
	case wasPending:
		pending.Cause = "the deletes were held before, and have not been approved"
	default:
		return PendingPrune{}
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
