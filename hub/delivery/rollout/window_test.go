package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func TestWhenWindowsOpen(t *testing.T) {
	officeHours := v1alpha1.Window{Kind: v1alpha1.WindowAllow, Schedule: "0 9 * * 1-4", Duration: "8h", TimeZone: "Europe/Berlin"}
	holidays := v1alpha1.Window{Kind: v1alpha1.WindowDeny, Schedule: "0 0 20 12 *", Duration: "336h"}
	always := v1alpha1.Window{Kind: v1alpha1.WindowDeny, Schedule: "* * * * *", Duration: "2m"}
	for why, c := range map[string]struct {
		windows   []v1alpha1.Window
		now, want string
	}{
		"without windows, at once":        {nil, "2026-03-02T03:00:00Z", "2026-03-02T03:00:00Z"},
		"from the first second":           {[]v1alpha1.Window{officeHours}, "2026-03-02T08:00:00Z", "2026-03-02T08:00:00Z"},
		"not in the second after the end": {[]v1alpha1.Window{officeHours}, "2026-03-02T16:00:00Z", "2026-03-03T08:00:00Z"},
		"across the change of the clocks": {[]v1alpha1.Window{officeHours}, "2026-03-27T12:00:00Z", "2026-03-30T07:00:00Z"},
		"outside a Deny window":           {[]v1alpha1.Window{holidays}, "2026-12-19T23:59:59Z", "2026-12-19T23:59:59Z"},
		"at the end of a Deny window":     {[]v1alpha1.Window{holidays}, "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		"a Deny window wins":              {[]v1alpha1.Window{officeHours, holidays}, "2026-12-21T10:00:00Z", "2027-01-04T08:00:00Z"},
		"never":                           {[]v1alpha1.Window{always}, "2026-12-21T10:00:00Z", "0001-01-01T00:00:00Z"},
	} {
		t.Run(why, func(t *testing.T) {
			parsed, err := parseWindows(c.windows)
			require.NoError(t, err)
			now, err := time.Parse(time.RFC3339, c.now)
			require.NoError(t, err)
			require.Equal(t, c.want, parsed.opensAt(now).UTC().Format(time.RFC3339))
		})
	}
}

func TestAWindowThatDoesNotParseIsRefused(t *testing.T) {
	for _, window := range []v1alpha1.Window{
		{Schedule: "9 * * *"},
		{Schedule: "0 0 9 * * *"},
		{Schedule: "0 25 * * *"},
		{Schedule: "0 0 30 2 *"},
		{Schedule: "@every 1h"},
		{Schedule: "TZ=UTC"},
		{Schedule: "0 9 * * *", TimeZone: "Mars/Olympus"},
		{Schedule: "0 9 * * *", TimeZone: "Local"},
	} {
		_, err := ParseWaves([]v1alpha1.Wave{{Windows: []v1alpha1.Window{window}}})
		require.Error(t, err, window)
		require.Equal(t, v1alpha1.InvalidWindowReason, problem.From(err, "").Reason)
	}
}
