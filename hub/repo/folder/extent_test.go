package folder

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// change plans and commits a change of an object to after. It returns the diff, and whether the object stays diverged.
// before may be "".
func (f *testFolder) change(before, after string, extent Extent) (diff string, diverged bool) {
	f.t.Helper()
	c := Change{LiveObject: liveObjectOf(f.t, after), Operation: spoke.Update, Extent: extent}
	if before != "" {
		c.Before = liveObjectOf(f.t, before).Object
	}
	f.live[c.Identity()] = c.LiveObject
	outcome, err := Plan(f.Folder, []Change{c})
	require.NoError(f.t, err)
	require.Empty(f.t, outcome.Refused)
	diff = f.apply(f.Index.path, outcome.Files)

	again, err := Plan(f.Folder, []Change{c})
	require.NoError(f.t, err)
	require.Empty(f.t, again.Files, "planning the same change again must edit nothing")
	return diff, len(outcome.Diverged) > 0
}

func TestAnEditCarriesOnlyWhatChanged(t *testing.T) {
	scaled := func(text string) string { return replaced(text, "replicas: 2", "replicas: 3") }
	patched := replaced(deployment, "fast", "patched")
	pinned := replaced(deployment, "web:1.0", "web:1.0@sha256:a")
	mirrored := replaced(deployment, "shop/web", "mirror.example/shop/web")
	restarted := replaced(deployment, "      labels: {app: web}\n", "      labels: {app: web}\n      annotations: {kubectl.kubernetes.io/restartedAt: now}\n")
	reloaded := replaced(deployment, "value: fast}\n", "value: fast}\n        - {name: STAKATER_A_CONFIGMAP, value: f00}\n")
	const count, tag = "-  replicas: 2\n+  replicas: 3\n", "-        image: shop/web:1.0\n+        image: shop/web:2.0\n"

	for why, c := range map[string]struct {
		before, after, want string
		diverged            bool
	}{
		"a patched value stays out":        {patched, scaled(patched), count, true},
		"a pin stays out of a new count":   {deployment, scaled(pinned), count, false},
		"a new tag loses its pin":          {pinned, replaced(deployment, "web:1.0", "web:2.0@sha256:b"), tag, false},
		"a new tag loses its mirror":       {mirrored, replaced(mirrored, "web:1.0", "web:2.0"), tag, true},
		"a restart is no change":           {deployment, restarted, "", false},
		"a restart stays out of a change":  {restarted, scaled(restarted), count, false},
		"Reloader's variable is no change": {deployment, reloaded, "", false},
	} {
		for layout, files := range map[string]fileContents{
			"plain":     {"web.yaml": deployment},
			"kustomize": {"web.yaml": deployment, "kustomization.yaml": "resources: [web.yaml]"},
		} {
			t.Run(why+"/"+layout, func(t *testing.T) {
				diff, diverged := newTestFolder(t, ".", files).change(c.before, c.after, Extent{})
				if c.want == "" {
					require.Empty(t, diff)
				} else {
					require.Equal(t, "web.yaml\n"+c.want, diff)
				}
				require.Equal(t, c.diverged, diverged)
			})
		}
	}
}

func TestAPatchCarriesOnlyWhatChanged(t *testing.T) {
	f := newOverlayFolder(t, "prod", "", nil)
	patched := replaced(deployment, "fast", "patched")
	diff, diverged := f.change(patched, replaced(patched, "replicas: 2", "replicas: 3"), Extent{})
	require.Contains(t, diff, "+  replicas: 3\n")
	require.NotContains(t, diff, "patched")
	require.True(t, diverged)
}

func TestARestartIsWrittenOnlyIntoAFolderOfTideways(t *testing.T) {
	restarted := replaced(deployment, "      labels: {app: web}\n", "      labels: {app: web}\n      annotations: {kubectl.kubernetes.io/restartedAt: now}\n")
	f := newTestFolder(t, ".", nil)
	require.NotContains(t, f.write(restarted), "annotations")
	require.Empty(t, f.write(replaced(restarted, "now", "later")))
	f.KeepsRecords = true
	require.Contains(t, f.write(restarted), "restartedAt: now")
}

func TestAProposalChangesOnlyItsFieldsInTidewaysOwnDocument(t *testing.T) {
	f := newTestFolder(t, ".", nil)
	f.KeepsRecords = true
	f.write(deployment)
	f.Proposing = true
	others := replaced(deployment, "fast", "slow")
	diff, _ := f.change(others, replaced(others, "replicas: 2", "replicas: 3"), Extent{})
	require.Equal(t, "shop/apps/deployments/web.yaml\n-  replicas: 2\n+  replicas: 3\n", diff)
}

// managedConfigMap returns a ConfigMap whose keys a and b have the value "live". Each writer is a field manager's name, the second of
// its write, and the key that it owns.
func managedConfigMap(writers ...[3]string) string {
	var entries strings.Builder
	for _, w := range writers {
		fmt.Fprintf(&entries, "  - {manager: %s, operation: Update, apiVersion: v1, time: '2026-01-01T00:00:%sZ', fieldsV1: {'f:data': {'f:%s': {}}}}\n",
			w[0], w[1], w[2])
	}
	return configMap("shop", "a") + "  managedFields:\n" + entries.String() + "data: {a: live, b: live}\n"
}

func TestManagedFieldsLimitAnEdit(t *testing.T) {
	written := configMap("shop", "a") + "data: {a: git, b: git, c: git}\n"
	gap := time.Date(2026, 1, 1, 0, 0, 20, 0, time.UTC)
	old, recent := [3]string{"kubectl-create", "10", "a"}, [3]string{"kubectl-edit", "30", "b"}
	byFlux := [3]string{"kustomize-controller", "30", "a"}
	for why, c := range map[string]struct {
		before, after      string
		extent             Extent
		proposing, applied bool
		want               string
	}{
		"only a write in the gap": {after: managedConfigMap(old, recent), extent: Extent{Since: gap}, want: "{a: git, b: live, c: git}"},
		"a removal, if the document matched before the gap": {
			after: managedConfigMap(old, recent), extent: Extent{Since: gap, Undated: true}, want: "{a: git, b: live}",
		},
		"a key that its map's creator has lost": {
			after: replaced(managedConfigMap(old, recent), "{'f:a': {}}", "{}"), extent: Extent{Since: gap}, want: "{a: git, b: live, c: git}",
		},
		"no value that an apply has only confirmed": {
			after: managedConfigMap(old, recent, [3]string{"kubectl", "30", "a"}), extent: Extent{Since: gap}, want: "{a: git, b: live, c: git}",
		},
		"nothing that Flux has applied from the folder": {
			after: managedConfigMap(byFlux, recent), extent: Extent{Since: gap}, applied: true, want: "{a: git, b: live, c: git}",
		},
		"what Flux has applied from elsewhere": {after: managedConfigMap(byFlux, recent), extent: Extent{Since: gap}, want: "{a: live, b: live, c: git}"},
		"a proposal has what people have set":  {after: managedConfigMap(byFlux, recent), proposing: true, want: "{a: git, b: live, c: git}"},
		"nothing that admission has changed along with a write": {
			before: written, after: managedConfigMap(old, recent), extent: Extent{SingleWrite: true}, want: "{a: git, b: live}",
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := newTestFolder(t, ".", fileContents{"a.yaml": written})
			f.Proposing, f.Format.Applied = c.proposing, &c.applied
			f.change(c.before, c.after, c.extent)
			got, err := manifest.Parse([]byte(f.read("a.yaml")))
			require.NoError(t, err)
			want, err := manifest.ParseValue([]byte(c.want))
			require.NoError(t, err)
			require.Equal(t, want, got["data"])
		})
	}
}

func TestATagGoesPastAnEntryThatOnlyRenamesItsImage(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{"web.yaml": deployment, "kustomization.yaml": "resources: [web.yaml]\nimages: [{name: shop/web, newName: eu/web}]\n"})
	require.Equal(t, "web.yaml\n-        image: shop/web:1.0\n+        image: shop/web:2.0\n", f.write(replaced(deployment, "shop/web:1.0", "eu/web:2.0")))
}
