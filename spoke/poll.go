package spoke

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// pollInterval is the pause between two lists of a type that cannot be watched.
const pollInterval = 15 * time.Second

// itemDigest identifies an item of a list by its whole content, which includes its resourceVersion.
type itemDigest [sha256.Size]byte

// objectsByItem holds the Object that a list has made of each item. The next poll takes the Objects of unchanged items from it,
// and so needs no get for those.
type objectsByItem map[itemDigest]*Object

// readUnlessKnown is read for an item of a list. It takes the Object from known if it can, and adds the Object to seen.
func (r *itemReader) readUnlessKnown(ctx context.Context, item manifest.Fields, known, seen objectsByItem) (*Object, error) {
	// Without a resourceVersion, an abridged item does not show that its object has changed.
	if r.definition.server == kubernetesServer || manifest.Get[string](item, "metadata", "resourceVersion") == "" {
		return r.read(ctx, item)
	}
	text, err := json.Marshal(item)
	if err != nil {
		return nil, err
	}
	digest := itemDigest(sha256.Sum256(text))
	object := known[digest]
	if object == nil {
		object, err = r.read(ctx, item)
	}
	seen[digest] = object
	return object, err
}

// waitForNextPoll takes the place of a watch. The stream is live from its first list until a list fails.
func (s *stream) waitForNextPoll(ctx context.Context) (watch.Interface, error) {
	s.recordWatchStable()
	backoff.Sleep(ctx, wait.Jitter(pollInterval, 0.1), s.retry)
	return s.stopForRelist(relistScheduled)
}

// applyPollLocked is applyListLocked, but tells the subscribers nothing if they already have what the list says.
func (c *typeCache) applyPollLocked(s *stream, list *completeList) {
	if !s.watching || !c.holdsLocked(list) {
		c.applyListLocked(s, list)
	}
}

// holdsLocked reports whether the cache has exactly the objects of a list, in the wanted namespaces that the list covers.
func (c *typeCache) holdsLocked(list *completeList) bool {
	scope := list.scope.Intersection(c.wanted)
	if !scope.Without(c.listed).Empty() {
		return false
	}
	unmatched := 0
	for namespace, objects := range c.objects {
		if scope.Has(namespace) {
			unmatched += len(objects)
		}
	}
	for _, object := range list.objects {
		if !scope.Has(object.Namespace) {
			continue
		}
		cached := c.objects[object.Namespace][object.Name]
		if cached == nil || cached.UID != object.UID || !cached.SameContent(object) {
			return false
		}
		unmatched--
	}
	return unmatched == 0
}
