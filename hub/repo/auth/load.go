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

const (
	signingKey       = "signing.key"
	signingPublicKey = "signing.pub"
)

// Options say where a Registry finds credentials.
type Options struct {
	Secrets secrets.Store
	// DefaultKnownHosts names a ConfigMap. Its name is empty if the hub has none.
	DefaultKnownHosts client.ObjectKey
	ScratchDir        string
}

// storedCredentials is the stored data that a provider's access is made from.
type storedCredentials struct{ secret, knownHosts, signing secretData }

// parsedCredentials is parsed material. Parsing can be slow, and an app's token has to be kept, so it lasts until the material changes.
type parsedCredentials struct {
	stored storedCredentials
	access git.Access
	// app is nil unless a GitHub App gives the password.
	app *githubApp
}

// load returns previous itself if nothing has changed.
func (o Options) load(ctx context.Context, provider *v1alpha1.GitProvider, url git.URL, previous *parsedCredentials) (*parsedCredentials, error) {
	m, err := o.read(ctx, provider, url)
	if err != nil {
		return nil, err
	}
	if previous != nil && reflect.DeepEqual(previous.stored, m) {
		return previous, nil
	}
	k := &parsedCredentials{stored: m, access: git.Access{URL: url}}
	if url.IsSSH() {
		k.access.Credentials, err = sshCredentials(m.secret, m.knownHosts, o.ScratchDir)
	} else {
		k.access.Credentials, k.app, err = httpCredentials(m.secret, url)
	}
	if err == nil && m.signing.source != "" {
		k.access.Signer, err = parseSigner(m.signing)
	}
	if err != nil {
		return nil, err
	}
	return k, nil
}

func (o Options) read(ctx context.Context, provider *v1alpha1.GitProvider, url git.URL) (m storedCredentials, err error) {
	beside := func(name v1alpha1.ObjectName) client.ObjectKey {
		return client.ObjectKey{Namespace: provider.Namespace, Name: string(name)}
	}
	if ref := provider.Spec.SecretRef; ref != nil {
		m.secret, err = o.readObject(ctx, "Secret", beside(ref.Name), "the credentials for the repository")
		if err != nil {
			return m, err
		}
	}

	switch ref := provider.Spec.KnownHostsRef; {
	case !url.IsSSH():
	case m.secret.get(knownHostsKeys...) != "":
		m.knownHosts = m.secret
	case ref != nil:
		m.knownHosts, err = o.readObject(ctx, ref.Kind, beside(ref.Name), "the key known_hosts")
	case o.DefaultKnownHosts.Name != "":
		m.knownHosts, err = o.readObject(ctx, "ConfigMap", o.DefaultKnownHosts, "the key known_hosts")
	}

	if signing := provider.Spec.Commit.Signing; signing != nil && err == nil {
		name := beside(signing.SecretRef.Name)
		if signing.GenerateWhenMissing {
			data, _, err := o.Secrets.Ensure(ctx, name, func(key string) bool { return key == signingKey }, generateSigningKey)
			m.signing = secretData{source: "Secret " + name.String(), data: data}
			return m, err
		}
		m.signing, err = o.readObject(ctx, "Secret", name, "an SSH key under signing.key, or set generateWhenMissing")
	}
	return m, err
}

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
	} else if err != nil {
		return v, fmt.Errorf("read %s: %s", v.source, phrase.Cause(err))
	}
	return v, nil
}

func parseSigner(secret secretData) (ssh.Signer, error) {
	signer, err := privateKey(secret, []string{signingKey}, []string{"passphrase"})
	if text := secret.get(signingPublicKey); err == nil && text != "" {
		public, _, _, _, parseErr := ssh.ParseAuthorizedKey([]byte(text))
		if parseErr != nil || !bytes.Equal(public.Marshal(), signer.PublicKey().Marshal()) {
			return nil, secret.malformed("has a signing.pub that does not belong to its signing.key: correct it or remove it")
		}
	}
	return signer, err
}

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
