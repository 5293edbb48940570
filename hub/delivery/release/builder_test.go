package release

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

// fakeHub is a client.Reader with objects in YAML, keyed by name. The object named "broken" cannot be read.
type fakeHub struct {
	client.Reader
	objects map[string]string
}

func (h fakeHub) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if key.Name == "broken" {
		return errors.New("no answer")
	}
	text, found := h.objects[key.Name]
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	if secret, isSecret := into.(*corev1.Secret); isSecret {
		secret.Data = map[string][]byte{DefaultValuesKey: []byte(text)}
		return nil
	}
	return yaml.Unmarshal([]byte(text), into)
}

func builderWith(objects map[string]string) *Builder {
	return NewBuilder(fakeHub{objects: objects}, module.Registries{}, cue.DefaultLimits)
}

// reasonOf returns the reason of a problem, "" for nil, and "NoProblem" for any other error.
func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err, "NoProblem").Reason
}

func TestReadValues(t *testing.T) {
	type from = []v1alpha1.ValuesReference
	builder := builderWith(map[string]string{
		"map": "data: {values.yaml: '{a: map, b: map}', other: 'a: other'}", "secret": "b: wombat",
		"malformed": "{wombat: 1, wombat: 2}", "binary": "\xff",
		"wrapped": "\ufeffvalues:\r\n  z: 1.0\r\n  a: wombat\r\n", "marked": "\ufeffwombat", "utf16": "binaryData: {values.yaml: //5hADoAIAAxAA==}",
	})
	for why, c := range map[string]struct {
		from                 from
		inline, want, reason string
		secrets              redact.Secrets
	}{
		"a later entry wins": {
			from: from{{Kind: "ConfigMap", Name: "map"}, {Kind: "Secret", Name: "secret"}},
			want: `{"b":"wombat","a":"map"}`, secrets: redact.Secrets{"wombat"},
		},
		"inline values win, and an overridden secret stays secret": {
			from: from{{Kind: "Secret", Name: "secret"}}, inline: `{"b":1}`,
			want: `{"b":1}`, secrets: redact.Secrets{"wombat"},
		},
		"targetPath takes the text as one string": {
			from: from{{Kind: "ConfigMap", Name: "map", ValuesKey: "other", TargetPath: "x.y"}},
			want: `{"x":{"y":"a: other"}}`,
		},
		"a values file keeps its order, and may be wrapped": {
			from: from{{Kind: "Secret", Name: "wrapped"}}, want: `{"z":1.0,"a":"wombat"}`, secrets: redact.Secrets{"1.0", "wombat"},
		},
		"a byte order mark is no part of a value": {
			from: from{{Kind: "Secret", Name: "marked", TargetPath: "a"}}, want: `{"a":"wombat"}`, secrets: redact.Secrets{"wombat"},
		},
		"UTF-16 is found in binaryData":               {from: from{{Kind: "ConfigMap", Name: "utf16"}}, want: `{"a":1}`},
		"inline values are as an API server has them": {inline: `{"z":1.0,"a":1}`, want: `{"a":1,"z":1}`},
		"an optional object may be missing":           {from: from{{Kind: "Secret", Name: "absent", Optional: true}}},
		"a required object may not":                   {from: from{{Kind: "Secret", Name: "absent"}}, reason: "ValuesNotFound"},
		"nor may a required key":                      {from: from{{Kind: "ConfigMap", Name: "map", ValuesKey: "absent"}}, reason: "ValuesNotFound"},
		"an unreadable object is not absent":          {from: from{{Kind: "Secret", Name: "broken", Optional: true}}, reason: "ValuesNotFound"},
		"a malformed Secret is not quoted":            {from: from{{Kind: "Secret", Name: "malformed"}}, reason: "InvalidValues"},
		"binary data is refused":                      {from: from{{Kind: "Secret", Name: "binary", TargetPath: "a"}}, reason: "InvalidValues"},
	} {
		settings := v1alpha1.ReleaseSettings{ValuesFrom: c.from}
		if c.inline != "" {
			settings.Values = &apiextensionsv1.JSON{Raw: []byte(c.inline)}
		}
		merged, secrets, err := builder.readValues(t.Context(), Spec{Owner: apply.Owner{Namespace: "team"}, Settings: settings})
		require.Equal(t, c.reason, reasonOf(err), why)
		require.Equal(t, c.want, string(merged), why)
		require.Equal(t, c.secrets, secrets, why)
		if err != nil {
			require.NotContains(t, err.Error(), "wombat", why)
		}
	}
}

func TestOnlyTheSameNamespaceWithTheSameCredentialsSharesACache(t *testing.T) {
	builder := builderWith(map[string]string{"login": "a", "copy": "a", "other": "b"})
	tenantKey := func(namespace string, secret v1alpha1.ObjectName) cacheKey {
		ref := v1alpha1.ModuleReference{URL: "oci://registry.invalid/shop", SecretRef: &v1alpha1.SecretReference{Name: secret}}
		_, key, err := builder.openSession(t.Context(), Spec{Owner: apply.Owner{Namespace: namespace}, Reference: ref})
		require.NoError(t, err)
		return key
	}
	require.Equal(t, tenantKey("team", "login"), tenantKey("team", "copy"))
	require.NotEqual(t, tenantKey("team", "login"), tenantKey("team", "other"))
	require.NotEqual(t, tenantKey("team", "login"), tenantKey("strangers", "login"))
}

func TestOnlyAReadableRetiredNeighbourCountsAsRetired(t *testing.T) {
	builder := builderWith(map[string]string{"old": "metadata: {annotations: {" + v1alpha1.RetiredAnnotation + ": 'true'}}", "wanted": "{}"})
	for owner, want := range map[string]bool{
		"ModuleRelease/team/old": true, "ModuleRelease/team/wanted": false, "ModuleRelease/team/broken": false,
		"ModuleRelease/team/absent": false, "ModuleRelease/strangers/old": false, "Release/team/old": false,
	} {
		require.Equal(t, want, builder.isRetiredIn(t.Context(), "team", owner), owner)
	}
}

func TestAReleasePrunesAndWaitsUnlessItSaysOtherwise(t *testing.T) {
	for why, c := range map[string]struct {
		settings v1alpha1.ReleaseSettings
		want     apply.RenderedRelease
	}{
		"the defaults": {want: apply.RenderedRelease{Prune: true, Wait: true, Timeout: 5 * time.Minute}},
		"everything set": {
			settings: v1alpha1.ReleaseSettings{
				Prune: new(false), Wait: new(false), DriftPolicy: v1alpha1.DriftPolicyCorrect, Timeout: &metav1.Duration{Duration: time.Second},
			},
			want: apply.RenderedRelease{CorrectDrift: true, Timeout: time.Second},
		},
	} {
		got := builderWith(nil).ApplySettings(Spec{Settings: c.settings})
		got.IsRetired = nil
		require.Equal(t, c.want, got, why)
	}
}

func TestTheFingerprintIsFixed(t *testing.T) {
	release := apply.RenderedRelease{
		Namespace: "prod", Secrets: redact.Secrets{"wombat"}, Timeout: time.Hour,
		Steps: [][]json.RawMessage{{[]byte(`{"a":1}`), []byte(`{"b":2}`)}, {[]byte(`{"c":3}`)}},
	}
	require.Equal(t, "0a3ae3f1ab315f90006b6846a28f41e2", fingerprintOf(release, []byte("key")))
}

func TestPlainKubeVersion(t *testing.T) {
	for reported, want := range map[string]string{"v1.30.2": "1.30.2", "v1.30.2-eks-1a": "1.30.2", "v1.31.4+k3s1": "1.31.4", "": DefaultKubeVersion} {
		require.Equal(t, want, plainKubeVersion(reported), reported)
	}
}

func TestChildNamesAreFixedValidAndDoNotCollide(t *testing.T) {
	require.Equal(t, "shop-web-east-3a1eb391", ChildName(63, "shop", "web", "east"))
	require.Equal(t, "shop-3a1eb391", ChildName(14, "shop", "web", "east"), "a dash at the cut is dropped")
	require.NotEqual(t, ChildName(63, "a-b", "c"), ChildName(63, "a", "b-c"))
}
