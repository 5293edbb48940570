package register

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/credential"
)

const (
	// clusterAnnotation, on the Secret with a cluster's kubeconfig, holds the id of the cluster that the kubeconfig is for.
	// Only Join and Rotate set it, so it also tells their Secrets from other people's.
	clusterAnnotation = "tideway.dev/cluster-id"
	// kubeconfigKey is the key of the kubeconfig in that Secret.
	kubeconfigKey = "value"
	// minTokenLifetime is the shortest lifetime that an API server accepts in a TokenRequest.
	minTokenLifetime = 10 * time.Minute
)

// JoinOptions are the arguments of tideway join.
type JoinOptions struct {
	Name string
	ProviderSettings
	SpokeAccess
	// AccountNamespace is the spoke namespace of the hub's ServiceAccount.
	AccountNamespace string
	// Server is the address at which the hub reaches the spoke. It is empty if the address in the admin's kubeconfig will do.
	Server        string
	TokenLifetime time.Duration
	// Replace lets the cluster take over the name and the mirrored folders of another cluster. The cluster is left suspended.
	Replace bool
	// Timeout is how long to wait until the hub has reached the cluster. With 0, Join does not wait.
	Timeout time.Duration
}

// account names the hub's ServiceAccount on the spoke. The name is also the value of accountLabel,
// so a cluster name that is too long for a label is replaced by its hash.
func (j JoinOptions) account() client.ObjectKey {
	name := "tideway-" + j.Name
	if len(name) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(j.Name))
		name = fmt.Sprintf("tideway-%x", sum[:8])
	}
	return client.ObjectKey{Namespace: j.AccountNamespace, Name: name}
}

// secretNameOf returns the name of the Secret on the hub that holds a joined cluster's kubeconfig.
func secretNameOf(cluster string) string { return "kubeconfig-" + cluster }

// spokeObjects returns the Namespaces, the ServiceAccount and the RBAC objects that the spoke needs, in the order of their creation.
// webhook is nil for a cluster without the webhook for authors.
func (j JoinOptions) spokeObjects(spoke *SpokeClient, webhook *authorsWebhook) ([]client.Object, error) {
	namespaces := sets.New(j.Deliver...).Insert(j.AccountNamespace)
	if len(j.Deliver) > 0 {
		namespaces.Insert(v1alpha1.InventoryNamespace)
	}
	var objects []client.Object
	for _, name := range sets.List(namespaces) {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	groups, err := spoke.apiGroups()
	if err != nil {
		return nil, err
	}
	var customWithHealth []schema.GroupResource
	if *j.Wavefront {
		customWithHealth, err = spoke.customResourcesWithHealth()
		if err != nil {
			return nil, err
		}
	}
	objects = append(objects, serviceAccount(j.account()))
	if webhook != nil {
		objects = append(objects, removalRights(j.account())...)
	}
	return append(objects, j.rbacObjects(j.account(), groups, customWithHealth...)...), nil
}

// configureProvider points a ClusterProvider at the kubeconfig's Secret, and applies the settings.
// A replacement is suspended, so that the hub does not mirror the rebuilt cluster before its objects are restored.
func (j JoinOptions) configureProvider(provider *v1alpha1.ClusterProvider, spoke *SpokeClient) {
	provider.Spec.KubeConfig = &v1alpha1.KubeConfig{}
	provider.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(secretNameOf(j.Name))
	j.applyTo(provider, j.SpokeAccess)
	if j.Replace {
		provider.Spec.Suspend = true
		metav1.SetMetaDataAnnotation(&provider.ObjectMeta, v1alpha1.AcceptClusterIDAnnotation, spoke.id)
	}
}

// PrintJoin writes the manifests that Join would apply, except for the Secrets and the webhook's token, and changes nothing.
func (h *HubClient) PrintJoin(ctx context.Context, spoke *SpokeClient, j JoinOptions, out io.Writer) error {
	previous, err := h.checkJoin(ctx, spoke, j)
	if err != nil {
		return err
	}
	j.SpokeAccess = j.withDefaults(previous)
	webhook, err := h.planWebhook(ctx, spoke, j)
	if err != nil {
		return err
	}
	objects, err := j.spokeObjects(spoke, webhook)
	if err != nil {
		return err
	}
	if webhook != nil {
		objects = append(objects, webhook.configuration(""))
	}
	j.Authors = new(webhook != nil)
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	j.configureProvider(provider, spoke)
	for _, object := range append(objects, provider) {
		kind, _ := apiutil.GVKForObject(object, h.client.Scheme())
		object.GetObjectKind().SetGroupVersionKind(kind)
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		where := "the spoke"
		if object == provider {
			where = fmt.Sprintf("the hub, with a kubeconfig for the ServiceAccount in Secret %s/%s", h.namespace, secretNameOf(j.Name))
		}
		manifest, _, _ := strings.Cut(string(text), "\nstatus: {}")
		if _, err := fmt.Fprintf(out, "---\n# On %s.\n%s\n", where, strings.TrimSpace(manifest)); err != nil {
			return err
		}
	}
	return nil
}

// checkJoin refuses a join that is invalid or would take another cluster's name. It changes nothing.
// It returns the Secret of an earlier join, which is empty if the cluster joins for the first time.
func (h *HubClient) checkJoin(ctx context.Context, spoke *SpokeClient, j JoinOptions) (*corev1.Secret, error) {
	if j.TokenLifetime < minTokenLifetime {
		return nil, fmt.Errorf("--token-lifetime must be at least %s", minTokenLifetime)
	}
	provider, err := h.findProvider(ctx, j.Name)
	if err != nil {
		return nil, err
	}
	secret, err := h.findSecret(ctx, secretNameOf(j.Name))
	if err != nil {
		return nil, err
	}
	joined := secret.Annotations[clusterAnnotation]
	switch {
	case exists(secret) && joined == "":
		return nil, fmt.Errorf("the Secret %s/%s exists, and tideway join has not made it: choose another name for the cluster",
			h.namespace, secret.Name)
	case !exists(provider):
		return secret, nil // The name is free.
	case provider.Spec.KubeConfig == nil || provider.Labels[v1alpha1.DiscoveredByLabel] != "":
		return nil, errRegisteredOtherwise(j.Name)
	case !j.Replace && joined != spoke.id && provider.Status.ClusterID != spoke.id:
		return nil, fmt.Errorf("the name %s is taken by another cluster than the one at %s: "+
			"check the spoke's context, choose another name, or add --replace if it was rebuilt", j.Name, spoke.config.Host)
	}
	return secret, nil
}

// errRegisteredOtherwise refuses to change how a cluster is registered: by a kubeconfig, by an agent or by discovery.
func errRegisteredOtherwise(name string) error {
	return fmt.Errorf("the name %s is taken by a cluster that is registered in another way: "+
		"choose another, or run tideway leave %[1]s first", name)
}

// Join creates a ServiceAccount for the hub on a spoke, stores a kubeconfig for it on the hub, and waits until the cluster is Ready.
// Only then does it remove the rights that an earlier join has granted and this join does not.
func (h *HubClient) Join(ctx context.Context, spoke *SpokeClient, j JoinOptions) (err error) {
	previous, err := h.checkJoin(ctx, spoke, j)
	if err != nil {
		return err
	}
	j.SpokeAccess = j.withDefaults(previous)
	server, err := spoke.kubeconfigCluster(j.Server)
	if err != nil {
		return err
	}
	// Joining the same cluster again without --server keeps the address that the hub already uses.
	stored, loadErr := clientcmd.Load(previous.Data[kubeconfigKey])
	sameCluster := previous.Annotations[clusterAnnotation] == spoke.id
	if j.Server == "" && sameCluster && loadErr == nil && stored.Clusters[j.Name] != nil {
		server.Server = stored.Clusters[j.Name].Server
	}
	webhook, err := h.planWebhook(ctx, spoke, j)
	if err != nil {
		return err
	}
	objects, err := j.spokeObjects(spoke, webhook)
	if err != nil {
		return err
	}

	var changes undoLog
	defer changes.rollBackOnError(ctx, &err)
	if j.Replace {
		if err := h.withdrawAcceptance(ctx, &changes, j, spoke.id); err != nil {
			return err
		}
	}
	if err := spoke.applyObjects(ctx, &changes, objects); err != nil {
		return err
	}
	token, err := spoke.requestToken(ctx, j.account(), j.TokenLifetime)
	if err != nil {
		return err
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	storeProvider := func() error {
		return changes.createOrUpdate(ctx, h.client, provider, func() error {
			j.configureProvider(provider, spoke)
			return nil
		})
	}
	storeSecret := func() error { return h.storeKubeconfig(ctx, &changes, spoke, j, server, token) }
	// The Secret comes first, so that the hub never sees a new ClusterProvider without it.
	steps := []func() error{storeSecret, storeProvider}
	if j.Replace {
		// The ClusterProvider has to be suspended before the hub gets a kubeconfig for the rebuilt cluster.
		steps = []func() error{storeProvider, storeSecret}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return h.describeError(err)
		}
	}
	ready, err := h.waitForReady(ctx, provider, credential.OfToken(token), j.Timeout)
	if err != nil {
		return err
	}
	// The webhook comes last, so that it never calls a hub that does not know the cluster.
	if webhook != nil {
		if err := h.installWebhook(ctx, &changes, spoke, j.Name, webhook); err != nil {
			return err
		}
	}
	changes.keep()
	if webhook == nil {
		if err := h.uninstallWebhook(ctx, spoke, provider, j); err != nil {
			return fmt.Errorf("cluster %s has joined, but the webhook of an earlier join may remain: %w", j.Name, err)
		}
	}
	if err := spoke.pruneAccount(ctx, j.account(), objects); err != nil {
		return fmt.Errorf("cluster %s has joined, but rights from an earlier join may remain: %w", j.Name, err)
	}
	h.printLine("%s", j.SpokeAccess)
	if webhook != nil {
		h.printLine("The webhook %s tells the hub who makes each change.", webhook.name)
	}
	h.printState(provider, ready)
	return nil
}

// withdrawAcceptance removes an earlier acceptance of a cluster's id, and waits until the hub has noticed.
// The hub then gives the next acceptance a new time, which hands over the folders that other clusters have taken since.
func (h *HubClient) withdrawAcceptance(ctx context.Context, changes *undoLog, j JoinOptions, id string) error {
	provider, err := h.findProvider(ctx, j.Name)
	if err != nil || provider.Annotations[v1alpha1.AcceptClusterIDAnnotation] != id {
		return err
	}
	provider = &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	err = h.describeError(changes.createOrUpdate(ctx, h.client, provider, func() error {
		delete(provider.Annotations, v1alpha1.AcceptClusterIDAnnotation)
		return nil
	}))
	timeout := cmp.Or(j.Timeout, time.Minute)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for err == nil && provider.Status.ClusterIDAcceptedAt != nil {
		if !backoff.Sleep(waiting, readyPollInterval, nil) {
			return cmp.Or(ctx.Err(), fmt.Errorf("the hub has not answered in %s: check that it runs in namespace %s", timeout, h.namespace))
		}
		provider, err = h.getProvider(ctx, j.Name)
	}
	return err
}

// storeKubeconfig writes the Secret with which the hub reaches a joined cluster.
// Its annotations hold what the hub needs to renew the token, and what a later join or rotate needs to know.
func (h *HubClient) storeKubeconfig(
	ctx context.Context, changes *undoLog, spoke *SpokeClient, j JoinOptions, server *clientcmdapi.Cluster, token string,
) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: secretNameOf(j.Name)}}
	return changes.createOrUpdate(ctx, h.client, secret, func() error {
		text, err := clientcmd.Write(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{j.Name: server},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{j.Name: {Token: token}},
			Contexts:       map[string]*clientcmdapi.Context{j.Name: {Cluster: j.Name, AuthInfo: j.Name}},
			CurrentContext: j.Name,
		})
		secret.Data = map[string][]byte{kubeconfigKey: text}
		j.storeIn(secret)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, clusterAnnotation, spoke.id)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, credential.ServiceAccountAnnotation, j.account().String())
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, credential.LifetimeAnnotation, j.TokenLifetime.String())
		return err
	})
}
