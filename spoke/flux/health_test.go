package flux

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheHealthOfAnObject(t *testing.T) {
	const newSpec = "metadata: {generation: 2}, "
	for why, c := range map[string]struct {
		kind   schema.GroupKind
		object string
		want   verdict
	}{
		"a Job that has only started":        {jobKind, `status: {startTime: "2030-01-01T00:00:00Z", active: 1}`, unready},
		"a suspended Job":                    {jobKind, "spec: {suspend: true}", healthy},
		"a Pod that has ended with an error": {podKind, "status: {phase: Failed}", failed},
		"a Pod with a malformed status":      {podKind, "status: {phase: Running, containerStatuses: [1]}", unready},
		"an APIService that does not answer": {apiServiceKind, `status: {conditions: [{type: Available, status: "False"}]}`, unready},
		"OnDelete without ready Pods":        {statefulKind, "spec: {replicas: 1, updateStrategy: {type: OnDelete}}", unready},
		"Ready for an earlier spec":          {widgetKind, newSpec + `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, unready},
		"a generation that is a string":      {widgetKind, newSpec + `status: {observedGeneration: "2"}`, healthy},
		"a source in its periodic reconcile": {
			ociRepositoryKind, `status: {conditions: [{type: Reconciling, status: "True"}, {type: Ready, status: "True"}]}`, healthy,
		},
		"a source that Flux has not seen": {ociRepositoryKind, newSpec, unready},
		"a stalled source": {
			ociRepositoryKind, `status: {conditions: [{type: Stalled, status: "True"}, {type: Ready, status: "False"}]}`, failed,
		},
		"a HelmRepository without a status": {helmRepositoryKind, newSpec + "spec: {type: oci}", healthy},
	} {
		require.Equal(t, c.want, assess(parseAs(t, c.kind, "{"+c.object+"}")).verdict, why)
	}
}
