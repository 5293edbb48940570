// Package register is what the command line does to bring a cluster into the hub, and to take it out.
// Each action either completes or takes back what it has changed.
package register

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

const requestTimeout = 20 * time.Second

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	_, _ = clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)
	return scheme
}

func newClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.WarningHandler = requestTimeout, -1, rest.NoWarnings{}
	return client.New(config, client.Options{Scheme: newScheme(), FieldOwner: "tideway"})
}

// HubClient is the hub cluster, as an admin sees it.
type HubClient struct {
	client    client.Client
	namespace string
	host      string
	// out gets what a person should read.
	out io.Writer
}

// NewHubClient returns the hub that runs in a namespace. It makes no request.
func NewHubClient(config *rest.Config, namespace string, out io.Writer) (*HubClient, error) {
	c, err := newClient(config)
	return &HubClient{client: c, namespace: namespace, host: config.Host, out: out}, err
}

func (h *HubClient) printLine(format string, args ...any) {
	_, _ = fmt.Fprintf(h.out, format+"\n", args...)
}

// describeError puts a failed request into words. It returns nil for nil.
func describeError(where, host string, err error) error {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return nil
	case apimeta.IsNoMatchError(err):
		return fmt.Errorf("%s at %s lacks Tideway's kinds: choose the hub's context with --context, or install the chart tideway-hub", where, host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you have too few rights on %s: %s", where, phrase.Cause(err))
	case errors.As(err, &status) && !apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s refuses: %s", where, phrase.Cause(err))
	default:
		return fmt.Errorf("cannot use %s at %s: %s; check the context", where, host, phrase.Cause(err))
	}
}

func (h *HubClient) describeError(err error) error { return describeError("the hub", h.host, err) }

// findProvider returns a provider without a resourceVersion if there is none.
func (h *HubClient) findProvider(ctx context.Context, name string) (*v1alpha1.ClusterProvider, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is no name for a cluster: use lowercase letters, digits, dashes and dots", name)
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return provider, h.describeError(client.IgnoreNotFound(h.client.Get(ctx, client.ObjectKey{Name: name}, provider)))
}

func (h *HubClient) getProvider(ctx context.Context, name string) (*v1alpha1.ClusterProvider, error) {
	provider, err := h.findProvider(ctx, name)
	if err == nil && !exists(provider) {
		err = fmt.Errorf("there is no ClusterProvider %s: kubectl get clusterproviders lists them", name)
	}
	return provider, err
}

func (h *HubClient) findSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name}}
	return secret, h.describeError(client.IgnoreNotFound(h.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)))
}

func exists(object client.Object) bool { return object.GetResourceVersion() != "" }

// undoLog changes objects, and remembers how to take each change back.
type undoLog struct{ undo []func(context.Context) error }

// createOrUpdate creates or updates an object. change sets all that matters, and is called again after a conflict.
func (j *undoLog) createOrUpdate(ctx context.Context, c client.Client, object client.Object, change func() error) error {
	blank := object.DeepCopyObject()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(blank.DeepCopyObject()).Elem())
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
			return err
		}
		before := object.DeepCopyObject().(client.Object)
		if err := change(); err != nil || exists(before) && equality.Semantic.DeepEqual(before, object) {
			return err
		}
		if !exists(before) {
			return j.note(c.Create(ctx, object), func(ctx context.Context) error { return client.IgnoreNotFound(c.Delete(ctx, before)) })
		}
		back := client.MergeFrom(object.DeepCopyObject().(client.Object))
		return j.note(c.Update(ctx, object), func(ctx context.Context) error { return c.Patch(ctx, before, back) })
	})
}

func (j *undoLog) note(err error, undo func(context.Context) error) error {
	if err == nil {
		j.undo = append(j.undo, undo)
	}
	return err
}

// rollBackOnError takes everything back if *err is set, even after an interrupt.
func (j *undoLog) rollBackOnError(ctx context.Context, err *error) {
	if *err == nil || len(j.undo) == 0 {
		return
	}
	var failed error
	for _, undo := range slices.Backward(j.undo) {
		failed = cmp.Or(failed, undo(context.WithoutCancel(ctx)))
	}
	if failed != nil {
		*err = fmt.Errorf("%w; and not all of it could be taken back: %s", *err, phrase.Cause(failed))
	} else {
		*err = fmt.Errorf("%w; the registration was taken back", *err)
	}
}

// ProviderSettings is what the flags say about a provider. What they do not say stays as it is.
type ProviderSettings struct {
	Labels map[string]string
	// AllowedNamespaces become spec.allowedNamespaces.
	AllowedNamespaces []string
	// Granted are the hub namespaces that get a grant for the whole cluster.
	Granted []string
	// DeliveryNamespaces become spec.delivery.allowedNamespaces, unless they are nil.
	DeliveryNamespaces []string
	// AllowWavefront becomes spec.delivery.allowWavefront, unless it is nil.
	AllowWavefront *bool
}

func matcherOf(namespaces []string) v1alpha1.NamespaceMatcher {
	var matcher v1alpha1.NamespaceMatcher
	for _, name := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		matcher.Names = append(matcher.Names, v1alpha1.NamespaceName(name))
	}
	return matcher
}

// applyTo grants no more than the access to the cluster can read.
func (p ProviderSettings) applyTo(provider *v1alpha1.ClusterProvider, access SpokeAccess) {
	if len(p.Labels) > 0 {
		provider.Labels = labels.Merge(provider.Labels, p.Labels)
	}
	if len(p.AllowedNamespaces) > 0 {
		provider.Spec.AllowedNamespaces = new(matcherOf(p.AllowedNamespaces))
	}
	if len(p.DeliveryNamespaces) > 0 {
		provider.Spec.Delivery.AllowedNamespaces = new(matcherOf(p.DeliveryNamespaces))
	} else if p.DeliveryNamespaces != nil {
		provider.Spec.Delivery.AllowedNamespaces = nil
	}
	if p.AllowWavefront != nil {
		provider.Spec.Delivery.AllowWavefront = *p.AllowWavefront
	}
	if len(p.Granted) == 0 {
		return
	}
	grant := v1alpha1.Grant{Namespaces: matcherOf(p.Granted), SourceNamespaces: matcherOf(access.Namespaces), Secrets: *access.Secrets}
	if len(access.Namespaces) == 0 {
		grant.SourceNamespaces.Selector, grant.ClusterScoped = &metav1.LabelSelector{}, true
	}
	provider.Spec.Grants = append(slices.DeleteFunc(provider.Spec.Grants, func(other v1alpha1.Grant) bool {
		return equality.Semantic.DeepEqual(other.Namespaces, grant.Namespaces)
	}), grant)
}
