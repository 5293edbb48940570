package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/backoff"
)

const (
	// eventInterval is how often an event stream looks for changes. Changes within one interval share an event.
	eventInterval = 500 * time.Millisecond
	// heartbeat is the longest time between two events. The user's token and permissions are checked again for each event.
	heartbeat = 5 * time.Second

	// Each replica limits its open event streams.
	maxStreams        = 256
	maxStreamsPerUser = 32
)

// eventStreamCounts counts the open event streams, in total and for each user.
type eventStreamCounts struct {
	mu     sync.Mutex
	total  int
	byUser map[string]int
}

// open counts a new stream, or returns false if the stream would exceed a limit.
func (s *eventStreamCounts) open(user string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total == maxStreams || s.byUser[user] == maxStreamsPerUser {
		return false
	}
	s.total++
	s.byUser[user]++
	return true
}

func (s *eventStreamCounts) close(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	s.byUser[user]--
	if s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
}

// fleetEvent tells one client what has changed since the previous event. The first event of a stream has every cluster.
type fleetEvent struct {
	Time    time.Time                 `json:"time"`
	Changed []overview.ClusterSummary `json:"changed"`
	Removed []string                  `json:"removed"`
	Totals  overview.Totals           `json:"totals"`
}

// sentVersions holds, by name, the version of each cluster that a client was last sent.
type sentVersions map[string]clusterVersion

// clusterVersion includes the reason of the cluster's finding, because a finding such as MirrorBehind
// can appear just because time has passed, with no new revision.
type clusterVersion struct{ revision, reason string }

// nextEvent returns the event that brings the client up to date with the fleet, and records the event as sent.
func (s sentVersions) nextEvent(fleet overview.FleetObjects) fleetEvent {
	clusters := fleet.Clusters()
	event := fleetEvent{Time: fleet.Now, Changed: []overview.ClusterSummary{}, Removed: []string{}, Totals: overview.Sum(clusters)}
	present := sets.New[string]()
	for _, c := range clusters {
		present.Insert(c.Name)
		current := clusterVersion{revision: c.Revision}
		if c.Finding != nil {
			current.reason = c.Finding.Reason
		}
		if s[c.Name] != current {
			event.Changed = append(event.Changed, c)
			s[c.Name] = current
		}
	}
	for name := range s {
		if !present.Has(name) {
			event.Removed = append(event.Removed, name)
			delete(s, name)
		}
	}
	return event
}

// serveEvents streams the changes to the user's clusters as server-sent events, until the client leaves or loses access.
//
// The heartbeat keeps a fixed schedule, and any other event is sent only if it has changes that this user may see.
// A tenant therefore cannot tell from the timing of events when other tenants' objects change.
func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) error {
	// The counter is always read before the view is built, so that a change in between is not missed.
	seenChanges := s.changes.Load()
	v, err := s.viewFor(r)
	if err != nil {
		return err
	}
	if err := newParams(r).validate(); err != nil {
		return err
	}
	opened := s.streams.open(v.user.Username)
	if !opened {
		return newAPIError(http.StatusTooManyRequests, "a replica serves %d streams, and %d for one user: close some",
			maxStreams, maxStreamsPerUser)
	}
	defer s.streams.close(v.user.Username)
	w.Header().Set("Content-Type", "text/event-stream")
	// Without this header, an nginx proxy would buffer the events.
	w.Header().Set("X-Accel-Buffering", "no")

	sent := sentVersions{}
	nextHeartbeat := time.Now()
	for {
		event := sent.nextEvent(v.FleetObjects)
		heartbeatDue := !time.Now().Before(nextHeartbeat)
		if heartbeatDue {
			nextHeartbeat = time.Now().Add(heartbeat)
		}
		if heartbeatDue || len(event.Changed) > 0 || len(event.Removed) > 0 {
			if err := sendEvent(w, "fleet", event); err != nil {
				// The client has gone, so there is nobody to tell.
				return nil
			}
		}
		s.waitForChange(r.Context(), seenChanges, nextHeartbeat)
		if r.Context().Err() != nil {
			return nil
		}
		seenChanges = s.changes.Load()
		v, err = s.viewFor(r)
		if err != nil {
			// The status line is already sent, so the error goes out as the last event.
			_ = sendEvent(w, "refused", toAPIError(r.Context(), err))
			return nil
		}
	}
}

// waitForChange returns once the count of changes differs from seen, the deadline has passed or ctx has ended.
// It sleeps before each look at the count, so that a busy fleet causes at most one event per eventInterval.
func (s *Server) waitForChange(ctx context.Context, seen uint64, deadline time.Time) {
	for time.Now().Before(deadline) {
		backoff.Sleep(ctx, eventInterval, nil)
		if ctx.Err() != nil || s.changes.Load() != seen {
			return
		}
	}
}

// sendEvent writes one server-sent event. It extends the write deadline, since a stream outlasts the server's WriteTimeout.
func sendEvent[T any](w http.ResponseWriter, event string, data T) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Now().Add(requestTimeout))
	if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, text); err != nil {
		return err
	}
	return connection.Flush()
}
