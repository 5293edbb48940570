package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func newIdentity(t *testing.T) *age.X25519Identity {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return identity
}

func encryptFor(m *fleet.Mirror, identity *age.X25519Identity) {
	m.Target.Spec.Encryption = &v1alpha1.Encryption{Age: v1alpha1.Age{Recipients: v1alpha1.Recipients{PublicKeys: []string{identity.Recipient().String()}}}}
}

// secret returns a Secret in the test's namespace with one key, "value", and the path of its encrypted file in Git.
func secret(f *fleet.Fleet, name, value string) (*corev1.Secret, string) {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: name}, Data: map[string][]byte{"value": []byte(value)}},
		"east/" + f.Name + "/secrets/" + name + ".sops.yaml"
}

// decryptFile decrypts a file of the mirror with the sops command, which checks its MAC.
func decryptFile(t *testing.T, f *fleet.Fleet, file, identity string) string {
	t.Helper()
	return fleet.Run(t, "sops", "SOPS_AGE_KEY="+identity, "decrypt", filepath.Join(f.Repo.Clone(), file))
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// requireNoTrace requires that no text in places contains value, either in the clear or in base64 at any of its three alignments.
// The value must be at least 17 bytes long.
func requireNoTrace(t *testing.T, value string, places map[string]string) {
	t.Helper()
	for place, text := range places {
		require.NotEmpty(t, text, place)
		for _, form := range []string{value, encoded(value[:15]), encoded(value[1:16]), encoded(value[2:17])} {
			require.NotContains(t, text, form, place)
		}
	}
}

// readDataDirectory returns the content of every file in the hub's data directory, including the open files that the hub has unlinked.
func readDataDirectory(t *testing.T, f *fleet.Fleet) string {
	t.Helper()
	named, _ := filepath.Glob(filepath.Join(f.Operator.DataDir, "*"))
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", f.Operator.PID()))
	contents := []string{"scratch"}
	for _, path := range append(named, descriptors...) {
		if target, err := os.Readlink(path); strings.HasPrefix(target, f.Operator.DataDir) || err != nil && !strings.HasPrefix(path, "/proc") {
			contents = append(contents, fleet.ReadFile(t, path))
		}
	}
	all := strings.Join(contents, "\n")
	if len(descriptors) > 0 {
		require.Contains(t, all, "ENC[AES256_GCM", "the scratch file was read")
	}
	return all
}

func TestNoSecretValueLeavesInTheClear(t *testing.T) {
	f := fleet.Alone(t)
	const marker = "marker-that-must-not-leave-7f3a"
	flags := []string{"--log-level=debug", "--additional-sensitive-resources=" + widgetGroup(f) + "/widgets"}
	f.Start(flags...)
	f.Spoke.Create(widgetCRD(f, "v1"))
	widget := strings.Replace(applyWidget(t, f, "v1", "vault", "spec: {deep: [{name: "+marker+"}]}\nother: "+marker), ".yaml", ".sops.yaml", 1)
	applyWidget(t, f, "v1", "unsealable", "sops: "+marker)
	f.Spoke.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: db, annotations: {example.com/previous: %[2]s-old, name: harmless}}
stringData: {password: %[2]s, token_unencrypted: %[2]s, metadata: x%[2]s, sops: xx%[2]s}`, f.Name, marker))
	db, file := secret(f, "db", "")
	objects, _ := configMaps(f, 1)
	identity := newIdentity(t)
	m := f.NewMirror("configmaps", "secrets", "widgets")
	m.Rule.Spec.Rules[0].APIGroups = []string{"", widgetGroup(f)}
	encryptFor(m, identity)
	m.Start()

	require.Contains(t, decryptFile(t, f, file, identity.String()), "token_unencrypted: "+encoded(marker))
	require.Contains(t, decryptFile(t, f, widget, identity.String()), "other: "+marker)
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Contains(t, m.Target.Status.Refused[0].Message, "top-level field named sops")

	// The hub has only public keys, so it cannot decrypt. After a restart it must still know that the Secrets have not changed.
	commits := len(f.Repo.Log("%s"))
	f.Stop()
	f.Start(flags...)
	f.RequestReconcile(m.Target)
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), commits+1)

	sealed := f.Repo.Read(file)
	f.Spoke.Update(db, func() { db.Data["password"] = []byte(marker + "-new") })
	require.Eventually(t, func() bool { return f.Repo.Read(file) != sealed }, fleet.WaitTimeout, 50*time.Millisecond)
	require.Contains(t, decryptFile(t, f, file, identity.String()), encoded(marker+"-new"))

	requireNoTrace(t, marker, map[string]string{
		"the history":        f.Repo.Git("cat-file", "--batch-all-objects", "--batch"),
		"the data directory": readDataDirectory(t, f),
		"the log":            f.Operator.Log(),
		"the Events":         f.Hub.MustKubectl("get", "events", "-A", "-o", "yaml"),
		"the statuses":       f.Hub.MustKubectl("get", "tideway", "-A", "-o", "yaml"),
		"the metrics":        metrics(t, f),
	})
	f.Spoke.Delete(db)
	f.Repo.WaitForFiles(f.File("item-00"), widget, "east/.sops.yaml")
}

func TestFluxOpensTheEncryptedFiles(t *testing.T) {
	f := fleet.For(t)
	db, _ := secret(f, "db", "hunter2")
	db.Labels, db.Annotations = map[string]string{"data": "yes"}, map[string]string{"example.com/owner": "payments", "count": "3"}
	db.Data["binary"], db.Data["empty"] = []byte{0, 1, 255}, []byte{}
	agents, agentsFile := secret(f, "agent", "key")
	agents.Labels = map[string]string{"tideway.dev/agent": "true"}
	f.Spoke.Create(db, agents)
	identity := newIdentity(t)
	m := f.NewMirror("secrets")
	m.Target.Spec.IncludeNamespaces = true
	encryptFor(m, identity)
	m.Start()
	require.NotContains(t, f.Repo.Files(), agentsFile)

	rebuilt := f.NewSpoke()
	rebuilt.RunFlux(f.Repo)
	rebuilt.MustKubectl("create", "secret", "generic", "keys", "--from-literal=mirror.agekey="+identity.String())
	rebuilt.Apply(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: restore}
spec:
  interval: 1h
  path: east
  prune: false
  sourceRef: {kind: GitRepository, name: mirror}
  decryption: {provider: sops, secretRef: {name: keys}}`)
	rebuilt.MustKubectl("wait", "kustomization/restore", "--for=condition=Ready", "--timeout="+fleet.WaitTimeout.String())

	restored := db.DeepCopy()
	rebuilt.Get(restored)
	require.Equal(t, db.Data, restored.Data)
	require.Subset(t, restored.Labels, db.Labels)
	require.Subset(t, restored.Annotations, db.Annotations)
}

func TestATypeThatBecomesSensitiveLosesItsClearFile(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	_, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	encryptFor(m, newIdentity(t))
	m.Start()
	f.Stop()
	f.Start("--additional-sensitive-resources=configmaps,example.com/credential")
	f.Repo.WaitForFiles(strings.Replace(files[0], ".yaml", ".sops.yaml", 1), "east/.sops.yaml")
	f.Hub.WaitUntil(m.Target, func() bool {
		return strings.Contains(conditionMessage(m.Target, "EncryptionConfigured"), "serves no example.com/credential:")
	})
}

func TestWithoutAUsableKeySecretsWaitAndTheRestFlows(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	db, file := secret(f, "db", "hunter2")
	f.Spoke.Create(db)
	identity := newIdentity(t)
	m := f.NewMirror("configmaps", "secrets")
	m.Target.Spec.Encryption = &v1alpha1.Encryption{
		SecretRef: &v1alpha1.SecretReference{Name: "keys"},
		Age:       v1alpha1.Age{Recipients: v1alpha1.Recipients{ExtractFromSecret: true}},
	}
	m.Start()
	f.Hub.WaitFor(m.Target, "EncryptionConfigured", "False/MissingSecret")
	require.EqualValues(t, 1, m.Target.Status.Skipped)
	require.Equal(t, files, f.Repo.Files())

	keys, _ := secret(f, "keys", "")
	keys.Data = map[string][]byte{"mine.agekey": []byte("\ufeff# created by age-keygen\r\n" + identity.String() + "\r\n")}
	f.Hub.Create(keys)
	f.Repo.WaitForText(file, identity.Recipient().String())
	f.Hub.WaitFor(m.Target, "Complete", "True")

	for _, notARecipient := range []string{identity.String(), "age1yubikey1qwqvurupr0xf9ykv4fqm2lfvj5fnxdxqm6hkj7v8d3kkrjvwn9qxqxh5l8p"} {
		f.Hub.Update(m.Target, func() { m.Target.Spec.Encryption.Age.Recipients.PublicKeys = []string{notARecipient} })
		require.NotContains(t, f.Hub.WaitFor(m.Target, "EncryptionConfigured", "False/InvalidConfig"), notARecipient)
	}
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsSkipped")
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, decryptFile(t, f, file, identity.String()), encoded("hunter2"), "losing the key deletes nothing")
}

func TestAGeneratedKeyComesWithAWarningAndNewRecipientsEncryptAgain(t *testing.T) {
	f := fleet.For(t)
	db, file := secret(f, "db", "hunter2")
	f.Spoke.Create(db)
	m := f.NewMirror("secrets")
	m.Target.Spec.Encryption = &v1alpha1.Encryption{
		SecretRef: &v1alpha1.SecretReference{Name: "keys"},
		Age:       v1alpha1.Age{Recipients: v1alpha1.Recipients{GenerateWhenMissing: true}},
	}
	m.Start()
	keys, _ := secret(f, "keys", "")
	f.Hub.Get(keys)
	require.Empty(t, keys.OwnerReferences, "the key outlives the target")
	require.Contains(t, decryptFile(t, f, file, string(keys.Data["identity.agekey"])), encoded("hunter2"))
	require.Eventually(t, func() bool {
		return strings.Contains(f.Hub.MustKubectl("get", "events", "-n", f.Name, "--field-selector=type=Warning,reason=KeyGenerated"), "back it up")
	}, fleet.WaitTimeout, 100*time.Millisecond)

	successor := newIdentity(t)
	f.Hub.Update(m.Target, func() { encryptFor(m, successor) })
	f.Repo.WaitForText(file, successor.Recipient().String())
	require.Equal(t, 1, strings.Count(f.Repo.Read(file), "recipient:"))
	require.Contains(t, decryptFile(t, f, file, successor.String()), encoded("hunter2"))

	// A user's own sops command finds the recipients in the folder's .sops.yaml.
	folder := filepath.Join(f.Repo.Clone(), "east")
	mine := filepath.Join(folder, "mine.sops.yaml")
	require.NoError(t, os.WriteFile(mine, []byte("kind: Secret\ndata: {a: b}\n"), 0o600))
	require.Contains(t, fleet.Run(t, "sops", "--config", filepath.Join(folder, ".sops.yaml"), "encrypt", mine), successor.Recipient().String())
}

func TestCommitsAreSignedWithAGivenOrAGeneratedKey(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	verify := func(publicKey string) {
		f.Repo.Git("-c", "gpg.ssh.program="+fleet.Require(t, "ssh-keygen"),
			"-c", "gpg.ssh.allowedSignersFile="+fleet.WriteFile(t, "noreply@tideway.dev "+publicKey), "verify-commit", "main")
	}
	m := f.NewMirror("configmaps")
	m.Git.Spec.Commit.Signing = &v1alpha1.Signing{SecretRef: v1alpha1.SecretReference{Name: "signing"}}
	m.Create()
	f.Hub.WaitFor(m.Target, "Ready", "False/SecretNotFound")
	require.Empty(t, f.Repo.Tip(), "nothing is pushed unsigned")

	f.Hub.Update(m.Git, func() { m.Git.Spec.Commit.Signing.GenerateWhenMissing = true })
	f.Hub.WaitForReady(m.Git, m.Target)
	verify(m.Git.Status.SigningPublicKey)

	signing, _ := secret(f, "signing", "")
	for _, key := range []fleet.SSHKey{fleet.NewSSHKey(t, "rsa", "open sesame"), fleet.NewSSHKey(t, "ecdsa", "")} {
		f.Hub.Update(signing, func() {
			signing.Data = map[string][]byte{"signing.key": []byte(key.Private), "passphrase": []byte("open sesame")}
		})
		editAndWaitForCommit(f, objects[0])
		verify(key.Public)
		f.Hub.WaitUntil(m.Git, func() bool { return m.Git.Status.SigningPublicKey == key.Public })
	}
}
