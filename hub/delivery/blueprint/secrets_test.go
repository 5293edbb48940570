package blueprint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

var testDigester = secretDigester{key: []byte("key"), owner: apply.Owner{Kind: "Blueprint", Namespace: testNamespace, Name: "base"}}

// secretWith returns an Opaque Secret with these keys and values.
func secretWith(pairs ...string) *corev1.Secret {
	secret := &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: map[string][]byte{}}
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	return secret
}

func TestEverySecretThatABlueprintNamesIsCopied(t *testing.T) {
	desired, err := resolve(t, `{
		sources: [{name: public}, {name: s, secretRef: {name: git}, certSecretRef: {name: tls},
			verify: {secretRef: {name: keys}, trustedRootSecretRef: {name: keys}}}],
		kustomizations: [{name: l, source: s, decryption: {provider: sops, secretRef: {name: age}}}],
		secrets: [{name: plain}, {name: db, secretRef: {name: database}}]}`)
	require.NoError(t, err)
	originals, sent := map[string]string{}, []string{}
	for _, secret := range declaredSecrets(desired.spec) {
		originals[secret.name] = secret.original
		if secret.sentBy != nil {
			sent = append(sent, secret.name)
		}
	}
	require.Equal(t, map[string]string{
		"s-credentials": "git", "s-certificates": "tls", "s-verification": "keys", "s-trusted-root": "keys", "l-decryption": "age",
		"plain": "plain", "db": "database",
	}, originals)
	require.Equal(t, []string{"s-credentials", "s-certificates"}, sent)
	require.Equal(t, []string{"age", "database", "git", "keys", "plain", "tls"}, SecretNames(desired.spec))
	require.Equal(t, []apply.Ref{desired.layerRef("l")}, desired.readersOf(refTo(secretKind, testNamespace, "l-decryption")))
}

func TestCopyContent(t *testing.T) {
	pullSecret := func(config string) *corev1.Secret {
		secret := secretWith(corev1.DockerConfigJsonKey, config)
		secret.Type = corev1.SecretTypeDockerConfigJson
		return secret
	}
	for name, c := range map[string]struct{ original, want *corev1.Secret }{
		"other keys are copied as they are":   {secretWith("token", "hunter2"), secretWith("token", "hunter2")},
		"a Docker config makes a pull Secret": {secretWith(".dockerconfigjson", "{}"), pullSecret("{}")},
		"a login is for Docker Hub by default": {
			secretWith("docker-username", "a", "docker-password", `"`),
			pullSecret(`{"auths":{"https://index.docker.io/v1/":{"auth":"YToi","password":"\"","username":"a"}}}`),
		},
		"a login may name its server": {
			secretWith("docker-username", "a", "docker-password", "b", "docker-server", "r"),
			pullSecret(`{"auths":{"r":{"auth":"YTpi","password":"b","username":"a"}}}`),
		},
		"half a login is malformed":                     {original: secretWith("docker-password", "hunter2")},
		"a Docker config that is not JSON is malformed": {original: secretWith(".dockerconfigjson", "hunter2")},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := copyContent(c.original)
			require.Equal(t, c.want, got)
			require.Equal(t, c.want == nil, err != nil)
			require.NotContains(t, fmt.Sprint(err), "hunter2")
		})
	}
}

func TestCanUpdateSecret(t *testing.T) {
	immutable := secretWith("a", "1")
	immutable.Immutable = new(true)
	require.True(t, canUpdateSecret(secretWith("a", "1"), secretWith("a", "2")))
	require.True(t, canUpdateSecret(immutable, secretWith("a", "1")), "the data stays the same")
	require.False(t, canUpdateSecret(immutable, secretWith("a", "2")))
	require.False(t, canUpdateSecret(&corev1.Secret{Type: corev1.SecretTypeTLS}, secretWith()), "a type never changes")
}

func TestNeedsRestart(t *testing.T) {
	for name, c := range map[string]struct {
		recorded, current string
		want              bool
	}{
		"the original has been rotated":                           {recorded: "old", current: "old", want: true},
		"the copy was written, but the restart was interrupted":   {recorded: restartPending, current: "new", want: true},
		"someone has edited the copy, which is only put back":     {recorded: "new", current: "edited"},
		"without a record, a copy with the wanted data is enough": {current: "new"},
		"without a record, a copy with other data was in use":     {current: "old", want: true},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, needsRestart(c.recorded, c.current, "new"))
		})
	}
}

func TestANewHubKeyDropsTheDigestsButNoPendingRestart(t *testing.T) {
	marker := &platformMarker{Key: "old", Secrets: map[string]string{"a": "digest", "b": restartPending}}
	marker.useKey("old")
	require.Len(t, marker.Secrets, 2)
	marker.useKey("new")
	require.Equal(t, &platformMarker{Key: "new", Secrets: map[string]string{"b": restartPending}}, marker)
}

// These digests are stored on spokes. If their formula changed, every workload that uses a Secret would restart.
func TestTheDigestsOfSecretsAreStable(t *testing.T) {
	require.Equal(t, "6c1cbdcab177c89745824de7f842dca5", testDigester.ofData(secretWith("b", "2", "a", "1")))
	require.Equal(t, formerValue{Length: 7, Digest: "bb66700f0034794f"}, testDigester.ofValue("hunter2"))
}

func TestAddFormerValues(t *testing.T) {
	for name, c := range map[string]struct {
		current, want *corev1.Secret
		added         []string
	}{
		"a replaced value is remembered":    {secretWith("a", "first"), secretWith("a", "second"), []string{"first"}},
		"a value that stays is not":         {secretWith("a", "first"), secretWith("b", "first"), nil},
		"nor is a very short or long value": {secretWith("a", "yes", "b", strings.Repeat("x", 257)), secretWith(), nil},
		"a string inside JSON is":           {secretWith("a", `{"p":"first"}`), secretWith(), []string{`{"p":"first"}`, "first"}},
		"a value is remembered only once":   {secretWith("a", "first", "b", "first"), secretWith(), []string{"first"}},
	} {
		t.Run(name, func(t *testing.T) {
			var want []formerValue
			for _, value := range c.added {
				want = append(want, testDigester.ofValue(value))
			}
			require.Equal(t, want, addFormerValues(nil, c.current, c.want, testDigester))
		})
	}
}

func TestTheRedactorHidesCurrentValuesAndTheLatestFormerOnes(t *testing.T) {
	marker := &platformMarker{}
	for i := range maxFormerValues + 1 {
		marker.Former = addFormerValues(marker.Former, secretWith("a", fmt.Sprintf("former-%02d", i)), secretWith(), testDigester)
	}
	redactor := &messageRedactor{values: redact.Secrets{"on-the-hub"}, marker: marker, digester: testDigester}
	redactor.addSecret(parseObject(t, "{data: {a: b24tdGhlLXNwb2tl}}"))
	require.Equal(t, "(hidden) (hidden) (hidden) (hidden) former-00", redactor.redact("on-the-hub on-the-spoke former-32 former-01 former-00"))
}

func TestPodUsesSecret(t *testing.T) {
	for name, c := range map[string]struct {
		pod  string
		want bool
	}{
		"in envFrom":                         {"containers: [{envFrom: [{secretRef: {name: db}}]}]", true},
		"in a variable of an init container": {"initContainers: [{env: [{valueFrom: {secretKeyRef: {name: db}}}]}]", true},
		"in a volume":                        {"volumes: [{secret: {secretName: db}}]", true},
		"in a projected volume":              {"volumes: [{projected: {sources: [{secret: {name: db}}]}}]", true},
		"not as an image pull Secret":        {"imagePullSecrets: [{name: db}]", false},
		"not a ConfigMap of the same name":   {"containers: [{envFrom: [{secretRef: {name: other}}, {configMapRef: {name: db}}]}]", false},
	} {
		t.Run(name, func(t *testing.T) {
			var pod corev1.PodSpec
			require.NoError(t, yaml.UnmarshalStrict([]byte(c.pod), &pod))
			require.Equal(t, c.want, podUsesSecret(pod, "db"))
		})
	}
}
