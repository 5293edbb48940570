package gitprovider

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/internal/problem"
)

func TestStatus(t *testing.T) {
	failed := func(reason string, denied bool) observation {
		return observation{check: auth.CheckStatus{Checked: true, Failure: problem.New(reason, "failed"), Denied: denied}}
	}
	var (
		unchecked = observation{}
		passed    = observation{check: auth.CheckStatus{Checked: true, SigningPublicKey: "key"}}
		down      = failed(v1alpha1.ConnectionFailedReason, false)
		denied    = failed(v1alpha1.ConnectionFailedReason, true)
		noSecret  = failed(v1alpha1.SecretNotFoundReason, false)
	)
	for _, c := range []struct {
		name string
		// earlier is what an earlier reconcile has observed, before edit changed the object.
		earlier *observation
		edit    func(*v1alpha1.GitProvider)
		seen    observation

		ready, writable       string
		stalled, everWritable bool
		signingKey            string
	}{
		{name: "a new provider waits for its check", seen: unchecked, ready: "Unknown/Progressing"},
		{name: "a check that passes", seen: passed, ready: "True/Succeeded", writable: "True/Succeeded", everWritable: true, signingKey: "key"},
		{name: "an outage before any answer", seen: down, ready: "False/ConnectionFailed", writable: "Unknown/ConnectionFailed"},
		{name: "a denial needs a person", seen: denied, ready: "False/ConnectionFailed", writable: "False/ConnectionFailed", stalled: true},
		{
			name: "a malformed Secret needs a person", seen: failed(v1alpha1.SecretMalformedReason, false),
			ready: "False/SecretMalformed", writable: "Unknown/SecretMalformed", stalled: true,
		},
		{
			name: "an unknown Writable follows the latest failure", earlier: &down, seen: noSecret,
			ready: "False/SecretNotFound", writable: "Unknown/SecretNotFound",
		},
		{
			name: "an outage keeps Writable", earlier: &passed, seen: down,
			ready: "False/ConnectionFailed", writable: "True/Succeeded", everWritable: true,
		},
		{
			name: "a denial revokes Writable", earlier: &passed, seen: denied,
			ready: "False/ConnectionFailed", writable: "False/ConnectionFailed", stalled: true, everWritable: true,
		},
		{
			name: "a restart of the hub changes nothing", earlier: &passed, seen: unchecked,
			ready: "True/Succeeded", writable: "True/Succeeded", everWritable: true, signingKey: "key",
		},
		{
			name: "a new spec waits for its check", earlier: &passed, edit: func(p *v1alpha1.GitProvider) { p.Generation++ }, seen: unchecked,
			ready: "Unknown/Progressing", writable: "True/Succeeded", everWritable: true, signingKey: "key",
		},
		{name: "a suspended provider", edit: func(p *v1alpha1.GitProvider) { p.Spec.Suspend = true }, ready: "False/Suspended"},
		{
			name: "a broken glob", edit: func(p *v1alpha1.GitProvider) { p.Spec.AllowedBranches = append(p.Spec.AllowedBranches, "[") },
			ready: "False/BranchNotAllowed", stalled: true,
		},
		{
			name: "a broken glob does not hide a denial", edit: func(p *v1alpha1.GitProvider) { p.Spec.AllowedBranches = []string{"["} },
			seen: denied, ready: "False/ConnectionFailed", writable: "False/ConnectionFailed", stalled: true,
		},
		{
			name: "a broken template outweighs a check that passes", seen: passed,
			edit:  func(p *v1alpha1.GitProvider) { p.Spec.Commit.Message.GroupTemplate = "{{" },
			ready: "False/CommitConfigInvalid", writable: "True/Succeeded", stalled: true, everWritable: true, signingKey: "key",
		},
		{
			name: "an invalid URL", seen: observation{invalidURL: problem.New(v1alpha1.InvalidURLReason, "invalid")},
			ready: "False/InvalidURL", stalled: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			provider := &v1alpha1.GitProvider{}
			provider.Generation = 1
			if c.earlier != nil {
				setStatus(provider, *c.earlier)
				provider.Status.ObservedGeneration = 1
			}
			if c.edit != nil {
				c.edit(provider)
			}
			setStatus(provider, c.seen)

			stateOf := func(conditionType string) string {
				condition := conditions.Get(provider, conditionType)
				if condition == nil {
					return ""
				}
				require.Equal(t, provider.Generation, condition.ObservedGeneration)
				return string(condition.Status) + "/" + condition.Reason
			}
			require.Equal(t, c.ready, stateOf(meta.ReadyCondition))
			require.Equal(t, c.writable, stateOf(v1alpha1.WritableCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(provider))
			require.Equal(t, c.everWritable, provider.Status.EverWritable)
			require.Equal(t, c.signingKey, provider.Status.SigningPublicKey)
		})
	}
}
