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
	digestKeyName = "digest.key"
	digestKeySize = 32

	identitySuffix = ".agekey"

	// A key Secret is read again when its target is busy, but not more often than freshFor;
	// and when it is idle, after one of the two intervals.
	freshFor      = 2 * time.Second
	idleInterval  = 5 * time.Minute
	retryInterval = 10 * time.Second
	readTimeout   = 10 * time.Second
)

// Keyring finds the Sealer of each target.
type Keyring struct {
	secrets   secrets.Store
	namespace string
	recorder  events.EventRecorder
	refresh   func(target client.ObjectKey)

	mu      sync.Mutex
	hubKey  []byte
	targets map[client.ObjectKey]cachedKeys
}

// cachedKeys is the result of reading a target's keys.
type cachedKeys struct {
	// version is the UID, the generation and the request that it answers.
	version   string
	readAt    time.Time
	encrypter Sealer
	err       error
	refresh   *time.Timer
}

// NewKeyring returns a Keyring whose own Secret is in namespace. It calls due when a target's keys should be asked for again.
func NewKeyring(store secrets.Store, namespace string, recorder events.EventRecorder, due func(target client.ObjectKey)) *Keyring {
	return &Keyring{secrets: store, namespace: namespace, recorder: recorder, refresh: due, targets: map[client.ObjectKey]cachedKeys{}}
}

// Sealer returns the zero Sealer for a target that does not encrypt, and for one whose keys cannot be used,
// with the reason. Calls for one target must not overlap.
func (k *Keyring) Sealer(ctx context.Context, target *v1alpha1.GitTarget) (Sealer, error) {
	name := client.ObjectKeyFromObject(target)
	if e := target.Spec.Encryption; e == nil || e.Age.Enabled != nil && !*e.Age.Enabled {
		k.Forget(name)
		return Sealer{}, nil
	}
	spec := fmt.Sprint(target.UID, target.Generation, target.Annotations)
	k.mu.Lock()
	last := k.targets[name]
	k.mu.Unlock()
	if last.version == spec && time.Since(last.readAt) < freshFor {
		return last.encrypter, last.err
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	now, interval := cachedKeys{version: spec}, idleInterval
	now.encrypter, now.err = k.readKeys(ctx, target)
	if now.err != nil {
		interval = retryInterval
	}
	// An outage of the hub's own API server takes no key away.
	if _, definite := errors.AsType[*problem.Problem](now.err); now.err != nil && !definite && last.version == spec && last.err == nil {
		now.encrypter, now.err = last.encrypter, nil
	}
	k.Forget(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	now.readAt, now.refresh = time.Now(), time.AfterFunc(interval, func() { k.refresh(name) })
	k.targets[name] = now
	return now.encrypter, now.err
}

// Forget ends the reading of a target's keys.
func (k *Keyring) Forget(name client.ObjectKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if last, ok := k.targets[name]; ok {
		last.refresh.Stop()
		delete(k.targets, name)
	}
}

func (k *Keyring) readKeys(ctx context.Context, target *v1alpha1.GitTarget) (Sealer, error) {
	spec := target.Spec.Encryption.Age.Recipients
	recipients, err := ParseRecipients(spec.PublicKeys)
	if err != nil {
		return Sealer{}, problem.New(v1alpha1.InvalidConfigReason, "spec.encryption.age.recipients.publicKeys%v", err)
	}
	if spec.ExtractFromSecret || spec.GenerateWhenMissing {
		extracted, err := k.recipientsFromSecret(ctx, target)
		if err != nil {
			return Sealer{}, err
		}
		recipients = append(recipients, extracted...)
	}
	if len(recipients) == 0 {
		return Sealer{}, problem.New(v1alpha1.InvalidConfigReason,
			"nobody could decrypt: set publicKeys, extractFromSecret or generateWhenMissing in spec.encryption.age.recipients")
	}
	hubKey, err := k.DigestKey(ctx)
	if err != nil {
		return Sealer{}, err
	}
	return New(recipients, hubKey, target.Namespace+"/"+string(target.Spec.ClusterProviderRef.Name)), nil
}

func (k *Keyring) recipientsFromSecret(ctx context.Context, target *v1alpha1.GitTarget) ([]string, error) {
	name := client.ObjectKey{Namespace: target.Namespace, Name: string(target.Spec.Encryption.SecretRef.Name)}
	data, err := k.readKeySecret(ctx, target, name)
	if err != nil {
		return nil, err
	}
	var recipients []string
	for _, key := range slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool { return !isIdentity(key) }) {
		identities, err := age.ParseIdentities(bytes.NewReader(textfile.Decode(data[key])))
		for _, identity := range identities {
			if x25519, ok := identity.(*age.X25519Identity); ok {
				recipients = append(recipients, x25519.Recipient().String())
			} else {
				err = errors.ErrUnsupported
			}
		}
		if err != nil {
			return nil, problem.New(v1alpha1.InvalidConfigReason,
				"%s in Secret %s is not a list of X25519 identities: give the file that age-keygen writes", key, name)
		}
	}
	if len(recipients) == 0 {
		return nil, problem.New(v1alpha1.InvalidConfigReason, "Secret %s has no key that ends in %s; its keys are: %s",
			name, identitySuffix, phrase.List(slices.Sorted(maps.Keys(data)), ", "))
	}
	return recipients, nil
}

func isIdentity(key string) bool { return strings.HasSuffix(key, identitySuffix) }

func (k *Keyring) readKeySecret(ctx context.Context, target *v1alpha1.GitTarget, name client.ObjectKey) (map[string][]byte, error) {
	if target.Spec.Encryption.Age.Recipients.GenerateWhenMissing {
		data, generated, err := k.secrets.Ensure(ctx, name, isIdentity, func() (map[string][]byte, error) {
			identity, err := age.GenerateX25519Identity()
			return map[string][]byte{"identity" + identitySuffix: fmt.Appendf(nil, "%s\n", identity)}, err
		})
		if generated {
			k.recorder.Eventf(target, nil, corev1.EventTypeWarning, v1alpha1.KeyGeneratedReason, "GenerateKey",
				"generated an age key in Secret %s: back it up outside this cluster, since the mirrored Secrets cannot be decrypted without it", name)
		}
		return data, err
	}
	var secret corev1.Secret
	if err := k.secrets.Reader.Get(ctx, name, &secret); apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.MissingSecretReason,
			"Secret %s does not exist: create it with an age identity under a key that ends in %s, or set generateWhenMissing", name, identitySuffix)
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %s", name, phrase.Cause(err))
	}
	return secret.Data, nil
}

// DigestKey returns the hub's key for digests of secret content, which it creates on first use.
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
			"%s in Secret %s is shorter than %d bytes: have a hub admin remove it, so that it is generated again", digestKeyName, name, digestKeySize)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hubKey = key
	return key, nil
}
