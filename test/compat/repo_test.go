package compat

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/test/fleet"
)

// commits are the commit objects of a repository, verbatim. git fast-export drops signatures, and so would change the ids.
type commits struct {
	Tip     string   `json:"tip"`
	Objects []string `json:"objects"`
}

func writeRepo(t *testing.T, dir string, repo *fleet.Repo) {
	t.Helper()
	all := commits{Tip: repo.Tip()}
	for _, id := range repo.Log("%H") {
		all.Objects = append(all.Objects, repo.Git("cat-file", "commit", id))
	}
	text, err := yaml.Marshal(all)
	require.NoError(t, err)
	writeFile(t, filepath.Join(dir, "commits.yaml"), text)
	writeFile(t, filepath.Join(dir, "fast-export.txt"), []byte(repo.Git("fast-export", "--all")))
}

// loadRepo fills an empty repository with what writeRepo has written.
func loadRepo(t *testing.T, dir string, repo *fleet.Repo) {
	t.Helper()
	feedGit := func(input []byte, args ...string) {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env, cmd.Stdin = repo.Dir, fleet.GitEnv(), bytes.NewReader(input)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, strings.TrimSpace(string(out)))
	}
	feedGit(readFile(t, filepath.Join(dir, "fast-export.txt")), "fast-import", "--quiet")

	var all commits
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, filepath.Join(dir, "commits.yaml")), &all))
	for _, object := range all.Objects {
		feedGit([]byte(object), "hash-object", "-t", "commit", "-w", "--stdin")
	}
	repo.Git("update-ref", "refs/heads/"+repo.Branch, all.Tip)
}
