package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMustSuspend(t *testing.T) {
	for name, c := range map[string]struct {
		live                          string
		marker                        platformMarker
		declared, sourceChanges, want bool
	}{
		"a declared layer keeps running":                   {declared: true},
		"a layer stops before its source changes":          {declared: true, sourceChanges: true, want: true},
		"an undeclared layer stops following its source":   {want: true},
		"a person's suspension is not marked as the hub's": {live: "spec: {suspend: true}"},
		"a layer in removal runs, so that Flux prunes it":  {marker: platformMarker{Removing: &layerRemoval{Layer: "a"}}},
		"a terminating layer runs too":                     {live: `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, mustSuspend(onCluster(t, "a "+c.live)["a"], &c.marker, c.declared, c.sourceChanges))
		})
	}
}

func TestRetryToken(t *testing.T) {
	layer := declare(t, "network", "dns dependsOn: [network]").layers[1]
	failed := "dns status: {" + readyIs("False", "BuildFailed") + "}"
	readySince := func(day string) string {
		return `network status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-` + day + `T00:00:00Z"}]}`
	}
	newRevision := fetched
	newRevision.revision = "r3"
	first := retryToken(layer, onCluster(t, failed, readySince("01")), fetched, "")
	require.NotEmpty(t, first)

	for name, c := range map[string]struct {
		dns, network, request string
		source                sourceHealth
		wantRetry             bool
	}{
		"not again while nothing changes":              {dns: failed, network: readySince("01"), source: fetched},
		"again once the dependency has recovered":      {dns: failed, network: readySince("02"), source: fetched, wantRetry: true},
		"again on a request":                           {dns: failed, network: readySince("01"), source: fetched, request: "now", wantRetry: true},
		"again for a new revision":                     {dns: failed, network: readySince("01"), source: newRevision, wantRetry: true},
		"not while the dependency is not Ready":        {dns: failed, network: "network", source: fetched},
		"not while the source is not Ready":            {dns: failed, network: readySince("02")},
		"not while Flux is still working on the layer": {dns: "dns", network: readySince("02"), source: fetched},
	} {
		t.Run(name, func(t *testing.T) {
			token := retryToken(layer, onCluster(t, c.dns, c.network), c.source, c.request)
			require.Equal(t, c.wantRetry, token != "" && token != first)
		})
	}
}
