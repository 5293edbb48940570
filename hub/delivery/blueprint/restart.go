package blueprint

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// rollPrefix and a Secret's name are the annotation in the template of its users.
const rollPrefix = "secret.tideway.dev/"

var workloadKinds = []schema.GroupVersionKind{
	appsv1.SchemeGroupVersion.WithKind("Deployment"), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
}

type workload struct {
	Spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// roll gives the users of a Secret the digest of its content. Flux leaves that field alone, since it is not its own.
func (v *visit) roll(ctx context.Context, secret apply.ID, sum string) error {
	annotation := rollPrefix + secret.Name
	patch := manifest.Fields{"spec": manifest.Fields{"template": manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{annotation: sum}}}}}
	for _, kind := range workloadKinds {
		all, err := v.ledger.List(ctx, kind, secret.Namespace)
		if err != nil {
			return err
		}
		for i := range all {
			w, err := decode[workload](&all[i])
			if err == nil && uses(w.Spec.Template.Spec, secret.Name) && w.Spec.Template.Annotations[annotation] != sum {
				err = client.IgnoreNotFound(v.ledger.Patch(ctx, &all[i], patch))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// uses leaves out imagePullSecrets, which are read at each pull.
func uses(pod corev1.PodSpec, secret string) bool {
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
