// Package livedin builds a cluster that looks as if people had worked on it, for tests and benchmarks.
//
// The cluster runs kube-controller-manager, Flux, a small operator, a volume provisioner and two heartbeats. It has a Helm release,
// objects from Flux and from both kinds of kubectl apply, bound volumes, a StatefulSet, and a webhook that injects a sidecar.
package livedin

import (
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"tideway.dev/tideway/test/fleet"
)

// Teams is the number of namespaces, team-0 and so on, that each have a claim "data" on a hand-made volume. The volumes
// are all alike, so only the binder's choice says which belongs to which claim.
const Teams = 6

var (
	//go:embed definitions.yaml
	definitions string
	//go:embed objects.yaml
	objects string
	//go:embed rules.yaml
	rules string
)

// Site is what outlives a cluster: the Git repository that Flux applies, and the webhook's server.
type Site struct {
	git      *fleet.GitServer
	checkout string
	webhook  *httptest.Server
}

// NewSite starts a site that keeps its files in dir.
func NewSite(ctx context.Context, dir string) (*Site, error) {
	git, err := fleet.StartGitServer(ctx, dir)
	if err != nil {
		return nil, err
	}
	s := &Site{git: git, checkout: filepath.Join(dir, "checkout"), webhook: httptest.NewTLSServer(http.HandlerFunc(injectSidecar))}
	if _, err := fleet.Git(ctx, dir, "init", "--initial-branch=main", s.checkout); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop stops the site's servers.
func (s *Site) Stop() {
	s.git.Stop()
	s.webhook.Close()
}

// RunControllers starts kube-controller-manager, Flux, the operator and the provisioner on an empty cluster, which must have
// been started with fleet.WithAdmission. The caller calls stop, even after an error.
func RunControllers(ctx context.Context, c *fleet.Cluster) (stop func(), _ error) {
	operatorCtx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		runOperator(operatorCtx, c.Client)
	}()
	// With that flag the controllers get ServiceAccounts of their own, as they do on a real cluster.
	manager, managerErr := c.StartControllers(ctx, "--use-service-account-credentials")
	source, sourceErr := c.StartSourceController(ctx)
	kustomize, kustomizeErr := c.StartFluxController(ctx, "kustomize-controller")
	return func() {
		cancel()
		<-ended
		for _, process := range []*fleet.Process{manager, source, kustomize} {
			if process != nil {
				process.Kill()
			}
		}
	}, errors.Join(managerErr, sourceErr, kustomizeErr)
}

// MoveIn fills a cluster that has its controllers, and waits until those have done their work.
func (s *Site) MoveIn(ctx context.Context, c *fleet.Cluster) error {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.webhook.Certificate().Raw})
	filled := strings.NewReplacer("$WEBHOOK_URL", s.webhook.URL, "$WEBHOOK_CA", base64.StdEncoding.EncodeToString(authority)).Replace(definitions)
	if _, err := c.Kubectl(ctx, filled, "apply", "-f", "-"); err != nil {
		return err
	}
	if err := c.WaitForDefinitions(ctx); err != nil {
		return err
	}
	if _, err := c.Shell(ctx, "", `
		kubectl -n limited wait quota/two-pods --for=jsonpath={.status.hard.pods}=2 --timeout=90s
		until kubectl -n shop run probe --image=a --labels=sidecar=inject --dry-run=server -o yaml | grep -q proxy; do sleep 0.2; done
		echo "$OBJECTS" | kubectl apply -f -
		kubectl -n shop create secret generic git --from-literal=username=flux --from-literal=password="$PASSWORD"`,
		"OBJECTS="+objects+handMadeVolumes()+s.fluxObjects(), "PASSWORD="+s.git.ReadOnlyPassword); err != nil {
		return err
	}
	if err := s.Deploy(ctx, c, map[string]string{"tag": "1", "debug": "on"}, "by-flux", "leaving"); err != nil {
		return err
	}
	_, err := c.Shell(ctx, "", `
		# kubectl fails at once if several of the objects that it waits for are missing, so it waits for one at a time.
		for object in pvc/data-queue-0 pvc/data-queue-1 secret/ledger-password bucket/ledger-backups; do
			kubectl -n shop wait --for=create "$object" --timeout=90s
		done
		kubectl wait pvc --all --all-namespaces --for=jsonpath={.status.phase}=Bound --timeout=90s
		kubectl -n shop wait configmap/ledger-tuning --for=jsonpath={.metadata.ownerReferences} --timeout=90s
		kubectl -n shop wait deployment/meshed --for=jsonpath={.status.replicas}=1 --timeout=90s
		kubectl -n limited wait deployment/workers --for=jsonpath={.status.replicas}=2 --timeout=90s
		echo "$RULES" | kubectl apply -f -`, "RULES="+rules)
	return err
}

// handMadeVolumes returns the teams' namespaces, volumes and claims. The claims are in reverse order, so that the pairs do not
// follow from the names.
func handMadeVolumes() string {
	var text strings.Builder
	for i := range Teams {
		fmt.Fprintf(&text, `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-%[1]d},
 spec: {storageClassName: manual, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /disks/%[1]d}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team-%[2]d}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: team-%[2]d, name: data},
 spec: {storageClassName: manual, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`, i, Teams-1-i)
	}
	return text.String()
}

func (s *Site) fluxObjects() string {
	return fmt.Sprintf(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: shop, name: apps},
 spec: {url: %q, ref: {branch: main}, secretRef: {name: git}, interval: 1s}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: shop, name: apps},
 spec: {sourceRef: {kind: GitRepository, name: apps}, prune: true, interval: 1h, retryInterval: 1s}}
`, s.git.URL)
}

// Deploy gives the same data to the ConfigMaps by-helm, by-client and by-server in the namespace shop, each with its own tool.
// It has Flux apply that data to the ConfigMaps named in byFlux, and returns once Flux has done so.
func (s *Site) Deploy(ctx context.Context, c *fleet.Cluster, settings map[string]string, byFlux ...string) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	configMap := func(name string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: %s}, data: %s}\n", name, data)
	}
	var manifests strings.Builder
	for _, name := range byFlux {
		manifests.WriteString(configMap(name))
	}
	if err := os.WriteFile(filepath.Join(s.checkout, "apps.yaml"), []byte(manifests.String()), 0o600); err != nil {
		return err
	}
	_, err = c.Shell(ctx, "", `
		helm upgrade --install store test/livedin/chart --namespace shop --reset-values --set-json "settings=$SETTINGS"
		echo "$BY_CLIENT" | kubectl apply -f -
		echo "$BY_SERVER" | kubectl apply --server-side -f -
		cd "$CHECKOUT"
		git add --all; git commit --quiet --message Deploy; git push --quiet "$REPOSITORY" main
		kubectl -n shop wait kustomization/apps --for=jsonpath={.status.lastAppliedRevision}="main@sha1:$(git rev-parse HEAD)" --timeout=90s`,
		append([]string{
			"SETTINGS=" + string(data), "BY_CLIENT=" + configMap("by-client"), "BY_SERVER=" + configMap("by-server"),
			"CHECKOUT=" + s.checkout, "REPOSITORY=" + s.git.Dir,
		}, fleet.GitVariables...)...)
	return err
}
