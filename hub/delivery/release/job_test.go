package release

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

func TestPauseAfter(t *testing.T) {
	failed := errors.New("failed")
	for why, c := range map[string]struct {
		err                         error
		failures                    int
		interval, shortest, longest time.Duration
	}{
		"a success waits for the interval": {nil, 0, 100 * time.Second, 100 * time.Second, 105 * time.Second},
		"a first failure is retried soon":  {failed, 1, time.Hour, 500 * time.Millisecond, 600 * time.Millisecond},
		"further failures double":          {failed, 3, time.Hour, 2 * time.Second, 2400 * time.Millisecond},
		"the pause has a limit":            {failed, 100, time.Hour, 30 * time.Second, 30 * time.Second},
		"a short interval is not exceeded": {failed, 100, time.Second, time.Second, 1050 * time.Millisecond},
		"missing values are polled for": {
			problem.New(v1alpha1.ValuesNotFoundReason, "none"), 100, time.Hour, 10 * time.Second, 10 * time.Second,
		},
		"missing credentials are too": {
			problem.New(v1alpha1.SecretNotFoundReason, "none"), 100, time.Hour, 10 * time.Second, 10 * time.Second,
		},
	} {
		pause := pauseAfter(c.err, c.failures, c.interval)
		require.GreaterOrEqual(t, pause, c.shortest, why)
		require.LessOrEqual(t, pause, c.longest, why)
	}
}

func TestASuccessResetsTheRetryPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failed := errors.New("failed")
		results := []error{failed, failed, failed, nil, failed, nil}
		var calls []time.Time
		Repeat(ctx, time.Hour, func() error {
			calls = append(calls, time.Now())
			if len(calls) == len(results) {
				cancel()
			}
			return results[len(calls)-1]
		})
		require.GreaterOrEqual(t, calls[3].Sub(calls[2]), 2*time.Second)
		require.GreaterOrEqual(t, calls[4].Sub(calls[3]), time.Hour)
		require.Less(t, calls[5].Sub(calls[4]), time.Second)
	})
}

func TestRecordAttempt(t *testing.T) {
	attempt := func(second int64, version, reason, message string) v1alpha1.Attempt {
		return v1alpha1.Attempt{Time: metav1.Unix(second, 0), Version: version, Digest: "sha256:" + version, Reason: reason, Message: message}
	}
	type attempts = []v1alpha1.Attempt
	good := attempt(1, "1", "Succeeded", "")
	bad := attempt(2, "2", "ApplyFailed", "first")
	for why, c := range map[string]struct {
		attempts, history attempts
		lastApplied       string
	}{
		"a failure keeps the last applied version": {attempts{good, bad}, attempts{bad, good}, "1"},
		"a repeated success adds nothing":          {attempts{good, attempt(9, "1", "Succeeded", "")}, attempts{good}, "1"},
		"a repeated failure updates only the message": {
			attempts{bad, attempt(9, "2", "ApplyFailed", "second")}, attempts{attempt(2, "2", "ApplyFailed", "second")}, "",
		},
		"a recovery is a new entry": {attempts{bad, attempt(9, "2", "Succeeded", "")}, attempts{attempt(9, "2", "Succeeded", ""), bad}, "2"},
	} {
		var status v1alpha1.DeliveryStatus
		for _, a := range c.attempts {
			recordAttempt(&status, a)
		}
		require.Equal(t, c.history, status.History, why)
		require.Equal(t, c.lastApplied, status.LastAppliedVersion, why)
	}

	var status v1alpha1.DeliveryStatus
	for version := range maxHistory + 5 {
		recordAttempt(&status, attempt(1, strconv.Itoa(version), "Succeeded", ""))
	}
	require.Len(t, status.History, maxHistory)
	require.Equal(t, "5", status.History[maxHistory-1].Version, "the oldest entries are dropped")
}

func TestKeepsShowingFailure(t *testing.T) {
	for why, c := range map[string]struct {
		reason, fingerprint, awaited string
		want                         bool
	}{
		"a retry has only started":               {"ApplyFailed", "same", "", true},
		"a retry has got as far as waiting":      {"ApplyFailed", "same", "Job/a", false},
		"a retry waits for health again":         {"HealthCheckFailed", "same", "Job/a", true},
		"new objects are a new upgrade":          {"HealthCheckFailed", "other", "", false},
		"a success leaves no failure to display": {"Succeeded", "same", "", false},
	} {
		history := []v1alpha1.Attempt{{Reason: c.reason, Fingerprint: c.fingerprint}}
		require.Equal(t, c.want, keepsShowingFailure(history, "same", c.awaited), why)
	}
	require.False(t, keepsShowingFailure(nil, "same", ""), "a first install")
}

func TestASyncThatFoundNothingOutKeepsTheInventoryAndTheDrift(t *testing.T) {
	j := &deliveryJob{state: DeliveryState{Status: &v1alpha1.DeliveryStatus{}}}
	j.recordResult(apply.SyncResult{
		Inventory: make([]apply.ResourceID, maxObjectsListed+1), DriftKnown: true, Drifted: []apply.ResourceID{{Name: "b"}, {Name: "a"}},
	}, strings.ToUpper)
	j.recordResult(apply.SyncResult{}, strings.ToUpper)
	require.EqualValues(t, maxObjectsListed+1, j.state.Status.Inventory.Count)
	require.Len(t, j.state.Status.Inventory.Objects, maxObjectsListed)
	require.Equal(t, &Drift{Objects: []string{"A", "B"}}, j.state.Drift, "names are redacted and sorted")
}

func TestAFailedDeletionShowsNoNameFromASecret(t *testing.T) {
	builder := builderWith(map[string]string{"secret": "name: wombat"})
	for why, c := range map[string]struct {
		ref   v1alpha1.ValuesReference
		shown bool
	}{
		"no value is secret":        {ref: v1alpha1.ValuesReference{Kind: "ConfigMap", Name: "absent"}, shown: true},
		"the name is secret":        {ref: v1alpha1.ValuesReference{Kind: "Secret", Name: "secret"}},
		"the Secret cannot be read": {ref: v1alpha1.ValuesReference{Kind: "Secret", Name: "absent"}},
	} {
		spec := Spec{Settings: v1alpha1.ReleaseSettings{ValuesFrom: []v1alpha1.ValuesReference{c.ref}}}
		err := builder.HideSecretNames(t.Context(), spec, problem.New(v1alpha1.PruneFailedReason, "ConfigMap/wombat is still there"))
		require.Equal(t, v1alpha1.PruneFailedReason, reasonOf(err), why)
		require.Equal(t, c.shown, strings.Contains(err.Error(), "wombat"), why)
	}
}

func TestFailingVersion(t *testing.T) {
	const failed = v1alpha1.HealthCheckFailedReason
	status := &v1alpha1.DeliveryStatus{LastAppliedVersion: "1.0.0", LastAppliedDigest: "a", FailingVersion: "earlier"}
	for why, c := range map[string]struct {
		attempt v1alpha1.Attempt
		want    string
	}{
		"a success":                       {v1alpha1.Attempt{Version: "1.1.0", Digest: "b", Reason: meta.SucceededReason}, ""},
		"a failed upgrade":                {v1alpha1.Attempt{Version: "1.1.0", Digest: "b", Reason: failed}, "1.1.0"},
		"the running version fails":       {v1alpha1.Attempt{Version: "1.0.0", Digest: "a", Reason: failed}, ""},
		"a tag that has moved":            {v1alpha1.Attempt{Version: "1.0.0", Digest: "b", Reason: failed}, "b"},
		"a version that does not exist":   {v1alpha1.Attempt{Reason: v1alpha1.VersionNotFoundReason}, "2.x"},
		"a registry that does not answer": {v1alpha1.Attempt{Reason: v1alpha1.FetchFailedReason}, "earlier"},
	} {
		require.Equal(t, c.want, failingVersion(status, c.attempt, v1alpha1.ModuleReference{Version: "2.x"}), why)
	}
}
