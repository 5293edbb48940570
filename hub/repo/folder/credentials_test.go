package folder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	webFile          = "east/shop/apps/deployments/web.yaml"
	encryptedWebFile = "east/shop/apps/deployments/web.sops.yaml"
)

// withPassword returns the Deployment with one more environment variable.
func withPassword(value string) string {
	return replaced(deployment, "value: fast}", "value: fast}\n        - {name: DB_PASSWORD, value: \""+value+"\"}")
}

// newMirroredFolder returns a folder that Tideway has created, with the Deployment in it.
func newMirroredFolder(t *testing.T, hasKey bool) *testFolder {
	t.Helper()
	f := newTestFolder(t, "east", nil)
	f.KeepsRecords = true
	if !hasKey {
		f.Format = &DocumentFormat{}
	}
	f.write(deployment)
	return f
}

func TestWithAKeyOnlyTheKeysOfCredentialsAreEncrypted(t *testing.T) {
	f := newMirroredFolder(t, true)
	f.write(withPassword("hunter2"))
	require.Equal(t, []string{encryptedWebFile}, f.paths())
	text := f.read(encryptedWebFile)
	require.NotContains(t, text, "hunter2")
	require.Contains(t, text, "image: shop/web:1.0")
	require.Contains(t, text, "^(value)$")
	require.NotEmpty(t, f.write(withPassword("hunter3")), "a new password is a change")

	format := f.Format
	f.Format = &DocumentFormat{}
	outcome := f.plan(spoke.Update, withPassword("hunter4"))
	require.Empty(t, outcome.Files, "placeholders do not replace encrypted values when the key is lost")
	require.Len(t, outcome.Skipped, 1)

	f.Format = format
	f.write(deployment)
	require.Equal(t, []string{webFile}, f.paths())
}

func TestWithoutAKeyCredentialsAreWithheld(t *testing.T) {
	f := newMirroredFolder(t, false)
	f.write(withPassword("hunter2"))
	text := f.read(webFile)
	require.NotContains(t, text, "hunter2")
	require.Contains(t, text, "value: fast")
	require.Contains(t, text, "value: (withheld)")
	require.Contains(t, text, "tideway.dev/withheld:")
	require.Len(t, f.plan(spoke.Update, withPassword("hunter3")).Withheld, 1)

	f.write(deployment)
	require.NotContains(t, f.read(webFile), "withheld")
}

func TestAChangeToAWithheldValueChangesTheDocument(t *testing.T) {
	write := func(hubKey, password string) string {
		f := newMirroredFolder(t, false)
		f.Format = &DocumentFormat{Encrypter: sops.NewEncrypter(nil, []byte(hubKey), "shop/east")}
		f.write(withPassword(password))
		require.Empty(t, f.write(withPassword(password)), "the same value is no change")
		require.NotContains(t, f.read(webFile), password)
		return f.read(webFile)
	}
	first := write("one", "hunter2")
	require.Equal(t, first, write("one", "hunter2"), "a restart makes no commit")
	require.NotEqual(t, first, write("one", "hunter3"))
	require.NotEqual(t, first, write("two", "hunter2"), "nobody can test a guess without the hub's key")

	f := newMirroredFolder(t, false)
	require.NotContains(t, f.write(withPassword("hunter2")), manifest.DigestAnnotation, "there is no digest without a key for it")
}

func TestAnIgnoredCredentialMakesNoCommit(t *testing.T) {
	f := newMirroredFolder(t, false)
	f.Format = &DocumentFormat{
		Encrypter: sops.NewEncrypter(nil, []byte("key"), "shop/east"),
		Ignore:    []v1alpha1.IgnoredFields{{Kind: "ConfigMap", Paths: []string{"/data/token"}}},
	}
	require.Contains(t, f.write(configMap("shop", "db")+"data: {password: hunter2, token: first}\n"), manifest.DigestAnnotation)
	require.Empty(t, f.write(configMap("shop", "db")+"data: {password: hunter2, token: second}\n"))
}

func TestPlaintextOverridesAFalseAlarm(t *testing.T) {
	for name, tc := range map[string]struct {
		entry    v1alpha1.PlaintextValues
		readable bool
	}{
		"the whole object": {v1alpha1.PlaintextValues{Group: "apps", Kind: "Deployment", Names: []string{"w*"}}, true},
		"a path":           {v1alpha1.PlaintextValues{Group: "*", Kind: "*", Paths: []string{"/spec/template/spec/containers/*/env/1"}}, true},
		"another path":     {v1alpha1.PlaintextValues{Group: "*", Kind: "*", Paths: []string{"/spec/template/spec/containers/*/env/0"}}, false},
		"another name":     {v1alpha1.PlaintextValues{Group: "apps", Kind: "Deployment", Names: []string{"db"}}, false},
	} {
		f := newMirroredFolder(t, false)
		f.Format = &DocumentFormat{Plaintext: []v1alpha1.PlaintextValues{tc.entry}}
		f.write(withPassword("sample"))
		require.Equal(t, tc.readable, strings.Contains(f.read(webFile), "sample"), name)
	}
}

func TestPlaintextNeverAppliesToASecret(t *testing.T) {
	f := newMirroredFolder(t, true)
	f.Format.Plaintext = []v1alpha1.PlaintextValues{{Kind: "*"}}
	require.NotContains(t, f.write(secretText), "aHVudGVyMg==")
}

func TestAnAdoptedFolderGainsNoCredential(t *testing.T) {
	for name, content := range map[string]fileContents{
		"a plain file":    {"east/web.yaml": withPassword("hunter2")},
		"a kustomization": {"east/web.yaml": withPassword("hunter2"), "east/kustomization.yaml": "resources: [web.yaml]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFolder(t, "east", content)
			require.Empty(t, f.write(withPassword("hunter2")), "the value that the file holds is left alone")
			require.Contains(t, f.write(replaced(withPassword("hunter2"), "replicas: 2", "replicas: 3")), "replicas: 3")
			f.requireRefused(withPassword("hunter3"), v1alpha1.CredentialRefusedReason, "/env/1/value holds a credential")
			f.requireRefused(configMap("shop", "new")+"data: {password: hunter2}\n", v1alpha1.CredentialRefusedReason, "adopted")
		})
	}
}

func TestAVariableInAnAdoptedFileStandsForItsCredential(t *testing.T) {
	f := newTestFolder(t, "east", fileContents{"east/web.yaml": withPassword("${password}")})
	patch := f.write(replaced(withPassword("hunter2"), "replicas: 2", "replicas: 3"))
	require.Contains(t, patch, "replicas: 3")
	require.NotContains(t, patch, "hunter2")
}

func TestAFolderThatMayBeAppliedGainsNoCredential(t *testing.T) {
	delivered := replaced(withPassword("hunter2"), "  name: web\n",
		"  name: web\n  labels: {"+manifest.FluxNameLabel+": apps, "+manifest.FluxNamespaceLabel+": flux-system}\n")
	for name, tc := range map[string]struct {
		appliers Appliers
		declared *bool
		refused  bool
	}{
		"Flux applies it":                {appliers: Appliers{ApplyFolder: true}, refused: true},
		"the cluster has not answered":   {appliers: Appliers{Unknown: true}, refused: true},
		"the applier is on another one":  {refused: true},
		"Flux applies another folder":    {appliers: Appliers{Names: sets.New("Kustomization flux-system/apps")}},
		"the target says that none does": {declared: new(false)},
		"the target says that one does":  {appliers: Appliers{Names: sets.New("Kustomization flux-system/apps")}, declared: new(true), refused: true},
	} {
		f := newMirroredFolder(t, true)
		f.Appliers, f.Format.Applied = tc.appliers, tc.declared
		outcome := f.plan(spoke.Update, delivered)
		require.Equal(t, tc.refused, len(outcome.Refused) == 1, name)
		require.Equal(t, tc.refused, len(outcome.Files) == 0, name)
	}
}

func TestAResyncTakesEarlierCredentialsOutOfTheClear(t *testing.T) {
	for name, exists := range map[string]bool{"of an object that exists": true, "of a retained document": false} {
		t.Run(name, func(t *testing.T) {
			f := newMirroredFolder(t, false)
			f.Prune = v1alpha1.PruneNever
			f.Format = &DocumentFormat{Plaintext: []v1alpha1.PlaintextValues{{Group: "*", Kind: "*"}}}
			f.write(withPassword("hunter2"))
			f.Format = &DocumentFormat{}
			live := liveObjectOf(t, withPassword("hunter2"))
			var snapshot ClusterSnapshot
			if exists {
				snapshot.Selected = []*LiveObject{live}
			}
			resync, err := PlanResync(f.Folder, snapshot)
			require.NoError(t, err)
			require.Equal(t, []manifest.Identity{live.Identity()}, resync.Exposed)
			changes := resync.Reprotected
			for _, change := range resync.Changes {
				changes = append(changes, change.Change)
			}
			outcome, err := Plan(f.Folder, changes)
			require.NoError(t, err)
			f.apply("east", outcome.Files)
			require.Equal(t, []string{webFile}, f.paths())
			require.NotContains(t, f.read(webFile), "hunter2")
		})
	}
}
