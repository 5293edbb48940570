package flux

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"tideway.dev/tideway/internal/apidiscovery"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// maxObjects limits the objects of one kind on one cluster, and maxKinds the kinds that are watched there.
	maxObjects = 20_000
	maxKinds   = 200
	pageSize   = 250

	requestTimeout = 30 * time.Second
	// listTimeout limits all pages of one list.
	listTimeout = 5 * time.Minute
	// resumeTimeout is how long a watch that has ended may take to resume. After that the watch is lost, and health has a gap.
	resumeTimeout = 10 * time.Second
	// minWatchTime is the least time for which a server is asked to keep a watch open.
	minWatchTime = 5 * time.Minute
	// overflowPause is the time between two attempts to list a kind that has too many objects.
	overflowPause = 5 * time.Minute
)

// absentPauses are the times between two attempts to list a kind that the cluster does not serve, or that the hub may not read.
var absentPauses = backoff.Schedule{First: time.Second, Max: 20 * time.Second}

var (
	errNoHealth       = errors.New("the kind has no health")
	errWatchLost      = errors.New("the watch has been lost")
	errTooManyObjects = fmt.Errorf("%w, more than %d: delete some", latewatch.ErrTooManyObjects, maxObjects)
	errTooManyKinds   = fmt.Errorf("the inventories on the cluster have more than %d kinds", maxKinds)
)

// clients are the clients for one cluster.
type clients struct {
	objects   dynamic.Interface
	metadata  metadata.Interface
	discovery *apidiscovery.Discoverer
}

// explain words an error of the cluster for the user. For a missing right it adds the fix.
func explain(err error) string {
	if apierrors.IsForbidden(err) {
		return phrase.Cut(phrase.Cause(err), 300) +
			": run tideway join again with --wavefront, or upgrade the agent's chart with access.wavefront"
	}
	return phrase.Cause(err)
}

// follow keeps the cache of one kind current until ctx ends.
func (c *cache) follow(ctx context.Context, k *kindCache) {
	for attempts := 1; ; attempts++ {
		began, asked := time.Now(), c.beginList(k)
		err := c.listAndWatch(ctx, k, asked)
		if ctx.Err() != nil {
			return
		}
		c.endWatch(k, asked, err)
		if time.Since(began) > backoff.Max {
			attempts = 1
		}
		pause, interrupt := backoff.After(attempts), backoff.Nudge(nil)
		switch {
		case errors.Is(err, errTooManyObjects):
			pause = overflowPause
		case errors.Is(err, errNoHealth):
			pause, interrupt = time.Hour, k.retry
		case errors.Is(err, latewatch.ErrNotServed) || apierrors.IsForbidden(err):
			pause, interrupt = absentPauses.After(attempts), k.retry
			if isEssential(k.kind) {
				pause = min(pause, latewatch.Interval)
			}
		}
		if !backoff.Sleep(ctx, pause, interrupt) {
			return
		}
	}
}

// listAndWatch lists a kind and then watches it. It returns only when the watch cannot be resumed, and says why.
func (c *cache) listAndWatch(ctx context.Context, k *kindCache, asked applyCount) error {
	resource, err := c.clients.discover(ctx, k.kind)
	if err != nil {
		return err
	}
	client := c.clients.objects.Resource(resource)
	records, version, err := listRecords(ctx, client, k.kind)
	if err != nil {
		return err
	}
	c.replace(k, records, version, asked)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go c.catchUp(ctx, k, resource)
	// This timer runs whenever no watch is open.
	giveUp := time.AfterFunc(resumeTimeout, stop)
	defer giveUp.Stop()
	deadline := time.Now().Add(resumeTimeout)
	for ctx.Err() == nil {
		seconds := int64((minWatchTime + rand.N(minWatchTime)).Seconds()) //nolint:gosec // This only spreads the requests.
		events, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: &seconds})
		if err == nil {
			giveUp.Stop()
			opened, from := time.Now(), version
			version, err = c.receive(k, events, version)
			// client-go reports some failed connections as a watch that ends at once.
			if version != from || time.Since(opened) > time.Second {
				deadline = time.Now().Add(resumeTimeout)
			}
			giveUp.Reset(time.Until(deadline))
		}
		switch {
		case errors.Is(err, errTooManyObjects) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err):
			return err
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsNotFound(err):
			return errWatchLost
		}
		backoff.Sleep(ctx, backoff.After(1), nil)
	}
	return errWatchLost
}

// receive stores the events of one watch until the watch ends. It returns the resourceVersion to resume from.
func (c *cache) receive(k *kindCache, events watch.Interface, version string) (string, error) {
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return version, apierrors.FromObject(event.Object)
		}
		version = object.GetResourceVersion()
		if event.Type == watch.Bookmark {
			c.advance(k, version)
			continue
		}
		key, r := recordOf(k.kind, object)
		if err := c.store(k, key, r, event.Type == watch.Deleted, version); err != nil {
			return version, err
		}
	}
	return version, nil
}

// listRecords lists all objects of a kind, and returns the resourceVersion of the list.
func listRecords(ctx context.Context, client dynamic.ResourceInterface, kind schema.GroupKind) (map[objectKey]*record, string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	records, count := map[objectKey]*record{}, 0
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := client.List(ctx, options)
		if err != nil && apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && options.Limit == pageSize {
			// A page of large objects, such as CustomResourceDefinitions, may exceed the limit on the size of an answer.
			options.Limit = 10
			continue
		}
		if err != nil {
			return nil, "", err
		}
		count += len(page.Items)
		if count > maxObjects {
			return nil, "", errTooManyObjects
		}
		for i := range page.Items {
			key, r := recordOf(kind, &page.Items[i])
			records[key] = r
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return records, page.GetResourceVersion(), nil
		}
	}
}

// discover returns the resource of a kind, in the first version that has it.
func (c clients) discover(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionResource, error) {
	if name := builtInWithHealth[kind]; name != "" {
		return schema.GroupVersionResource{Group: kind.Group, Version: "v1", Resource: name}, nil
	}
	versions, err := c.discovery.Versions(ctx, kind.Group)
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		served, err := c.discovery.Resources(ctx, groupVersion)
		if err != nil {
			return schema.GroupVersionResource{}, err
		}
		for _, resource := range served {
			switch {
			case resource.Kind != kind.Kind || strings.Contains(resource.Name, "/"):
			case isAlwaysWatched(kind) || IsCustomWithHealth(kind.Group, resource, served):
				return groupVersion.WithResource(resource.Name), nil
			default:
				return schema.GroupVersionResource{}, errNoHealth
			}
		}
	}
	return schema.GroupVersionResource{}, latewatch.ErrNotServed
}
