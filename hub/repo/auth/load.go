package auth

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"reflect"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// These are the keys in the Secret that spec.commit.signing names.
const (
	signingKey       = "signing.key"
	signingPublicKey = "signing.pub"
)

// Options say where credentials are read from.
type Options struct {
	Secrets secrets.Store
	// DefaultKnownHosts names the ConfigMap with the SSH host keys for providers that have none of their own.
	// Its name is empty if the hub has no such ConfigMap.
	DefaultKnownHosts client.ObjectKey
	// ScratchDir is a directory for temporary files.
	ScratchDir string
}

// storedCredentials is the unparsed data of the Secrets and ConfigMaps that a GitProvider refers to.
type storedCredentials struct{ secret, knownHosts, signing secretData }

// parsedCredentials is ready for use with a host. It is reused until the stored data changes, because parsing a key can
// be slow, and because it holds the cached token of a GitHub App.
type parsedCredentials struct {
	stored storedCredentials
	access git.RepoAccess
	// app is nil unless the password is the token of a GitHub App.
	app *githubApp
}

// load reads and parses the credentials of a GitProvider. If the stored data has not changed, it returns previous itself.
func (o Options) load(
	ctx context.Context, provider *v1alpha1.GitProvider, url git.URL, previous *parsedCredentials,
) (*parsedCredentials, error) {
	stored, err := o.read(ctx, provider, url)
	if err != nil {
		return nil, err
	}
	if previous != nil && reflect.DeepEqual(previous.stored, stored) {
		return previous, nil
	}
	return o.parse(stored, url)
}

// parse makes stored credentials ready for use with the repository at url.
func (o Options) parse(stored storedCredentials, url git.URL) (_ *parsedCredentials, err error) {
	parsed := &parsedCredentials{stored: stored, access: git.RepoAccess{URL: url}}
	if url.IsSSH() {
		parsed.access.Credentials, err = sshCredentials(stored.secret, stored.knownHosts, o.ScratchDir)
	} else {
		parsed.access.Credentials, parsed.app, err = httpCredentials(stored.secret, url)
	}
	if err == nil && stored.signing.isSet() {
		parsed.access.Signer, err = parseSigner(stored.signing)
	}
	if err != nil {
		return nil, err
	}
	return parsed, nil
}

// read gets the Secrets and ConfigMaps that a GitProvider refers to.
func (o Options) read(ctx context.Context, provider *v1alpha1.GitProvider, url git.URL) (stored storedCredentials, err error) {
	if ref := provider.Spec.SecretRef; ref != nil {
		stored.secret, err = o.readObject(ctx, "Secret", inNamespaceOf(provider, ref.Name), "the credentials for the repository")
		if err != nil {
			return stored, err
		}
	}
	if url.IsSSH() {
		stored.knownHosts, err = o.readKnownHosts(ctx, provider, stored.secret)
		if err != nil {
			return stored, err
		}
	}
	if provider.Spec.Commit.Signing != nil {
		stored.signing, err = o.readSigningKey(ctx, provider)
	}
	return stored, err
}

// readKnownHosts returns the first source of SSH host keys that is configured: the provider's own Secret,
// spec.knownHostsRef, or the hub's default ConfigMap. It returns the zero secretData if there is none.
func (o Options) readKnownHosts(ctx context.Context, provider *v1alpha1.GitProvider, secret secretData) (secretData, error) {
	ref := provider.Spec.KnownHostsRef
	switch {
	case secret.get(knownHostsKeys...) != "":
		return secret, nil
	case ref != nil:
		return o.readObject(ctx, ref.Kind, inNamespaceOf(provider, ref.Name), "the key known_hosts")
	case o.DefaultKnownHosts.Name != "":
		return o.readObject(ctx, "ConfigMap", o.DefaultKnownHosts, "the key known_hosts")
	default:
		return secretData{}, nil
	}
}

// readSigningKey returns the Secret with the key that signs commits, and first generates that key if the spec asks for it.
func (o Options) readSigningKey(ctx context.Context, provider *v1alpha1.GitProvider) (secretData, error) {
	signing := provider.Spec.Commit.Signing
	name := inNamespaceOf(provider, signing.SecretRef.Name)
	if !signing.GenerateWhenMissing {
		return o.readObject(ctx, "Secret", name, "an SSH key under signing.key, or set generateWhenMissing")
	}
	data, _, err := o.Secrets.Ensure(ctx, name, func(key string) bool { return key == signingKey }, generateSigningKey)
	return secretData{source: "Secret " + name.String(), data: data}, err
}

func inNamespaceOf(provider *v1alpha1.GitProvider, name v1alpha1.ObjectName) client.ObjectKey {
	return client.ObjectKey{Namespace: provider.Namespace, Name: string(name)}
}

// readObject gets a Secret or a ConfigMap. If the object is missing, the error tells the user to create it with content.
func (o Options) readObject(ctx context.Context, kind string, name client.ObjectKey, content string) (secretData, error) {
	v := secretData{source: kind + " " + name.String()}
	var err error
	if kind == "Secret" {
		var secret corev1.Secret
		err = o.Secrets.Reader.Get(ctx, name, &secret)
		v.data = secret.Data
	} else {
		var configMap corev1.ConfigMap
		err = o.Secrets.Reader.Get(ctx, name, &configMap)
		v.data = map[string][]byte{}
		for key, value := range configMap.Data {
			v.data[key] = []byte(value)
		}
	}
	if apierrors.IsNotFound(err) {
		return v, problem.New(v1alpha1.SecretNotFoundReason, "%s does not exist: create it with %s", v.source, content)
	}
	if err != nil {
		return v, fmt.Errorf("read %s: %s", v.source, phrase.Cause(err))
	}
	return v, nil
}

// parseSigner returns the key that signs commits. If the Secret also has a public key, the two must match.
func parseSigner(secret secretData) (ssh.Signer, error) {
	signer, err := privateKey(secret, []string{signingKey}, []string{"passphrase"})
	if err != nil {
		return nil, err
	}
	if text := secret.get(signingPublicKey); text != "" {
		public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil || !bytes.Equal(public.Marshal(), signer.PublicKey().Marshal()) {
			return nil, secret.malformed("has a signing.pub that does not belong to its signing.key: correct it or remove it")
		}
	}
	return signer, nil
}

// generateSigningKey returns the data of a Secret with a new Ed25519 key pair.
func generateSigningKey() (map[string][]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "tideway")
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{signingKey: pem.EncodeToMemory(block), signingPublicKey: ssh.MarshalAuthorizedKey(signer.PublicKey())}, nil
}
