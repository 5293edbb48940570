package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/backoff"
)

const (
	// Changes are gathered for this long.
	eventInterval = 500 * time.Millisecond
	// An event comes at least this often. Each checks the reader's token and rights again.
	heartbeat = 5 * time.Second

	maxStreams, maxStreamsPerUser = 256, 32
)

// eventStreamCounts counts the open ones.
type eventStreamCounts struct {
	mu     sync.Mutex
	total  int
	byUser map[string]int
}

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

// fleetEvent is what has changed for one reader since the last. The first has every cluster.
type fleetEvent struct {
	Time    time.Time          `json:"time"`
	Changed []overview.Cluster `json:"changed"`
	Removed []string           `json:"removed"`
	Totals  overview.Totals    `json:"totals"`
}

// sentVersions is the version of each cluster that a reader has.
type sentVersions map[string]clusterVersion

// A finding can come with time alone.
type clusterVersion struct{ revision, reason string }

func (s sentVersions) catchUp(v *userView) fleetEvent {
	clusters := v.Clusters()
	u, present := fleetEvent{Time: v.Now, Changed: []overview.Cluster{}, Removed: []string{}, Totals: overview.Sum(clusters)}, map[string]bool{}
	for _, c := range clusters {
		now := clusterVersion{revision: c.Revision}
		present[c.Name] = true
		if c.Finding != nil {
			now.reason = c.Finding.Reason
		}
		if s[c.Name] != now {
			u.Changed, s[c.Name] = append(u.Changed, c), now
		}
	}
	for name := range s {
		if !present[name] {
			u.Removed = append(u.Removed, name)
			delete(s, name)
		}
	}
	return u
}

func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) error {
	changes := s.changes.Load()
	v, err := s.viewFor(r)
	if err != nil {
		return err
	} else if err := newParams(r).validate(); err != nil {
		return err
	} else if !s.streams.open(v.user.Username) {
		return newAPIError(http.StatusTooManyRequests, "a replica serves %d streams, and %d for one user: close some", maxStreams, maxStreamsPerUser)
	}
	defer s.streams.close(v.user.Username)
	w.Header().Set("Content-Type", "text/event-stream")
	// nginx would hold the events back.
	w.Header().Set("X-Accel-Buffering", "no")

	// The beat is fixed, and nothing else is sent unless it has news, so that a tenant cannot time the changes of others.
	has, beat := sentVersions{}, time.Now()
	for {
		u, due := has.catchUp(v), !time.Now().Before(beat)
		if due {
			beat = time.Now().Add(heartbeat)
		}
		if (due || len(u.Changed)+len(u.Removed) > 0) && sendEvent(w, "fleet", u) != nil {
			return nil
		}
		for seen := changes; changes == seen && time.Now().Before(beat); changes = s.changes.Load() {
			if !backoff.Sleep(r.Context(), eventInterval, nil) {
				return nil
			}
		}
		v, err = s.viewFor(r)
		if err != nil {
			_ = sendEvent(w, "refused", toAPIError(r.Context(), err))
			return nil
		}
	}
}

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
