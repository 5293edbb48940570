package register

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SpokeClient is a cluster, reached with an admin's own credential. That never leaves this process.
type SpokeClient struct {
	client client.Client
	config *rest.Config
	id     string
}

// ConnectSpoke asks a cluster who it is.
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

// apiGroups returns the API groups beside the core one.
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

// kubeconfigCluster returns how the hub is to reach the cluster: as the admin does, but without their proxy and credential.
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
		ObjectMeta:                   metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name, Labels: map[string]string{accountLabel: account.Name}},
		AutomountServiceAccountToken: new(false),
	}
}

// applyObjects creates or updates objects of an account. It takes over nobody else's.
func (s *SpokeClient) applyObjects(ctx context.Context, j *undoLog, objects []client.Object) error {
	for _, want := range objects {
		object, taken := want.DeepCopyObject().(client.Object), false
		_, isNamespace := want.(*corev1.Namespace)
		changes := j
		if isNamespace {
			// It stays, because the next try could not use it while it is being deleted.
			changes = &undoLog{}
		}
		err := changes.createOrUpdate(ctx, s.client, object, func() error {
			if !isNamespace && object.GetLabels()[accountLabel] != want.GetLabels()[accountLabel] {
				taken = true
				return os.ErrExist
			}
			copyRulesAndSubjects(object, want.DeepCopyObject().(client.Object))
			return nil
		})
		if isNamespace {
			// Another join may have created it meanwhile.
			err = client.IgnoreAlreadyExists(err)
		}
		if taken {
			return fmt.Errorf("%s %s exists on the spoke, and tideway join has not made it: choose another name for the cluster", kindOf(want), want.GetName())
		} else if err != nil {
			return s.describeError(err)
		}
	}
	return nil
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

// pruneAccount deletes the objects of an account that are not wanted, bindings first.
func (s *SpokeClient) pruneAccount(ctx context.Context, account client.ObjectKey, wanted []client.Object) error {
	for _, list := range []client.ObjectList{
		&rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleList{}, &rbacv1.RoleList{}, &corev1.ServiceAccountList{},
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

// requestToken returns one for an account. The cluster may give it a shorter life.
func (s *SpokeClient) requestToken(ctx context.Context, account client.ObjectKey, lifetime time.Duration) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	err := s.client.SubResource("token").Create(ctx, serviceAccount(account), request)
	return request.Status.Token, s.describeError(err)
}
