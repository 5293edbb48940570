package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/internal/textfile"
)

// DefaultValuesKey is the key of a ConfigMap or Secret that an entry of valuesFrom reads unless it names another.
const DefaultValuesKey = "values.yaml"

// readCredentials reads the Secret with a module's registry credentials. It returns an empty Secret if the module names none.
func (b *Builder) readCredentials(ctx context.Context, spec Spec) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	ref := spec.Reference.SecretRef
	if ref == nil {
		return secret, nil
	}
	reader := b.reader
	if spec.OpenRevision != nil {
		stored, err := spec.OpenRevision(ctx)
		if err == nil {
			reader, err = stored.Logins(ctx, spec.Reference)
		}
		if err != nil {
			return nil, problem.From(err, v1alpha1.FetchFailedReason)
		}
	}
	name := client.ObjectKey{Namespace: spec.Owner.Namespace, Name: string(ref.Name)}
	err := reader.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.SecretNotFoundReason, "Secret %s does not exist: create it, with the registry's credentials", name)
	}
	if err != nil {
		return nil, problem.New(v1alpha1.FetchFailedReason, "cannot read Secret %s: %s", name, phrase.Cause(err))
	}
	if spec.Reference.URL == "" {
		return secret, nil
	}
	return secret, sourceref.RequireHost(secret, spec.Reference.URL)
}

// readValues merges the entries of a release's valuesFrom in order, and the release's inline values over them.
// It also returns every value that came from a Secret, even if a later entry has overridden that value.
func (b *Builder) readValues(ctx context.Context, spec Spec) (values.Values, redact.Secrets, error) {
	namespace, settings, reader := spec.Owner.Namespace, spec.Settings, b.reader
	if spec.OpenRevision != nil && len(settings.ValuesFrom) > 0 {
		stored, err := spec.OpenRevision(ctx)
		if err != nil {
			return nil, nil, problem.From(err, v1alpha1.RevisionNotFoundReason)
		}
		reader = stored
	}
	var merged values.Values
	var secrets redact.Secrets
	for _, ref := range settings.ValuesFrom {
		name := client.ObjectKey{Namespace: namespace, Name: string(ref.Name)}
		key := cmp.Or(ref.ValuesKey, DefaultValuesKey)
		text, found, err := readKey(ctx, reader, ref, name, key)
		switch {
		case err != nil:
			return nil, nil, problem.New(v1alpha1.ValuesNotFoundReason, "cannot read %s %s: %s", ref.Kind, name, phrase.Cause(err))
		case !found && ref.Optional:
			continue
		case !found:
			return nil, nil, problem.New(v1alpha1.ValuesNotFoundReason,
				"%s %s does not exist, or has no key %s: create it, or mark it as optional", ref.Kind, name, phrase.Line(key))
		}
		parsed, err := parseValues(ref, text)
		if err != nil {
			return nil, nil, problem.New(v1alpha1.InvalidValuesReason, "%s in %s %s %v", phrase.Line(key), ref.Kind, name, err)
		}
		merged = values.Merge(merged, parsed)
		if isFromSecret(ref) {
			secrets = append(secrets, values.Leaves(parsed)...)
		}
	}
	// An API server sorts the keys of inline values. A plan, whose values have not been stored yet, has to see that order too.
	return values.Merge(merged, values.Canonical(values.Of(settings.Values))), secrets, nil
}

// parseValues turns the text of one entry of valuesFrom into values. Its error continues a sentence that names the entry.
func parseValues(ref v1alpha1.ValuesReference, text []byte) (values.Values, error) {
	text = textfile.Decode(text)
	if !utf8.Valid(text) {
		return nil, errors.New("is not text: save it as UTF-8, or put it in as base64")
	}
	if ref.TargetPath != "" {
		return values.At(ref.TargetPath, string(text)), nil
	}
	parsed, err := values.Parse(text)
	switch {
	case err != nil && isFromSecret(ref):
		// The parser's error may quote the Secret.
		return nil, errors.New("is not a map in YAML: correct it, or set targetPath to take it as one string")
	case err != nil:
		return nil, fmt.Errorf("is not a map in YAML: %w", err)
	}
	return parsed, nil
}

// readKey reads one key of the ConfigMap or Secret that ref names. found is false if the object or the key does not exist.
func readKey(ctx context.Context, reader client.Reader, ref v1alpha1.ValuesReference, name client.ObjectKey, key string) (_ []byte, found bool, _ error) {
	if isFromSecret(ref) {
		var secret corev1.Secret
		err := reader.Get(ctx, name, &secret)
		data, found := secret.Data[key]
		return data, found, client.IgnoreNotFound(err)
	}
	var configMap corev1.ConfigMap
	err := reader.Get(ctx, name, &configMap)
	// kubectl puts a file into binaryData if the file is not UTF-8, as one that PowerShell has written.
	if data, found := configMap.BinaryData[key]; found {
		return data, true, nil
	}
	text, found := configMap.Data[key]
	return []byte(text), found, client.IgnoreNotFound(err)
}

func isFromSecret(ref v1alpha1.ValuesReference) bool { return ref.Kind == "Secret" }

// usesSecretValues reports whether any entry of a release's valuesFrom names a Secret.
func usesSecretValues(settings v1alpha1.ReleaseSettings) bool {
	return slices.ContainsFunc(settings.ValuesFrom, isFromSecret)
}
