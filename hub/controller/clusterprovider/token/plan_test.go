package token

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/internal/credential"
)

var testNow = time.Unix(1_800_000_000, 0)

// tokenOf returns an unsigned JSON Web Token that was issued age ago, with the given lifetime.
func tokenOf(age, lifetime time.Duration) string {
	issued := testNow.Add(-age)
	claims := fmt.Appendf(nil, `{"iat": %d, "exp": %d}`, issued.Unix(), issued.Add(lifetime).Unix())
	return "header." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
}

func TestPlanRenewal(t *testing.T) {
	due := tokenOf(3*time.Hour, 9*time.Hour)
	for _, c := range []struct {
		name, inUse string
		// stored are the tokens of the users in the Secret.
		stored     []string
		annotation string

		checkAfter time.Duration
		// lifetime is zero if the token is not renewed.
		lifetime time.Duration
		fails    bool
	}{
		{name: "a token that does not expire needs no check", inUse: "static"},
		{name: "a young token is checked every hour", inUse: tokenOf(0, 9*time.Hour), checkAfter: time.Hour},
		{name: "a token is checked just when it becomes due", inUse: tokenOf(170*time.Minute, 9*time.Hour), checkAfter: 10 * time.Minute},
		{
			name:  "after a third of its lifetime a token is renewed for as long again",
			inUse: due, stored: []string{due}, lifetime: 9 * time.Hour,
		},
		{
			name:  "the lifetime that join has asked for comes first",
			inUse: due, stored: []string{due}, annotation: "48h", lifetime: 48 * time.Hour,
		},
		{name: "a newer token in the Secret is not overwritten", inUse: due, stored: []string{"newer"}, checkAfter: time.Minute},
		{name: "a kubeconfig with two users is not join's", inUse: due, stored: []string{due, due}, fails: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			kubeconfig := []byte("users:\n")
			for i, token := range c.stored {
				kubeconfig = fmt.Appendf(kubeconfig, "- {name: user-%d, user: {token: %s}}\n", i, token)
			}
			secret := &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
					credential.ServiceAccountAnnotation: "tideway/hub", credential.LifetimeAnnotation: c.annotation,
				}},
				Data: map[string][]byte{kubeconfigKey: kubeconfig},
			}
			plan, err := planRenewal(c.inUse, secret, testNow)
			require.Equal(t, c.fails, err != nil, "error: %v", err)
			require.Equal(t, c.checkAfter, plan.checkAfter)
			require.Equal(t, c.lifetime, plan.lifetime)
			require.Equal(t, c.lifetime > 0, plan.renew)
			if plan.renew {
				require.Equal(t, "tideway/hub", plan.account.String())
				require.Same(t, plan.kubeconfig.AuthInfos["user-0"], plan.user)
			}
		})
	}
}

func TestCheckIssued(t *testing.T) {
	for _, c := range []struct {
		name, token string
		accepted    bool
	}{
		{"the shortest token that Kubernetes issues is accepted", tokenOf(0, 10*time.Minute), true},
		{"a token from a clock that is hours behind would be renewed at once", tokenOf(2*time.Hour, time.Hour), false},
		{"an empty answer must not replace a token", "", false},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.accepted, checkIssued(c.token, testNow) == nil) })
	}
}
