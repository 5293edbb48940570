package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/test/fleet"
)

const (
	kustomizedDeployments = 2000

	kustomizedDeployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-%[1]d
spec:
  replicas: 1
  selector:
    matchLabels: {app: web-%[1]d}
  template:
    metadata:
      labels: {app: web-%[1]d}
    spec:
      containers:
      - name: web
        image: example.com/web-%[1]d:1.0
        ports: [{name: http, containerPort: 8080}]
        envFrom: [{configMapRef: {name: settings}}]
`
)

// kustomizeShape is one way to lay out the Deployments of the kustomization in the folder "bench".
type kustomizeShape struct {
	name string
	// dir holds the Deployments. If it is not "bench", they are a read-only base.
	dir     string
	oneFile bool
}

var kustomizeShapes = []kustomizeShape{
	{name: "a file each", dir: "bench"},
	{name: "one file", dir: "bench", oneFile: true},
	{name: "a read-only base", dir: "base"},
}

// files returns the contents of the shape's files, by path.
func (s kustomizeShape) files(deployments int) map[string]string {
	files := map[string]string{}
	var all, listed strings.Builder
	for i := range deployments {
		if s.oneFile {
			fmt.Fprintf(&all, "---\n"+kustomizedDeployment, i)
		} else {
			files[fmt.Sprintf("%s/web-%d.yaml", s.dir, i)] = fmt.Sprintf(kustomizedDeployment, i)
			fmt.Fprintf(&listed, "- web-%d.yaml\n", i)
		}
	}
	if s.oneFile {
		files[s.dir+"/all.yaml"] = all.String()
		listed.WriteString("- all.yaml\n")
	}
	files["bench/kustomization.yaml"] = "resources: [../base]\n"
	files[s.dir+"/kustomization.yaml"] = "resources:\n" + listed.String()
	files["bench/kustomization.yaml"] += "namespace: " + namespaceName(0) + "\nimages: [{name: example.com/web-1, newTag: '1.0'}]\n"
	return files
}

// kustomize is the part "kustomize": edits in a large kustomization, what they cost other targets, and how the cost grows.
func (b *bench) kustomize(ctx context.Context, spoke *fleet.Cluster) error {
	err := populate(ctx, spoke, 0, 1, 1, configMap)
	if err == nil {
		err = inParallel(ctx, 0, kustomizedDeployments, func(ctx context.Context, i int) error {
			return spoke.Client.Create(ctx, kustomizedObject(i))
		})
	}
	if err != nil {
		return err
	}
	for _, shape := range kustomizeShapes {
		if err := b.runTrial(ctx, spoke, func(t *trial) error { return t.editKustomization(ctx, shape) }); err != nil {
			return err
		}
	}
	return b.checkKustomizations(ctx)
}

func kustomizedObject(i int) *appsv1.Deployment {
	object := &appsv1.Deployment{}
	// The error can be ignored: after a mistake in the manifest, the API server refuses the object.
	_ = yaml.Unmarshal(fmt.Appendf(nil, kustomizedDeployment, i), object)
	object.Namespace = namespaceName(0)
	return object
}

// commitFiles starts a branch with the given files.
func (t *trial) commitFiles(ctx context.Context, branch string, files map[string]string) error {
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter A <a@example.com> 1700000000 +0000\ndata 5\nStart\n", branch)
	for name, content := range files {
		fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	cmd := exec.CommandContext(ctx, "git", "-C", t.git.Dir, "fast-import", "--quiet")
	cmd.Env, cmd.Stdin = fleet.GitEnv(), strings.NewReader(stream.String())
	return cmd.Run()
}

// adoptKustomization starts a hub with three targets: the large kustomization, a plain folder on its branch, and a small
// kustomization on another branch.
func (t *trial) adoptKustomization(ctx context.Context, shape kustomizeShape) error {
	if err := errors.Join(
		t.commitFiles(ctx, "main", shape.files(kustomizedDeployments)),
		t.commitFiles(ctx, "elsewhere", map[string]string{"small/kustomization.yaml": "resources: []\n"}),
		t.register(ctx, []string{"deployments"}, 0),
	); err != nil {
		return err
	}
	neighbours := fmt.Sprintf(neighbour, "plain", "bench", "main") + fmt.Sprintf(neighbour, "small", "bench", "elsewhere")
	if _, err := t.hub.Kubectl(ctx, neighbours, "replace", "--force", "-f", "-"); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	_, err := t.waitUntilComplete(ctx)
	return err
}

// editKustomization changes an image, a replica count and an environment, and deletes a Deployment. Right after each change,
// it edits a ConfigMap that the two other targets mirror.
func (t *trial) editKustomization(ctx context.Context, shape kustomizeShape) error {
	if err := t.adoptKustomization(ctx, shape); err != nil {
		return err
	}
	adopted, err := t.usage(ctx, true)
	if err != nil {
		return err
	}
	t.table.addRow("Adopting 2,000 Deployments, "+shape.name, "%.1f s CPU, %.0f MiB resident", adopted.cpu.Seconds(), adopted.resident)

	patch := func(i int, text string) func() error {
		return func() error {
			return t.spoke.Client.Patch(ctx, kustomizedObject(i), client.RawPatch(types.StrategicMergePatchType, []byte(text)))
		}
	}
	const container = `{"spec": {"template": {"spec": {"containers": [{"name": "web", %s}]}}}}`
	var mostCPU, plainWait, smallWait time.Duration
	for _, change := range []func() error{
		patch(1, fmt.Sprintf(container, `"image": "example.com/web-1:2.0"`)),
		patch(500, `{"spec": {"replicas": 3}}`),
		patch(1000, fmt.Sprintf(container, `"env": [{"name": "MODE", "value": "fast"}]`)),
		func() error { return t.spoke.Client.Delete(ctx, kustomizedObject(1500)) },
	} {
		// The provider allows one push a second, and each change makes up to three.
		time.Sleep(3 * time.Second)
		cpu, plain, small, err := t.timeKustomizedEdit(ctx, change)
		if err != nil {
			return err
		}
		mostCPU, plainWait, smallWait = max(mostCPU, cpu), max(plainWait, plain), max(smallWait, small)
	}
	t.table.addRow("The costliest of four edits there", "%.2f s CPU", mostCPU.Seconds())
	t.table.setTarget("1 s", mostCPU < time.Second)
	t.table.addRow("Meanwhile, a plain folder on that branch", "%.2f s", plainWait.Seconds())
	t.table.setTarget("2 s", plainWait < 2*time.Second)
	t.table.addRow("Meanwhile, a kustomization elsewhere", "%.2f s", smallWait.Seconds())
	t.table.setTarget("2 s", smallWait < 2*time.Second)
	return t.undoKustomizedEdits(ctx)
}

// undoKustomizedEdits makes the spoke match a new repository again.
func (t *trial) undoKustomizedEdits(ctx context.Context) error {
	err := t.spoke.Client.Create(ctx, kustomizedObject(1500))
	for _, i := range []int{1, 500, 1000} {
		err = errors.Join(err, t.spoke.Client.Update(ctx, kustomizedObject(i)))
	}
	return err
}

// timeKustomizedEdit returns the hub's CPU time for a change and for the edit of the ConfigMap,
// and how long that edit takes to reach each of the two other folders.
func (t *trial) timeKustomizedEdit(ctx context.Context, change func() error) (cpu, plain, small time.Duration, _ error) {
	tree, treeErr := fleet.Git(ctx, t.git.Dir, "rev-parse", "main:bench")
	before, usageErr := t.usage(ctx, false)
	if err := errors.Join(treeErr, usageErr, change()); err != nil {
		return 0, 0, 0, err
	}
	started := time.Now()
	_, text, err := edit(ctx, t.spoke, 0, 1)
	if err != nil {
		return 0, 0, 0, err
	}
	var waiting errgroup.Group
	waitForText := func(folder string, took *time.Duration) {
		waiting.Go(func() error {
			pushed, err := t.waitFor(ctx, started, func() bool {
				_, err := fleet.Git(ctx, t.git.Dir, "grep", "--quiet", "-F", text, folder)
				return err == nil
			})
			*took = pushed.Sub(started)
			return err
		})
	}
	waitForText("main:plain", &plain)
	waitForText("elsewhere:small", &small)
	_, err = t.waitFor(ctx, time.Time{}, func() bool {
		now, _ := fleet.Git(ctx, t.git.Dir, "rev-parse", "main:bench")
		return now != tree
	})
	err = errors.Join(err, waiting.Wait())
	after, usageErr := t.usage(ctx, false)
	return after.cpu - before.cpu, plain, small, errors.Join(err, usageErr)
}

// checkKustomizations measures how the cost of reading a kustomization grows with its size.
func (b *bench) checkKustomizations(ctx context.Context) error {
	small, smallErr := b.checkKustomization(ctx, 1000)
	large, largeErr := b.checkKustomization(ctx, 10_000)
	if err := errors.Join(smallErr, largeErr); err != nil {
		return err
	}
	b.table.addRow("tideway check, 1,000 Deployments", "%.1f s CPU", small.cpu.Seconds())
	b.table.addRow("tideway check, 10,000 Deployments", "%.1f s CPU, %d MiB", large.cpu.Seconds(), large.peak/mebibyte)
	b.table.setTarget("12 × that", large.cpu <= 12*small.cpu)
	return nil
}

func (b *bench) checkKustomization(ctx context.Context, deployments int) (cost, error) {
	dir := filepath.Join(b.dir, fmt.Sprint("check-", deployments))
	if err := os.MkdirAll(filepath.Join(dir, "bench"), 0o700); err != nil {
		return cost{}, err
	}
	for name, content := range kustomizeShapes[0].files(deployments) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return cost{}, err
		}
	}
	cmd := exec.CommandContext(ctx, b.binary, "check", filepath.Join(dir, "bench"))
	started := time.Now()
	out, err := cmd.Output()
	if err != nil || !strings.Contains(strings.ReplaceAll(string(out), ",", ""), fmt.Sprint(deployments, " objects")) {
		return cost{}, errors.Join(err, fmt.Errorf("tideway check has not found %d objects", deployments))
	}
	return costOf(time.Since(started), cmd.ProcessState), nil
}
