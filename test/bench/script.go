package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// script is the baseline that Tideway is compared with. It is written to be fast: it runs kubectl once, and awk once to split the
// output into files.
const script = `set -e
git init --quiet --initial-branch=main .
"$KUBECTL" get "$TYPES" --all-namespaces -o yaml | awk '
	function flush() {
		if (name == "") return
		dir = namespace "/" kind
		if (!(dir in made)) { system("mkdir -p " dir); made[dir] = 1 }
		file = dir "/" name ".yaml"; printf "%s", text > file; close(file)
		text = name = ""
	}
	/^- / { flush() }
	/^  kind: / { kind = $2 }
	/^    name: / { name = $2 }
	/^    namespace: / { namespace = $2 }
	/^kind: List/ { flush(); exit }
	/^[- ] / { text = text substr($0, 3) "\n" }'
git add --all
git commit --quiet --message snapshot
git push --quiet "$URL" main
`

// script runs the baseline script for these resource types, and returns its cost.
func (t *trial) script(ctx context.Context, types []string) (took cost, err error) {
	kubectl, err := fleet.Program(ctx, "kubectl")
	if err != nil {
		return took, err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Stderr = filepath.Join(t.dir, "work"), os.Stderr
	cmd.Env = append(fleet.GitEnv(), "KUBECTL="+kubectl, "KUBECONFIG="+t.spoke.KubeconfigPath, "KUBECACHEDIR="+t.spoke.KubeconfigPath+".cache",
		"TYPES="+strings.Join(types, ","), "URL="+strings.Replace(t.git.URL, "://", "://git:"+t.git.Password+"@", 1),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0")
	if err := os.Mkdir(cmd.Dir, 0o700); err != nil {
		return took, err
	}
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return took, err
	}
	return costOf(time.Since(started), cmd.ProcessState), nil
}
