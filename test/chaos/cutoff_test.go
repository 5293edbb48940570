//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

// longerThanALease is the length of a cut-off after which the hub has certainly stopped pushing.
const longerThanALease = 14 * time.Second

// cutOffHub keeps the hub from reaching its own API server, in half of the runs for longer than a lease lasts. The workload still
// reaches that server, so rules and policies may change meanwhile.
func (r *chaosRun) cutOffHub(s *spokeState) func() {
	length, reset := pick(r, 0, longerThanALease), pick(r, true, false)
	if alone := pick(r, true, false); alone || len(r.active) == 0 {
		r.cutOffHubAlone(s, length, reset)
		return nothing
	}
	return r.startCutOff(s, length, reset, nothing)
}

// cutOffHubAlone runs a whole cut-off as the only fault, so that the hub has no excuse for a lost state. It ends the other
// faults first, and lets no fault begin before the hub has pushed what it held.
func (r *chaosRun) cutOffHubAlone(s *spokeState, length time.Duration, reset bool) {
	r.endFaults(math.MaxInt)
	// A target may be Ready although an earlier fault has broken a watch. Once these writes are in Git, their watches work.
	for _, spoke := range r.spokes {
		r.write(objectRef{spoke, roles, open, "object-0"}, "")
		r.write(objectRef{spoke, serviceAccounts, open, "object-0"}, "")
	}
	r.watched = r.waitForHub() == nil
	r.logEvent("the cut-off begins, and the hub has caught up: %t", r.watched)

	heal := r.startCutOff(s, length, reset, func() {
		if length == longerThanALease {
			// The hub sees this write before it learns of the policy, and still must not push it.
			r.tighten(s)
			r.serial++
			r.writeValue(objectRef{s, configMaps, closing, "object-0"}, fmt.Sprint(check.Denied, "value-", r.serial))
		}
	})
	for range 15 {
		r.takeStep()
	}
	heal()
	r.watched = false
	r.logEvent("the cut-off has ended")
	r.logEvent("the hub has caught up: %t", r.waitForHub() == nil)
}

// startCutOff stalls the hub's connections to its API server. The returned function waits until that has lasted for length,
// writes short-lived states, calls last, and ends the cut-off. If reset is true, the connections do not survive.
func (r *chaosRun) startCutOff(s *spokeState, length time.Duration, reset bool, last func()) (heal func()) {
	// A hub that is still starting has seen nothing, and may exit.
	if page, _ := fleet.Fetch(r.ctx, r.hub().MetricsURL); fleet.SumMetric(page, "tideway_leading") > 0 {
		r.cutOff = append(r.cutOff, r.hub())
	}
	release, over := r.hubProxy.stall(), time.After(length)
	return func() {
		<-over
		last()
		r.createAndDelete(s)
		r.editRole(s)
		if reset {
			r.hubProxy.drop()
		}
		release()
	}
}

// doomHub returns the current hub, and notes that a fault may end it.
func (r *chaosRun) doomHub() *fleet.Operator {
	r.doomed = append(r.doomed, r.hub())
	return r.hub()
}

// checkCutOffHubs returns an error if a leader that was cut off has exited, although no fault has killed or replaced it.
func (r *chaosRun) checkCutOffHubs() error {
	if slices.ContainsFunc(r.cutOff, func(hub *fleet.Operator) bool { return hub.Ended() && !slices.Contains(r.doomed, hub) }) {
		return errors.New("a hub that was cut off from its API server has exited")
	}
	return nil
}
