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

// secretData is the data of a Secret or, for known_hosts, of a ConfigMap.
type secretData struct {
	// source is the object's kind and name, for messages.
	source string
	data   map[string][]byte
}

// isSet is false for the zero secretData, which means that the GitProvider refers to no such object.
func (s secretData) isSet() bool { return s.source != "" }

// get returns the first value under any of the keys that is not empty. It removes what editors and echo add to a
// credential: a byte order mark, CRLF line endings, and line breaks at the end.
func (s secretData) get(keys ...string) string {
	for _, key := range keys {
		text := strings.ReplaceAll(string(textfile.Decode(s.data[key])), "\r\n", "\n")
		text = strings.TrimRight(text, "\r\n")
		if text != "" {
			return text
		}
	}
	return ""
}

// malformed returns a SecretMalformed problem whose message starts with the object's kind and name.
func (s secretData) malformed(format string, args ...any) error {
	return problem.New(v1alpha1.SecretMalformedReason, "%s %s", s.source, fmt.Sprintf(format, args...))
}

// missing returns a SecretMalformed problem that says what the object needs. It lists the object's keys, so that a
// misspelt key is easy to see.
func (s secretData) missing(what string) error {
	return s.malformed("needs %s; its keys are: %s", what, phrase.List(slices.Sorted(maps.Keys(s.data)), ", "))
}

// httpCredentials parses the credentials for an HTTP or HTTPS URL. Without a Secret, they are anonymous.
// If the Secret describes a GitHub App, the app is returned too, and its token has to be used as the password.
func httpCredentials(secret secretData, url git.URL) (c git.Credentials, app *githubApp, err error) {
	if !secret.isSet() {
		return c, nil, nil
	}
	c = git.Credentials{
		Username:    secret.get("username"),
		Password:    secret.get("password"),
		BearerToken: strings.TrimSpace(secret.get("bearerToken")),
	}
	config, err := tlsConfig(secret)
	if err != nil {
		return c, nil, err
	}
	if config != nil {
		c.HTTP = git.NewHTTPClient(config)
	}
	app, err = parseGitHubApp(secret, defaultGitHubAPI(url), c.Transport())
	if err != nil {
		return c, nil, err
	}

	methods := 0
	for _, isSet := range []bool{c.Password != "", c.BearerToken != "", app != nil} {
		if isSet {
			methods++
		}
	}
	// A Secret may hold nothing but certificates. A username, however, shows that a password was meant to be there.
	onlyCertificates := config != nil && c.Username == ""
	switch {
	case methods == 0 && !onlyCertificates:
		return c, nil, secret.missing("password, bearerToken, a GitHub App or a client certificate for an http(s) URL")
	case methods > 1:
		return c, nil, secret.malformed("has more than one of password, bearerToken and a GitHub App: keep one")
	case strings.ContainsFunc(c.Username+c.Password+c.BearerToken, unicode.IsControl):
		return c, nil, secret.malformed("has a line break or another control character inside a value: put each on one line")
	}
	return c, app, nil
}

// tlsConfig returns the TLS settings for a Secret's CA and client certificate, or nil if the Secret has neither.
// The Secret's CA is trusted in addition to the system's CAs.
func tlsConfig(secret secretData) (*tls.Config, error) {
	authority := secret.get("ca.crt", "caFile")
	certificate, key := secret.get("tls.crt"), secret.get("tls.key")
	if authority+certificate+key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority != "" {
		config.RootCAs = pki.SystemRoots()
		added := pki.AddRoots(config.RootCAs, []byte(authority))
		if !added {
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

// sshCredentials parses the credentials for an SSH URL. Both a private key and the host's public keys are required.
// The key names are those that Kubernetes' ssh-auth Secrets, Flux and Argo CD use.
func sshCredentials(secret, hosts secretData, scratchDir string) (c git.Credentials, err error) {
	if !secret.isSet() {
		return c, problem.New(v1alpha1.SecretNotFoundReason, "an SSH URL needs a key: name a Secret with ssh-privatekey in spec.secretRef")
	}
	c.Username = secret.get("username")
	c.SSHKey, err = privateKey(secret, []string{"ssh-privatekey", "identity", "sshPrivateKey"}, []string{"ssh-password", "password"})
	if err != nil {
		return c, err
	}
	if !hosts.isSet() {
		return c, secret.missing("the host's keys under known_hosts, " +
			"unless spec.knownHostsRef or the hub's --default-known-hosts-configmap gives them")
	}
	c.KnownHosts, err = parseKnownHosts(hosts, scratchDir)
	return c, err
}

// privateKey parses the SSH private key under one of keys. An encrypted key needs its passphrase under one of passphraseKeys.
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
		return nil, secret.malformed("has no private key in OpenSSH or PEM format under %s: give the file without .pub",
			strings.Join(keys, " or "))
	}
	return signer, nil
}
