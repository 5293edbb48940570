package blueprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/spoke/manifest"
)

// withSource returns a Blueprint with the source s. Unless resolved is empty, it has a revision in which s has those fields.
func withSource(t *testing.T, source, resolved string) *DesiredPlatform {
	t.Helper()
	spec := "sources: [{name: s, " + source + "}]"
	if resolved != "" {
		spec += ", revision: {id: a, sources: [{name: s, " + resolved + "}]}"
	}
	desired, err := resolve(t, "{"+spec+"}")
	require.NoError(t, err)
	return desired
}

func TestASourceIsWrittenAtItsRevision(t *testing.T) {
	const oci, label, day = "url: 'oci://r/a', ", "labels: {tideway.dev/pinned: 'true'}, ", "24h0m0s"
	for why, c := range map[string]struct {
		source, resolved, ref, interval string
		warns                           bool
	}{
		"no revision":               {source: "ref: {branch: a}", ref: "branch: a", interval: "1m0s"},
		"a short interval, no pin":  {source: "ref: {branch: a}, interval: 5s", ref: "branch: a", interval: "5s"},
		"a declared commit":         {source: "ref: {commit: c}", ref: "commit: c", interval: day},
		"a branch":                  {source: "ref: {branch: a}, interval: 1m", resolved: "commit: c", ref: "branch: a, commit: c", interval: day},
		"the default branch":        {resolved: "commit: c", ref: "branch: master, commit: c", interval: day},
		"a tag is not on a branch":  {source: "ref: {branch: a, tag: t}", resolved: "commit: c", ref: "tag: t, name: refs/tags/t, commit: c", interval: day},
		"a range":                   {source: "ref: {semver: '*'}", resolved: "tag: t, commit: c", ref: "tag: t, name: refs/tags/t, commit: c", interval: day},
		"a verified tag":            {source: "ref: {semver: '*'}, verify: {mode: Tag}", resolved: "tag: t, commit: c", ref: "tag: t", interval: "87600h0m0s"},
		"a Wavefront's source":      {source: label + "ref: {branch: a}", resolved: "commit: c", ref: "branch: a", interval: day},
		"a short interval is kept":  {source: label + "ref: {branch: a}, interval: 2m", ref: "branch: a", interval: "2m0s", warns: true},
		"an artifact is not cloned": {source: oci + "ref: {semver: '*'}", resolved: "tag: t, digest: d", ref: "tag: t, digest: d", interval: "1m0s"},
	} {
		t.Run(why, func(t *testing.T) {
			desired := withSource(t, c.source, c.resolved)
			object := desired.sourceObject(desired.spec.Sources[0]).Object
			require.Equal(t, parseObject(t, "{"+c.ref+"}").Object, manifest.Get[manifest.Fields](object, "spec", "ref"))
			require.Equal(t, c.interval, manifest.Get[string](object, "spec", "interval"))
			require.Equal(t, c.warns, ShortInterval(desired.spec) != nil)
		})
	}
}

func TestFluxGetsTheFieldsOfARegistrySource(t *testing.T) {
	desired := withSource(t, `url: 'oci://r/a', provider: aws, certSecretRef: {name: a},
		verify: {secretRef: {name: b}, trustedRootSecretRef: {name: c}, matchOIDCIdentity: [{issuer: i, subject: s}]}`, "")
	want := parseObject(t, `{url: 'oci://r/a', interval: 1m0s, provider: aws, certSecretRef: {name: s-certificates},
		verify: {provider: cosign, secretRef: {name: s-verification}, trustedRootSecretRef: {name: s-trusted-root},
			matchOIDCIdentity: [{issuer: i, subject: s}]}}`)
	require.Equal(t, want.Object, desired.sourceObject(desired.spec.Sources[0]).Object["spec"])
}

func TestASourceHasNoRevisionUntilItIsAtItsCommit(t *testing.T) {
	fetched := sourceHealth{ready: metav1.Condition{Status: metav1.ConditionTrue}, revision: "v1@sha1:aaa"}
	require.Equal(t, fetched, fetched.expectCommit("", true))
	require.Equal(t, fetched, fetched.expectCommit("aaa", true))
	for refetched, want := range map[bool]metav1.ConditionStatus{false: metav1.ConditionTrue, true: metav1.ConditionFalse} {
		health := fetched.expectCommit("bbb", refetched)
		require.Empty(t, health.revision)
		require.True(t, health.outdated)
		require.Equal(t, want, health.ready.Status)
	}
}

func TestWhichSourcesDoNotWaitForTheirInterval(t *testing.T) {
	const label = "interval: 1m, labels: {tideway.dev/pinned: 'true'}"
	failed := sourceHealth{ready: metav1.Condition{Status: metav1.ConditionFalse}}
	now := time.Unix(0, 0)
	for why, c := range map[string]struct {
		source string
		health sourceHealth
		want   bool
	}{
		"a failure with a long interval":   {source: "interval: 1m, ref: {commit: c}", health: failed, want: true},
		"a failure with its own interval":  {source: "interval: 1m", health: failed},
		"a fetched commit":                 {source: "interval: 1m, ref: {commit: c}"},
		"a label that no Wavefront heeds":  {source: label, want: true},
		"a pin":                            {source: label, health: sourceHealth{pin: foreignPin{commit: "c"}}},
		"another commit than the revision": {source: "interval: 1m", health: sourceHealth{wrongCommit: true}, want: true},
	} {
		desired := withSource(t, c.source, "")
		token := func(after time.Duration) string {
			return desired.refetchToken(desired.spec.Sources[0], c.health, "", now.Add(after))
		}
		require.Equal(t, token(0), token(time.Second), why)
		require.Equal(t, c.want, token(0) != token(refetchPeriod), why)
	}
}
