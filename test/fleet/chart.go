package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Shell runs a script in the root of the checkout, with kubectl and helm pointing at the cluster. If binary is set, the script
// can run that program as tideway.
func (c *Cluster) Shell(ctx context.Context, binary, script string, env ...string) (string, error) {
	helm, err := Install(ctx, "helm")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", `tideway() { "$TIDEWAY" "$@"; }`+"\n"+script)
	cmd.Dir, cmd.Env = Root(), append(append(os.Environ(),
		"TIDEWAY="+binary, "KUBECONFIG="+c.KubeconfigPath, "KUBECACHEDIR="+filepath.Join(c.dir, "cache"), "XDG_CACHE_HOME="+c.dir, "XDG_CONFIG_HOME="+c.dir,
		"PATH="+strings.Join([]string{filepath.Dir(helm), filepath.Dir(c.kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))), env...)
	return output(cmd)
}

// InstallHub installs or upgrades the hub's chart, with values in YAML, and waits until the API server serves Tideway's kinds.
func (c *Cluster) InstallHub(ctx context.Context, values string, flags ...string) (string, error) {
	// Disable the admission webhook unless the values mention it: without a cluster network, the API server cannot reach the
	// webhook's Service.
	if !strings.Contains(values, "webhook:") {
		values += "\nwebhook: {enabled: false}"
	}
	notes, err := c.Shell(ctx, "", `printf %s "$VALUES" | helm upgrade --install tideway charts/tideway-hub --namespace `+HubNamespace+
		` --create-namespace --reset-values --values - `+strings.Join(flags, " "), "VALUES="+values)
	if err != nil {
		return notes, err
	}
	return notes, c.waitForHubKinds(ctx)
}

// waitForHubKinds waits until the API server serves every kind of Tideway, and kubectl knows them all.
//
// kubectl caches discovery, and reads it again only for a name that the cache lacks. With a cache from the middle of an
// install, "kubectl get tideway" would leave out some kinds without an error.
func (c *Cluster) waitForHubKinds(ctx context.Context) error {
	files, err := filepath.Glob(filepath.Join(Root(), "api", "crds", "*.yaml"))
	if err != nil {
		return err
	}
	var resources []string
	for _, file := range files {
		group, resource, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "_")
		resources = append(resources, resource+"."+group)
	}
	return Poll(ctx, func() error {
		_, err := c.Kubectl(ctx, "", "get", strings.Join(resources, ","))
		return err
	})
}

// ReportHubReady waits until the API server serves Tideway's kinds, which a hub needs in order to start, and then marks the hub's
// Deployment as rolled out.
func (c *Cluster) ReportHubReady(ctx context.Context) error {
	if err := c.waitForHubKinds(ctx); err != nil {
		return err
	}
	return Poll(ctx, func() error { return c.ReportRolledOut(ctx, HubNamespace, "tideway-hub") })
}

// ReportRolledOut writes a Deployment's status to say that all replicas are up to date and available. It stands in for the
// Deployment controller and the kubelet.
func (c *Cluster) ReportRolledOut(ctx context.Context, namespace, name string) error {
	var d appsv1.Deployment
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &d); err != nil {
		return err
	}
	patch, n := client.MergeFrom(d.DeepCopy()), *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	return c.Client.Status().Patch(ctx, &d, patch)
}

// Token returns a token of a ServiceAccount.
func (c *Cluster) Token(ctx context.Context, namespace, account string) (string, error) {
	token, err := c.Kubectl(ctx, "", "create", "token", account, "--namespace", namespace, "--duration=24h")
	return strings.TrimSpace(token), err
}

// NewViewer creates a ServiceAccount that may see the whole fleet, as the dashboard's guide describes, and returns its token.
func (c *Cluster) NewViewer(ctx context.Context) (string, error) {
	if _, err := c.Shell(ctx, "", `kubectl -n tideway-system create serviceaccount viewer
		for role in tideway-fleet-view tideway-content; do
			kubectl create clusterrolebinding viewer-$role --clusterrole=$role --serviceaccount=tideway-system:viewer
		done`); err != nil {
		return "", err
	}
	return c.Token(ctx, HubNamespace, "viewer")
}

// pod holds the arguments and the environment with which a kubelet would start the container of a chart's Deployment.
type pod struct{ args, env []string }

// podOf returns the arguments and the environment of the named Deployment's container. It writes a kubeconfig for the
// Deployment's ServiceAccount into dir, and sets KUBECONFIG to that file.
func (c *Cluster) podOf(ctx context.Context, name, dir string) (p pod, _ error) {
	var deployment appsv1.Deployment
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: HubNamespace, Name: name}, &deployment); err != nil {
		return p, err
	}
	spec := deployment.Spec.Template.Spec
	token, err := c.Token(ctx, HubNamespace, spec.ServiceAccountName)
	if err != nil {
		return p, err
	}
	kubeconfig, path := c.Kubeconfig(), filepath.Join(dir, name+".kubeconfig")
	kubeconfig.AuthInfos["default"].Token = token
	p.args, p.env = spec.Containers[0].Args, []string{"KUBECONFIG=" + path}

	for _, variable := range spec.Containers[0].Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			variable.Value = map[string]string{"metadata.namespace": HubNamespace, "status.podIP": "127.0.0.1"}[from.FieldRef.FieldPath]
		case from.SecretKeyRef != nil:
			var secret corev1.Secret
			if err := c.Client.Get(ctx, client.ObjectKey{Namespace: HubNamespace, Name: from.SecretKeyRef.Name}, &secret); client.IgnoreNotFound(err) != nil {
				return p, err
			}
			variable.Value = string(secret.Data[from.SecretKeyRef.Key])
		}
		p.env = append(p.env, fmt.Sprint(variable.Name, "=", variable.Value))
	}
	return p, clientcmd.WriteToFile(*kubeconfig, path)
}
