package register

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// clusterAnnotation on a kubeconfig's Secret is the id of the cluster that it was made on.
	clusterAnnotation = "tideway.dev/cluster-id"
	kubeconfigKey     = "value"
	// An API server takes no shorter token.
	minTokenLifetime = 10 * time.Minute
	// A hub that fails for this long to reach a cluster is not going to.
	failureGrace = 10 * time.Second
)

// JoinOptions says how a cluster is joined.
type JoinOptions struct {
	Name string
	ProviderSettings
	SpokeAccess
	// AccountNamespace is where on the spoke the ServiceAccount goes.
	AccountNamespace string
	// Server is the address under which the hub reaches the spoke, if that is not the admin's.
	Server        string
	TokenLifetime time.Duration
	// Replace puts a rebuilt cluster in the place of the one that has the name.
	Replace bool
	// Timeout is how long to wait for the hub. With 0, nothing is checked.
	Timeout time.Duration
}

func (j JoinOptions) account() client.ObjectKey {
	name := "tideway-" + j.Name
	if len(name) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(j.Name))
		name = fmt.Sprintf("tideway-%x", sum[:8])
	}
	return client.ObjectKey{Namespace: j.AccountNamespace, Name: name}
}

func secretNameOf(cluster string) string { return "kubeconfig-" + cluster }

func (j JoinOptions) spokeObjects(spoke *SpokeClient) ([]client.Object, error) {
	namespaces := sets.New(j.Deliver...).Insert(j.AccountNamespace)
	if len(j.Deliver) > 0 {
		namespaces.Insert(v1alpha1.InventoryNamespace)
	}
	var objects []client.Object
	for _, name := range sets.List(namespaces) {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	groups, err := spoke.apiGroups()
	return append(append(objects, serviceAccount(j.account())), j.rbacObjects(j.account(), groups)...), err
}

func (j JoinOptions) configureProvider(provider *v1alpha1.ClusterProvider, spoke *SpokeClient) {
	provider.Spec.KubeConfig = &v1alpha1.KubeConfig{}
	provider.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(secretNameOf(j.Name))
	j.applyTo(provider, j.SpokeAccess)
	if j.Replace {
		provider.Spec.Suspend = true
		metav1.SetMetaDataAnnotation(&provider.ObjectMeta, v1alpha1.AcceptClusterIDAnnotation, spoke.id)
	}
}

// PrintJoin writes the manifests that Join would apply, less the Secret, and changes nothing.
func (h *HubClient) PrintJoin(ctx context.Context, spoke *SpokeClient, j JoinOptions, out io.Writer) error {
	previous, err := h.checkJoin(ctx, spoke, j)
	if err != nil {
		return err
	}
	j.SpokeAccess = j.withDefaults(previous)
	objects, err := j.spokeObjects(spoke)
	if err != nil {
		return err
	}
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

// checkJoin finds what is wrong before anything is changed. It returns the Secret of an earlier join.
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
	case j.Replace && !exists(provider):
		return nil, fmt.Errorf("there is no cluster %s to replace: leave out --replace", j.Name)
	case exists(secret) && joined == "":
		return nil, fmt.Errorf("the Secret %s/%s exists, and tideway join has not made it: choose another name for the cluster", h.namespace, secret.Name)
	case !exists(provider):
	case provider.Spec.KubeConfig == nil || provider.Labels[v1alpha1.DiscoveredByLabel] != "":
		return nil, fmt.Errorf("the name %s is taken by a cluster that is registered in another way: choose another, or run tideway leave %[1]s first", j.Name)
	case !j.Replace && joined != spoke.id && provider.Status.ClusterID != spoke.id:
		return nil, fmt.Errorf("the name %s is taken by another cluster than the one at %s: check the spoke's context, choose another name, or add --replace if it was rebuilt", j.Name, spoke.config.Host)
	}
	return secret, nil
}

// Join gives the hub an account on a spoke, and waits until the hub has used it.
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
	// Joining again keeps the address that the hub was given.
	if stored, err := clientcmd.Load(previous.Data[kubeconfigKey]); err == nil && j.Server == "" &&
		previous.Annotations[clusterAnnotation] == spoke.id && stored.Clusters[j.Name] != nil {
		server.Server = stored.Clusters[j.Name].Server
	}
	objects, err := j.spokeObjects(spoke)
	if err != nil {
		return err
	}

	var changes undoLog
	defer changes.rollBackOnError(ctx, &err)
	if err := spoke.applyObjects(ctx, &changes, objects); err != nil {
		return err
	}
	token, err := spoke.requestToken(ctx, j.account(), j.TokenLifetime)
	if err != nil {
		return err
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	register := func() error {
		return changes.createOrUpdate(ctx, h.client, provider, func() error { j.configureProvider(provider, spoke); return nil })
	}
	store := func() error { return h.storeKubeconfig(ctx, &changes, spoke, j, server, token) }
	// A replacement must be suspended before the hub can reach it, and a new provider should find its Secret.
	if j.Replace {
		store, register = register, store
	}
	err = store()
	if err == nil {
		err = register()
	}
	if err != nil {
		return h.describeError(err)
	}
	ready, err := h.waitForReady(ctx, provider, credential.OfToken(token), j.Timeout)
	if err != nil {
		return err
	}
	changes.undo = nil
	if err := spoke.pruneAccount(ctx, j.account(), objects); err != nil {
		return fmt.Errorf("cluster %s has joined, but rights from an earlier join may remain: %w", j.Name, err)
	}
	h.printLine("%s", j.SpokeAccess)
	h.printState(provider, ready)
	return nil
}

func (h *HubClient) storeKubeconfig(ctx context.Context, changes *undoLog, spoke *SpokeClient, j JoinOptions, server *clientcmdapi.Cluster, token string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: secretNameOf(j.Name)}}
	return changes.createOrUpdate(ctx, h.client, secret, func() error {
		text, err := clientcmd.Write(clientcmdapi.Config{
			Clusters: map[string]*clientcmdapi.Cluster{j.Name: server}, AuthInfos: map[string]*clientcmdapi.AuthInfo{j.Name: {Token: token}},
			Contexts: map[string]*clientcmdapi.Context{j.Name: {Cluster: j.Name, AuthInfo: j.Name}}, CurrentContext: j.Name,
		})
		secret.Data = map[string][]byte{kubeconfigKey: text}
		j.storeIn(secret)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, clusterAnnotation, spoke.id)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, credential.ServiceAccountAnnotation, j.account().String())
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, credential.LifetimeAnnotation, j.TokenLifetime.String())
		return err
	})
}

// waitForReady waits until the hub has reached a cluster with a token. It does not for one that is not to be dialled.
func (h *HubClient) waitForReady(ctx context.Context, provider *v1alpha1.ClusterProvider, token credential.Validity, timeout time.Duration) (ready bool, _ error) {
	if timeout == 0 || provider.Spec.Suspend || !provider.Spec.Approved() {
		return false, nil
	}
	// A provider that was Ready before says so until its first probe with the new kubeconfig has ended.
	settled := time.Duration(0)
	if provider.Status.ClusterID != "" {
		settled = 2 * time.Second
	}
	started, state := time.Now(), (*metav1.Condition)(nil)
	for since := started; backoff.Sleep(ctx, 200*time.Millisecond, nil); {
		current, err := h.getProvider(ctx, provider.Name)
		if err != nil {
			return false, err
		}
		*provider = *current
		last := state
		state = apimeta.FindStatusCondition(provider.Status.Conditions, meta.ReadyCondition)
		if last == nil || state == nil || last.Status != state.Status {
			since = time.Now()
		}
		expiry := provider.Status.CredentialExpiresAt
		switch inUse := !token.Known() || expiry != nil && expiry.Time.Equal(token.Until); {
		case state != nil && state.Status == metav1.ConditionTrue && inUse && time.Since(since) >= settled:
			return true, nil
		case state != nil && state.Status == metav1.ConditionFalse && (time.Since(since) > failureGrace || time.Since(started) > timeout):
			return false, fmt.Errorf("the hub cannot use the cluster: %s%s", state.Message, fixFor(state.Reason))
		case time.Since(started) > timeout && state != nil && state.Status == metav1.ConditionUnknown:
			return false, fmt.Errorf("the cluster is not Ready after %s: %s", timeout, state.Message)
		case time.Since(started) > timeout:
			return false, fmt.Errorf("the hub has not answered in %s: check that it runs in namespace %s", timeout, h.namespace)
		}
	}
	return false, errors.New("interrupted")
}

func fixFor(reason string) string {
	switch reason {
	case v1alpha1.ClusterUnreachableReason:
		return "; give the hub another address with --server, or use tideway invite"
	case v1alpha1.KubeConfigSecretNotFoundReason:
		return "; --namespace must be the hub's"
	default:
		return ""
	}
}

func (h *HubClient) printState(provider *v1alpha1.ClusterProvider, ready bool) {
	switch {
	case ready:
		h.printLine("Cluster %s is Ready, with Kubernetes %s.", provider.Name, provider.Status.KubernetesVersion)
	case provider.Spec.Suspend:
		h.printLine("Cluster %s is registered, and suspended. Once it holds what it should, run: tideway resume %[1]s", provider.Name)
	case !provider.Spec.Approved():
		h.printLine("Cluster %s is registered, and not approved. To connect it, run: tideway approve %[1]s", provider.Name)
	default:
		h.printLine("Cluster %s is registered.", provider.Name)
	}
	if twin := apimeta.FindStatusCondition(provider.Status.Conditions, v1alpha1.DuplicateClusterCondition); twin != nil {
		h.printLine("Warning: %s.", twin.Message)
	}
}
