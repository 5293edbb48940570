package fleet

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// TestCluster is a test's handle on a cluster. Its methods fail the test instead of returning an error. Objects made with Create,
// Namespace or Allow are deleted when the test ends.
type TestCluster struct {
	*Cluster
	t *testing.T
}

// Create creates objects, and deletes them when the test ends.
func (tc TestCluster) Create(objects ...client.Object) {
	tc.t.Helper()
	for _, object := range objects {
		require.NoError(tc.t, tc.Client.Create(tc.t.Context(), object))
		tc.t.Cleanup(func() { require.NoError(tc.t, client.IgnoreNotFound(tc.Client.Delete(context.Background(), object))) })
	}
}

// Get replaces object with its current state in the cluster.
func (tc TestCluster) Get(object client.Object) {
	tc.t.Helper()
	require.NoError(tc.t, tc.get(object))
}

func (tc TestCluster) get(object client.Object) error {
	key := client.ObjectKeyFromObject(object)
	// Clear the object first, because decoding would keep the old value of a field that the server omits.
	reflect.ValueOf(object).Elem().SetZero()
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return tc.Client.Get(tc.t.Context(), key, object)
}

// TryUpdate reads object from the cluster, calls change to modify it, and updates it. After a conflict it starts again, so change
// may be called several times.
func (tc TestCluster) TryUpdate(object client.Object, change func()) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond, Jitter: 1}, func() error {
		if err := tc.get(object); err != nil {
			return err
		}
		change()
		return tc.Client.Update(tc.t.Context(), object)
	})
}

// Update is like TryUpdate, but fails the test on an error.
func (tc TestCluster) Update(object client.Object, change func()) {
	tc.t.Helper()
	require.NoError(tc.t, tc.TryUpdate(object, change))
}

// Annotate sets an annotation.
func (tc TestCluster) Annotate(object client.Object, key, value string) {
	tc.t.Helper()
	tc.Update(object, func() { object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value})) })
}

// Delete deletes objects.
func (tc TestCluster) Delete(objects ...client.Object) {
	tc.t.Helper()
	for _, object := range objects {
		require.NoError(tc.t, tc.Client.Delete(tc.t.Context(), object))
	}
}

// MustKubectl runs kubectl against the cluster, and returns its output.
func (tc TestCluster) MustKubectl(args ...string) string {
	tc.t.Helper()
	out, err := tc.Kubectl(tc.t.Context(), "", args...)
	require.NoError(tc.t, err)
	return out
}

// Apply applies manifests with kubectl.
func (tc TestCluster) Apply(manifests string, flags ...string) {
	tc.t.Helper()
	_, err := tc.Kubectl(tc.t.Context(), manifests, append([]string{"apply", "-f", "-"}, flags...)...)
	require.NoError(tc.t, err)
}

// Namespace creates a namespace.
func (tc TestCluster) Namespace(name string, labels map[string]string) *corev1.Namespace {
	tc.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	tc.Create(namespace)
	return namespace
}

// Allow lets a user get, list and watch resources in a namespace, or in the whole cluster if namespace is "". It returns the role
// binding, which a test can delete to revoke the permission.
func (tc TestCluster) Allow(user, namespace string, resources ...string) client.Object {
	tc.t.Helper()
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: user + "-"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"}}},
	}
	tc.Create(role)
	name := metav1.ObjectMeta{Name: role.Name, Namespace: namespace}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: ref}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: ref}
	}
	tc.Create(binding)
	return binding
}

// WaitFor waits until a condition has the given state for the object's current generation, and returns the condition's message.
// The state is a status, such as "True", or a status and a reason, such as "False/Suspended".
func (tc TestCluster) WaitFor(object conditions.Getter, conditionType, state string) string {
	tc.t.Helper()
	tc.WaitUntil(object, func() bool {
		c := conditions.Get(object, conditionType)
		return c != nil && c.ObservedGeneration == object.GetGeneration() && (state == string(c.Status) || state == string(c.Status)+"/"+c.Reason)
	})
	return conditions.GetMessage(object, conditionType)
}

// WaitForReady waits until each object is Ready.
func (tc TestCluster) WaitForReady(objects ...conditions.Getter) {
	tc.t.Helper()
	for _, object := range objects {
		tc.WaitFor(object, "Ready", "True")
	}
}

// WaitUntil refreshes object until done returns true.
func (tc TestCluster) WaitUntil(object client.Object, done func() bool) {
	tc.t.Helper()
	Eventually(tc.t, func() error {
		if err := tc.get(object); err != nil || done() {
			return err
		}
		shown := object.DeepCopyObject().(client.Object)
		shown.SetManagedFields(nil)
		text, _ := yaml.Marshal(shown)
		return fmt.Errorf("the object is still:\n%s", text)
	})
}

// WithAdmission is an API server flag that turns on the default admission plugins that envtest disables. A spoke started with
// this flag needs RunControllers, which creates the ServiceAccounts that admission requires of Pods.
const WithAdmission = "disable-admission-plugins="

// RunControllers runs kube-controller-manager against the cluster, which must not be shared with other tests.
func (tc TestCluster) RunControllers() {
	tc.t.Helper()
	process, err := tc.StartControllers(tc.t.Context())
	require.NoError(tc.t, err)
	tc.t.Cleanup(process.Kill)
}

// SigningKey returns the key with which the cluster signs its ServiceAccount tokens.
func (tc TestCluster) SigningKey() *ecdsa.PrivateKey {
	tc.t.Helper()
	key, err := keyutil.PrivateKeyFromFile(filepath.Join(tc.dir, "sa-signer.key"))
	require.NoError(tc.t, err)
	require.IsType(tc.t, &ecdsa.PrivateKey{}, key)
	return key.(*ecdsa.PrivateKey)
}
