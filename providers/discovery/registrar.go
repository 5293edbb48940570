// Package discovery keeps a ClusterProvider for each cluster that another system, such as Cluster API, describes with an
// object on the hub cluster.
//
// Whoever writes such an object decides where the cluster is, and nothing else. The ClusterProvider's policy and its first
// approval come from the admin's template, and its kubeconfig has to pass kubeconfig.Gate like any other.
//
// Discovery never changes a ClusterProvider that it has not created. It deletes one of its own only after a complete list
// has shown that the object is gone or no longer selected.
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
	// The hub does not watch Secrets outside its own namespace. It reads a cluster's Secret again when the object or its
	// ClusterProvider changes, and otherwise after one of these intervals.
	secretPollInterval        = time.Minute
	missingSecretPollInterval = 10 * time.Second

	// managedLabelsAnnotation lists the keys of the labels that discovery has put on a ClusterProvider, so that discovery
	// can remove those labels later without touching the admin's.
	managedLabelsAnnotation = "tideway.dev/discovered-labels"
	// kubeconfigKey is the key of the kubeconfig in the copy of a cluster's Secret.
	kubeconfigKey = "value"
)

// ClusterSource is a kind of object that describes a cluster, and the way to get a kubeconfig for such an object.
type ClusterSource struct {
	// Name names the controller, and is the value of v1alpha1.DiscoveredByLabel on everything that the controller creates.
	Name     string
	Resource schema.GroupResource
	// SecretName is the default of Config.SecretName.
	SecretName string
	// Kubeconfig builds a cluster's kubeconfig from its object and its Secret. If something is missing from them, the
	// error is a *problem.Problem.
	Kubeconfig func(object *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error)
}

// registrar reconciles the objects of one ClusterSource.
type registrar struct {
	ClusterSource
	config   Config
	selector labels.Selector
	// namespace is the hub's own namespace, where the copies of the kubeconfigs go.
	namespace string
	// informer watches the source's objects, and can be started before their CustomResourceDefinition exists.
	informer cache.SharedIndexInformer
	client   client.Client
	// uncached reads the Secrets outside the hub's namespace, which the manager's cache does not hold.
	uncached client.Reader
	recorder events.EventRecorder
}

// Setup adds the controller for one source to mgr. The controller copies each cluster's kubeconfig to a Secret in
// namespace.
func Setup(mgr ctrl.Manager, options controller.Options, namespace string, from ClusterSource, config Config) error {
	r := &registrar{
		ClusterSource: from, config: config, namespace: namespace,
		client: mgr.GetClient(), uncached: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("tideway"),
	}
	var err error
	r.selector, err = metav1.LabelSelectorAsSelector(&config.Selector)
	if err != nil {
		return err
	}
	r.informer, err = latewatch.NewInformer(mgr.GetConfig(), from.Resource, latewatch.Unlimited, func(error) {})
	if err != nil {
		return err
	}
	runInformer := manager.RunnableFunc(func(ctx context.Context) error {
		r.informer.RunWithContext(ctx)
		return nil
	})
	if err := mgr.Add(runInformer); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named(from.Name).
		WatchesRawSource(&source.Informer{Informer: r.informer, Handler: &handler.EnqueueRequestForObject{}}).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(objectOfProvider)).
		WithOptions(options).
		Complete(r)
}

// providerName returns the name of the ClusterProvider for an object, which is "<name>.<namespace>". The name of a
// namespace cannot contain a dot, so no two objects get the same ClusterProvider.
func providerName(object client.ObjectKey) string { return object.Name + "." + object.Namespace }

// objectOfProvider is the inverse of providerName. It returns the request for the object that a ClusterProvider is named after.
func objectOfProvider(_ context.Context, provider client.Object) []ctrl.Request {
	name := provider.GetName()
	dot := strings.LastIndex(name, ".")
	if dot < 0 {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: name[:dot], Namespace: name[dot+1:]}}}
}

// Reconcile creates, updates or deletes the ClusterProvider of one object. A problem that the object's owner can fix is
// reported as an Event on the object.
func (r *registrar) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	// Before the first complete list, an object that seems to be missing may just not have been listed yet.
	if !r.informer.HasSynced() {
		return ctrl.Result{RequeueAfter: latewatch.Interval}, nil
	}
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: providerName(request.NamespacedName)}}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(provider), provider); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	stored, _, _ := r.informer.GetStore().GetByKey(request.String())
	object, _ := stored.(*unstructured.Unstructured)
	if object == nil || !r.selects(object) {
		return ctrl.Result{}, r.unregister(ctx, provider)
	}

	hasSecret, err := r.register(ctx, object, provider)
	switch refusal, refused := errors.AsType[*problem.Problem](err); {
	case refused:
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, refusal.Reason, "Register", "%s", phrase.Line(refusal.Message))
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		// The write was based on an outdated cache.
		return ctrl.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return ctrl.Result{}, err
	case !hasSecret:
		return ctrl.Result{RequeueAfter: missingSecretPollInterval}, nil
	}
	return ctrl.Result{RequeueAfter: secretPollInterval}, nil
}

// selects reports whether the admin's Config asks for an object to be registered.
func (r *registrar) selects(object *unstructured.Unstructured) bool {
	inNamespaces := len(r.config.Namespaces) == 0 || slices.Contains(r.config.Namespaces, object.GetNamespace())
	return inNamespaces && r.selector.Matches(labels.Set(object.GetLabels()))
}

// owns reports whether this controller has created a ClusterProvider or a Secret.
func (r *registrar) owns(object client.Object) bool {
	return object.GetLabels()[v1alpha1.DiscoveredByLabel] == r.Name
}

// secretCopyFor returns an empty Secret that has the name and the namespace of the copy of a ClusterProvider's kubeconfig.
func (r *registrar) secretCopyFor(provider *v1alpha1.ClusterProvider) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.Name + "-" + provider.Name}}
}

// unregister deletes the copy of the kubeconfig and the ClusterProvider of an object that is gone or no longer selected.
//
// A ClusterProvider that the admin has revoked or suspended is kept. Otherwise the object's owner could undo the admin's
// decision by deleting the object and creating it again.
func (r *registrar) unregister(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	secret := r.secretCopyFor(provider)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if err == nil && r.owns(secret) {
		err = r.client.Delete(ctx, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if !r.owns(provider) || provider.Spec.Approval == v1alpha1.ApprovalRevoked || provider.Spec.Suspend {
		return nil
	}
	err = r.client.Delete(ctx, provider, client.Preconditions{ResourceVersion: &provider.ResourceVersion})
	return client.IgnoreNotFound(err)
}

// register creates or updates the ClusterProvider of an object, and the copy of its kubeconfig. If there is no error,
// hasSecret says whether the object's Secret exists yet.
//
// A new ClusterProvider is created only once there is a kubeconfig. An existing ClusterProvider is updated from the
// template even while there is none, and keeps the last kubeconfig that was copied.
func (r *registrar) register(
	ctx context.Context, object *unstructured.Unstructured, provider *v1alpha1.ClusterProvider,
) (hasSecret bool, err error) {
	exists := provider.ResourceVersion != ""
	if exists && !r.owns(provider) {
		return false, problem.New(v1alpha1.NameTakenReason,
			"ClusterProvider %s exists and was not made from this object, so Tideway leaves it alone", provider.Name)
	}
	kubeconfig, hasSecret, readErr := r.readKubeconfig(ctx, object)
	hasKubeconfig := hasSecret && readErr == nil
	if exists || hasKubeconfig {
		if err := r.writeProvider(ctx, provider, object); err != nil {
			return hasSecret, err
		}
	}
	if !hasKubeconfig {
		return hasSecret, readErr
	}
	return true, r.writeSecretCopy(ctx, r.secretCopyFor(provider), kubeconfig)
}

// readKubeconfig returns the kubeconfig for an object. A Secret that does not exist is no error, because the Secret is
// usually written some time after the object.
func (r *registrar) readKubeconfig(ctx context.Context, object *unstructured.Unstructured) (kubeconfig []byte, hasSecret bool, err error) {
	pattern := cmp.Or(r.config.SecretName, r.SecretName)
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: strings.ReplaceAll(pattern, "{name}", object.GetName())}
	secret := &corev1.Secret{}
	err = r.uncached.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("read Secret %s: %w", key, err)
	}
	kubeconfig, err = r.Kubeconfig(object, secret)
	return kubeconfig, true, err
}

// writeProvider applies the template to a ClusterProvider, and then creates the ClusterProvider or updates it if necessary.
func (r *registrar) writeProvider(ctx context.Context, provider *v1alpha1.ClusterProvider, object *unstructured.Unstructured) error {
	before := provider.DeepCopy()
	r.applyTemplate(provider, object)
	var err error
	if before.ResourceVersion == "" {
		err = r.client.Create(ctx, provider)
	} else if !equality.Semantic.DeepEqual(before, provider) {
		err = r.client.Update(ctx, provider)
	}
	if apierrors.IsInvalid(err) {
		return problem.New(v1alpha1.RegistrationFailedReason, "%s", phrase.Cause(err))
	}
	return err
}

// applyTemplate sets the fields of a ClusterProvider that discovery manages. It keeps what the admin may set by hand:
// the approval, the suspension, the rate limits, and the labels that discovery has not set.
func (r *registrar) applyTemplate(provider *v1alpha1.ClusterProvider, object *unstructured.Unstructured) {
	template := r.config.Template
	managed := labels.Set{}
	for _, key := range r.config.CopyLabels {
		if value, ok := object.GetLabels()[key]; ok {
			managed[key] = value
		}
	}
	maps.Copy(managed, template.Labels)
	managed[v1alpha1.DiscoveredByLabel] = r.Name
	for key := range strings.SplitSeq(provider.Annotations[managedLabelsAnnotation], ",") {
		delete(provider.Labels, key)
	}
	provider.Labels = labels.Merge(provider.Labels, managed)
	metav1.SetMetaDataAnnotation(&provider.ObjectMeta, managedLabelsAnnotation, strings.Join(slices.Sorted(maps.Keys(managed)), ","))

	spec := &provider.Spec
	spec.KubeConfig = &v1alpha1.KubeConfig{}
	spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(r.secretCopyFor(provider).Name)
	spec.Approval = cmp.Or(spec.Approval, template.Approval, v1alpha1.ApprovalPending)
	spec.AllowedNamespaces = template.AllowedNamespaces
	spec.AllowSourceNamespaceOverride = template.AllowSourceNamespaceOverride
	spec.Grants = template.Grants
	// Create and Update decode the server's response into the ClusterProvider, so it must share no memory with the template.
	*spec = *spec.DeepCopy()
}

// writeSecretCopy creates or updates the copy of a kubeconfig in the hub's namespace.
func (r *registrar) writeSecretCopy(ctx context.Context, secret *corev1.Secret, kubeconfig []byte) error {
	err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	switch {
	case apierrors.IsNotFound(err):
		secret.Labels = map[string]string{v1alpha1.DiscoveredByLabel: r.Name}
		secret.Data = map[string][]byte{kubeconfigKey: kubeconfig}
		return r.client.Create(ctx, secret)
	case err != nil:
		return err
	case !r.owns(secret):
		return problem.New(v1alpha1.NameTakenReason,
			"Secret %s in the hub's namespace was not made from this object, so Tideway leaves it alone", secret.Name)
	case bytes.Equal(secret.Data[kubeconfigKey], kubeconfig):
		return nil
	default:
		secret.Data = map[string][]byte{kubeconfigKey: kubeconfig}
		return r.client.Update(ctx, secret)
	}
}
