// Package discovery keeps a ClusterProvider for each cluster that another system describes in the hub.
//
// Whoever writes such an object decides where the cluster is, and nothing else: its policy and its first approval come
// from an admin's template, and its kubeconfig passes the gate like any other. A provider that discovery has not created
// is never changed, and one is deleted only once a complete list lacks its object.
package discovery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/latewatch"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// Tenants' Secrets are not watched. One is read again after these, and when its object or its provider changes.
	rotationInterval = time.Minute
	missingInterval  = 10 * time.Second

	// managedLabels lists the keys that discovery has set, so that it can take them away again.
	managedLabels = "tideway.dev/discovered-labels"
	kubeconfigKey = "value"
)

// Source is one sort of object that describes a cluster.
type Source struct {
	// Name is the value of v1alpha1.DiscoveredByLabel.
	Name     string
	Resource schema.GroupResource
	// SecretName is the default of Config.SecretName.
	SecretName string
	// Kubeconfig returns what an object and its Secret amount to, or says what is missing.
	Kubeconfig func(object *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error)
}

type registrar struct {
	Source
	config    Config
	selector  labels.Selector
	namespace string
	informer  cache.SharedIndexInformer
	client    client.Client
	uncached  client.Reader
	recorder  events.EventRecorder
}

// Setup adds the controller of a source to mgr. The kubeconfigs are copied into namespace.
func Setup(mgr ctrl.Manager, options controller.Options, namespace string, from Source, config Config) error {
	r := &registrar{
		Source: from, config: config, namespace: namespace,
		client: mgr.GetClient(), uncached: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("tideway"),
	}
	var err error
	r.selector, err = metav1.LabelSelectorAsSelector(&config.Selector)
	if err != nil {
		return err
	}
	r.informer, err = latewatch.NewInformer(mgr.GetConfig(), from.Resource, func(error) {})
	if err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { r.informer.RunWithContext(ctx); return nil })); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named(from.Name).
		WatchesRawSource(&source.Informer{Informer: r.informer, Handler: &handler.EnqueueRequestForObject{}}).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, provider client.Object) []ctrl.Request {
			dot := strings.LastIndex(provider.GetName(), ".")
			if dot < 0 {
				return nil
			}
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: provider.GetName()[:dot], Namespace: provider.GetName()[dot+1:]}}}
		})).
		WithOptions(options).Complete(r)
}

// Reconcile implements reconcile.Reconciler. A namespace has no dot, so no two objects come to one provider's name.
func (r *registrar) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if !r.informer.HasSynced() {
		return ctrl.Result{RequeueAfter: latewatch.Interval}, nil
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: request.Name + "." + request.Namespace}}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(provider), provider); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	stored, _, _ := r.informer.GetStore().GetByKey(request.String())
	object, _ := stored.(*unstructured.Unstructured)
	if object == nil || !r.selects(object) {
		return ctrl.Result{}, r.withdraw(ctx, provider)
	}

	err := r.register(ctx, object, provider)
	switch refusal, refused := errors.AsType[*problem.Problem](err); {
	case refused:
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, refusal.Reason, "Register", "%s", phrase.Line(refusal.Message))
	case errors.Is(err, errNoSecret):
		return ctrl.Result{RequeueAfter: missingInterval}, nil
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return ctrl.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: rotationInterval}, nil
}

func (r *registrar) selects(object *unstructured.Unstructured) bool {
	return r.selector.Matches(labels.Set(object.GetLabels())) && (len(r.config.Namespaces) == 0 || slices.Contains(r.config.Namespaces, object.GetNamespace()))
}

func (r *registrar) owns(object client.Object) bool {
	return object.GetLabels()[v1alpha1.DiscoveredByLabel] == r.Name
}

func (r *registrar) copyFor(provider *v1alpha1.ClusterProvider) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.Name + "-" + provider.Name}}
}

// withdraw keeps a provider that is revoked or suspended, or creating its object anew would undo that.
func (r *registrar) withdraw(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	secret := r.copyFor(provider)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if err == nil && r.owns(secret) {
		err = r.client.Delete(ctx, secret)
	}
	if client.IgnoreNotFound(err) == nil && r.owns(provider) && provider.Spec.Approval != v1alpha1.ApprovalRevoked && !provider.Spec.Suspend {
		err = r.client.Delete(ctx, provider, client.Preconditions{ResourceVersion: &provider.ResourceVersion})
	}
	return client.IgnoreNotFound(err)
}

var errNoSecret = errors.New("the cluster has no Secret yet")

// register leaves the last kubeconfig in place while there is no new one, and applies the template all the same.
func (r *registrar) register(ctx context.Context, object *unstructured.Unstructured, provider *v1alpha1.ClusterProvider) error {
	exists := provider.ResourceVersion != ""
	if exists && !r.owns(provider) {
		return problem.New(v1alpha1.NameTakenReason, "ClusterProvider %s exists and was not made from this object, so Tideway leaves it alone", provider.Name)
	}
	kubeconfig, missing := r.kubeconfigOf(ctx, object)
	if missing != nil && !exists {
		return missing
	}
	before := provider.DeepCopy()
	r.shape(provider, object)
	var err error
	if !exists {
		err = r.client.Create(ctx, provider)
	} else if !equality.Semantic.DeepEqual(before, provider) {
		err = r.client.Update(ctx, provider)
	}
	if apierrors.IsInvalid(err) {
		return problem.New(v1alpha1.RegistrationFailedReason, "%s", phrase.Cause(err))
	}
	err = cmp.Or(err, missing)
	if err != nil {
		return err
	}
	return r.store(ctx, r.copyFor(provider), kubeconfig)
}

func (r *registrar) kubeconfigOf(ctx context.Context, object *unstructured.Unstructured) ([]byte, error) {
	name := client.ObjectKey{Namespace: object.GetNamespace(), Name: strings.ReplaceAll(cmp.Or(r.config.SecretName, r.SecretName), "{name}", object.GetName())}
	secret := &corev1.Secret{}
	if err := r.uncached.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return nil, errNoSecret
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", name, err)
	}
	return r.Kubeconfig(object, secret)
}

// shape leaves to the admin the approval, the suspension, the limits and the labels that discovery has not set.
func (r *registrar) shape(provider *v1alpha1.ClusterProvider, object *unstructured.Unstructured) {
	template, managed := r.config.Template, labels.Set{}
	for _, key := range r.config.CopyLabels {
		if value, ok := object.GetLabels()[key]; ok {
			managed[key] = value
		}
	}
	maps.Copy(managed, template.Labels)
	managed[v1alpha1.DiscoveredByLabel] = r.Name
	for key := range strings.SplitSeq(provider.Annotations[managedLabels], ",") {
		delete(provider.Labels, key)
	}
	provider.Labels = labels.Merge(provider.Labels, managed)
	metav1.SetMetaDataAnnotation(&provider.ObjectMeta, managedLabels, strings.Join(slices.Sorted(maps.Keys(managed)), ","))

	spec := &provider.Spec
	spec.KubeConfig = &v1alpha1.KubeConfig{}
	spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(r.copyFor(provider).Name)
	spec.Approval = cmp.Or(spec.Approval, template.Approval, v1alpha1.ApprovalPending)
	spec.AllowedNamespaces, spec.AllowSourceNamespaceOverride, spec.Grants = template.AllowedNamespaces, template.AllowSourceNamespaceOverride, template.Grants
	// Writing the provider decodes the answer into it, which must not reach the template.
	*spec = *spec.DeepCopy()
}

func (r *registrar) store(ctx context.Context, secret *corev1.Secret, kubeconfig []byte) error {
	switch err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); {
	case apierrors.IsNotFound(err):
		secret.Labels, secret.Data = map[string]string{v1alpha1.DiscoveredByLabel: r.Name}, map[string][]byte{kubeconfigKey: kubeconfig}
		return r.client.Create(ctx, secret)
	case err != nil:
		return err
	case !r.owns(secret):
		return problem.New(v1alpha1.NameTakenReason, "Secret %s in the hub's namespace was not made from this object, so Tideway leaves it alone", secret.Name)
	case bytes.Equal(secret.Data[kubeconfigKey], kubeconfig):
		return nil
	default:
		secret.Data = map[string][]byte{kubeconfigKey: kubeconfig}
		return r.client.Update(ctx, secret)
	}
}
