package mirror

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke"
)

// goneTypes tracks the types that a folder has documents of, and that the cluster's catalog lacks.
//
// An API server that is starting lists only some of its types, so the catalog alone prunes nothing. The branch's worker must
// not wait for a cluster either. So a resync reports such types, target.confirmGoneTypes asks the cluster about each, and
// a further resync prunes the documents of the types that are gone.
type goneTypes struct {
	// confirmed is valid for one catalog. It is replaced and never changed, so that a plan can share it.
	confirmed sets.Set[schema.GroupKind]
	// asking is true while confirmGoneTypes runs.
	asking bool
}

// confirmGoneTypes asks a cluster whether some types that its catalog lacks are gone. It holds no mutex meanwhile.
func (t *target) confirmGoneTypes(config Config, types sets.Set[spoke.Type]) {
	gone := sets.New[schema.GroupKind]()
	failed := false
	for unserved := range types {
		isGone, err := config.Cluster.IsTypeGone(context.Background(), config.ClusterID, unserved)
		failed = failed || err != nil
		if isGone {
			gone.Insert(unserved.GroupKind())
		}
	}

	s := t.lock()
	defer t.unlock()
	s.goneTypes.asking = false
	switch {
	case s.config.Cluster == nil:
	case s.config.Catalog != config.Catalog:
		s.requestResync()
	case len(gone) > 0:
		s.goneTypes.confirmed = gone.Union(s.goneTypes.confirmed)
		s.requestResync()
	case failed:
		s.timers.retry.start(retrySchedule.First)
	}
	s.notify()
}
