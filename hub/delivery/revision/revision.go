// Package revision records all that decides what the clusters of a BundleRelease or a fleet Blueprint get, so that each
// cluster can stay with one such state while others try the next.
//
// A revision is stored in a Secret in the hub's own namespace, and nowhere else. Its id is a keyed digest, so the id
// reveals nothing about a weak password among the values.
package revision

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Revision is one state of a BundleRelease or a fleet Blueprint. It is stored as JSON, so the JSON keys must not change.
type Revision struct {
	ID string `json:"id"`
	// Description names the versions or the commits for people.
	Description string `json:"description"`
	Content     `json:"content"`
	// Logins are the Secrets with which the hub pulls a bundle's modules. They decide nothing on a cluster, and so are no
	// part of the id. They are used only once the bundle has given a Secret of the same name to another registry.
	Logins Inputs `json:"logins,omitempty"`

	// bindings are set by WithoutInputs, and say to which hosts a Blueprint's credentials have been given.
	bindings []sourceref.Binding
}

// Content is what a revision's id stands for. It has either Bundle or Blueprint.
type Content struct {
	// Bundle has exact versions, and each module after its dependencies. Neither spec has the fields that steer the rollout.
	Bundle    *v1alpha1.BundleReleaseSpec `json:"bundle,omitempty"`
	Blueprint *v1alpha1.BlueprintSpec     `json:"blueprint,omitempty"`
	Sources   []v1alpha1.ResolvedSource   `json:"sources,omitempty"`

	ConfigMaps Inputs `json:"configMaps,omitempty"`
	Secrets    Inputs `json:"secrets,omitempty"`
}

// Inputs are ConfigMaps or Secrets, keyed by name.
type Inputs map[string]Input

// Input is what a revision uses of one ConfigMap or Secret.
type Input struct {
	// Missing is true if the object did not exist.
	Missing bool `json:"missing,omitempty"`
	// Keys are the keys that the revision uses, whether or not the object has them. It is empty if all keys are used.
	Keys []string          `json:"keys,omitempty"`
	Data map[string][]byte `json:"data,omitempty"`
	Type corev1.SecretType `json:"type,omitempty"`
	// Host is the Secret's annotation that binds it to a host.
	Host *string `json:"host,omitempty"`
}

// Identify sets the id of a revision of the given owner.
func (r *Revision) Identify(owner Owner, key []byte) error {
	text, err := json.Marshal(r.Content)
	if err != nil {
		return fmt.Errorf("encode the revision: %w", err)
	}
	hash := hmac.New(sha256.New, key)
	fmt.Fprintf(hash, "revision %s\n%s", owner, text)
	r.ID = fmt.Sprintf("%.8x", hash.Sum(nil))
	return nil
}

// LacksInput reports whether a ConfigMap, a Secret or one of their keys was missing.
func (r *Revision) LacksInput() bool {
	incomplete := func(input Input) bool { return input.Missing || len(input.Data) < len(input.Keys) }
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(r.ConfigMaps)), slices.Collect(maps.Values(r.Secrets))), incomplete)
}

// WithoutInputs returns a copy that has only the spec and the resolved sources, and so no secret value.
func (r *Revision) WithoutInputs() *Revision {
	bare := *r
	bare.ConfigMaps, bare.Secrets, bare.Logins, bare.bindings = nil, nil, nil, nil
	for url, secret := range r.sourceSecrets() {
		bare.bindings = append(bare.bindings, sourceref.BindingsOf(secret, url, digestInMemory)...)
	}
	return &bare
}

// Wanted maps the names of ConfigMaps or Secrets to the keys that are used. No keys stand for all keys.
type Wanted map[string][]string

// ReadSecrets reads the wanted Secrets of a namespace. A missing Secret is no error.
func ReadSecrets(ctx context.Context, reader client.Reader, namespace string, wanted Wanted) (Inputs, error) {
	return read("Secret", namespace, wanted, func(name client.ObjectKey) (Input, error) {
		var secret corev1.Secret
		err := reader.Get(ctx, name, &secret)
		input := Input{Data: secret.Data, Type: secret.Type}
		if host, bound := secret.Annotations[v1alpha1.CredentialHostAnnotation]; bound {
			input.Host = &host
		}
		return input, err
	})
}

// ReadConfigMaps reads the wanted ConfigMaps of a namespace. A missing ConfigMap is no error.
func ReadConfigMaps(ctx context.Context, reader client.Reader, namespace string, wanted Wanted) (Inputs, error) {
	return read("ConfigMap", namespace, wanted, func(name client.ObjectKey) (Input, error) {
		var configMap corev1.ConfigMap
		err := reader.Get(ctx, name, &configMap)
		input := Input{Data: map[string][]byte{}}
		maps.Copy(input.Data, configMap.BinaryData)
		for key, text := range configMap.Data {
			input.Data[key] = []byte(text)
		}
		return input, err
	})
}

func read(kind, namespace string, wanted Wanted, get func(client.ObjectKey) (Input, error)) (Inputs, error) {
	inputs := Inputs{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		key := client.ObjectKey{Namespace: namespace, Name: name}
		input, err := get(key)
		if client.IgnoreNotFound(err) != nil {
			return nil, problem.New(v1alpha1.ValuesNotFoundReason, "cannot read %s %s: %s", kind, key, phrase.Cause(err))
		}
		input.Missing = apierrors.IsNotFound(err)
		input.Keys = slices.Compact(slices.Sorted(slices.Values(wanted[name])))
		if len(input.Keys) > 0 {
			maps.DeleteFunc(input.Data, func(key string, _ []byte) bool { return !slices.Contains(input.Keys, key) })
		}
		inputs[name] = input
	}
	return inputs, nil
}

// Secret returns a stored Secret as an object, or nil if ref is nil or the Secret was missing.
func (all Inputs) Secret(namespace string, ref *v1alpha1.SecretReference) *corev1.Secret {
	if ref == nil {
		return nil
	}
	input, stored := all[string(ref.Name)]
	if !stored || input.Missing {
		return nil
	}
	secret := &corev1.Secret{Type: input.Type, Data: maps.Clone(input.Data)}
	secret.Namespace, secret.Name = namespace, string(ref.Name)
	if input.Host != nil {
		secret.Annotations = map[string]string{v1alpha1.CredentialHostAnnotation: *input.Host}
	}
	return secret
}
