package main

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"tideway.dev/tideway/test/fleet"
)

// aliasNamespace is the namespace that every cluster behind a namespaceProxy appears to have. It has the same length as the
// result of namespaceName, so that either name can replace the other in a protobuf message.
const aliasNamespace = "bench-this"

// namespaceProxy makes one API server look like many clusters, which can all hold objects with the same names. To a client that uses the
// URL path /NAME, the real namespace NAME appears as aliasNamespace.
type namespaceProxy struct {
	*httptest.Server
	spoke *fleet.Cluster
}

func startNamespaceProxy(spoke *fleet.Cluster) (*namespaceProxy, error) {
	upstream, urlErr := url.Parse(spoke.Config.Host)
	next, err := rest.TransportFor(rest.AnonymousClientConfig(spoke.Config))
	if err := errors.Join(urlErr, err); err != nil {
		return nil, err
	}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }, Transport: namespaceRewriter{next}})
	server.EnableHTTP2 = true
	server.StartTLS()
	return &namespaceProxy{Server: server, spoke: spoke}, nil
}

func (s *namespaceProxy) kubeconfig(slice int) ([]byte, error) {
	config := s.spoke.Kubeconfig()
	cluster := config.Clusters["default"]
	cluster.Server = s.URL + "/" + namespaceName(slice)
	cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	return clientcmd.Write(*config)
}

// namespaceRewriter replaces aliasNamespace with the real namespace in a request, and does the reverse in the response. It reads whole
// bodies, so it cannot serve a watch.
type namespaceRewriter struct{ next http.RoundTripper }

func (r namespaceRewriter) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	name, path, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	request.URL.Path = "/" + strings.ReplaceAll(path, aliasNamespace, name)
	request.Header.Set("Accept-Encoding", "identity")
	if user := request.Header.Get(transport.ImpersonateUserHeader); user != "" {
		request.Header.Set(transport.ImpersonateUserHeader, strings.ReplaceAll(user, aliasNamespace, name))
	}
	if request.Body != nil {
		request.Body, err = replaceIn(request.Body, aliasNamespace, name)
		if err != nil {
			return nil, err
		}
	}
	response, err := r.next.RoundTrip(request)
	if err == nil {
		response.Body, err = replaceIn(response.Body, name, aliasNamespace)
	}
	return response, err
}

func replaceIn(body io.ReadCloser, from, to string) (io.ReadCloser, error) {
	defer body.Close()
	data, err := io.ReadAll(body)
	return io.NopCloser(bytes.NewReader(bytes.ReplaceAll(data, []byte(from), []byte(to)))), err
}
