package sops

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/textfile"
)

const (
	// digestKeyName is the entry of the hub's key Secret that holds the key for digests.
	digestKeyName = "digest.key"
	digestKeySize = 32

	// identitySuffix ends the name of each entry of a Secret that holds age identities. Flux uses the same suffix.
	identitySuffix = ".agekey"

	// freshFor is how long a target's keys are cached. A target that is reconciled often reads its Secret no more often.
	freshFor = 2 * time.Second
	// idleInterval is how often the keys of an idle target are read again, since Secrets are not watched.
	idleInterval = 5 * time.Minute
	// retryInterval takes the place of idleInterval while the keys cannot be read or used.
	retryInterval = 10 * time.Second
	// readTimeout bounds reading one target's keys from the hub's API server.
	readTimeout = 10 * time.Second
)

// Keyring provides the Encrypter of each GitTarget. It reads the targets' age keys, generates them if asked to, and
// keeps the hub's key for digests.
type Keyring struct {
	secrets secrets.Store
	// namespace is the hub's own namespace.
	namespace string
	recorder  events.EventRecorder
	refresh   func(target client.ObjectKey)

	mu sync.Mutex
	// hubKey is nil until DigestKey has read it.
	hubKey  []byte
	targets map[client.ObjectKey]cachedKeys
}

// cachedKeys is the result of the last read of a target's keys.
type cachedKeys struct {
	// version is made of the UID, the generation and the annotations of the target. The annotations are included so
	// that a reconcile request bypasses the cache.
	version   string
	readAt    time.Time
	encrypter Encrypter
	err       error
	// refresh calls Keyring.refresh when the keys are due to be read again.
	refresh *time.Timer
}

// NewKeyring returns a Keyring that keeps the hub's key in a Secret in namespace. The Keyring calls refresh when a
// target's keys are due to be read again; the caller should then reconcile the target, and so call Encrypter.
func NewKeyring(store secrets.Store, namespace string, recorder events.EventRecorder, refresh func(target client.ObjectKey)) *Keyring {
	return &Keyring{secrets: store, namespace: namespace, recorder: recorder, refresh: refresh, targets: map[client.ObjectKey]cachedKeys{}}
}

// Encrypter returns the Encrypter of a target. For a target without encryption, it returns the zero Encrypter.
// If the target's keys cannot be used, it returns the zero Encrypter and an error. Calls for one target must not overlap.
func (k *Keyring) Encrypter(ctx context.Context, target *v1alpha1.GitTarget) (Encrypter, error) {
	name := client.ObjectKeyFromObject(target)
	if e := target.Spec.Encryption; e == nil || (e.Age.Enabled != nil && !*e.Age.Enabled) {
		k.Forget(name)
		return Encrypter{}, nil
	}
	version := fmt.Sprint(target.UID, target.Generation, target.Annotations)
	k.mu.Lock()
	last := k.targets[name]
	k.mu.Unlock()
	if last.version == version && time.Since(last.readAt) < freshFor {
		return last.encrypter, last.err
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	encrypter, err := k.readKeys(ctx, target)
	interval := idleInterval
	if err != nil {
		interval = retryInterval
	}
	// A Problem means that the keys are missing or invalid. After any other error, such as an outage of the hub's API
	// server, the target keeps the keys that it had.
	_, isProblem := errors.AsType[*problem.Problem](err)
	if err != nil && !isProblem && last.version == version && last.err == nil {
		encrypter, err = last.encrypter, nil
	}
	k.Forget(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	refresh := time.AfterFunc(interval, func() { k.refresh(name) })
	k.targets[name] = cachedKeys{version: version, readAt: time.Now(), encrypter: encrypter, err: err, refresh: refresh}
	return encrypter, err
}

// Forget drops a target's cached keys, and stops asking for them to be read again.
func (k *Keyring) Forget(name client.ObjectKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if last, ok := k.targets[name]; ok {
		last.refresh.Stop()
		delete(k.targets, name)
	}
}

// readKeys builds a target's Encrypter from the public keys in its spec and, if the spec says so, in its key Secret.
func (k *Keyring) readKeys(ctx context.Context, target *v1alpha1.GitTarget) (Encrypter, error) {
	spec := target.Spec.Encryption.Age.Recipients
	recipients, err := ParseRecipients(spec.PublicKeys)
	if err != nil {
		return Encrypter{}, problem.New(v1alpha1.InvalidConfigReason, "spec.encryption.age.recipients.publicKeys%v", err)
	}
	if spec.ExtractFromSecret || spec.GenerateWhenMissing {
		extracted, err := k.recipientsFromSecret(ctx, target)
		if err != nil {
			return Encrypter{}, err
		}
		recipients = append(recipients, extracted...)
	}
	if len(recipients) == 0 {
		return Encrypter{}, problem.New(v1alpha1.InvalidConfigReason,
			"nobody could decrypt: set publicKeys, extractFromSecret or generateWhenMissing in spec.encryption.age.recipients")
	}
	return k.encrypterFor(ctx, target, recipients)
}

// Digester returns an Encrypter without recipients, which can only make digests. It is for a target that has no usable age key.
func (k *Keyring) Digester(ctx context.Context, target *v1alpha1.GitTarget) (Encrypter, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return k.encrypterFor(ctx, target, nil)
}

func (k *Keyring) encrypterFor(ctx context.Context, target *v1alpha1.GitTarget, recipients []string) (Encrypter, error) {
	hubKey, err := k.DigestKey(ctx)
	if err != nil {
		return Encrypter{}, err
	}
	return NewEncrypter(recipients, hubKey, target.Namespace+"/"+string(target.Spec.ClusterProviderRef.Name)), nil
}

// recipientsFromSecret returns the public keys of the age identities in a target's key Secret.
func (k *Keyring) recipientsFromSecret(ctx context.Context, target *v1alpha1.GitTarget) ([]string, error) {
	name := client.ObjectKey{Namespace: target.Namespace, Name: string(target.Spec.Encryption.SecretRef.Name)}
	data, err := k.readKeySecret(ctx, target, name)
	if err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(data))
	var recipients []string
	for _, key := range keys {
		if !isIdentity(key) {
			continue
		}
		found, ok := recipientsOf(data[key])
		if !ok {
			return nil, problem.New(v1alpha1.InvalidConfigReason,
				"%s in Secret %s is not a list of X25519 identities: give the file that age-keygen writes", key, name)
		}
		recipients = append(recipients, found...)
	}
	if len(recipients) == 0 {
		return nil, problem.New(v1alpha1.InvalidConfigReason, "Secret %s has no key that ends in %s; its keys are: %s",
			name, identitySuffix, phrase.List(keys, ", "))
	}
	return recipients, nil
}

// recipientsOf returns the public keys for an age key file, and false if the file holds anything but X25519 identities.
// The parser's error is dropped, so that no part of a private key can reach a status.
func recipientsOf(keyFile []byte) (recipients []string, ok bool) {
	identities, err := age.ParseIdentities(bytes.NewReader(textfile.Decode(keyFile)))
	if err != nil {
		return nil, false
	}
	for _, identity := range identities {
		x25519, ok := identity.(*age.X25519Identity)
		if !ok {
			return nil, false
		}
		recipients = append(recipients, x25519.Recipient().String())
	}
	return recipients, true
}

func isIdentity(key string) bool { return strings.HasSuffix(key, identitySuffix) }

// readKeySecret returns the data of a target's key Secret. If the spec asks for it, a missing identity is generated
// first, and an Event tells the user to back it up.
func (k *Keyring) readKeySecret(ctx context.Context, target *v1alpha1.GitTarget, name client.ObjectKey) (map[string][]byte, error) {
	if target.Spec.Encryption.Age.Recipients.GenerateWhenMissing {
		data, generated, err := k.secrets.Ensure(ctx, name, isIdentity, func() (map[string][]byte, error) {
			identity, err := age.GenerateX25519Identity()
			return map[string][]byte{"identity" + identitySuffix: fmt.Appendf(nil, "%s\n", identity)}, err
		})
		if generated {
			k.recorder.Eventf(target, nil, corev1.EventTypeWarning, v1alpha1.KeyGeneratedReason, "GenerateKey",
				"generated an age key in Secret %s: back it up outside this cluster, since the mirrored Secrets cannot be decrypted without it",
				name)
		}
		return data, err
	}
	var secret corev1.Secret
	err := k.secrets.Reader.Get(ctx, name, &secret)
	if apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.MissingSecretReason,
			"Secret %s does not exist: create it with an age identity under a key that ends in %s, or set generateWhenMissing",
			name, identitySuffix)
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %s", name, phrase.Cause(err))
	}
	return secret.Data, nil
}

// DigestKey returns the hub's key for digests of secret content. The key is generated into the hub's key Secret on first use.
func (k *Keyring) DigestKey(ctx context.Context) ([]byte, error) {
	k.mu.Lock()
	key := k.hubKey
	k.mu.Unlock()
	if key != nil {
		return key, nil
	}
	name := client.ObjectKey{Namespace: k.namespace, Name: secrets.HubKeys}
	data, _, err := k.secrets.Ensure(ctx, name, func(key string) bool { return key == digestKeyName }, func() (map[string][]byte, error) {
		key := make([]byte, digestKeySize)
		_, err := rand.Read(key)
		return map[string][]byte{digestKeyName: key}, err
	})
	if err != nil {
		return nil, err
	}
	key = data[digestKeyName]
	if len(key) < digestKeySize {
		return nil, problem.New(v1alpha1.InvalidConfigReason,
			"%s in Secret %s is shorter than %d bytes: have a hub admin remove it, so that it is generated again",
			digestKeyName, name, digestKeySize)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hubKey = key
	return key, nil
}
