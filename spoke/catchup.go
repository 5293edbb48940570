package spoke

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
)

// catchUpList is the list of one namespace that became wanted after the cluster-wide stream had listed. The stream
// discarded that namespace's objects, but its watch covers the namespace from now on. So adding a namespace costs a list
// of that namespace, and not of the whole cluster.
//
// The typeCache's mutex guards the fields.
type catchUpList struct {
	stop context.CancelFunc
	// seenByWatch names the objects that the watch has reported since the list began. The list's versions of those
	// objects are ignored: they may be out of date, and the watch brings any later change anyway.
	seenByWatch sets.Set[string]
	// err says why the latest attempt to list has failed.
	err error
}

// syncCatchUpListsLocked starts a catch-up list for each wanted namespace that the cluster-wide stream's list has left
// out, and stops the catch-up lists that are no longer needed.
func (c *typeCache) syncCatchUpListsLocked() {
	var missing Scope
	if wide := c.streams[clusterWide]; wide != nil && wide.listed {
		missing = c.wanted.Without(c.listed)
	}
	for namespace, catchUp := range c.catchUpLists {
		if !missing.Names.Has(namespace) {
			catchUp.stop()
			delete(c.catchUpLists, namespace)
		}
	}
	for namespace := range missing.Names {
		if c.catchUpLists[namespace] == nil {
			ctx, stop := context.WithCancel(c.cluster.ctx)
			catchUp := &catchUpList{stop: stop, seenByWatch: sets.New[string]()}
			c.catchUpLists[namespace] = catchUp
			go c.runCatchUpList(ctx, namespace, catchUp)
		}
	}
}

func (c *typeCache) cancelCatchUpListsLocked() {
	for _, catchUp := range c.catchUpLists {
		catchUp.stop()
	}
	clear(c.catchUpLists)
}

// runCatchUpList lists a namespace again and again until ctx ends. applyCatchUpList ends ctx after the first success.
func (c *typeCache) runCatchUpList(ctx context.Context, namespace string, catchUp *catchUpList) {
	client := c.clientFor(namespace)
	for failures := 1; ; failures++ {
		retry := c.cluster.retrySignal()
		err := c.cluster.CatchPanic("listing "+c.key.String(), func() error {
			list, err := client.list(ctx, Only(namespace))
			return c.applyCatchUpList(namespace, catchUp, list, err)
		})
		if !backoff.Sleep(ctx, retryPause(err, failures), retry) {
			return
		}
	}
}

// applyCatchUpList records the outcome of one attempt to list, unless the catch-up list has been stopped meanwhile.
// It returns why the attempt has failed.
func (c *typeCache) applyCatchUpList(namespace string, catchUp *catchUpList, list *completeList, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.catchUpLists[namespace] != catchUp {
		return nil
	}
	defer c.publishStatesLocked()
	if err == nil {
		err = c.checkRoomLocked(list)
	}
	if err != nil {
		catchUp.err = newBlockedError(err)
		return err
	}
	for _, object := range list.objects {
		if !catchUp.seenByWatch.Has(object.Name) {
			c.objects.put(object)
		}
	}
	catchUp.stop()
	delete(c.catchUpLists, namespace)
	c.markListedLocked(Only(namespace), list.resourceVersion)
	return nil
}
