package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

// fleetRepo has the folders gone, idle and busy, whose clusters have other names. Only busy has commits after second 1000.
func fleetRepo(t *testing.T) (_ checkout, idleCommit git.ID) {
	t.Helper()
	repo := newCheckout(t)
	mirror := func(name string, second int64) {
		message := commitmsg.Trailers{Cluster: "prod-" + name, Target: "shop/" + name}.Compose("mirror")
		repo.commit(message, "Tideway", second, map[string]string{
			name + "/" + folder.MarkerFile: "target: shop/" + name, name + "/web.yaml": objectYAML("ConfigMap", fmt.Sprint("v", second)),
		})
	}
	mirror("gone", 100)
	mirror("idle", 101)
	idleCommit = plumbing.NewHash(mirrorRepo{t: t, dir: repo.dir}.git("Ada", 0, "rev-parse", "HEAD"))
	repo.commit("stop mirroring", "Ada", 200, map[string]string{"gone/" + folder.MarkerFile: ""})
	for i := range int64(horizonCommits + 1) {
		mirror("busy", 300+i)
	}
	mirror("busy", 2000)
	return repo, idleCommit
}

func clustersOf(t *testing.T, dir, cluster string, since int) (listed, known []string) {
	t.Helper()
	clone, err := OpenClone(dir, cluster, nil)
	require.NoError(t, err)
	defer clone.Close()
	for _, entry := range search(t, clone.Branch, Query{Since: time.Unix(int64(since), 0)}).Items {
		listed = append(listed, entry.Cluster)
	}
	return slices.Compact(listed), slices.Sorted(maps.Keys(clone.Folders))
}

func TestACloneLooksForFoldersOnlyAsFarAsASearchNeeds(t *testing.T) {
	repo, _ := fleetRepo(t)
	listed, known := clustersOf(t, repo.dir, "", 0)
	require.Equal(t, []string{"prod-busy", "prod-idle", "prod-gone"}, listed)
	require.Equal(t, []string{"busy", "gone", "idle"}, known)

	repo.commit("notes", "Ada", 2100, map[string]string{"README.md": "fleet"})
	listed, known = clustersOf(t, repo.dir, "", 1000)
	require.Equal(t, []string{"prod-busy"}, listed)
	require.Equal(t, []string{"busy", "idle"}, known, "the old commits have not been read")

	for i, name := range []string{"idle", "gone"} {
		repo.commit("by hand", "Ada", int64(2200+i), map[string]string{name + "/web.yaml": objectYAML("ConfigMap", "edited")})
		listed, _ = clustersOf(t, repo.dir, "", 2200+i)
		require.Equal(t, []string{"prod-" + name}, listed)
	}
	for cluster, want := range map[string][]string{"prod-idle": {"idle"}, "prod-gone": {"gone"}, "idle": nil} {
		_, known = clustersOf(t, repo.dir, cluster, 3000)
		require.Equal(t, want, known, cluster)
	}
}

func TestTheHubsTargetsFindTheirFolders(t *testing.T) {
	repo, idleCommit := fleetRepo(t)
	for _, lastCommit := range []git.ID{idleCommit, {1}} {
		clone, err := OpenClone(repo.dir, "", nil)
		require.NoError(t, err)
		require.NoError(t, clone.FindTarget("shop/idle", lastCommit))
		require.Equal(t, MirroredFolder{Cluster: "prod-idle", Target: "shop/idle", Path: "idle"}, clone.Folders["idle"])
		require.Equal(t, lastCommit != idleCommit, clone.finder.seen.Has("shop/busy"), "a known commit saves the search")
		clone.Close()
	}
}

func TestAFilterMissesNoChangeWhereverTheObjectIsWritten(t *testing.T) {
	const mark = "# Mirrored by Tideway.\n"
	utf16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	list := func(value string) string {
		return "apiVersion: v1\nkind: ConfigMapList\nmetadata:\n  name: all\n  namespace: other\nitems:\n" +
			"- {apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {key: v" + value + "}}\n"
	}
	type files = map[string]string
	// Each case gives the files for a value. The history has three values, and then none of the files.
	for name, filesFor := range map[string]func(value string) files{
		"in the file of another object": func(v string) files {
			return files{"a.yaml": mark + configMapYAML("a", "0") + "---\n" + mark + configMapYAML("web", v)}
		},
		"under another name": func(v string) files { return files{"x.yml": mark + configMapYAML("web", v)} },
		"by hand":            func(v string) files { return files{"x.yaml": "# Ours.\n---\n" + configMapYAML("web", v)} },
		"with an escape":     func(v string) files { return files{"x.yaml": mark + configMapYAML(`"w\x65b"`, v)} },
		"as UTF-16":          func(v string) files { return files{"x.yaml": utf16(configMapYAML("web", v))} },
		"with CRLF": func(v string) files {
			return files{"x.yaml": strings.ReplaceAll(configMapYAML("web", v), "\n", "\r\n")}
		},
		"in a list": func(v string) files { return files{"x.yaml": list(v)} },
		"with the namespace last": func(v string) files {
			return files{"x.yaml": mark + strings.Replace(configMapYAML("web", v), "  namespace", "  labels: {a: b}\n  namespace", 1)}
		},
		"renamed by a kustomization above": func(v string) files {
			return files{"kustomization.yaml": "namePrefix: w\nresources: [sub/x.yaml]\n", "sub/x.yaml": mark + configMapYAML("eb", v)}
		},
		"generated from a file elsewhere": func(v string) files {
			return files{
				"app/kustomization.yaml": "namespace: shop\nconfigMapGenerator: [{name: web, files: [../text/key], options: {disableNameSuffixHash: true}}]\n",
				"text/key":               "v" + v,
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMirrorRepo(t)
			r.stage([]string{"a="})
			for i, value := range []string{"1", "2", "3"} {
				for file, content := range filesFor(value) {
					r.write("east/"+file, content)
				}
				r.hub(100*(i+1), "b="+value)
				r.hub(100*(i+1)+1, "c="+value)
			}
			r.git("Ada", 0, "rm", "-r", "east")
			r.write("east/"+folder.MarkerFile, "target: shop/east\n")
			r.hub(400, "a=0")

			branch := r.open().Branch
			for _, filter := range []diff.Filter{{Patterns: []diff.Pattern{{Kind: "cm", Name: "web"}}}, {Namespaces: []string{"shop"}}} {
				var want []Entry
				for _, entry := range search(t, branch, Query{}).Items {
					entry.Changes = slices.DeleteFunc(entry.Changes, func(c ObjectChange) bool { return !filter.Matches(c.Identity()) })
					if len(entry.Changes) > 0 {
						want = append(want, entry)
					}
				}
				require.Contains(t, describe(want), "web@200")
				require.Equal(t, describe(want), describe(search(t, branch, Query{Filter: filter}).Items))
			}
		})
	}
}

func TestAHandWrittenFolderIsReadAsIfAfreshAtEachCommit(t *testing.T) {
	r := newMirrorRepo(t)
	for i, edit := range []func(){
		func() { r.write("east/x.yaml", configMapYAML("x", "1")) },
		func() { r.write("east/both.yaml", configMapYAML("w", "1")+"---\n"+configMapYAML("z", "1")) },
		func() { r.stage([]string{"a=1"}) },
		func() { r.write("east/both.yaml", configMapYAML("w", "1")+"---\n"+configMapYAML("z", "2")) },
		func() { r.write("east/.gittargetignore", "x.yaml\n") },
		func() { r.write("east/.gittargetignore", "\x00") },
		func() { r.write("east/.gittargetignore", "b.yaml\n") },
		func() { r.write("east/both.yaml", configMapYAML("z", "2")) },
	} {
		edit()
		r.hub(i + 1)
	}
	require.Equal(t, "w@8 z@8 | x@5 | z@4 | a@3 | w@2 z@2 | x@1", r.feed(Query{Since: second(1)}))
}

func TestAKustomizationAboveTheFolderCostsNoParsing(t *testing.T) {
	for file, isRuledOut := range map[string]bool{"kustomization.yaml": true, "eastern/kustomization.yaml": true, "east/kustomization.yaml": false} {
		r := newMirrorRepo(t)
		r.write(file, "resources: []\n")
		r.hub(100)
		r.write("eastern/notes.txt", "changed too")
		r.hub(200, "a=1")

		clone := r.open()
		filter := diff.Filter{Patterns: []diff.Pattern{{Kind: "cm", Name: "web"}}}
		for commit, err := range clone.Commits(Scope{Now: second(300), Filter: filter}) {
			require.NoError(t, err)
			parsed, err := commit.Changes(Query{Filter: filter})
			require.NoError(t, err)
			require.Equal(t, isRuledOut, len(parsed) == 0, file)
			break
		}
	}
}
