package admissionapi

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"
)

func reviewOf(request string) string {
	return `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "r", "userInfo": {"username": "alice"},
		"resource": {"resource": "configmaps"}, ` + request + `}}`
}

func TestReadKeepsOnlyRequestsThatCanChangeAnObject(t *testing.T) {
	const (
		before   = `{"metadata": {"name": "a", "uid": "u", "resourceVersion": "6"}, "data": {"key": "hunter1"}, "spec": {"replicas": 2}}`
		after    = `{"metadata": {"name": "a", "uid": "u", "resourceVersion": "6"}, "data": {"key": "hunter2"}}`
		deleting = `{"metadata": {"name": "a", "uid": "u", "deletionTimestamp": "2030-01-01T00:00:00Z"}}`
		update   = `"operation": "UPDATE", "oldObject": ` + before + `, "object": `
	)
	for why, c := range map[string]struct {
		request string
		kept    bool
	}{
		"a create under generateName":    {`"operation": "CREATE", "object": ` + after, true},
		"an update":                      {update + after, true},
		"a scale to zero":                {update + after + `, "subResource": "scale"`, true},
		"an item of a deletecollection":  {`"operation": "DELETE", "object": null, "oldObject": ` + before, true},
		"a dry run":                      {update + after + `, "dryRun": true`, false},
		"an update that changes nothing": {update + before, false},
		"a scale that changes nothing":   {update + before + `, "subResource": "scale"`, false},
		"a write to the status":          {update + after + `, "subResource": "status"`, false},
		"a create that stores nothing":   {`"operation": "CREATE", "object": {"metadata": {"name": "a"}}`, false},
		"a second delete":                {`"operation": "DELETE", "oldObject": ` + deleting, false},
	} {
		t.Run(why, func(t *testing.T) {
			id, batch, err := Read(strings.NewReader(reviewOf(c.request)))
			require.NoError(t, err)
			require.EqualValues(t, "r", id)
			require.Equal(t, c.kept, len(batch.Reviews) == 1 && batch.Reviews[0].Name == "a")
			require.False(t, batch.Lost)
			require.NotContains(t, fmt.Sprint(batch), "hunter")
		})
	}
}

func TestBadInputGetsAnErrorThatQuotesNothing(t *testing.T) {
	for body, want := range map[string]error{
		"hunter2":                          errMalformed,
		`{"kind": "AdmissionReview"}`:      errMalformed,
		reviewOf(`"object": ["hunter2"]`):  errMalformed,
		strings.Repeat(" ", MaxReview+100): ErrTooLarge,
	} {
		_, _, err := Read(strings.NewReader(body))
		require.Equal(t, want, err)
	}
	for count, fits := range map[int]bool{MaxBatch: true, MaxBatch + 1: false} {
		_, err := ReadBatch(strings.NewReader(`{"reviews": [{}` + strings.Repeat(", {}", count-1) + `]}`))
		require.Equal(t, fits, err == nil, count)
	}
}

func digestOfJSON(t *testing.T, text string) Digest {
	t.Helper()
	var object fields
	require.NoError(t, json.Unmarshal([]byte(text), &object))
	return DigestOf(object)
}

func TestADigestIgnoresOnlyWhatStorageChanges(t *testing.T) {
	base := digestOfJSON(t, `{"metadata": {"resourceVersion": "1"}, "rules": null, "data": {"a": "1", "b": 2}}`)
	for text, same := range map[string]bool{
		`{"data": {"b": 2, "a": "1"}, "rules": [], "metadata": {"resourceVersion": "2", "labels": {}}}`: true,
		`{"data": {"a": 1, "b": 2}}`:            false,
		`{"data": {"a": "1", "b": 2, "c": ""}}`: false,
		`{"data": {"a": "1", "b": 2}, "metadata": {"managedFields": [{"manager": "helm"}]}}`: false,
	} {
		require.Equal(t, same, base == digestOfJSON(t, text), text)
	}
	custom := `{"spec": {"size": 4}, "metadata": {"managedFields": [{"subresource": "scale", "fieldsV1": {"f:spec": {"f:size": {}}}}]}}`
	require.Equal(t, "4", digestOfJSON(t, custom).Replicas)
}

func TestTheAgentsChartHasTheSameTypes(t *testing.T) {
	skipped, err := os.ReadFile("../../charts/tideway-agent/files/skipped-types.txt")
	require.NoError(t, err)
	require.Equal(t, SkippedTypes, strings.Fields(string(skipped)))
	template, err := os.ReadFile("../../charts/tideway-agent/templates/_authors.tpl")
	require.NoError(t, err)
	withoutScale := strings.Replace(string(template), ` "replicationcontrollers/scale"`, "", 1)
	require.Contains(t, withoutScale, `list "`+strings.Join(CoreResources, `" "`)+`" }}`)
}
