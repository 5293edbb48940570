package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhenAPinIsFromAnEarlierRef(t *testing.T) {
	earlier := earlierPin{Commit: "old", Followed: "v1"}
	for why, c := range map[string]struct {
		pin      foreignPin
		followed string
		want     bool
	}{
		"no pin":                                  {followed: "v2"},
		"the Wavefront has not moved its pin":     {pin: foreignPin{commit: "old", byWavefront: true, pinnedRef: "v1"}, followed: "v2", want: true},
		"both refs have the same commit":          {pin: foreignPin{commit: "old", byWavefront: true, pinnedRef: "v2"}, followed: "v2"},
		"a pin without the annotation":            {pin: foreignPin{commit: "old", byWavefront: true}, followed: "v2", want: true},
		"the Blueprint is back at the pin's ref":  {pin: foreignPin{commit: "old", byWavefront: true}, followed: "v1"},
		"a person has moved the pin":              {pin: foreignPin{commit: "new", pinnedRef: "v1"}, followed: "v2"},
		"a person has undone the Wavefront's pin": {pin: foreignPin{commit: "old", pinnedRef: "v2"}, followed: "v2", want: true},
	} {
		require.Equal(t, c.want, c.pin.isOutdated(c.followed, earlier), why)
	}
}

func TestALayerIsHeldWhileThePinnedCommitLacksItsFiles(t *testing.T) {
	const missing = `conditions: [{type: Ready, observedGeneration: 1, status: "False", reason: ArtifactFailed,
		message: "kustomization path not found: no such file or directory"}]`
	live := onCluster(t, "fresh", "missing status: {"+missing+"}", "lost status: {observedGeneration: 1, "+missing+"}",
		"broken status: {"+readyIs("False", "BuildFailed")+"}", "held spec: {suspend: true}")
	tried, failed := layerTrial{Inputs: "now"}, layerTrial{Inputs: "now", FilesMissing: true}
	failedEarlier := layerTrial{Inputs: "earlier", FilesMissing: true}
	for why, c := range map[string]struct {
		layer         string
		trial, want   layerTrial
		changed, hold bool
	}{
		"a new layer is tried":                       {layer: "absent", changed: true, want: tried},
		"a layer that stays as it is has no trial":   {layer: "fresh"},
		"the files are missing":                      {layer: "missing", trial: tried, want: failed, hold: true},
		"a failure may be from an earlier commit":    {layer: "missing", trial: layerTrial{Inputs: "earlier"}, want: failedEarlier, hold: true},
		"nothing has changed since":                  {layer: "held", trial: failed, changed: true, want: failed, hold: true},
		"the pin has moved":                          {layer: "held", trial: failedEarlier, changed: true, want: tried},
		"a commit that drops a layer's files is bad": {layer: "lost", trial: tried, want: tried},
		"any other failure stays one":                {layer: "broken", trial: tried, want: tried},
	} {
		trial, hold := nextTrial(c.trial, "now", live[c.layer].Kustomization, c.changed)
		require.Equal(t, c.want, trial, why)
		require.Equal(t, c.hold, hold, why)
	}
}
