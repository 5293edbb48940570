package checks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
)

func TestOnlySamplesOtherThanZeroPass(t *testing.T) {
	vector := func(values ...string) string {
		var samples []string
		for _, value := range values {
			samples = append(samples, fmt.Sprintf(`{"metric": {"job": "private"}, "value": [1, %q]}`, value))
		}
		return `{"status": "success", "data": {"resultType": "vector", "result": [` + strings.Join(samples, ",") + `]}}`
	}
	for why, c := range map[string]struct {
		status int
		answer string
		// want is a part of the failure, or empty if the check passes.
		want string
	}{
		"all samples are set":  {200, vector("1", "-0.5"), ""},
		"a scalar":             {200, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}`, ""},
		"one sample is zero":   {200, vector("1", "0"), "zero"},
		"a division by zero":   {200, vector("NaN"), "not a number"},
		"no samples":           {200, vector(), "no data"},
		"a wrong query":        {400, `{"status": "error", "errorType": "bad_data", "error": "parse error"}`, "parse error"},
		"a refusal":            {403, "private", "status 403"},
		"a redirect":           {302, "private", "status 302"},
		"another service":      {200, "private", "as Prometheus does"},
		"an answer is endless": {200, strings.Repeat("private", maxAnswer), "larger than"},
	} {
		t.Run(why, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer open" || r.URL.Path != "/prefix/api/v1/query" {
					w.WriteHeader(http.StatusTeapot)
					return
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.answer)
			}))
			defer server.Close()
			secrets := interceptor.NewClient(nil, interceptor.Funcs{
				Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, secret client.Object, _ ...client.GetOption) error {
					secret.(*corev1.Secret).Data = map[string][]byte{"token": []byte("open\n")}
					return nil
				},
			})
			query := v1alpha1.PrometheusQuery{URL: server.URL + "/prefix/", Query: "up", SecretRef: &v1alpha1.SecretReference{Name: "login"}}
			err := prometheus{secrets: secrets}.query(t.Context(), query)
			if c.want == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.want)
			require.NotContains(t, err.Error(), "private")
		})
	}
}

func TestARunnerRemembersAFailureAndTellsAPassingFaultFromAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		answers := []error{nil, down, nil, errZero, nil, down, down, down, down, nil}
		runner := newRunner(t.Context(), func(context.Context, v1alpha1.PrometheusQuery) error {
			answer := answers[0]
			answers = answers[1:]
			return answer
		}, func() {})
		defer runner.Stop()
		key := rollout.CheckKey{Wave: "staging", Name: "errors"}
		waves := []v1alpha1.Wave{{Name: key.Wave, Checks: []v1alpha1.Check{{Name: key.Name}}}}
		runner.Run(map[rollout.CheckKey]v1alpha1.PrometheusQuery{key: {}})

		var conclusive []bool
		for i := range 9 {
			if i > 0 {
				time.Sleep(interval)
			}
			synctest.Wait()
			result := runner.Results(waves)[key]
			conclusive = append(conclusive, result.Conclusive)
			if i == 2 {
				require.Equal(t, rollout.CheckResult{RanAt: time.Now(), PassingSince: time.Now(), FailedAt: time.Now().Add(-interval), HasPassed: true}, result)
			}
		}
		require.Equal(t, []bool{false, false, false, true, false, false, false, false, true}, conclusive)
		waves[0].Checks[0].Prometheus.Query = "another"
		require.Empty(t, runner.Results(waves), "a result says nothing about an edited query")
	})
}

func TestANewRevisionIsNotBlamedForWhatItsCheckCannotShowYet(t *testing.T) {
	for why, c := range map[string]struct {
		query  string
		answer error
		// patience is how long the second revision may fail before the failure is conclusive.
		patience time.Duration
	}{
		"the range still has the errors of the revision before": {`rate(errors{job=~"[a-z]"}[1m]) / rate(all[5m:10s])`, errZero, 5 * time.Minute},
		"an instant query has none":                             {"errors", errZero, 0},
		"a new series has no samples yet":                       {"errors", errNoData, firstDataTime},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runner := newRunner(t.Context(), func(context.Context, v1alpha1.PrometheusQuery) error { return c.answer }, func() {})
				defer runner.Stop()
				query := v1alpha1.PrometheusQuery{Query: c.query}
				waves := []v1alpha1.Wave{{Checks: []v1alpha1.Check{{Prometheus: query}}}}
				for _, revision := range []string{"first", "second"} {
					runner.Run(map[rollout.CheckKey]v1alpha1.PrometheusQuery{{Revision: revision}: query})
					time.Sleep(time.Second)
				}
				began := time.Now()
				for !runner.Results(waves)[rollout.CheckKey{Revision: "second"}].Conclusive {
					time.Sleep(interval)
				}
				require.Equal(t, c.patience, time.Since(began))
			})
		})
	}
}
