package folder

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	fleetURL    = "https://git.example.com/org/fleet"
	fleetSource = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: fleet, namespace: flux-system}\n" +
		"spec: {url: " + fleetURL + ", ref: {branch: main}}\n"
	settings      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  color: red\n  server: staging\n"
	serverPatch   = "  patches:\n  - target: {kind: ConfigMap}\n    patch: |\n      - {op: replace, path: /data/server, value: production}\n"
	inShop        = "  targetNamespace: shop\n"
	componentHead = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
)

// fluxApplier returns a Flux Kustomization. options are further lines of its spec.
func fluxApplier(name, path, options string) string {
	return fmt.Sprintf("apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: %s\n  namespace: flux-system\n"+
		"spec:\n  path: %s\n  sourceRef: {kind: GitRepository, name: fleet}\n%s", name, path, options)
}

// argoApplier returns an Application named shop for the namespace shop. options are further lines of its source.
func argoApplier(path, options string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: shop\n  namespace: argocd\nspec:\n"+
		"  destination: {server: https://kubernetes.default.svc, namespace: shop}\n  source:\n    repoURL: %s\n    path: %s\n%s", fleetURL, path, options)
}

// appliedAs returns a manifest as the Flux Kustomization of a name applies it in the namespace shop.
func appliedAs(name, text string) string {
	text = strings.Replace(text, "  namespace: shop\n", "", 1)
	return replaced(text, "metadata:\n", "metadata:\n  namespace: shop\n  labels:\n    "+
		manifest.FluxNameLabel+": "+name+"\n    "+manifest.FluxNamespaceLabel+": flux-system\n")
}

func appliersFor(tb testing.TB, dir string, texts ...string) Appliers {
	tb.Helper()
	var objects []manifest.Fields
	for _, o := range document.Parse("", []byte(strings.Join(append(texts, fleetSource), "---\n"))).Objects {
		objects = append(objects, o.Fields)
	}
	url, err := git.ParseURL(fleetURL)
	require.NoError(tb, err)
	return NewAppliers(spoke.AppliersIn(objects), url, "main", dir)
}

func (f *testFolder) useAppliers(appliers Appliers) *testFolder {
	f.t.Helper()
	f.Appliers = appliers
	f.Index.SetAppliers(appliers)
	_, err := f.Index.Update(f.Repo)
	require.NoError(f.t, err)
	return f
}

// newAppliedFolder returns a folder of a cluster that has some appliers.
func newAppliedFolder(tb testing.TB, dir string, content fileContents, appliers ...string) *testFolder {
	tb.Helper()
	return newTestFolder(tb, dir, content).useAppliers(appliersFor(tb, dir, appliers...))
}

// applied returns the objects that appliers render, as JSON by their identities.
func (f *testFolder) applied() map[string]string {
	objects := map[string]string{}
	for id, docs := range f.Index.byIdentity {
		if i := slices.IndexFunc(docs, (*indexedDocument).isApplied); i >= 0 {
			objects[id.String()] = string(docs[i].rendered.JSON)
		}
	}
	return objects
}

func TestNewAppliersFindsThoseOfTheFolder(t *testing.T) {
	repository, err := git.ParseURL(fleetURL)
	require.NoError(t, err)
	for applied, want := range map[spoke.AppliedFolder]bool{
		{URL: fleetURL, Branch: "main", Path: "clusters/east"}:           true,
		{URL: "ssh://git@gitea.git.svc:2222/org/fleet.git", Path: "."}:   true,
		{URL: fleetURL, Branch: "main", Path: "clusters/east/shop"}:      true,
		{URL: fleetURL, Branch: "main", Path: "clusters/eastern"}:        false,
		{URL: fleetURL, Branch: "release", Path: "clusters/east"}:        false,
		{URL: "https://git.example.com/org/apps", Path: "clusters/east"}: false,
	} {
		require.Equal(t, want, NewAppliers([]spoke.Applier{{Folder: applied}}, repository, "main", "clusters/east").ApplyFolder, "%v", applied)
	}
}

func TestRendersAsTheApplierDoes(t *testing.T) {
	web := fileContents{
		"app/web.yaml":           deployment,
		"app/kustomization.yaml": "namePrefix: own-\nresources: [web.yaml]\nimages: [{name: shop/web, newName: mirror/web, newTag: '1.1'}]\n",
	}
	files := fileContents{
		"app/a.yaml": configMap("", "a"), "app/b.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`,
		"app/sub/c.yml": configMap("", "c"), "app/skip/d.yaml": configMap("", "d"), ".sourceignore": "skip/\n",
		"app/base/kustomization.yaml": "resources: [e.yaml]\n", "app/base/e.yaml": configMap("", "e"), "app/base/unlisted.yaml": configMap("", "f"),
		"extra/kustomization.yaml": componentHead + "resources: [g.yaml]\n", "extra/g.yaml": configMap("", "${APP}-g"),
	}
	for name, c := range map[string]struct {
		files    fileContents
		appliers []string
		// want has a part of the JSON of each object.
		want map[string]string
	}{
		"Flux replaces a prefix, and merges an entry of images": {
			web,
			[]string{fluxApplier("web", "./app", "  namePrefix: flux-\n  targetNamespace: prod\n  images: [{name: shop/web, newTag: '2'}]\n")},
			map[string]string{"Deployment prod/flux-web": `"mirror/web:2"`},
		},
		"Flux's common metadata stays out of templates": {
			web,
			[]string{fluxApplier("web", "app", "  commonMetadata: {labels: {team: a}, annotations: {by: b}}\n")},
			map[string]string{"Deployment shop/own-web": `{"annotations":{"by":"b"},"labels":{"team":"a"},"name":"own-web","namespace":"shop"},` +
				`"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}}`},
		},
		"Flux adds origins": {
			web,
			[]string{fluxApplier("web", "app", "  buildMetadata: [originAnnotations]\n")},
			map[string]string{"Deployment shop/own-web": `"config.kubernetes.io/origin":"path: web.yaml\n"`},
		},
		"Flux scans a path, and adds components": {
			files,
			[]string{fluxApplier("all", "app", inShop+"  components: [../extra, ../none]\n  ignoreMissingComponents: true\n  postBuild: {substitute: {APP: x}}\n")},
			map[string]string{"ConfigMap shop/a": "", "ConfigMap shop/c": "", "ConfigMap shop/e": "", "ConfigMap shop/x-g": ""},
		},
		"Flux applies a path above the folder": {
			fileContents{"app/a.yaml": configMap("", "a"), "other/b.yaml": configMap("", "b")},
			[]string{fluxApplier("all", "./", inShop)},
			map[string]string{"ConfigMap shop/a": ""},
		},
		"two Kustomizations apply one path": {
			files,
			[]string{fluxApplier("one", "app/sub", inShop), fluxApplier("two", "app/sub", "  targetNamespace: two\n")},
			map[string]string{"ConfigMap shop/c": "", "ConfigMap two/c": ""},
		},
		"Flux applies to another cluster":    {web, []string{fluxApplier("web", "app", "  kubeConfig: {secretRef: {name: other}}\n")}, nil},
		"Argo CD applies to another cluster": {web, []string{replaced(argoApplier("app", ""), "kubernetes.default.svc", "other.example.com")}, nil},
		"Argo CD replaces an entry of images": {
			web,
			[]string{argoApplier("app", "    kustomize: {nameSuffix: -x, images: ['shop/web:2']}\n")},
			map[string]string{"Deployment shop/own-web-x": `"shop/web:2"`},
		},
		"Argo CD sets replicas and labels": {
			web,
			[]string{argoApplier("app", "    kustomize: {replicas: [{name: web, count: '5'}], commonLabels: {of: $ARGOCD_APP_NAME}}\n")},
			map[string]string{"Deployment shop/own-web": `"replicas":5,"selector":{"matchLabels":{"app":"web","of":"shop"}}`},
		},
		"Argo CD keeps labels out of selectors": {
			web,
			[]string{argoApplier("app", "    kustomize: {commonLabels: {of: x}, labelWithoutSelector: true}\n")},
			map[string]string{"Deployment shop/own-web": `{"of":"x"},"name":"own-web","namespace":"shop"},"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}}`},
		},
		"Argo CD accepts a hook without a name": {
			fileContents{"app/a.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {generateName: hook-}}\n---\n" + configMap("", "a")},
			[]string{argoApplier("app", "")},
			map[string]string{"ConfigMap shop/a": ""},
		},
		"Argo CD reads one directory": {files, []string{argoApplier("app", "")}, map[string]string{"ConfigMap shop/a": "", "ConfigMap shop/b": ""}},
		"Argo CD recurses with patterns": {
			files,
			[]string{argoApplier("app", "    directory: {recurse: true, include: '*.y*ml', exclude: '{base/*,a.yaml}'}\n")},
			map[string]string{"ConfigMap shop/c": "", "ConfigMap shop/d": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAppliedFolder(t, "app", c.files, c.appliers...)
			require.Empty(t, f.Index.Problems())
			got := f.applied()
			require.Equal(t, sets.KeySet(c.want), sets.KeySet(got))
			for id, part := range c.want {
				require.Contains(t, got[id], part)
			}
		})
	}
}

func TestALargePathWithoutAKustomizationIsRenderedInParts(t *testing.T) {
	content := fileContents{"app/settings.yaml": settings}
	for i := range 100 {
		content[fmt.Sprintf("app/%d/c.yaml", i)] = configMap("", fmt.Sprint("c", i))
	}
	patch := replaced(serverPatch, "kind: ConfigMap", "name: settings")
	f := newAppliedFolder(t, "app", content, fluxApplier("app", "app", inShop+patch+"  commonMetadata: {annotations: {team: a}}\n"))
	require.Len(t, f.applied(), 101)
	require.Empty(t, f.Index.sortedBuilds()[0].WhyWhole)
	live := appliedAs("app", replaced(settings, "metadata:\n", "metadata:\n  annotations: {team: a}\n", "staging", "production", "red", "blue"))
	require.Equal(t, "app/settings.yaml\n-  color: red\n+  color: blue\n", f.write(live))

	f.commit(fileContents{"app/0/c.yaml": "", "app/new/d.yaml": configMap("", "d")})
	require.Contains(t, f.applied(), "ConfigMap shop/d")
	require.NotContains(t, f.applied(), "ConfigMap shop/c0")
}

func TestAnOverlayThatFluxFindsBelowItsPathTakesPatchesAndNewDocuments(t *testing.T) {
	f := newAppliedFolder(t, "clusters/prod/shop", fileContents{
		"base/kustomization.yaml": "resources: [settings.yaml]\n", "base/settings.yaml": settings,
		"clusters/prod/shop/kustomization.yaml": "namespace: shop\nresources:\n- ../../../base\n",
	}, fluxApplier("all", "clusters/prod", ""))
	require.Contains(t, f.write(appliedAs("all", replaced(settings, "red", "blue"))), "clusters/prod/shop/configmap-settings.patch.yaml\n")
	require.Contains(t, f.mirror(spoke.Create, configMap("shop", "new")), "clusters/prod/shop/configmap-new.yaml\n")
}

func TestAnApplicationsPathMayBeTheBaseOfAnother(t *testing.T) {
	preview := replaced(argoApplier("preview", ""), "name: shop", "name: preview", "namespace: shop", "namespace: preview")
	newFolder := func() *testFolder {
		return newAppliedFolder(t, ".", fileContents{
			"app/kustomization.yaml": "resources: [settings.yaml]\n", "app/settings.yaml": settings,
			"preview/kustomization.yaml": "namePrefix: next-\nresources: [../app]\n",
		}, argoApplier("app", ""), preview)
	}
	inBase := replaced(settings, "name: settings", "name: settings\n  namespace: shop", "red", "blue")
	inOverlay := replaced(settings, "name: settings", "name: next-settings\n  namespace: preview", "red", "blue")

	require.Contains(t, newFolder().write(inOverlay), "preview/preview-configmap-next-settings.patch.yaml\n")
	require.Equal(t, "app/settings.yaml\n-  color: red\n+  color: blue\n", newFolder().write(inBase, inOverlay))
	newFolder().requireRefused(inBase, v1alpha1.RenderDoesNotMatchLiveReason, "would also change another object")
}

func TestAnObjectOfASharedComponentGetsAPatchAlthoughItsNameIsAVariable(t *testing.T) {
	content := fileContents{
		"backup/kustomization.yaml": componentHead + "resources: [settings.yaml]\n",
		"backup/settings.yaml":      replaced(settings, "name: settings", "name: ${APP}-backup"),
	}
	var appliers []string
	for _, app := range []string{"web", "db"} {
		content[app+"/kustomization.yaml"] = "resources: [own.yaml]\n"
		content[app+"/own.yaml"] = configMap("", app)
		appliers = append(appliers, fluxApplier(app, app, inShop+"  components: [../backup]\n  postBuild: {substitute: {APP: "+app+"}}\n"))
	}
	f := newAppliedFolder(t, ".", content, appliers...)
	live := appliedAs("web", replaced(settings, "name: settings", "name: web-backup"))

	require.Contains(t, f.write(replaced(live, "red", "blue")), "web/configmap-web-backup.patch.yaml\n")
	require.Contains(t, f.applied()["ConfigMap shop/db-backup"], "red")
	require.Equal(t, "web/configmap-web-backup.patch.yaml\n-  color: blue\n+  color: green\n", f.write(replaced(live, "red", "green")))
	f.write(live)
	require.NotContains(t, f.paths(), "web/configmap-web-backup.patch.yaml")
}

func TestAFileThatTwoClustersUseGetsOnlyThePersonsChange(t *testing.T) {
	production := fluxApplier("app", "app", inShop+serverPatch)
	f := newAppliedFolder(t, "app", fileContents{"app/settings.yaml": settings, "clusters/prod/app.yaml": production}, production)
	live := appliedAs("app", replaced(settings, "staging", "production"))

	require.Empty(t, f.write(live))
	require.Equal(t, "app/settings.yaml\n-  color: red\n+  color: blue\n", f.write(replaced(live, "red", "blue")))
	f.requireRefused(replaced(live, "red", "blue", "production", "other"), v1alpha1.WriteBoundaryRefusedReason, "sets /data/server, and its document is not in")
}

func TestAnEditMustNotBreakTheApplierOfAnotherCluster(t *testing.T) {
	guard := "  patches:\n  - target: {kind: ConfigMap}\n    patch: |\n      - {op: test, path: /data/server, value: staging}\n"
	content := fileContents{"app/settings.yaml": settings, "clusters/prod/app.yaml": fluxApplier("app", "app", inShop+guard)}
	f := newAppliedFolder(t, "app", content, fluxApplier("app", "app", inShop))
	f.requireRefused(appliedAs("app", replaced(settings, "staging", "test")), v1alpha1.WriteBoundaryRefusedReason, "clusters/prod/app.yaml")
}

func TestAFieldThatAnApplierSetsGoesIntoItsDocument(t *testing.T) {
	web := replaced(deployment, "  namespace: shop\n", "")
	for name, c := range map[string]struct{ applier, live, want string }{
		"a patch": {
			fluxApplier("app", "apps/web", inShop+serverPatch), appliedAs("app", replaced(settings, "staging", "other")),
			"apps/ks.yaml\n-      - {op: replace, path: /data/server, value: production}\n+      - {op: replace, path: /data/server, value: other}\n",
		},
		"an image, together with a field of the file": {
			fluxApplier("app", "apps/web", inShop+"  images:\n  - name: shop/web\n    newTag: v2\n"),
			appliedAs("app", replaced(web, "web:1.0", "web:v3", "replicas: 2", "replicas: 3")),
			"apps/ks.yaml\n-    newTag: v2\n+    newTag: v3\napps/web/web.yaml\n-  replicas: 2\n+  replicas: 3\n",
		},
		"an image of Argo CD": {
			argoApplier("apps/web", "    kustomize:\n      images:\n      - shop/web=mirror/web:v2\n"), replaced(deployment, "shop/web:1.0", "mirror/web:v3"),
			"apps/ks.yaml\n-      - shop/web=mirror/web:v2\n+      - shop/web=mirror/web:v3\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAppliedFolder(t, "apps", fileContents{
				"apps/kustomization.yaml": "resources: [ks.yaml]\n", "apps/ks.yaml": c.applier,
				"apps/web/kustomization.yaml": "resources: [web.yaml, settings.yaml]\n", "apps/web/web.yaml": web, "apps/web/settings.yaml": settings,
			}, c.applier, fluxApplier("parent", "apps", ""))
			require.Equal(t, c.want, f.write(c.live))

			// Until the cluster has the commit, the applier differs from its document.
			resync, err := PlanResync(f.Folder, ClusterSnapshot{Selected: []*LiveObject{liveObjectOf(t, c.applier)}})
			require.NoError(t, err)
			require.Empty(t, resync.Changes)
		})
	}
}

func TestAFieldThatAnApplierSetsIsRefusedWhereItsDocumentCannotTakeIt(t *testing.T) {
	labelled := fluxApplier("app", "apps/web", inShop+"  commonMetadata: {annotations: {team: a}}\n")
	content := fileContents{
		"apps/kustomization.yaml": "resources: [ks.yaml]\n", "apps/ks.yaml": labelled,
		"apps/web/settings.yaml": settings, "apps/web/other.yaml": configMap("", "other"),
	}
	f := newAppliedFolder(t, "apps", content, labelled)
	live := appliedAs("app", replaced(settings, "metadata:\n", "metadata:\n  annotations: {team: b}\n"))
	f.requireRefused(live, v1alpha1.RenderDoesNotMatchLiveReason, "would change other objects too")

	// The cluster's Kustomization has the patch from its parent.
	content["apps/ks.yaml"] = fluxApplier("app", "apps/web", inShop)
	delete(content, "apps/web/other.yaml")
	f = newAppliedFolder(t, "apps", content, fluxApplier("app", "apps/web", inShop+serverPatch))
	f.requireRefused(appliedAs("app", replaced(settings, "staging", "other")), v1alpha1.RenderDoesNotMatchLiveReason, "does not get that setting from")
}

func TestTheFolderFollowsTheDocumentOfAnApplierThatComesFromGit(t *testing.T) {
	applier := fluxApplier("app", "apps/web", inShop+serverPatch)
	appliers := appliersFor(t, "apps", applier, fluxApplier("parent", "apps", ""))
	appliers.FromGit = sets.New(appliers.All[0].ID)
	content := fileContents{"apps/kustomization.yaml": "resources: [ks.yaml]\n", "apps/ks.yaml": applier, "apps/web/settings.yaml": settings}
	f := newTestFolder(t, "apps", content).useAppliers(appliers)

	// The cluster's applier stays as it is, as it does while a pull request is open.
	for _, server := range []string{"first", "second", "production"} {
		require.Contains(t, f.write(appliedAs("app", replaced(settings, "staging", server))), "value: "+server+"}\n")
		require.Contains(t, f.applied()["ConfigMap shop/settings"], server)
	}
	require.Equal(t, applier, f.read("apps/ks.yaml"))
}

func TestANewDocumentLacksWhatTheApplierAdds(t *testing.T) {
	applier := fluxApplier("app", "app", inShop+"  namePrefix: prod-\n  commonMetadata: {labels: {team: a}}\n")
	live := configMap("shop", "prod-new") + "  labels: {team: a}\n"
	for _, content := range []fileContents{
		{"app/settings.yaml": settings},
		{"app/settings.yaml": settings, "app/kustomization.yaml": "resources:\n- settings.yaml\n"},
	} {
		f := newAppliedFolder(t, "app", content, applier)
		outcome := f.plan(spoke.Create, live)
		require.Empty(t, outcome.Refused)
		f.apply("app", outcome.Files)
		require.Equal(t, mark+configMap("", "new"), f.read(outcome.Edits[0].Path))
		require.Contains(t, f.applied(), "ConfigMap shop/prod-new")
	}
}

func TestAnObjectFromElsewhereIsNotCopied(t *testing.T) {
	f := newAppliedFolder(t, "app", fileContents{"app/settings.yaml": settings}, fluxApplier("app", "app", inShop), fluxApplier("infra", "infra", ""))
	fromInfra := appliedAs("infra", configMap("", "ca"))
	outcome := f.plan(spoke.Create, fromInfra)
	require.Empty(t, outcome.Files)
	require.Len(t, outcome.Skipped, 1)

	changed := liveObjectOf(t, fromInfra)
	changed.Object.Manager = "kubectl-edit"
	outcome, err := Plan(f.Folder, []Change{{LiveObject: changed, Operation: spoke.Update}})
	require.NoError(t, err)
	require.Empty(t, outcome.Files)
	require.Equal(t, v1alpha1.WriteBoundaryRefusedReason, outcome.Refused[0].Cause.Reason)
}

func TestWhatAChangedApplierDoesIsNotWritten(t *testing.T) {
	f := newAppliedFolder(t, "app", fileContents{"app/v1/settings.yaml": settings, "app/v2/settings.yaml": settings, "app/v1/old.yaml": configMap("", "old")},
		fluxApplier("app", "app/v1", inShop+serverPatch))
	moved := appliersFor(t, "app", fluxApplier("app", "app/v2", inShop))
	now := time.Now()
	moved.ChangedAt = map[string]time.Time{"Kustomization flux-system/app": now}
	f.useAppliers(moved)
	require.Empty(t, f.remove(appliedAs("app", configMap("", "old"))))

	late := liveObjectOf(t, appliedAs("app", replaced(settings, "staging", "production")))
	late.Object.Manager = "kustomize-controller"
	late.SeenAt = now.Add(time.Second)
	outcome, err := Plan(f.Folder, []Change{{LiveObject: late, Operation: spoke.Update}})
	require.NoError(t, err)
	require.Empty(t, outcome.Files)
}

func TestAnApplierThatCannotBeListedIsTakenFromTheRepository(t *testing.T) {
	hidden := appliersFor(t, "app")
	hidden.Partial = PartialLists{spoke.KustomizationKind: spoke.Only("shop")}
	hidden.Tracked = sets.New("Kustomization flux-system/app")
	live := appliedAs("app", replaced(settings, "staging", "production", "red", "blue"))

	f := newTestFolder(t, "app", fileContents{"app/settings.yaml": settings}).useAppliers(hidden)
	f.requireRefused(live, v1alpha1.RenderDoesNotMatchLiveReason, "let the hub list and watch")

	f.commit(fileContents{"clusters/prod/app.yaml": fluxApplier("app", "app", inShop+serverPatch)})
	require.Equal(t, "app/settings.yaml\n-  color: red\n+  color: blue\n", f.write(live))

	f.commit(fileContents{"clusters/staging/app.yaml": fluxApplier("app", "app", inShop)})
	f.requireRefused(replaced(live, "blue", "green"), v1alpha1.RenderDoesNotMatchLiveReason, "let the hub list and watch")
}

func TestAFailedBuildQuotesNothingOfTheApplier(t *testing.T) {
	f := newAppliedFolder(t, "app", fileContents{"app/settings.yaml": settings}, fluxApplier("app", "app", "  components: [../confidential]\n"))
	require.Len(t, f.Index.Problems(), 1)
	require.NotContains(t, f.Index.Problems()[0].Error(), "confidential")
}

func TestCheckFindsTheAppliersOfEveryCluster(t *testing.T) {
	parentPatch := "  patches:\n  - target: {kind: Kustomization}\n    patch: '- {op: add, path: /spec/targetNamespace, value: prod}'\n"
	f := newTestFolder(t, ".", fileContents{
		"app/settings.yaml":          settings,
		"children/app.yaml":          fluxApplier("app", "app", ""),
		"clusters/prod/root.yaml":    fluxApplier("root", "children", parentPatch),
		"clusters/staging/root.yaml": fluxApplier("root", "children", replaced(parentPatch, "prod", "staging")),
	})
	report, err := Check(f.Repo, ".", DeclaredAppliers())
	require.NoError(t, err)
	require.Empty(t, report.Problems)
	var namespaces []string
	for _, o := range report.Objects {
		if o.Kind == "ConfigMap" {
			namespaces = append(namespaces, o.Namespace)
		}
	}
	require.Equal(t, []string{"prod", "staging"}, namespaces)

	contents, err := ReadApplied(f.Repo, "app", DeclaredAppliers())
	require.NoError(t, err)
	require.Len(t, contents.Problems(), 1, "only a cluster can tell which of the two counts")
}
