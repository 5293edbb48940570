package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// lastPush is the latest commit in a cluster's folder.
type lastPush struct {
	commit string
	time   time.Time
}

const (
	deployment = `# Mirrored by Tideway.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: %d
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - image: shop/web:%s
        name: web
`
	configMap = "# Mirrored by Tideway.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: shop\ndata:\n  currency: EUR\n  revision: \"%d\"\n"
)

// actors gives the kind of writer for each of the authors in the history.
var actors = map[string]string{"deployer": "delivered", "pricing-job": "controller", "on-call": "manual"}

// writeHistory writes a snapshot commit for every cluster, and edits during the last hour for the first twelve clusters. It
// returns each cluster's last commit, by cluster name.
func (f fleetFixture) writeHistory(ctx context.Context) (map[string]lastPush, error) {
	var stream strings.Builder
	commit := func(i int, author, origin string, ago time.Duration, files ...string) {
		name, at := clusterName(i), time.Now().Add(-ago).Unix()
		message := fmt.Sprintf("%s: %s\n\nTideway-Cluster: %[1]s\nTideway-Target: platform/%[1]s\nTideway-Origin: %[2]s\n", name, origin)
		if origin == "event" {
			message += fmt.Sprintf("Tideway-Actor: %s\nTideway-User: %s\n", actors[author], author)
		}
		fmt.Fprintf(&stream, "commit refs/heads/main\nauthor %s <%[1]s@example.com> %d +0000\ncommitter Tideway <tideway@example.com> %d +0000\ndata %d\n%s\n",
			author, at-1-f.random.Int64N(5), at, len(message), message)
		for ; len(files) > 0; files = files[2:] {
			fmt.Fprintf(&stream, "M 644 inline clusters/%s/shop/%s.yaml\ndata %d\n%s\n", name, files[0], len(files[1]), files[1])
		}
	}
	const web, edits = "apps/deployments/web", 120
	for i := range f.size {
		commit(i, "Tideway", "snapshot", 3*time.Hour, web, fmt.Sprintf(deployment, 3, "2.4.1"),
			"configmaps/prices", fmt.Sprintf(configMap, "prices", 0), "configmaps/routes", fmt.Sprintf(configMap, "routes", 0))
	}
	for n := range edits {
		name := []string{"prices", "routes", "flags"}[f.random.IntN(3)]
		commit(f.random.IntN(min(f.size, 12)), []string{"deployer", "pricing-job", "on-call"}[f.random.IntN(3)], "event",
			time.Duration(edits-n)*25*time.Second+8*time.Minute, "configmaps/"+name, fmt.Sprintf(configMap, name, n+1))
	}
	commit(unreachable, "on-call", "event", 8*time.Minute, web, fmt.Sprintf(deployment, 12, "2.5.0-rc.1"))

	cmd := exec.CommandContext(ctx, "git", "-C", f.git.Dir, "fast-import", "--quiet")
	cmd.Env, cmd.Stdin = fleet.GitEnv(), strings.NewReader(stream.String())
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("write the history: %w: %s", err, out)
	}
	log, err := fleet.Git(ctx, f.git.Dir, "log", "--reverse", "--format=%H %cI %s", "main")
	pushes := map[string]lastPush{}
	for line := range strings.Lines(log) {
		fields := strings.Fields(line)
		at, _ := time.Parse(time.RFC3339, fields[1])
		pushes[strings.TrimSuffix(fields[2], ":")] = lastPush{commit: fields[0], time: at}
	}
	return pushes, err
}
