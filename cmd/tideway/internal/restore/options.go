package restore

import (
	"time"

	"tideway.dev/tideway/cmd/tideway/internal/export"
)

// Options say what is restored, and how.
type Options struct {
	// ObjectSelector selects by the names in the folder, before any mapping.
	export.ObjectSelector
	Mapping
	// UpdateExisting changes the objects that exist and differ from the folder.
	UpdateExisting bool
	// IncludeJobs also restores Jobs, Pods and other one-off runs, which makes them run again.
	IncludeJobs bool
	// IncludeDeleting also restores the objects that the old cluster was deleting.
	IncludeDeleting bool
	// ReattachVolumes binds claims to the provisioned volumes that they had. Without it, those claims get new volumes.
	ReattachVolumes bool
	// TakeOver says that the old cluster is gone, so that the restored objects may control their outside resources.
	TakeOver bool
	// SkipDelivered leaves out the objects that Flux or Argo CD will apply again.
	SkipDelivered bool
	// NothingRuns says that the cluster has no controllers and calls no webhooks, so that the restore waits for neither.
	NothingRuns bool
	// Timeout limits each wait for the cluster, such as the wait for a new kind or for a webhook's server.
	Timeout  time.Duration
	Progress export.ProgressFunc
}
