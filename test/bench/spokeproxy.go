package main

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"tideway.dev/tideway/test/fleet"
)

// spokeProxy stands between the hub and a spoke, counts what passes, and can stall. A client that uses the URL path /NAME finds
// NAME in place of clusterMark in every list, so that no two clusters have equal objects. NAME must be as long as the mark.
type spokeProxy struct {
	*httptest.Server
	next http.RoundTripper
	// requests counts all requests, and watchBytes the bytes of the answers to watches.
	requests, watchBytes atomic.Int64
	// stall is locked while the spoke seems to hang.
	stall sync.RWMutex
}

func startSpokeProxy(spoke *fleet.Cluster) (*spokeProxy, error) {
	upstream, urlErr := url.Parse(spoke.Config.Host)
	next, err := rest.TransportFor(rest.AnonymousClientConfig(spoke.Config))
	if err := errors.Join(urlErr, err); err != nil {
		return nil, err
	}
	p := &spokeProxy{next: next}
	p.Server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }, Transport: p, ErrorLog: log.New(io.Discard, "", 0),
	})
	p.EnableHTTP2 = true
	p.StartTLS()
	return p, nil
}

// redirect returns a kubeconfig that reaches the spoke through the proxy, as the cluster with this name.
func (p *spokeProxy) redirect(kubeconfig []byte, name string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	cluster := config.Clusters["default"]
	cluster.Server = p.URL + "/" + name
	cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})
	return clientcmd.Write(*config)
}

func (p *spokeProxy) stop() {
	_ = p.Config.Close()
	p.Close()
}

func (p *spokeProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	p.requests.Add(1)
	p.stall.RLock()
	name, path, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	p.stall.RUnlock()
	if name == endlessCluster && path == "api/v1/configmaps" {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: endlessList()}, nil
	}
	request.URL.Path = "/" + path
	request.Header.Set("Accept-Encoding", "identity")
	response, err := p.next.RoundTrip(request)
	switch {
	case err != nil:
	case fleet.IsWatch(request):
		response.Body = countedBody{ReadCloser: response.Body, bytes: &p.watchBytes}
	default:
		response.Body, err = replaceIn(response.Body, clusterMark, name)
	}
	return response, err
}

type countedBody struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (b countedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.bytes.Add(int64(n))
	return n, err
}
