package agent

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/pki"
)

const requestTimeout = 30 * time.Second

var errUntrusted = errors.New("the certificate of the server at --hub-url is for another host, or is not signed by a CA that the agent " +
	"trusts: check --hub-url and --ca-pin, and that no proxy or load balancer in between terminates TLS")

func (a *Relay) url(path string) string { return strings.TrimSuffix(a.HubURL, "/") + path }

// client returns an HTTP client for the hub, which presents the identity's certificate if there is one. The client
// verifies the hub before it sends a request, and follows no redirect, so that the invite's token can reach no other
// server.
func (a *Relay) client(id *agentIdentity) *http.Client {
	hub, _ := url.Parse(a.HubURL)
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if id.certificate != nil {
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{id.certificate.Raw}, PrivateKey: id.key}}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
	if a.Pin != "" {
		// crypto/tls needs the CA's certificate, and the agent has only a hash of the CA's key. So the agent turns off the
		// standard verification, and verifies the chain itself.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			// The transport uses this config for its connection to an HTTPS proxy too, and the pin is only for the hub.
			proxy, _ := transport.Proxy(&http.Request{URL: hub})
			isProxy := proxy != nil && proxy.Scheme == "https" && state.ServerName == proxy.Hostname()
			if isProxy && state.ServerName != hub.Hostname() {
				return verifyChain(state.PeerCertificates, "", state.ServerName)
			}
			return verifyChain(state.PeerCertificates, a.Pin, hub.Hostname())
		}
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: noRedirects}
}

// verifyChain checks that the certificates which a server has sent are valid for host. With a pin, the only trusted CA is
// the certificate in the chain whose key has that pin. Without a pin, the system's CAs are trusted.
func verifyChain(chain []*x509.Certificate, pin, host string) error {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	if pin != "" {
		options.Roots = x509.NewCertPool()
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
		if pki.Fingerprint(certificate.RawSubjectPublicKeyInfo) == pin {
			options.Roots.AddCert(certificate)
		}
	}
	_, err := chain[0].Verify(options)
	return err
}

// connectionError turns a failure to talk to the hub into a message for the agent's log.
func connectionError(err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) {
		return errUntrusted
	}
	return fmt.Errorf("cannot reach the hub: %s", phrase.Cause(err))
}

// hubRefusal is an HTTP response in which the hub, or a proxy before it, has refused a request.
type hubRefusal struct {
	status  int
	message string
}

func readRefusal(response *http.Response) error {
	message, _ := io.ReadAll(io.LimitReader(response.Body, agentapi.MaxMessage))
	return hubRefusal{status: response.StatusCode, message: phrase.Line(string(message))}
}

func (r hubRefusal) Error() string { return fmt.Sprintf("the hub answers %d: %s", r.status, r.message) }

// isFinal reports whether a failure to enrol would only repeat: the server is not the hub, or the hub rejects the invite.
func isFinal(err error) bool {
	if refusal, ok := errors.AsType[hubRefusal](err); ok {
		return refusal.status < http.StatusInternalServerError && refusal.status != http.StatusTooManyRequests
	}
	return errors.Is(err, errUntrusted)
}

// requestCertificate asks the hub to issue a certificate for the identity's key. The agent authenticates with the
// identity's current certificate or, if there is none, with the invite's token.
func (a *Relay) requestCertificate(ctx context.Context, path string, id *agentIdentity) (*x509.Certificate, error) {
	body, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, id.key)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url(path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if id.certificate == nil {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	response, err := a.client(id).Do(request)
	if err != nil {
		return nil, connectionError(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, readRefusal(response)
	}
	der, err := io.ReadAll(io.LimitReader(response.Body, agentapi.MaxMessage))
	if err != nil {
		return nil, connectionError(err)
	}
	return x509.ParseCertificate(der)
}
