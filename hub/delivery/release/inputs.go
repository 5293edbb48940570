package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// credentials returns an empty Secret for a module that names none.
func (b *Builder) credentials(ctx context.Context, namespace string, ref *v1alpha1.SecretReference) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if ref == nil {
		return secret, nil
	}
	name := client.ObjectKey{Namespace: namespace, Name: string(ref.Name)}
	if err := b.reader.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.SecretNotFoundReason, "Secret %s does not exist: create it, with the registry's credentials", name)
	} else if err != nil {
		return nil, problem.New(v1alpha1.FetchFailedReason, "cannot read Secret %s: %s", name, phrase.Cause(err))
	}
	return secret, nil
}

// values merges a release's, and returns those of them that came from a Secret.
func (b *Builder) values(ctx context.Context, namespace string, settings v1alpha1.ReleaseSettings) (merged values.Values, secrets redact.Secrets, _ error) {
	for _, ref := range settings.ValuesFrom {
		name, key := client.ObjectKey{Namespace: namespace, Name: string(ref.Name)}, cmp.Or(ref.ValuesKey, "values.yaml")
		text, found, err := b.read(ctx, ref.Kind, name, key)
		switch {
		case err != nil:
			return nil, nil, problem.New(v1alpha1.ValuesNotFoundReason, "cannot read %s %s: %s", ref.Kind, name, phrase.Cause(err))
		case !found && ref.Optional:
			continue
		case !found:
			return nil, nil, problem.New(v1alpha1.ValuesNotFoundReason, "%s %s does not exist, or has no key %s: create it, or mark it as optional", ref.Kind, name, phrase.Line(key))
		}
		layer, err := layerOf(ref, text)
		if err != nil {
			return nil, nil, problem.New(v1alpha1.InvalidValuesReason, "%s in %s %s %v", phrase.Line(key), ref.Kind, name, err)
		}
		merged = values.Merge(merged, layer)
		if ref.Kind == "Secret" {
			secrets = append(secrets, values.Leaves(layer)...)
		}
	}
	return values.Merge(merged, values.Of(settings.Values)), secrets, nil
}

func layerOf(ref v1alpha1.ValuesReference, text []byte) (values.Values, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("is not text: put it in as base64")
	} else if ref.TargetPath != "" {
		return values.At(ref.TargetPath, string(text)), nil
	}
	layer, err := values.Parse(text)
	switch {
	case err != nil && ref.Kind == "Secret":
		return nil, errors.New("is not a map in YAML: correct it, or set targetPath to take it as one string")
	case err != nil:
		return nil, fmt.Errorf("is not a map in YAML: %w", err)
	}
	return layer, nil
}

func (b *Builder) read(ctx context.Context, kind string, name client.ObjectKey, key string) (text []byte, found bool, err error) {
	if kind == "Secret" {
		var secret corev1.Secret
		err = b.reader.Get(ctx, name, &secret)
		text, found = secret.Data[key]
	} else {
		var configMap corev1.ConfigMap
		err = b.reader.Get(ctx, name, &configMap)
		data, has := configMap.Data[key]
		text, found = []byte(data), has
	}
	return text, found, client.IgnoreNotFound(err)
}
