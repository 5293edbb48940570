package register

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SpokeClient manages the hub's ServiceAccount on a spoke. It uses the admin's own credential, which is never given to the hub.
type SpokeClient struct {
	client client.Client
	config *rest.Config
	// id is the cluster's id: the UID of its kube-system Namespace.
	id string
}

// ConnectSpoke returns a client for a spoke, and reads the cluster's id.
func ConnectSpoke(ctx context.Context, config *rest.Config) (_ *SpokeClient, err error) {
	s := &SpokeClient{config: config}
	var namespace corev1.Namespace
	s.client, err = newClient(config)
	if err == nil {
		err = s.client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace)
	}
	s.id = string(namespace.UID)
	return s, s.describeError(err)
}

func (s *SpokeClient) describeError(err error) error {
	return describeError("the spoke", s.config.Host, err)
}

// apiGroups returns the sorted names of the spoke's API groups, except for the core group.
func (s *SpokeClient) apiGroups() (names []string, _ error) {
	types, err := discovery.NewDiscoveryClientForConfig(s.config)
	if err != nil {
		return nil, err
	}
	groups, err := types.ServerGroups()
	if err != nil {
		return nil, s.describeError(err)
	}
	for _, group := range groups.Groups {
		if group.Name != corev1.GroupName {
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// kubeconfigCluster returns the cluster entry of the hub's kubeconfig for the spoke. It has the admin's TLS settings,
// but not their proxy or credential. An empty address means the address that the admin uses.
func (s *SpokeClient) kubeconfigCluster(address string) (_ *clientcmdapi.Cluster, err error) {
	cluster := &clientcmdapi.Cluster{
		Server: cmp.Or(address, s.config.Host), CertificateAuthorityData: s.config.CAData,
		TLSServerName: s.config.ServerName, InsecureSkipTLSVerify: s.config.Insecure,
	}
	if len(s.config.CAData) == 0 && s.config.CAFile != "" {
		cluster.CertificateAuthorityData, err = os.ReadFile(s.config.CAFile)
	}
	return cluster, err
}

func serviceAccount(account client.ObjectKey) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: account.Namespace, Name: account.Name, Labels: map[string]string{accountLabel: account.Name},
		},
		AutomountServiceAccountToken: new(false),
	}
}

// applyObjects creates or updates the objects that spokeObjects returns.
// It refuses to take over a ServiceAccount, role or binding that tideway join has not created for the same account.
func (s *SpokeClient) applyObjects(ctx context.Context, changes *undoLog, objects []client.Object) error {
	for _, want := range objects {
		var err error
		if namespace, ok := want.(*corev1.Namespace); ok {
			err = s.ensureNamespace(ctx, namespace.DeepCopy())
		} else {
			err = s.applyAccountObject(ctx, changes, want)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ensureNamespace creates a Namespace if it is missing. That is never undone,
// because the next join could not use the Namespace while it is being deleted.
func (s *SpokeClient) ensureNamespace(ctx context.Context, namespace *corev1.Namespace) error {
	err := s.client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsNotFound(err) {
		// Another join may create the Namespace at the same time.
		err = client.IgnoreAlreadyExists(s.client.Create(ctx, namespace))
	}
	return s.describeError(err)
}

func (s *SpokeClient) applyAccountObject(ctx context.Context, changes *undoLog, want client.Object) error {
	object := want.DeepCopyObject().(client.Object)
	err := changes.createOrUpdate(ctx, s.client, object, func() error {
		if object.GetLabels()[accountLabel] != want.GetLabels()[accountLabel] {
			return errForeignObject
		}
		copyContent(object, want.DeepCopyObject().(client.Object))
		return nil
	})
	if errors.Is(err, errForeignObject) {
		return fmt.Errorf("%s %s %w: choose another name for the cluster", kindOf(want), want.GetName(), err)
	}
	return s.describeError(err)
}

var errForeignObject = errors.New("exists on the spoke, and tideway join has not made it")

// kindOf returns the name of the object's Go type, because typed objects have an empty kind field.
func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

// pruneAccount deletes the bindings, roles and ServiceAccounts that carry an account's label and are not in wanted, in that order.
func (s *SpokeClient) pruneAccount(ctx context.Context, account client.ObjectKey, wanted []client.Object) error {
	for _, list := range []client.ObjectList{
		&rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleBindingList{},
		&rbacv1.ClusterRoleList{}, &rbacv1.RoleList{}, &corev1.ServiceAccountList{},
	} {
		err := s.client.List(ctx, list, client.MatchingLabels{accountLabel: account.Name})
		if err == nil {
			err = apimeta.EachListItem(list, func(item runtime.Object) error {
				object := item.(client.Object)
				if slices.ContainsFunc(wanted, func(want client.Object) bool {
					return kindOf(want) == kindOf(object) && client.ObjectKeyFromObject(want) == client.ObjectKeyFromObject(object)
				}) {
					return nil
				}
				return client.IgnoreNotFound(s.client.Delete(ctx, object))
			})
		}
		if err != nil {
			return s.describeError(err)
		}
	}
	return nil
}

// requestToken returns a new token for a ServiceAccount. The API server may shorten the requested lifetime.
func (s *SpokeClient) requestToken(ctx context.Context, account client.ObjectKey, lifetime time.Duration) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	err := s.client.SubResource("token").Create(ctx, serviceAccount(account), request)
	return request.Status.Token, s.describeError(err)
}
