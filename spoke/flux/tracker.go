package flux

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// tracker follows one node over time. It is guarded by the mutex of its cache.
type tracker struct {
	key    objectKey
	status *nodeStatus
	// verdict is the result of the last judgement.
	verdict nodeVerdict

	// generation and digest are those of the last judgement.
	generation int64
	digest     string
	// fluxFailure is the failure that Flux has reported for the present attempt, which Flux hides while it retries.
	fluxFailure string
	// applying is true until Flux has succeeded with the present attempt, which is the attempted commit and the generation.
	applying bool
	// apply and appliedAt are the number and the time of the node's last apply. apply is zero if an apply has yet to be noted.
	apply     applyCount
	appliedAt time.Time
	// wasHealthy is true if the node has been healthy during the present attempt, and broken if it has failed or has lost that health.
	wasHealthy, broken bool

	// watchedSince is the time since which the hub has watched the node and all its objects.
	watchedSince time.Time
	// missingSince is the time since which some object of the inventory is missing.
	missingSince time.Time
	// removedJobs has the last health of each Job that was deleted during the present attempt.
	removedJobs map[objectKey]objectHealth
	// stalledSince is the time since which the Snapshots have shown the node as Unready.
	stalledSince time.Time
	// failingSince is the node's FailingSince in the last Snapshot.
	failingSince time.Time
}

// nodeVerdict is the state of a node, apart from the health of the nodes that it applies.
type nodeVerdict struct {
	Node
	source        objectKey
	lacksArtifact bool
	// current is true if Flux has applied the present attempt, and the hub has read the objects since.
	current bool
}

// track stores the status of a node, and watches the kinds of its inventory. The caller holds c.mu.
func (c *cache) track(key objectKey, status *nodeStatus) {
	t := c.trackers[key]
	if t == nil {
		t = &tracker{key: key, status: &nodeStatus{}, removedJobs: map[objectKey]objectHealth{}}
		c.trackers[key] = t
	}
	before := t.status
	t.status = status
	if !reflect.DeepEqual(before.inventory, status.inventory) {
		t.apply = 0
	} else if before.chart == status.chart && before.source == status.source {
		return
	}
	c.unlink(t, before)
	c.link(t)
	c.stopUnusedKinds()
}

func (c *cache) untrack(key objectKey) {
	t := c.trackers[key]
	delete(c.trackers, key)
	c.unlink(t, t.status)
	c.stopUnusedKinds()
}

// judgedBy returns the objects whose changes concern a node.
func (n *nodeStatus) judgedBy() []objectKey {
	keys := []objectKey{n.source}
	if n.chart.name != "" {
		keys = append(keys, n.chart)
	}
	for _, part := range n.inventory {
		keys = append(keys, part.objects...)
	}
	return keys
}

func (c *cache) link(t *tracker) {
	for _, key := range t.status.judgedBy() {
		c.dependents[key] = append(c.dependents[key], t)
	}
	for _, part := range t.status.inventory {
		if c.kinds[part.kind] == nil && len(c.kinds) < maxKinds {
			c.startKind(part.kind)
		}
		if k := c.kinds[part.kind]; k != nil {
			k.users.Insert(t)
		}
	}
	if k := c.kinds[t.status.source.kind]; k != nil {
		// The kind of the source may have been installed since the last look.
		k.retry.Send()
	}
}

func (c *cache) unlink(t *tracker, status *nodeStatus) {
	for _, key := range status.judgedBy() {
		c.dependents[key] = slices.DeleteFunc(c.dependents[key], func(other *tracker) bool { return other == t })
		if len(c.dependents[key]) == 0 {
			delete(c.dependents, key)
		}
	}
	for _, part := range status.inventory {
		if k := c.kinds[part.kind]; k != nil {
			k.users.Delete(t)
		}
	}
}

func (c *cache) stopUnusedKinds() {
	for kind, k := range c.kinds {
		if k.users.Len() == 0 && !isAlwaysWatched(kind) {
			k.stop()
			delete(c.kinds, kind)
		}
	}
}

// judge works out a node's verdict. It runs for each event, so that a break between two Snapshots is recorded.
// The caller holds c.mu.
func (c *cache) judge(t *tracker) {
	now, before := time.Now(), t.verdict
	status := c.resolve(t)
	t.followAttempt(&status)
	if !t.applying && t.apply == 0 {
		t.appliedAt = now
		c.requestCatchUp(t)
	}
	objects := c.judgeInventory(t, now)

	v := nodeVerdict{Node: status.Node, source: status.source, lacksArtifact: status.lacksArtifact, current: !t.applying && objects.unread == ""}
	v.Source = status.source.snapshotName()
	v.Unreadable = cmp.Or(status.Unreadable, objects.unreadable)
	switch {
	case status.Failure != "":
		v.LacksArtifact = t.status.lacksArtifact || t.status.awaitsFiles() || saysDownloadFailed(status.Failure)
	case t.applying:
		v.Unready = "Flux has not finished applying it"
	case objects.failure != "":
		v.Failure = objects.failure
	default:
		v.Unready = cmp.Or(objects.unready, objects.unread)
	}
	watchedSince := latest(c.kinds[t.key.kind].watchedSince, objects.watchedSince)
	v.KnownSince = status.history.knownSince(watchedSince)
	if watchedSince.Equal(t.watchedSince) && !before.KnownSince.IsZero() {
		// What the history has proved once stays proved, whatever Flux adds to the history later.
		v.KnownSince = earliest(v.KnownSince, before.KnownSince)
	}
	t.watchedSince = watchedSince

	broken := v.Failure != "" || t.wasHealthy && cmp.Or(objects.failure, objects.unready) != ""
	// The clock of the cluster may be ahead of the hub's.
	v.BrokeAt = latest(before.BrokeAt, earliest(status.history.failedAt, now))
	if broken != t.broken {
		v.BrokeAt = now
	}
	t.broken = broken
	t.wasHealthy = t.wasHealthy || v.Failure == "" && v.Unready == ""
	t.verdict = v
	c.dirty = c.dirty || !reflect.DeepEqual(before, v)
}

// resolve returns a node's status together with what its source and its HelmChart add to it.
func (c *cache) resolve(t *tracker) nodeStatus {
	status := *t.status
	if status.chart.name != "" {
		var chart *helmChart
		if r := c.lookUp(status.chart); r != nil {
			chart = r.chart
		}
		status = status.withChart(chart)
		if status.source.kind != helmRepositoryKind {
			status.Unreadable = cmp.Or(status.Unreadable, c.forbidden(status.chart))
		}
	}
	if status.source.kind != helmRepositoryKind {
		status.Unreadable = cmp.Or(status.Unreadable, c.forbidden(status.source))
	}
	// A HelmRelease only waits while its source has failed, and so does a Kustomization whose source has no artifact.
	waitsForSource := status.lacksArtifact || t.key.kind == helmReleaseKind && status.unapplied && status.Failure == ""
	if r := c.lookUp(status.source); waitsForSource && r != nil && r.source != nil && r.source.Failure != "" {
		status.Failure, status.lacksArtifact = cmp.Or(status.Failure, status.source.String()+": "+r.source.Failure), false
	}
	return status
}

// forbidden says why the hub may not read an object of one of the kinds that are always watched, or returns "".
func (c *cache) forbidden(key objectKey) string {
	if k := c.kinds[key.kind]; k != nil && apierrors.IsForbidden(k.err) {
		return "the hub may not read " + key.String() + ": " + explain(k.err)
	}
	return ""
}

// followAttempt notes the start and the end of each attempt, and completes the status with what Flux has said before.
func (t *tracker) followAttempt(status *nodeStatus) {
	before := t.verdict
	status.Attempted = cmp.Or(status.Attempted, before.Attempted)
	if !status.succeeded && t.key.kind == helmReleaseKind {
		// A HelmRelease does not say which commit it has last applied.
		status.Applied = cmp.Or(before.Applied, status.Applied)
	}
	seenBefore := before.Name != ""
	if !seenBefore || status.Attempted != before.Attempted || status.generation != t.generation {
		t.applying, t.apply, t.fluxFailure, t.wasHealthy, t.broken = seenBefore, 0, "", false, false
		t.stalledSince = time.Time{}
		clear(t.removedJobs)
	} else if t.key.kind == helmReleaseKind && !t.applying {
		// A HelmRelease that has succeeded with this attempt is only being reconciled again, or waits for its next chart.
		status.unapplied = false
	}
	if status.digest != t.digest {
		t.apply = 0
	}
	t.generation, t.digest = status.generation, status.digest
	t.applying = status.unapplied || t.applying && !status.succeeded

	switch {
	case status.succeeded:
		t.fluxFailure = ""
	case status.Failure == "":
		status.Failure = t.fluxFailure
	case !status.lacksArtifact && status.Failure == t.status.Failure:
		t.fluxFailure = status.Failure
	}
}
