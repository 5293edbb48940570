package folder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	inlineTag     = "  postBuild:\n    substitute:\n      TAG: \"1.0\"\n"
	tagFromValues = "  postBuild:\n    substituteFrom: [{kind: ConfigMap, name: values}]\n"
	valuesText    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: values\n  namespace: flux-system\ndata:\n  TAG: \"1.0\"\n"
)

var valuesID = manifest.Identity{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "flux-system", Name: "values"}

// imageMap returns a ConfigMap in the namespace shop with the keys image and note.
func imageMap(name, image, note string) string {
	return configMap("shop", name) + "data:\n  image: " + image + "\n  note: " + note + "\n"
}

// appliedState returns an object that a Kustomization has applied, and in which a person has then written some keys of data.
func appliedState(t *testing.T, applier, text string, byHand ...string) *LiveObject {
	t.Helper()
	live := liveObjectOf(t, text)
	record := manifest.Record{
		Managers: []manifest.Manager{{Name: "kustomize-controller"}},
		Labels:   map[string]string{manifest.FluxNameLabel: applier, manifest.FluxNamespaceLabel: "flux-system"},
	}
	live.Object.AppliedByFlux, live.Object.Manager = true, "kustomize-controller"
	for _, key := range byHand {
		owned := manifest.Fields{"f:data": manifest.Fields{"f:" + key: manifest.Fields{}}}
		record.Managers = append(record.Managers, manifest.Manager{Name: "kubectl-edit", Fields: owned})
		live.Object.Manager = "kubectl-edit"
	}
	live.Object.Record = record.String()
	return live
}

// see puts objects into the fake cluster without planning anything.
func (f *testFolder) see(objects ...*LiveObject) {
	for _, live := range objects {
		f.live[live.Identity()] = live
	}
}

// follow plans and commits the change to a new state of an object. It returns the diff, and the messages of the refusals.
func (f *testFolder) follow(live *LiveObject) (patch, refused string) {
	f.t.Helper()
	change := Change{LiveObject: live, Operation: spoke.Create}
	if before := f.live[live.Identity()]; before != nil {
		change.Operation, change.Before = spoke.Update, before.Object
	}
	f.see(live)
	outcome, err := Plan(f.Folder, []Change{change})
	require.NoError(f.t, err)
	for _, refusal := range outcome.Refused {
		require.Equal(f.t, v1alpha1.RenderDoesNotMatchLiveReason, refusal.Cause.Reason)
		refused += refusal.Cause.Message
	}
	for _, edit := range outcome.Edits {
		require.Same(f.t, live, edit.LiveObject)
	}
	return f.apply(f.Index.path, outcome.Files), refused
}

// resyncAll returns the number of objects that a resync would write, and of those that it refuses.
func (f *testFolder) resyncAll() [2]int {
	f.t.Helper()
	var snapshot ClusterSnapshot
	for _, live := range f.live {
		snapshot.Selected = append(snapshot.Selected, live)
	}
	found, err := PlanResync(f.Folder, snapshot)
	require.NoError(f.t, err)
	return [2]int{len(found.Changes), len(found.Refused)}
}

// newVariablesFolder returns a repository in which the Kustomization root applies cluster/, and with it the Kustomization app for app/.
func newVariablesFolder(t *testing.T, postBuild string, content fileContents) *testFolder {
	t.Helper()
	root, app := fluxApplier("root", "cluster", ""), fluxApplier("app", "app", postBuild)
	content["cluster/app.yaml"] = app
	appliers := appliersFor(t, ".", root, app)
	appliers.ConfigMaps = ConfigMapData{valuesID: {"TAG": "1.0"}}
	f := newTestFolder(t, ".", content).useAppliers(appliers)
	f.see(appliedState(t, "root", app))
	return f
}

func TestAHotfixEditsTheDefinitionOfItsVariableUntilFluxHasAppliedIt(t *testing.T) {
	generator := "resources: [app.yaml]\nconfigMapGenerator:\n- name: values\n  namespace: flux-system\n" +
		"  options: {disableNameSuffixHash: true}\n  literals:\n  - TAG=1.0\n"
	for name, tc := range map[string]struct{ postBuild, file, content, line string }{
		"in the Kustomization": {postBuild: inlineTag, file: "cluster/app.yaml", line: `      TAG: "1.0"`},
		"in a ConfigMap":       {postBuild: tagFromValues, file: "cluster/values.yaml", content: valuesText, line: `  TAG: "1.0"`},
		"in a generator":       {postBuild: tagFromValues, file: "cluster/kustomization.yaml", content: generator, line: "  - TAG=1.0"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newVariablesFolder(t, tc.postBuild, fileContents{"app/web.yaml": imageMap("web", "web:${TAG}", "x"), tc.file: tc.content})
			f.see(appliedState(t, "app", imageMap("web", "web:1.0", "x")))
			if tc.content != "" {
				f.see(appliedState(t, "root", valuesText))
			}
			require.Zero(t, f.resyncAll())

			old := "1.0"
			for _, tag := range []string{"1.1", "1.2", "1.0", "1.3"} {
				patch, refused := f.follow(appliedState(t, "app", imageMap("web", "web:"+tag, "x"), "image"))
				require.Empty(t, refused)
				require.Equal(t, tc.file+"\n-"+replaced(tc.line, "1.0", old)+"\n+"+replaced(tc.line, "1.0", tag)+"\n", patch)
				require.Zero(t, f.resyncAll(), "the cluster still has the old definition")
				old = tag
			}
			patch, refused := f.follow(appliedState(t, "app", imageMap("web", "web:1.0", "x")))
			require.Empty(t, patch+refused, "Flux puts the old value back before it has the commit")
			require.Zero(t, f.resyncAll())
		})
	}
}

func TestAHotfixThatWasNotSeenEditsTheDefinitionUnlessGitHasChangedItToo(t *testing.T) {
	f := newVariablesFolder(t, inlineTag, fileContents{"app/web.yaml": imageMap("web", "web:${TAG}", "x")})
	live := appliedState(t, "app", imageMap("web", "web:2.0", "x"), "image")
	f.see(live)
	require.Equal(t, [2]int{1, 0}, f.resyncAll())
	outcome, err := Plan(f.Folder, []Change{{LiveObject: live, Operation: spoke.Update}})
	require.NoError(t, err)
	require.Equal(t, "cluster/app.yaml\n-      TAG: \"1.0\"\n+      TAG: \"2.0\"\n", f.apply(".", outcome.Files))

	f.commit(fileContents{"cluster/app.yaml": replaced(f.read("cluster/app.yaml"), "2.0", "3.0")})
	require.Equal(t, [2]int{0, 1}, f.resyncAll())
}

func TestANameWithAKnownVariableDescribesOnlyOneObject(t *testing.T) {
	f := newVariablesFolder(t, tagFromValues, fileContents{
		"app/a.yaml": imageMap("v${TAG}", "i", "x"), "app/b.yaml": imageMap("v${OTHER:=2}", "i", "x"),
	})
	f.see(appliedState(t, "app", imageMap("v1.0", "i", "x")), appliedState(t, "app", imageMap("v2", "i", "x")))
	require.Zero(t, f.resyncAll())
	patch, refused := f.follow(appliedState(t, "app", imageMap("v2", "i", "z"), "note"))
	require.Equal(t, "app/b.yaml\n-  note: x\n+  note: z\n", patch+refused)
}

func TestAHotfixOfASharedVariableWaitsForItsOtherUses(t *testing.T) {
	f := newVariablesFolder(t, inlineTag, fileContents{"app/a.yaml": imageMap("a", "a:${TAG}", "x"), "app/b.yaml": imageMap("b", "b:${TAG}", "x")})
	f.see(appliedState(t, "app", imageMap("a", "a:1.0", "x")))
	patch, refused := f.follow(appliedState(t, "app", imageMap("a", "a:2.0", "x"), "image"))
	require.Empty(t, patch)
	require.Contains(t, refused, "app/b.yaml:1 uses the same definition, and the target sees no object")

	f.see(appliedState(t, "app", imageMap("b", "b:1.0", "x")))
	patch, refused = f.follow(appliedState(t, "app", imageMap("a", "a:2.0", "z"), "image", "note"))
	require.Equal(t, "app/a.yaml\n-  note: x\n+  note: z\n", patch)
	require.Contains(t, refused, "app/b.yaml:1 uses the same definition, and would no longer give")
	require.Equal(t, [2]int{0, 1}, f.resyncAll())

	patch, refused = f.follow(appliedState(t, "app", imageMap("b", "b:2.0", "x"), "image"))
	require.Equal(t, "cluster/app.yaml\n-      TAG: \"1.0\"\n+      TAG: \"2.0\"\n", patch+refused)
	require.Zero(t, f.resyncAll())
}

func TestAHotfixIsRefusedIfTheDefinitionIsNotItsAlone(t *testing.T) {
	app := fluxApplier("app", "app", tagFromValues)
	files := fileContents{"app/web.yaml": imageMap("web", "web:${TAG}", "x"), "app/values.yaml": valuesText, "other/a.yaml": imageMap("a", "${TAG}", "x")}
	for want, appliers := range map[string][]string{
		"applies files that the folder does not have": {app, fluxApplier("other", "other", tagFromValues)},
		"that definition is not in the folder":        {fluxApplier("app", "app", inlineTag)},
	} {
		known := appliersFor(t, "app", appliers...)
		known.ConfigMaps = ConfigMapData{valuesID: {"TAG": "1.0"}}
		f := newTestFolder(t, "app", files).useAppliers(known)
		f.see(appliedState(t, "app", imageMap("web", "web:1.0", "x")))
		patch, refused := f.follow(appliedState(t, "app", imageMap("web", "web:2.0", "x"), "image"))
		require.Empty(t, patch)
		require.Contains(t, refused, want)
		require.NotContains(t, refused, "1.0")
	}
}

func TestAHotfixFollowsAVariableToTheParentKustomization(t *testing.T) {
	root := fluxApplier("root", "cluster", "  postBuild:\n    substitute:\n      VERSION: v1\n")
	app := fluxApplier("app", "app", "  postBuild:\n    substitute:\n      TAG: ${VERSION}\n")
	appliedApp := replaced(app, "${VERSION}", "v1")
	f := newAppliedFolder(t, ".", fileContents{"cluster/root.yaml": root, "cluster/app.yaml": app, "app/web.yaml": imageMap("web", "web:${TAG}", "x")},
		root, appliedApp)
	f.see(appliedState(t, "root", root), appliedState(t, "root", appliedApp), appliedState(t, "app", imageMap("web", "web:v1", "x")))
	patch, refused := f.follow(appliedState(t, "app", imageMap("web", "web:v2", "x"), "image"))
	require.Equal(t, "cluster/root.yaml\n-      VERSION: v1\n+      VERSION: v2\n", patch+refused)
	require.Zero(t, f.resyncAll())
}

func TestAFieldThatMayComeFromASecretIsRefusedAndTheOthersAreWritten(t *testing.T) {
	f := newVariablesFolder(t, "  postBuild:\n    substituteFrom: [{kind: Secret, name: s}]\n", fileContents{"app/web.yaml": imageMap("web", "${HOST}/web", "x")})
	f.see(appliedState(t, "app", imageMap("web", "hunter2/web", "x")))
	require.Zero(t, f.resyncAll())

	patch, refused := f.follow(appliedState(t, "app", imageMap("web", "hunter2/api", "z"), "image", "note"))
	require.Equal(t, "app/web.yaml\n-  note: x\n+  note: z\n", patch)
	require.Contains(t, refused, "/data/image with ${HOST}")
	require.NotContains(t, refused, "hunter2")
	require.Equal(t, [2]int{0, 1}, f.resyncAll())

	patch, refused = f.follow(appliedState(t, "app", imageMap("web", "hunter2/web", "z")))
	require.Empty(t, patch+refused)

	patch, _ = f.follow(appliedState(t, "app", imageMap("copy", "hunter2/web", "z"), "image", "note"))
	require.Empty(t, patch, "a copy of an applied object has the same values")
}

func TestNewTextIsEscapedOnlyWhereFluxSubstitutes(t *testing.T) {
	const script, escaped = "run ${PORT:-8080} $$", "run $${PORT:-8080} $$$$"
	generator := "resources: [other.yaml]\nconfigMapGenerator:\n- {name: web, namespace: shop, options: {disableNameSuffixHash: true}, literals: [image=i], files: [note]}\n"
	for name, files := range map[string]fileContents{
		"an edit":            {"app/web.yaml": imageMap("web", "i", "x")},
		"a generator's file": {"app/kustomization.yaml": generator, "app/note": "x", "app/other.yaml": configMap("shop", "other")},
		"a patch": {
			"app/kustomization.yaml": "resources: [../base]\n", "base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": imageMap("web", "i", "x"),
		},
		"a new document":            {"app/other.yaml": configMap("shop", "other")},
		"a new document, unadopted": {"app/other.yaml": mark + configMap("shop", "other")},
	} {
		for postBuild, want := range map[string]string{inlineTag: escaped, "": script, "  postBuild: {substitute: {}}\n": script} {
			f := newAppliedFolder(t, "app", files, fluxApplier("app", "app", postBuild))
			live := liveObjectOf(t, imageMap("web", "i", script))
			if !strings.HasPrefix(name, "a new document") {
				f.see(appliedState(t, "app", imageMap("web", "i", "x")))
				live = appliedState(t, "app", imageMap("web", "i", script), "note")
			}
			patch, refused := f.follow(live)
			require.Empty(t, refused, name)
			require.Regexp(t, `(?m)[+ ]\Q`+want+`\E$`, patch, name)
			require.Zero(t, f.resyncAll(), "%s: %s", name, patch)
		}
	}

	f := newAppliedFolder(t, "app", fileContents{"app/other.yaml": configMap("shop", "other")}, fluxApplier("app", "app", inlineTag))
	optedOut := replaced(imageMap("web", "i", script), "data:\n  image", "  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\ndata:\n  image")
	require.Contains(t, f.mirror(spoke.Create, optedOut), "note: "+script+"\n")
}
