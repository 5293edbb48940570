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

// Site is a test's view of a cluster. What it creates is deleted when the test ends.
type Site struct {
	*Cluster
	t *testing.T
}

// Create creates objects.
func (s Site) Create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		require.NoError(s.t, s.Client.Create(s.t.Context(), object))
		s.t.Cleanup(func() { require.NoError(s.t, client.IgnoreNotFound(s.Client.Delete(context.Background(), object))) })
	}
}

// Get refreshes object.
func (s Site) Get(object client.Object) {
	s.t.Helper()
	require.NoError(s.t, s.get(object))
}

func (s Site) get(object client.Object) error {
	key := client.ObjectKeyFromObject(object)
	// Decoding leaves a field alone if the server omits it.
	reflect.ValueOf(object).Elem().SetZero()
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return s.Client.Get(s.t.Context(), key, object)
}

// TryUpdate refreshes object, calls change and stores the result.
func (s Site) TryUpdate(object client.Object, change func()) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond, Jitter: 1}, func() error {
		if err := s.get(object); err != nil {
			return err
		}
		change()
		return s.Client.Update(s.t.Context(), object)
	})
}

// Update is TryUpdate that has to succeed.
func (s Site) Update(object client.Object, change func()) {
	s.t.Helper()
	require.NoError(s.t, s.TryUpdate(object, change))
}

// Annotate sets an annotation.
func (s Site) Annotate(object client.Object, key, value string) {
	s.t.Helper()
	s.Update(object, func() { object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value})) })
}

// Delete deletes objects.
func (s Site) Delete(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		require.NoError(s.t, s.Client.Delete(s.t.Context(), object))
	}
}

// Run runs kubectl.
func (s Site) Run(args ...string) string {
	s.t.Helper()
	out, err := s.Kubectl(s.t.Context(), "", args...)
	require.NoError(s.t, err)
	return out
}

// Apply applies manifests with kubectl.
func (s Site) Apply(manifests string, flags ...string) {
	s.t.Helper()
	_, err := s.Kubectl(s.t.Context(), manifests, append([]string{"apply", "-f", "-"}, flags...)...)
	require.NoError(s.t, err)
}

// Namespace creates a namespace.
func (s Site) Namespace(name string, labels map[string]string) *corev1.Namespace {
	s.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	s.Create(namespace)
	return namespace
}

// Allow lets a user read resources in a namespace or, with "", everywhere. It returns the binding.
func (s Site) Allow(user, namespace string, resources ...string) client.Object {
	s.t.Helper()
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: user + "-"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"}}},
	}
	s.Create(role)
	name := metav1.ObjectMeta{Name: role.Name, Namespace: namespace}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: ref}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: ref}
	}
	s.Create(binding)
	return binding
}

// WaitFor waits until a condition of the object's current generation is in a state such as "True" or
// "False/Suspended", and returns its message.
func (s Site) WaitFor(object conditions.Getter, conditionType, state string) string {
	s.t.Helper()
	s.WaitUntil(object, func() bool {
		c := conditions.Get(object, conditionType)
		return c != nil && c.ObservedGeneration == object.GetGeneration() && (state == string(c.Status) || state == string(c.Status)+"/"+c.Reason)
	})
	return conditions.GetMessage(object, conditionType)
}

// WaitForReady waits until each object is Ready.
func (s Site) WaitForReady(objects ...conditions.Getter) {
	s.t.Helper()
	for _, object := range objects {
		s.WaitFor(object, "Ready", "True")
	}
}

// WaitUntil refreshes object until done returns true.
func (s Site) WaitUntil(object client.Object, done func() bool) {
	s.t.Helper()
	Eventually(s.t, func() error {
		if err := s.get(object); err != nil || done() {
			return err
		}
		shown := object.DeepCopyObject().(client.Object)
		shown.SetManagedFields(nil)
		text, _ := yaml.Marshal(shown)
		return fmt.Errorf("the object is still:\n%s", text)
	})
}

// WithAdmission is the flag for a spoke that runs every default admission plugin, which needs RunControllers.
const WithAdmission = "disable-admission-plugins="

// RunControllers runs kube-controller-manager against a spoke of the test's own.
func (s Site) RunControllers() {
	s.t.Helper()
	program, err := Program(s.t.Context(), "kube-controller-manager")
	require.NoError(s.t, err)
	process, err := startProcess(filepath.Join(s.dir, "controllers.log"), nil, program,
		"--kubeconfig", s.KubeconfigPath, "--leader-elect=false", "--secure-port=0", "--flex-volume-plugin-dir", s.dir,
		// There are no nodes, so this one would delete every Pod that names one.
		"--controllers=*,-pod-garbage-collector-controller",
		"--root-ca-file", filepath.Join(s.dir, "apiserver.crt"), "--service-account-private-key-file", filepath.Join(s.dir, "sa-signer.key"))
	require.NoError(s.t, err)
	s.t.Cleanup(process.Kill)
	Eventually(s.t, func() error {
		if err := s.get(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "default"}}); err != nil {
			return fmt.Errorf("%w\n%s", err, process.Log())
		}
		return nil
	})
}

// SigningKey returns the key with which the cluster signs its ServiceAccount tokens.
func (s Site) SigningKey() *ecdsa.PrivateKey {
	s.t.Helper()
	key, err := keyutil.PrivateKeyFromFile(filepath.Join(s.dir, "sa-signer.key"))
	require.NoError(s.t, err)
	require.IsType(s.t, &ecdsa.PrivateKey{}, key)
	return key.(*ecdsa.PrivateKey)
}
