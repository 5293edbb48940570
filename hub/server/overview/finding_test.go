package overview

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestAMessageIsSplitIntoCauseAndFix(t *testing.T) {
	defaultFix := defaultFixes[v1alpha1.PushFailedReason]
	for name, c := range map[string]struct{ reason, message, cause, fix string }{
		"a colon and a verb start the fix":              {"", "no key: add one", "no key", "add one"},
		"so do a semicolon and a verb":                  {"", "no key; create one", "no key", "create one"},
		"so does a command of a rollout":                {"", "needs approval: tideway rollout approve a", "needs approval", "tideway rollout approve a"},
		"the last verb counts":                          {"", "host says: see above: check the URL", "host says: see above", "check the URL"},
		"a word that only begins like a verb is no fix": {"", "bad: address taken", "bad: address taken", ""},
		"a server's error gets the reason's default":    {v1alpha1.PushFailedReason, "dial: timeout", "dial: timeout", defaultFix},
		"the message's own fix beats the default":       {v1alpha1.PushFailedReason, "too big: remove it", "too big", "remove it"},
	} {
		t.Run(name, func(t *testing.T) {
			finding := conditionFinding("x", Failing, &metav1.Condition{Reason: c.reason, Message: c.message})
			require.Equal(t, c.cause, finding.Cause)
			require.Equal(t, c.fix, finding.Fix)
		})
	}
}

func TestTheReadyConditionDecidesTheHealth(t *testing.T) {
	require.Nil(t, ReadyFinding("x", []metav1.Condition{isTrue(meta.ReadyCondition)}))
	for name, c := range map[string]struct {
		condition metav1.Condition
		want      HealthState
	}{
		"an object without Ready is not taken for healthy": {isTrue("Other"), Progressing},
		"Unknown is still on its way":                      {isUnknown(meta.ReadyCondition, "Any"), Progressing},
		"waiting for a dependency is no failure":           {notReady(v1alpha1.DependencyNotReadyReason), Progressing},
		"suspension is no failure":                         {notReady(meta.SuspendedReason), Suspended},
		"suspension beats Unknown":                         {isUnknown(meta.ReadyCondition, meta.SuspendedReason), Suspended},
		"a missing approval is no failure":                 {notReady(v1alpha1.ApprovalRequiredReason), Warning},
		"nor is a person's rejection":                      {notReady(v1alpha1.RejectedReason), Warning},
		"a rollback is one":                                {notReady(v1alpha1.RolledBackReason), Failing},
		"so is health that cannot be read":                 {notReady(v1alpha1.HealthUnknownReason), Failing},
		"any other reason is a failure":                    {notReady("Any"), Failing},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, ReadyFinding("x", []metav1.Condition{c.condition}).Health)
		})
	}
}

func TestAShortIntervalIsAWarningBesideTheReadyCondition(t *testing.T) {
	short := isTrue(v1alpha1.ShortIntervalCondition)
	require.Equal(t, []string{"Warning  ShortInterval"}, brief(ObjectFindings("x", []metav1.Condition{isTrue(meta.ReadyCondition), short})))
	require.Equal(t, []string{"Failing  Any", "Warning  ShortInterval"}, brief(ObjectFindings("x", []metav1.Condition{short, notReady("Any")})))
}

func TestProviderFindings(t *testing.T) {
	for name, c := range map[string]struct {
		provider  *v1alpha1.ClusterProvider
		abandoned bool
		want      []string
	}{
		"working attribution is no finding": {provider: providerWith("a", isTrue(v1alpha1.AttributingCondition))},
		"nor is an unlisted condition":      {provider: providerWith("a", isTrue("Other"))},
		"broken attribution is a warning": {
			provider: providerWith("a", isFalse(v1alpha1.AttributingCondition, "Silent")), want: []string{"Warning Cluster Silent"},
		},
		"so is an expiring credential": {
			provider: providerWith("a", isTrue(v1alpha1.CredentialExpiringCondition)), want: []string{"Warning Cluster CredentialExpiring"},
		},
		"a warning comes before progress": {
			provider: providerWith("a", isUnknown(meta.ReadyCondition, "Dialing"), isTrue(v1alpha1.DegradedCondition)),
			want:     []string{"Warning Cluster Degraded", "Progressing Cluster Dialing"},
		},
		"an abandoned shard comes before any other failure": {
			provider: providerWith("a", notReady("Down")), abandoned: true, want: []string{"Failing Cluster HubNotRunning", "Failing Cluster Down"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, brief(providerFindings(c.provider, c.abandoned)))
		})
	}
}
