package blueprint

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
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
	"tideway.dev/tideway/spoke/apply"
)

const (
	// sourceAnnotation on a Secret names the source that it is for.
	sourceAnnotation = "tideway.dev/for-source"
	// rolling stands in the marker while a Secret's users may have either of two contents.
	rolling   = "rolling"
	dockerHub = "https://index.docker.io/v1/"
)

// secretCopy is one Secret in one namespace of the spoke.
type secretCopy struct {
	ref  apply.Ref
	want *corev1.Secret
	// obstacle says why it cannot be placed now. If there is none, it has a claim once the cluster has been surveyed.
	obstacle error
	claim    apply.Claim
	// written is true once the spoke has it, even if its users could not be rolled.
	written bool
}

// readSecrets fails only if the hub does not answer: one Secret that is missing holds up no other.
func (v *visit) readSecrets(ctx context.Context, hub client.Reader) error {
	add := func(original v1alpha1.ObjectName, name, source string, namespaces []v1alpha1.NamespaceName) error {
		want, obstacle := v.readSecret(ctx, hub, client.ObjectKey{Namespace: v.owner.Namespace, Name: string(original)})
		if passes(obstacle) {
			return obstacle
		} else if obstacle == nil && source != "" {
			want.Annotations = map[string]string{sourceAnnotation: source}
		}
		if len(namespaces) == 0 {
			namespaces = []v1alpha1.NamespaceName{v1alpha1.NamespaceName(v.namespace)}
		}
		for _, namespace := range namespaces {
			v.copies = append(v.copies, &secretCopy{ref: refTo(secretKind, string(namespace), name), want: want, obstacle: obstacle})
		}
		return nil
	}
	for _, source := range v.spec.Sources {
		if source.SecretRef != nil {
			if err := add(source.SecretRef.Name, credentialsName(source), source.Name, nil); err != nil {
				return err
			}
		}
	}
	for _, s := range v.spec.Secrets {
		if err := add(cmp.Or(s.SecretRef, &v1alpha1.SecretReference{Name: v1alpha1.ObjectName(s.Name)}).Name, s.Name, "", s.Namespaces); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) readSecret(ctx context.Context, hub client.Reader, name client.ObjectKey) (*corev1.Secret, error) {
	var original corev1.Secret
	switch err := hub.Get(ctx, name, &original); {
	case apierrors.IsNotFound(err):
		return nil, problem.New(v1alpha1.SecretNotFoundReason, "Secret %s does not exist on the hub: create it", name)
	case passes(err):
		return nil, fmt.Errorf("read Secret %s: %w", name, err)
	case err != nil:
		return nil, problem.New(v1alpha1.SecretNotFoundReason, "cannot read Secret %s on the hub: %s", name, phrase.Cause(err))
	}
	want, err := contentOf(&original)
	if err != nil {
		return nil, problem.New(v1alpha1.SecretMalformedReason, "Secret %s %v", name, err)
	}
	v.hidden = slices.Concat(v.hidden, valuesOf(&original), valuesOf(want))
	// Flux then builds again the layers that take variables from it.
	want.Labels = map[string]string{meta.LabelKeyWatch: meta.LabelValueWatchEnabled}
	return want, nil
}

// contentOf returns the type and the data of a copy. The keys of a registry make it a pull Secret.
func contentOf(original *corev1.Secret) (*corev1.Secret, error) {
	want := &corev1.Secret{Type: cmp.Or(original.Type, corev1.SecretTypeOpaque), Data: maps.Clone(original.Data)}
	user, hasUser := want.Data["docker-username"]
	password, hasPassword := want.Data["docker-password"]
	switch config, hasConfig := want.Data[corev1.DockerConfigJsonKey]; {
	case hasConfig && !json.Valid(config):
		return nil, fmt.Errorf("has a %s that is not JSON: correct it", corev1.DockerConfigJsonKey)
	case hasConfig:
	case hasUser != hasPassword:
		return nil, errors.New("has only one of docker-username and docker-password: add the other")
	case hasUser:
		login := map[string]string{"username": string(user), "password": string(password), "auth": base64.StdEncoding.EncodeToString(slices.Concat(user, []byte(":"), password))}
		want.Data[corev1.DockerConfigJsonKey], _ = json.Marshal(map[string]map[string]map[string]string{"auths": {cmp.Or(string(want.Data["docker-server"]), dockerHub): login}})
		maps.DeleteFunc(want.Data, func(key string, _ []byte) bool {
			return key == "docker-username" || key == "docker-password" || key == "docker-server"
		})
	default:
		return want, nil
	}
	want.Type = corev1.SecretTypeDockerConfigJson
	return want, nil
}

// claimSecrets takes a refusal to read one for that one's obstacle, since a layer may yet bring the right.
func (v *visit) claimSecrets(ctx context.Context) error {
	for _, c := range v.copies {
		if c.obstacle != nil {
			// The copy is still in use, also without its original.
			live, _ := v.ledger.Get(ctx, c.ref)
			v.hide(live)
			continue
		}
		c.claim, c.obstacle = v.claim(ctx, v.object(secretKind, c.ref.Namespace, c.ref.Name, c.want))
		if c.obstacle != nil && !apierrors.IsForbidden(c.obstacle) {
			return c.obstacle
		}
		v.hide(c.claim.Live())
	}
	return nil
}

// placeSecrets places all that it can. It returns the first failure, or else the first wait.
func (v *visit) placeSecrets(ctx context.Context) (failure error) {
	// Digests of another key say nothing.
	if key := v.keyed(&corev1.Secret{}); v.marker.Key != key || v.marker.Secrets == nil {
		maps.DeleteFunc(v.marker.Secrets, func(_, sum string) bool { return sum != rolling })
		v.marker.Key, v.marker.Secrets = key, maps.Collect(maps.All(v.marker.Secrets))
	}
	var wait error
	for _, c := range v.copies {
		if c.obstacle == nil {
			c.obstacle = v.place(ctx, c)
		}
		if apierrors.IsNotFound(c.obstacle) {
			wait = cmp.Or(wait, waitFor("namespace %s, to place Secret %s there", c.ref.Namespace, c.ref.Name))
		} else {
			failure = cmp.Or(failure, c.obstacle)
		}
	}
	return cmp.Or(v.record(ctx), failure, wait)
}

// place writes a Secret, and rolls its users if they have last been rolled for another content.
func (v *visit) place(ctx context.Context, c *secretCopy) (err error) {
	name, sum, live := c.ref.String(), v.keyed(c.want), c.want
	if c.claim.Live() != nil {
		live, err = decode[corev1.Secret](c.claim.Live())
		if err != nil {
			return err
		}
	}
	changed := cmp.Or(v.marker.Secrets[name], v.keyed(live)) != sum
	if changed {
		v.marker.Secrets[name] = rolling
		v.remember(live, c.want)
		if err := v.record(ctx); err != nil {
			return err
		}
	}
	if err := v.withdrawCredentials(ctx, c); err != nil {
		return err
	}
	if v.hasToReplace(c) {
		err = v.ledger.Replace(ctx, c.claim)
	} else {
		err = v.ledger.Apply(ctx, c.claim)
	}
	c.written = err == nil
	if c.written && changed {
		err = v.roll(ctx, c.ref.ID, sum)
	}
	if err == nil {
		v.marker.Secrets[name] = sum
	}
	return err
}

func (v *visit) hasToReplace(c *secretCopy) bool {
	if c.claim.Live() == nil {
		return false
	}
	live, err := decode[corev1.Secret](c.claim.Live())
	return err == nil && (live.Type != c.want.Type || live.Immutable != nil && *live.Immutable && v.keyed(live) != v.keyed(c.want))
}

// keyed is a digest of a Secret's data, from which a weak password cannot be guessed.
func (v *visit) keyed(secret *corev1.Secret) string {
	hash := hmac.New(sha256.New, v.key)
	fmt.Fprintln(hash, "blueprint", v.owner)
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		fmt.Fprintf(hash, "%s %x\n", key, secret.Data[key])
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
