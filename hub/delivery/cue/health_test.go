package cue

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichHealthCheckAndWhichFieldDecides(t *testing.T) {
	const checks = `package main
timoni: healthChecks: [
	{group: "example.com", #object: {...}, current: true},
	{
		group: "example.com", kind: "Database", #object: {...}
		inProgress: #object.status.busy, failed: #object.status.broken, current: #object.status.ready
	},
]`
	database := func(status string) string {
		return `{"apiVersion": "example.com/v1", "kind": "Database", "status": {` + status + `}}`
	}
	for why, c := range map[string]struct {
		object string
		want   HealthStatus
	}{
		"the group's check covers its other kinds":   {`{"apiVersion": "example.com/v1", "kind": "Cache"}`, Current},
		"the kind's check wins, even if undecided":   {database(``), InProgress},
		"a field that cannot be evaluated is false":  {database(`"ready": true`), Current},
		"failed is tried before current":             {database(`"ready": true, "broken": true`), Failed},
		"inProgress is tried before failed":          {database(`"busy": true, "broken": true`), InProgress},
		"an object without a check is never healthy": {`{"apiVersion": "v1", "kind": "Pod"}`, InProgress},
	} {
		r := request(with(checks), "")
		r.Live = []json.RawMessage{[]byte(c.object)}
		result := evaluate(r)
		require.Nil(t, result.Problem, why)
		require.Equal(t, []HealthStatus{c.want}, result.Health, why)
	}
}
