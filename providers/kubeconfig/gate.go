// Package kubeconfig turns a stored kubeconfig into a rest.Config, if the kubeconfig is safe to use on the hub.
//
// A kubeconfig can run programs, read files and redirect traffic, all with the hub's permissions. Gate refuses a
// kubeconfig that would do so. It does not just remove the unsafe fields, because the connection would then fail later for
// a reason that nobody could see.
//
// Messages name the entries and fields of a kubeconfig, but never quote a field's value, which may be a credential.
package kubeconfig

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // registers OIDC, the only auth provider that client-go still has
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// Gate checks kubeconfigs. The zero Gate refuses everything that is unsafe, and each field allows one unsafe feature.
// References to files are never allowed.
type Gate struct {
	// AllowExec allows exec and auth-provider plugins.
	AllowExec bool
	// AllowInsecureTLS allows insecure-skip-tls-verify and plain HTTP.
	AllowInsecureTLS bool
	// AllowProxy allows proxy-url.
	AllowProxy bool
}

// Open returns the config for the current context of the kubeconfig in data, or a *problem.Problem that says why the
// kubeconfig is refused. It checks every cluster and user, whether or not the context uses them. It reads no file, runs no
// program and makes no network call.
func (g Gate) Open(data []byte) (*rest.Config, error) {
	config, err := parse(data)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(config.Clusters)) {
		if err := g.checkCluster(name, config.Clusters[name]); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.AuthInfos)) {
		if err := g.checkUser(name, config.AuthInfos[name]); err != nil {
			return nil, err
		}
	}
	cluster, user, err := currentContext(config)
	if err != nil {
		return nil, err
	}
	return restConfig(cluster, user)
}

func (g Gate) checkCluster(name string, cluster *clientcmdapi.Cluster) error {
	switch {
	case cluster.CertificateAuthority != "":
		return fileReference("cluster", name, "certificate-authority", flattenAdvice)
	case cluster.InsecureSkipTLSVerify && !g.AllowInsecureTLS:
		return problem.New(v1alpha1.KubeConfigInsecureTLSNotAllowedReason,
			"cluster %q sets insecure-skip-tls-verify: give certificate-authority-data instead, "+
				"or start the hub with --insecure-kubeconfig-tls", name)
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(cluster.Server)), "http://") && !g.AllowInsecureTLS:
		return problem.New(v1alpha1.KubeConfigInsecureTLSNotAllowedReason,
			"cluster %q is reached over plain http: use https, or start the hub with --insecure-kubeconfig-tls", name)
	case cluster.ProxyURL != "" && !g.AllowProxy:
		return problem.New(v1alpha1.KubeConfigProxyNotAllowedReason,
			"cluster %q sets proxy-url: remove it, or start the hub with --insecure-kubeconfig-proxy", name)
	}
	return nil
}

func (g Gate) checkUser(name string, user *clientcmdapi.AuthInfo) error {
	const plugin = "user %q authenticates with an %s plugin, which would run on the hub: " +
		"use a token or a client certificate, or start the hub with --insecure-kubeconfig-exec"
	switch {
	case user.ClientCertificate != "":
		return fileReference("user", name, "client-certificate", flattenAdvice)
	case user.ClientKey != "":
		return fileReference("user", name, "client-key", flattenAdvice)
	case user.TokenFile != "":
		return fileReference("user", name, "tokenFile", "put the token itself in the field token")
	case user.AuthProvider != nil && user.AuthProvider.Config["idp-certificate-authority"] != "":
		return fileReference("user", name, "idp-certificate-authority", "use idp-certificate-authority-data")
	case user.Exec != nil && !g.AllowExec:
		return problem.New(v1alpha1.KubeConfigExecNotAllowedReason, plugin, name, "exec")
	case user.AuthProvider != nil && !g.AllowExec:
		return problem.New(v1alpha1.KubeConfigExecNotAllowedReason, plugin, name, "auth-provider")
	}
	return nil
}

const flattenAdvice = "embed the file with kubectl config view --minify --flatten"

// fileReference returns the refusal of a cluster or user entry that has the path of a file in one of its fields.
func fileReference(entryKind, name, field, fix string) error {
	return problem.New(v1alpha1.KubeConfigFileReferenceNotAllowedReason,
		"%s %q names a file in %s, which would be read on the hub: %s", entryKind, name, field, fix)
}

// restConfig copies the allowed fields into a rest.Config one by one. clientcmd could build the config too, but it would
// open the files that a kubeconfig names.
func restConfig(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (*rest.Config, error) {
	server, err := serverURL(cluster.Server)
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:               server,
		DisableCompression: cluster.DisableCompression,
		TLSClientConfig: rest.TLSClientConfig{
			Insecure:   cluster.InsecureSkipTLSVerify,
			ServerName: cluster.TLSServerName,
			CAData:     cluster.CertificateAuthorityData,
			CertData:   user.ClientCertificateData,
			KeyData:    user.ClientKeyData,
		},
		BearerToken: strings.TrimSpace(user.Token),
		Username:    user.Username,
		Password:    user.Password,
		Impersonate: rest.ImpersonationConfig{
			UserName: user.Impersonate,
			UID:      user.ImpersonateUID,
			Groups:   user.ImpersonateGroups,
			Extra:    user.ImpersonateUserExtra,
		},
		AuthProvider:        user.AuthProvider,
		AuthConfigPersister: discardPersister{},
	}
	if user.Exec != nil {
		config.ExecProvider = user.Exec.DeepCopy()
		config.ExecProvider.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	}
	if cluster.ProxyURL != "" {
		proxy, err := url.Parse(cluster.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, invalid("proxy-url is not a URL")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return config, checkCredentials(config)
}

// checkCredentials finds the mistakes in a config's certificates and credentials that would make every request fail.
func checkCredentials(config *rest.Config) error {
	if strings.ContainsAny(config.BearerToken, "\r\n") {
		return invalid("the token has a line break in it: put it on one line")
	}
	if (len(config.CertData) == 0) != (len(config.KeyData) == 0) {
		return invalid("client-certificate-data and client-key-data must be given together")
	}
	if _, err := rest.TransportFor(withOwnTransport(config)); err != nil {
		return invalid("its certificates or credentials cannot be used: %v", err)
	}
	return nil
}

// withOwnTransport returns a copy of config whose transport client-go will not keep in its process-wide cache. A Proxy
// function has that effect.
func withOwnTransport(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Proxy = http.ProxyFromEnvironment
	return config
}

// serverURL checks a cluster's server field, and returns it with a scheme and without a trailing slash.
func serverURL(server string) (string, error) {
	server = strings.TrimSpace(server)
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", invalid("the cluster's server must look like https://host:port")
	case u.User != nil || u.RawQuery != "":
		return "", invalid("the cluster's server holds credentials or a query: put credentials in the user entry")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func invalid(format string, args ...any) error {
	return problem.New(v1alpha1.KubeConfigInvalidReason, "the kubeconfig is not valid: "+format, args...)
}

// discardPersister throws away the tokens that an auth provider has refreshed and wants to save. The hub does not write
// them back, because the kubeconfig's Secret belongs to whoever created it.
type discardPersister struct{}

func (discardPersister) Persist(map[string]string) error { return nil }
