package folder

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke"
)

// fluxWorkload returns a Deployment that the Kustomization app has applied. spec has the fields of its spec, and owned
// has the fieldsV1 keys that Flux still owns there. entries are further lines of managedFields.
func fluxWorkload(spec, owned, entries string) string {
	return appliedAs("app", "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  managedFields:\n"+
		"  - {manager: kustomize-controller, operation: Apply, apiVersion: apps/v1, time: '2026-01-01T00:00:00Z', "+
		"fieldsV1: {'f:spec': {'f:paused': {}, "+owned+"}}}\n"+entries+"spec: {paused: true, "+spec+"}\n")
}

func workloadDocument(line string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\nspec:\n  paused: true\n" + line
}

func TestAWriteWithoutAnEntryInManagedFieldsIsNotTakenForFluxs(t *testing.T) {
	two, zero := fluxWorkload("replicas: 2", "'f:replicas': {}", ""), fluxWorkload("replicas: 0", "", "")
	for name, c := range map[string]struct{ line, postBuild, before, after, want, refused string }{
		"a scale to zero": {line: "  replicas: 2\n", before: two, after: zero, want: "app/web.yaml\n-  replicas: 2\n+  replicas: 0\n"},
		"a scale to zero from the default": {
			before: fluxWorkload("replicas: 1", "", ""), after: zero, want: "app/web.yaml\n+  replicas: 0\n",
		},
		"a count that is a variable": {
			line: "  replicas: ${COUNT}\n", postBuild: "  postBuild:\n    substitute:\n      COUNT: \"2\"\n", before: two, after: zero,
			want: "cluster/app.yaml\n-      COUNT: \"2\"\n+      COUNT: \"0\"\n",
		},
		"a count that is a hidden variable": {line: "  replicas: ${COUNT}\n", postBuild: hiddenVariables, before: two, after: zero, refused: "/spec/replicas"},
		"a field that goes back to its default": {
			line: "  revisionHistoryLimit: 3\n", before: fluxWorkload("revisionHistoryLimit: 3", "'f:revisionHistoryLimit': {}", ""),
			after: fluxWorkload("revisionHistoryLimit: 10", "", ""), want: "app/web.yaml\n-  revisionHistoryLimit: 3\n+  revisionHistoryLimit: 10\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newVariablesFolder(t, c.postBuild, fileContents{"app/web.yaml": workloadDocument(c.line)})
			f.see(liveObjectOf(t, c.before))
			patch, refused := f.follow(liveObjectOf(t, c.after))
			require.Equal(t, c.want, patch)
			require.Contains(t, refused, c.refused)
			require.Equal(t, c.refused == "", refused == "", refused)
		})
	}
}

func TestAScaleToZeroOfACustomKindIsWritten(t *testing.T) {
	custom := func(text string) string {
		return strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout").Replace(text)
	}
	f := newVariablesFolder(t, "", fileContents{"app/web.yaml": custom(workloadDocument("  replicas: 2\n"))})
	diff, _ := f.change(custom(fluxWorkload("replicas: 2", "'f:replicas': {}", "")), custom(fluxWorkload("replicas: 0", "'.': {}", "")), Extent{})
	require.Equal(t, "app/web.yaml\n-  replicas: 2\n+  replicas: 0\n", diff)
}

func TestAZeroThatMayBeAnAutoscalersIsNotWritten(t *testing.T) {
	const entry = "  - {manager: keda, operation: Update, subresource: scale, apiVersion: apps/v1, fieldsV1: {'f:spec': {'f:replicas': {}}}}\n"
	zero, written := fluxWorkload("replicas: 0", "", ""), workloadDocument("  replicas: 2\n")
	f := newVariablesFolder(t, "", fileContents{"app/web.yaml": written})
	diff, diverged := f.change(fluxWorkload("replicas: 1", "", entry), zero, Extent{})
	require.Empty(t, diff)
	require.True(t, diverged)

	f = newVariablesFolder(t, "", fileContents{
		"app/web.yaml":    written,
		"app/scaler.yaml": "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: s, namespace: shop}\nspec: {scaleTargetRef: {name: web}}\n",
	})
	diff, diverged = f.change(fluxWorkload("replicas: 2", "'f:replicas': {}", ""), zero, Extent{})
	require.Empty(t, diff)
	require.False(t, diverged)
}

func TestOnlyAnAppliersOwnWriteIsDroppedAfterTheApplierHasChanged(t *testing.T) {
	appliers := appliersFor(t, "app", fluxApplier("app", "app", ""))
	appliers.ChangedAt = map[string]time.Time{"Kustomization flux-system/app": time.Now()}
	f := newTestFolder(t, "app", fileContents{"app/web.yaml": workloadDocument("  minReadySeconds: 5\n")}).useAppliers(appliers)
	plan := func(after string) EditPlan {
		live := liveObjectOf(t, after)
		live.SeenAt = time.Now()
		before := liveObjectOf(t, fluxWorkload("minReadySeconds: 5", "'f:minReadySeconds': {}", ""))
		outcome, err := Plan(f.Folder, []Change{{LiveObject: live, Operation: spoke.Update, Before: before.Object}})
		require.NoError(t, err)
		return outcome
	}
	removed := fluxWorkload("", "", "")
	require.Len(t, plan(removed).Files, 1)

	byFlux := plan(replaced(removed, "00:00:00Z", "00:00:09Z"))
	require.Empty(t, byFlux.Files)
	require.Len(t, byFlux.Diverged, 1)
}

// indirectlyAppliedFolders returns folders with one document that the Kustomization app applies, although the cluster shows
// no applier whose path overlaps them.
func indirectlyAppliedFolders(t *testing.T, document, options string) map[string]*testFolder {
	t.Helper()
	hidden := appliersFor(t, "app")
	hidden.Partial = PartialLists{spoke.KustomizationKind: spoke.Only("shop")}
	hidden.Tracked = sets.New("Kustomization flux-system/app")
	declared := fileContents{"app/web.yaml": document, "clusters/prod/app.yaml": fluxApplier("app", "app", options)}
	return map[string]*testFolder{
		"known from the repository": newTestFolder(t, "app", declared).useAppliers(hidden),
		"through an overlay": newAppliedFolder(t, "app", fileContents{
			"app/web.yaml": document, "app/kustomization.yaml": "resources: [web.yaml]\n", "prod/kustomization.yaml": "resources: [../app]\n",
		}, fluxApplier("app", "prod", options)),
	}
}

func TestFluxsRevertIsNotWrittenIntoAFolderThatIsAppliedIndirectly(t *testing.T) {
	for name, f := range indirectlyAppliedFolders(t, workloadDocument("  replicas: 5\n"), "") {
		diff, diverged := f.change(fluxWorkload("replicas: 5", "'f:replicas': {}", ""), fluxWorkload("replicas: 2", "'f:replicas': {}", ""), Extent{})
		require.Empty(t, diff, name)
		require.True(t, diverged, name)
	}
}

const hiddenVariables = "  postBuild: {substituteFrom: [{kind: Secret, name: s}]}\n"

func TestACopyWithAHiddenValueGetsNoDocumentInAFolderThatIsAppliedIndirectly(t *testing.T) {
	for name, f := range indirectlyAppliedFolders(t, imageMap("web", "${HOST}/web", "x"), hiddenVariables) {
		t.Run(name, func(t *testing.T) {
			live := liveObjectOf(t, appliedAs("app", imageMap("copy", "hunter2/web", "x")))
			outcome, err := Plan(f.Folder, []Change{{LiveObject: live, Operation: spoke.Create}})
			require.NoError(t, err)
			require.Empty(t, outcome.Files)
			require.Len(t, outcome.Refused, 1)
			require.Contains(t, outcome.Refused[0].Cause.Message, "may hold the value of a variable")
		})
	}
}

func TestAMirrorBelowFluxsPathRefusesSubstitutedTextOnlyIfItIsApplied(t *testing.T) {
	for name, c := range map[string]struct {
		path, kustomization string
		isApplied           bool
	}{
		"not listed":             {"./clusters/prod", "clusters/prod/kustomization.yaml", false},
		"not listed at the root": {"./", "kustomization.yaml", false},
		"found by Flux's scan":   {"./clusters/prod", "other/kustomization.yaml", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAppliedFolder(t, "clusters/prod/mirror", fileContents{c.kustomization: "resources: []\n"},
				fluxApplier("root", c.path, ""), fluxApplier("app", "app", hiddenVariables))
			f.KeepsRecords = true
			patch, refused := f.follow(appliedState(t, "app", imageMap("web", "hunter2/web", "x")))
			require.Equal(t, c.isApplied, patch == "", refused)
			require.Equal(t, c.isApplied, refused != "")
		})
	}
}

func TestTextInAnAppliersPatchIsEscapedForItsParent(t *testing.T) {
	applier := fluxApplier("app", "apps/web", inShop+serverPatch)
	for postBuild, want := range map[string]string{inlineTag: "a$$$$b $${X}", "": "a$$b ${X}"} {
		content := fileContents{"apps/kustomization.yaml": "resources: [ks.yaml]\n", "apps/ks.yaml": applier, "apps/web/settings.yaml": settings}
		appliers := appliersFor(t, "apps", applier, fluxApplier("parent", "apps", postBuild))
		appliers.FromGit = sets.New(appliers.All[0].ID)
		f := newTestFolder(t, "apps", content).useAppliers(appliers)
		require.Contains(t, f.write(appliedAs("app", replaced(settings, "staging", "a$$b ${X}"))), want)
		require.Contains(t, f.write(appliedAs("app", replaced(settings, "staging", "other"))), "other")
	}
}

func TestArgoCDSubstitutesNothing(t *testing.T) {
	written := imageMap("web", "http://${HOST}:80", "x")
	f := newAppliedFolder(t, "app", fileContents{"app/web.yaml": written}, argoApplier("app", ""))
	diff, _ := f.change(written, replaced(written, "${HOST}", "db"), Extent{})
	require.Equal(t, "app/web.yaml\n-  image: http://${HOST}:80\n+  image: http://db:80\n", diff)
}

func TestAnAppliersEntryOfImagesKeepsFollowingTheNextTag(t *testing.T) {
	const rename, inDocument = "  images:\n  - name: shop/web\n    newName: eu/web\n", "apps/web/web.yaml\n-        image: shop/web:1.0\n+        image: shop/web:v3\n"
	for name, c := range map[string]struct{ applier, own, image, want string }{
		"Flux only renames":    {applier: fluxApplier("app", "apps/web", rename), image: "eu/web:v3", want: inDocument},
		"Argo CD only renames": {applier: argoApplier("apps/web", "    kustomize: {images: [shop/web=eu/web]}\n"), image: "eu/web:v3", want: inDocument},
		"the kustomization has the tag": {
			applier: fluxApplier("app", "apps/web", rename), own: "images:\n- name: shop/web\n  newName: us/web\n  newTag: v2\n", image: "eu/web:v3",
			want: "apps/web/kustomization.yaml\n-  newTag: v2\n+  newTag: v3\n",
		},
		"a digest joins the tag": {
			applier: fluxApplier("app", "apps/web", rename+"    newTag: v2@sha256:a\n"), image: "eu/web:v3@sha256:b",
			want: "apps/ks.yaml\n-    newTag: v2@sha256:a\n+    newTag: v3@sha256:b\n",
		},
		"a digest without a tag": {applier: fluxApplier("app", "apps/web", rename+"    newTag: v2\n"), image: "eu/web@sha256:b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAppliedFolder(t, "apps", fileContents{
				"apps/kustomization.yaml": "resources: [ks.yaml]\n", "apps/ks.yaml": c.applier,
				"apps/web/kustomization.yaml": "resources: [web.yaml]\n" + c.own, "apps/web/web.yaml": deployment,
			}, c.applier, fluxApplier("parent", "apps", ""))
			outcome := f.plan(spoke.Update, replaced(deployment, "shop/web:1.0", c.image))
			require.Equal(t, c.want, f.apply("apps", outcome.Files))
			require.Equal(t, c.want == "", len(outcome.Refused) > 0)
		})
	}
}

func TestAnUnseenChangeOfAVariablesConfigMapIsFound(t *testing.T) {
	f := newVariablesFolder(t, tagFromValues, fileContents{"app/web.yaml": imageMap("web", "web:${TAG}", "x"), "cluster/values.yaml": valuesText})
	f.Appliers.ConfigMaps = ConfigMapData{valuesID: {"TAG": "2.0"}}
	f.see(appliedState(t, "app", imageMap("web", "web:1.0", "x")), appliedState(t, "root", replaced(valuesText, "1.0", "2.0"), "TAG"))
	require.Equal(t, [2]int{1, 0}, f.resyncAll())

	// After a hotfix, the folder's value is ahead of a ConfigMap that a person maintains.
	f.see(appliedState(t, "app", imageMap("web", "web:1.0", "x"), "image"))
	require.Zero(t, f.resyncAll())
}

func TestAHotfixOfAVariableIsRefusedInAFolderThatIsDeclaredUnapplied(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{"web.yaml": imageMap("web", "web:${TAG}", "x")})
	f.Format.Applied = new(false)
	f.see(appliedState(t, "app", imageMap("web", "web:1.0", "x")))
	require.Zero(t, f.resyncAll())
	patch, refused := f.follow(appliedState(t, "app", imageMap("web", "web:2.0", "z"), "image", "note"))
	require.Equal(t, "web.yaml\n-  note: x\n+  note: z\n", patch)
	require.Contains(t, refused, "/data/image with ${TAG}")
}
