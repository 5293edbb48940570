package folder

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

func TestCheckSaysHowEachObjectIsHandled(t *testing.T) {
	const base = "base/kustomization.yaml"
	for _, c := range []struct {
		why       string
		files     fileContents
		want      Handling
		leftAlone []string
	}{
		{why: "a plain document is edited", files: fileContents{"app/a.yaml": deployment}, want: EditedInPlace},
		{why: "a Secret in the clear gets encrypted", files: fileContents{"app/a.yaml": secretText}, want: Encrypted},
		{why: "a SOPS file stays encrypted", files: fileContents{"app/a.yaml": configMap("shop", "a") + "sops: {mac: x}"}, want: Encrypted},
		{why: "duplicates are refused", files: fileContents{"app/a.yaml": deployment, "app/b.yaml": deployment}, want: Refused},
		{
			why:   "a base outside the folder is read-only",
			files: fileContents{"app/kustomization.yaml": "resources: [../base]", base: "resources: [a.yaml]", "base/a.yaml": deployment},
			want:  ReadOnly,
		},
		{
			why:   "a generated object with a hash is read-only",
			files: fileContents{"app/kustomization.yaml": "configMapGenerator: [{name: a, literals: [k=v]}]"},
			want:  ReadOnly,
		},
		{
			why:   "an unlisted copy is no duplicate of a rendered object",
			files: fileContents{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": deployment, "app/old.yaml": deployment},
			want:  EditedInPlace, leftAlone: []string{"app/old.yaml"},
		},
		{
			why: "ignored files, charts, other targets' folders and other tools' YAML are left alone",
			files: fileContents{
				"app/a.yaml": deployment, "app/README.md": "x", "app/ci.yml": "on: push",
				"app/.gittargetignore": "old.yaml", "app/old.yaml": deployment,
				"app/chart/Chart.yaml": "name: x", "app/chart/templates/a.yaml": deployment,
				"app/west/.tideway": "#", "app/west/a.yaml": deployment,
			},
			want:      EditedInPlace,
			leftAlone: []string{"app/ci.yml", "app/old.yaml", "app/chart/Chart.yaml", "app/chart/templates/a.yaml", "app/west/a.yaml"},
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			report, err := Check(newTestFolder(t, "app", c.files).Repo, "app", DeclaredAppliers())
			require.NoError(t, err)
			require.Len(t, report.Objects, 1)
			require.Equal(t, c.want, report.Objects[0].Handling)
			var leftAlone []string
			for _, file := range report.LeftAlone {
				leftAlone = append(leftAlone, file.File)
			}
			require.ElementsMatch(t, c.leftAlone, leftAlone)
		})
	}
}

func TestCheckRejectsAFolderThatCannotBeUsed(t *testing.T) {
	for _, c := range []struct{ why, file, content string }{
		{"the marker has a newer format", MarkerFile, "formatVersion: 2"},
		{"the ignore file is UTF-16 without its mark", ignoreFile, "a\x00"},
		{"the ignore file has CR line endings", ignoreFile, "a\rb\r"},
	} {
		t.Run(c.why, func(t *testing.T) {
			repo, err := git.NewPendingPush().BaseDir().With([]git.FileEdit{{Path: c.file, Content: []byte(c.content)}})
			require.NoError(t, err)
			_, err = Check(repo, ".", DeclaredAppliers())
			require.ErrorIs(t, err, ErrUnusable)
		})
	}
}

func TestOnlyFilesAsTidewayWritesThemAreIndexedWithoutParsing(t *testing.T) {
	for _, c := range []struct {
		why, text string
		indexed   bool
	}{
		{"a namespaced object", mark + configMap("shop", "a"), true},
		{"a cluster-scoped object", mark + configMap("", "a"), true},
		{"a file without the mark", configMap("shop", "a"), false},
		{"a second document", mark + configMap("shop", "a") + "---\n" + configMap("shop", "b"), false},
		{"an encrypted document", mark + configMap("shop", "a") + "sops: {}\n", false},
		{"a quoted namespace", mark + configMap(`"1"`, "a"), false},
	} {
		t.Run(c.why, func(t *testing.T) {
			doc := indexByHeader(git.File{Path: "a.yaml"}, []byte(c.text))
			require.Equal(t, c.indexed, doc != nil)
			if doc == nil {
				return
			}
			fields, err := manifest.Parse([]byte(c.text))
			require.NoError(t, err)
			parsed, _ := manifest.IdentityOf(fields)
			require.Equal(t, parsed, doc.Identity)
		})
	}
}
