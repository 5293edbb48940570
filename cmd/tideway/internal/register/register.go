// Package register implements the commands that add a cluster to the hub, change its registration and remove it.
//
// Join, Invite and ConfigureAudit either complete or undo what they have changed, except for the Namespaces that Join has created.
// Rotate and Leave cannot be undone. They try a dry run first, and can be run again after a failure.
package register

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

const requestTimeout = 20 * time.Second

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

func newClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.QPS = -1 // No client-side rate limit.
	config.WarningHandler = rest.NoWarnings{}
	return client.New(config, client.Options{Scheme: newScheme(), FieldOwner: "tideway"})
}

// HubClient changes the registrations on the hub cluster, with the credentials of the admin who runs the command.
type HubClient struct {
	client    client.Client
	namespace string
	host      string
	// out receives the messages for the user.
	out io.Writer
}

// NewHubClient returns a client for the hub that runs in namespace. It makes no request.
func NewHubClient(config *rest.Config, namespace string, out io.Writer) (*HubClient, error) {
	c, err := newClient(config)
	return &HubClient{client: c, namespace: namespace, host: config.Host, out: out}, err
}

func (h *HubClient) printLine(format string, args ...any) {
	_, _ = fmt.Fprintf(h.out, format+"\n", args...)
}

// describeError turns a failed request into a message that names the cluster and, if possible, the fix.
// where is "the hub" or "the spoke". A nil error stays nil.
func describeError(where, host string, err error) error {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return nil
	case apimeta.IsNoMatchError(err):
		return fmt.Errorf("%s at %s lacks Tideway's kinds: "+
			"choose the hub's context with --context, or install the chart tideway-hub", where, host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you have too few rights on %s: %s", where, phrase.Cause(err))
	case errors.As(err, &status) && !apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s refuses: %s", where, phrase.Cause(err))
	default:
		return fmt.Errorf("cannot use %s at %s: %s; check the context", where, host, phrase.Cause(err))
	}
}

func (h *HubClient) describeError(err error) error { return describeError("the hub", h.host, err) }

// findProvider reads a ClusterProvider that may not exist. If it does not, the result has only a name, and exists is false for it.
func (h *HubClient) findProvider(ctx context.Context, name string) (*v1alpha1.ClusterProvider, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is no name for a cluster: use lowercase letters, digits, dashes and dots", name)
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return provider, h.describeError(client.IgnoreNotFound(h.client.Get(ctx, client.ObjectKey{Name: name}, provider)))
}

// getProvider reads a ClusterProvider that has to exist.
func (h *HubClient) getProvider(ctx context.Context, name string) (*v1alpha1.ClusterProvider, error) {
	provider, err := h.findProvider(ctx, name)
	if err == nil && !exists(provider) {
		err = fmt.Errorf("there is no ClusterProvider %s: kubectl get clusterproviders lists them", name)
	}
	return provider, err
}

// findSecret reads a Secret in the hub's namespace. If there is none, the result has only a name, and exists is false for it.
func (h *HubClient) findSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name}}
	return secret, h.describeError(client.IgnoreNotFound(h.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)))
}

// exists reports whether an object was read from an API server, rather than built locally.
func exists(object client.Object) bool { return object.GetResourceVersion() != "" }
