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

var errUntrusted = errors.New("the server at --hub-url is not vouched for by the CA that the agent trusts: " +
	"check --hub-url and --ca-pin, and that nothing on the way ends TLS")

func (a *Agent) url(path string) string { return strings.TrimSuffix(a.HubURL, "/") + path }

// client sends nothing, not even a token, to a server that is not the hub.
func (a *Agent) client(id *agentIdentity) *http.Client {
	hub, _ := url.Parse(a.HubURL)
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if id.certificate != nil {
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{id.certificate.Raw}, PrivateKey: id.key}}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
	if a.Pin != "" {
		// The agent has only a hash of the CA, so it verifies the chain itself.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if proxy, _ := transport.Proxy(&http.Request{URL: hub}); proxy != nil && proxy.Scheme == "https" && state.ServerName == proxy.Hostname() && state.ServerName != hub.Hostname() {
				return verify(state.PeerCertificates, "", state.ServerName)
			}
			return verify(state.PeerCertificates, a.Pin, hub.Hostname())
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// verify checks a server's chain against the CA in it that has the pin or, without a pin, against the system's.
func verify(chain []*x509.Certificate, pin, host string) error {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	if pin != "" {
		options.Roots = x509.NewCertPool()
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
		if pki.Pin(certificate.RawSubjectPublicKeyInfo) == pin {
			options.Roots.AddCert(certificate)
		}
	}
	_, err := chain[0].Verify(options)
	return err
}

func explain(err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) {
		return errUntrusted
	}
	return fmt.Errorf("cannot reach the hub: %s", phrase.Cause(err))
}

// hubRefusal is a refusal by the hub.
type hubRefusal struct {
	status int
	words  string
}

func answerOf(response *http.Response) error {
	words, _ := io.ReadAll(io.LimitReader(response.Body, agentapi.MaxMessage))
	return hubRefusal{status: response.StatusCode, words: phrase.Line(string(words))}
}

func (a hubRefusal) Error() string { return fmt.Sprintf("the hub answers %d: %s", a.status, a.words) }

// certify asks the hub for a certificate of an identity's key.
func (a *Agent) certify(ctx context.Context, path string, id *agentIdentity) (*x509.Certificate, error) {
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
		return nil, explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, answerOf(response)
	}
	der, err := io.ReadAll(io.LimitReader(response.Body, agentapi.MaxMessage))
	if err != nil {
		return nil, explain(err)
	}
	return x509.ParseCertificate(der)
}
