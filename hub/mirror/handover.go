package mirror

import (
	"cmp"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// claimFolder decides whether a target may write a folder, which another hub may be writing for another cluster.
// It returns the handover that the folder's marker has to record, or a *problem.Problem.
func claimFolder(marker folder.Marker, config *Config) (folder.Handover, error) {
	holder := cmp.Or(marker.To, marker.ClusterID)
	// A fingerprint cannot be compared with a UID. A target that has written the folder has only gained or lost a permission.
	mayBeSame := config.HasPushed && marker.To == "" && !spoke.DifferentClusters(holder, config.ClusterID)
	if holder == "" || config.ClusterID == "" || holder == config.ClusterID || mayBeSame {
		return marker.Handover, nil
	}
	// A marker without a valid time has never been handed over.
	handedAt, _ := time.Parse(time.RFC3339, marker.At)
	if config.AcceptedAt.After(handedAt) {
		return folder.Handover{To: config.ClusterID, At: config.AcceptedAt.UTC().Format(time.RFC3339)}, nil
	}
	return folder.Handover{}, problem.New(v1alpha1.FolderOfAnotherClusterReason,
		"path %s holds the mirror of another cluster, %s, and is not written: choose another path or, if this cluster replaces that one, "+
			"run kubectl annotate clusterprovider %s %s=%s, after removing any such annotation that it has",
		config.Path, phrase.Line(holder), config.ClusterName, v1alpha1.AcceptClusterIDAnnotation, config.ClusterID)
}
