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
//
// All asks each group version itself, so that nothing that is served can be missing from the result. Aggregated discovery is a
// cached summary, and client-go does not always report the versions that the summary marks as stale.
func (d *Discoverer) All(ctx context.Context) ([]ServedVersion, error) {
	served, failed, err := d.read(ctx, (*discovery.DiscoveryClient).WithLegacy)
	if err == nil {
		err = withoutNotFound(failed)
	}
	if err != nil {
		return nil, err
	}
	return served, nil
}

// Aggregated returns what All does, from the API server's summary, which takes two requests however many groups there
// are. It returns the group versions that cannot be read in failed, and does not count them as an error.
func (d *Discoverer) Aggregated(ctx context.Context) (served []ServedVersion, failed map[schema.GroupVersion]error, _ error) {
	return d.read(ctx, func(client *discovery.DiscoveryClient) discovery.DiscoveryInterface { return client })
}

// read lists the group versions and their resources, with the client that mode derives from the default one.
func (d *Discoverer) read(
	ctx context.Context, mode func(*discovery.DiscoveryClient) discovery.DiscoveryInterface,
) ([]ServedVersion, map[schema.GroupVersion]error, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	client, err := d.clientFor(ctx)
	if err != nil {
		return nil, nil, err
	}
	groups, lists, err := discovery.ServerGroupsAndResources(mode(client))
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, err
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
	return all, failed, nil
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
	httpClient := &http.Client{Transport: contextTransport{ctx: ctx, next: d.transport}, Timeout: d.timeout}
	return discovery.NewDiscoveryClientForConfigAndClient(d.config, httpClient)
}

// contextTransport gives every request a context, because the methods of the discovery client take none.
type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}
