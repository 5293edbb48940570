package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tideway.dev/tideway/hub/repo/folder"
)

func TestClaimFolder(t *testing.T) {
	toNew := folder.Handover{To: "new", At: at(10).Format(time.RFC3339)}
	for name, tc := range map[string]struct {
		owner, cluster string
		handover, want folder.Handover
		acceptedAt     time.Time
		hasPushed      bool
		refused        bool
	}{
		"a new folder":                    {cluster: "new"},
		"the own folder":                  {owner: "old", cluster: "old"},
		"another cluster's":               {owner: "old", cluster: "new", hasPushed: true, refused: true},
		"an accepted cluster":             {owner: "old", cluster: "new", acceptedAt: at(10), want: toNew},
		"after the handover":              {owner: "old", handover: toNew, cluster: "new", want: toNew},
		"the replaced cluster":            {owner: "old", handover: toNew, cluster: "old", hasPushed: true, refused: true},
		"an acceptance from before":       {owner: "old", handover: toNew, cluster: "old", acceptedAt: at(5), refused: true},
		"a fingerprint that became a UID": {owner: "fingerprint-1", cluster: "new", hasPushed: true},
		"handed to a fingerprint":         {owner: "old", handover: folder.Handover{To: "fingerprint-1"}, cluster: "old", hasPushed: true, refused: true},
		"another hub's fingerprint":       {owner: "fingerprint-1", cluster: "new", refused: true},
	} {
		var config Config
		config.ClusterID, config.AcceptedAt, config.HasPushed = tc.cluster, tc.acceptedAt, tc.hasPushed
		handover, err := claimFolder(folder.Marker{MarkerOwner: folder.MarkerOwner{ClusterID: tc.owner}, Handover: tc.handover}, &config)
		assert.Equal(t, tc.refused, err != nil, name)
		assert.Equal(t, tc.want, handover, name)
	}
}
