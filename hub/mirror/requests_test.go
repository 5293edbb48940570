package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestWhenARequestIsDue(t *testing.T) {
	for why, c := range map[string]struct {
		created time.Time
		delay   time.Duration
		want    time.Time
	}{
		"without a delay, it waits for the watch's lag":   {created: at(100), want: at(100.5)},
		"the delay counts from the creation, plus 1s":     {created: at(95), delay: 10 * time.Second, want: at(106)},
		"a delay that has passed is not waited for again": {created: at(50), delay: 10 * time.Second, want: at(100.5)},
		"a clock that is ahead does not add to the delay": {created: at(500), delay: 10 * time.Second, want: at(110)},
	} {
		require.Equal(t, c.want, newTrackedRequest(RequestSpec{Created: c.created, Delay: c.delay}, epoch, at(100)).due, why)
	}
}

// In every case the request is due at second 10, so its grace ends at second 13.
func TestDecideRequest(t *testing.T) {
	var (
		alices    = &commitWindow{changeOrigin: alice}
		bobs      = &commitWindow{changeOrigin: bob}
		shared    = &commitWindow{}
		unknowns  = &commitWindow{changeOrigin: unresolved}
		listed    = &commitWindow{changeOrigin: changeOrigin{listed: true}}
		mismatch  = v1alpha1.WindowMismatchReason
		noWindow  = v1alpha1.NoWindowInGraceReason
		anonymous = func(r *trackedRequest) { r.Username = "" }
		unchecked = func(r *trackedRequest) { r.stage = stageUnchecked }
	)
	for why, c := range map[string]struct {
		edit         func(*trackedRequest)
		open         []*commitWindow
		unattributed time.Time
		now          float64

		closes  *commitWindow
		reason  string
		recheck time.Time
	}{
		"it waits for its delay":                       {open: []*commitWindow{alices}, now: 9, recheck: at(10)},
		"it closes the requester's window":             {open: []*commitWindow{bobs, alices}, now: 10, closes: alices},
		"without attribution it closes the one window": {edit: anonymous, open: []*commitWindow{shared}, now: 10, closes: shared},
		"it waits for a window during the grace":       {open: []*commitWindow{bobs}, now: 12, recheck: at(13)},
		"no window has opened":                         {now: 13, reason: noWindow},
		"only another author has a window":             {open: []*commitWindow{bobs}, now: 13, reason: mismatch},
		"an unknown requester is no unknown author":    {edit: anonymous, open: []*commitWindow{unknowns}, now: 13, reason: mismatch},
		"listed states are nobody's":                   {open: []*commitWindow{listed}, now: 13, reason: mismatch},
		"the history has not been searched":            {edit: unchecked, open: []*commitWindow{alices}, now: 99},
		"an earlier change may be the requester's":     {open: []*commitWindow{alices}, unattributed: at(9), now: 11},
		"a later change does not hold the window":      {open: []*commitWindow{alices}, unattributed: at(10.5), now: 11, closes: alices},
		"a change in the grace may open the window":    {unattributed: at(12), now: 14},
		"a change after the grace is too late":         {unattributed: at(13.5), now: 14, reason: noWindow},
	} {
		t.Run(why, func(t *testing.T) {
			r := &trackedRequest{RequestSpec: RequestSpec{Username: "alice"}, stage: stageWaiting, due: at(10)}
			if c.edit != nil {
				c.edit(r)
			}
			step := decideRequest(r, c.open, c.unattributed, at(c.now))
			require.Same(t, c.closes, step.window)
			require.Equal(t, c.reason, step.outcome.Reason)
			require.Equal(t, c.recheck, step.recheckAt)
		})
	}
}

func TestWhatAPushMeansForARequest(t *testing.T) {
	request := &trackedRequest{}
	change := changeOf(spoke.Update, "a", "x")
	change.lastEvent = 1
	refused := folder.EditPlan{Refused: []folder.Refusal{{Cause: problem.New(v1alpha1.ObjectsRefusedReason, "no")}}}
	for why, c := range map[string]struct {
		commits   map[*trackedRequest]git.ID
		postponed map[manifest.Identity]uint64
		outcome   folder.EditPlan
		want      string
	}{
		"a commit counts, even beside a refusal": {
			commits: map[*trackedRequest]git.ID{request: {1}}, outcome: refused, want: v1alpha1.CommittedReason,
		},
		"a postponed change keeps it waiting": {postponed: map[manifest.Identity]uint64{change.Identity(): 1}},
		"every change was refused":            {outcome: refused, want: v1alpha1.FinalizeFailedReason},
		"the change needs a conversion":       {outcome: folder.EditPlan{ConversionRequests: []folder.ConversionRequest{{}}}, want: v1alpha1.FinalizeFailedReason},
		"no file has changed":                 {want: v1alpha1.AlreadyPresentReason},
	} {
		plan := pushPlan{
			planInput:      planInput{lastEvent: 1, windows: []closedWindow{{changes: []queuedChange{change}, request: request}}},
			windowOutcomes: []folder.EditPlan{c.outcome},
			requestCommits: c.commits,
			postponed:      c.postponed,
		}
		require.Equal(t, c.want, plan.requestOutcome(0).Reason, why)
	}
}
