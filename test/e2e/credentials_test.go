package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const samplePassword = "correct-horse-battery"

// databaseSettings returns a ConfigMap with a password in a URL, beside a harmless value.
func databaseSettings(f *fleet.Fleet) *corev1.ConfigMap {
	settings := f.ConfigMap("settings", "readable")
	settings.Data["database"] = "postgres://shop:" + samplePassword + "@db/shop"
	return settings
}

func TestACredentialIsWithheldUntilThereIsAKey(t *testing.T) {
	f := fleet.For(t)
	settings := databaseSettings(f)
	f.Spoke.Create(settings)
	m := f.Mirror("configmaps")
	f.Hub.WaitFor(m.Target, "Complete", "False/CredentialsWithheld")
	require.EqualValues(t, 1, m.Target.Status.Withheld)
	require.Equal(t, []string{"ConfigMap " + f.Name + "/settings"}, m.Target.Status.WithheldObjects)
	require.Contains(t, f.Repo.Read(f.File("settings")), "value: readable")

	dir := filepath.Join(f.Repo.Clone(), "east")
	spoke := "--kubeconfig=" + f.Spoke.KubeconfigPath
	require.Contains(t, runWithStatus(t, f, 0, "diff", dir, spoke, "-o", "json"), `"withheld": 1`)
	_, err := f.Spoke.Kubectl(t.Context(), "", "apply", "-R", "-f", dir)
	require.ErrorContains(t, err, "credentials are withheld")
	require.Contains(t, runWithStatus(t, f, 1, "restore", dir, spoke, "--yes", "--map-namespace", f.Name+"="+f.Name+"-copy"), "withheld")
	require.Empty(t, f.Spoke.MustKubectl("get", "configmaps", "-n", f.Name+"-copy", "--field-selector=metadata.name=settings", "-o", "name"))
	require.Contains(t, f.Spoke.MustKubectl("get", "configmap/settings", "-n", f.Name, "-o", "yaml"), samplePassword)

	withheld := f.Repo.Read(f.File("settings"))
	f.Spoke.Update(settings, func() { settings.Data["database"] += "-replica" })
	fleet.Eventually(t, func() error {
		if f.Repo.Read(f.File("settings")) == withheld {
			return errors.New("the change to the withheld value has made no commit")
		}
		return nil
	})
	require.Contains(t, runWithStatus(t, f, 0, "history", "--from", f.Repo.Clone(), "--limit=1", "--patch"), "Only values that are never shown")

	identity := newIdentity(t)
	f.Hub.Update(m.Target, func() { encryptFor(m, identity) })
	encrypted := "east/" + f.Name + "/configmaps/settings.sops.yaml"
	f.Repo.WaitForText(encrypted, "value: readable")
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Contains(t, decryptFile(t, f, encrypted, identity.String()), samplePassword)
	require.NotContains(t, f.Repo.Files(), f.File("settings"))

	dir = filepath.Join(f.Repo.Clone(), "east")
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(identity.String()), 0o600))
	runWithStatus(t, f, 0, "diff", dir, spoke)
	runWithStatus(t, f, 0, "restore", dir, spoke, "--yes", "--age-key-file", keyFile, "--map-namespace", f.Name+"="+f.Name+"-copy")
	require.Contains(t, f.Spoke.MustKubectl("get", "configmap/settings", "-n", f.Name+"-copy", "-o", "yaml"), samplePassword)
	f.Spoke.Update(settings, func() { settings.Data["database"] += "?pool=5" })
	setValue(f.Spoke, settings, "changed")
	difference := runWithStatus(t, f, 1, "diff", dir, spoke, "--age-key-file", keyFile)
	require.Contains(t, difference, "+  value: changed")
	requireNoTrace(t, samplePassword, map[string]string{"Git": f.Repo.History(), "the log": f.Operator.Log(), "diff": difference})
}

func TestCredentialsInTheClearAreTakenOutOfTheTipAndNamed(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(databaseSettings(f))
	m := f.NewMirror("configmaps")
	m.Target.Spec.Plaintext = []v1alpha1.PlaintextValues{{Kind: "ConfigMap", Names: []string{"set*"}, Paths: []string{"/data/database"}}}
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Contains(t, f.Repo.Read(f.File("settings")), samplePassword)

	f.Hub.Update(m.Target, func() { m.Target.Spec.Plaintext = nil })
	f.Hub.WaitFor(m.Target, "Complete", "False/CredentialsWithheld")
	require.NotContains(t, f.Repo.Read(f.File("settings")), samplePassword)
	name := "ConfigMap " + f.Name + "/settings"
	require.Equal(t, []string{name}, m.Target.Status.ExposedObjects)
	require.Contains(t, f.Repo.Git("log", "-1", "--format=%B"), "Rotate those credentials.\n"+name)
	history := runWithStatus(t, f, 0, "history", "--from", f.Repo.Clone(), "--patch", "--exposed")
	require.NotContains(t, history, "(withheld)", "only the first commit has exposed the password")
	require.Contains(t, history, "value: readable")
	require.NotContains(t, history, samplePassword)
}

func TestAFolderThatFluxAppliesGetsNoPlaceholder(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Spoke.InstallFluxKinds("source-controller")
	f.Spoke.InstallFluxKinds("kustomize-controller")
	f.Spoke.Apply(fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet}, spec: {url: %q, ref: {branch: main}, interval: 1h}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: east},
 spec: {path: ./east, prune: true, interval: 1h, sourceRef: {kind: GitRepository, name: fleet}}}`, f.Repo.URL))
	settings := f.ConfigMap("settings", "readable")
	f.Spoke.Create(settings)
	m := f.Mirror("configmaps")
	other, rule := m.Sibling("record", "record")
	f.Hub.Create(other, rule)
	f.Hub.WaitFor(other, "Complete", "True")
	before := f.Repo.Read(f.File("settings"))

	f.Spoke.Update(settings, func() { settings.Data = databaseSettings(f).Data })
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Contains(t, m.Target.Status.Refused[0].Message, "/data/database holds a credential, and Flux or Argo CD applies the folder")
	require.Equal(t, before, f.Repo.Read(f.File("settings")))
	f.Hub.WaitFor(other, "Complete", "False/CredentialsWithheld")
	require.NotContains(t, f.Repo.History(), samplePassword)
}
