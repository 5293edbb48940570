package clusterprovider

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

func newProvider() *v1alpha1.ClusterProvider {
	return &v1alpha1.ClusterProvider{
		ObjectMeta: metav1.ObjectMeta{Name: "east"},
		Spec:       v1alpha1.ClusterProviderSpec{KubeConfig: &v1alpha1.KubeConfig{}},
	}
}

// answering returns the state of a cluster with this ID whose probe succeeds.
func answering(id string) spoke.ClusterState {
	return spoke.ClusterState{Probed: true, ID: id, Version: "v1.36.0", Catalog: &spoke.Catalog{}}
}

// wasReady gives a ClusterProvider the status of an earlier reconcile that has reached the cluster "uid-1".
func wasReady(provider *v1alpha1.ClusterProvider) {
	setStatus(provider, observation{cluster: answering("uid-1")})
}

func byAdmission(provider *v1alpha1.ClusterProvider) {
	provider.Spec.Attribution = v1alpha1.Attribution{Enabled: true, Source: v1alpha1.AttributionAdmission}
}

// requireConditions checks conditions in the form "True/Reason". An empty string stands for a missing condition.
func requireConditions(t *testing.T, provider *v1alpha1.ClusterProvider, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for conditionType := range want {
		got[conditionType] = ""
		if c := conditions.Get(provider, conditionType); c != nil {
			got[conditionType] = string(c.Status) + "/" + c.Reason
		}
	}
	require.Equal(t, want, got)
}

func TestSetStatusDerivesTheConditions(t *testing.T) {
	unreachable := spoke.ClusterState{Probed: true, Err: problem.New(v1alpha1.ClusterUnreachableReason, "down")}
	panicked := answering("uid-1")
	panicked.Panicked = "probing"
	for _, c := range []struct {
		name   string
		before func(*v1alpha1.ClusterProvider)
		seen   observation
		want   map[string]string
	}{
		{
			name: "a cluster that answers is ready", seen: observation{cluster: answering("uid-1")},
			want: map[string]string{"Ready": "True/Succeeded", "Registered": "True/Succeeded", "Attributing": "", "Degraded": ""},
		},
		{
			name: "a new cluster is progressing until its first probe",
			want: map[string]string{"Ready": "Unknown/Progressing", "Reachable": "Unknown/Progressing"},
		},
		{
			name: "a restart of the hub keeps a cluster ready", before: wasReady,
			want: map[string]string{"Ready": "True/Succeeded"},
		},
		{
			name: "a changed spec has to wait for a probe",
			before: func(p *v1alpha1.ClusterProvider) {
				wasReady(p)
				p.Generation++
			},
			want: map[string]string{"Ready": "Unknown/Progressing"},
		},
		{
			name: "a cluster that has never answered is not registered", seen: observation{cluster: unreachable},
			want: map[string]string{"Ready": "False/ClusterUnreachable", "Registered": "False/RegistrationFailed", "Stalled": ""},
		},
		{
			name: "an outage does not undo the registration", before: wasReady, seen: observation{cluster: unreachable},
			want: map[string]string{"Ready": "False/ClusterUnreachable", "Registered": "True/CheckFailed"},
		},
		{
			name: "an unsafe kubeconfig needs a person",
			seen: observation{invalid: problem.New(v1alpha1.KubeConfigExecNotAllowedReason, "no")},
			want: map[string]string{
				"Stalled": "True/KubeConfigExecNotAllowed", "Reachable": "Unknown/NotConnected", "Registered": "False/RegistrationFailed",
			},
		},
		{
			name: "a missing Secret may still come", seen: observation{invalid: problem.New(v1alpha1.KubeConfigSecretNotFoundReason, "no")},
			want: map[string]string{"Ready": "False/KubeConfigSecretNotFound", "Stalled": ""},
		},
		{
			name:   "a revoked cluster is not reachable, whatever the last probe says",
			before: func(p *v1alpha1.ClusterProvider) { p.Spec.Approval = v1alpha1.ApprovalRevoked },
			seen:   observation{cluster: answering("uid-1")},
			want:   map[string]string{"Stalled": "True/" + v1alpha1.ApprovalRevokedReason, "Reachable": "Unknown/NotConnected"},
		},
		{
			name: "suspension comes before any problem", before: func(p *v1alpha1.ClusterProvider) { p.Spec.Suspend = true },
			seen: observation{invalid: problem.New(v1alpha1.KubeConfigInvalidReason, "no")},
			want: map[string]string{"Ready": "False/Suspended", "Validated": "False/KubeConfigInvalid", "Stalled": ""},
		},
		{
			name: "another cluster at the same address stalls", before: wasReady, seen: observation{cluster: answering("uid-2")},
			want: map[string]string{"Stalled": "True/ClusterIdentityChanged", "Reachable": "True/Succeeded"},
		},
		{
			name: "a selector that does not parse stalls",
			before: func(p *v1alpha1.ClusterProvider) {
				selector := &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}
				p.Spec.AllowedNamespaces = &v1alpha1.NamespaceMatcher{Selector: selector}
			},
			seen: observation{cluster: answering("uid-1")},
			want: map[string]string{"Stalled": "True/InvalidSelector"},
		},
		{
			name:   "a silent audit route does not affect Ready",
			before: func(p *v1alpha1.ClusterProvider) { p.Spec.Attribution.Enabled = true },
			seen:   observation{cluster: answering("uid-1"), auditRoute: attribution.Silent},
			want:   map[string]string{"Ready": "True/Succeeded", "Attributing": "False/AuditRouteSilent"},
		},
		{
			name: "a silent webhook does not affect Ready", before: byAdmission,
			seen: observation{cluster: answering("uid-1"), auditRoute: attribution.Silent},
			want: map[string]string{"Ready": "True/Succeeded", "Attributing": "False/WebhookSilent"},
		},
		{
			name: "a webhook that misses some types says so", before: byAdmission,
			seen: observation{cluster: answering("uid-1"), auditRoute: attribution.Receiving, unreviewed: []string{"widgets.example.com"}},
			want: map[string]string{"Attributing": "True/TypesNotReviewed"},
		},
		{
			name: "a panic is only a warning", seen: observation{cluster: panicked},
			want: map[string]string{"Ready": "True/Succeeded", "Degraded": "True/Panicked"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			provider := newProvider()
			if c.before != nil {
				c.before(provider)
			}
			setStatus(provider, c.seen)
			requireConditions(t, provider, c.want)
		})
	}
}

func TestWhichClusterIDIsRecorded(t *testing.T) {
	for _, c := range []struct {
		name, recorded, answered, accepted, want string
		refused                                  bool
	}{
		{name: "the first ID is recorded", answered: "uid-1", want: "uid-1"},
		{name: "another UID is refused", recorded: "uid-1", answered: "uid-2", want: "uid-1", refused: true},
		{
			name:     "another fingerprint is refused",
			recorded: "fingerprint-1", answered: "fingerprint-2", want: "fingerprint-1", refused: true,
		},
		{name: "the user can accept the new ID", recorded: "uid-1", answered: "uid-2", accepted: "uid-2", want: "uid-2"},
		{name: "accepting one ID accepts no other", recorded: "uid-1", answered: "uid-3", accepted: "uid-2", want: "uid-1", refused: true},
		{name: "a UID replaces a fingerprint", recorded: "fingerprint-1", answered: "uid-1", want: "uid-1"},
		{name: "a fingerprint does not replace a UID", recorded: "uid-1", answered: "fingerprint-1", want: "uid-1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			provider := newProvider()
			provider.Annotations = map[string]string{v1alpha1.AcceptClusterIDAnnotation: c.accepted}
			provider.Status.ClusterID = c.recorded
			require.Equal(t, c.refused, recordCluster(provider, answering(c.answered)) != nil)
			require.Equal(t, c.want, provider.Status.ClusterID)
		})
	}
}

func TestWarnOfExpiry(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	tomorrow := new(metav1.NewTime(now.Add(day)))
	lasting := func(age, left time.Duration) credential.Validity {
		return credential.Validity{From: now.Add(-age), Until: now.Add(left)}
	}
	for _, c := range []struct {
		name     string
		spec     v1alpha1.ClusterProviderSpec
		recorded *metav1.Time
		validity credential.Validity
		want     *metav1.Time
		warns    bool
	}{
		{name: "half of the lifetime is left", validity: lasting(day, day), want: tomorrow},
		{name: "a third of the lifetime is left", validity: lasting(2*day, day), want: tomorrow, warns: true},
		{name: "a new credential without an end clears the old end", recorded: tomorrow},
		{
			name: "an absent agent's certificate still expires", spec: v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}},
			recorded: tomorrow, want: tomorrow, warns: true,
		},
		{
			name: "a suspended cluster's token still expires", spec: v1alpha1.ClusterProviderSpec{Suspend: true},
			recorded: tomorrow, want: tomorrow, warns: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			provider := &v1alpha1.ClusterProvider{Spec: c.spec}
			provider.Status.CredentialExpiresAt = c.recorded
			warnAt := warnOfExpiry(provider, c.validity, now)
			require.Equal(t, c.want, provider.Status.CredentialExpiresAt)
			require.Equal(t, c.warns, conditions.IsTrue(provider, v1alpha1.CredentialExpiringCondition))
			require.Equal(t, c.want != nil && !c.warns, warnAt.After(now), "a later reconcile is needed only for a warning to come")
		})
	}
}

func TestAProviderIsNotItsOwnDuplicate(t *testing.T) {
	provider := newProvider()
	other := v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east-again"}}
	warnOfDuplicate(provider, []v1alpha1.ClusterProvider{*provider, other})
	require.True(t, conditions.IsTrue(provider, v1alpha1.DuplicateClusterCondition))
	warnOfDuplicate(provider, []v1alpha1.ClusterProvider{*provider})
	require.False(t, conditions.Has(provider, v1alpha1.DuplicateClusterCondition))
}
