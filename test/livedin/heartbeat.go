package livedin

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// beat plays one round of the cluster autoscaler, which rewrites its status, and of Patroni, which renews its lock.
func beat(ctx context.Context, c client.Client) error {
	now := time.Now().Format(time.RFC3339Nano)
	status := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status",
			Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/last-updated": now},
		},
		Data: map[string]string{"status": "time: " + now + "\nautoscalerStatus: Running\n"},
	}
	lock := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: "postgres-leader",
		Annotations: map[string]string{"leader": "postgres-0", "acquireTime": now, "renewTime": now, "ttl": "30"},
	}}
	return errors.Join(overwrite(ctx, client.WithFieldOwner(c, "cluster-autoscaler"), status), overwrite(ctx, client.WithFieldOwner(c, "Patroni"), lock))
}

// overwrite updates an object, or creates it if it cannot be updated.
func overwrite(ctx context.Context, c client.Client, object client.Object) error {
	if c.Update(ctx, object) == nil {
		return nil
	}
	return c.Create(ctx, object)
}
