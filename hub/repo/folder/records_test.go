package folder

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	provisionedVolume = "apiVersion: v1\nkind: PersistentVolume\nmetadata:\n  name: disk\n  annotations:\n    pv.kubernetes.io/provisioned-by: csi\n"
	//nolint:gosec // An example.
	operatorsSecret = `{apiVersion: v1, kind: Secret, data: {password: d29tYmF0},
		metadata: {name: db, namespace: shop, ownerReferences: [{apiVersion: a.io/v1, kind: Database, name: ledger, controller: true}]}}`
)

// appliedBy returns a live ConfigMap that a Kustomization applies, and the line of the ConfigMap's record.
func appliedBy(kustomization, name string) (live, recordLine string) {
	live = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop, labels: {%s: %s}}}", name, manifest.FluxNameLabel, kustomization)
	return live, manifest.RecordLine(manifest.Record{Labels: map[string]string{manifest.FluxNameLabel: kustomization}}.String())
}

func newRecordingFolder(t *testing.T, content fileContents) *testFolder {
	t.Helper()
	f := newTestFolder(t, ".", content)
	f.KeepsRecords = true
	return f
}

func TestWhichFoldersKeepRecords(t *testing.T) {
	for why, c := range map[string]struct {
		files  fileContents
		marker Marker
		want   bool
	}{
		"a new folder":               {files: fileContents{"README.md": "a"}, want: true},
		"a mirror without records":   {fileContents{"a.yaml": mark + configMap("shop", "a")}, Marker{}, true},
		"a hand-written document":    {files: fileContents{"a.yaml": configMap("shop", "a")}},
		"a kustomization":            {files: fileContents{"kustomization.yaml": "resources: []"}},
		"a document that came later": {fileContents{"a.yaml": configMap("shop", "a")}, Marker{HasRecords: true}, true},
	} {
		require.Equal(t, c.want, KeepsRecords(c.marker, newTestFolder(t, ".", c.files).Index), why)
	}
}

func TestARecordFollowsItsObject(t *testing.T) {
	first, firstLine := appliedBy("apps", "a")
	second, secondLine := appliedBy("shop", "a")
	neighbour, _ := appliedBy("apps", "b")
	for why, placement := range map[string]v1alpha1.PathTemplate{"in a file of its own": "", "in a shared file": "all.yaml"} {
		f := newRecordingFolder(t, fileContents{"README.md": "a"})
		f.Placement.Default = placement
		require.Contains(t, f.mirror(spoke.Create, first, neighbour), "+"+firstLine, why)
		require.Equal(t, f.paths()[1]+"\n-"+firstLine+"+"+secondLine, f.write(second), why)
	}
}

func TestAnAdoptedFolderGetsNothingThatOnlyARestoreNeeds(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{"mine.yaml": configMap("shop", "mine")})
	live, _ := appliedBy("apps", "a")
	require.NotContains(t, f.mirror(spoke.Create, live), manifest.RecordPrefix)

	withID := "{apiVersion: ec2.services.k8s.aws/v1, kind: VPC, metadata: {name: a, namespace: shop}, status: {vpcID: a}}"
	require.Len(t, f.plan(spoke.Create, withID).Skipped, 1, "the object is written, but its id is not")

	outcome := f.plan(spoke.Create, provisionedVolume, operatorsSecret)
	require.Empty(t, outcome.Files)
	require.Len(t, outcome.Skipped, 2, "the target has to say that it is not complete")
}

func TestAProvisionedVolumeIsInAFileThatNoToolApplies(t *testing.T) {
	f := newRecordingFolder(t, fileContents{"_cluster/persistentvolumes/disk.yaml": mark + provisionedVolume})
	f.Placement.Default = "all.yaml"
	f.write(provisionedVolume)
	require.Equal(t, []string{"_cluster/persistentvolumes/disk.recovery"}, f.paths())
	f.remove(provisionedVolume)
	require.Empty(t, f.paths())
}

func TestADocumentThatOutlivesItsObjectDoesNotSayThatItIsBeingDeleted(t *testing.T) {
	leaving := liveObjectOf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, deletionTimestamp: '2026-01-01T00:00:00Z'}}")
	leaving.Object.DeletionRequestedAt = time.Now()
	require.JSONEq(t, `{"deleting":true}`, Folder{KeepsRecords: true, Format: &DocumentFormat{}}.record(leaving))
	require.Empty(t, Folder{KeepsRecords: true, Format: &DocumentFormat{}, Prune: v1alpha1.PruneNever}.record(leaving))
}

func TestTheRecordOfASecretIsEncrypted(t *testing.T) {
	written := newRecordingFolder(t, fileContents{"README.md": "a"}).mirror(spoke.Create, operatorsSecret)
	require.Contains(t, written, manifest.RecordPrefix+"ENC[")
	require.NotContains(t, written, "ledger")
}
