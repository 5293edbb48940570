package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/pki"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/textfile"
)

// secretData is the data of a Secret or a ConfigMap. The zero values stands for one that is not referred to.
type secretData struct {
	// source names the object in messages.
	source string
	data   map[string][]byte
}

// get returns the value of the first of the keys that has one. Files and echo add a line ending, and Windows
// a byte order mark; neither is ever part of a credential.
func (v secretData) get(keys ...string) string {
	for _, key := range keys {
		text := strings.ReplaceAll(string(textfile.Decode(v.data[key])), "\r\n", "\n")
		text = strings.TrimRight(text, "\r\n")
		if text != "" {
			return text
		}
	}
	return ""
}

func (v secretData) malformed(format string, args ...any) error {
	return problem.New(v1alpha1.SecretMalformedReason, "%s %s", v.source, fmt.Sprintf(format, args...))
}

func (v secretData) missing(what string) error {
	return v.malformed("needs %s; its keys are: %s", what, phrase.List(slices.Sorted(maps.Keys(v.data)), ", "))
}

// httpCredentials returns an app too if the Secret describes one. Its token is then the password.
func httpCredentials(secret secretData, url git.URL) (c git.Credentials, app *githubApp, err error) {
	if secret.source == "" {
		return c, nil, nil
	}
	c = git.Credentials{Username: secret.get("username"), Password: secret.get("password"), BearerToken: strings.TrimSpace(secret.get("bearerToken"))}
	config, err := tlsConfig(secret)
	if err != nil {
		return c, nil, err
	}
	if config != nil {
		c.HTTP = git.NewHTTPClient(config)
	}
	app, err = parseGitHubApp(secret, url, git.NewHTTPClient(config))
	if err != nil {
		return c, nil, err
	}

	switch ways := len(slices.DeleteFunc([]bool{c.Password != "", c.BearerToken != "", app != nil}, func(set bool) bool { return !set })); {
	case ways == 0 && (config == nil || c.Username != ""):
		return c, nil, secret.missing("password, bearerToken, a GitHub App or a client certificate for an http(s) URL")
	case ways > 1:
		return c, nil, secret.malformed("has more than one of password, bearerToken and a GitHub App: keep one")
	case strings.ContainsFunc(c.Username+c.Password+c.BearerToken, unicode.IsControl):
		return c, nil, secret.malformed("has a line break or another control character inside a value: put each on one line")
	}
	return c, app, nil
}

// tlsConfig returns nil if the Secret has no certificates. Its CA is trusted beside the system's.
func tlsConfig(secret secretData) (*tls.Config, error) {
	authority, certificate, key := secret.get("ca.crt", "caFile"), secret.get("tls.crt"), secret.get("tls.key")
	if authority+certificate+key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority != "" {
		config.RootCAs = pki.SystemRoots()
		if !pki.AddRoots(config.RootCAs, []byte(authority)) {
			return nil, secret.malformed("has no PEM certificate under ca.crt or caFile")
		}
	}
	if certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, secret.malformed("needs a matching PEM certificate and key under tls.crt and tls.key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func sshCredentials(secret, hosts secretData, scratchDir string) (c git.Credentials, err error) {
	if secret.source == "" {
		return c, problem.New(v1alpha1.SecretNotFoundReason, "an SSH URL needs a key: name a Secret with ssh-privatekey in spec.secretRef")
	}
	c.Username = secret.get("username")
	c.SSHKey, err = privateKey(secret, []string{"ssh-privatekey", "identity", "sshPrivateKey"}, []string{"ssh-password", "password"})
	if err != nil {
		return c, err
	}
	if hosts.source == "" {
		return c, secret.missing("the host's keys under known_hosts, unless spec.knownHostsRef or the hub's --default-known-hosts-configmap gives them")
	}
	c.KnownHosts, err = parseKnownHosts(hosts, scratchDir)
	return c, err
}

func privateKey(secret secretData, keys, passphraseKeys []string) (ssh.Signer, error) {
	text, passphrase := secret.get(keys...), secret.get(passphraseKeys...)
	if text == "" {
		return nil, secret.missing("a private key under " + strings.Join(keys, " or "))
	}
	signer, err := ssh.ParsePrivateKey([]byte(text))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(text), []byte(passphrase))
		if err != nil {
			return nil, secret.malformed("has an encrypted key: put its right passphrase under %s", passphraseKeys[0])
		}
	}
	if err != nil {
		return nil, secret.malformed("has no private key in OpenSSH or PEM format under %s: give the file without .pub", strings.Join(keys, " or "))
	}
	return signer, nil
}
