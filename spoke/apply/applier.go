package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// A request may wait for several webhooks.
const requestTimeout = time.Minute

// Site is one release's access to a cluster. It serves one goroutine, and one run: it remembers which kinds are served.
type Site struct {
	owner   Owner
	account client.ObjectKey
	// provider has the connection's own rights, and actor those of the account.
	provider client.Client
	actor    client.WithWatch
	kinds    *kinds
}

// Open makes no request. The account is in the namespace that is named like the owner's; without one, the connection's own rights are used.
func Open(config *rest.Config, own http.RoundTripper, owner Owner, account string) (*Site, error) {
	s, acting := &Site{owner: owner, account: client.ObjectKey{Namespace: owner.Namespace, Name: account}}, own
	if account != "" {
		acting = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: serviceaccount.MakeUsername(owner.Namespace, account)}, own)
	}
	ownClient := &http.Client{Transport: own, Timeout: requestTimeout}
	var err, providerErr, actorErr error
	s.kinds, err = newKinds(config, ownClient)
	if err != nil {
		return nil, err
	}
	builtIn := apimeta.NewDefaultRESTMapper(nil)
	builtIn.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), apimeta.RESTScopeNamespace)
	builtIn.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), apimeta.RESTScopeNamespace)
	builtIn.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), apimeta.RESTScopeRoot)
	s.provider, providerErr = client.New(config, client.Options{HTTPClient: ownClient, Mapper: builtIn, FieldOwner: "tideway"})
	s.actor, actorErr = client.NewWithWatch(config, client.Options{HTTPClient: &http.Client{Transport: acting, Timeout: requestTimeout}, Mapper: s.kinds.mapper})
	return s, errors.Join(providerErr, actorErr)
}

// accountExists has to be asked, because an API server lets one act as an account that is gone, with the bindings that it has left.
func (s *Site) accountExists(ctx context.Context, deleting bool) (bool, error) {
	if s.account.Name == "" {
		return true, nil
	}
	switch err := s.provider.Get(ctx, s.account, &corev1.ServiceAccount{}); {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err) && deleting:
		// The right to ask goes with the namespace.
		return false, problem.New(v1alpha1.DeletionSAMissingReason,
			"ServiceAccount %s is gone with its namespace, or the hub may no longer act as it: create it again and run tideway join with --deliver %s, "+
				"or set spec.deletionPolicy to Orphan to leave what it has applied", s.account, s.account.Namespace)
	case apierrors.IsForbidden(err):
		return false, problem.New(v1alpha1.ApplyFailedReason,
			"the hub may not act as the ServiceAccounts in namespace %s of the cluster: run tideway join again with --deliver %[1]s, or add it to the agent's access.deliver", s.account.Namespace)
	case err != nil:
		return false, fmt.Errorf("get ServiceAccount %s: %s", s.account, phrase.Cause(err))
	}
	return true, nil
}

// RequireAccount returns a *problem.Problem if the account does not exist. What helps depends on whether the owner is being deleted.
func (s *Site) RequireAccount(ctx context.Context, deleting bool) error {
	switch exists, err := s.accountExists(ctx, deleting); {
	case exists || err != nil:
		return err
	case deleting:
		return problem.New(v1alpha1.DeletionSAMissingReason,
			"ServiceAccount %s is gone from the cluster, and nothing else may delete what it has applied: create it again, or set spec.deletionPolicy to Orphan to leave that", s.account)
	default:
		return problem.New(v1alpha1.ServiceAccountNotFoundReason,
			"ServiceAccount %s does not exist on the cluster: create it there, with the rights for what it is to apply", s.account)
	}
}
