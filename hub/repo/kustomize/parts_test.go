package kustomize

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

var (
	seeds     = flag.Uint64("seeds", 25, "number of random builds to compare with kustomize")
	firstSeed = flag.Uint64("first-seed", 0, "seed of the first random build")
)

// kustomizeOutput returns what kustomize itself renders from the files, as JSON by identity. It returns nil if kustomize fails.
func kustomizeOutput(t *testing.T, files fileContents) map[manifest.Identity]string {
	t.Helper()
	fsys := filesys.MakeFsInMemory()
	ownSchema := false
	for name, content := range files {
		require.NoError(t, fsys.WriteFile(path.Join(mountPoint, name), []byte(content)))
		ownSchema = ownSchema || strings.Contains(content, "openapi:")
	}
	objects := map[manifest.Identity]string{}
	err := run{fsys: fsys, dir: path.Dir(rootFile), ownSchema: ownSchema}.each(func(r *resource.Resource) error {
		id, text, err := encodeObject(r)
		objects[id] = string(text)
		return err
	})
	if err != nil {
		return nil
	}
	return objects
}

// renderOnlyInParts renders a build without falling back to the whole build. It returns nil if it would have to.
func renderOnlyInParts(t *testing.T, r *Renderer, repo git.Dir) *Build {
	t.Helper()
	f := newBuildFS(r, repo, &document.ParseCache{}, withinLayer)
	err := newTreeLoader(f).renderInParts(NoVeto)
	if _, indivisible := errors.AsType[indivisibleError](err); indivisible {
		return nil
	}
	b, err := f.result(err)
	require.NoError(t, err)
	return b
}

func jsonByIdentity(b *Build) map[manifest.Identity]string {
	if b.Failed {
		return nil
	}
	objects := map[manifest.Identity]string{}
	for id, o := range b.Objects {
		objects[id] = string(o.JSON)
	}
	return objects
}

// With parts of one object, every relation between two objects that the tracer misses shows.
// The renderer is kept while the files change, so every input that a part's digest misses shows too.
func TestPartsRenderWhatKustomizeRenders(t *testing.T) {
	var rendered, failed, whole int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		random := newRandomBuild(seed)
		r := NewRenderer(rootFile)
		r.partSize = []int{1, 2, 1, 1, 1, 3}[seed%6]
		for step := range 4 {
			b := renderOnlyInParts(t, r, repoWith(t, random.files))
			// Tideway leaves out duplicate documents, on which kustomize fails.
			if b == nil || len(b.Problems) > 0 && strings.Contains(b.Problems[0].Cause, "is described in") {
				whole++
				break
			}
			require.Equal(t, kustomizeOutput(t, random.files), jsonByIdentity(b), "seed %d, step %d: %v", seed, step, b.Problems)
			if b.Failed {
				failed++
				break
			}
			rendered++
			random.mutate()
		}
	}
	t.Logf("%d builds rendered, %d failed, %d were not compared", rendered, failed, whole)
	require.Greater(t, rendered, failed+whole, "the random builds have to be mostly valid and divisible")
}

func TestPartsKeepTheOdditiesOfKustomize(t *testing.T) {
	object := func(apiVersion, kind, metadata, fields string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n---\n", apiVersion, kind, metadata, fields)
	}
	const rbac = "rbac.authorization.k8s.io/v1"
	for _, c := range []struct{ why, root, objects, want string }{
		{
			why: "an updated reference is updated again for the next kind", root: "namePrefix: p-",
			objects: object(rbac, "Role", "name: r", "rules: [{resourceNames: [a]}]") + object("v1", "ConfigMap", "name: a", "") +
				object("v1", "Secret", "name: p-a", ""),
			want: `"resourceNames":["p-p-a"]`,
		},
		{
			why: "an unrelated object decides what the namespace of a subject means", root: "namespace: shop\nnamePrefix: p-",
			objects: object(rbac, "RoleBinding", "name: r", "subjects: [{kind: ServiceAccount, name: a, namespace: shop}]") +
				object("v1", "ServiceAccount", "name: a", "") + object("v1", "Service", "name: other, namespace: shop", ""),
			want: `"name":"a","namespace":"shop"}]`,
		},
		{
			why: "an entry of images changes a list in an object that lacks the image", root: "images: [{name: other, newTag: a}]",
			objects: object("v1", "Pod", "name: a", "spec: {volumes: null}") + configMap("b") + "---\n" + configMap("c"),
			want:    `"volumes":[]`,
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			files := fileContents{rootFile: "resources: [all.yaml]\n" + c.root, "app/all.yaml": c.objects}
			want := kustomizeOutput(t, files)
			require.Contains(t, fmt.Sprint(want), c.want)
			r := NewRenderer(rootFile)
			r.partSize = 1
			require.Equal(t, want, jsonByIdentity(renderOnlyInParts(t, r, repoWith(t, files))))
		})
	}
}

// manyApplications returns a root with the given fields and the directory "base", with a Deployment and a ConfigMap for each number.
func manyApplications(count int, root string) fileContents {
	files := fileContents{rootFile: "resources: [../base]\n" + root, "base/shared.yaml": configMap("shared") + "data: {k: v}\n"}
	var listed strings.Builder
	for i := range count {
		name := fmt.Sprint("web-", i)
		fmt.Fprintf(&listed, "- %s.yaml\n", name)
		files["base/"+name+".yaml"] = configMap(name) + "---\n" + strings.Replace(web, "name: web", "name: "+name, 1) +
			fmt.Sprintf("        envFrom: [{configMapRef: {name: shared}}, {configMapRef: {name: %s}}]\n", name)
	}
	files["base/kustomization.yaml"] = "resources:\n- shared.yaml\n" + listed.String()
	return files
}

func TestAChangeRendersOnlyThePartsThatItCanAffect(t *testing.T) {
	const (
		replacement = "replacements: [{source: {kind: ConfigMap, name: shared, fieldPath: data.k}, " +
			"targets: [{select: {kind: Deployment}, fieldPaths: [metadata.labels.k], options: {create: true}}]}]"
		patchForAll = `patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/paused", "value": true}]'}]`
	)
	for _, c := range []struct{ why, root, file, old, new string }{
		{"a document", "namespace: shop\nlabels: [{pairs: {a: b}}]", "base/web-7.yaml", "replicas: 2", "replicas: 3"},
		{"a document under a patch for all", patchForAll, "base/web-7.yaml", "replicas: 2", "replicas: 3"},
		{"a target of a replacement", replacement, "base/web-7.yaml", "replicas: 2", "replicas: 3"},
		{"a renamed object that all refer to", "namePrefix: eu-", "base/shared.yaml", "k: v", "k: w"},
		{"an entry of replicas", "nameSuffix: -eu\nreplicas: [{name: web-7, count: 1}]", rootFile, "count: 1", "count: 4"},
		{"a removed file", "configMapGenerator: [{name: shared, behavior: merge}]", "base/kustomization.yaml", "- web-7.yaml\n", ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			files := manyApplications(20, c.root)
			r := NewRenderer(rootFile)
			r.partSize = 2
			require.NotNil(t, renderOnlyInParts(t, r, repoWith(t, files)))
			before := len(r.parts.current)
			require.Greater(t, before, 10)

			files[c.file] = replaced(files[c.file], c.old, c.new)
			b := renderOnlyInParts(t, r, repoWith(t, files))
			require.Equal(t, kustomizeOutput(t, files), jsonByIdentity(b))
			require.LessOrEqual(t, len(r.parts.current)-before, 2)
		})
	}
}

func TestPartsTraceObjectsToTheSameSourcesAndInputsAsTheWholeBuild(t *testing.T) {
	files := manyApplications(5, "namePrefix: eu-\nsecretGenerator:\n- name: db\n  envs: [db.env]\npatches: [{path: patch.yaml}]")
	maps.Copy(files, fileContents{"app/db.env": "password=ENC[AES256_GCM,data:x]\n", "app/patch.yaml": configMap("web-1") + "data: {a: b}"})
	files["base/shared.yaml"] = manifest.Mark + files["base/shared.yaml"]
	repo := repoWith(t, files)
	r := NewRenderer(rootFile)
	r.partSize = 1
	inParts, whole := renderOnlyInParts(t, r, repo), renderRoot(t, repo)
	for _, o := range inParts.Objects {
		o.layers = nil
	}
	require.Len(t, whole.Objects, 12)
	require.Equal(t, whole.Objects, inParts.Objects)
	require.Equal(t, whole.inputs, inParts.inputs)
}

func TestAPartFailsWithTheMessageOfTheWholeBuild(t *testing.T) {
	for _, root := range []string{
		"replicas: [{name: missing, count: 1}]", "patches: [{path: patch.yaml}]", "patches: [{path: text.yaml, target: {name: web-1}}]",
	} {
		files := manyApplications(5, root)
		maps.Copy(files, fileContents{"app/patch.yaml": configMap("missing"), "app/text.yaml": "text"})
		r := NewRenderer(rootFile)
		r.partSize = 1
		inParts, whole := renderOnlyInParts(t, r, repoWith(t, files)), renderRoot(t, repoWith(t, files))
		require.True(t, whole.Failed)
		require.Equal(t, whole.Incomplete.Cause, strings.ReplaceAll(inParts.Incomplete.Cause, "app/", ""))
	}
}

func TestABuildIsRenderedWholeIfAnObjectGetsAnUnforeseenName(t *testing.T) {
	// With this configuration, kustomize adds the prefix to a ConfigMap twice.
	files := manyApplications(3, "namePrefix: eu-\nconfigurations: [config.yaml]")
	files["app/config.yaml"] = "namePrefix: [{kind: ConfigMap, path: metadata/name}]"
	repo := repoWith(t, files)
	r := NewRenderer(rootFile)
	r.partSize = 1
	require.Nil(t, renderOnlyInParts(t, r, repo))
	b, err := r.Render(repo, &document.ParseCache{}, NoVeto)
	require.NoError(t, err)
	objectNamed(t, b, "eu-eu-shared")
	require.Equal(t, kustomizeOutput(t, files), jsonByIdentity(b))
}

func TestAVetoEndsTheRender(t *testing.T) {
	r := NewRenderer(rootFile)
	r.partSize = 1
	unwanted := errors.New("unwanted")
	_, err := r.Render(repoWith(t, manyApplications(5, "")), &document.ParseCache{}, func(*RenderedObject) error { return unwanted })
	require.ErrorIs(t, err, unwanted)
	require.Len(t, r.parts.incomplete, 1)
}

func TestARendererForgetsWhatItsLatestRendersHaveNotUsed(t *testing.T) {
	r := NewRenderer(rootFile)
	r.partSize = 1
	for i := range 6 {
		_, err := r.Render(repoWith(t, manyApplications(1, fmt.Sprint("namespace: n", i))), &document.ParseCache{}, NoVeto)
		require.NoError(t, err)
	}
	require.Len(t, r.parts.last, 3)
	require.Len(t, r.parts.beforeLast, 3)
	require.Empty(t, r.parts.current)
	require.Empty(t, r.parts.incomplete)
}

func TestAKustomizationsOwnSchemaDoesNotReachOtherBuilds(t *testing.T) {
	files := fileContents{
		"schema.json":    newRandomBuild(0).files["schema.json"],
		"app/route.yaml": "{apiVersion: example.com/v1, kind: Route, metadata: {name: r}, spec: {steps: [{name: a}]}}",
		"app/patch.yaml": "{apiVersion: example.com/v1, kind: Route, metadata: {name: r}, spec: {steps: [{name: b}]}}",
	}
	var builds sync.WaitGroup
	for schema, steps := range map[string]string{"": `[{"name":"b"}]`, "openapi: {path: ../schema.json}": `[{"name":"b"},{"name":"a"}]`} {
		files[rootFile] = "resources: [route.yaml]\npatches: [{path: patch.yaml}]\n" + schema
		for range 3 {
			repo := repoWith(t, files)
			builds.Go(func() {
				b, err := NewRenderer(rootFile).Render(repo, &document.ParseCache{}, NoVeto)
				if assert.NoError(t, err) && assert.Len(t, b.Objects, 1) {
					for _, o := range b.Objects {
						assert.Contains(t, string(o.JSON), steps)
					}
				}
			})
		}
	}
	builds.Wait()
}
