package restore

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/manifest"
)

const provisionedVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, annotations: {pv.kubernetes.io/provisioned-by: csi}},
  spec: {storageClassName: fast, persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: shop, name: data}, csi: {driver: csi, volumeHandle: vol-1}}} # {}`

func claim(name, spec string) string {
	return document("PersistentVolumeClaim", name, "spec: {"+spec+"}")
}

func volume(spec string) string { return document("PersistentVolume", "disk", "spec: {"+spec+"}") }

func TestAProvisionedVolumeIsAttachedOnlyIfAsked(t *testing.T) {
	folder := folderOf(t, provisionedVolume, claim("shop/data", "")+` # {"claim":{"volume":"disk","storageClass":"fast"}}`)
	listed := Volume{Name: "disk", Claim: "shop/data", StorageClass: "fast", Disk: "csi vol-1"}

	empty := planOf(folder, Options{})
	require.Equal(t, []Volume{listed}, empty.Volumes)
	require.Equal(t, Skip, empty.step("PersistentVolume", "disk").Action)
	require.Equal(t, overrides{"/spec/storageClassName": "fast"}, empty.step("PersistentVolumeClaim", "shop/data").assigned)

	reattached := planOf(folder, Options{ReattachVolumes: true})
	listed.Attached = true
	require.Equal(t, []Volume{listed}, reattached.Volumes)
	require.Equal(t, "disk", reattached.step("PersistentVolumeClaim", "shop/data").assigned[volumeNamePointer])
	require.Equal(t, "Retain", manifest.LookUp(reattached.step("PersistentVolume", "disk").object.Fields(), "/spec/persistentVolumeReclaimPolicy"))
}

func TestNoVolumeGoesToAClaimThatDidNotHaveIt(t *testing.T) {
	own := manifest.Fields{"namespace": "shop", "name": "data"}
	labelled := "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, labels: {a: b}}, spec: {}}"
	for why, c := range map[string]struct {
		texts []string
		// claimRef and volumeName are what the restore adds to the volume "disk" and to the claim shop/data.
		claimRef, volumeName manifest.Value
	}{
		"the volume names its claim": {[]string{volume("claimRef: {namespace: shop, name: data}") + " # {}", claim("shop/data", "")}, nil, "disk"},
		"the claim names its volume": {[]string{volume(""), claim("shop/data", "volumeName: disk")}, own, nil},
		"only one selector picks it": {[]string{labelled, claim("shop/data", "selector: {matchLabels: {a: b}}")}, own, "disk"},
		"nothing says whose it was":  {[]string{volume(""), claim("shop/data", "")}, reservedClaim, nil},
		"it was released by an older claim of that name": {
			[]string{volume("claimRef: {namespace: shop, name: data, uid: old}") + " # {}", claim("shop/data", "")}, nil, nil,
		},
		"two selectors pick it": {
			[]string{labelled, claim("shop/data", "selector: {matchLabels: {a: b}}"), claim("bank/data", "selector: {matchLabels: {a: b}}")}, reservedClaim, nil,
		},
		"it was free, and an empty claim would take it": {
			[]string{volume("storageClassName: a") + ` # {"managers":[{"name":"helm"}]}`, claim("shop/data", "storageClassName: a")}, reservedClaim, nil,
		},
		"it was free, and an operator's new claim would take it": {
			[]string{
				volume("storageClassName: a") + ` # {"managers":[{"name":"helm"}]}`,
				claim("shop/data", "storageClassName: a") + ` # {"generated":true,"claim":{"volume":"pvc-1","provisioned":true},` +
					`"owners":[{"apiVersion":"a.io/v1","kind":"Database","name":"a","controller":true}]}`,
			}, reservedClaim, nil,
		},
		"it was free, and no claim fits it": {
			[]string{volume("storageClassName: a") + ` # {"managers":[{"name":"helm"}]}`, claim("shop/data", "storageClassName: b")}, nil, nil,
		},
	} {
		p := planOf(folderOf(t, c.texts...), Options{})
		require.Equal(t, c.claimRef, p.step("PersistentVolume", "disk").assigned[claimRefPointer], why)
		require.Equal(t, c.volumeName, p.step("PersistentVolumeClaim", "shop/data").assigned[volumeNamePointer], why)
	}
}

func TestAMappedClaimGetsNoVolumeOfTheNamespaceThatItIsMappedTo(t *testing.T) {
	for why, c := range map[string]struct{ record, want string }{
		"the claim had a volume": {`{"claim":{"volume":"of-prod"}}`, "of-prod"},
		"the claim had none":     {"{}", ""},
	} {
		folder := folderOf(t, claim("prod/data", "")+" # "+c.record, claim("staging/data", "")+` # {"claim":{"volume":"of-staging"}}`,
			document("PersistentVolume", "of-staging", "spec: {claimRef: {namespace: staging, name: data}}")+" # {}")
		p := &Plan{options: Options{
			ObjectSelector: export.ObjectSelector{Filter: diff.Filter{Namespaces: []string{"prod"}}, Labels: labels.Everything()},
			Mapping:        Mapping{Namespaces: map[string]string{"prod": "staging"}},
		}}
		all, _, err := p.prepare(export.ManifestFolder{Objects: slices.Concat(folder.ofKind(volumeKind), folder.ofKind(claimKind))})
		require.NoError(t, err)
		require.Equal(t, c.want, pairVolumes(all)[identity("PersistentVolumeClaim", "staging/data")], why)
	}
}
