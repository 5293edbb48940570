//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/runtime/conditions"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

// These are the workload's namespaces. Policy always allows "open", and never allows "denied". It allows "moving" only while that
// namespace has the label mirror=true, and allows "closing" until the step tighten excludes it for the rest of the run.
const open, moving, closing, denied = "open", "moving", "closing", "denied"

type workloadKind struct {
	schema.GroupVersionResource
	name string
	// names is the most objects of this kind in one namespace. It is small, so that deletes never reach the threshold at which
	// the hub holds them back.
	names int
}

var (
	configMaps = workloadKind{corev1.SchemeGroupVersion.WithResource("configmaps"), "ConfigMap", 3}
	secrets    = workloadKind{corev1.SchemeGroupVersion.WithResource("secrets"), "Secret", 2}
	widgets    = workloadKind{schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, "Widget", 1}
	// kinds are those that the workload selects and deselects.
	kinds = []workloadKind{configMaps, secrets, widgets}

	deployments     = workloadKind{appsv1.SchemeGroupVersion.WithResource("deployments"), "Deployment", 1}
	serviceAccounts = workloadKind{corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "ServiceAccount", 1}
	roles           = workloadKind{rbacv1.SchemeGroupVersion.WithResource("roles"), "Role", 1}
	// steadyKinds are selected by a rule that never changes, and are written only in the namespace "open". So policy never
	// excuses the loss of one of their changes.
	steadyKinds = []workloadKind{deployments, serviceAccounts, roles}

	allKinds = slices.Concat(kinds, steadyKinds)
)

// spokeState is one run's view of a spoke: the cluster, the proxy through which the hub reaches it, and what is mirrored.
type spokeState struct {
	*fleet.Cluster
	name    string
	dynamic dynamic.Interface
	proxy   *tcpProxy
	// encrypts is true if the GitTarget has an encryption key.
	encrypts bool
	// wasReady is true once the workload has seen the GitTarget Ready. Before that, the hub promises to record nothing.
	wasReady bool
	// selected holds the kinds that the spoke's changing WatchRule selects.
	selected []workloadKind
	// closedAt is the generation of the GitTarget that first excluded the namespace "closing", or 0 while that namespace is
	// allowed.
	closedAt int64
}

func (s *spokeState) id() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: s.name}
}

func (s *spokeState) target() *v1alpha1.GitTarget { return &v1alpha1.GitTarget{ObjectMeta: s.id()} }

// currentTarget reads the spoke's GitTarget from the hub cluster.
func (r *chaosRun) currentTarget(s *spokeState) *v1alpha1.GitTarget {
	target := s.target()
	r.must(r.cluster.Client.Get(r.ctx, client.ObjectKeyFromObject(target), target))
	return target
}

// newSpoke clears a cluster of what an earlier run has left, and creates the hub objects that mirror it.
func (r *chaosRun) newSpoke(name string, cluster *fleet.Cluster) *spokeState {
	s := &spokeState{Cluster: cluster, name: name, dynamic: dynamic.NewForConfigOrDie(cluster.Config), proxy: newTCPProxy(r.t, strings.TrimPrefix(cluster.Config.Host, "https://"))}
	// Half of the runs also mirror three empty namespaces. With that many namespaces, the hub watches the whole cluster instead
	// of each namespace.
	many := pick(r, true, false)
	for _, namespace := range []string{open, moving, closing, denied, "empty-1", "empty-2", "empty-3"} {
		r.must(client.IgnoreAlreadyExists(s.Client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
		r.label(s, namespace, namespace != denied && (many || !strings.HasPrefix(namespace, "empty")))
	}
	r.forEachObject(s, allKinds, func(k workloadKind, object metav1.Object) {
		r.must(s.dynamic.Resource(k.GroupVersionResource).Namespace(object.GetNamespace()).Delete(r.ctx, object.GetName(), metav1.DeleteOptions{}))
	})
	r.setWidgetCRD(s, true)
	r.grant(s, "*")
	r.replace(s.Cluster, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "hub"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "hub"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: "hub"}},
	})
	r.issueToken(s)

	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterProviderSpec{
		KubeConfig: &v1alpha1.KubeConfig{}, AllowedNamespaces: fleet.NamespacesNamed(fleet.HubNamespace), AllowSourceNamespaceOverride: true,
	}}
	provider.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(name)
	r.replace(r.cluster, provider)
	target := &v1alpha1.GitTarget{ObjectMeta: s.id(), Spec: v1alpha1.GitTargetSpec{
		ProviderRef: v1alpha1.GitProviderReference{Name: "git"}, ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(name)},
		Branch: "main", Path: name, GitEdits: pick(r, v1alpha1.GitEditsKeep, v1alpha1.GitEditsRevert),
		AllowedSourceNamespaces: fleet.NamespacesLabelled(map[string]string{"mirror": "true"}),
	}}
	// In half of the runs, west has no key.
	s.encrypts = pick(r, true, false) || name == "east"
	if s.encrypts {
		target.Spec.Encryption = &v1alpha1.Encryption{Age: v1alpha1.Age{Recipients: v1alpha1.Recipients{PublicKeys: []string{r.identity.Recipient().String()}}}}
	}
	r.replace(r.cluster, target)
	r.replaceRule(s, name+"-steady", steadyKinds)
	r.selectKinds(s, kinds)
	return s
}

func (r *chaosRun) patch(on *fleet.Cluster, object client.Object, format string, args ...any) {
	r.t.Helper()
	r.must(on.Client.Patch(r.ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (r *chaosRun) label(s *spokeState, namespace string, mirror bool) {
	r.patch(s.Cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, `{"metadata": {"labels": {"mirror": "%t"}}}`, mirror)
}

// selectKinds replaces the spoke's changing WatchRule with a rule for these kinds. No rule selects them for a moment in between.
// Without a key, Secrets are left out, because the hub would skip them.
func (r *chaosRun) selectKinds(s *spokeState, selected []workloadKind) {
	s.selected = slices.DeleteFunc(slices.Clone(selected), func(k workloadKind) bool { return k == secrets && !s.encrypts })
	r.replaceRule(s, s.name, s.selected)
}

func (r *chaosRun) replaceRule(s *spokeState, name string, selected []workloadKind) {
	rule := &v1alpha1.WatchRule{
		ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: name},
		Spec:       v1alpha1.WatchRuleSpec{TargetRef: v1alpha1.GitTargetReference{Name: v1alpha1.ObjectName(s.name)}},
	}
	for _, k := range selected {
		rule.Spec.Rules = append(rule.Spec.Rules, v1alpha1.NamespacedResourceRule{
			ResourceRule: v1alpha1.ResourceRule{Resources: []string{k.Resource}}, SourceNamespace: v1alpha1.Wildcard,
		})
	}
	r.replace(r.cluster, rule)
}

// grant lets the hub read only these resources.
func (r *chaosRun) grant(s *spokeState, resources ...string) {
	r.replace(s.Cluster, &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "hub"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"}}},
	})
}

func account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hub"}}
}

// issueToken recreates the hub's ServiceAccount on the spoke, and stores a kubeconfig with a new token on the hub.
func (r *chaosRun) issueToken(s *spokeState) {
	request, config := &authenticationv1.TokenRequest{}, s.Kubeconfig()
	r.replace(s.Cluster, account())
	r.must(s.Client.SubResource("token").Create(r.ctx, account(), request))
	config.Clusters["default"].Server, config.AuthInfos["default"].Token = "https://"+s.proxy.Addr().String(), request.Status.Token
	text, err := clientcmd.Write(*config)
	r.must(err)
	r.replace(r.cluster, &corev1.Secret{ObjectMeta: s.id(), Data: map[string][]byte{"value": text}})
}

// expected returns what the spoke's folder in Git must hold. It reads the namespaces' labels from the cluster instead of
// remembering them, because restoring etcd also reverts the labels.
func (r *chaosRun) expected(s *spokeState) check.Mirror {
	target := r.currentTarget(s)
	m := check.Mirror{
		Folder: s.name, Cluster: s.dynamic, Followed: int(target.Status.Objects), Encrypts: s.encrypts, Withheld: int(target.Status.Withheld),
	}
	if complete := conditions.Get(target, v1alpha1.CompleteCondition); complete != nil {
		m.Complete = string(complete.Status) + "/" + complete.Reason
	}
	var namespaces corev1.NamespaceList
	r.must(s.Client.List(r.ctx, &namespaces, client.MatchingLabels{"mirror": "true"}))
	for _, namespace := range namespaces.Items {
		if slices.Contains([]string{open, moving}, namespace.Name) || namespace.Name == closing && s.closedAt == 0 {
			m.Namespaces = append(m.Namespaces, namespace.Name)
		}
	}
	for _, k := range slices.Concat(s.selected, steadyKinds) {
		m.Resources = append(m.Resources, k.GroupVersionResource)
	}
	return m
}
