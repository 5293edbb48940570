package rollout

import (
	"fmt"
	"strings"
	"time"

	// The hub's image has no database of time zones.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"tideway.dev/tideway/api/v1alpha1"
)

// maxWindowSteps limits the search for the next opening. Windows that stay closed for more steps count as closed for good.
const maxWindowSteps = 2000

// windows say when the clusters of a wave may start to change.
type windows []window

type window struct {
	allows   bool
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
}

func parseWindows(specs []v1alpha1.Window) (parsed windows, _ error) {
	for _, spec := range specs {
		zone, err := time.LoadLocation(spec.TimeZone)
		if err != nil || zone == time.Local {
			return nil, fmt.Errorf("%q is not a time zone: use a name such as Europe/Berlin", spec.TimeZone)
		}
		// The parser would also accept a zone in the schedule, and intervals that have no fixed start.
		if strings.Contains(spec.Schedule, "=") || strings.HasPrefix(spec.Schedule, "@every") {
			return nil, fmt.Errorf("%q is not a cron schedule: use five fields, and put the zone into timeZone", spec.Schedule)
		}
		schedule, err := cron.ParseStandard(spec.Schedule)
		if err != nil {
			return nil, fmt.Errorf("%q is not a cron schedule (%w): use five fields, such as \"0 9 * * 1-4\"", spec.Schedule, err)
		}
		if schedule.Next(time.Unix(0, 0).In(zone)).IsZero() {
			return nil, fmt.Errorf("the schedule %q names a day that does not exist: correct it", spec.Schedule)
		}
		parsed = append(parsed, window{allows: spec.Kind == v1alpha1.WindowAllow, schedule: schedule, duration: spec.Duration.Duration(), zone: zone})
	}
	return parsed, nil
}

// next returns the first period of the window that ends after t. That period may have begun already.
func (w window) next(t time.Time) (start, end time.Time) {
	start = w.schedule.Next(t.Add(-w.duration).In(w.zone))
	return start, start.Add(w.duration)
}

// opensAt returns the first time from now on at which the windows allow a change, or the zero time if they never do.
func (all windows) opensAt(now time.Time) time.Time {
	t := now
	for range maxWindowSteps {
		later := all.closedUntil(t)
		if !later.After(t) {
			return t
		}
		t = later
	}
	return time.Time{}
}

// closedUntil returns t if a change is allowed at t. Otherwise it returns a later time before which none is allowed.
func (all windows) closedUntil(t time.Time) time.Time {
	var nextAllowed time.Time
	deniedUntil := t
	for _, w := range all {
		start, end := w.next(t)
		if w.allows {
			nextAllowed = earliest(nextAllowed, start)
		} else if !start.After(t) {
			deniedUntil = latest(deniedUntil, end)
		}
	}
	return latest(deniedUntil, nextAllowed)
}
