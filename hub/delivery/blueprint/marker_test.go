package blueprint

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

func TestAStoredMarkerIsWrittenBackUnchanged(t *testing.T) {
	const stored = `{"version":1,"uid":"u",` +
		`"applied":[{"name":"s","url":"https://a","ref":{"tag":"1"},"crds":["crds"]}],"target":[{"name":"s","url":"oci://b"}],` +
		`"approved":["Kustomization/infra/old"],"secrets":{"Secret/infra/db":"rolling"},"key":"k","former":[{"length":7,"digest":"d"}],` +
		`"departing":[{"kind":"Service","namespace":"web","name":"lb","version":"v1"}],"needed":{"apps":["old"]},` +
		`"deletedAt":"abc","hooksDone":true,"removing":{"layer":"old","since":"2026-01-02T03:04:05Z",` +
		`"objects":[{"group":"apps","kind":"Deployment","namespace":"web","name":"a","version":"v1"}]}}`
	marker, ok := parseMarker(stored)
	require.True(t, ok)
	require.Equal(t, restartPending, marker.Secrets["Secret/infra/db"])
	written, err := json.Marshal(marker)
	require.NoError(t, err)
	require.JSONEq(t, stored, string(written))
}

func TestAMarkerThatCannotBeUnderstoodIsRefused(t *testing.T) {
	for name, text := range map[string]string{
		"from a later Tideway": `{"version": 2}`,
		"without a version":    `{}`,
		"cut off":              `{`,
		"empty":                ``,
		"with a wrong type":    `{"version": 1, "applied": "s"}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, ok := parseMarker(text)
			require.False(t, ok)
		})
	}
}

func TestWrittenByOther(t *testing.T) {
	for name, c := range map[string]struct {
		stored, own types.UID
		want        bool
	}{
		"the same Blueprint":                     {stored: "a", own: "a"},
		"an earlier Blueprint of the same name":  {stored: "a", own: "b", want: true},
		"a new marker has no writer":             {own: "b"},
		"a dry run without a UID cannot compare": {stored: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			marker := &platformMarker{UID: c.stored}
			require.Equal(t, c.want, marker.writtenByOther(c.own))
		})
	}
}
