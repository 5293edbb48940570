package restore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	pollInterval = 200 * time.Millisecond
	// admissionDelay is the time that API servers get to notice a new admission rule. No status says when they have.
	admissionDelay = time.Second
)

// waitBefore waits until the cluster is ready for the writes at a position.
func (r *planRunner) waitBefore(ctx context.Context, at position) {
	if at.stage != order.Definitions && !r.kindsAwaited {
		r.kindsAwaited = true
		r.waitUntilServed(ctx)
	}
	if at.phase > serversPhase && !r.serversAwaited && !r.plan.options.NothingRuns {
		r.serversAwaited = true
		r.waitForServers(ctx)
	}
}

// waitAfter waits until the objects that were just written are in effect for the later ones.
func (r *planRunner) waitAfter(ctx context.Context, written, later []*stepWrite) {
	at := written[0].position
	written = where(written, func(w *stepWrite) bool { return w.state != notWritten })
	switch {
	case len(written) == 0 || len(later) == 0:
	case at.stage == order.Definitions:
		r.kindsAwaited = false
	case r.plan.options.NothingRuns:
	case at.phase == mutatingPhase:
		r.waitForCertificates(ctx, written)
		backoff.Sleep(ctx, admissionDelay, nil)
	case at.slot == limitsSlot:
		r.waitForQuotas(ctx, written, later)
		backoff.Sleep(ctx, admissionDelay, nil)
	}
}

// waitForAll polls until isDone has returned true for every item, or no item has been done for the length of timeout.
// It returns the items that are not done.
func waitForAll[T any](ctx context.Context, r *planRunner, what string, timeout time.Duration, items []T, isDone func(T) bool) []T {
	total := len(items)
	items = slices.Clone(items)
	for before := total + 1; len(items) > 0 && len(items) < before; {
		before = len(items)
		// A timeout shows in the items that are left.
		_ = wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (bool, error) {
			items = slices.DeleteFunc(items, isDone)
			r.plan.options.Progress("Waiting for "+what, total-len(items), total)
			return len(items) < before, nil
		})
		if len(items) == before && ctx.Err() == nil {
			// The last check may have begun long before the timeout.
			items = slices.DeleteFunc(items, isDone)
		}
	}
	return items
}

// waitUntilServed waits until the cluster serves the kinds that the folder defines and that are to be written.
// It records in r.unserved why a kind is not served.
func (r *planRunner) waitUntilServed(ctx context.Context) {
	kinds := sets.New[schema.GroupKind]()
	for id := range r.writes {
		if _, isDefined := r.plan.definitions[id.GroupKind]; isDefined {
			kinds.Insert(id.GroupKind)
		}
	}
	clear(r.unserved)
	var discoveredAt time.Time
	late := waitForAll(ctx, r, "new kinds", r.plan.options.Timeout, slices.Collect(maps.Keys(kinds)), func(kind schema.GroupKind) bool {
		if time.Since(discoveredAt) >= pollInterval {
			// A failed discovery is simply tried again.
			_ = r.plan.cluster.Discover()
			discoveredAt = time.Now()
		}
		if _, isServed := r.plan.cluster.Catalog().Find(kind.WithVersion("")); isServed {
			return true
		}
		r.unserved[kind] = r.whyNeverServed(ctx, kind)
		return r.unserved[kind] != nil
	})
	for _, kind := range late {
		r.unserved[kind] = fmt.Errorf("its CustomResourceDefinition exists, but the cluster has not served %s within %s: restore again, with a longer --timeout",
			phrase.Line(kind.String()), r.plan.options.Timeout)
	}
}

// whyNeverServed returns an error if there is no point in waiting for a kind that the folder defines.
func (r *planRunner) whyNeverServed(ctx context.Context, kind schema.GroupKind) error {
	id := r.plan.definitions[kind].Identity
	definition, err := r.plan.get(ctx, id)
	if r.hasFailed(id) || definition == nil && err == nil {
		return fmt.Errorf("its CustomResourceDefinition %s has not been restored", phrase.Line(id.Name))
	}
	for _, condition := range manifest.MapsAt(definition, "status", "conditions") {
		if condition["type"] == "NamesAccepted" && condition["status"] == "False" {
			return fmt.Errorf("the cluster does not accept the names in its CustomResourceDefinition: %s", phrase.Line(manifest.Get[string](condition, "message")))
		}
	}
	return nil
}

// waitForServers waits until the servers of the webhooks have ready Pods. It does not wait on a cluster that cannot start any.
func (r *planRunner) waitForServers(ctx context.Context) {
	unready := r.plan.webhookServers
	if len(unready) > 0 && r.hasReadyNode(ctx) {
		unready = waitForAll(ctx, r, "webhook servers", r.plan.options.Timeout, unready, func(service manifest.Identity) bool {
			return r.hasReadyEndpoint(ctx, service)
		})
	}
	r.serversReady = len(unready) < len(r.plan.webhookServers)
	for _, service := range unready {
		r.leaveToDo(service, "its webhook was not ready during the restore, so objects and Pods may lack what the webhook adds: "+
			"once it is ready, apply or restart those that need it")
	}
}

func (r *planRunner) hasReadyNode(ctx context.Context) bool {
	nodes, err := r.collection(ctx, schema.GroupKind{Kind: "Node"}, "", "")
	// A user who may not list the nodes probably has some.
	return err != nil || slices.ContainsFunc(nodes, func(node manifest.Fields) bool {
		return slices.ContainsFunc(manifest.MapsAt(node, "status", "conditions"), func(c manifest.Fields) bool { return c["type"] == "Ready" && c["status"] == "True" })
	})
}

func (r *planRunner) hasReadyEndpoint(ctx context.Context, service manifest.Identity) bool {
	kind := schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}
	// A failed list is tried again.
	endpointSlices, _ := r.collection(ctx, kind, service.Namespace, discoveryv1.LabelServiceName+"="+service.Name)
	return slices.ContainsFunc(endpointSlices, func(slice manifest.Fields) bool {
		return slices.ContainsFunc(manifest.MapsAt(slice, "endpoints"), func(e manifest.Fields) bool { return manifest.Get[bool](e, "conditions", "ready") })
	})
}

func (r *planRunner) collection(ctx context.Context, kind schema.GroupKind, namespace, selector string) ([]manifest.Fields, error) {
	t, _ := r.plan.cluster.Catalog().Find(kind.WithVersion("v1"))
	return r.plan.cluster.Collection(ctx, t, namespace, metav1.ListOptions{LabelSelector: selector})
}

// waitForCertificates waits until cert-manager has injected its CA into the webhooks that ask for that.
// Until then the API server cannot call them.
func (r *planRunner) waitForCertificates(ctx context.Context, written []*stepWrite) {
	injected := where(written, func(w *stepWrite) bool {
		annotations := manifest.Get[manifest.Fields](w.object.Fields(), "metadata", "annotations")
		return r.serversReady && (annotations["cert-manager.io/inject-ca-from"] != nil || annotations["cert-manager.io/inject-ca-from-secret"] != nil)
	})
	late := waitForAll(ctx, r, "webhook certificates", r.plan.options.Timeout, injected, func(w *stepWrite) bool {
		live, _ := r.plan.get(ctx, w.object.Identity)
		return live != nil && !slices.ContainsFunc(manifest.MapsAt(live, "webhooks"), func(webhook manifest.Fields) bool {
			return manifest.Get[string](webhook, "clientConfig", "caBundle") == ""
		})
	})
	for _, w := range late {
		r.leaveToDo(w.object.Identity, "it had no CA during the restore, so objects and Pods may lack what it adds: check cert-manager's cainjector")
	}
}

// waitForQuotas waits until the quota controller has filled in the status of the quotas that later objects fall under.
// The API server enforces a quota only from then on.
func (r *planRunner) waitForQuotas(ctx context.Context, written, later []*stepWrite) {
	namespaces := sets.New[string]()
	for _, w := range later {
		namespaces.Insert(w.Namespace)
	}
	quotas := where(written, func(w *stepWrite) bool { return w.object.GroupKind == quotaKind && namespaces.Has(w.Namespace) })
	late := waitForAll(ctx, r, "quotas", r.plan.options.Timeout, quotas, func(w *stepWrite) bool {
		live, _ := r.plan.get(ctx, w.object.Identity)
		return live != nil && len(manifest.Get[manifest.Fields](live, "status", "hard")) == len(manifest.Get[manifest.Fields](live, "spec", "hard"))
	})
	for _, w := range late {
		r.leaveToDo(w.object.Identity, "it was not in force when the workloads were created, so they may exceed it: check kube-controller-manager")
	}
}
