package delivery

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
)

// MustOrphan reports whether a deleted object of the given kind has to leave everything on its clusters, whatever its deletion
// policy says. That is so if the deletion is a side effect: the object's namespace on the hub is being deleted, or the CRD of
// its kind is. After an error, the caller must delete nothing.
//
// MustOrphan asks the API server, because the cache may show the object's deletion before it shows the cause.
func (a *ClusterAccess) MustOrphan(ctx context.Context, kind string, object client.Object) (bool, error) {
	namespace := &corev1.Namespace{}
	err := a.APIReader.Get(ctx, client.ObjectKey{Name: object.GetNamespace()}, namespace)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("get Namespace %s: %w", object.GetNamespace(), err)
	}
	if err != nil || namespace.DeletionTimestamp != nil {
		return true, nil
	}

	definition := &metav1.PartialObjectMetadata{}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	name := strings.ToLower(kind) + "s." + v1alpha1.GroupVersion.Group
	err = a.APIReader.Get(ctx, client.ObjectKey{Name: name}, definition)
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("get CustomResourceDefinition %s: %w", name, err)
	default:
		return definition.DeletionTimestamp != nil, nil
	}
}

// NamespaceChanged passes the events of a Namespace that matter to the objects in it: a change of the labels, which policy
// selects by, and the start of its deletion.
var NamespaceChanged = predicate.Or[client.Object](
	SpecOrLabelsChanged,
	predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetDeletionTimestamp() == nil && e.ObjectNew.GetDeletionTimestamp() != nil
	}},
)

// blockedByNamespace returns a Blocker for an object whose namespace is being deleted, until the object is deleted too.
// The object's optional values may be gone before it is, and an upgrade without those values could prune.
func (a *ClusterAccess) blockedByNamespace(ctx context.Context, object client.Object) (*Blocker, error) {
	namespace := &corev1.Namespace{}
	err := a.Reader.Get(ctx, client.ObjectKey{Name: object.GetNamespace()}, namespace, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("get Namespace %s: %w", object.GetNamespace(), err)
	}
	if namespace.DeletionTimestamp == nil || object.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	return &Blocker{Waiting: "namespace " + namespace.Name + " is being deleted, and the objects stay on the cluster"}, nil
}
