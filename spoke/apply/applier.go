package apply

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/apidiscovery"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// requestTimeout is long because one request may wait for several admission webhooks.
	requestTimeout = time.Minute
	// sharedFieldManager writes what is no part of a release's own server-side apply, such as the inventory.
	sharedFieldManager = "tideway"
)

// Applier applies and deletes one owner's objects on one cluster. It is not safe for concurrent use.
// Open a new Applier for each reconciliation, because an Applier never forgets that a kind was served.
type Applier struct {
	owner Owner
	// account is the ServiceAccount to impersonate. Its Name is empty if there is no impersonation.
	account client.ObjectKey
	// asProvider has the ClusterProvider's own rights. It is only for the inventory, and for checking that the account
	// or a namespace exists.
	asProvider client.Client
	// asAccount has the account's rights. Every request for one of the owner's objects goes through it.
	asAccount client.WithWatch
	kinds     *servedKinds
}

// Open returns an Applier without making a request. providerTransport must carry the ClusterProvider's credentials.
// The Applier impersonates the ServiceAccount named account, in the cluster's namespace that has the same name as the
// owner's namespace on the hub. If account is empty, the Applier acts with the ClusterProvider's own rights.
func Open(config *rest.Config, providerTransport http.RoundTripper, owner Owner, account string) (*Applier, error) {
	accountTransport := providerTransport
	if account != "" {
		user := transport.ImpersonationConfig{UserName: serviceaccount.MakeUsername(owner.Namespace, account)}
		accountTransport = transport.NewImpersonatingRoundTripper(user, providerTransport)
	}
	asProvider, err := client.New(config, client.Options{
		HTTPClient: &http.Client{Transport: providerTransport, Timeout: requestTimeout},
		Mapper:     providerMapper(),
		FieldOwner: sharedFieldManager,
	})
	if err != nil {
		return nil, err
	}
	kinds := newServedKinds(apidiscovery.New(config, providerTransport, requestTimeout))
	asAccount, err := client.NewWithWatch(config, client.Options{
		HTTPClient: &http.Client{Transport: accountTransport, Timeout: requestTimeout},
		Mapper:     kinds,
	})
	if err != nil {
		return nil, err
	}
	return &Applier{
		owner:      owner,
		account:    client.ObjectKey{Namespace: owner.Namespace, Name: account},
		asProvider: asProvider,
		asAccount:  asAccount,
		kinds:      kinds,
	}, nil
}

// providerMapper maps the three kinds that asProvider uses. Every cluster has them, so they need no discovery request.
func providerMapper() apimeta.RESTMapper {
	mapper := apimeta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), apimeta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), apimeta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), apimeta.RESTScopeRoot)
	return mapper
}

// RequireAccount returns a *problem.Problem if the ServiceAccount to impersonate does not exist. The check is needed
// because an API server lets a client impersonate a deleted account, with the rights of the bindings that are left.
// deleting says whether the owner is being deleted, which changes the problem's reason and advice.
func (a *Applier) RequireAccount(ctx context.Context, deleting bool) error {
	if a.account.Name == "" {
		return nil
	}
	return accountProblem(a.account, deleting, a.asProvider.Get(ctx, a.account, &corev1.ServiceAccount{}))
}

// accountProblem explains the error from reading a ServiceAccount. It returns nil if err is nil.
func accountProblem(account client.ObjectKey, deleting bool, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err) && deleting:
		return problem.New(v1alpha1.DeletionSAMissingReason,
			"ServiceAccount %s is gone from the cluster, and nothing else may delete what it has applied: "+
				"create it again, or set spec.deletionPolicy to Orphan to leave the objects in place", account)
	case apierrors.IsNotFound(err):
		return problem.New(v1alpha1.ServiceAccountNotFoundReason,
			"ServiceAccount %s does not exist on the cluster: create it there, with the rights for what it is to apply", account)
	case apierrors.IsForbidden(err) && deleting:
		// The hub's right to read the account is granted in the account's namespace, and is deleted with that namespace.
		return problem.New(v1alpha1.DeletionSAMissingReason,
			"ServiceAccount %s is gone with its namespace, or the hub may no longer act as it: "+
				"create it again and run tideway join with --deliver %s, "+
				"or set spec.deletionPolicy to Orphan to leave what it has applied", account, account.Namespace)
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.ApplyFailedReason,
			"the hub may not act as the ServiceAccounts in namespace %s of the cluster: "+
				"run tideway join again with --deliver %[1]s, or add it to the agent's access.deliver", account.Namespace)
	default:
		return fmt.Errorf("get ServiceAccount %s: %s", account, phrase.Cause(err))
	}
}

// get reads an object as the account. It returns nil if the object does not exist. The kind must have been discovered.
func (a *Applier) get(ctx context.Context, kind schema.GroupVersionKind, id ResourceID) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	if err := a.asAccount.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// delete deletes an object as the account. The UID precondition protects a newer object of the same name.
func (a *Applier) delete(ctx context.Context, live *unstructured.Unstructured) error {
	sameObject := client.Preconditions{UID: new(live.GetUID())}
	return client.IgnoreNotFound(a.asAccount.Delete(ctx, live, sameObject, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
