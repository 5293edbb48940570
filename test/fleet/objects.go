package fleet

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// Mirror holds the hub objects that together mirror the test's namespace on the spoke into the Git folder "east". A test gets the
// defaults from NewMirror, changes the fields that it is about, and then calls Create or Start.
type Mirror struct {
	Kubeconfig, Credentials *corev1.Secret
	Cluster                 *v1alpha1.ClusterProvider
	Git                     *v1alpha1.GitProvider
	Target                  *v1alpha1.GitTarget
	Rule                    *v1alpha1.WatchRule

	fleet *Fleet
}

// NewMirror returns the objects that mirror these resources, without creating them. By default, every change gets its own commit
// and is pushed at once.
func (f *Fleet) NewMirror(resources ...string) *Mirror {
	own := metav1.ObjectMeta{Namespace: f.Name, Name: "main"}
	m := &Mirror{
		fleet:       f,
		Kubeconfig:  &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: HubNamespace, Name: f.Name}},
		Credentials: &corev1.Secret{ObjectMeta: own, Data: map[string][]byte{"password": []byte(f.Repo.Password)}},
		Cluster: &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name}, Spec: v1alpha1.ClusterProviderSpec{
			KubeConfig: &v1alpha1.KubeConfig{SecretRef: v1alpha1.KubeConfigSecretReference{
				SecretReference: v1alpha1.SecretReference{Name: v1alpha1.ObjectName(f.Name)},
			}},
			AllowedNamespaces: NamespacesNamed(f.Name),
		}},
		Git: &v1alpha1.GitProvider{ObjectMeta: own, Spec: v1alpha1.GitProviderSpec{
			URL: f.Repo.URL, SecretRef: &v1alpha1.SecretReference{Name: "main"}, AllowedBranches: []string{"*"},
			Push: v1alpha1.PushSpec{CommitWindow: &metav1.Duration{}, MaxPerMinute: 6000},
		}},
		Target: &v1alpha1.GitTarget{ObjectMeta: own, Spec: v1alpha1.GitTargetSpec{
			ProviderRef:        v1alpha1.GitProviderReference{Name: "main"},
			ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(f.Name)},
			Branch:             "main",
			Path:               "east",
		}},
		Rule: &v1alpha1.WatchRule{ObjectMeta: own, Spec: v1alpha1.WatchRuleSpec{
			TargetRef: v1alpha1.GitTargetReference{Name: "main"},
			Rules:     []v1alpha1.NamespacedResourceRule{{ResourceRule: v1alpha1.ResourceRule{Resources: resources}}},
		}},
	}
	m.UseKubeconfig(f.Link.Kubeconfig())
	return m
}

// Mirror creates a mirror of these resources, and waits for its first snapshot.
func (f *Fleet) Mirror(resources ...string) *Mirror {
	f.t.Helper()
	return f.NewMirror(resources...).Start()
}

// Create creates the mirror's objects on the hub.
func (m *Mirror) Create() *Mirror {
	m.fleet.t.Helper()
	m.fleet.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, m.Rule, m.Target)
	return m
}

// Start creates the objects, and waits for the first snapshot.
func (m *Mirror) Start() *Mirror {
	m.fleet.t.Helper()
	m.Create().fleet.Hub.WaitForReady(m.Rule, m.Target)
	return m
}

// UseKubeconfig puts config into the kubeconfig Secret. It changes only m, not the Secret on the hub.
func (m *Mirror) UseKubeconfig(config *clientcmdapi.Config) {
	data, err := clientcmd.Write(*config)
	require.NoError(m.fleet.t, err)
	m.Kubeconfig.Data = map[string][]byte{"value": data}
}

// ActAs makes the hub impersonate a user on the spoke. The user has no rights until TestCluster.Allow grants some.
func (m *Mirror) ActAs(user string) {
	config := m.fleet.Link.Kubeconfig()
	config.AuthInfos["default"].Impersonate = user
	m.UseKubeconfig(config)
}

// SetCommitWindow sets the GitProvider's commit window to d, and its maxDelay to d or one minute, whichever is longer.
func (m *Mirror) SetCommitWindow(d time.Duration) {
	m.Git.Spec.Push.CommitWindow = &metav1.Duration{Duration: d}
	m.Git.Spec.Push.MaxDelay = &metav1.Duration{Duration: max(d, time.Minute)}
}

// WatchAll makes the WatchRule watch every namespace of the spoke that the matcher selects.
func (m *Mirror) WatchAll(matcher *v1alpha1.NamespaceMatcher) {
	m.Cluster.Spec.AllowSourceNamespaceOverride = true
	m.Target.Spec.AllowedSourceNamespaces = matcher
	m.Rule.Spec.Rules[0].SourceNamespace = v1alpha1.Wildcard
}

// Sibling returns copies of the GitTarget and the WatchRule with another name and another folder in Git. It does not create them.
func (m *Mirror) Sibling(name, path string) (*v1alpha1.GitTarget, *v1alpha1.WatchRule) {
	id := metav1.ObjectMeta{Namespace: m.Target.Namespace, Name: name}
	target := &v1alpha1.GitTarget{ObjectMeta: id, Spec: *m.Target.Spec.DeepCopy()}
	rule := &v1alpha1.WatchRule{ObjectMeta: id, Spec: *m.Rule.Spec.DeepCopy()}
	target.Spec.Path, rule.Spec.TargetRef.Name = path, v1alpha1.ObjectName(name)
	return target, rule
}

// ClusterRule returns a ClusterWatchRule for the mirror's target.
func (m *Mirror) ClusterRule(resources ...string) *v1alpha1.ClusterWatchRule {
	return &v1alpha1.ClusterWatchRule{ObjectMeta: metav1.ObjectMeta{Name: m.fleet.Name}, Spec: v1alpha1.ClusterWatchRuleSpec{
		TargetRef: v1alpha1.NamespacedGitTargetReference{
			GitTargetReference: m.Rule.Spec.TargetRef, Namespace: v1alpha1.NamespaceName(m.Target.Namespace),
		},
		Rules: []v1alpha1.ClusterResourceRule{{ResourceRule: v1alpha1.ResourceRule{Resources: resources}}},
	}}
}

// RequestReconcile sets the annotation that requests a reconcile of object, and waits until the object's status acknowledges the request.
func (f *Fleet) RequestReconcile(object interface {
	client.Object
	GetCommonStatus() *v1alpha1.CommonStatus
},
) {
	f.t.Helper()
	token := time.Now().Format(time.RFC3339Nano)
	f.Hub.Annotate(object, "reconcile.fluxcd.io/requestedAt", token)
	f.Hub.WaitUntil(object, func() bool { return object.GetCommonStatus().LastHandledReconcileAt == token })
}

// ConfigMap returns a ConfigMap in the test's namespace.
func (f *Fleet) ConfigMap(name, value string) *corev1.ConfigMap {
	return ConfigMap(f.Name, name, value)
}

// File returns the path in Git of a ConfigMap in the test's namespace.
func (f *Fleet) File(name string) string { return File(f.Name, name) }

// ConfigMap returns a ConfigMap with one key, "value".
func ConfigMap(namespace, name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{"value": value}}
}

// File returns the path in Git at which a default Mirror writes a ConfigMap.
func File(namespace, name string) string {
	return "east/" + namespace + "/configmaps/" + name + ".yaml"
}

// NamespacesNamed returns a NamespaceMatcher that selects namespaces by name.
func NamespacesNamed(names ...string) *v1alpha1.NamespaceMatcher {
	matcher := &v1alpha1.NamespaceMatcher{}
	for _, name := range names {
		matcher.Names = append(matcher.Names, v1alpha1.NamespaceName(name))
	}
	return matcher
}

// NamespacesLabelled returns a NamespaceMatcher that selects the namespaces with these labels.
func NamespacesLabelled(labels map[string]string) *v1alpha1.NamespaceMatcher {
	return &v1alpha1.NamespaceMatcher{Selector: &metav1.LabelSelector{MatchLabels: labels}}
}
