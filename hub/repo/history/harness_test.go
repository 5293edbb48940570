package history

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Times in these tests are seconds after epoch. farPast and farFuture are the dates of wrong clocks.
const (
	farPast   = -500_000_000
	farFuture = 2_000_000_000
)

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

func secondOf(t time.Time) int { return int(t.Sub(epoch) / time.Second) }

func configMapID(name string) manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "shop", Name: name}
}

func changed(name string, first, last int) commitmsg.ChangeTime {
	return commitmsg.ChangeTime{Object: configMapID(name), First: second(first), Last: second(last)}
}

// mirrorRepo is a checkout that the git command writes. The cluster east is mirrored to the folder east.
type mirrorRepo struct {
	t   *testing.T
	dir string
}

// newMirrorRepo returns a repository in which the hub has written the ConfigMaps a, b and c with the value 0, at second 0.
func newMirrorRepo(t *testing.T) mirrorRepo {
	t.Helper()
	r := mirrorRepo{t: t, dir: t.TempDir()}
	r.git("Tideway", 0, "init", "--initial-branch=main")
	r.write("east/"+folder.MarkerFile, "target: shop/east\n")
	r.hubWith(commitmsg.Trailers{Origin: commitmsg.OriginSnapshot}, 0, 0, "a=0", "b=0", "c=0")
	return r
}

// git runs git as a person whose clock shows a second.
func (r mirrorRepo) git(who string, at int, args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...) //nolint:gosec // The test's own arguments.
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		cmd.Env = append(cmd.Env, role+"_NAME="+who, role+"_EMAIL=git@example.com", fmt.Sprintf("%s_DATE=@%d +0000", role, second(at).Unix()))
	}
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (r mirrorRepo) checkout(args ...string) {
	r.git("Ada", 0, append([]string{"checkout"}, args...)...)
}

func (r mirrorRepo) write(name, content string) {
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
}

func configMapYAML(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: shop\ndata:\n  key: \"" + value + "\"\n"
}

// stage makes edits such as "a=1". "a=" removes the ConfigMap, and an edit without "=" writes a file outside the folder.
func (r mirrorRepo) stage(edits []string) {
	for _, edit := range edits {
		switch name, value, isObject := strings.Cut(edit, "="); {
		case !isObject:
			r.write(name, name)
		case value == "":
			require.NoError(r.t, os.Remove(filepath.Join(r.dir, "east", name+".yaml")))
		default:
			r.write("east/"+name+".yaml", "# Mirrored by Tideway.\n"+configMapYAML(name, value))
		}
	}
	r.git("Ada", 0, "add", "--all")
}

// hub commits a change that the hub has seen and pushed at one second.
func (r mirrorRepo) hub(at int, edits ...string) { r.hubWith(commitmsg.Trailers{}, at, at, edits...) }

func (r mirrorRepo) hubWith(trailers commitmsg.Trailers, authored, committed int, edits ...string) {
	r.stage(edits)
	trailers.Cluster = "east"
	if trailers.Target == "" {
		trailers.Target = "shop/east"
	}
	if trailers.Origin == "" {
		trailers.Origin = commitmsg.OriginEvent
	}
	r.git("Tideway", committed, "commit", "--allow-empty", "--date", second(authored).Format(time.RFC3339), "-m", trailers.Compose("mirror"))
}

// idle adds more commits of another target than a reader looks ahead.
func (r mirrorRepo) idle(at int) {
	message := commitmsg.Trailers{Cluster: "west", Target: "shop/west", Origin: commitmsg.OriginEvent}.Compose("mirror")
	for range horizonCommits + 1 {
		r.git("Tideway", at, "commit", "--allow-empty", "-m", message)
	}
}

func (r mirrorRepo) person(who string, at int, edits ...string) {
	r.stage(edits)
	r.git(who, at, "commit", "-m", "by hand")
}

func (r mirrorRepo) merge(who string, at int, args ...string) {
	r.git(who, at, append([]string{"merge", "--no-ff", "--no-edit"}, args...)...)
}

func (r mirrorRepo) clone(args ...string) mirrorRepo {
	dir := r.t.TempDir()
	r.git("Ada", 0, slices.Concat([]string{"clone"}, args, []string{"file://" + r.dir, dir})...)
	return mirrorRepo{t: r.t, dir: dir}
}

func (r mirrorRepo) open() *Clone {
	r.t.Helper()
	clone, err := OpenClone(r.dir, "", nil)
	require.NoError(r.t, err)
	r.t.Cleanup(clone.Close)
	return clone
}

func search(t *testing.T, branch Branch, q Query) Page {
	t.Helper()
	q.MaxChanges = math.MaxInt
	if q.Limit == 0 {
		q.Limit = math.MaxInt
	}
	page, err := Search(t.Context(), []Branch{branch}, q)
	require.NoError(t, err)
	return page
}

// describe writes each change as NAME@SECOND, with /AUTHOR for an edit in Git. A "|" separates the entries.
func describe(entries []Entry) string {
	var described []string
	for _, entry := range entries {
		var changes []string
		for _, change := range entry.Changes {
			text := fmt.Sprint(change.Name, "@", secondOf(change.Time))
			if !change.Earliest.IsZero() {
				text = fmt.Sprint(change.Name, "@", secondOf(change.Earliest), "-", secondOf(change.Time))
			}
			if entry.Origin == "" {
				text += "/" + entry.By
			}
			changes = append(changes, text)
		}
		described = append(described, strings.Join(changes, " "))
	}
	return strings.Join(described, " | ")
}

// feed describes the whole feed, and requires that pages of one entry give the same.
func (r mirrorRepo) feed(q Query) string {
	r.t.Helper()
	branch := r.open().Branch
	whole := search(r.t, branch, q)
	require.Empty(r.t, whole.ReadFailures())
	require.Empty(r.t, whole.Shallow)
	require.Empty(r.t, whole.Skipped)
	var paged Page
	for q.Limit = 1; ; q.Continue = paged.Continue {
		paged.Append(search(r.t, branch, q))
		if paged.Continue == "" {
			break
		}
	}
	require.Equal(r.t, describe(whole.Items), describe(paged.Items))
	require.Equal(r.t, whole.Warnings, paged.Warnings)
	return describe(whole.Items)
}

// stateAt returns the values of the ConfigMaps at a second, as "a=0 b=1", and the State.
func (r mirrorRepo) stateAt(at int) (string, State) {
	r.t.Helper()
	log := r.open().Log
	state, err := StateAt(log, "east", second(at), second(10_000))
	require.NoError(r.t, err)
	repo, err := log.Dir(state.Commit.ID, git.Dir{})
	require.NoError(r.t, err)
	contents, err := folder.Read(repo, "east")
	require.NoError(r.t, err)
	var values []string
	for _, name := range []string{"a", "b", "c", "d"} {
		source, isEarlier := state.Earlier[configMapID(name)]
		if !isEarlier {
			source = contents
		}
		if document, found := source.Find(configMapID(name)); found {
			fields, err := source.Fields(document)
			require.NoError(r.t, err)
			values = append(values, name+"="+manifest.Get[string](fields, "data", "key"))
		}
	}
	return strings.Join(values, " "), state
}

func (r mirrorRepo) requireStates(want map[int]string) {
	r.t.Helper()
	for at, values := range want {
		got, _ := r.stateAt(at)
		require.Equal(r.t, values, got, "at second %d", at)
	}
}
