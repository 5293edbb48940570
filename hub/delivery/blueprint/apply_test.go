package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func TestWhatIsReportedWhenSecretsAndLayersAreBothUnfinished(t *testing.T) {
	var (
		missing      = problem.New(v1alpha1.SecretNotFoundReason, "missing")
		forbidden    = apierrors.NewForbidden(schema.GroupResource{}, "db", nil)
		failed       = problem.New(v1alpha1.LayerFailedReason, "failed")
		forNamespace = waitingFor("namespace")
		forLayer     = waitingFor("layer")
	)
	type report struct {
		result stepResult
		err    error
	}
	for name, c := range map[string]struct {
		outcome           applyOutcome
		install, teardown report
	}{
		"all is done": {},
		"a missing namespace holds up only an install": {
			outcome: applyOutcome{secrets: forNamespace}, install: report{result: forNamespace},
		},
		"a missing Secret fails only an install": {
			outcome: applyOutcome{secretsErr: missing, layers: forLayer}, install: report{err: missing}, teardown: report{result: forLayer},
		},
		"a layer may yet create the namespace": {
			outcome: applyOutcome{secrets: forNamespace, layers: forLayer}, install: report{result: forLayer}, teardown: report{result: forLayer},
		},
		"a failed layer may be why the namespace is missing": {
			outcome: applyOutcome{secrets: forNamespace, layersErr: failed}, install: report{err: failed}, teardown: report{err: failed},
		},
		"a layer may yet grant the rights": {
			outcome: applyOutcome{secretsErr: forbidden, layers: forLayer}, install: report{result: forLayer}, teardown: report{result: forLayer},
		},
		"Ready layers have not granted the rights": {outcome: applyOutcome{secretsErr: forbidden}, install: report{err: forbidden}},
		"a missing Secret may be why a layer has failed": {
			outcome: applyOutcome{secretsErr: missing, layersErr: failed},
			install: report{err: missing}, teardown: report{err: problem.New(v1alpha1.LayerFailedReason, "failed; missing")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := c.outcome.forInstall()
			install := report{result, err}
			require.Equal(t, c.install, install)
			result, err = c.outcome.forTeardown()
			teardown := report{result, err}
			require.Equal(t, c.teardown, teardown)
		})
	}
}
