package blueprint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

const (
	// sourceAnnotation on a Secret names the source whose credentials, certificates or keys the Secret holds.
	sourceAnnotation = "tideway.dev/for-source"
	// restartPending takes the place of a Secret's digest in the marker while its workloads may have the old or the new content.
	// It equals no digest, so the restart is repeated until it succeeds, even if the original is changed back meanwhile.
	restartPending = "rolling"
)

// These keys of a Secret on the hub are turned into a .dockerconfigjson.
const (
	registryUserKey     = "docker-username"
	registryPasswordKey = "docker-password" //nolint:gosec,nolintlint // This is the name of a key.
	registryServerKey   = "docker-server"
	defaultRegistry     = "https://index.docker.io/v1/"
)

// secretCopy is a copy of a hub Secret that the Blueprint wants in one namespace of the spoke.
type secretCopy struct {
	ref apply.Ref
	// want is nil if the original is missing or malformed, and so is original.
	want, original *corev1.Secret
	// sentBy is the source that signs in to its host with the Secret, or nil.
	sentBy *v1alpha1.BlueprintSource
	// blocker says why the copy cannot be placed in this reconcile, or is nil.
	blocker error
	// claim is set by objectClaimer, and is usable only while blocker is nil.
	claim apply.Claim
	// written is true once this reconcile has made sure that the spoke has the wanted content, even if restarting the workloads failed.
	written bool
}

// readSecrets reads the originals on the hub, and returns the copies to place and the values that no message may show.
// It fails only on a transient error. A missing or malformed original blocks its own copies, and holds up no other Secret.
func readSecrets(ctx context.Context, hub client.Reader, desired *DesiredPlatform) ([]*secretCopy, redact.Secrets, error) {
	var (
		copies []*secretCopy
		hidden redact.Secrets
	)
	for _, secret := range declaredSecrets(desired.spec) {
		original, want, err := readSecret(ctx, hub, client.ObjectKey{Namespace: desired.owner.Namespace, Name: secret.original})
		if isTransient(err) {
			return nil, nil, err
		}
		if err == nil {
			hidden = slices.Concat(hidden, secretValues(original), secretValues(want))
		}
		if err == nil && secret.source != "" {
			want.Annotations = map[string]string{sourceAnnotation: secret.source}
		}
		namespaces := secret.namespaces
		if len(namespaces) == 0 {
			namespaces = []v1alpha1.NamespaceName{v1alpha1.NamespaceName(desired.namespace)}
		}
		for _, namespace := range namespaces {
			ref := refTo(secretKind, string(namespace), secret.name)
			copies = append(copies, &secretCopy{ref: ref, want: want, original: original, sentBy: secret.sentBy, blocker: err})
		}
	}
	return copies, hidden, nil
}

// readSecret reads one original. It also returns what the copies should hold.
func readSecret(ctx context.Context, hub client.Reader, name client.ObjectKey) (original, want *corev1.Secret, _ error) {
	original = &corev1.Secret{}
	err := hub.Get(ctx, name, original)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil, problem.New(v1alpha1.SecretNotFoundReason, "Secret %s does not exist on the hub: create it", name)
	case isTransient(err):
		return nil, nil, fmt.Errorf("read Secret %s: %w", name, err)
	case err != nil:
		return nil, nil, problem.New(v1alpha1.SecretNotFoundReason, "cannot read Secret %s on the hub: %s", name, phrase.Cause(err))
	}
	want, err = copyContent(original)
	if err != nil {
		return nil, nil, problem.New(v1alpha1.SecretMalformedReason, "Secret %s %v", name, err)
	}
	// With this label, Flux rebuilds the layers that take variables from the Secret whenever the Secret changes.
	want.Labels = map[string]string{meta.LabelKeyWatch: meta.LabelValueWatchEnabled}
	original.Name = name.Name
	return original, want, nil
}

// copyContent returns the type and the data for the copies of a Secret. An original with a .dockerconfigjson, or with a
// registry's user name and password, becomes an image pull Secret. An error reads as the rest of a sentence about the Secret.
func copyContent(original *corev1.Secret) (*corev1.Secret, error) {
	want := &corev1.Secret{Type: cmp.Or(original.Type, corev1.SecretTypeOpaque), Data: maps.Clone(original.Data)}
	if config, hasConfig := want.Data[corev1.DockerConfigJsonKey]; hasConfig {
		if !json.Valid(config) {
			return nil, fmt.Errorf("has a %s that is not JSON: correct it", corev1.DockerConfigJsonKey)
		}
		want.Type = corev1.SecretTypeDockerConfigJson
		return want, nil
	}

	user, hasUser := want.Data[registryUserKey]
	password, hasPassword := want.Data[registryPasswordKey]
	if hasUser != hasPassword {
		return nil, errors.New("has only one of docker-username and docker-password: add the other")
	}
	if !hasUser {
		return want, nil
	}
	server := cmp.Or(string(want.Data[registryServerKey]), defaultRegistry)
	login := map[string]string{
		"username": string(user),
		"password": string(password),
		"auth":     base64.StdEncoding.EncodeToString(slices.Concat(user, []byte(":"), password)),
	}
	// Maps of strings always marshal.
	want.Data[corev1.DockerConfigJsonKey], _ = json.Marshal(map[string]map[string]map[string]string{"auths": {server: login}})
	delete(want.Data, registryUserKey)
	delete(want.Data, registryPasswordKey)
	delete(want.Data, registryServerKey)
	want.Type = corev1.SecretTypeDockerConfigJson
	return want, nil
}

// mustBeReplaced reports whether the claimed copy has to be deleted and created again.
func (c *secretCopy) mustBeReplaced() bool {
	if c.claim.Live() == nil {
		return false
	}
	live, err := decode[corev1.Secret](c.claim.Live())
	return err == nil && !canUpdateSecret(live, c.want)
}

// canUpdateSecret reports whether the API server would accept the change: it refuses a new type, and new data in an immutable Secret.
func canUpdateSecret(live, want *corev1.Secret) bool {
	if live.Type != want.Type {
		return false
	}
	immutable := live.Immutable != nil && *live.Immutable
	return !immutable || maps.EqualFunc(live.Data, want.Data, bytes.Equal)
}

// secretPlacer writes the copies of the Secrets to the spoke, and restarts the workloads that use a Secret whose data has changed.
type secretPlacer struct {
	cluster  *apply.InventoryClient
	marker   *markerStore
	digester secretDigester
	sources  sourceApplier
}

// placeAll places every copy that it can, and then saves the marker. It returns the first failure. If there is none, it
// waits for the first namespace that is missing.
func (p secretPlacer) placeAll(ctx context.Context, claimed claimedObjects) (stepResult, error) {
	p.marker.state.useKey(p.digester.keyID())
	p.marker.state.Bindings = claimed.bindings
	if err := p.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	var (
		firstWait stepResult
		firstErr  error
	)
	for _, secret := range claimed.secrets {
		if secret.blocker == nil {
			secret.blocker = p.place(ctx, secret, claimed)
		}
		if apierrors.IsNotFound(secret.blocker) {
			firstWait = cmp.Or(firstWait, waitingFor("namespace %s, to place Secret %s there", secret.ref.Namespace, secret.ref.Name))
		} else {
			firstErr = cmp.Or(firstErr, secret.blocker)
		}
	}
	if err := p.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	if firstErr != nil {
		return stepResult{}, firstErr
	}
	return firstWait, nil
}

// useKey prepares m.Secrets for digests that are made with the given key. The digests of another key are dropped, because they
// would make every Secret look changed. A pending restart stays pending.
func (m *platformMarker) useKey(keyID string) {
	if m.Key != keyID {
		maps.DeleteFunc(m.Secrets, func(_, recorded string) bool { return recorded != restartPending })
		m.Key = keyID
	}
	if m.Secrets == nil {
		m.Secrets = map[string]string{}
	}
}

// place writes one copy, and restarts its workloads if they may be using other content.
func (p secretPlacer) place(ctx context.Context, secret *secretCopy, claimed claimedObjects) error {
	marker, name := p.marker.state, secret.ref.String()
	// A copy that does not exist yet has no earlier content.
	current := secret.want
	if secret.claim.Live() != nil {
		live, err := decode[corev1.Secret](secret.claim.Live())
		if err != nil {
			return err
		}
		current = live
	}
	wantDigest := p.digester.ofData(secret.want)
	restart := needsRestart(marker.Secrets[name], p.digester.ofData(current), wantDigest)
	if restart {
		// Once the Secret is written, only the marker can tell a later reconcile that a restart is owed.
		marker.Secrets[name] = restartPending
		marker.Former = addFormerValues(marker.Former, current, secret.want, p.digester)
		if err := p.marker.save(ctx); err != nil {
			return err
		}
	}
	if marker.Target != nil && secret.claim.NeedsApply() {
		if err := p.sources.withdrawCredentials(ctx, secret.ref, claimed); err != nil {
			return err
		}
	}
	if err := p.write(ctx, secret); err != nil {
		return err
	}
	secret.written = true
	if restart {
		for _, reader := range p.sources.desired.readersOf(secret.ref) {
			setEntry(&marker.Rereads, reader.String(), wantDigest)
		}
		if err := restartWorkloads(ctx, p.cluster, secret.ref.ResourceID, wantDigest); err != nil {
			return err
		}
	}
	marker.Secrets[name] = wantDigest
	return nil
}

func (p secretPlacer) write(ctx context.Context, secret *secretCopy) error {
	if secret.mustBeReplaced() {
		return p.cluster.Replace(ctx, secret.claim)
	}
	return p.cluster.Apply(ctx, secret.claim)
}

// needsRestart reports whether the workloads of a Secret may be using other content than the wanted one. The arguments are
// digests. The marker's record tells what the workloads use. Without a record, they are taken to use the copy that is on the spoke.
func needsRestart(recorded, current, wanted string) bool {
	return cmp.Or(recorded, current) != wanted
}
