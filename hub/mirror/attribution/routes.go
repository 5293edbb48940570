package attribution

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Routes holds the routes of one replica.
type Routes struct {
	grace            time.Duration
	initial          RouteState
	changed          func(route string)
	changes, refused *prometheus.CounterVec

	mu     sync.Mutex
	routes map[string]*AuditRoute
}

// NewRoutes returns routes on which a change waits for up to grace, if the ingress is open.
// It calls changed, which must not block, when the State of one has changed.
func NewRoutes(grace time.Duration, open bool, changed func(route string)) *Routes {
	r := &Routes{
		grace: grace, changed: changed, routes: map[string]*AuditRoute{},
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_attributions_total",
			Help: "Changes whose author was looked for on an audit route, by whether one was found.",
		}, []string{"route", "result"}),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_audit_requests_refused_total",
			Help: "Requests to an audit route that were refused, by HTTP status. The route is empty if it does not exist.",
		}, []string{"route", "code"}),
	}
	if !open {
		r.initial = Closed
	}
	return r
}

// Get returns the route of a name that a ClusterProvider has given.
func (r *Routes) Get(name string) *AuditRoute {
	r.mu.Lock()
	defer r.mu.Unlock()
	route, ok := r.routes[name]
	if !ok {
		route = &AuditRoute{
			name: name, routes: r, state: r.initial,
			writes:      expiringMap[objectAddress, *storedWrite]{maxAge: r.grace + writeAge, maxLen: maxWrites},
			heldDeletes: expiringMap[objectAddress, *storedWrite]{maxAge: heldDeleteAge, maxLen: maxHeldDeletes},
			changes:     expiringMap[objectAddress, *observedChange]{maxAge: 2*r.grace + 2*tolerance, maxLen: maxWrites},
		}
		r.routes[name] = route
	}
	return route
}

// Refused counts a request that was refused.
func (r *Routes) Refused(route string, status int) {
	r.refused.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// Start makes idle routes forget too, until ctx ends.
func (r *Routes) Start(ctx context.Context) error {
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
func (r *Routes) Describe(out chan<- *prometheus.Desc) {
	r.changes.Describe(out)
	r.refused.Describe(out)
}

// Collect implements prometheus.Collector.
func (r *Routes) Collect(out chan<- prometheus.Metric) {
	r.changes.Collect(out)
	r.refused.Collect(out)
}
