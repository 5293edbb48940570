package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

func TestWhenAResyncLiftsAHold(t *testing.T) {
	for why, c := range map[string]struct {
		plan pushPlan
		want bool
	}{
		"the deletes are still held":       {pushPlan{pendingPrune: folder.PendingPrune{Token: "token"}}, true},
		"the cluster could not be read":    {pushPlan{findings: folder.ResyncPlan{Incomplete: true}}, true},
		"the objects have come back":       {pushPlan{}, false},
		"the approved deletes were pushed": {pushPlan{findings: folder.ResyncPlan{Incomplete: true, InferredDeletes: []folder.Change{{}}}}, false},
	} {
		remote := newRemoteState(true)
		c.plan.resync = &resyncInput{}
		remote.recordResync(&c.plan, func(*folder.LiveObject) bool { return true })
		require.Equal(t, c.want, remote.wasHeld, why)
	}
}

func TestWhichRefusalsOutlastAResync(t *testing.T) {
	for why, c := range map[string]struct {
		operation                   spoke.WatchOperation
		inferred, retried, unwanted bool
		kept                        bool
	}{
		"a seen delete that could not be retried": {operation: spoke.Delete, kept: true},
		"a seen delete that was retried":          {operation: spoke.Delete, retried: true},
		"a seen delete whose object is back":      {operation: spoke.Delete, unwanted: true},
		"an inferred delete is inferred again":    {operation: spoke.Delete, inferred: true},
		"an update is found again":                {operation: spoke.Update},
	} {
		change := changeOf(c.operation, "a", "x").Change
		if c.inferred {
			change.Object.UID = ""
		}
		remote := newRemoteState(false)
		remote.recordOutcome(folder.EditPlan{Refused: []folder.Refusal{{Change: change, Cause: problem.New(v1alpha1.ObjectsRefusedReason, "no")}}})

		plan := &pushPlan{planInput: planInput{resync: &resyncInput{}}}
		if c.retried {
			plan.resync.Deleted = []*folder.LiveObject{change.LiveObject}
		}
		remote.recordResync(plan, func(*folder.LiveObject) bool { return !c.unwanted })
		_, kept := remote.refused[change.Identity()]
		require.Equal(t, c.kept, kept, why)
	}
}
