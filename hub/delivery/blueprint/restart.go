package blueprint

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// restartAnnotationPrefix, followed by a Secret's name, is the annotation in a Pod template that holds the Secret's digest.
const restartAnnotationPrefix = "secret.tideway.dev/"

var workloadKinds = []schema.GroupVersionKind{
	appsv1.SchemeGroupVersion.WithKind("Deployment"),
	appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
	appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
}

// podWorkload holds the Pod template, which all workloadKinds have in the same place.
type podWorkload struct {
	Spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// restartWorkloads starts a rolling update of each workload that uses a Secret, by putting the digest of the Secret's data into
// its Pod template. A workload that already has the digest is left alone. Flux keeps the annotation, because it does not own that field.
func restartWorkloads(ctx context.Context, cluster *apply.InventoryClient, secret apply.ResourceID, dataDigest string) error {
	annotation := restartAnnotationPrefix + secret.Name
	metadata := manifest.Fields{"annotations": manifest.Fields{annotation: dataDigest}}
	patch := manifest.Fields{"spec": manifest.Fields{"template": manifest.Fields{"metadata": metadata}}}
	for _, kind := range workloadKinds {
		all, err := cluster.List(ctx, kind, secret.Namespace)
		if err != nil {
			return err
		}
		for i := range all {
			workload, err := decode[podWorkload](&all[i])
			if err != nil {
				return err
			}
			template := workload.Spec.Template
			if !podUsesSecret(template.Spec, secret.Name) || template.Annotations[annotation] == dataDigest {
				continue
			}
			err = cluster.Patch(ctx, &all[i], patch)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// listRestarted returns the workloads of a namespace whose Pod template has one of the given annotations.
func listRestarted(ctx context.Context, cluster *apply.InventoryClient, namespace string, annotations []string) ([]*unstructured.Unstructured, error) {
	var restarted []*unstructured.Unstructured
	for _, kind := range workloadKinds {
		// An account that may not list a kind cannot have restarted any object of that kind.
		all, err := cluster.List(ctx, kind, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for i := range all {
			present := manifest.Get[manifest.Fields](all[i].Object, "spec", "template", "metadata", "annotations")
			if slices.ContainsFunc(annotations, func(annotation string) bool { return present[annotation] != nil }) {
				restarted = append(restarted, &all[i])
			}
		}
	}
	return restarted, nil
}

// podUsesSecret reports whether a Pod has a Secret in its environment or its volumes. imagePullSecrets do not count:
// the kubelet reads them at each pull, so they need no restart.
func podUsesSecret(pod corev1.PodSpec, secret string) bool {
	var names []string
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
		for _, env := range container.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	return slices.Contains(names, secret)
}
