package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// The script is as fast as such a script gets: one kubectl, and one awk to split its output.
const script = `set -e
git init --quiet --initial-branch=main .
"$KUBECTL" get configmaps --all-namespaces -o yaml | awk '
	function flush() {
		if (name == "") return
		dir = namespace "/configmaps"
		if (!(dir in made)) { system("mkdir -p " dir); made[dir] = 1 }
		file = dir "/" name ".yaml"; printf "%s", text > file; close(file)
		text = name = ""
	}
	/^- / { flush() }
	/^    name: / { name = $2 }
	/^    namespace: / { namespace = $2 }
	/^kind: List/ { flush(); exit }
	/^[- ] / { text = text substr($0, 3) "\n" }'
git add --all
git commit --quiet --message snapshot
git push --quiet "$URL" main
`

func (b *bench) script(ctx context.Context, dir string, git *fleet.GitServer) (took cost, err error) {
	kubectl, err := fleet.Program(ctx, "kubectl")
	if err != nil {
		return took, err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Stderr = filepath.Join(dir, "work"), os.Stderr
	cmd.Env = append(fleet.GitEnv(), "KUBECTL="+kubectl, "KUBECONFIG="+b.spoke.KubeconfigPath, "KUBECACHEDIR="+filepath.Join(b.dir, "cache"),
		"URL="+strings.Replace(git.URL, "://", "://git:"+git.Password+"@", 1),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0")
	if err := os.Mkdir(cmd.Dir, 0o700); err != nil {
		return took, err
	}
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return took, err
	}
	took.wall = time.Since(started)
	took.add(cmd.ProcessState)
	return took, nil
}

const mirror = `
apiVersion: v1
kind: Secret
metadata: {namespace: tideway-system, name: bench}
stringData: {value: %q, password: %q}
---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata: {name: bench}
spec:
  kubeConfig: {secretRef: {name: bench}}
  allowedNamespaces: {names: [tideway-system]}
  allowSourceNamespaceOverride: true
---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata: {namespace: tideway-system, name: bench}
spec: {url: %q, secretRef: {name: bench}, allowedBranches: [main], push: {maxPerMinute: 60}}
---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata: {namespace: tideway-system, name: bench}
spec:
  providerRef: {name: bench}
  clusterProviderRef: {name: bench}
  branch: main
  path: bench
  allowedSourceNamespaces: {selector: {matchLabels: {bench: "true"}}}
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata: {namespace: tideway-system, name: bench}
spec: {targetRef: {name: bench}, rules: [{resources: [configmaps], sourceNamespace: "*"}]}
`

// tideway is timed from the start of the process, with the cluster not yet registered, until the branch exists.
func (b *bench) tideway(ctx context.Context, dir string, git *fleet.GitServer) (took cost, err error) {
	kubeconfig, err := os.ReadFile(b.spoke.KubeconfigPath)
	if err != nil {
		return took, err
	}
	manifests := fmt.Sprintf(mirror, kubeconfig, git.Password, git.URL)
	if _, err := b.hub.Kubectl(ctx, manifests, "create", "-f", "-"); err != nil {
		return took, err
	}

	started := time.Now()
	operator, err := fleet.StartOperator(ctx, b.binary, b.hub, dir, nil)
	if err != nil {
		return took, err
	}
	for ctx.Err() == nil && time.Since(started) < 10*time.Minute {
		if _, err := os.Stat(filepath.Join(git.Dir, "refs", "heads", "main")); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	took.wall = time.Since(started)
	if err := operator.Stop(); err != nil {
		return took, err
	}
	took.add(operator.Usage())
	_, err = b.hub.Kubectl(ctx, manifests, "delete", "-f", "-")
	return took, err
}
