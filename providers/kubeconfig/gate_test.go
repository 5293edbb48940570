package kubeconfig

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/internal/problem"
)

const sample = `apiVersion: v1
kind: Config
current-context: east
contexts:
- name: east
  context: {cluster: east, user: hub}
clusters:
- name: east
  cluster:
    server: https://east.example.com/k8s/clusters/c-1/
users:
- name: hub
  user:
    token: token-marker
    as: reader
`

func edit(old, replacement string) string { return strings.Replace(sample, old, replacement, 1) }

func TestOpenReadsAKubeconfigAsPeopleStoreIt(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(sample))
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)

	for name, text := range map[string]string{
		"YAML":               sample,
		"JSON":               string(asJSON),
		"JSON with a BOM":    "\ufeff" + string(asJSON),
		"CRLF and a BOM":     "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":             utf16,
		"a leading ---":      "---\n" + sample,
		"no current-context": edit("current-context: east\n", ""),
		"no kind":            edit("apiVersion: v1\nkind: Config\n", ""),
		"no scheme":          edit("https://", ""),
		"token in a block":   edit("token: ", "token: |\n      "),
	} {
		config, err := Gate{}.Open([]byte(text))
		require.NoError(t, err, name)
		require.Equal(t, "https://east.example.com/k8s/clusters/c-1", config.Host, name)
		require.Equal(t, "token-marker", config.BearerToken, name)
		require.Equal(t, "reader", config.Impersonate.UserName, "dropping the impersonation would widen the rights")
	}
}

func TestOpenNamesTheCauseAndQuotesNoValue(t *testing.T) {
	relaxed := Gate{AllowExec: true, AllowInsecureTLS: true, AllowProxy: true}
	user := func(field string) string { return edit("as: reader", field) }
	for _, c := range []struct {
		gate                Gate
		text, reason, cause string
	}{
		{Gate{}, sample + "- name: unused\n  user: {exec: {command: aws}}\n", "ExecNotAllowed", `user "unused"`},
		{Gate{}, edit("https://", "HTTP://"), "InsecureTLSNotAllowed", "plain http"},
		{relaxed, user("tokenFile: /token"), "FileReferenceNotAllowed", "tokenFile"},
		{relaxed, user("client-key: /key"), "FileReferenceNotAllowed", "client-key"},
		{relaxed, user("client-certificate: /crt"), "FileReferenceNotAllowed", "client-certificate"},
		{relaxed, edit("server:", "certificate-authority: /ca\n    server:"), "FileReferenceNotAllowed", "certificate-authority"},
		{relaxed, user("auth-provider: {name: oidc, config: {idp-certificate-authority: /ca}}"), "FileReferenceNotAllowed", "idp-"},
		{Gate{}, edit("kind: Config", "kind: config"), "Invalid", "kind: Config"},
		{Gate{}, "", "Invalid", "no context"},
		{Gate{}, "token-marker", "Invalid", "of kind Config"},
		{Gate{}, base64.StdEncoding.EncodeToString([]byte(sample)), "Invalid", "base64-encoded twice"},
		{Gate{}, edit("    token", "\ttoken"), "Invalid", "line 14"},
		{Gate{}, sample + "- name: hub\n  user: {token: token-marker}\n", "Invalid", "same name"},
		{Gate{}, user("client-key-data: token-marker"), "Invalid", "not base64"},
		{Gate{}, user("client-key-data: a2V5"), "Invalid", "together"},
		{Gate{}, user("as-groups: token-marker"), "Invalid", "as-groups has the wrong type"},
		{Gate{}, user("username: admin"), "Invalid", "cannot be used"},
		{Gate{}, edit("current-context: east", "current-context: west"), "Invalid", "one of east"},
		{Gate{}, edit("user: hub", "user: nobody"), "Invalid", `"nobody"`},
		{Gate{}, edit("https://", "https://admin:token-marker@"), "Invalid", "holds credentials"},
		{Gate{}, edit("https://", "unix://"), "Invalid", "must look like"},
	} {
		_, err := c.gate.Open([]byte(c.text))
		require.ErrorContains(t, err, c.cause)
		require.Equal(t, "KubeConfig"+c.reason, problem.From(err, "").Reason, c.cause)
		require.NotContains(t, err.Error(), "token-marker")
	}
}

func TestFromSecretTriesTheUsualKeysInOrder(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	for _, key := range []string{"config", "kubeconfig", "value.yaml", "value"} {
		secret.Data[key] = []byte(key)
		data, err := FromSecret(secret, "")
		require.NoError(t, err)
		require.Equal(t, key, string(data))
	}
	_, err := FromSecret(secret, "mine")
	require.ErrorContains(t, err, "no key mine", "a key that is named has no fallback")
}
