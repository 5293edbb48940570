package livedin

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const provisioner = "disks.example.com"

var databaseKind = schema.GroupVersionKind{Group: "db.example.com", Version: "v1", Kind: "Database"}

// runOperator plays a database operator, a volume provisioner and two heartbeats until ctx ends.
// Whatever fails is tried again in the next round.
func runOperator(ctx context.Context, c client.Client) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = beat(ctx, c)
		databases := &unstructured.UnstructuredList{}
		databases.SetGroupVersionKind(databaseKind)
		// Like a real operator, this one runs only on a cluster that has its Deployment.
		if c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "database-operator"}, &appsv1.Deployment{}) == nil {
			_ = c.List(ctx, databases)
		}
		for i := range databases.Items {
			_ = reconcileDatabase(ctx, client.WithFieldOwner(c, "database-operator"), &databases.Items[i])
		}
		claims := &corev1.PersistentVolumeClaimList{}
		_ = c.List(ctx, claims)
		for i := range claims.Items {
			_ = provision(ctx, client.WithFieldOwner(c, "csi-provisioner"), &claims.Items[i])
		}
	}, 500*time.Millisecond)
}

// reconcileDatabase gives a Database an id in its status, a password, a Bucket that stands for an outside resource, and a
// ConfigMap that can be made again. It also adopts the ConfigMap that the Database names. It makes up whatever is missing, as
// a real operator would, so a restore that loses something shows as a new value.
func reconcileDatabase(ctx context.Context, c client.Client, database *unstructured.Unstructured) error {
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(database, databaseKind)}
	child := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: database.GetNamespace(), Name: database.GetName() + "-" + suffix, OwnerReferences: owners}
	}
	if id, _, _ := unstructured.NestedString(database.Object, "status", "id"); id == "" {
		return c.Status().Patch(ctx, database, client.RawPatch(client.Merge.Type(), []byte(`{"status": {"id": "`+rand.Text()+`", "phase": "Up"}}`)))
	}

	bucket := &unstructured.Unstructured{}
	bucket.SetGroupVersionKind(databaseKind.GroupVersion().WithKind("Bucket"))
	bucket.SetNamespace(database.GetNamespace())
	bucket.SetName(child("backups").Name)
	bucket.SetOwnerReferences(owners)
	bucket.SetAnnotations(map[string]string{"crossplane.io/external-name": rand.Text()})
	var err error
	for _, object := range []client.Object{
		&corev1.Secret{ObjectMeta: child("password"), StringData: map[string]string{"password": rand.Text()}},
		&corev1.ConfigMap{ObjectMeta: child("generated"), Data: map[string]string{"port": "5432"}},
		bucket,
	} {
		err = errors.Join(err, client.IgnoreAlreadyExists(c.Create(ctx, object)))
	}

	tuning := &corev1.ConfigMap{}
	name, _, _ := unstructured.NestedString(database.Object, "spec", "tuning")
	if getErr := c.Get(ctx, client.ObjectKey{Namespace: database.GetNamespace(), Name: name}, tuning); getErr != nil || len(tuning.OwnerReferences) > 0 {
		return errors.Join(err, getErr)
	}
	tuning.OwnerReferences = owners
	return errors.Join(err, c.Update(ctx, tuning))
}

// provision makes a volume for a claim that the binder has handed to the provisioner.
func provision(ctx context.Context, c client.Client, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" || claim.Annotations["volume.kubernetes.io/storage-provisioner"] != provisioner {
		return nil
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID), Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: *claim.Spec.StorageClassName, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: provisioner, VolumeHandle: "vol-" + rand.Text()}},
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
	}))
}
