// Package apidiscovery asks a cluster what it serves, through client-go's discovery client.
//
// It adds the two things that client lacks: each call ends with its context, and an API that is not served is an empty
// result. So an error always means "unknown", and never "absent". Nothing is cached.
package apidiscovery

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Discoverer reads the discovery documents of one cluster. It is safe for concurrent use.
type Discoverer struct {
	config    *rest.Config
	transport http.RoundTripper
	timeout   time.Duration
}

// New returns a Discoverer that sends its requests through transport, and gives up on a call after timeout.
func New(config *rest.Config, transport http.RoundTripper, timeout time.Duration) *Discoverer {
	return &Discoverer{config: config, transport: transport, timeout: timeout}
}

// Resources returns the resources of one group version, or none if the cluster does not serve it. It makes one request.
func (d *Discoverer) Resources(ctx context.Context, groupVersion schema.GroupVersion) ([]metav1.APIResource, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	client, err := d.clientFor(ctx)
	if err != nil {
		return nil, err
	}
	list, err := client.ServerResourcesForGroupVersion(groupVersion.String())
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return list.APIResources, nil
}

// Versions returns the versions of a named group with the preferred version first, or none if the cluster does not
// serve the group. It makes one request.
func (d *Discoverer) Versions(ctx context.Context, groupName string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	client, err := d.clientFor(ctx)
	if err != nil {
		return nil, err
	}
	// The discovery client has no method for a single group. Its ServerGroups takes two requests, downloads every group,
	// and by default silently leaves out a version whose aggregated API server is down.
	var group metav1.APIGroup
	if err := client.RESTClient().Get().AbsPath("/apis", groupName).Do(ctx).Into(&group); err != nil {
		return nil, ignoreNotFound(err)
	}
	return versionsOf(&group), nil
}

// ServedVersion is one group version and its resources.
type ServedVersion struct {
	schema.GroupVersion
	Resources []metav1.APIResource
}

// All returns every group version that the cluster serves, each group's preferred version first.
// It fails if any group version cannot be read.
func (d *Discoverer) All(ctx context.Context) ([]ServedVersion, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	client, err := d.clientFor(ctx)
	if err != nil {
		return nil, err
	}
	// Legacy discovery asks each group version itself. Aggregated discovery is a cached summary, and client-go does not
	// always report the versions that the summary marks as stale.
	groups, lists, err := discovery.ServerGroupsAndResources(client.WithLegacy())
	if failures, partial := discovery.GroupDiscoveryFailedErrorGroups(err); partial {
		err = withoutNotFound(failures)
	}
	if err != nil {
		return nil, err
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	var all []ServedVersion
	for _, group := range groups {
		for _, version := range versionsOf(group) {
			groupVersion := schema.GroupVersion{Group: group.Name, Version: version}
			all = append(all, ServedVersion{GroupVersion: groupVersion, Resources: resources[groupVersion.String()]})
		}
	}
	slices.SortStableFunc(all, func(a, b ServedVersion) int { return strings.Compare(a.Group, b.Group) })
	return all, nil
}

// withoutNotFound returns an error for the group versions that have failed, or nil if there are none.
// A group version that was removed between the list of groups and its own request has not failed.
func withoutNotFound(failures map[schema.GroupVersion]error) error {
	maps.DeleteFunc(failures, func(_ schema.GroupVersion, err error) bool { return apierrors.IsNotFound(err) })
	if len(failures) == 0 {
		return nil
	}
	return &discovery.ErrGroupDiscoveryFailed{Groups: failures}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// versionsOf returns a group's versions with the preferred version first.
func versionsOf(group *metav1.APIGroup) []string {
	var versions []string
	for _, version := range slices.Concat([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions) {
		if version.Version != "" && !slices.Contains(versions, version.Version) {
			versions = append(versions, version.Version)
		}
	}
	return versions
}

// clientFor returns a discovery client whose requests end with ctx. Building the client opens no connection.
func (d *Discoverer) clientFor(ctx context.Context) (*discovery.DiscoveryClient, error) {
	// The HTTP client's timeout also bounds the pauses that client-go makes when a server answers with Retry-After.
	httpClient := &http.Client{Transport: WithContext(ctx, d.transport), Timeout: d.timeout}
	return discovery.NewDiscoveryClientForConfigAndClient(d.config, httpClient)
}

// WithContext returns a transport that gives every request a context, because the methods of the discovery client take none.
func WithContext(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return contextTransport{ctx: ctx, next: next}
}

type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}
