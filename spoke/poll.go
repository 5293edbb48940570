package spoke

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
)

// pollInterval is the pause between two lists of a type that cannot be watched.
const pollInterval = 15 * time.Second

// itemDigest identifies an item of a list by its whole content, which includes its resourceVersion.
type itemDigest [sha256.Size]byte

// objectsByItem holds the Object that a list has made of each item. The next poll takes the Objects of unchanged items from it,
// and so needs no get for those.
type objectsByItem map[itemDigest]*Object

// readUnlessKnown is read for an item of a list. It takes the Object from the previous poll if it can, and adds the Object to seen.
func (r *itemReader) readUnlessKnown(ctx context.Context, item jsontext.Value, scope Scope, seen objectsByItem) (*Object, error) {
	if r.definition.server == kubernetesServer {
		return r.read(ctx, item, scope)
	}
	digest := itemDigest(sha256.Sum256(item))
	object := r.client.known[digest]
	if object == nil || !scope.Has(object.Namespace) {
		var err error
		object, err = r.read(ctx, item, scope)
		if err != nil {
			return nil, err
		}
	}
	// Without a resourceVersion, an abridged item does not show that its object has changed.
	if object != nil && object.ResourceVersion != "" {
		seen[digest] = object
	}
	return object, nil
}

// waitForNextPoll takes the place of a watch. The stream is live from its first list until a list fails.
func (s *stream) waitForNextPoll(ctx context.Context) {
	s.recordWatchStable()
	backoff.Sleep(ctx, wait.Jitter(pollInterval, 0.1), s.retry)
}

// applyPollLocked applies a poll's list. Once the stream is live, the subscribers get only the differences, as events, so
// that they treat the changes of a polled type like any others.
func (c *typeCache) applyPollLocked(s *stream, list *completeList) {
	scope := list.scope.Intersection(c.wanted)
	if !s.watching || !scope.Without(c.listed).Empty() {
		c.applyListLocked(s, list)
		return
	}
	polled := map[types.NamespacedName]*Object{}
	for _, object := range list.objects {
		polled[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}] = object
	}
	for cached := range c.objects.in(scope) {
		object := polled[types.NamespacedName{Namespace: cached.Namespace, Name: cached.Name}]
		if object == nil || !object.mayFollow(cached) {
			c.applyPolledLocked(Delete, cached)
		}
	}
	for _, object := range list.objects {
		switch cached := c.objects.get(object.Namespace, object.Name); {
		case !scope.Has(object.Namespace), cached != nil && cached.NameOnly && object.NameOnly:
		case cached == nil:
			c.applyPolledLocked(Create, object)
		case !cached.SameContent(object):
			c.applyPolledLocked(Update, object)
		}
	}
}

// applyPolledLocked applies one difference that a poll has found. A poll may span several writes, so the event gets no
// resourceVersion, by which it could be matched with a single write or be taken for outdated.
func (c *typeCache) applyPolledLocked(operation WatchOperation, polled *Object) {
	object := *polled
	object.ResourceVersion = ""
	object.Transition = &Transition{}
	c.applyEventLocked(operation, &object)
}
