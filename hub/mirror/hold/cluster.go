package hold

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// taskTimeout limits the requests of one task together.
const taskTimeout = 15 * time.Second

// Cluster is what holds need of a *spoke.Cluster.
type Cluster interface {
	State() spoke.ClusterState
	Metadata(ctx context.Context, clusterID string, ref spoke.ObjectRef) (manifest.Fields, error)
	Annotate(ctx context.Context, clusterID string, ref spoke.ObjectRef, read, annotations manifest.Fields, manager string) error
	FluxCommit(ctx context.Context, clusterID string, kustomization types.NamespacedName) (commit string, exists bool, _ error)
}

// action is a kind of task.
type action int

// The actions, with the most urgent first.
const (
	place action = iota
	release
	// askFlux finds out whether Flux has the merge.
	askFlux
)

// task is one thing to do on a cluster, with copies of all that it needs.
type task struct {
	action           action
	owner, clusterID string
	entry            entry
}

// outcome is what a task has found.
type outcome struct {
	err error
	// written is true if the task may have changed the object, even if it has failed.
	written bool
	// held is true if the object carries the hold after the action place.
	held bool
	// commit and fluxUnreadable answer the action askFlux.
	commit         string
	fluxUnreadable bool
}

func (t task) run(ctx context.Context, cluster Cluster) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	if t.action == askFlux {
		commit, exists, err := cluster.FluxCommit(ctx, t.clusterID, t.entry.kustomization)
		if !exists && (err == nil || apierrors.IsForbidden(err) || errors.Is(err, spoke.ErrNotServed)) {
			return outcome{fluxUnreadable: true}
		}
		// After any other failure the commit is "", so Flux is asked again.
		return outcome{commit: commit}
	}
	o.err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return t.annotate(ctx, cluster, &o) })
	return o
}

// annotate reads the object, and changes its annotations as the action requires.
func (t task) annotate(ctx context.Context, cluster Cluster, o *outcome) error {
	ref, isServed := servedRef(t.entry.HeldObject, cluster.State().Catalog)
	object, err := cluster.Metadata(ctx, t.clusterID, ref)
	if errors.Is(err, spoke.ErrNotServed) && !isServed || err == nil && object == nil {
		// The hold is gone with its object.
		o.held = false
		return nil
	}
	if err != nil {
		return err
	}
	changes := releasing(object, t.owner, time.Now())
	o.held = false
	if t.action == place && manifest.Get[string](object, "metadata", "uid") == string(t.entry.uid) {
		changes, o.held, err = placing(object, t.owner, t.entry.Until.Time, time.Now())
	}
	if len(changes) == 0 {
		return err
	}
	err = cluster.Annotate(ctx, t.clusterID, ref, object, changes, v1alpha1.HoldManager)
	o.written = o.written || !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsConflict(err)
	return err
}

// servedRef returns a held object's name in a version that the cluster serves. The version of the hold may have been
// removed since. isServed is true unless the catalog shows that the type is gone.
func servedRef(hold v1alpha1.HeldObject, catalog *spoke.Catalog) (ref spoke.ObjectRef, isServed bool) {
	key := keyOf(hold)
	ref = spoke.ObjectRef{GroupVersionResource: key.WithVersion(hold.Version), NamespacedName: key.NamespacedName}
	if catalog == nil {
		return ref, true
	}
	for _, t := range catalog.Types {
		if t.GroupResource() == key.GroupResource && (!isServed || t.Version == hold.Version) {
			ref.Version, isServed = t.Version, true
		}
	}
	return ref, isServed
}

// Describe names a held object, as in "deployments.apps shop/web".
func Describe(hold v1alpha1.HeldObject) string {
	return phrase.Line(keyOf(hold).GroupResource.String() + " " + path.Join(hold.Namespace, hold.Name))
}

// explain says why a task has failed. It leaves out the server's own message, since a webhook may quote the object there.
func (t task) explain(err error) *problem.Problem {
	failure := "cannot hold " + Describe(t.entry.HeldObject) + ", so Flux may revert it"
	if t.action == release {
		failure = "cannot remove the hold from " + Describe(t.entry.HeldObject) + ", so Flux still skips it"
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.HoldForbiddenReason,
			"%s: give the hub the right to patch %s on the cluster, with tideway join --write or the agent chart's access.write, "+
				"and let its admission policies allow that", failure, keyOf(t.entry.HeldObject).GroupResource)
	case answered:
		cause := fmt.Sprintf("the cluster answers with status %d", status.Status().Code)
		return problem.New(v1alpha1.HoldFailedReason, "%s: %s: check the cluster's admission webhooks and policies", failure, cause)
	default:
		return problem.New(v1alpha1.HoldFailedReason, "%s: %s", failure, phrase.Cause(err))
	}
}
