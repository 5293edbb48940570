package fleet

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
)

// NameHosts gives servers on loopback names that are the same in every run. The map leads from a host name to an address.
// It starts a proxy that refuses every other host, and points each program that the test starts from then on at that proxy.
// So the test has to install its programs first, and must not be parallel.
func NameHosts(t *testing.T, addresses map[string]string) {
	t.Helper()
	tunnels := &Proxy{}
	plain := &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, known := addresses[r.URL.Hostname()]
		if !known {
			http.Error(w, "the test has no host of this name", http.StatusBadGateway)
			return
		}
		r = r.Clone(r.Context())
		r.URL.Host = address
		if r.Method == http.MethodConnect {
			tunnels.ServeHTTP(w, r)
		} else {
			plain.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HTTP_PROXY", server.URL)
	t.Setenv("HTTPS_PROXY", server.URL)
	t.Setenv("NO_PROXY", "127.0.0.1")
}
