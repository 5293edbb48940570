package attribution

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
)

// AuditRoutes holds the audit routes of one replica of the hub.
type AuditRoutes struct {
	// grace is how long a change waits for its audit event.
	grace        time.Duration
	initialState RouteState
	notify       func(route string)
	sensitive    policy.SensitiveTypes

	attributions, refused *prometheus.CounterVec

	mu     sync.Mutex
	routes map[routeKey]*AuditRoute
}

// routeKey identifies a route. A route for admission reviews has the name of its ClusterProvider.
type routeKey struct {
	name      string
	admission bool
}

// NewAuditRoutes returns audit routes on which a change waits for its audit event for up to grace. ingressOpen says whether
// the hub accepts audit events at all. The routes call notify, which must not block, when the state of a route has changed.
// sensitive are the hub's sensitive types other than Secrets, for which no admission review is expected or kept.
func NewAuditRoutes(grace time.Duration, ingressOpen bool, notify func(route string), sensitive ...schema.GroupResource) *AuditRoutes {
	r := &AuditRoutes{
		grace:     grace,
		notify:    notify,
		sensitive: sensitive,
		routes:    map[routeKey]*AuditRoute{},
		attributions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_attributions_total",
			Help: "Changes whose author was looked for on an audit route, by whether one was found.",
		}, []string{"route", "result"}),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_audit_requests_refused_total",
			Help: "Requests to an audit route that were refused, by HTTP status. The route is empty if it does not exist.",
		}, []string{"route", "code"}),
	}
	if !ingressOpen {
		r.initialState = NoIngress
	}
	return r
}

// Get returns the audit route with a name, and creates the route at its first use.
// A route is never removed, so the name has to come from a ClusterProvider and not from a request.
func (r *AuditRoutes) Get(name string) *AuditRoute { return r.get(routeKey{name: name}) }

// Of returns the route on which a cluster's audit events or admission reviews arrive.
func (r *AuditRoutes) Of(provider *v1alpha1.ClusterProvider) *AuditRoute {
	if provider.Spec.Attribution.ByAdmission() {
		return r.get(routeKey{name: provider.Name, admission: true})
	}
	return r.Get(provider.AuditRoute())
}

func (r *AuditRoutes) get(key routeKey) *AuditRoute {
	r.mu.Lock()
	defer r.mu.Unlock()
	route, ok := r.routes[key]
	if !ok {
		route = &AuditRoute{
			routeKey: key, routes: r, state: r.initialState,
			unreviewed:  map[schema.GroupResource]int{},
			writes:      expiringMap[objectAddress, *storedWrite]{maxAge: r.grace + writeAge, maxLen: maxWrites},
			heldDeletes: expiringMap[objectAddress, *storedWrite]{maxAge: heldDeleteAge, maxLen: maxHeldDeletes},
			changes:     expiringMap[objectAddress, *observedChange]{maxAge: 2*r.grace + 2*tolerance, maxLen: maxWrites},
		}
		r.routes[key] = route
	}
	return route
}

// CountRefused counts a request to an audit route that the hub has refused with an HTTP status.
func (r *AuditRoutes) CountRefused(route string, status int) {
	r.refused.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// Start implements manager.Runnable. Until ctx ends, it regularly expires what the routes hold, which an idle route would keep.
func (r *AuditRoutes) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) {
		r.mu.Lock()
		routes := slices.Collect(maps.Values(r.routes))
		r.mu.Unlock()
		for _, route := range routes {
			route.expire()
		}
	}, 10*time.Second)
	return nil
}

// Describe implements prometheus.Collector.
func (r *AuditRoutes) Describe(out chan<- *prometheus.Desc) {
	r.attributions.Describe(out)
	r.refused.Describe(out)
}

// Collect implements prometheus.Collector.
func (r *AuditRoutes) Collect(out chan<- prometheus.Metric) {
	r.attributions.Collect(out)
	r.refused.Collect(out)
}
